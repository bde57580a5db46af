"""Modules that run inside the sandbox, where gradekit cannot be imported.

Each is copied into the working folder as `gradekit_NAME.py`, and imports only NumPy.
"""
