"""Grade files and class lists."""
