"""Each student's mark for the course, from the weights in `c.GradeKit.term`."""

import fnmatch
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.times import spell_date, utc_now
from gradekit.store import gradebook as tables
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import CONFIG_FILE, Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.offers import read_offers
from gradekit.store.standing import Standing, State, Student, standings
from gradekit.store.totals.deadlines import late_day_balance
from gradekit.store.totals.group_work import stand_ins

NOT_COLLECTED = "nothing has been collected"
NO_DEADLINE = "nothing is handed in, but there is no deadline"


class Status(StrEnum):
    COUNTED = "counted"
    MISSING = "missing"  # nothing was handed in by the deadline, which counts as zero
    EXCUSED = "excused"
    AWAITED = "awaited"  # there is no final mark yet


@dataclass(frozen=True)
class Category:
    """Assignments that share a weight equally, whatever their points."""

    name: str
    assignments: list[str]
    weight: float
    drop_lowest: int = 0


@dataclass
class Entry:
    assignment: str
    status: Status
    points: float
    total: float | None = None
    why: str = ""  # it is awaited, for staff
    free_days: int = 0
    dropped: bool = False

    @property
    def percent(self) -> float | None:
        return None if self.total is None else 100 * self.total / self.points


@dataclass(frozen=True)
class TermMark:
    student: Student
    entries: list[Entry]
    so_far: float | None  # per cent, from the work that is settled

    @property
    def awaited(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.status is Status.AWAITED]

    @property
    def mark(self) -> float | None:
        """Per cent. None while anything is awaited."""
        return None if self.awaited else self.so_far


def term_marks(
    course: Course, only: Collection[str] | None = None, withheld: Collection[str] = ()
) -> list[TermMark]:
    """Everyone's, or `only` these students'. A `withheld` assignment is treated as awaited."""
    categories = read_categories(course)
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        published = {name for name, offer in read_offers(db).items() if offer.published}
        groups_folders = stand_ins(db)
    students: dict[str, Student] = {}
    entries: dict[str, dict[str, Entry]] = {}
    absent: dict[str, Entry] = {}  # for someone whom only another assignment's folder names
    for name in [name for category in categories for name in category.assignments]:
        assignment = load_assignment(course, name)
        if not assignment.points:
            raise _refuse(f"takes in {name}, which has no points")
        found = standings(course, assignment, only)
        why = "its marks are not published" if name in withheld else _why_not_yet(course, name)
        students |= {standing.student.id: standing.student for standing in found}
        entries[name] = {
            s.student.id: _entry(assignment, s, why or _why_awaited(course, s, name in published))
            for s in found
        }
        absent[name] = Entry(name, Status.AWAITED, assignment.points, why="not on the class list")
    return [
        _add_up(students[s], categories, {n: entries[n].get(s, absent[n]) for n in entries})
        for s in sorted(students.keys() - groups_folders)
    ]


def read_categories(course: Course) -> list[Category]:
    """With no setting, every collected assignment that has points has the same weight."""
    known = course.assignments()
    if not course.settings.term:
        collected = (name for name in known if not _why_not_yet(course, name))
        return [Category(n, [n], 1) for n in collected if load_assignment(course, n).points]
    categories = [_category(str(n), given, known) for n, given in course.settings.term.items()]
    taken = [name for category in categories for name in category.assignments]
    for name in (name for name in known if taken.count(name) > 1):
        raise _refuse(f"gives {name} more than one weight")
    return [category for category in categories if category.weight]


def _category(name: str, given: Any, known: list[str]) -> Category:
    options = dict(given) if isinstance(given, Mapping) else {"weight": given}
    patterns, weight = options.pop("assignments", name), options.pop("weight", None)
    drop = options.pop("drop_lowest", 0)
    for unknown in options:
        raise _refuse(f"has {unknown!r} under {name!r}, and not weight, drop_lowest or assignments")
    if not isinstance(weight, int | float) or not 0 <= weight < 1e9:
        raise _refuse(f"needs a weight for {name!r} that is a number, 0 or more")
    names: dict[str, None] = {}
    for pattern in map(str, patterns if isinstance(patterns, list | tuple | set) else [patterns]):
        if not (found := [pattern] if pattern in known else fnmatch.filter(known, pattern)):
            raise _refuse(
                f"names {pattern!r}, which is none of the assignments ({', '.join(known)})"
            )
        names |= dict.fromkeys(found)
    if not isinstance(drop, int) or not 0 <= drop < len(names):
        raise _refuse(f"cannot drop the lowest {drop!r} of the {len(names)} in {name!r}")
    return Category(name, list(names), weight, drop)


def _why_not_yet(course: Course, name: str) -> str:
    """Work that has not been brought in is not missing."""
    graded = tables.submissions.select().join(tables.assignments).filter_by(name=name).limit(1)
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        any_graded = db.execute(graded).first()
    return "" if any_graded or course.students_who_submitted(name) else NOT_COLLECTED


def _entry(assignment: Assignment, standing: Standing, why_awaited: str) -> Entry:
    name, points, days = assignment.name, assignment.points, standing.lateness.free_days
    if standing.excused:
        return Entry(name, Status.EXCUSED, points)
    if why_awaited:
        return Entry(name, Status.AWAITED, points, why=why_awaited, free_days=days)
    status = Status.MISSING if standing.state is State.MISSING else Status.COUNTED
    return Entry(name, status, points, standing.total or 0.0, free_days=days)


def _why_awaited(course: Course, standing: Standing, published: bool) -> str:
    if standing.state is State.MISSING:
        return _why_it_may_yet_come(course, standing, published)
    if standing.state is not State.FINAL:
        return standing.state.value
    return "flagged" if standing.flags else ""


def _why_it_may_yet_come(course: Course, standing: Standing, published: bool) -> str:
    """Missing work is a zero only once the student's time is known to be up."""
    due, now, settings = standing.lateness.due, utc_now(), course.settings
    if due and due > now:
        return f"not due until {spell_date(due, course.zone)}"
    if published:  # which ends submission on the course site
        return ""
    if due is None:
        return NO_DEADLINE
    days = settings.free_late_days
    if now < due + timedelta(days=days):  # the balance is slow to work out, and seldom matters
        days = late_day_balance(course, standing.student.id).left
    end = due + max(timedelta(days=days), timedelta(minutes=settings.grace_minutes))
    return f"may come with no penalty until {spell_date(end, course.zone)}" if end > now else ""


def _add_up(student: Student, categories: list[Category], entries: dict[str, Entry]) -> TermMark:
    """A category with nothing to count is left out, and the others share its weight."""
    weighted, weights = 0.0, 0.0
    for category in categories:
        settled = [
            entries[name] for name in category.assignments if entries[name].total is not None
        ]
        settled.sort(key=lambda entry: entry.percent or 0)
        for entry in settled[:-1][: category.drop_lowest]:  # the best one always stays
            entry.dropped = True
        if kept := [entry.percent or 0 for entry in settled if not entry.dropped]:
            weighted += category.weight * sum(kept) / len(kept)
            weights += category.weight
    return TermMark(student, list(entries.values()), weighted / weights if weights else None)


def _refuse(cause: str) -> GradekitError:
    return GradekitError(f"c.GradeKit.term {cause}. Correct it in {CONFIG_FILE}.")
