"""Choose the attempt that counts, and keep it in submitted/, where every command reads it."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.settings import GradeKit
from gradekit.model.times import utc_now
from gradekit.store.course import Course
from gradekit.store.files import read_source, read_submission, write_folder
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.attempts import Attempt, Attempts, attempts_of_class
from gradekit.store.site.offers import Offer, PersonalOffer, personal_offer
from gradekit.store.totals.timestamps import time_in_folder


def counted_attempt(
    attempts: Sequence[Attempt], terms: PersonalOffer, settings: GradeKit
) -> Attempt:
    """The last, or the best after its late penalty. Of equally good ones, the last on time.

    An attempt that cannot be read, or is too late to earn anything, replaces no other.
    """

    def rank(attempt: Attempt) -> tuple[object, ...]:
        late = terms.lateness(attempt.received)
        charged = replace(late, free_days=late.free_days_wanted(settings, terms.free_days_left))
        usable = not attempt.is_unreadable, charged.penalty(settings, 100) < 100
        score = attempt.score() if terms.offer.best_counts else None
        if score is None or score.total is None:
            return *usable, -1, False, attempt.received
        marks = round(score.total - charged.penalty(settings, score.total), 6)
        return *usable, marks, not late.costs(settings), attempt.received

    chosen = max(attempts, key=rank)
    same_work = (attempt for attempt in attempts if attempt.work == chosen.work)
    return min(same_work, key=lambda a: (terms.lateness(a.received).late_by, -a.number))


def settle(attempts: Attempts, terms: PersonalOffer) -> None:
    """Safe to repeat, and to interrupt. Changes by staff stay until another attempt counts."""
    with attempts.locked():
        made = attempts.all()
        if not made:
            return
        pinned = attempts.numbered(attempts.noted("pinned") or 0)
        chosen = pinned or counted_attempt(made, terms, attempts.course.settings)
        if chosen.number == attempts.noted("placed"):
            return
        folder = attempts.course.submitted(attempts.assignment, attempts.student)
        time_there = time_in_folder(folder)
        if not pinned and time_there and time_there > max(a.received for a in made):
            return  # later work came by another way, such as an LMS
        _set_aside_other_work(attempts, made, folder)
        write_folder(folder, read_source(chosen.files_folder, ()))
        attempts.note("placed", chosen.number)


def settle_now(gradebook: Gradebook, offer: Offer, attempts: Attempts) -> None:
    with gradebook.reading() as db:
        terms = personal_offer(db, attempts.course, offer, attempts.student, utc_now())
    settle(attempts, terms)


def pin(gradebook: Gradebook, offer: Offer, attempts: Attempts, number: int) -> None:
    """Make one attempt count, until the student hands in another."""
    if not attempts.numbered(number):
        raise GradekitError(f"{attempts.student} has no attempt {number}.")
    with attempts.locked():
        attempts.note("pinned", number)
        attempts.note("placed", None)
    settle_now(gradebook, offer, attempts)


def answers_left_out(course: Course, assignment: str) -> list[str]:
    """Students whose counted attempt leaves a question blank that their last attempt answers.

    The best attempt is chosen before any hand marking, so a person should look at these.
    """
    found = []
    for attempts in attempts_of_class(course, assignment):
        counted, last = attempts.numbered(attempts.noted("placed") or 0), attempts.all()[-1]
        before, after = counted and counted.feedback(), last.feedback()
        if not before or not after or after.error or after.our_fault or attempts.noted("pinned"):
            continue
        if gained := [title for title in before.unanswered if title not in after.unanswered]:
            found.append(f"{attempts.student}: {', '.join(gained)}")
    return found


def _set_aside_other_work(attempts: Attempts, made: Sequence[Attempt], folder: Path) -> None:
    """What came from an LMS, or was repaired by a TA, is kept beside the attempts."""
    if not folder.exists():
        return
    time = time_in_folder(folder)
    files = read_submission(folder, (), attempts.course.settings.submission_mb).files
    placed = (read_source(attempt.files_folder, ()) for attempt in made if attempt.received == time)
    if files not in placed:
        kept = tempfile.mkdtemp(
            prefix=f"replaced-{utc_now():%Y-%m-%d-%H%M%S}-", dir=attempts.folder
        )
        shutil.copytree(folder, kept, symlinks=True, dirs_exist_ok=True)
