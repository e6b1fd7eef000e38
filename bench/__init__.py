"""Liftwood and its peers, timed and scored in turn on the same data and threads."""
