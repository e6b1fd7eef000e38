"""Liftwood and its peers, timed in turn on the same data and threads."""
