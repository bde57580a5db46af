"""Grade one submission. It takes and returns plain data, so that any machine can run it.

Plan + files -> repair -> run <-> judge -> explain -> Result
"""

import errno
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from gradekit.engine.job import Engine, EngineDown
from gradekit.grading.autograded_notebook import executed_notebook
from gradekit.grading.explain.messages import result_of, stopped_because
from gradekit.grading.judge.follow_through import follow_through
from gradekit.grading.judge.readings import reconsider
from gradekit.grading.judge.surroundings import doubts
from gradekit.grading.judge.variants import others_numbers
from gradekit.grading.judge.verdicts import judged
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.plan import NotebookPlan, Plan
from gradekit.grading.repair.locate import Located, locate
from gradekit.grading.repair.placed import as_written
from gradekit.grading.repair.rebuild import Repaired
from gradekit.grading.shown import known_outputs, run_to_show
from gradekit.grading.submitted_files import students_files, working_files
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Cell, CellKey, Files, Notebook
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.files import Submission
from gradekit.store.marking.answer_digest import unreadable_digest, work_digest

_MACHINES_TROUBLE = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
}


@dataclass
class Graded:
    result: Result = field(default_factory=Result)
    notebooks: Files = field(default_factory=dict)  # executed, for autograded/
    written: Files = field(default_factory=dict)  # by the run that the student may see
    unanswered: set[CellKey] = field(default_factory=set)
    our_fault: bool = False  # so try again next time


def grade_submission(
    engine: Engine, plan: Plan, submission: Submission, student: str = ""
) -> Graded:
    """`student` is the id of whoever handed it in."""
    try:
        return _Grading(engine, plan, submission, student).grade()
    except Exception as error:
        if isinstance(error, EngineDown) or getattr(error, "errno", None) in _MACHINES_TROUBLE:
            raise
        unread = Submission(error="gradekit failed on this submission, through no fault of yours.")
        graded = _Grading(engine, plan, unread, student).grade()
        graded.result.flags += _tidy([f"The fault was {type(error).__name__}: {error}."])
        graded.our_fault = True
        return graded


class _Grading:
    def __init__(self, engine: Engine, plan: Plan, submission: Submission, student: str) -> None:
        self._engine, self._plan, self._submission = engine, plan, submission
        self._student, self._graded = student, Graded()
        self._found = {} if submission.error else locate(plan.assignment, submission.files)
        self._own = students_files(submission.files, self._found)
        # Two folders go from one notebook to the next, as only one may meet a hidden test.
        self._given = working_files(plan, self._own, self._found)
        self._judged_files = self._shown_files = self._given

    def grade(self) -> Graded:
        graded, result = self._graded, self._graded.result
        left_out = self._submission.skipped
        result.notes += [f"{name} is a link or a device, and was left out." for name in left_out]
        for plan in self._plan.notebooks:
            located = self._found.get(plan.notebook.name) or Located(error=self._submission.error)
            result.flags += [*located.flags, *filter(None, [located.error])]
            result.error = located.error or result.error
            if located.repaired:
                run, tests = self._grade_notebook(plan, located.repaired)
            else:
                run, tests = self._not_run(plan, located)
            self._add_cells(run, tests, located)
            graded.notebooks[plan.notebook.filename] = executed_notebook(run, tests)
        graded.written = {n: c for n, c in self._shown_files.items() if self._given.get(n) != c}
        result.notebooks = {n: hashlib.sha256(c).hexdigest() for n, c in graded.notebooks.items()}
        result.notes, result.flags = _tidy(result.notes), _tidy(result.flags)
        result.error = "".join(_tidy([result.error]))
        return graded

    def _grade_notebook(
        self, plan: NotebookPlan, repaired: Repaired
    ) -> tuple[NotebookRun, dict[int, CellResult]]:
        workspace = self._workspace(plan, self._judged_files)
        run = self._run(workspace, repaired)
        tests = {run.cells[index].position: result_of(run, index) for index in run.tests}
        notes, flags = reconsider(workspace, run, repaired, tests)
        if self._plan.follow_through:
            follow_through(workspace, run, tests)
        prefix = f"{plan.notebook.filename}: " if len(self._plan.notebooks) > 1 else ""
        result = self._graded.result
        result.notes += [prefix + text for text in (*repaired.notes, *notes, *_limits_hit(run))]
        flags += doubts(run, tests, repaired.ran_cleanly)
        result.flags += [prefix + text for text in (*repaired.flags, *flags)]
        if self._plan.draws_variants and self._student:
            result.flags += others_numbers(run, tests, self._student)
        return run, tests

    def _run(self, workspace: Workspace, repaired: Repaired) -> NotebookRun:
        """Once for the judge, and once for the student's page. With nothing hidden, once does."""
        plan, cells, judged_files = workspace.plan, repaired.cells, Files()
        if self._plan.assignment.has_hidden_code:
            is_last = plan is self._plan.notebooks[-1]
            run = judged(workspace, cells, leaves=None if is_last else judged_files)
            to_show = self._workspace(plan, self._shown_files)
            run.shown = run_to_show(to_show, run, shown_files := Files())
        else:
            known, shown_files = known_outputs(plan, cells), judged_files
            drawn = range(len(cells)) - known.keys()
            run = judged(workspace, cells, figures=drawn, leaves=judged_files)
            run.shown = run.judged | known
        self._judged_files, self._shown_files = judged_files, shown_files
        return run

    def _workspace(self, plan: NotebookPlan, files: Files) -> Workspace:
        name = self._plan.assignment.name
        return Workspace(self._engine, self._plan.limits, plan, files, name, self._student)

    def _not_run(
        self, plan: NotebookPlan, located: Located
    ) -> tuple[NotebookRun, dict[int, CellResult]]:
        notebook = plan.notebook
        run = NotebookRun(plan, self._plan.limits, as_written(notebook, solved=False))
        return run, {p: _ungraded(notebook, notebook.cells[p], located.error) for p in plan.tests}

    def _add_cells(self, run: NotebookRun, tests: dict[int, CellResult], located: Located) -> None:
        notebook = run.plan.notebook
        own = {n: c for n, c in self._own.items() if self._given.get(n) is c}
        for index, placed in enumerate(run.cells):
            cell = None if placed.own else notebook.cells[placed.position]
            if cell and placed.blank and not located.error:
                self._graded.unanswered.add((notebook.name, cell.grade_id))
            if not cell or not cell.is_marked:
                continue
            if placed.position in tests:
                result = tests[placed.position]
            elif located.repaired:
                result = _for_a_marker(notebook, cell, placed.blank)
            else:
                result = _ungraded(notebook, cell, located.error)
            if located.error:
                result.answer = unreadable_digest(self._submission.files)
            else:
                result.answer = work_digest(notebook, run.cells, index, own)
            self._graded.result.cells.append(result)


def _limits_hit(run: NotebookRun) -> Iterator[str]:
    for index, result in (run.shown | run.judged).items():
        if not result.finished:
            cell = run.cells[index]
            name = "An added cell" if cell.own else run.plan.notebook.cells[cell.position].grade_id
            yield f"{name or 'A cell'} {stopped_because(result, run.limits)}."


def _for_a_marker(notebook: Notebook, cell: Cell, blank: bool) -> CellResult:
    outcome, score = (Outcome.NOT_ATTEMPTED, 0.0) if blank else (Outcome.TO_MARK, None)
    return CellResult(notebook.name, cell.grade_id, outcome, cell.points, score)


def _ungraded(notebook: Notebook, cell: Cell, error: str) -> CellResult:
    outcome, score = (Outcome.NO_MARK, None) if error else (Outcome.NOT_ATTEMPTED, 0.0)
    message = "Not graded." if error else f"{notebook.filename} was not handed in."
    return CellResult(notebook.name, cell.grade_id, outcome, cell.points, score, message=message)


def _tidy(texts: list[str]) -> list[str]:
    """Students choose parts of these, such as file names."""
    return [text[:500].encode(errors="replace").decode() for text in dict.fromkeys(texts)][:100]
