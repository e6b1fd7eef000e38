"""Reports and plots."""

from liftwood.reporting.reports import Report, report

__all__ = ["Report", "report"]
