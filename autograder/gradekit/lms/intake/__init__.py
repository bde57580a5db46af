"""Bring a download's submissions into the course."""
