"""What one student can see and do on the site. A `Refusal` is worded for them."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from gradekit.errors import GradekitError
from gradekit.grading.live.counting import team_attempts
from gradekit.grading.live.intake import require_open, take_attempt
from gradekit.model.ipynb import Json
from gradekit.model.site import NotAllowed, NotFound, Refusal
from gradekit.model.times import utc_now
from gradekit.reports.student_page import PageMaker
from gradekit.site.student_views import AssignmentView, receipt, run_can_be_shown, stage
from gradekit.site.uploads import personal_release, read_upload
from gradekit.store.files import read_source
from gradekit.store.marking import regrades
from gradekit.store.site.attempts import Attempt
from gradekit.store.site.offers import PersonalOffer, personal_offer, read_offers
from gradekit.store.term import TermMark, term_marks
from gradekit.store.totals.deadlines import Balance, late_day_balance

if TYPE_CHECKING:
    from gradekit.site.state import Site


class StudentPages:
    """An attempt is named by its sender, who is this student or in their group, and its number."""

    def __init__(self, site: "Site", student: str) -> None:
        self._site, self._course, self._student = site, site.course, student

    def overview(self) -> list[AssignmentView]:
        """What can be handed in comes first."""
        existing = self._course.assignments()
        with self._site.gradebook.reading() as db:
            offers = [offer for name, offer in read_offers(db).items() if name in existing]
            terms = [personal_offer(db, self._course, o, self._student, utc_now()) for o in offers]
        terms.sort(key=lambda own: not own.may_submit)
        return [AssignmentView(self._site, own) for own in terms]

    def term_mark(self) -> TermMark | None:
        """From the assignments whose marks the student may see."""
        published = {row.name for row in self.overview() if row.terms.sees_marks}
        withheld = set(self._course.assignments()) - published
        marks = term_marks(self._course, [self._student], withheld) if published else ()
        return next(iter(marks), None)

    def late_days(self, rows: list[AssignmentView]) -> tuple[Balance, list[str]]:
        """The balance, and the assignments left out of it, as it would tell their best attempt."""
        if not self._course.settings.free_late_days:
            return Balance(0, {}), []
        undecided = [row.name for row in rows if row.latest and not row.terms.knows_which_counts]
        balance = late_day_balance(self._course, self._student)
        known = {name: days for name, days in balance.spent.items() if name not in undecided}
        return Balance(balance.allowed, known), undecided

    def assignment(self, name: str) -> AssignmentView:
        return AssignmentView(self._site, self._terms(name))

    def release(self, name: str) -> bytes:
        if not self._terms(name).may_submit:
            raise NotAllowed(f"{name} is closed, so it can no longer be downloaded.")
        return personal_release(self._course, name, self._student)

    def hand_in(self, name: str, sent: Iterable[tuple[str, bytes]], arrived: datetime) -> Json:
        """Returns the receipt. The names and contents in `sent` are read only if it is allowed."""
        site, terms = self._site, self._terms(name, arrived)
        require_open(terms)
        site.uploads.admit(name, self._student)
        upload = read_upload(sent, site.settings.upload_mb, self._course.settings.submission_mb)
        made = take_attempt(self._course, terms, upload, arrived, site.settings.stored_mb)
        site.arrived(name, self._student)
        return receipt(name, made)

    def attempt(self, name: str, sender: str, number: int) -> Attempt:
        return self._attempt(self._terms(name), sender, number)

    def stage(self, name: str, sender: str, number: int) -> str:
        terms = self._terms(name)
        return stage(self._attempt(terms, sender, number), terms.offer)

    def run_page(self, name: str, sender: str, number: int, notebook: str) -> str:
        made, source = self.attempt(name, sender, number), self._site.sources.current(name)
        if graded := run_can_be_shown(made, source) and made.graded():
            maker = PageMaker(self._course, source.assignment)
            files = read_source(made.files_folder, ())
            if page := maker.preview(self._student, *graded, files).get(notebook):
                return page
        raise NotFound(
            "Only the runs of your newest attempts are kept. Hand the notebook in again."
        )

    def feedback_page(self, name: str, notebook: str) -> str:
        if not self._terms(name).sees_marks:
            raise NotAllowed(f"The marks of {name} are not published yet.")
        try:
            return self._site.feedback_page(name, self._student, notebook)
        except GradekitError as error:
            raise NotFound(
                "There is no feedback for you at the moment. Look again later."
            ) from error

    def ask_for_regrade(self, name: str, question: str, text: str) -> None:
        view = self.assignment(name)
        if view.standing is None or view.standing.result is None:
            raise NotAllowed(f"You have no published marks for {name} to ask about.")
        if question not in view.questions:
            raise Refusal("Choose the question that you want us to look at again.")
        loaded, key = view.source.assignment, view.questions[question].cells[0]
        regrades.ask(self._site.gradebook, loaded, self._student, key, text, view.terms.team)

    def _terms(self, name: str, at: datetime | None = None) -> PersonalOffer:
        """An assignment that was never opened or published is, to a student, not there."""
        with self._site.gradebook.reading() as db:
            if offer := read_offers(db).get(name):
                return personal_offer(db, self._course, offer, self._student, at or utc_now())
        raise NotFound("There is no such assignment on this site.")

    def _attempt(self, terms: PersonalOffer, sender: str, number: int) -> Attempt:
        if made := team_attempts(self._course, terms).find(sender, number):
            return made
        raise NotFound("You have no attempt with that number.")
