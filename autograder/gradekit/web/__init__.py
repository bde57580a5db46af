"""The marking page and the course site."""
