"""Settings, paths, the assignment model and the gradebook. Runs no notebook code."""
