"""What lies between a submission's marks and a student's total: groups, lateness, adjustments."""
