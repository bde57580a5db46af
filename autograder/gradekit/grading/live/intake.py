"""Take a student's attempt, or say why not."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import datetime

from gradekit.errors import GradekitError
from gradekit.grading.live.counting import settle, team_attempts
from gradekit.model.assignment import Assignment
from gradekit.model.site import NotAllowed, TooOften
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.site.attempts import Attempt, Upload
from gradekit.store.site.offers import MAX_ATTEMPTS, Offer, PersonalOffer

MINUTE = 60


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._most, self._turn = per_minute, threading.Lock()
        self._times: dict[tuple[str, str], deque[float]] = defaultdict(deque)
        self._everyone: deque[float] = deque(maxlen=100)

    def admit(self, assignment: str, student: str) -> None:
        with self._turn:
            now, times = time.monotonic(), self._times[assignment, student]
            while times and times[0] <= now - MINUTE:
                times.popleft()
            if len(times) >= self._most:
                raise TooOften(self._most, int(times[0] + MINUTE - now) + 1)
            times.append(now)
            self._everyone.append(now)

    def within(self, seconds: float) -> int:
        """How many uploads the whole class has just made, up to 100."""
        with self._turn:
            return sum(moment > time.monotonic() - seconds for moment in self._everyone)


def attempts_left(offer: Offer, attempts: Sequence[Attempt]) -> int | None:
    """None if there is no limit. A file that could not be read uses up nothing."""
    if offer.attempt_limit is None:
        return None
    return max(0, offer.attempt_limit - sum(not attempt.is_unreadable for attempt in attempts))


def require_python(assignment: Assignment) -> None:
    if kernels := {notebook.kernel for notebook in assignment.notebooks} - {""}:
        raise GradekitError(
            f"{assignment.name} uses the {min(kernels)} kernel. The site runs submissions only in "
            "the sandbox, which is for Python. Collect this assignment from an LMS instead."
        )


def require_open(terms: PersonalOffer) -> None:
    if not terms.may_submit:
        raise NotAllowed(
            f"{terms.offer.assignment} is closed. Ask the course staff if you need more time."
        )


def take_attempt(
    course: Course, terms: PersonalOffer, upload: Upload, arrived: datetime, stored_mb: int
) -> Attempt:
    """Returns once the attempt is safe, and in submitted/ if it counts. Nothing is run."""
    require_open(terms)
    with (attempts := team_attempts(course, terms)).locked():
        earlier = attempts.all()
        if attempts_left(terms.offer, earlier) == 0:
            raise NotAllowed(
                f"You have no attempts left: the limit is {terms.offer.attempt_limit}."
            )
        if len(earlier) >= MAX_ATTEMPTS or sum(a.stored for a in earlier) > stored_mb * MB:
            raise NotAllowed(
                f"Your attempts have reached the limit of {MAX_ATTEMPTS:,} uploads or "
                f"{stored_mb} MB. Ask the course staff what to do."
            )
        attempt = attempts.add(terms.student, upload, arrived)
    settle(course, terms)
    return attempt
