"""Grade attempts as they come, and whatever an earlier run left undone.

Every attempt starts in the quick queue. One that turns out slow is stopped, and starts again in
the slow queue with the course's full limits, so endless loops hold up only each other. Scores that
students may not see have a third queue, or their wait for feedback would tell about hidden tests.
"""

import functools
import threading
import time
from collections import Counter
from collections.abc import Iterator

from gradekit.grading.batch import cores
from gradekit.grading.live.counting import settle, settle_now, teams_of_class
from gradekit.grading.live.fair_queue import FairQueue, Work
from gradekit.grading.live.hurried import TooSlow
from gradekit.grading.live.warm import WarmSlot
from gradekit.store.course import Course
from gradekit.store.files import write_file
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.attempts import Attempt, Attempts, Feedback, attempts_of_class
from gradekit.store.site.offers import Offer, read_offer, read_offers
from gradekit.store.site.settings import problem_file, site_settings
from gradekit.store.site.sources import Sources

WATCH_SECONDS = 1.0
RETRY_SECONDS = 10.0
MOST_TRIES = 3  # at one attempt that brings the engine down


class LiveGrading:
    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self._course, self._gradebook, self._sources = course, gradebook, Sources(course)
        self._quick_seconds = site_settings(course).quick_seconds
        self._queues = self._quick, self._slow, self._unseen = FairQueue(), FairQueue(), FairQueue()
        self._slots: dict[tuple[str, bool], WarmSlot] = {}
        self._swept: dict[str, tuple[Offer, str]] = {}  # as each stood when it was last searched
        self._retry_at: dict[str, float] = {}
        self._failures: Counter[Work] = Counter()
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        # At least two workers each, as one student can then never fill a queue's.
        for queue, workers, seconds in (
            (self._quick, max(2, cores()), self._quick_seconds),
            (self._slow, max(2, cores() // 2), 0),
            (self._unseen, max(2, cores() // 2), 0),
        ):
            do = functools.partial(self._do, quick_seconds=seconds)
            for _ in range(workers):
                threading.Thread(target=queue.serve, args=[do], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        for queue in self._queues:
            queue.close()
        for slot in list(self._slots.values()):
            slot.retire(at_once=True)

    def arrived(self, assignment: str, student: str) -> None:
        try:
            offer = read_offer(self._gradebook, assignment)
            self._queue(offer, Attempts(self._course, assignment, student))
        except Exception as error:
            self._failed(assignment, error)

    def _watch(self) -> None:
        """Commands and editors change offers and sources while we run."""
        while not self._stopped.is_set():
            try:
                with self._gradebook.reading() as db:
                    offers = read_offers(db)
            except Exception:  # the site's pages say what is wrong with the gradebook
                offers = {}
            for name, offer in offers.items():
                try:
                    if time.monotonic() >= self._retry_at.get(name, 0):
                        self._keep_up(offer)
                except Exception as error:  # one broken assignment must not stop the others
                    self._failed(name, error)
            self._stopped.wait(WATCH_SECONDS)

    def _keep_up(self, offer: Offer) -> None:
        name = offer.assignment
        active = offer.is_open and not offer.published
        state = offer, self._sources.current(name).edition if active else ""
        if self._swept.get(name) != state:
            self._swept[name] = state
            problem_file(self._course, name).unlink(missing_ok=True)
            if not offer.published:
                for terms in teams_of_class(self._course, self._gradebook, offer):
                    settle(self._course, terms)
            for attempts in attempts_of_class(self._course, name):
                self._queue(offer, attempts)
            for hidden in sorted({False, offer.needs_scores}) if active else ():
                with self._slot(name, hidden).using(self._sources.current(name)):
                    pass  # warm before the first student comes
        if not offer.is_open or offer.published:
            self._retire_if_idle(name)

    def _retire_if_idle(self, name: str) -> None:
        if not any(name in queue.assignments() for queue in self._queues):
            for hidden in (False, True):
                self._slot(name, hidden).retire()

    def _queue(self, offer: Offer, attempts: Attempts) -> None:
        for attempt in attempts.all():
            for hidden in self._undone(offer, attempt):
                queue = self._slow if attempt.is_slow else self._quick
                if hidden and not offer.show_hidden:
                    queue = self._unseen
                queue.put(Work(attempts.student, offer.assignment, attempt.number, hidden))

    def _undone(self, offer: Offer, attempt: Attempt) -> Iterator[bool]:
        """False if it lacks feedback, and True if it lacks a score."""
        if attempt.feedback() is None:
            yield False
        if offer.needs_scores and (not offer.published or attempt.score() is None):
            edition = self._sources.current(offer.assignment).edition
            yield from [True] * attempt.needs_score(edition)

    def _do(self, work: Work, quick_seconds: float) -> None:
        attempts = Attempts(self._course, work.assignment, work.student)
        slot = self._slot(work.assignment, work.hidden)
        try:
            offer = read_offer(self._gradebook, work.assignment)
            attempt = attempts.numbered(work.number)
            if attempt is None or work.hidden not in self._undone(offer, attempt):
                return
            if self._failures[work] >= MOST_TRIES:
                if not work.hidden:
                    attempt.save_feedback(Feedback(our_fault=True))
                return
            with slot.using(self._sources.current(work.assignment)) as grader:
                self._failures[work] += 1
                try:
                    grader.grade(attempts, attempt, quick_seconds)
                except TooSlow:
                    if not work.hidden:  # the student is told, so only visible tests may cause it
                        attempt.mark_slow()
                    self._slow.put(work)
                del self._failures[work]
            settle_now(self._gradebook, offer, attempts)
        except Exception as error:
            slot.retire()
            self._failed(work.assignment, error)

    def _failed(self, assignment: str, error: Exception) -> None:
        """The work stays on the disk, where the next search finds it."""
        self._retry_at[assignment] = time.monotonic() + RETRY_SECONDS
        self._swept.pop(assignment, None)
        try:
            write_file(problem_file(self._course, assignment), str(error).encode(errors="replace"))
        except OSError:
            return  # a full disk is then the problem

    def _slot(self, assignment: str, hidden: bool) -> WarmSlot:
        return self._slots.setdefault((assignment, hidden), WarmSlot(self._course, hidden=hidden))
