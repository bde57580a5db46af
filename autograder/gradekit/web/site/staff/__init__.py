"""The pages that TAs and instructors use."""
