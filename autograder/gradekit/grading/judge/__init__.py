"""Decide what each test earns."""
