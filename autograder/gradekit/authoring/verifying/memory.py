"""Remember what has passed `verify`, so that it is not tried again until something changes."""

from pathlib import Path

from gradekit.model.assignment import Assignment
from gradekit.store.course import CONFIG_FILE, Course
from gradekit.store.files import digest, write_file
from gradekit.store.results.fingerprint import Fingerprints

_PACKAGE = Path(__file__).parents[2]


class Memory:
    def __init__(self, course: Course, assignment: Assignment, answers: Path) -> None:
        self._path = course.state / "verified" / assignment.name
        read = (answers, course.root / CONFIG_FILE, *sorted(_PACKAGE.rglob("*.py")))
        parts = {str(n): path.read_bytes() for n, path in enumerate(read) if path.is_file()}
        _, of_grading = Fingerprints(course, assignment).read(".nobody")  # all but a submission
        self._digest = digest(parts | {"grading": of_grading.encode()})

    def has_passed(self, *, mutants: bool) -> bool:
        """A pass with the mutants will do for a run without them."""
        enough = {self._record(True), self._record(mutants)}
        return self._path.is_file() and self._path.read_bytes() in enough

    def remember(self, *, mutants: bool) -> None:
        write_file(self._path, self._record(mutants))

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def _record(self, mutants: bool) -> bytes:
        return f"{self._digest} {'with' if mutants else 'without'} mutants\n".encode()
