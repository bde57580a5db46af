"""Grading while students wait: take an attempt, queue it fairly, and choose the one that counts."""
