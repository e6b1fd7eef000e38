"""Model files."""

from liftwood.storage.models import load, save

__all__ = ["load", "save"]
