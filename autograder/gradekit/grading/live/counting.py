"""Choose the attempt that counts, and keep it in submitted/, where every command reads it."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from gradekit.model.settings import GradeKit
from gradekit.model.times import utc_now
from gradekit.store.course import Course
from gradekit.store.files import read_source, read_submission, write_folder
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.attempts import Attempt, Attempts, TeamAttempts, attempts_of_class
from gradekit.store.site.offers import (
    Offer,
    PersonalOffer,
    personal_offer,
    personal_offers,
    read_offer,
)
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


def team_attempts(course: Course, terms: PersonalOffer) -> TeamAttempts:
    return TeamAttempts(course, terms.offer.assignment, terms.team)


def teams_of_class(course: Course, gradebook: Gradebook, offer: Offer) -> list[PersonalOffer]:
    """The terms of each student who has handed in on the site, with one member for a group."""
    senders = [attempts.student for attempts in attempts_of_class(course, offer.assignment)]
    with gradebook.reading() as db:
        everyone = personal_offers(db, course, offer, senders, utc_now())
    return list({terms.team: terms for terms in everyone.values()}.values())


def settle(course: Course, terms: PersonalOffer) -> None:
    """Safe to repeat, and to interrupt. Changes by staff stay until another attempt counts."""
    team = team_attempts(course, terms)
    if not (made := team.all()) or team.noted("placed") == [_chosen(team, made, terms)]:
        return  # with no lock, as whoever is changing something settles it afterwards
    with team.locked():
        made, placed = team.all(), team.noted("placed")
        chosen = _chosen(team, made, terms)
        if chosen not in placed and not _place(team, chosen, made):
            return
        # Another member's copy of the same work stays, as it may have been marked already.
        for other in placed:
            if other.sender != chosen.sender and other.work != chosen.work:
                _withdraw(team.members[other.sender], made)


def settle_now(gradebook: Gradebook, offer: Offer, attempts: Attempts) -> None:
    with gradebook.reading() as db:
        terms = personal_offer(db, attempts.course, offer, attempts.student, utc_now())
    settle(attempts.course, terms)


def pin(course: Course, terms: PersonalOffer, chosen: Attempt) -> None:
    """Make one attempt count, until another is handed in."""
    with (team := team_attempts(course, terms)).locked():
        team.pin(chosen)
        team.members[chosen.sender].note("placed", None)
    settle(course, terms)


def answers_left_out(course: Course, assignment: str) -> list[str]:
    """Students whose counted attempt leaves a question blank that their last attempt answers.

    The best attempt is chosen before any hand marking, so a person should look at these.
    """
    with Gradebook(course) as gradebook:
        teams = teams_of_class(course, gradebook, read_offer(gradebook, assignment))
    found = []
    for team in (team_attempts(course, terms) for terms in teams):
        counted, last = next(iter(team.noted("placed")), None), team.all()[-1]
        before, after = counted and counted.feedback(), last.feedback()
        if not before or not after or after.error or after.our_fault or team.noted("pinned"):
            continue
        if gained := [title for title in before.unanswered if title not in after.unanswered]:
            found.append(f"{last.sender}: {', '.join(gained)}")
    return found


def _chosen(team: TeamAttempts, made: Sequence[Attempt], terms: PersonalOffer) -> Attempt:
    pinned = team.noted("pinned")
    return pinned[0] if pinned else counted_attempt(made, terms, team.course.settings)


def _place(team: TeamAttempts, chosen: Attempt, made: Sequence[Attempt]) -> bool:
    attempts = team.members[chosen.sender]
    if not team.noted("pinned") and _holds_later_work(attempts, made):
        return False
    _set_aside_other_work(attempts, made)
    write_folder(attempts.submitted, read_source(chosen.files_folder, ()))
    attempts.note("placed", chosen.number)
    return True


def _withdraw(attempts: Attempts, made: Sequence[Attempt]) -> None:
    """Take a member's work out of submitted/, where it would rival the work that counts."""
    if attempts.submitted.exists() and not _holds_later_work(attempts, made):
        _set_aside_other_work(attempts, made)
        shutil.rmtree(attempts.submitted)
    attempts.note("placed", None)


def _holds_later_work(attempts: Attempts, made: Sequence[Attempt]) -> bool:
    """Which came by another way, such as an LMS."""
    time_there = time_in_folder(attempts.submitted, attempts.course.zone)
    return bool(time_there and time_there > max(attempt.received for attempt in made))


def _set_aside_other_work(attempts: Attempts, made: Sequence[Attempt]) -> None:
    """What came from an LMS, or was repaired by a TA, is kept beside the attempts."""
    if not (folder := attempts.submitted).exists():
        return
    time = time_in_folder(folder)
    files = read_submission(folder, (), attempts.course.settings.submission_mb).files
    placed = (read_source(attempt.files_folder, ()) for attempt in made if attempt.received == time)
    if files not in placed:
        kept = tempfile.mkdtemp(
            prefix=f"replaced-{utc_now():%Y-%m-%d-%H%M%S}-", dir=attempts.folder
        )
        shutil.copytree(folder, kept, symlinks=True, dirs_exist_ok=True)
