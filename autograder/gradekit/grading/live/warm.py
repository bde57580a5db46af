"""Engines that stay warm between attempts: for each assignment, one that has never met a hidden
test, and one that has, if its terms need scores."""

import contextlib
import copy
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.libraries import popular_extras
from gradekit.engine.job import Engine
from gradekit.grading.explain.explainer import Explainer
from gradekit.grading.live.hurried import HurriedEngine
from gradekit.grading.live.intake import require_python
from gradekit.grading.live.summaries import feedback_from, score_from
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.prepare import prepare
from gradekit.grading.prepare.shortcuts import add_shortcuts
from gradekit.model.assignment import as_released
from gradekit.model.result import Outcome
from gradekit.store.assignments.source import with_autotests
from gradekit.store.course import Course
from gradekit.store.files import Submission, read_submission
from gradekit.store.results.variants import drawn_for
from gradekit.store.site.attempts import Attempt, Attempts
from gradekit.store.site.sources import Source

KEPT_RUNS = 3  # executed notebooks can be large, so only a student's newest are kept


class WarmGrader:
    def __init__(self, course: Course, source: Source, *, hidden: bool) -> None:
        require_python(source.assignment)
        self.edition, self._course, self._hidden = source.edition, course, hidden
        assignment = with_autotests(course, source.assignment)
        if not hidden:
            assignment = as_released(assignment)
            course = replace(course, settings=copy.copy(course.settings))
            course.settings.follow_through = False  # it would run solutions beside their code
        self._extras: set[str] = set()
        self._engine = start_engine(sandbox=True)
        try:
            self._plan = prepare(self._engine, course, assignment)
            add_shortcuts(self._engine, self._plan)
        except BaseException:
            self._engine.close()
            raise
        # The search for the line is slow, and is kept for the published feedback.
        level = course.settings.explanations.replace("full", "values")
        self._explainer = Explainer(self._engine, self._plan, level)

    def grade(self, attempts: Attempts, attempt: Attempt, quick_seconds: float = 0) -> None:
        """Save the attempt's feedback or score. With `quick_seconds`, it may raise TooSlow."""
        course, assignment, engine = self._course, self._plan.assignment, self._engine
        if quick_seconds:
            engine = cast(Engine, HurriedEngine(engine, quick_seconds))
        files = read_submission(attempt.files_folder, course.ignore, course.settings.submission_mb)
        self._load_extras(files)
        student = attempts.student
        if self._plan.draws_variants:
            student = drawn_for(course, assignment.name, student, files.files)
        graded = grade_submission(engine, self._plan, files, student)
        if self._hidden:
            attempt.save_score(score_from(assignment, graded, self.edition))
            return
        attempt.save_graded(graded.result, graded.notebooks)
        result = graded.result
        hung = any(cell.outcome is Outcome.TIMED_OUT for cell in result.cells)
        explained = {} if hung else self._explainer.explain(files.files, result, student)
        attempt.save_feedback(feedback_from(self._plan, graded, student, self.edition, explained))
        for older in attempts.all()[:-KEPT_RUNS]:
            older.drop_graded()

    def close(self) -> None:
        self._engine.close()

    def _load_extras(self, submission: Submission) -> None:
        """A slow library that one student adds, such as scipy.stats, stays loaded for the rest."""
        notebooks = [content for name, content in submission.files.items() if ".ipynb" in name]
        twice = notebooks * 2  # as one student is enough here
        if new := sorted(set(popular_extras(twice)) - self._extras):
            self._extras.update(new)
            self._engine.warm(new)


@dataclass
class _Lease:
    grader: WarmGrader
    users: int = 0


class WarmSlot:
    """Holds the grader for the current source. An outdated one closes when its last run ends."""

    def __init__(self, course: Course, *, hidden: bool) -> None:
        self._course, self._hidden = course, hidden
        self._turn = threading.RLock()
        self._current: _Lease | None = None

    @contextlib.contextmanager
    def using(self, source: Source) -> Iterator[WarmGrader]:
        with self._turn:
            if self._current is None or self._current.grader.edition != source.edition:
                self.retire()
                self._current = _Lease(WarmGrader(self._course, source, hidden=self._hidden))
            lease = self._current
            lease.users += 1
        try:
            yield lease.grader
        finally:
            with self._turn:
                lease.users -= 1
                if lease is not self._current and not lease.users:
                    lease.grader.close()

    def retire(self, *, at_once: bool = False) -> None:
        with self._turn:
            lease, self._current = self._current, None
            if lease and (at_once or not lease.users):
                lease.grader.close()
