"""Run a notebook's steps so that one which kills its process costs only itself.

State is restored by running the earlier steps again in a new process. Keeping a forked copy after
each step would make every submission pay for what only a few need.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from gradekit.analysis.syntax import statements
from gradekit.engine.job import Conversation, Ending, Engine, Job, Session, Step, StepResult

SPARE_TIME_LIMITS = 10  # spare steps share this many times the limit of one
SPARE_RESTARTS = 20
MAX_STATEMENTS = 200

_Done = tuple[Step, list[str]]  # with the answers that it was given


class Runner:
    """One namespace, in a process that is started when it is first needed."""

    def __init__(self, engine: Engine, job: Job) -> None:
        self._engine, self._job = engine, job
        self._history: list[list[_Done]] = []
        self._spare_seconds, self._spare_restarts = 0.0, 0
        self._session: Session | None = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        if self._session:
            self._session.close()

    @property
    def has_started(self) -> bool:
        return self._session is not None

    @property
    def sources(self) -> list[str]:
        return [step.source for steps in self._history for step, _ in steps]

    def assume(self, step: Step, answers: list[str]) -> None:
        """Before it has started: a step that need run only if the process is ever wanted."""
        self._history.append([(step, answers)])

    def run(self, step: Step, answer: Callable[[str], str] = lambda _: "") -> StepResult:
        return finish(self.converse(step), answer)

    def converse(self, step: Step) -> Conversation:
        spent = self._spare_seconds > SPARE_TIME_LIMITS * self._job.limits.wall_seconds
        if step.spare and (spent or self._spare_restarts >= SPARE_RESTARTS):
            return StepResult(Ending.SKIPPED)
        session, answers = self._live_session(), list[str]()
        conversation = session.execute(step)
        try:
            message = next(conversation)
            while True:
                answers.append((yield message))
                message = conversation.send(answers[-1])
        except StopIteration as ended:
            result: StepResult = ended.value
        self._history.append([(step, answers)] if result.finished else _before_the_fault(step))
        if step.spare:
            self._spare_seconds += result.seconds
            self._spare_restarts += not session.alive
        return result

    def collect(self, read: Callable[[Path], None]) -> None:
        """End the process, and show `read` the working folder once nothing is running."""
        self._live_session().close(read)

    def _live_session(self) -> Session:
        while self._session is None or not self._session.alive:
            self._session = session = self._engine.session(self._job)
            if not all(_replay(session, steps) for steps in self._history):
                session.close()
        return self._session


def finish(conversation: Conversation, answer: Callable[[str], str] = lambda _: "") -> StepResult:
    """Run a step to its end. An empty answer closes its line."""
    try:
        message = next(conversation)
        while True:
            message = conversation.send(answer(message))
    except StopIteration as ended:
        result: StepResult = ended.value
        return result


def _in_turn(answers: Iterable[str]) -> Callable[[str], str]:
    waiting = iter(answers)
    return lambda _: next(waiting, "")


def _before_the_fault(step: Step) -> list[_Done]:
    """As after an exception, the statements above the one at fault keep their effect.

    Which one that was shows when they are run one by one. It is usually the last.
    """
    parts = [] if step.is_test else statements(step.source)[:-1]
    return [(replace(step, source=part, key=-1), []) for part in parts[:MAX_STATEMENTS]]


def _replay(session: Session, steps: list[_Done]) -> bool:
    """False if a step was stopped this time. It and the rest of its cell are then dropped."""
    for position, (step, answers) in enumerate(steps):
        if not finish(session.execute(replace(step, figures=False)), _in_turn(answers)).finished:
            del steps[position:]
            return False
    return True
