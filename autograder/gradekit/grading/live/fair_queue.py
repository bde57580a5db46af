"""A queue in which students take turns, however much work each has sent."""

import threading
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    student: str
    assignment: str
    number: int  # of the attempt
    hidden: bool  # score it on all tests, or else give feedback from the visible ones


class FairQueue:
    """No student has two pieces of work running, and their newest attempt goes first."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, set[Work]] = {}  # by student, in the order of their turns
        self._running: dict[str, Work] = {}
        self._closed = False

    def put(self, work: Work) -> None:
        with self._changed:
            if self._running.get(work.student) != work:
                self._waiting.setdefault(work.student, set()).add(work)
                self._changed.notify()

    def take(self) -> Work | None:
        """Waits for work. None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._next_student() is not None)
            student = self._next_student()
            if self._closed or student is None:
                return None
            work = max(self._waiting[student], key=lambda work: (work.number, not work.hidden))
            self._waiting[student].remove(work)
            self._running[student] = work
            return work

    def done(self, work: Work) -> None:
        with self._changed:
            del self._running[work.student]
            if rest := self._waiting.pop(work.student):
                self._waiting[work.student] = rest  # to the back
                self._changed.notify()

    def serve(self, handle: Callable[[Work], None]) -> None:
        while work := self.take():
            try:
                handle(work)
            finally:
                self.done(work)

    def assignments(self) -> set[str]:
        """Those that have work waiting or running."""
        with self._changed:
            waiting = (work for works in self._waiting.values() for work in works)
            return {work.assignment for work in (*waiting, *self._running.values())}

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next_student(self) -> str | None:
        return next((student for student in self._waiting if student not in self._running), None)
