"""The tables of the course site."""
