"""Pairs of submissions that are alike in rare ways, for a person to look at."""
