"""Assignments, results, times and settings, as plain data."""
