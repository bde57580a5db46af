"""Open an assignment on the site, close it, and publish its marks."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from gradekit.engine.job import EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.batch import Options, Summary, cores, grade_class
from gradekit.grading.live.counting import settle, team_attempts, teams_of_class
from gradekit.grading.live.intake import require_python
from gradekit.model.assignment import Assignment
from gradekit.model.progress import Progress
from gradekit.model.site import Terms
from gradekit.model.times import utc_now
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.attempts import Attempts, attempts_of_class
from gradekit.store.site.offers import (
    Offer,
    PersonalOffer,
    change_offer,
    personal_offers,
    read_offer,
)
from gradekit.store.site.people import People
from gradekit.store.site.sources import Sources
from gradekit.store.standing import Standing, standings


@dataclass
class Publication:
    graded: Summary
    standings: list[Standing]
    still_working: list[str]  # students whose extensions have not ended
    sent_to_lms: Sequence[str] = ()  # lines for staff


def open_assignment(course: Course, assignment: Assignment, terms: Terms) -> tuple[Offer, Offer]:
    """Returns the offer before and after. Published marks are taken back, as feedback tells
    about the hidden tests."""
    require_python(assignment)
    changes = {name: value for name, value in vars(terms).items() if value is not None}
    if terms.attempt_limit == 0:
        changes["attempt_limit"] = None
    with Gradebook(course) as gradebook:
        before = read_offer(gradebook, name := assignment.name)
        return before, change_offer(gradebook, name, is_open=True, published=None, **changes)


def close_assignment(course: Course, name: str) -> list[str]:
    """Returns the students who can no longer submit, though their extension is still running."""
    with Gradebook(course) as gradebook:
        if not (offer := read_offer(gradebook, name)).is_open:
            return []
        change_offer(gradebook, name, is_open=False)
        return _still_extended(course, gradebook, offer)


def settle_class(course: Course, name: str, progress: Progress = lambda *_: None) -> int:
    """Put the attempt that counts in submitted/ for everyone, by the current tests and deadlines.

    Returns how many students handed in on the site.
    """
    if everyone := attempts_of_class(course, name):
        with Gradebook(course) as gradebook:
            offer = read_offer(gradebook, name)
            if offer.best_counts:
                _score_all(course, name, teams_of_class(course, gradebook, offer), progress)
            for terms in teams_of_class(course, gradebook, offer):
                settle(course, terms)
    return len(everyone)


def grade_attempts(course: Course, name: str, progress: Progress = lambda *_: None) -> Summary:
    settle_class(course, name, progress)
    return grade_class(course, name, Options(), progress)


def publish(course: Course, name: str, progress: Progress = lambda *_: None) -> Publication:
    """Grade whatever is new, and show students their marks."""
    graded = grade_attempts(course, name, progress)  # first, as it may refuse
    with Gradebook(course) as gradebook:
        offer = change_offer(gradebook, name, published=utc_now())
        graded.graded += grade_attempts(course, name, progress).graded  # what came meanwhile
        still_working = _still_extended(course, gradebook, offer)
    return Publication(graded, standings(course, graded.assignment), still_working)


def withdraw(course: Course, name: str) -> None:
    """Hide published marks again. The assignment stays closed."""
    with Gradebook(course) as gradebook:
        if read_offer(gradebook, name).published:
            change_offer(gradebook, name, published=None, is_open=False)


def _still_extended(course: Course, gradebook: Gradebook, offer: Offer) -> list[str]:
    """Who could go on submitting if marks were published now."""
    students, now = [student.id for student in People(course, gradebook).students()], utc_now()
    with gradebook.reading() as db:
        terms = personal_offers(db, course, replace(offer, published=now), students, now)
    return [student for student, own in terms.items() if own.may_submit]


def _score_all(course: Course, name: str, teams: list[PersonalOffer], progress: Progress) -> None:
    source = Sources(course).current(name)
    unscored = [
        (Attempts(course, name, attempt.sender), attempt)
        for terms in teams
        if len(made := team_attempts(course, terms).all()) > 1
        for attempt in made
        if attempt.needs_score(source.edition)
    ]
    if not unscored:
        return
    from gradekit.grading.live.warm import WarmGrader  # slow to import, and seldom needed

    try:
        with (
            ThreadPoolExecutor(cores()) as pool,
            contextlib.closing(WarmGrader(course, source, hidden=True)) as grader,
        ):
            for done, _ in enumerate(pool.map(lambda job: grader.grade(*job), unscored), start=1):
                progress(done, len(unscored))
    except EngineDown as error:
        raise GradekitError(f"{error}\nFinished scores are saved. Try again.") from error
