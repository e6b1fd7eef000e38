"""A module for each command, which holds it under the same name."""
