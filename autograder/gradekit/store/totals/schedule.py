"""Each student's deadline and time of submission. Times in the gradebook are UTC, with no zone."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from gradekit.model.lateness import Lateness
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import among
from gradekit.store.schema.lms import receipts
from gradekit.store.schema.term import extensions
from gradekit.store.totals.granted import read_excusals
from gradekit.store.totals.group_work import read_groups
from gradekit.store.totals.timestamps import time_in_folder


def deadline(db: sa.Connection, assignment: str) -> datetime | None:
    query = sa.select(tables.assignments.c.duedate).where(tables.assignments.c.name == assignment)
    due: datetime | None = db.scalar(query)
    return due


def in_order_of_deadline(db: sa.Connection) -> list[str]:
    """The assignments that have one."""
    columns = tables.assignments.c
    query = sa.select(columns.name).where(columns.duedate.is_not(None))
    return list(db.scalars(query.order_by(columns.duedate, columns.name)))


def spend_free_days(
    db: sa.Connection, course: Course, students: Collection[str]
) -> Iterator[tuple[str, dict[str, int]]]:
    """Each assignment in order of deadline, with the free late days that each student spends."""
    left = dict.fromkeys(students, course.settings.free_late_days)
    for assignment in in_order_of_deadline(db):
        schedule, spent = Schedule(db, course, assignment, students), {}
        for student in left.keys() - read_excusals(db, assignment):
            spent[student] = schedule.lateness(student).free_days_wanted(
                course.settings, left[student]
            )
            left[student] -= spent[student]
        yield assignment, spent


class Schedule:
    """An assignment's deadline, extensions and times. `only` brings in those students' groups."""

    def __init__(
        self, db: sa.Connection, course: Course, assignment: str, only: Collection[str] | None
    ) -> None:
        self._db, self._course, self.assignment = db, course, assignment
        self._due, self._zone = deadline(db, assignment), course.zone
        self.groups = read_groups(course, db, assignment, only)
        self.only = None if only is None else {*only, *self.groups}
        query = sa.select(tables.submissions).join_from(tables.submissions, tables.assignments)
        query = query.where(tables.assignments.c.name == assignment)
        rows = db.execute(query.where(among(tables.submissions, self.only)))
        self.submissions = {row.student_id: row for row in rows}

        def own(table: sa.Table, *conditions: Any) -> dict[str, Any]:
            wanted = (table.c.assignment == assignment, among(table, self.only), *conditions)
            return {row.student_id: row for row in db.execute(table.select().where(*wanted))}

        self._extensions = own(extensions)
        self._marked_late = own(receipts, receipts.c.marked_late)

    def submitter(self, student: str) -> str:
        group = self.groups.get(student)
        return (group and group.submitter) or student

    def lateness_of(self, students: Collection[str]) -> dict[str, Lateness]:
        """With the free late days that each has left by this assignment."""
        found, settings = {s: self.lateness(s) for s in students}, self._course.settings
        late = {student for student, lateness in found.items() if lateness.costs(settings)}
        if late and settings.free_late_days:
            spending = spend_free_days(self._db, self._course, late)
            spent = next(days for name, days in spending if name == self.assignment)
            found |= {s: replace(found[s], free_days=days) for s, days in spent.items()}
        return found

    def due(self, student: str) -> datetime | None:
        """A group has the longest of its members' extensions."""
        if self._due is None:
            return None
        sharing = self.groups[student].ids if student in self.groups else [student]
        return self._due + max(self._extension(member) or timedelta(0) for member in sharing)

    def lateness(self, student: str) -> Lateness:
        """Before free late days."""
        group, submitter = self.groups.get(student), self.submitter(student)
        time = (group and group.submitted_at) or self._time(submitter)
        marked = submitter in self._marked_late
        if (due := self.due(student)) is None:
            return Lateness(marked_late=marked, submitted_at=time)
        if time is None:
            return Lateness(due, marked_late=marked)
        return Lateness(due, max(time - due, timedelta(0)), student=student, submitted_at=time)

    def copy_extensions(self) -> None:
        for student in self._extensions.keys() & self.submissions.keys():
            ours, submission = self._extensions[student], self.submissions[student]
            row, length = extension_of(self.assignment, student), self._extension(student)
            if self._replaced(student):
                self._db.execute(extensions.delete().where(row))
            elif (ours.submission_id, ours.copied) != (submission.id, length):
                copied = {"submission_id": submission.id, "copied": length}
                self._db.execute(extensions.update().where(row), copied)
                set_nbgrader_extension(self._db, submission.id, length)

    def _time(self, student: str) -> datetime | None:
        time = time_in_folder(self._course.submitted(self.assignment, student), self._zone)
        return time or (
            self.submissions[student].timestamp if student in self.submissions else None
        )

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


def extension_of(assignment: str, student: str) -> sa.ColumnElement[bool]:
    return sa.and_(extensions.c.assignment == assignment, extensions.c.student_id == student)


def set_nbgrader_extension(db: sa.Connection, submission: str, length: timedelta | None) -> None:
    row = tables.submissions.c.id == submission
    db.execute(tables.submissions.update().where(row).values(extension=length))
