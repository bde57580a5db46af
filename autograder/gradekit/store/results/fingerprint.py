"""What a result depends on, by content, so that exactly what changed is graded again."""

import functools
import sys
from pathlib import Path

from gradekit.model.assignment import Assignment, Files
from gradekit.store.course import Course
from gradekit.store.files import Submission, digest, read_submission
from gradekit.store.results.libraries import Libraries, code_in, imported_by
from gradekit.store.results.variants import drawn_for
from gradekit.student.notebook_text import draws_variants
from gradekit.student.refresh import SIGNATURE

MARKING_SETTINGS = (
    "follow_through",
    "wall_seconds",
    "cpu_seconds",
    "memory_mb",
    "output_mb",
    "disk_mb",
    "processes",
)


class Fingerprints:
    """Reads an assignment's submissions, each with a digest of all that decides its marks."""

    def __init__(self, course: Course, assignment: Assignment) -> None:
        self._course, self._name = course, assignment.name
        cells = [
            (notebook.name, notebook.kernel, c.role, c.grade_id, c.points, c.source, c.released)
            for notebook in assignment.notebooks
            for c in notebook.cells
        ]
        code = [c.source.encode() for nb in assignment.notebooks for c in nb.cells if c.is_code]
        files = without_our_checks(assignment.files)
        code += code_in(files)
        self._modules, self._personal = _read_code(tuple(code))
        self._libraries = Libraries.installed()
        name = course.config.InstantiateTests.get("autotest_filename", "autotests.yml")
        templates = course.root / name
        self._shared = repr(
            (
                digest({**files, "": repr(cells).encode()}),
                sorted(assignment.student_files),
                templates.read_bytes() if templates.is_file() else b"",
                [getattr(course.settings, name) for name in MARKING_SETTINGS],
                [_summary(path) for path in course.readable_paths()],
                sys.version_info[:2],
            )
        ).encode()

    def read(self, student: str) -> tuple[Submission, str]:
        course = self._course
        folder = course.submitted(self._name, student)
        submission = read_submission(folder, course.ignore, course.settings.submission_mb)
        used = self._libraries.used_by(self._modules | imported_by(code_in(submission.files)))
        whose = self.graded_as(student, submission) if self._personal else ""
        rest = self._shared + repr((used, whose, submission.skipped, submission.error)).encode()
        return submission, digest({**submission.files, "": rest})

    def graded_as(self, student: str, submission: Submission) -> str:
        if not self._personal:
            return student
        return drawn_for(self._course, self._name, student, submission.files)


def without_our_checks(files: Files) -> Files:
    """Grading uses the installed checks.py, so refreshing an assignment's copy changes no mark."""
    is_ours = files.get("checks.py", b"").startswith(SIGNATURE)
    return files | {"checks.py": b"import numpy"} if is_ours else files  # all that it needs


@functools.lru_cache(maxsize=32)  # the site asks again for each page
def _read_code(code: tuple[bytes, ...]) -> tuple[frozenset[str], bool]:
    """The modules that it imports, and whether it draws variants."""
    return imported_by(code), draws_variants(text.decode(errors="replace") for text in code)


def _summary(path: Path) -> list[tuple[str, int, int]]:
    """Shared data can be far too large to read on every run, so sizes and times stand for it."""
    files = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
