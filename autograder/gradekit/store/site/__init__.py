"""What the course site keeps: who may sign in, what is open, and each student's attempts."""
