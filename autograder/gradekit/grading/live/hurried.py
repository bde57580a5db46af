"""An engine that gives up on a slow notebook early, so that it can wait in the slow queue."""

from dataclasses import replace
from typing import Any

from gradekit.engine.job import (
    Conversation,
    Ending,
    Engine,
    EngineDown,
    Job,
    Session,
    Step,
    StepResult,
)

CELLS_WORTH = 3  # a whole notebook may take this many times the limit of one cell


class TooSlow(EngineDown):
    """Like any EngineDown, it ends the grading with no result, so it can never cost a mark."""


class HurriedEngine:
    """For one submission."""

    def __init__(self, engine: Engine, cell_seconds: float) -> None:
        self._engine, self._cell_seconds, self._spent = engine, cell_seconds, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def session(self, job: Job) -> "_HurriedSession":
        seconds = min(job.limits.wall_seconds, self._cell_seconds)
        job = replace(job, limits=replace(job.limits, wall_seconds=seconds))
        return _HurriedSession(self._engine.session(job), self)

    def charge(self, result: StepResult) -> None:
        self._spent += result.seconds
        if result.ending is Ending.TIME or self._spent > CELLS_WORTH * self._cell_seconds:
            raise TooSlow


class _HurriedSession:
    def __init__(self, session: Session, engine: HurriedEngine) -> None:
        self._session, self._engine = session, engine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def execute(self, step: Step) -> Conversation:
        result = yield from self._session.execute(step)
        self._engine.charge(result)
        return result
