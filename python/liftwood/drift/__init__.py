"""Whether new rows differ from those that a model learned from, and what to do if so."""
