"""Grade the one submission in a folder laid out as Gradescope's /autograder.

It is graded twice. What the student sees at once comes from a run with no hidden test in it, so
that submitting again and again teaches nothing about them.
"""

import ast
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from traitlets.config import Config

from gradekit.analysis.syntax import parse
from gradekit.engine.host.choose import start_engine, why_no_sandbox
from gradekit.errors import GradekitError
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.plan import Plan
from gradekit.grading.prepare import prepare
from gradekit.model.assignment import Assignment, Cell, Role
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.course import Course
from gradekit.store.files import Submission, read_source, read_submission
from gradekit.targets.gradescope import ASSIGNMENT, DATA, MODEL, PLACEHOLDER
from gradekit.targets.gradescope.pace import PacedEngine

NOBODY = 65534


@dataclass(frozen=True)
class Model:
    """All that a bundle knows, but the data. It travels with the code that unpickles it."""

    assignment: Assignment
    settings: dict[str, Any]  # of GradeKit
    ignore: list[str]
    minutes: float

    def course(self, root: Path) -> Course:
        """A course whose folder no sandboxed notebook can read."""
        return Course.from_config(
            Config(CourseDirectory=Config(root=str(root)), GradeKit=Config(self.settings))
        )


def report(root: Path, *, own_machine: bool) -> dict[str, Any]:
    """The marks, as plain data. `own_machine` says that it exists only to grade this submission."""
    model: Model = pickle.loads((root / "source" / MODEL).read_bytes())
    assignment = replace(model.assignment, files=read_source(root / "source" / DATA, ()))
    course = model.course(root)
    ignore = [*model.ignore, PLACEHOLDER]
    submission = read_submission(root / "submission", ignore, course.settings.submission_mb)

    staff = ["The submission ran in the sandbox."]
    if lack := why_no_sandbox():
        course.settings.follow_through = False  # it would put solutions in the student's process
        who = "as the user nobody" if own_machine and _become_nobody(root) else "with all rights"
        staff = [f"The submission ran {who}, with no sandbox or follow-through: {lack}."]
    engine = PacedEngine(start_engine(sandbox=not lack), 60 * model.minutes)
    with contextlib.closing(engine):
        whole = prepare(engine, course, assignment)
        course.settings.follow_through = False
        released = _as_released(assignment)
        visible = prepare(engine, course, released) if released != assignment else None
        engine.start_submission()
        # Visible tests go first: without a sandbox, a run can leave files for the next.
        shown = _grade(engine, visible, submission) if visible and lack else None
        result = _grade(engine, whole, submission)
        pace = _pace_note(engine)
        shown = shown or (_grade(engine, visible, submission) if visible else result)

    return {
        "tests": _tests(assignment, result, shown),
        "notice": f"Not graded. {result.error}" if result.error else "",
        "staff": [*staff, *whole.warnings, *pace, *result.flags, *result.notes],
    }


def _as_released(assignment: Assignment) -> Assignment:
    def released(cell: Cell) -> Cell:
        hides = cell.is_code and not cell.is_answer and cell.graded != cell.released
        return replace(cell, source=cell.released, graded=cell.released) if hides else cell

    notebooks = []
    for notebook in assignment.notebooks:
        cells = tuple(map(released, notebook.cells))
        questions = (
            replace(question, cells=cells[question.span.start : question.span.stop])
            for question in notebook.questions
        )
        notebooks.append(replace(notebook, cells=cells, questions=tuple(questions)))
    return replace(assignment, notebooks=tuple(notebooks))


def _grade(engine: PacedEngine, plan: Plan, submission: Submission) -> Result:
    """Gradescope's only way to give no mark is an autograder that fails."""
    graded = grade_submission(engine, plan, submission)
    result = graded.result
    no_mark = any(cell.outcome is Outcome.NO_MARK for cell in result.cells)
    if graded.our_fault or (no_mark and not result.error):
        raise GradekitError("\n".join(["No mark, through no fault of the student.", *result.flags]))
    return result


def _pace_note(engine: PacedEngine) -> list[str]:
    advice = "Check the marks with `gradekit grade`."
    if engine.gave_up:
        return [f"Time ran out, so the last cells were not run. {advice}"]
    if engine.short_limit:
        return [f"So many cells hung that later ones got {engine.short_limit:.1f} s. {advice}"]
    return []


def _tests(assignment: Assignment, result: Result, shown: Result) -> list[dict[str, Any]]:
    marked, seen = ({cell.key: cell for cell in run.cells} for run in (result, shown))
    tests = []
    for key, cell in assignment.marked_cells():
        if cell.role is not Role.TEST:
            continue
        hidden = cell.graded != cell.released
        now = _told(seen[key]) if _tests_something(cell.released) or not hidden else ""
        tests.append(
            {
                "name": "/".join(key) if len(assignment.notebooks) > 1 else cell.grade_id,
                "points": cell.points,
                "score": marked[key].score or 0.0,
                "passed": marked[key].outcome.passed,
                "text": _told(marked[key]),
                "hidden": hidden,
                "visible_passed": seen[key].outcome.passed or not now,
                "visible_text": now,
            }
        )
    return tests


def _tests_something(source: str) -> bool:
    """Whether it holds more than comments and a title."""
    tree = parse(source)
    return tree is None or len(tree.body) > (ast.get_docstring(tree) is not None)


def _told(result: CellResult) -> str:
    verdict = f"{result.outcome.capitalize()}."
    lines = dict.fromkeys([verdict, result.goal, result.message, result.hint])
    return "\n".join(filter(None, lines))


def _become_nobody(root: Path) -> bool:
    """Shut the tests and results away, and give up root for good, if Python works without it.

    Linux lets no process of the new user read the memory of one that changed its user.
    """
    if os.geteuid() != 0:
        return False
    home = tempfile.mkdtemp(prefix="gradekit-home-")
    os.chown(home, NOBODY, NOBODY)
    trial = [sys.executable, "-c", f"import ipykernel; open({__file__!r})"]
    try:
        subprocess.run(trial, user=NOBODY, extra_groups=[], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    for name in (f"source/{ASSIGNMENT}", "submission", "results", "submission_metadata.json"):
        with contextlib.suppress(FileNotFoundError):
            (root / name).chmod((root / name).stat().st_mode & 0o700)
    os.environ["HOME"] = home
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    return True
