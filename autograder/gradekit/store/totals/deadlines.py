"""Deadlines, extensions, lateness and free late days."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from gradekit.model.lateness import Lateness
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.term import extensions
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.schedule import (
    Schedule,
    extension_of,
    set_nbgrader_extension,
    spend_free_days,
)


@dataclass(frozen=True)
class Balance:
    """A student's free late days."""

    allowed: int
    spent: dict[str, int]  # by assignment

    @property
    def left(self) -> int:
        return self.allowed - sum(self.spent.values())


def lateness_of_class(
    db: sa.Connection, course: Course, assignment: str, only: Collection[str] | None = None
) -> dict[str, Lateness]:
    """By student, from the current deadline, extensions and submissions, graded or not."""
    schedule = Schedule(db, course, assignment, only)
    if only is None:
        listed = db.scalars(sa.select(tables.students.c.id))
        only = {*listed, *schedule.groups, *course.students_who_submitted(assignment)}
    return schedule.lateness_of(only)


def late_day_balance(course: Course, student: str) -> Balance:
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        spending = spend_free_days(db, course, [student])
        spent = {name: days[student] for name, days in spending if days.get(student)}
    return Balance(course.settings.free_late_days, spent)


def set_deadline(course: Course, assignment: str, due: datetime | None) -> None:
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        row = tables.assignments.c.id == gradebook.assignment_id(db, assignment)
        db.execute(tables.assignments.update().where(row).values(duedate=due))
        record_penalties(course, db, assignment)


def set_extension(
    course: Course, db: sa.Connection, assignment: str, student: str, due: datetime | None
) -> None:
    """Give a student a deadline of their own, or with None take it away."""
    db.execute(extensions.delete().where(extension_of(assignment, student)))
    if submission := Schedule(db, course, assignment, [student]).submissions.get(student):
        set_nbgrader_extension(db, submission.id, None)
    if due:
        db.execute(extensions.insert().values(assignment=assignment, student_id=student, due=due))
    record_penalties(course, db, assignment, [student])
