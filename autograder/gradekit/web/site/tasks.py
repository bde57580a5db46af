"""Staff's long jobs, such as grading, which go on while their page shows a progress bar."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from gradekit.errors import GradekitError
from gradekit.model.progress import Progress
from gradekit.web.actions import Report


@dataclass
class Task:
    label: str
    done: int = 0
    total: int = 0
    report: Report | None = None  # None while it runs

    def advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class Tasks:
    """One at a time for each assignment."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._latest: dict[str, Task] = {}

    def start(self, assignment: str, label: str, job: Callable[[Progress], Report]) -> None:
        with self._turn:
            if (other := self._latest.get(assignment)) and other.report is None:
                raise GradekitError(f"{other.label} is still going on. Try again when it ends.")
            self._latest[assignment] = task = Task(label)
        threading.Thread(target=_run, args=(task, job), daemon=True).start()

    def latest(self, assignment: str) -> Task | None:
        return self._latest.get(assignment)

    def forget_finished(self, assignment: str) -> None:
        with self._turn:
            if (task := self._latest.get(assignment)) and task.report:
                del self._latest[assignment]


def _run(task: Task, job: Callable[[Progress], Report]) -> None:
    try:
        task.report = job(task.advance)
    except (GradekitError, OSError) as error:
        task.report = Report(str(error), failed=True)
    except Exception as error:
        logging.getLogger(__name__).exception("%s failed", task.label)
        task.report = Report(
            f"{task.label} failed through a fault in gradekit: {error}", failed=True
        )
