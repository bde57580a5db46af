"""Small edits to code."""
