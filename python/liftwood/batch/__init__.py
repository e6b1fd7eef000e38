"""Scoring files into a file, in bounded memory."""

from liftwood.batch.files import score_files, write_scores
from liftwood.batch.output import Output
from liftwood.batch.summary import Summary

__all__ = ["Output", "Summary", "score_files", "write_scores"]
