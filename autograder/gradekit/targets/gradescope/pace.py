"""Finish within Gradescope's time limit, past which a whole submission scores 0.

One function that never returns hangs every cell that calls it, and each would get the full time.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gradekit.engine.job import Conversation, Ending, Engine, Job, Session, Step, StepResult

HUNG_SHARE = 0.25  # of the time may go on cells that hang, before later cells get less
LAST_SHARE = 0.8  # after which no cell is started: one more may hang, and Otter has yet to run
SHORTEST_SECONDS = 2.0
SOLUTION_MARGIN = 3


class PacedEngine:
    def __init__(self, engine: Engine, seconds: float) -> None:
        self.sandboxed = engine.sandboxed
        self.endings: set[Ending] = set()
        self.short_limit: float | None = None  # for a cell, once it applies
        self.gave_up = False
        self._engine, self._seconds, self._began = engine, seconds, time.monotonic()
        self._prepared = self._on_the_clock = False
        self._slowest = self._hung = 0.0

    def prepare(
        self, modules: Sequence[str], private: Sequence[Path], readable: Sequence[Path]
    ) -> None:
        """Only the first call counts, so that two versions of an assignment share a warm-up."""
        if not self._prepared:
            self._engine.prepare(modules, private, readable)
        self._prepared = True

    def start_submission(self) -> None:
        """All that ran before this was the solution."""
        self._on_the_clock = True

    def warm(self, modules: Sequence[str]) -> None:
        """One submission would gain nothing."""

    def session(self, job: Job) -> Session:
        seconds = min(job.limits.wall_seconds, self.short_limit or job.limits.wall_seconds)
        job = replace(job, limits=replace(job.limits, wall_seconds=seconds))
        return _PacedSession(self._engine.session(job), self._execute)

    def close(self) -> None:
        self._engine.close()

    def _execute(self, session: Session, step: Step) -> Conversation:
        began = time.monotonic()
        if self._on_the_clock and began - self._began > LAST_SHARE * self._seconds:
            self.gave_up = True
            return StepResult(Ending.TIME)
        ran = yield from session.execute(step)
        self.endings.add(ran.ending)
        if not self._on_the_clock:
            self._slowest = max(self._slowest, ran.seconds)
        elif ran.ending is Ending.TIME and self.short_limit is None:
            self._hung += time.monotonic() - began
            if self._hung > HUNG_SHARE * self._seconds:
                self.short_limit = max(SHORTEST_SECONDS, SOLUTION_MARGIN * self._slowest)
                session.close()  # a session keeps the limits that it began with
        return ran


class _PacedSession:
    def __init__(self, session: Session, execute: Callable[[Session, Step], Conversation]) -> None:
        self._session, self._execute = session, execute

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def execute(self, step: Step) -> Conversation:
        return self._execute(self._session, step)
