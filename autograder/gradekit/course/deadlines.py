"""Deadlines, extensions and late penalties. Times in the gradebook are UTC, without a zone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dateutil import parser, tz

from gradekit.course import gradebook as tables
from gradekit.course.course import Course
from gradekit.course.settings import GradeKit

TIMESTAMP_FILE = "timestamp.txt"


@dataclass(frozen=True)
class Lateness:
    due: datetime | None = None  # the student's own deadline, with any extension
    late_by: timedelta = timedelta(0)
    marked_late: bool = False  # the LMS says late, but not by how much

    def penalty(self, settings: GradeKit, total: float) -> float:
        if settings.late_policy == "none" or self.late_by <= timedelta(
            minutes=settings.grace_minutes
        ):
            return 0.0
        if settings.late_policy == "zero":
            return total
        days = math.ceil(self.late_by / timedelta(days=1))
        return total * min(1.0, days * settings.late_percent_per_day / 100)


def submitted_at(files: Mapping[str, bytes]) -> datetime | None:
    """The time in a submission's timestamp.txt. Raises ValueError if it holds something else."""
    written = files.get(TIMESTAMP_FILE, b"")[:200].decode("utf-8-sig").strip()
    if not written:
        return None
    try:
        moment: datetime = parser.parse(
            written,
            tzinfos=lambda name, offset: tz.gettz(name or "UTC") if offset is None else offset,
        )
    except OverflowError as error:
        raise ValueError(written) from error
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def lateness_of_class(db: sa.Connection, course: Course, assignment: str) -> dict[str, Lateness]:
    """By student, from the current deadline and extensions."""
    query = (
        sa.select(tables.submissions, tables.assignments.c.duedate)
        .join_from(tables.submissions, tables.assignments)
        .where(tables.assignments.c.name == assignment)
    )
    found = {}
    for row in db.execute(query):
        due = row.duedate and row.duedate + (row.extension or timedelta(0))
        late_by = row.timestamp - due if due and row.timestamp else timedelta(0)
        found[row.student_id] = Lateness(due, max(late_by, timedelta(0)))
    return found
