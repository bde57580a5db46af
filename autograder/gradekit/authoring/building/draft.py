"""An assignment's release before it is written, with all that is wrong with it.

`build` and `verify` both start here, so they agree.
"""

import contextlib
import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass

from jupyter_client.kernelspec import find_kernel_specs

from gradekit.authoring.building.handout import handout
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.building.release import as_saved, generated_from, release_notebook
from gradekit.authoring.building.solution import run_solutions, solution_notebook
from gradekit.authoring.linting import cells
from gradekit.authoring.linting.findings import Findings
from gradekit.authoring.linting.leaks import LeakSearch
from gradekit.engine.host.choose import start_engine_for_own_code
from gradekit.engine.job import Engine, EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.plan import Plan
from gradekit.grading.prepare import prepare
from gradekit.model.assignment import Assignment, Files
from gradekit.store.assignments.source import (
    assignment_from,
    notebook_paths,
    read_master,
    require_source,
)
from gradekit.store.course import Course


@dataclass(kw_only=True)
class Draft(Findings):
    assignment: Assignment
    release: Files
    solutions: Files

    def refuse_problems(self, consequence: str) -> None:
        if listed := "".join(f"\n  {problem}" for problem in self.problems):
            raise GradekitError(f"{self.assignment.name} {consequence}.{listed}")


def draft_release(course: Course, name: str) -> Draft:
    """All that can be found without running the solution. One fault hides no other."""
    name, markers = require_source(course, name), Markers(course)
    masters, problems = {}, []
    for path in notebook_paths(course, name):
        try:
            masters[path] = read_master(course, path, autotests=True)
        except GradekitError as error:
            problems.append(str(error))
            continue
        problems += cells.set_faults_aside(markers, path, masters[path])
    if not masters:
        raise GradekitError("\n  ".join(problems) or f"{course.source(name)} has no notebook.")
    assignment = assignment_from(course, name, copy.deepcopy(masters))
    release, solutions = handout(assignment) | assignment.files, _beside_solutions(assignment)
    draft = Draft(problems, assignment=assignment, release=release, solutions=solutions)
    for (path, master), notebook in zip(masters.items(), assignment.notebooks, strict=True):
        released = release_notebook(course, assignment, path, master)
        draft.problems += cells.markers_left(markers, path, released)
        draft.warnings += cells.stale_headings(path, notebook)
        draft.release[notebook.filename] = as_saved(released)
        solutions[notebook.filename] = as_saved(solution_notebook(markers, assignment, notebook))
    LeakSearch(markers, course.source(name), assignment).add_to(draft)
    _shorten_paths(course, draft)
    return draft


def try_solution(course: Course, engine: Engine, draft: Draft) -> Plan | None:
    """Adds the solutions' outputs, and what fails, to the draft. None if it cannot be run here."""
    kernels = {notebook.kernel for notebook in draft.assignment.notebooks} - {""}
    if missing := kernels and kernels - find_kernel_specs().keys():
        draft.warnings.append(
            f"The solution was not run, as the {min(missing)} kernel is not installed. Install it "
            "before you grade."
        )
        return None
    plan = prepare(engine, course, draft.assignment)
    executed, failures = run_solutions(course, engine, plan)
    draft.solutions |= executed
    for fault in plan.faults:  # `grade` gives no mark for a test that cannot run, and says so
        draft.add(fault.sentence, certain=not fault.may_be_sound)
    draft.warnings += failures
    _shorten_paths(course, draft)
    return plan


@contextlib.contextmanager
def own_engine(assignment: Assignment) -> Iterator[Engine]:
    python = not any(notebook.kernel for notebook in assignment.notebooks)
    with contextlib.closing(start_engine_for_own_code(python=python)) as engine:
        try:
            yield engine
        except EngineDown as error:
            raise GradekitError(f"{assignment.name} could not be run. {error}") from error


def _beside_solutions(assignment: Assignment) -> Files:
    note = (
        f"<!-- {generated_from(assignment)} Edits here will be lost. -->\n\n"
        f"# Solutions to {assignment.name}\n\n"
        "To hand out after the deadline. They hold no hidden tests and no mark schemes.\n"
    )
    has_readme = "readme.md" in map(str.lower, assignment.files)
    return assignment.files | ({} if has_readme else {"README.md": note.encode()})


def _shorten_paths(course: Course, findings: Findings) -> None:
    for lines in (findings.problems, findings.warnings):
        lines[:] = (line.replace(f"{course.root}{os.sep}", "") for line in lines)
