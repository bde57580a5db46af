"""Assignments: reading their source, and keeping the gradebook's picture of them up to date."""
