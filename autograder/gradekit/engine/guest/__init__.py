"""What runs in the same process as a notebook's code."""
