"""What is left of Python code without its names, layout, padding and choice of equal forms."""
