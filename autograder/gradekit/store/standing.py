"""Where each student stands now: the result, hand marks and lateness, put together on reading."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.model.settings import GradeKit
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.deadlines import Lateness, lateness_of_class
from gradekit.store.fingerprint import Fingerprints, to_retry
from gradekit.store.gradebook import Gradebook
from gradekit.store.stored_result import load_result


class State(StrEnum):
    MISSING = "missing"  # submitted nothing
    UNGRADED = "not graded"
    STALE = "stale"  # the submission, tests, data, settings or libraries changed after grading
    UNREADABLE = "unreadable"  # or not graded through a fault of ours
    UNMARKED = "needs marking"
    FINAL = "final"


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None
    lms_user_id: str | None = None

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.first_name, self.last_name))) or self.id


@dataclass(frozen=True, slots=True)
class Mark:
    result: CellResult
    auto: float | None
    manual: float | None
    extra_credit: float | None
    needs_marker: bool

    @property
    def score(self) -> float | None:
        """As in nbgrader: the hand mark, or else the automatic one, plus extra credit."""
        base = self.auto if self.manual is None else self.manual
        return None if base is None else base + (self.extra_credit or 0)

    @property
    def recheck(self) -> bool:
        """The answer or its points changed after it was marked by hand."""
        return self.needs_marker and self.manual is not None

    @property
    def awaited(self) -> bool:
        return self.score is None or self.recheck


@dataclass
class Standing:
    student: Student
    state: State = State.MISSING
    result: Result | None = None
    marks: dict[CellKey, Mark] = field(default_factory=dict)
    comments: dict[CellKey, str] = field(default_factory=dict)  # by markers
    flagged: bool = False
    submitted_at: datetime | None = None
    lateness: Lateness = field(default_factory=Lateness)
    penalty: float = 0.0

    @property
    def earned(self) -> float:
        """The marks so far, before any late penalty."""
        return sum(mark.score or 0 for mark in self.marks.values())

    @property
    def total(self) -> float | None:
        """None unless there is a current mark. It is provisional while the state is UNMARKED."""
        return self.earned - self.penalty if self.state in (State.UNMARKED, State.FINAL) else None

    def penalty_on(self, settings: GradeKit, marks: Iterable[Mark]) -> float:
        by_notebook: dict[str, float] = defaultdict(float)
        for mark in marks:
            by_notebook[mark.result.notebook] += mark.score or 0
        return sum(self.lateness.penalty(settings, earned) for earned in by_notebook.values())

    @property
    def flags(self) -> list[str]:
        """What a person has yet to look at."""
        found = []
        if self.flagged:
            found += (self.result and self.result.flags) or ["Flagged in formgrader."]
        return found + [
            f"{grade_id}: the answer or its points changed after it was marked by hand."
            for (_, grade_id), mark in self.marks.items()
            if mark.recheck
        ]


def standings(
    course: Course, assignment: Assignment, only: Collection[str] | None = None
) -> list[Standing]:
    """Everyone on the class list or with a submission, or `only` these students, by id."""
    submitted = set(course.students_who_submitted(assignment.name))
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        found = {name: Standing(Student(name)) for name in submitted}
        for row in db.execute(tables.students.select()).mappings():
            found[row["id"]] = Standing(Student(**row))
        stored = _read_results(db, assignment.name, found, only)
        for student, lateness in lateness_of_class(db, course, assignment.name).items():
            found.setdefault(student, Standing(Student(student))).lateness = lateness

    excluded = course.directories.student_id_exclude.split(",")
    wanted = sorted(found.keys() - excluded if only is None else found.keys() & only)
    current = Fingerprints(course, assignment)
    for name in wanted:
        standing = found[name]
        if name not in stored:
            standing.state = State.UNGRADED if name in submitted else State.MISSING
        elif name in submitted and stored[name] not in (
            now := current.read(name)[1],
            to_retry(now),
        ):
            standing.state = State.STALE
        else:
            standing.state = _progress(standing)
        standing.penalty = standing.penalty_on(course.settings, standing.marks.values())
    return [found[name] for name in wanted]


def _progress(standing: Standing) -> State:
    waiting = [m for m in standing.marks.values() if m.awaited]
    if any(mark.result.outcome is Outcome.NO_MARK for mark in waiting):
        return State.UNREADABLE
    return State.UNMARKED if waiting else State.FINAL


def _read_results(
    db: sa.Connection, assignment: str, found: dict[str, Standing], only: Collection[str] | None
) -> dict[str, str]:
    """Fill in results, marks and comments. Returns the fingerprint of each result."""
    submissions, notebooks = tables.submissions, tables.submitted_notebooks

    def rows(*columns: Any, joining: Any) -> Iterable[Any]:
        query = sa.select(submissions.c.student_id, *columns).select_from(joining)
        query = query.where(tables.assignments.c.name == assignment)
        return db.execute(
            query if only is None else query.where(submissions.c.student_id.in_(only))
        )

    def by_cell(table: sa.Table, *names: str) -> Iterable[Any]:
        cells = (
            ours.join(notebooks)
            .join(table)
            .join(tables.base_cells, table.c.cell_id == tables.base_cells.c.id)
            .join(tables.notebooks, notebooks.c.notebook_id == tables.notebooks.c.id)
        )
        columns = (table.c[name] for name in names)
        return rows(tables.notebooks.c.name, tables.base_cells.c.name, *columns, joining=cells)

    ours = submissions.join(tables.assignments)
    with_results = ours.join(tables.results, tables.results.c.submission_id == submissions.c.id)
    fingerprints, cells = {}, {}
    for row in rows(submissions.c.timestamp, tables.results, joining=with_results):
        standing = found[row.student_id]
        standing.result, standing.submitted_at = load_result(row.record, row.version), row.timestamp
        fingerprints[row.student_id] = row.fingerprint
        cells[row.student_id] = {cell.key: cell for cell in standing.result.cells}
    for student, flagged in rows(notebooks.c.flagged, joining=ours.join(notebooks)):
        found[student].flagged |= bool(flagged)
    scores = ("auto_score", "manual_score", "extra_credit", "needs_manual_grade")
    for student, notebook, grade_id, *values in by_cell(tables.grades, *scores):
        if cell := cells.get(student, {}).get((notebook, grade_id)):
            found[student].marks[cell.key] = Mark(cell, *values)
    for student, notebook, grade_id, comment in by_cell(tables.comments, "manual_comment"):
        if comment:
            found[student].comments[notebook, grade_id] = comment
    return fingerprints
