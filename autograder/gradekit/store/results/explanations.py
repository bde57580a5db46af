"""Explanations, kept beside the gradebook. They can be worked out again, so they need no backup."""

import contextlib
import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.explanation import Explanation, Explanations, Kind
from gradekit.model.result import Outcome, Result
from gradekit.store.course import Course
from gradekit.store.files import write_file
from gradekit.store.standing import standings

MAY_BE_EXPLAINED = (Outcome.FAILED, Outcome.TIMED_OUT)


class StoredExplanations:
    """Each counts only while the result and the setting that it was made for are unchanged."""

    def __init__(
        self, course: Course, assignment: Assignment, students: Collection[str] | None = None
    ) -> None:
        self._path = course.state / "explanations" / f"{assignment.name}.json"
        self._level, self._stored = course.settings.explanations, dict[str, Any]()
        with contextlib.suppress(OSError, ValueError):
            self._stored = json.loads(self._path.read_bytes())
        current = (s for s in standings(course, assignment, students) if s.total is not None)
        self.results: dict[str, Result] = {s.submitter: s.result for s in current if s.result}
        self._wanted = {
            student: self._basis(result)
            for student, result in self.results.items()
            if self._level != "off" and any(c.outcome in MAY_BE_EXPLAINED for c in result.cells)
        }

    def missing(self, only: Collection[str] | None) -> list[str]:
        chosen = (student for student in self._wanted if only is None or student in only)
        return [student for student in chosen if not self._is_current(student)]

    def add(self, student: str, explained: Mapping[CellKey, Explanation]) -> None:
        rows = [[*key, vars(explanation)] for key, explanation in explained.items()]
        self._stored[student] = {"basis": self._wanted[student], "tests": rows}

    def save(self) -> None:
        write_file(self._path, json.dumps(self._stored).encode())

    def current(self) -> Explanations:
        return {
            (student, (notebook, test)): Explanation(**fields | {"kind": Kind(fields["kind"])})
            for student in filter(self._is_current, self._wanted)
            for notebook, test, fields in self._stored[student]["tests"]
        }

    def _is_current(self, student: str) -> bool:
        return bool(self._stored.get(student, {}).get("basis") == self._wanted[student])

    def _basis(self, result: Result) -> str:
        return hashlib.sha256(ascii((self._level, result)).encode()).hexdigest()[:24]


def explanations_of(
    course: Course, assignment: Assignment, students: Collection[str] | None = None
) -> Explanations:
    """Those that have been worked out. It runs nothing."""
    return StoredExplanations(course, assignment, students).current()
