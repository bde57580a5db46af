"""Landlock, seccomp and resource limits."""
