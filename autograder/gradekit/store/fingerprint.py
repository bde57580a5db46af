"""What a result depends on, by content, so that exactly what changed is graded again."""

import os
import platform
import sys
from pathlib import Path

from gradekit.model.assignment import Assignment
from gradekit.store.course import Course
from gradekit.store.files import Submission, digest, read_submission

MARKING_SETTINGS = (
    "follow_through",
    "wall_seconds",
    "cpu_seconds",
    "memory_mb",
    "output_mb",
    "disk_mb",
    "processes",
)


def to_retry(fingerprint: str) -> str:
    """Stored for a result that is current, but that a fault of ours spoilt."""
    return "!" + fingerprint[1:]


def installed_libraries() -> list[str]:
    """The name and version of each installed distribution, as its metadata folder gives them."""
    folders = [folder for folder in sys.path if os.path.isdir(folder)]
    return sorted({n for folder in folders for n in os.listdir(folder) if n.endswith(".dist-info")})


class Fingerprints:
    """Reads an assignment's submissions, each with a digest of all that decides its marks."""

    def __init__(self, course: Course, assignment: Assignment) -> None:
        self._course, self._name = course, assignment.name
        cells = [
            (notebook.name, notebook.kernel, c.role, c.grade_id, c.points, c.source, c.released)
            for notebook in assignment.notebooks
            for c in notebook.cells
        ]
        name = course.config.InstantiateTests.get("autotest_filename", "autotests.yml")
        templates = course.root / name
        self._shared = repr(
            (
                digest({**assignment.files, "": repr(cells).encode()}),
                sorted(assignment.student_files),
                templates.read_bytes() if templates.is_file() else b"",
                [getattr(course.settings, name) for name in MARKING_SETTINGS],
                [_summary(path) for path in course.readable_paths()],
                platform.python_version(),
                installed_libraries(),
            )
        ).encode()

    def read(self, student: str) -> tuple[Submission, str]:
        course = self._course
        folder = course.submitted(self._name, student)
        submission = read_submission(folder, course.ignore, course.settings.submission_mb)
        rest = self._shared + repr((submission.skipped, submission.error)).encode()
        return submission, digest({**submission.files, "": rest})


def _summary(path: Path) -> list[tuple[str, int, int]]:
    """Shared data can be far too large to read on every run, so sizes and times stand for it."""
    files = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
