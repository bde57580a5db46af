"""One small module for each outside system."""
