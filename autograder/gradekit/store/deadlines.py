"""Deadlines, extensions and late penalties. Times in the gradebook are UTC, without a zone."""

import contextlib
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dateutil import parser, tz

from gradekit.model.settings import GradeKit
from gradekit.store import gradebook as tables
from gradekit.store import receipts
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema import term

TIMESTAMP_FILE = "timestamp.txt"
TIMESTAMP_BYTES = 200

extensions = term.extensions


@dataclass(frozen=True)
class Lateness:
    due: datetime | None = None  # the student's own deadline, with any extension
    late_by: timedelta = timedelta(0)
    marked_late: bool = False  # the LMS says late, but not by how much
    student: str = ""

    def penalty(self, settings: GradeKit, total: float) -> float:
        """On one notebook's marks, as nbgrader's plug-ins expect."""
        total = max(total, 0.0)
        if settings.late_policy == "none" or self.late_by <= timedelta(
            minutes=settings.grace_minutes
        ):
            return 0.0
        if settings.late_policy == "zero":
            return total
        if settings.late_policy == "plugin":
            seconds = self.late_by.total_seconds()
            asked = settings.late_plugin.late_submission_penalty(self.student, total, seconds)
            return min(max(float(asked or 0), 0.0), total)
        days = math.ceil(self.late_by / timedelta(days=1))
        return total * min(1.0, days * settings.late_percent_per_day / 100)


def submitted_at(files: Mapping[str, bytes]) -> datetime | None:
    """The time in a submission's timestamp.txt. Raises ValueError if it holds something else."""
    written = files.get(TIMESTAMP_FILE, b"")[:TIMESTAMP_BYTES].decode("utf-8-sig").strip()
    if not written:
        return None
    short = re.search(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d", written)
    if short and int(short[1]) != int(short[3]) and max(int(short[1]), int(short[3])) <= 12:
        raise ValueError(f"{written} could have its day or its month first")
    clock, _, zone_name = written.rpartition(" ")
    try:
        if re.fullmatch(r"[A-Za-z]+(/[\w+-]+)+", zone_name) and (zone := tz.gettz(zone_name)):
            moment: datetime = parser.parse(clock).replace(tzinfo=zone)
        else:
            moment = parser.parse(
                written,
                tzinfos=lambda name, offset: tz.gettz(name or "UTC") if offset is None else offset,
            )
    except OverflowError as error:
        raise ValueError(written) from error
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def time_in_folder(folder: Path) -> datetime | None:
    """When the submission in a folder was made, if it says so readably."""
    path = folder / TIMESTAMP_FILE
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return submitted_at({TIMESTAMP_FILE: file.read(TIMESTAMP_BYTES)})
    return None


def deadline(db: sa.Connection, assignment: str) -> datetime | None:
    query = sa.select(tables.assignments.c.duedate).where(tables.assignments.c.name == assignment)
    due: datetime | None = db.scalar(query)
    return due


def lateness_of_class(
    db: sa.Connection, course: Course, assignment: str, only: Collection[str] | None = None
) -> dict[str, Lateness]:
    """By student, from the current deadline, extensions and submissions, graded or not."""
    schedule = _Schedule(db, course, assignment, only)
    if only is None:
        listed = db.scalars(sa.select(tables.students.c.id))
        only = {*listed, *schedule.submissions, *course.students_who_submitted(assignment)}
    return {student: schedule.lateness(student) for student in only}


def record_penalties(
    course: Course, db: sa.Connection, assignment_name: str, only: Collection[str] | None = None
) -> None:
    """Copy current extensions and penalties into nbgrader's columns, so that it agrees with us."""
    schedule = _Schedule(db, course, assignment_name, only)
    schedule.copy_extensions()
    notebooks, grades = tables.submitted_notebooks, tables.grades
    score = sa.func.coalesce(grades.c.manual_score, grades.c.auto_score)
    earned = sa.func.sum(score + sa.func.coalesce(grades.c.extra_credit, 0))
    columns = (notebooks.c.id, notebooks.c.late_submission_penalty, tables.submissions.c.student_id)
    query = (
        sa.select(*columns, earned)
        .select_from(tables.assignments.join(tables.submissions).join(notebooks).outerjoin(grades))
        .where(tables.assignments.c.name == assignment_name, _among(tables.submissions, only))
        .group_by(*columns)
    )
    changes = []
    for notebook, recorded, student, total in db.execute(query).all():
        penalty = schedule.lateness(student).penalty(course.settings, total or 0) or None
        if penalty != recorded:
            changes.append({"row": notebook, "late_submission_penalty": penalty})
    if changes:
        db.execute(notebooks.update().where(notebooks.c.id == sa.bindparam("row")), changes)


def set_deadline(course: Course, assignment: str, due: datetime | None) -> None:
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        row = tables.assignments.c.id == gradebook.assignment_id(db, assignment)
        db.execute(tables.assignments.update().where(row).values(duedate=due))
        record_penalties(course, db, assignment)


def set_extension(
    course: Course, db: sa.Connection, assignment: str, student: str, due: datetime | None
) -> None:
    """Give a student a deadline of their own, or with None take it away."""
    db.execute(extensions.delete().where(_extension_of(assignment, student)))
    if submission := _Schedule(db, course, assignment, [student]).submissions.get(student):
        _set_nbgrader_extension(db, submission.id, None)
    if due:
        db.execute(extensions.insert().values(assignment=assignment, student_id=student, due=due))
    record_penalties(course, db, assignment, [student])


class _Schedule:
    """An assignment's deadline, extensions and times of submission."""

    def __init__(
        self, db: sa.Connection, course: Course, assignment: str, only: Collection[str] | None
    ) -> None:
        self._db, self._course, self._assignment = db, course, assignment
        self._due = deadline(db, assignment)
        query = sa.select(tables.submissions).join_from(tables.submissions, tables.assignments)
        query = query.where(tables.assignments.c.name == assignment)
        rows = db.execute(query.where(_among(tables.submissions, only)))
        self.submissions = {row.student_id: row for row in rows}

        def own(table: sa.Table, *conditions: Any) -> dict[str, Any]:
            wanted = (table.c.assignment == assignment, _among(table, only), *conditions)
            return {row.student_id: row for row in db.execute(table.select().where(*wanted))}

        self._extensions = own(extensions)
        self._marked_late = own(receipts.table, receipts.table.c.marked_late)

    def lateness(self, student: str) -> Lateness:
        marked = student in self._marked_late
        if self._due is None:
            return Lateness(marked_late=marked)
        due = self._due + (self._extension(student) or timedelta(0))
        time = time_in_folder(self._course.submitted(self._assignment, student))
        if time is None and student in self.submissions:
            time = self.submissions[student].timestamp
        if time is None:
            return Lateness(due, marked_late=marked)
        return Lateness(due, max(time - due, timedelta(0)), student=student)

    def copy_extensions(self) -> None:
        for student in self._extensions.keys() & self.submissions.keys():
            ours, submission = self._extensions[student], self.submissions[student]
            row, length = _extension_of(self._assignment, student), self._extension(student)
            if self._replaced(student):
                self._db.execute(extensions.delete().where(row))
            elif (ours.submission_id, ours.copied) != (submission.id, length):
                copied = {"submission_id": submission.id, "copied": length}
                self._db.execute(extensions.update().where(row), copied)
                _set_nbgrader_extension(self._db, submission.id, length)

    def _extension(self, student: str) -> timedelta | None:
        if student in self._extensions and not self._replaced(student):
            due: datetime = self._extensions[student].due
            return due - self._due if self._due and due > self._due else None
        return self.submissions[student].extension if student in self.submissions else None

    def _replaced(self, student: str) -> bool:
        ours, submission = self._extensions[student], self.submissions.get(student)
        if submission is None:
            return False
        copied = ours.copied if ours.submission_id == submission.id else None
        return bool(submission.extension != copied)


def _among(table: sa.Table, students: Collection[str] | None) -> sa.ColumnElement[bool]:
    return sa.true() if students is None else table.c.student_id.in_(students)


def _extension_of(assignment: str, student: str) -> sa.ColumnElement[bool]:
    return sa.and_(extensions.c.assignment == assignment, extensions.c.student_id == student)


def _set_nbgrader_extension(db: sa.Connection, submission: str, length: timedelta | None) -> None:
    row = tables.submissions.c.id == submission
    db.execute(tables.submissions.update().where(row).values(extension=length))
