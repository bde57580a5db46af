"""Modules that run inside the sandbox, where gradekit cannot be imported.

Each is copied into the working folder as `gradekit_NAME.py`. They import only NumPy and each other.
"""
