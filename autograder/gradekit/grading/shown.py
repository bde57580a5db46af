"""The run that a student sees. It has its own process and folder, and meets no hidden test."""

from collections.abc import Sequence
from itertools import takewhile

from gradekit.analysis.dependencies import acts_unseen, supporting
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.plan import NotebookPlan
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files


def run_to_show(workspace: Workspace, run: NotebookRun, leaves: Files) -> Outcomes:
    """Every cell, but of the visible tests only those that failed or that another cell needs."""
    plan, cells = run.plan, run.cells
    code = [index for index, cell in enumerate(cells) if plan.runs(cell)]
    others = [index for index in code if not plan.test(cells[index])]
    failed = [i for i in run.tests if run.judged[i].finished and not run.passed(i)]
    hung = {index for index in run.tests if not run.judged[index].finished}
    sources = visible_code(plan, cells)
    wanted = {*others, *failed}
    needed = supporting(sources, wanted) - hung
    shared = (i for i in others if cells[i].position in plan.given_outputs)
    quiet = (i for i in shared if not acts_unseen(sources[i]))  # as by writing a file
    for_show = [i for i in quiet if i not in supporting(sources, wanted - {i})]
    return workspace.run(cells, needed, figures=others, for_show=for_show, leaves=leaves)


def known_outputs(plan: NotebookPlan, cells: Sequence[Placed]) -> Outcomes:
    """Of the instructor's cells above all other code, which start alike for everyone."""
    leading = takewhile(lambda cell: plan.is_given(cell) or not plan.runs(cell), cells)
    known = plan.given_outputs
    return {i: known[cell.position] for i, cell in enumerate(leading) if cell.position in known}


def visible_code(plan: NotebookPlan, cells: Sequence[Placed]) -> list[str]:
    return [plan.visible_source(cell) if plan.runs(cell) else "" for cell in cells]
