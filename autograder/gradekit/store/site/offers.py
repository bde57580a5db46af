"""Which assignments the site offers to students, and on what terms."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.lateness import Lateness
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.site import offers
from gradekit.store.totals.group_work import Group
from gradekit.store.totals.schedule import Schedule, deadline, spend_free_days

MAX_ATTEMPTS = 1_000


@dataclass(frozen=True)
class Offer:
    assignment: str
    is_open: bool = False
    published: datetime | None = None
    show_hidden: bool = False  # each attempt shows its marks on all tests, hidden ones included
    attempt_limit: int | None = None
    best_counts: bool = False  # or else the last

    @property
    def needs_scores(self) -> bool:
        """Whether each attempt has to be run against the hidden tests."""
        return self.show_hidden or self.best_counts


@dataclass(frozen=True)
class PersonalOffer:
    """An offer as it stands for one student at one time."""

    offer: Offer
    student: str
    due: datetime | None
    extended: bool
    may_submit: bool
    free_days_left: int  # after the assignments that are due earlier; in a group, the fewest
    group: Group | None = None

    @property
    def team(self) -> tuple[str, ...]:
        """Who hands in together."""
        return self.group.members if self.group else (self.student,)

    def lateness(self, received: datetime) -> Lateness:
        """Of an attempt, before any free late days."""
        late_by = max(received - (self.due or received), timedelta(0))
        return Lateness(self.due, late_by, student=self.student)

    @property
    def sees_marks(self) -> bool:
        """Never while the student can still submit, as feedback tells about hidden tests."""
        return self.offer.published is not None and not self.may_submit

    @property
    def knows_which_counts(self) -> bool:
        """Which attempt is best depends on hidden tests, so it is as secret as they are."""
        return self.sees_marks or self.offer.show_hidden or not self.offer.best_counts


def read_offers(db: sa.Connection) -> dict[str, Offer]:
    rows = db.execute(offers.select().order_by(offers.c.assignment)).mappings()
    return {row["assignment"]: Offer(**row) for row in rows}


def read_offer(gradebook: Gradebook, assignment: str) -> Offer:
    with gradebook.reading() as db:
        return read_offers(db).get(assignment, Offer(assignment))


def change_offer(gradebook: Gradebook, assignment: str, **changes: Any) -> Offer:
    with gradebook.writing() as db:
        offer = replace(read_offers(db).get(assignment, Offer(assignment)), **changes)
        if offer.attempt_limit is not None and not 1 <= offer.attempt_limit <= MAX_ATTEMPTS:
            raise GradekitError(f"The limit on attempts must be from 1 to {MAX_ATTEMPTS:,}.")
        if offer.show_hidden and offer.attempt_limit is None:
            raise GradekitError(
                "Showing hidden marks needs a limit on attempts, or students could work out the "
                "hidden tests by trial. Set one, as in --attempts 3."
            )
        db.execute(offers.delete().filter_by(assignment=assignment))
        db.execute(offers.insert().values(vars(offer)))
    return offer


def personal_offer(
    db: sa.Connection, course: Course, offer: Offer, student: str, at: datetime
) -> PersonalOffer:
    return personal_offers(db, course, offer, [student], at)[student]


def personal_offers(
    db: sa.Connection, course: Course, offer: Offer, students: Collection[str], at: datetime
) -> dict[str, PersonalOffer]:
    """Publishing ends submission, except for a student whose extension is still running."""
    schedule = Schedule(db, course, offer.assignment, students)
    usual, found = deadline(db, offer.assignment), {}
    left = _free_days_left(db, course, offer.assignment, {*students, *schedule.groups})
    for student in students:
        due, group = schedule.due(student), schedule.groups.get(student)
        still_extended = due != usual and due is not None and at <= due
        may_submit = offer.is_open and (offer.published is None or still_extended)
        fewest = min(left[member] for member in (group.members if group else [student]))
        found[student] = PersonalOffer(offer, student, due, due != usual, may_submit, fewest, group)
    return found


def _free_days_left(
    db: sa.Connection, course: Course, assignment: str, students: Collection[str]
) -> dict[str, int]:
    allowed = course.settings.free_late_days
    spending = spend_free_days(db, course, students) if allowed else ()
    earlier = list(itertools.takewhile(lambda spent: spent[0] != assignment, spending))
    return {s: allowed - sum(days.get(s, 0) for _, days in earlier) for s in students}
