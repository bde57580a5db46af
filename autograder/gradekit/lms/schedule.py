"""Change deadlines and extensions from what a TA types, and say how they now stand."""

from dataclasses import dataclass

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.model.settings import GradeKit
from gradekit.model.times import course_zone, read_deadline, spell_date
from gradekit.store.course import Course
from gradekit.store.deadlines import deadline, lateness_of_class, set_deadline, set_extension
from gradekit.store.gradebook import Gradebook

NONE = "none"


@dataclass(frozen=True)
class DeadlineReport:
    summary: str
    extensions: list[str]


def change_deadline(course: Course, assignment: str, typed: str) -> DeadlineReport:
    """With nothing typed, nothing changes."""
    zone = course_zone(course)
    if typed:
        set_deadline(course, assignment, None if _is_none(typed) else read_deadline(course, typed))
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        due, everyone = deadline(db, assignment), lateness_of_class(db, course, assignment)
    if due is None:
        return DeadlineReport(f"{assignment} has no deadline.", [])
    return DeadlineReport(
        f"{assignment} is due {spell_date(due, zone)} (c.GradeKit.timezone is "
        f"{course.settings.timezone}).\n{_policy(course.settings)}",
        [
            f"{student}: {spell_date(lateness.due, zone)}"
            for student, lateness in sorted(everyone.items())
            if lateness.due and lateness.due != due
        ],
    )


def change_extension(course: Course, assignment: str, who: str, typed: str) -> str:
    zone = course_zone(course)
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


def _is_none(typed: str) -> bool:
    return typed.strip().lower() == NONE


def _policy(settings: GradeKit) -> str:
    if settings.late_policy == "plugin":
        return "Late work loses what the course's LateSubmissionPlugin says."
    if settings.late_policy == "none":
        return "Late work loses nothing (c.GradeKit.late_policy)."
    loss = f"{settings.late_percent_per_day:g}% of its mark for each day or part of one"
    grace = f", after {settings.grace_minutes:g} minutes of grace" * bool(settings.grace_minutes)
    return f"Late work loses {'its whole mark' if settings.late_policy == 'zero' else loss}{grace}."
