"""What staff's pages show and do, beyond the functions of api.py."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from gradekit.grading.live.counting import pin, team_attempts
from gradekit.model.assignment import Assignment
from gradekit.model.site import NotFound
from gradekit.model.times import utc_now
from gradekit.store.marking import regrades
from gradekit.store.marking.history import MarkChange, mark_history
from gradekit.store.results.record import fingerprints
from gradekit.store.site.attempts import Attempt, attempts_of_class
from gradekit.store.site.offers import Offer, PersonalOffer, personal_offer, read_offer, read_offers
from gradekit.store.site.settings import grading_problem, site_folder
from gradekit.store.standing import Standing, State, standings
from gradekit.store.totals.schedule import deadline

if TYPE_CHECKING:
    from gradekit.site.state import Site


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
    attempts: dict[str, int]  # by student, with those of their group
    without_feedback: int


@dataclass(frozen=True)
class SubmissionView:
    assignment: Assignment
    standing: Standing
    attempts: list[Attempt]  # the newest first, with those of the student's group
    counted: list[Attempt]
    history: list[MarkChange]


class StaffPages:
    def __init__(self, site: "Site") -> None:
        self._site, self._course, self._gradebook = site, site.course, site.gradebook

    def overview(self) -> list[AssignmentRow]:
        return [self.summary(name) for name in self._course.assignments()]

    def summary(self, name: str) -> AssignmentRow:
        with self._gradebook.reading() as db:
            offer, due = read_offers(db).get(name), deadline(db, name)
            requests = regrades.count_open(db, name)
        return AssignmentRow(
            name,
            offer or Offer(name),
            offer is not None,
            due,
            len(self._course.students_who_submitted(name)),
            len(fingerprints(self._gradebook, name)),
            requests,
            grading_problem(self._course, name),
        )

    def class_view(self, name: str) -> ClassView:
        assignment = self._site.sources.current(name).assignment
        everyone = standings(self._course, assignment)
        made = {own.student: own.all() for own in attempts_of_class(self._course, name)}
        teams = {s.student.id: s.group.members if s.group else [s.student.id] for s in everyone}
        return ClassView(
            assignment,
            everyone,
            Counter(standing.state for standing in everyone),
            {who: sum(len(made.get(member, ())) for member in team) for who, team in teams.items()},
            sum(attempt.feedback() is None for attempts in made.values() for attempt in attempts),
        )

    def submission(self, name: str, student: str) -> SubmissionView:
        assignment = self._site.sources.current(name).assignment
        if not (found := standings(self._course, assignment, [student])):
            raise NotFound("The course has no student with that id.")
        team = team_attempts(self._course, self._terms(name, student))
        theirs = (student, found[0].submitter)
        with self._gradebook.reading() as db:
            history = [change for change in mark_history(db, name) if change.student in theirs]
        return SubmissionView(assignment, found[0], team.all()[::-1], team.noted("placed"), history)

    def attempt(self, name: str, sender: str, number: int) -> Attempt:
        for made in self.submission(name, sender).attempts:
            if (made.sender, made.number) == (sender, number):
                return made
        raise NotFound(f"{sender} has no attempt {number}.")

    def make_count(self, name: str, sender: str, number: int) -> None:
        chosen = self.attempt(name, sender, number)
        pin(self._course, self._terms(name, sender), chosen)

    def similar_page(self, name: str) -> str:
        from gradekit.similarity.page import similarity_page
        from gradekit.similarity.search import find_similar

        return similarity_page(
            find_similar(self._course, self._site.sources.current(name).assignment)
        )

    def filled_in(self, name: str) -> Path | None:
        """The LMS's grade file, as it was last filled in."""
        return next(self._exports(name).glob("*-upload.*"), None)

    def place_to_fill_in(self, name: str, lms_file: Path) -> Path:
        """The earlier file goes first, so that it cannot be taken for the new one."""
        if earlier := self.filled_in(name):
            earlier.unlink()
        suffix = lms_file.suffix if lms_file.suffix.lower() in (".tsv", ".txt", ".xls") else ".csv"
        return self._exports(name) / f"{name}-upload{suffix}"

    def _exports(self, name: str) -> Path:
        return site_folder(self._course) / "exports" / name

    def _terms(self, name: str, student: str) -> PersonalOffer:
        offer = read_offer(self._gradebook, name)
        with self._gradebook.reading() as db:
            return personal_offer(db, self._course, offer, student, utc_now())
