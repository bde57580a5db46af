"""gradekit: auto-graded notebook assignments on top of nbgrader."""
