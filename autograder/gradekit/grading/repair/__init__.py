"""Find a submission's notebooks, and rebuild each around the instructor's source."""
