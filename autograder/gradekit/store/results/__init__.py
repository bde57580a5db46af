"""Automatic results: how they are stored, what they depend on, and which are out of date."""
