"""Make the release and the solutions from the source."""
