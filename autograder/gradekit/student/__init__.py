"""All that a student installs."""

from pathlib import Path


def shipped_files() -> dict[str, bytes]:
    """The files that go beside a notebook, by their paths in the assignment's folder."""
    return {"checks.py": Path(__file__).with_name("checks.py").read_bytes()}
