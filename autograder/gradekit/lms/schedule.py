"""Change deadlines and extensions from what a TA types, and say how they now stand."""

import time
from dataclasses import dataclass
from datetime import datetime

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.model.lateness import late_rule
from gradekit.model.time_zones import split_zone
from gradekit.model.times import UnclearTime, add_length, read_date, spell_date
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.deadlines import lateness_of_class, set_deadline, set_extension
from gradekit.store.totals.schedule import deadline

NONE = "none"


@dataclass(frozen=True)
class DeadlineReport:
    summary: str
    extensions: list[str]


def change_deadline(course: Course, assignment: str, typed: str) -> DeadlineReport:
    """With nothing typed, nothing changes."""
    zone = course.zone
    if typed:
        set_deadline(course, assignment, None if _is_none(typed) else read_deadline(course, typed))
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        due, everyone = deadline(db, assignment), lateness_of_class(db, course, assignment)
    if due is None:
        return DeadlineReport(f"{assignment} has no deadline.", [])
    return DeadlineReport(
        f"{assignment} is due {spell_date(due, zone)} (c.GradeKit.timezone is "
        f"{course.settings.timezone}).\n{late_rule(course.settings)}",
        [
            f"{student}: {spell_date(lateness.due, zone)}"
            for student, lateness in sorted(everyone.items())
            if lateness.due and lateness.due != due
        ],
    )


def change_extension(course: Course, assignment: str, who: str, typed: str) -> str:
    zone = course.zone
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        due = deadline(db, assignment)
        if due is None:
            raise GradekitError(
                f"{assignment} has no deadline to extend. Set one: gradekit due {assignment} WHEN"
            )
        directory = Directory(course, db)
        student = directory.require(who)
        if typed:
            until = None if _is_none(typed) else read_deadline(course, typed, after=due)
            if until and until <= due:
                raise GradekitError(
                    f"{spell_date(until, zone)} is not after the class's deadline, "
                    f'{spell_date(due, zone)}. Give a later date, or "none" for no extension.'
                )
            set_extension(course, db, assignment, student, until)
        own = lateness_of_class(db, course, assignment, [student])[student].due or due
    how = "with no extension" if own == due else "with an extension"
    return f"For {directory.describe(student)}, {assignment} is due {spell_date(own, zone)}, {how}."


def read_deadline(course: Course, typed: str, after: datetime | None = None) -> datetime:
    """A date, or with `after` also a length of time such as "+2 days"."""
    zone = course.zone
    if after and (later := add_length(typed, after, zone)):
        return later
    chosen = "timezone" in course.config.GradeKit or "timezone" in course.config.Exchange
    _, given, name = split_zone(typed)
    if (time.timezone or time.daylight) and not (chosen or given or name):
        raise UnclearTime(
            typed,
            f"could be UTC or this computer's {time.tzname[0]}, as the course has no time zone",
            'Set c.GradeKit.timezone in nbgrader_config.py to a name such as "Europe/London".',
        )
    return read_date(typed, zone, datetime.now(zone).replace(tzinfo=None))


def _is_none(typed: str) -> bool:
    return typed.strip().lower() == NONE
