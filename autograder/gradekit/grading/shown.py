"""The run that a student sees. It has its own process and folder, and meets no hidden test."""

from gradekit.analysis.dependencies import supporting
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files


def run_to_show(workspace: Workspace, run: NotebookRun, leaves: Files) -> Outcomes:
    """Every cell, but of the visible tests only those that failed or that another cell needs."""
    plan, cells = run.plan, run.cells
    code = [index for index, cell in enumerate(cells) if plan.runs(cell)]
    others = [index for index in code if not plan.test(cells[index])]
    failed = [i for i in run.tests if run.judged[i].finished and not run.passed(i)]
    hung = {index for index in run.tests if not run.judged[index].finished}
    sources = [plan.visible_source(cell) if plan.runs(cell) else "" for cell in cells]
    needed = supporting(sources, [*others, *failed]) - hung
    return workspace.run(cells, needed, figures=others, leaves=leaves)
