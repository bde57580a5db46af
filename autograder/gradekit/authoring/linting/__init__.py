"""What must be put right before an assignment is released, and what deserves a look."""
