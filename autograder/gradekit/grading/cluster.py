"""Grade on the workers of a Dask scheduler, with no shared file system."""

import ipaddress
import logging
import sys
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gradekit
from gradekit.engine.host.choose import start_engine, why_no_sandbox
from gradekit.engine.job import Engine, EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.pipeline import Graded, grade_submission
from gradekit.grading.plan import Plan
from gradekit.model.assignment import Files
from gradekit.store.course import Course
from gradekit.store.files import Submission, digest
from gradekit.store.results.libraries import Libraries, code_in, imported_by

try:
    import distributed
except ImportError as error:
    raise GradekitError(
        "--scheduler needs Dask. Install gradekit with its `cluster` extra."
    ) from error

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 600  # a batch system may queue them
RETRIES = 3

_engines: dict[str, Engine] = {}  # by run
_starting = threading.Lock()


class ClusterGraders:
    def __init__(self, address: str, course: Course, plan: Plan) -> None:
        require_private(address)
        try:
            self._client: Any = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:  # a TypeError if there is no certificate
            raise GradekitError(
                f"No Dask scheduler answers at {address} ({error}). Check that it is running and, "
                "for a tls:// address, that Dask's settings here name its certificate."
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._run = _Run(plan, course)
        try:
            self._check_workers()
        except BaseException:
            self._client.close()
            raise
        # A task rather than scattered data, so that Dask can make it again after losing a worker.
        self._shared = self._client.submit(self._run.itself, key=f"plan-{self._run.id}")
        self._tasks: set[Any] = set()

    @property
    def capacity(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, submission: Submission, student: str) -> Future[Graded]:
        graded: Future[Graded] = Future()
        work = vars(submission), student, _libraries(_imports(submission.files))
        task = self._client.submit(
            _Run.grade_if_alike, self._shared, *work, retries=RETRIES, pure=False
        )
        self._tasks.add(task)

        def finished(_: object) -> None:
            try:
                graded.set_result(task.result() or self._run.grade(submission, student))
            except GradekitError as error:
                graded.set_exception(error)
            except BaseException as error:
                graded.set_exception(EngineDown(f"The cluster failed: {error!r}."))
            self._tasks.discard(task)

        task.add_done_callback(finished)
        return graded

    def close(self) -> None:
        try:
            if self._client.status == "running":
                self._client.cancel(list(self._tasks))
                self._client.run(_stop_engine, self._run.id, on_error="ignore")
        finally:
            self._client.close()
            _stop_engine(self._run.id)

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError as error:
            raise GradekitError(
                "The scheduler has no workers. Start some, and run again."
            ) from error
        for address in (self._client.scheduler_info()["address"], *self._client.nthreads()):
            require_private(address)
        run = self._run
        answers = self._client.run(
            _objection, run.modules, run.setup, run.readable, on_error="return"
        )
        if refused := [f"  {worker}: {why}" for worker, why in answers.items() if why]:
            raise _refusal("\n".join(refused))


def require_private(address: str) -> None:
    """Dask unpickles whatever it is sent, so whoever can connect to it can run code here."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        is_private = (
            parts.scheme in ("tls", "wss")
            or parts.hostname == "localhost"
            or ipaddress.ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        is_private = False
    if not is_private:
        raise GradekitError(
            f"{address} is neither a tls:// address nor this machine's 127.0.0.1, so anyone on the "
            "network could read the solutions and change the marks.\n"
            "Start Dask with a certificate, as docs/cluster.md shows, and give its tls:// address."
        )


class _Run:
    """What every task of one `grade` shares."""

    def __init__(self, plan: Plan, course: Course) -> None:
        self.id, self.plan = uuid.uuid4().hex, plan
        cells = (cell for notebook in plan.assignment.notebooks for cell in notebook.cells)
        code = imported_by(cell.source.encode() for cell in cells if cell.is_code)
        self.modules = {"IPython", *code, *_imports(plan.assignment.files)}
        self.setup = _setup(self.modules)
        self.private, self.readable = course.private_paths(), course.readable_paths()

    def itself(self) -> "_Run":
        return self

    def grade_if_alike(
        self, submission: dict[str, Any], student: str, libraries: set[str]
    ) -> Graded | None:
        """None if this machine lacks the grader's version of a library that the student added."""
        if _libraries(_imports(submission["files"])) != libraries:
            return None
        return self.grade(Submission(**submission), student)

    def grade(self, submission: Submission, student: str) -> Graded:
        with _starting:
            if self.id not in _engines:
                # Workers can join at any time, so each also checks itself.
                if why := _objection(self.modules, self.setup, self.readable):
                    raise _refusal(f"  {distributed.get_worker().address}: {why}")
                for abandoned in list(_engines)[:-2]:  # by a grader that was killed
                    _stop_engine(abandoned)
                _engines[self.id] = start_engine(sandbox=True)
                _engines[self.id].prepare(self.plan.modules, self.private, self.readable)
        try:
            return grade_submission(_engines[self.id], self.plan, submission, student)
        except EngineDown:
            _stop_engine(self.id)  # the retry starts a new one
            raise


def _stop_engine(run: str) -> None:
    if engine := _engines.pop(run, None):
        engine.close()


def _imports(files: Files) -> frozenset[str]:
    return imported_by(code_in(files))


def _libraries(modules: Iterable[str]) -> set[str]:
    return set(Libraries.installed().used_by(modules))


def _setup(modules: Iterable[str]) -> set[str]:
    """All that must be the same on a worker for its marks to be."""
    package = Path(gradekit.__file__).parent
    code = {p.relative_to(package).as_posix(): p.read_bytes() for p in package.rglob("*.py")}
    python = "python-{}.{}".format(*sys.version_info)
    return {python, f"gradekit-code-{digest(code)[:8]}", *_libraries(modules)}


def _objection(modules: set[str], wanted: set[str], readable: list[Path]) -> str:
    if why := why_no_sandbox():
        return f"it has no sandbox: {why}"
    if missing := [path for path in readable if not path.exists()]:
        return f"it lacks {missing[0]}, which is one of the readable_paths"
    has = _setup(modules)
    lacks, extra = (
        ", ".join(sorted(names)[:5]) or "nothing" for names in (wanted - has, has - wanted)
    )
    return "" if has == wanted else f"its libraries differ: it lacks {lacks}, and adds {extra}"


def _refusal(workers: str) -> GradekitError:
    return GradekitError(
        f"These workers could give other marks, and were refused:\n{workers}\n"
        "Stop them, or install the same versions there as here, and run `grade` again."
    )
