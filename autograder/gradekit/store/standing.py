"""Where each student stands now: the result, hand marks and lateness, put together on reading."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.lateness import Lateness
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.model.settings import GradeKit
from gradekit.model.state import State as State
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook, among
from gradekit.store.results.fingerprint import Fingerprints
from gradekit.store.results.stored_result import came_with, load_result
from gradekit.store.totals.granted import Adjustment, adjusted, read_adjustments, read_excusals
from gradekit.store.totals.group_work import Group, stand_ins
from gradekit.store.totals.schedule import Schedule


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
        """The answer, its points or its automatic mark changed after it was marked by hand."""
        if self.manual is None:
            return False
        return self.needs_marker or round(self.manual - self.result.points, 6) > 0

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
    adjustments: list[Adjustment] = field(default_factory=list)
    excused: bool = False
    group: Group | None = None
    doubts: list[str] = field(default_factory=list)  # flags that only a change to the files ends

    @property
    def submitter(self) -> str:
        """Whose folders and rows hold the work."""
        return (self.group and self.group.submitter) or self.student.id

    @property
    def adjustment(self) -> float:
        return sum(given.points for given in self.adjustments)

    @property
    def earned(self) -> float:
        """The marks so far, before any late penalty."""
        return sum(mark.score or 0 for mark in self.marks.values())

    @property
    def total(self) -> float | None:
        """None unless there is a current mark. It is provisional while the state is UNMARKED."""
        if self.state not in (State.UNMARKED, State.FINAL):
            return None
        return adjusted(self.earned - self.penalty, self.adjustment)

    def total_of(self, settings: GradeKit, marks: Collection[Mark]) -> float:
        """The total from only some of the marks."""
        earned = sum(mark.score or 0 for mark in marks)
        return adjusted(earned - self.penalty_on(settings, marks), self.adjustment)

    def graded_with(self, filename: str, content: bytes) -> bool:
        """Whether an executed notebook is from the same run as the result."""
        return self.result is not None and came_with(self.result, filename, content)

    def penalty_on(self, settings: GradeKit, marks: Iterable[Mark]) -> float:
        by_notebook: dict[str, float] = defaultdict(float)
        for mark in marks:
            by_notebook[mark.result.notebook] += mark.score or 0
        return sum(self.lateness.penalty(settings, earned) for earned in by_notebook.values())

    @property
    def flags(self) -> list[str]:
        """What a person has yet to look at."""
        found = list(self.doubts)
        if self.flagged:
            found += (self.result and self.result.flags) or ["Flagged in formgrader."]
        return found + [
            f"{grade_id}: the answer, its points or its automatic mark changed after it was "
            "marked by hand."
            for (_, grade_id), mark in self.marks.items()
            if mark.recheck
        ]


def standings(
    course: Course,
    assignment: Assignment,
    only: Collection[str] | None = None,
    *,
    just_graded: bool = False,
) -> list[Standing]:
    """Everyone on the class list or with a submission, or `only` these students, by id.

    `just_graded` says that every result is known to be current, so no submission is read.
    """
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        schedule = Schedule(db, course, assignment.name, only)
        submitted = set(course.students_who_submitted(assignment.name, schedule.only))
        found, stored = _read_class(course, db, schedule, submitted, only)
    points = {key: cell.points for key, cell in assignment.marked_cells()}
    current = functools.cache(lambda: Fingerprints(course, assignment))

    @functools.cache
    def is_current(submitter: str) -> bool:
        if just_graded or submitter not in submitted:
            return True
        return stored[submitter] == current().read(submitter)[1]

    for standing in found:
        submitter = standing.submitter
        if submitter not in stored:
            standing.state = State.UNGRADED if submitter in submitted else State.MISSING
        elif points != {key: mark.result.points for key, mark in standing.marks.items()}:
            standing.state = State.STALE
            if submitter not in submitted:
                standing.doubts.append(
                    "The assignment's cells or points have changed, and this work cannot be graded "
                    f"again until it is back in {course.submitted(assignment.name, submitter)}."
                )
        else:
            standing.state = _progress(standing) if is_current(submitter) else State.STALE
        standing.penalty = standing.penalty_on(course.settings, standing.marks.values())
        standing.doubts += _group_doubts(standing, course.settings)
    return found


def _read_class(
    course: Course,
    db: sa.Connection,
    schedule: Schedule,
    submitted: set[str],
    only: Collection[str] | None,
) -> tuple[list[Standing], dict[str, str]]:
    """All that the gradebook says of each student, and the fingerprint of each result."""
    name, listed = schedule.assignment, tables.students.select()
    if schedule.only is not None:
        listed = listed.where(tables.students.c.id.in_(schedule.only))
    students = {student: Student(student) for student in (*submitted, *schedule.groups)}
    students |= {row.id: Student(**row._mapping) for row in db.execute(listed)}
    if only is None:
        groups_folders = stand_ins(db) - (submitted - schedule.groups.keys())
        wanted = students.keys() - groups_folders - course.excluded
    else:
        wanted = students.keys() & only
    work = {student: Standing(students[student]) for student in students}
    stored = _read_results(db, name, work, schedule.only)
    adjustments, excused = read_adjustments(db, name, schedule.groups), read_excusals(db, name)
    found = [
        replace(
            work[schedule.submitter(student)],
            student=students[student],
            submitted_at=lateness.submitted_at if schedule.submitter(student) in stored else None,
            lateness=lateness,
            adjustments=adjustments.get(student, []),
            excused=student in excused,
            group=schedule.groups.get(student),
            doubts=[],
        )
        for student, lateness in sorted(schedule.lateness_of(wanted).items())
    ]
    return found, stored


def _progress(standing: Standing) -> State:
    marks = standing.marks.values()
    if any(mark.score is None and mark.result.outcome is Outcome.NO_MARK for mark in marks):
        return State.UNREADABLE
    return State.UNMARKED if any(mark.awaited for mark in marks) else State.FINAL


def _group_doubts(standing: Standing, settings: GradeKit) -> list[str]:
    group = standing.group
    if not group or not group.rivals or not (group.in_doubt or standing.lateness.costs(settings)):
        return []
    cause = "no times tell which is the latest" if group.in_doubt else "the latest is late"
    return [
        f"In {group.name}, {', '.join(group.rivals)} handed in other work than {group.submitter}, "
        f"and {cause}. Move the work that should not count out of the submitted folder."
    ]


def _read_results(
    db: sa.Connection, assignment: str, found: dict[str, Standing], only: Collection[str] | None
) -> dict[str, str]:
    """Fill in results, marks and comments. Returns the fingerprint of each result."""
    submissions, notebooks = tables.submissions, tables.submitted_notebooks

    def rows(*columns: Any, joining: Any) -> Iterable[Any]:
        query = sa.select(submissions.c.student_id, *columns).select_from(joining)
        return db.execute(
            query.where(tables.assignments.c.name == assignment, among(submissions, only))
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
    fingerprints, cells = {}, {}
    for row in rows(tables.results, joining=tables.with_results):
        standing = found[row.student_id]
        standing.result = load_result(row.record, row.version)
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
