"""`python -m gradekit.student.refresh source` updates checks.py in each assignment that has it."""

import sys
from pathlib import Path

from gradekit.student import shipped_files

SIGNATURE = b'"""gradekit checks:'


def refresh(source: Path) -> list[Path]:
    """Returns the files that changed. A checks.py that is not gradekit's is left alone."""
    changed = []
    for name, content in shipped_files().items():
        for path in sorted(source.glob(f"*/{name}")):
            old = path.read_bytes()
            if old != content and old.startswith(SIGNATURE):
                path.unlink()  # it may be a link, whose target is not ours to change
                path.write_bytes(content)
                changed.append(path)
    return changed


if __name__ == "__main__":
    for updated in refresh(Path(sys.argv[1] if sys.argv[1:] else "source")):
        print(f"Updated {updated}")
