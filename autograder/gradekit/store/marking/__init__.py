"""Marking by hand: marks, rubrics, flags, regrade requests and the history of changes."""
