"""Cells in, outputs and outcomes out. Knows nothing of marks or students."""
