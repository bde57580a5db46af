"""Other places where an assignment can be graded."""
