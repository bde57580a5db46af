"""Run a job's steps so that one which kills its process costs only itself.

State is restored by running the earlier steps again in a new process. Keeping a forked copy after
each step would make every submission pay for what only a few need.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gradekit.analysis.syntax import statements
from gradekit.engine.job import Ending, Engine, Job, Ran, Session, Step

SPARE_TIME_LIMITS = 10  # spare steps share this many times the limit of one
SPARE_RESTARTS = 20
MAX_STATEMENTS = 200


def run(engine: Engine, job: Job, collect: Callable[[Path], None] | None = None) -> list[Ran]:
    """One outcome for each step. `collect` is shown the working folder once nothing is running."""
    outcomes: list[Ran] = []
    history: list[list[Step]] = []
    spare_seconds, spare_restarts = 0.0, 0
    session: Session | None = None
    try:
        for step in job.steps:
            spent = spare_seconds > SPARE_TIME_LIMITS * job.limits.wall_seconds
            if step.spare and (spent or spare_restarts >= SPARE_RESTARTS):
                outcomes.append(Ran(Ending.SKIPPED))
                continue
            if session is None or not session.alive:
                session = _restored(engine, job, history)
            outcomes.append(ran := session.execute(step))
            history.append([step] if ran.finished else _before_the_fault(step))
            if step.spare:
                spare_seconds += ran.seconds
                spare_restarts += not session.alive
        if collect:
            if session is None or not session.alive:
                session = _restored(engine, job, history)
            session.close(collect)
    finally:
        if session:
            session.close()
    return outcomes


def _before_the_fault(step: Step) -> list[Step]:
    """As after an exception, the statements above the one at fault keep their effect.

    Which one that was shows when they are run one by one. It is usually the last.
    """
    parts = [] if step.guarded else statements(step.source)[:-1]
    return [replace(step, source=part, key=-1) for part in parts[:MAX_STATEMENTS]]


def _restored(engine: Engine, job: Job, history: list[list[Step]]) -> Session:
    while True:
        session = engine.session(job)
        try:
            if all(_replay(session, steps) for steps in history):
                return session
        except BaseException:
            session.close()
            raise
        session.close()


def _replay(session: Session, steps: list[Step]) -> bool:
    """False if a step was stopped this time. It and the rest of its cell are then dropped."""
    for position, step in enumerate(steps):
        ran = session.execute(replace(step, figures=False))
        if not ran.finished:
            del steps[position:]
            return False
    return True
