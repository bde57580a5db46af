"""A guess from the times of files, which is ready long before a course can be opened."""

from pathlib import Path


def probably_changed(root: Path, assignment: str) -> bool:
    """Whether `grade` seems to have work to do. It may decide how long that takes, and no more."""
    try:
        source = _newest(root / "source" / assignment)
        graded = {s.name: s / assignment for s in (root / "autograded").iterdir()}
        times = {s: folder.stat().st_mtime for s, folder in graded.items() if folder.is_dir()}
        sent = (student / assignment for student in (root / "submitted").iterdir())
        return any(
            max(source, _newest(folder)) > times.get(folder.parent.name, 0)
            for folder in filter(Path.is_dir, sent)
        )
    except OSError:  # nothing is graded yet, or the course names its folders otherwise
        return True


def _newest(folder: Path) -> float:
    return max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))
