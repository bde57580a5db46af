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
from gradekit.engine.job import MB, Ending, Error, Job, Ran, Step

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
        "PYTHONHASHSEED": "0",
    }


def search_path(rest: str) -> str:
    return os.path.dirname(sys.executable) + os.pathsep + rest


class SupervisedSession(ABC):
    watchdog: Watchdog

    def __init__(self, job: Job, parent_folder: str | None = None) -> None:
        self.alive = True
        self.limits = job.limits
        self.outputs = Outputs()
        self.received = 0  # bytes, in this step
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

    @abstractmethod
    def send(self, step: Step) -> None: ...

    @abstractmethod
    def receive(self) -> dict[str, Any] | None:
        """Wait briefly, collecting outputs. Returns the probe's report once the step has ended."""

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

    def execute(self, step: Step) -> Ran:
        self.received = 0
        self.watchdog.start_step()
        try:
            self.send(step)
            ran = self._supervise()
        except Died:
            ran = Ran(Ending.CRASH, cause=self.close())
        ran.values = ran.values if step.guarded else []
        ran.outputs, ran.seconds = self.outputs.take(), self.watchdog.wall
        return ran

    def _supervise(self) -> Ran:
        stopped, deadline = None, 0.0
        while True:
            report = self.receive()
            passed = self.watchdog.look() if self.watchdog.due else None
            if self.received > self.limits.output_mb * MB:
                passed = passed or Ending.OUTPUT
            if passed in (Ending.MEMORY, Ending.DISK, Ending.PROCESSES):
                self.close()  # stopping the step would not give these back
                return Ran(stopped or passed)
            if report is not None:
                return self._ended(report, stopped or (passed if passed is Ending.OUTPUT else None))
            if passed and not stopped:
                stopped, deadline = passed, self.watchdog.wall + GRACE_SECONDS
                self.interrupt()
            elif stopped and self.watchdog.wall > deadline:
                self.close()
                return Ran(stopped)

    def _ended(self, report: dict[str, Any], stopped: Ending | None) -> Ran:
        try:
            ran = _read_report(report)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise Died from error
        names, code = (ran.error.names, report.get("errno")) if ran.error else ((), None)
        if code in (errno.ENOSPC, errno.EDQUOT) and shutil.disk_usage(self.folder).free < MB:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
        if stopped or "MemoryError" in names or code == errno.EFBIG:
            ran.ending = stopped or (Ending.DISK if code == errno.EFBIG else Ending.MEMORY)
            self.watchdog.look()
            if ran.ending is Ending.DISK or self.watchdog.memory > self.limits.memory_mb * MB / 8:
                self.close()  # what the step left behind would starve the next
        return ran


def _read_report(report: dict[str, Any]) -> Ran:
    ran = Ran(Ending.OK, values=list(report["values"]))
    ran.tricks = [_short(trick, 100) for trick in report["tricks"][:20]]
    if error := report["error"]:
        ran.ending = Ending.ERROR
        ran.error = Error(
            [_short(name, 100) for name in error["names"][:20]] or ["Error"],
            _short(error["message"], MAX_MESSAGE),
            [(int(key), int(line)) for key, line in error["frames"][:MAX_FRAMES]],
        )
    return ran


def _short(text: object, length: int) -> str:
    return str(text)[:length].encode(errors="replace").decode()
