"""What the marking page shows and changes, as JSON."""
