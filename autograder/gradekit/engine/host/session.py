"""What both engines' sessions share: a scratch folder, and supervising one step."""

import contextlib
import errno
import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gradekit.engine.host.outputs import Outputs
from gradekit.engine.host.watchdog import Watchdog, disk_charge
from gradekit.engine.job import (
    MB,
    VALUES_MB,
    Conversation,
    Ending,
    Error,
    FailedCheck,
    Job,
    Observed,
    Step,
    StepResult,
)

GRACE_SECONDS = 0.5  # for an interrupted step to stop, before its process is killed
MAX_FRAMES = 50
MAX_MESSAGE = 2_000
_PROGRAMS = (b"#!", b"\x7fELF")
_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")


class Died(Exception):
    """The process ended, or sent something that is not a message."""


def environment() -> dict[str, str]:
    """What every notebook's process is told, so that its results repeat and nothing waits."""
    return {
        **{f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD},
        "JOBLIB_MULTIPROCESSING": "0",  # n_jobs gives the same results in one process
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "NBGRADER_EXECUTION": "autograde",
        "PIP_NO_INDEX": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PYTHONBREAKPOINT": "0",  # nobody is there to go on from one that was left in
        "PYTHONHASHSEED": "0",
    }


def identity(student: str) -> dict[str, str]:
    """On a hub, a student's id is their login, from which a notebook may draw its numbers."""
    logins = dict.fromkeys(("USER", "LOGNAME", "JUPYTERHUB_USER"), student or "student")
    return {**logins, "GRADEKIT_STUDENT": student or "student"}


def search_path(rest: str) -> str:
    return os.path.dirname(sys.executable) + os.pathsep + rest


class SupervisedSession(ABC):
    watchdog: Watchdog

    def __init__(self, job: Job, parent_folder: str | None = None) -> None:
        self.alive = True
        self.limits = job.limits
        self.outputs = Outputs()
        self.received = 0  # bytes, in this step
        self._sent_to_judge = 0
        self._scratch = tempfile.TemporaryDirectory(
            prefix="gradekit-", dir=parent_folder, ignore_cleanup_errors=True
        )
        self.folder = self._scratch.name
        self.work, self.home = (os.path.join(self.folder, name) for name in ("work", "home"))
        os.mkdir(self.work)
        os.mkdir(self.home)
        for name, content in job.files.items():
            path = os.path.join(self.work, name)
            if "/" in name:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(content)
            if content.startswith(_PROGRAMS):
                os.chmod(path, 0o755)
        self.given = sum(disk_charge(len(content)) for content in job.files.values())
        self._link_from_above(job)

    def _link_from_above(self, job: Job) -> None:
        """`../ps1/file` and `../data/file` lead into the assignment, as they may in a course."""
        folders = {name.partition("/")[0] for name in job.files if "/" in name} - {"__pycache__"}
        links = {name: os.path.join("work", name) for name in folders} | {job.folder_name: "work"}
        for name in links.keys() - {"", "work", "home", "tmp"}:
            with contextlib.suppress(OSError):  # Windows allows links only to some users
                os.symlink(links[name], os.path.join(self.folder, name), target_is_directory=True)
                self.given += disk_charge(len(links[name]))

    @abstractmethod
    def send(self, step: Step) -> None: ...

    @abstractmethod
    def receive(self) -> dict[str, Any] | str | None:
        """Wait briefly, collecting outputs. Returns a message to answer, or the step's report."""

    @abstractmethod
    def answer(self, text: str) -> None: ...

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def kill(self) -> str:
        """End all the processes. Returns how the main one ended."""

    def close(self, collect: Callable[[Path], None] | None = None) -> str:
        if not self.alive:
            return ""
        self.alive = False
        try:
            cause = self.kill()
            if collect:
                collect(Path(self.work))
            return cause
        finally:
            with contextlib.suppress(RecursionError):  # folders nested thousands deep
                self._scratch.cleanup()

    def execute(self, step: Step) -> Conversation:
        self.received = 0
        self.watchdog.start_step()
        try:
            self.send(step)
            result = yield from self._supervise(step)
        except Died:
            result = StepResult(Ending.CRASH, cause=self.close())
        self.watchdog.end_step()
        result.outputs, result.seconds = self.outputs.take(), self.watchdog.wall
        return result

    def _supervise(self, step: Step) -> Conversation:
        stopped: Ending | None = None
        deadline = 0.0
        while True:
            message = self.receive()
            passed = self._limit_passed()
            if passed in (Ending.MEMORY, Ending.DISK, Ending.PROCESSES):
                self.close()  # stopping the step would not give these back
                return StepResult(stopped or passed)
            if isinstance(message, dict):
                stopped = stopped or (passed if passed is Ending.OUTPUT else None)
                return self._ended(step, message, stopped)
            if message is not None:
                self._sent_to_judge += len(message)
                with self.watchdog.paused():
                    answer = (yield message) if step.talks and not (stopped or passed) else ""
                self.answer(answer)
            if passed and not stopped:
                stopped, deadline = passed, self.watchdog.wall + GRACE_SECONDS
                self.interrupt()
            elif stopped and self.watchdog.wall > deadline:
                self.close()
                return StepResult(stopped)

    def _limit_passed(self) -> Ending | None:
        if self._sent_to_judge > VALUES_MB * MB:
            return Ending.MEMORY
        passed = self.watchdog.look() if self.watchdog.due else None
        return passed or (Ending.OUTPUT if self.received > self.limits.output_mb * MB else None)

    def _ended(self, step: Step, report: dict[str, Any], stopped: Ending | None) -> StepResult:
        try:
            result = _read_report(report)
            if step.brief:
                result.observed = Observed(**report["observed"])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise Died from error
        names, code = (result.error.names, report.get("errno")) if result.error else ((), None)
        if code in (errno.ENOSPC, errno.EDQUOT) and shutil.disk_usage(self.folder).free < MB:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
        if stopped or "MemoryError" in names or code == errno.EFBIG:
            result.ending = stopped or (Ending.DISK if code == errno.EFBIG else Ending.MEMORY)
            self.watchdog.look()
            if (
                result.ending is Ending.DISK
                or self.watchdog.memory > self.limits.memory_mb * MB / 8
            ):
                self.close()  # what the step left behind would starve the next
        return result


def _read_report(report: dict[str, Any]) -> StepResult:
    if not (error := report["error"]):
        return StepResult(Ending.OK)
    check = None
    if error["check"]:
        goal, hint, recognised, summary, detail = (_short(x, MAX_MESSAGE) for x in error["check"])
        check = FailedCheck(goal, hint, recognised == "True", summary, detail)
    names = [_short(name, 100) for name in error["names"][:20]] or ["Error"]
    frames = [(int(key), int(line)) for key, line in error["frames"][:MAX_FRAMES]]
    message = _short(error["message"], MAX_MESSAGE)
    return StepResult(Ending.ERROR, error=Error(names, message, frames, check))


def _short(text: object, length: int) -> str:
    return str(text)[:length].encode(errors="replace").decode()
