"""Grade a class: find what changed, share it out, and save results as they come."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Protocol

from filelock import FileLock, Timeout

from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.libraries import popular_extras
from gradekit.engine.job import Engine, EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.pipeline import Graded, grade_submission
from gradekit.grading.plan import Plan
from gradekit.grading.prepare import prepare
from gradekit.grading.prepare.shortcuts import WORTH_IT_FROM, add_pictures, add_shortcuts
from gradekit.grading.submitted_files import kept_files
from gradekit.model.assignment import Assignment
from gradekit.model.progress import Progress
from gradekit.model.result import Outcome, Result
from gradekit.store.assignments.register import Rows, register, set_aside
from gradekit.store.assignments.source import load_assignment, with_autotests
from gradekit.store.course import Course
from gradekit.store.files import TIMESTAMP_FILE, Submission, write_folder
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.pending import Pending, find_pending
from gradekit.store.results.record import Entry, record
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.timestamps import submitted_at

SAMPLED = 50  # submissions, to see which libraries students add
SAVE_EVERY_SECONDS = 2.0
SAVE_EVERY_RESULTS = 100


class Graders(Protocol):
    """Somewhere to grade: this machine's cores, or a cluster."""

    @property
    def capacity(self) -> int: ...

    def submit(self, submission: Submission, student: str) -> Future[Graded]: ...

    def close(self) -> None: ...


class LocalGraders:
    """Threads suffice: each spends its time waiting for a sandboxed process."""

    def __init__(self, engine: Engine, plan: Plan, jobs: int | None = None) -> None:
        self.capacity = jobs or cores()
        self._engine, self._plan = engine, plan
        self._pool = ThreadPoolExecutor(self.capacity)

    def submit(self, submission: Submission, student: str) -> Future[Graded]:
        return self._pool.submit(grade_submission, self._engine, self._plan, submission, student)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._engine.close()
        self._pool.shutdown()


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    students: Collection[str] = ()  # everyone, if empty
    force: bool = False
    jobs: int | None = None
    sandbox: bool = True
    scheduler: str = ""


@dataclass
class Summary:
    assignment: Assignment
    graded: int = 0
    unchanged: int = 0
    moved: dict[str, tuple[float, float]] = field(default_factory=dict)  # automatic marks
    warnings: list[str] = field(default_factory=list)


def grade_class(
    course: Course,
    name: str,
    options: Options,
    progress: Progress = lambda *_: None,
    waiting: Callable[[], None] = lambda: None,
) -> Summary:
    name = course.require_assignment(name)
    with _one_run_at_a_time(course, name, waiting), Gradebook(course) as gradebook:
        summary = Summary(load_assignment(course, name))
        pending = find_pending(
            course, gradebook, summary.assignment, options.students, force=options.force
        )
        summary.unchanged = pending.unchanged
        summary.warnings += [
            f"The folder of {student!a} was not graded, as its name is not UTF-8. Rename it."
            for student in course.students_who_submitted(name, misnamed=True)
        ]
        if pending.students:
            progress(0, len(pending.students))
            try:
                with _graders(course, summary.assignment, options, pending) as (plan, graders):
                    rows = register(gradebook, plan.assignment)
                    summary.warnings += [*plan.warnings, *plan.weakly_judged(), *set_aside(rows)]
                    saver = _Saver(course, gradebook, rows, plan, summary)
                    _share_out(graders, pending, saver, progress)
            except EngineDown as error:
                raise GradekitError(
                    f"{error}\nFinished marks are saved. Run `grade` again."
                ) from error
        with gradebook.writing() as db:
            record_penalties(course, db, name)
    return summary


@contextlib.contextmanager
def _one_run_at_a_time(course: Course, name: str, waiting: Callable[[], None]) -> Iterator[None]:
    course.state.mkdir(exist_ok=True)
    lock = FileLock(course.state / f"{name}.grade.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _graders(
    course: Course, assignment: Assignment, options: Options, pending: Pending
) -> Iterator[tuple[Plan, Graders]]:
    if options.sandbox and (kernels := {nb.kernel for nb in assignment.notebooks} - {""}):
        raise GradekitError(
            f"{assignment.name} uses the {min(kernels)} kernel, and only Python can be sandboxed.\n"
            "Add --no-sandbox, which lets submissions read and change all your files."
        )
    sample = (pending.fingerprints.read(student)[0].files for student in pending.students[:SAMPLED])
    extras = popular_extras(c for files in sample for n, c in files.items() if ".ipynb" in n)
    with contextlib.closing(start_engine(sandbox=options.sandbox)) as engine:
        plan = prepare(engine, course, with_autotests(course, assignment), extras)
        if len(pending.students) >= WORTH_IT_FROM:
            add_shortcuts(engine, plan)
            add_pictures(engine, plan)
        if options.scheduler:
            from gradekit.grading.cluster import ClusterGraders

            graders: Graders = ClusterGraders(options.scheduler, course, plan)
        else:
            graders = LocalGraders(engine, plan, options.jobs)
        with contextlib.closing(graders):
            yield plan, graders


def _share_out(graders: Graders, pending: Pending, saver: "_Saver", progress: Progress) -> None:
    """Only a few submissions are in memory at once, however large the class."""
    students, current = pending.students, pending.fingerprints
    queue, done = list(reversed(students)), 0
    running: dict[Future[Graded], tuple[str, Submission, str]] = {}
    try:
        while queue or running:
            while queue and len(running) < 2 * graders.capacity:
                submission, fingerprint = current.read(student := queue.pop())
                future = graders.submit(submission, current.graded_as(student, submission))
                running[future] = student, submission, fingerprint
            for future in wait(running, SAVE_EVERY_SECONDS, FIRST_COMPLETED).done:
                saver.add(*running.pop(future), future.result())
                progress(done := done + 1, len(students))
            if saver.is_due:
                saver.save()
    finally:
        saver.save()


class _Saver:
    """A student's files are written before the result that says they are current."""

    def __init__(
        self, course: Course, gradebook: Gradebook, rows: Rows, plan: Plan, summary: Summary
    ) -> None:
        self._course, self._gradebook, self._rows = course, gradebook, rows
        self._plan, self._summary = plan, summary
        self._entries: list[Entry] = []
        self._saved_at = time.monotonic()

    def add(self, student: str, submission: Submission, fingerprint: str, graded: Graded) -> None:
        files = kept_files(self._plan, submission.files, graded.written) | graded.notebooks
        write_folder(self._course.autograded(self._plan.assignment.name, student), files)
        result = graded.result
        try:
            when = submitted_at(submission.files, self._course.zone)
        except ValueError as error:
            when = None
            result.flags.append(f"Lateness is unknown, as {TIMESTAMP_FILE} is unclear: {error}")
        unrun = any(cell.outcome is Outcome.NO_MARK for cell in result.cells) and not result.error
        unanswered, retry = frozenset(graded.unanswered), graded.our_fault or unrun
        self._entries.append(Entry(student, fingerprint, when, result, unanswered, retry))

    @property
    def is_due(self) -> bool:
        waited = time.monotonic() - self._saved_at
        return waited > SAVE_EVERY_SECONDS or len(self._entries) >= SAVE_EVERY_RESULTS

    def save(self) -> None:
        entries, self._entries, self._saved_at = self._entries, [], time.monotonic()
        replaced = record(self._gradebook, self._rows, entries) if entries else {}
        self._summary.graded += len(entries)
        for entry in entries:
            before = replaced.get(entry.student)
            if before and _marks(before) != _marks(entry.result):
                self._summary.moved[entry.student] = before.score, entry.result.score


def _marks(result: Result) -> dict[tuple[str, str], float]:
    return {cell.key: cell.score for cell in result.cells if cell.score}
