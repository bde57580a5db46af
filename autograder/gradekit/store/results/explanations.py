"""Explanations, kept beside the gradebook. They can be worked out again, so they need no backup."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.explanation import Explanation, Explanations, Kind
from gradekit.model.result import Outcome, Result
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.files import write_file
from gradekit.store.gradebook import Gradebook, among
from gradekit.store.results.stored_result import load_result
from gradekit.store.standing import standings
from gradekit.store.totals.group_work import read_groups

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
        self._course, self._assignment = course, assignment
        query = sa.select(tables.submissions.c.student_id, tables.results).select_from(
            tables.with_results
        )
        query = query.where(tables.assignments.c.name == assignment.name)
        query = query.where(among(tables.submissions, self._with_their_groups(students)))
        with Gradebook(course) as gradebook, gradebook.reading() as db:
            rows = db.execute(query)
            self._rows = {row.student_id: row for row in rows if self._level != "off"}

    @functools.cached_property
    def results(self) -> dict[str, Result]:
        """Those that count, and that are not stale."""
        everyone = standings(self._course, self._assignment)
        current = {s.submitter for s in everyone if s.total is not None}
        return {student: self._result(student) for student in self._rows if student in current}

    def missing(self, only: Collection[str] | None) -> list[str]:
        only = self._with_their_groups(only)
        chosen = (student for student in sorted(self._rows) if only is None or student in only)
        return [
            student
            for student in chosen
            if not self._is_current(student)
            and any(cell.outcome in MAY_BE_EXPLAINED for cell in self._result(student).cells)
            and student in self.results
        ]

    def add(self, student: str, explained: Mapping[CellKey, Explanation]) -> None:
        rows = [[*key, vars(explanation)] for key, explanation in explained.items()]
        self._stored[student] = {"basis": self._basis(student), "tests": rows}

    def save(self) -> None:
        write_file(self._path, json.dumps(self._stored).encode())

    def current(self) -> Explanations:
        return {
            (student, (notebook, test)): Explanation(**fields | {"kind": Kind(fields["kind"])})
            for student in filter(self._is_current, self._rows)
            for notebook, test, fields in self._stored[student]["tests"]
        }

    def _with_their_groups(self, students: Collection[str] | None) -> set[str] | None:
        """A student's work may be in the folder of another member."""
        if students is None:
            return None
        with Gradebook(self._course) as gradebook, gradebook.reading() as db:
            return {*students, *read_groups(self._course, db, self._assignment.name, students)}

    def _is_current(self, student: str) -> bool:
        return bool(self._stored.get(student, {}).get("basis") == self._basis(student))

    def _basis(self, student: str) -> str:
        return hashlib.sha256((self._level + self._rows[student].record).encode()).hexdigest()[:24]

    def _result(self, student: str) -> Result:
        return load_result(self._rows[student].record, self._rows[student].version)


def explanations_of(
    course: Course, assignment: Assignment, students: Collection[str] | None = None
) -> Explanations:
    """Those that have been worked out. It runs nothing."""
    return StoredExplanations(course, assignment, students).current()
