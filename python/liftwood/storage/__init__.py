"""Model files."""

from liftwood.storage.files import load, save

__all__ = ["load", "save"]
