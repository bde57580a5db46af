"""The course's files and its gradebook. Runs no notebook code."""
