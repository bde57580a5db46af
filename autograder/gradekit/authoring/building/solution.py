"""The solution notebooks that students may see after the deadline."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import nbformat
from nbgrader.utils import compute_checksum

from gradekit.authoring.building import outline
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.building.release import as_saved, drop_unshown, generated_from
from gradekit.authoring.verifying.answers import typed_in
from gradekit.engine.job import Ending, Engine, Limits, StepResult
from gradekit.grading.explain.messages import stopped_because
from gradekit.grading.plan import Plan
from gradekit.grading.prepare.draft import solved_notebooks
from gradekit.grading.repair.placed import as_written
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Assignment, Files, Notebook
from gradekit.store.assignments.source import cell_label
from gradekit.store.course import Course

MEANT_TO_FAIL = "raises-exception"  # Jupyter's tag for such a cell


def solution_notebook(markers: Markers, assignment: Assignment, notebook: Notebook) -> Any:
    """Not yet run."""
    cells, numbers = nbformat.from_dict(typed_in(notebook, {})), count(1)
    for made, cell in zip(cells, notebook.cells, strict=True):
        made.source = markers.solved(cell.source)
        drop_unshown(made)
        if cell.is_code:
            made.execution_count = next(numbers)
        if cell.grade_id and not cell.is_answer:
            made.metadata.nbgrader.checksum = compute_checksum(made)
    metadata = {**notebook.metadata, outline.KEY: {"generated": generated_from(assignment)}}
    content = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return nbformat.from_dict(content)


def workspaces(engine: Engine, plan: Plan) -> Iterator[Workspace]:
    """One for each notebook, with the files that the solutions before it leave."""
    files = plan.files | solved_notebooks(plan.assignment)
    for notebook in plan.notebooks:
        yield (workspace := Workspace(engine, plan.limits, notebook, files, plan.assignment.name))
        if notebook is not plan.notebooks[-1]:
            workspace.run(as_written(notebook.notebook, solved=True), leaves=(files := {}))


def run_solutions(course: Course, engine: Engine, plan: Plan) -> tuple[Files, list[str]]:
    """The executed notebooks, and what failed. No hidden test runs, so none can show."""
    markers, files, warnings = Markers(course), {}, []
    for workspace in workspaces(engine, plan):
        notebook = workspace.plan.notebook
        solution = solution_notebook(markers, plan.assignment, notebook)
        cells = [
            replace(placed, source=cell.source)
            for placed, cell in zip(as_written(notebook, solved=True), solution.cells, strict=True)
        ]
        path = course.source(plan.assignment.name) / notebook.filename
        everything = range(len(cells))
        for position, result in workspace.run(cells, whole=everything, figures=everything).items():
            cell = solution.cells[position]
            cell.outputs = nbformat.from_dict(_outputs(result, cell.execution_count))
            meant = MEANT_TO_FAIL in cell.metadata.get("tags", ())
            if result.ending is not Ending.OK and not (meant and result.ending is Ending.ERROR):
                warnings.append(
                    f"{cell_label(path, position, notebook.cells[position])}: in the solution, "
                    f"run without its hidden tests, it {_failure(result, plan.limits)}. "
                    f"Tag it {MEANT_TO_FAIL} if it is meant to fail."
                )
        files[notebook.filename] = as_saved(solution)
    return files, warnings


def _failure(result: StepResult, limits: Limits) -> str:
    if result.ending is Ending.ERROR and result.error:
        return f"stops with {result.error.names[0]}: {result.error.message}".rstrip(":. ")
    return stopped_because(result, limits)


def _outputs(result: StepResult, number: int) -> list[dict[str, Any]]:
    """Without warnings, which name this machine's folders."""
    kept = [
        {**output, "execution_count": number} if "execution_count" in output else output
        for output in result.outputs
        if output.get("name") != "stderr"
    ]
    if error := result.error:
        described = {"ename": error.names[0], "evalue": error.message}
        lines = [": ".join(described.values())]
        kept.append({"output_type": "error", **described, "traceback": lines})
    return kept
