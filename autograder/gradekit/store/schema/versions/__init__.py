"""Alembic's revisions. Each is frozen once released, and imports nothing of gradekit."""
