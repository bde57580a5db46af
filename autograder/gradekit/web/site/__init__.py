"""The course site: students hand in and read feedback, and staff run the course."""
