"""What staff's pages hold."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from gradekit.grading.live.service import grading_problem
from gradekit.model.assignment import Assignment
from gradekit.store.marking import regrades
from gradekit.store.results.record import fingerprints
from gradekit.store.site.attempts import attempts_of_class
from gradekit.store.site.offers import Offer, read_offers
from gradekit.store.standing import Standing, State, standings
from gradekit.store.totals.schedule import deadline
from gradekit.web.site.context import Site


@dataclass(frozen=True)
class AssignmentRow:
    name: str
    offer: Offer
    was_offered: bool
    due: datetime | None
    submitted: int
    graded: int
    open_requests: int
    problem: str


@dataclass(frozen=True)
class ClassView:
    assignment: Assignment
    standings: list[Standing]
    states: Counter[State]
    attempts: dict[str, int]  # by student
    without_feedback: int


def overview(site: Site) -> list[AssignmentRow]:
    return [summary(site, name) for name in site.course.assignments()]


def summary(site: Site, name: str) -> AssignmentRow:
    with site.gradebook.reading() as db:
        offer, due = read_offers(db).get(name), deadline(db, name)
        requests = regrades.count_open(db, name)
    return AssignmentRow(
        name,
        offer or Offer(name),
        offer is not None,
        due,
        len(site.course.students_who_submitted(name)),
        len(fingerprints(site.gradebook, name)),
        requests,
        grading_problem(site.course, name),
    )


def class_view(site: Site, name: str) -> ClassView:
    assignment = site.sources.current(name).assignment
    everyone = standings(site.course, assignment)
    made = {attempts.student: attempts.all() for attempts in attempts_of_class(site.course, name)}
    return ClassView(
        assignment,
        everyone,
        Counter(standing.state for standing in everyone),
        {student: len(attempts) for student, attempts in made.items()},
        sum(attempt.feedback() is None for attempts in made.values() for attempt in attempts),
    )
