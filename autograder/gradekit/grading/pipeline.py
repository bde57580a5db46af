"""Grade one submission: a function of plain data, so that any machine can run it."""

import errno
import hashlib
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gradekit.analysis.names import names_in, needed_by
from gradekit.engine.job import Ending, Engine, EngineDown
from gradekit.grading import judge, secrecy
from gradekit.grading.autograded_notebook import executed_notebook
from gradekit.grading.explain import Run, stopped_because
from gradekit.grading.follow_through import follow_through
from gradekit.grading.plan import Bench, NotebookPlan, Plan
from gradekit.grading.repair.locate import Located, locate
from gradekit.grading.repair.rebuild import Placed, as_written
from gradekit.model.assignment import Cell, CellKey, Files, Notebook, Role
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.files import Submission

_MACHINES_TROUBLE = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
}
_WRITES_TO_STDERR = re.compile(r"file *= *(sys\.)?stderr|stderr\.write")
# The first is the key to the student's feedback; the second is where our bytecode goes.
_NOT_FOR_THE_CODE = ("submission_secret.txt", "__pycache__")


@dataclass
class Graded:
    result: Result = field(default_factory=Result)
    notebooks: Files = field(default_factory=dict)  # executed, for autograded/
    unanswered: set[CellKey] = field(default_factory=set)
    our_fault: bool = False  # so try again next time


def grade_submission(engine: Engine, plan: Plan, submission: Submission) -> Graded:
    try:
        return _grade(engine, plan, submission)
    except Exception as error:
        if isinstance(error, EngineDown) or getattr(error, "errno", None) in _MACHINES_TROUBLE:
            raise
        cause = f"gradekit failed on this submission ({type(error).__name__}: {error})."
        graded = _grade(engine, plan, Submission(error=cause))
        graded.our_fault = True
        return graded


def working_files(plan: Plan, files: Files) -> Files:
    """The student's files with the instructor's over them, as in nbgrader."""
    assignment = plan.assignment
    ours = {
        n: c
        for n, c in assignment.files.items()
        if n not in assignment.student_files or n not in files
    }
    folders = {name[:cut] for name in ours for cut, letter in enumerate(name) if letter == "/"}
    inside = tuple(f"{name}/" for name in ours)
    return {n: c for n, c in files.items() if n not in folders and not n.startswith(inside)} | ours


def _grade(engine: Engine, plan: Plan, submission: Submission) -> Graded:
    graded = Graded()
    result = graded.result
    result.notes += [
        f"{name} is a link or a device, and was left out." for name in submission.skipped
    ]
    found = {} if submission.error else locate(plan.assignment, submission.files)
    own = {n: c for n, c in submission.files.items() if n not in _NOT_FOR_THE_CODE}
    for located in found.values():  # a notebook in a subfolder expects its neighbours beside it
        if folder := posixpath.dirname(located.path):
            own |= _moved_up(folder, own)
    renamed = {f"{name}.ipynb": own[at.path] for name, at in found.items() if at.path}
    files = working_files(plan, own) | renamed
    own = {name: content for name, content in own.items() if files.get(name) is content}

    for notebook_plan in plan.notebooks:
        notebook = notebook_plan.notebook
        located = found.get(notebook.name) or Located(error=submission.error)
        result.flags += located.flags
        if located.repaired:
            prefix = f"{notebook.filename}: " if len(plan.notebooks) > 1 else ""
            leaves = dict(files) if notebook_plan is not plan.notebooks[-1] else None
            bench = Bench(engine, plan.limits, notebook_plan, files)
            run, tests = _run(bench, plan.follow_through, located.repaired.cells, own, leaves)
            result.notes += [prefix + note for note in (*located.repaired.notes, *_limits_hit(run))]
            result.flags += [
                prefix + flag for flag in (*located.repaired.flags, *_concerns(run, tests))
            ]
            files = leaves or files
        else:
            run = Run(notebook_plan, plan.limits, as_written(notebook, solved=False), {})
            tests = {
                p: _ungraded(notebook, notebook.cells[p], located.error)
                for p in notebook_plan.tests
            }
        _add_cells(graded, run, tests, located)
        graded.notebooks[notebook.filename] = executed_notebook(run, tests)
        if located.error:
            result.error = located.error
            result.flags.append(located.error)
    result.notes, result.flags = (_tidy(texts) for texts in (result.notes, result.flags))
    result.error = "".join(_tidy([result.error]))
    return graded


def _moved_up(folder: str, files: Files) -> Files:
    taken = {name.partition("/")[0] for name in files}
    inside = {
        n.removeprefix(f"{folder}/"): c for n, c in files.items() if n.startswith(f"{folder}/")
    }
    return {
        name: content for name, content in inside.items() if name.partition("/")[0] not in taken
    }


def _tidy(texts: list[str]) -> list[str]:
    """Students choose parts of these, such as file names."""
    return [text[:500].encode(errors="replace").decode() for text in dict.fromkeys(texts)][:100]


def _run(
    bench: Bench, following: bool, cells: list[Placed], own: Files, leaves: Files | None
) -> tuple[Run, dict[int, CellResult]]:
    plan = bench.plan
    discreet = secrecy.looks_inward(plan, cells, own)
    run = Run(plan, bench.limits, cells, bench.run(cells, leaves=leaves), discreet)
    indexes = [index for index, cell in enumerate(cells) if plan.role(cell) is Role.TEST]
    tests = {cells[index].position: run.result(index) for index in indexes}
    if following:
        follow_through(bench, run, tests)
    if discreet or secrecy.may_show_hidden_values(plan, cells):
        finished = {i for i, ran in run.outcomes.items() if ran.finished}
        for index in run.outcomes.keys() - finished - set(indexes):
            run.outcomes[index].outputs = []
        shown = finished - set(indexes)
        run.outcomes |= bench.run(cells, lambda _, step: step if step.key in shown else None)
    return run, tests


def _limits_hit(run: Run) -> list[str]:
    ours = run.plan.notebook.cells
    return [
        f"{'An added cell' if cell.own else ours[cell.position].grade_id or 'A cell'} "
        f"{stopped_because(ran, run.limits)}."
        for index, ran in run.outcomes.items()
        if not ran.finished and (cell := run.cells[index])
    ]


def _concerns(run: Run, results: dict[int, CellResult]) -> list[str]:
    found = []
    for index, ran in run.outcomes.items():
        if ran.ending is Ending.SKIPPED:
            found.append("Some of the student's own cells were not run: too many had hit a limit.")
        position = run.cells[index].position
        if run.plan.role(run.cells[index]) is Role.TEST:
            test, result = run.plan.tests[position], results[position]
            found += [f"The submission {trick}." for trick in judge.tricks(test, ran)]
            complained = any(output.get("name") == "stderr" for output in ran.outputs)
            if complained and result.score and _WRITES_TO_STDERR.search(test.seal.sent):
                found.append(f"{result.grade_id} has its marks, but may have complained on stderr.")
            if result.outcome is Outcome.NO_MARK:
                found.append(
                    f"{result.grade_id} has no mark: the solution fails it too ({test.cannot_run})."
                )
    return found


def _ungraded(notebook: Notebook, cell: Cell, error: str) -> CellResult:
    outcome, score = (Outcome.NO_MARK, None) if error else (Outcome.NOT_ATTEMPTED, 0.0)
    message = "Not graded." if error else f"{notebook.filename} was not handed in."
    return CellResult(notebook.name, cell.grade_id, outcome, cell.points, score, message=message)


def _add_cells(graded: Graded, run: Run, tests: dict[int, CellResult], located: Located) -> None:
    notebook = run.plan.notebook
    for index, placed in enumerate(run.cells):
        cell = notebook.cells[placed.position] if not placed.own else None
        if cell and placed.blank and not located.error:
            graded.unanswered.add((notebook.name, cell.grade_id))
        if not cell or not cell.is_marked:
            continue
        if cell.role is Role.TEST:
            result = tests[placed.position]
        elif not located.repaired:
            result = _ungraded(notebook, cell, located.error)
        else:
            outcome, score = (
                (Outcome.NOT_ATTEMPTED, 0.0) if placed.blank else (Outcome.TO_MARK, None)
            )
            result = CellResult(notebook.name, cell.grade_id, outcome, cell.points, score)
        result.answer = _digest(_work_behind(run.plan, run.cells, index))
        graded.result.cells.append(result)


def _work_behind(plan: NotebookPlan, cells: Sequence[Placed], index: int) -> list[Placed]:
    """The student's cells that a marker would read to mark this one."""
    marked = cells[index]
    theirs = [cell for cell in cells if plan.is_students(cell)]
    if plan.role(marked) is Role.TASK:
        return theirs
    if plan.role(marked) is Role.TEST:
        question = plan.notebook.question_at(marked.position)
        return [cell for cell in theirs if question and cell.position in question.span]
    work = [cell for cell in theirs if cell.position == marked.position]
    if marked.is_code:  # what it shows depends on earlier answers
        earlier = [cell for cell in cells[:index] if cell.is_code]
        needed = needed_by(
            names_in(marked.source).needs, [names_in(cell.source) for cell in earlier]
        )
        work += [c for c in earlier if plan.is_students(c) and names_in(c.source).defines & needed]
    return work


def _digest(cells: list[Placed]) -> str:
    texts = [(c.source.strip() if c.is_code else c.source.split(), c.attachments) for c in cells]
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]
