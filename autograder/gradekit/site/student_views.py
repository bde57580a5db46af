"""What a student's pages hold. Everything that could tell about a hidden test is decided here."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from gradekit.errors import GradekitError
from gradekit.grading.live.counting import team_attempts
from gradekit.grading.live.intake import attempts_left
from gradekit.grading.live.summaries import titled_questions
from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.ipynb import Json
from gradekit.model.lateness import late_rule
from gradekit.model.times import utc_now
from gradekit.reports.wording import why_ungraded
from gradekit.store.marking import regrades
from gradekit.store.site.attempts import Attempt, Feedback, Score
from gradekit.store.site.offers import Offer, PersonalOffer
from gradekit.store.site.sources import Source
from gradekit.store.standing import Standing, standings

if TYPE_CHECKING:
    from gradekit.site.state import Site


@dataclass(frozen=True)
class MarkedQuestion:
    title: str
    points: float
    cells: list[CellKey]

    def score(self, standing: Standing) -> float | None:
        """None while any part of it awaits a mark."""
        marks = [standing.marks.get(key) for key in self.cells]
        if any(mark is None or mark.awaited for mark in marks):
            return None
        return sum(mark.score or 0 for mark in marks if mark)


def marked_questions(assignment: Assignment) -> dict[str, MarkedQuestion]:
    """By the value that names each in a form."""
    return {
        f"{notebook.name}/{question.id}": MarkedQuestion(
            title, question.points, [(notebook.name, cell.grade_id) for cell in question.marked]
        )
        for title, notebook, question in titled_questions(assignment)
        if question.marked
    }


def receipt(assignment: str, made: Attempt) -> Json:
    return {
        "assignment": assignment,
        "student": made.sender,
        "attempt": made.number,
        "received": f"{made.received.isoformat()}+00:00",
        "filename": made.filename,
        "size": made.size,
        "sha256": made.sha256,
    }


def stage(made: Attempt, offer: Offer) -> str:
    if made.feedback() is None:
        return "slow" if made.is_slow else "queued"
    return "scoring" if offer.show_hidden and made.score() is None else "done"


def run_can_be_shown(made: Attempt, source: Source) -> bool:
    feedback = made.feedback()
    if feedback is None or feedback.error or feedback.our_fault:
        return False
    return made.has_graded_copy and feedback.edition == source.edition


@dataclass(frozen=True)
class AttemptView:
    made: Attempt
    stage: str
    late_by: timedelta
    counts: bool  # False also where it is secret
    feedback: Feedback | None
    score: Score | None  # only where hidden marks are shown

    @property
    def passed(self) -> int:
        return sum(test["passed"] for test in self.feedback.tests) if self.feedback else 0

    @property
    def why_unreadable(self) -> str:
        return why_ungraded(self.feedback.error) if self.feedback and self.feedback.error else ""

    def as_json(self) -> Json:
        told = {"stage": self.stage, "late_seconds": self.late_by.total_seconds()}
        feedback = self.feedback and vars(self.feedback) | {"error": self.why_unreadable}
        shown = {"feedback": feedback, "marks": self.score and vars(self.score)}
        # An edition is a digest of the source, hidden tests included.
        return told | {
            name: fields and {key: value for key, value in fields.items() if key != "edition"}
            for name, fields in shown.items()
        }


class AssignmentView:
    def __init__(self, site: "Site", terms: PersonalOffer) -> None:
        self._site, self.terms, self.name = site, terms, terms.offer.assignment
        self._stored = team_attempts(site.course, terms)
        self._made = self._stored.all()
        self.attempts_left = attempts_left(terms.offer, self._made)
        self.is_overdue = terms.due is not None and utc_now() > terms.due
        self.upload_mb = site.settings.upload_mb
        # In a rush the wait is long anyway, and hundreds of pages that ask often would add to it.
        self.ask_every_ms = 100 * max(1, site.uploads.within(seconds=10))

    @cached_property
    def names(self) -> dict[str, str]:
        """Of the student and their group."""
        return self._site.people.names(self.terms.team)

    @property
    def late_rule(self) -> str:
        return late_rule(self._site.course.settings)

    @cached_property
    def attempts(self) -> list[AttemptView]:
        """Newest first."""
        offer = self.terms.offer
        counted = self._stored.noted("placed") if self.terms.knows_which_counts else []
        return [
            AttemptView(
                made,
                stage(made, offer),
                self.terms.lateness(made.received).late_by,
                made in counted,
                made.feedback(),
                made.score() if offer.show_hidden else None,
            )
            for made in reversed(self._made)
        ]

    @property
    def latest(self) -> AttemptView | None:
        return self.attempts[0] if self._made else None

    @property
    def handed_in_elsewhere(self) -> bool:
        folder = self._site.course.submitted(self.name, self.terms.student)
        return not self._made and folder.exists()

    @cached_property
    def source(self) -> Source:
        return self._site.sources.current(self.name)

    def has_run(self, attempt: AttemptView) -> bool:
        try:
            return run_can_be_shown(attempt.made, self.source)
        except GradekitError:  # a receipt must show even while the source is broken
            return False

    @cached_property
    def standing(self) -> Standing | None:
        """None until the student may see their marks."""
        if not self.terms.sees_marks:
            return None
        try:
            return standings(self._site.course, self.source.assignment, [self.terms.student])[0]
        except GradekitError:  # a broken source must not hide the student's other assignments
            return None

    @cached_property
    def questions(self) -> dict[str, MarkedQuestion]:
        return marked_questions(self.source.assignment)

    @cached_property
    def requests(self) -> list[tuple[str, regrades.RegradeRequest]]:
        """Each with the title of its question."""
        titles = {key: q.title for q in self.questions.values() for key in q.cells}
        with self._site.gradebook.reading() as db:
            asked = regrades.requests_of(db, self.name, self.terms.team)
        return [(titles.get(request.key, request.key[1]), request) for request in asked]

    def as_json(self) -> Json:
        due, standing = self.terms.due, self.standing
        return {
            "assignment": self.name,
            "open": self.terms.may_submit,
            "due": due and f"{due.isoformat()}+00:00",
            "attempts_left": self.attempts_left,
            "attempts": [
                receipt(self.name, attempt.made) | attempt.as_json() for attempt in self.attempts
            ],
            "published": standing and {"state": standing.state, "total": standing.total},
        }
