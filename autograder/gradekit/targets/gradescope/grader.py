"""Grade the one submission in a folder laid out as Gradescope's /autograder.

If it has hidden tests, it is graded twice. What the student sees at once comes from a run with
no hidden test in it, so that submitting again and again teaches nothing about them.
"""

import ast
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from traitlets.config import Config

from gradekit.analysis.syntax import parse
from gradekit.errors import GradekitError
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.plan import Plan
from gradekit.grading.prepare import prepare
from gradekit.model.assignment import Assignment, Role, as_released
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.course import Course
from gradekit.store.files import Submission, read_source, read_submission
from gradekit.store.results.variants import typed_ids
from gradekit.student.notebook_text import same_student
from gradekit.targets.gradescope import DATA, MODEL, PLACEHOLDER
from gradekit.targets.gradescope.confinement import confined
from gradekit.targets.gradescope.pace import PacedEngine
from gradekit.targets.gradescope.submitter import Submitter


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
    submitter = Submitter.read(root)

    with confined(root, own_machine=own_machine) as confinement:
        engine = PacedEngine(confinement.engine, 60 * model.minutes)
        # Follow-through runs solutions beside the student's code.
        course.settings.follow_through &= confinement.keeps_runs_apart
        whole, visible = prepare(engine, course, assignment), None
        if assignment.has_hidden_code:
            course.settings.follow_through = False
            visible = prepare(engine, course, as_released(assignment))
        typed = typed_ids(submission.files) if whole.draws_variants else []
        student = submitter.graded_as(typed)
        engine.start_submission()
        # The marks come first, in case time runs out, unless that run could leave files behind.
        shown = None
        if visible and not confinement.keeps_runs_apart:
            shown = _grade(engine, visible, submission, student)
        result = _grade(engine, whole, submission, student)
        pace = _pace_note(engine)
        shown = shown or (_grade(engine, visible, submission, student) if visible else result)

    notice = f"Not graded. {result.error}" if result.error else ""
    used_own_id = any(same_student(one, student) for one in typed or [""])
    if whole.draws_variants and not notice and not used_own_id:
        notice = (
            f"Your work was marked against the numbers of the student ID {student}. Type that ID "
            "in the set_student_id cell, run all the cells again, and check your answers."
        )
    return {
        "tests": _tests(assignment, result, shown),
        "notice": notice,
        "staff": [confinement.told, *whole.warnings, *pace, *result.flags, *result.notes],
    }


def _grade(engine: PacedEngine, plan: Plan, submission: Submission, student: str) -> Result:
    """Gradescope's only way to give no mark is an autograder that fails."""
    graded = grade_submission(engine, plan, submission, student)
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
