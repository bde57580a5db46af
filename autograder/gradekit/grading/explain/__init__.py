"""Tell a student what went wrong."""
