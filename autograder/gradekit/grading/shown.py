"""The run that a student sees. It has its own process and folder, and meets no hidden test."""

from collections.abc import Iterable, Sequence

from gradekit.analysis.dependencies import acts_unseen, supporting
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.plan import NotebookPlan
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files


def run_to_show(workspace: Workspace, run: NotebookRun, leaves: Files) -> Outcomes:
    """Every cell, but of the visible tests only those that failed or that another cell needs."""
    plan, cells = run.plan, run.cells
    known = known_outputs(plan, cells)
    code = [index for index, cell in enumerate(cells) if plan.runs(cell)]
    others = [index for index in code if not plan.test(cells[index]) and index not in known]
    failed = [i for i in run.tests if run.judged[i].finished and not run.passed(i)]
    hung = {index for index in run.tests if not run.judged[index].finished}
    sources = visible_code(plan, cells)
    acting = [index for index in known if acts_unseen(sources[index])]  # as by writing a file
    needed = supporting(sources, [*others, *failed, *acting]) - hung
    outcomes = workspace.run(cells, needed, figures=others, leaves=leaves)
    return outcomes | {i: known[i] for i in known if i not in outcomes or outcomes[i].error is None}


def known_outputs(plan: NotebookPlan, cells: Sequence[Placed]) -> Outcomes:
    """Of the instructor's cells that rest on nothing of the student's, and so were run once."""
    candidates = (i for i, cell in enumerate(cells) if cell.position in plan.given_outputs)
    independent = independent_cells(plan, cells, candidates)
    return {index: plan.given_outputs[cells[index].position] for index in independent}


def independent_cells(
    plan: NotebookPlan, cells: Sequence[Placed], among: Iterable[int]
) -> list[int]:
    """After a global seed, every draw of the student's would change what follows."""
    sources = visible_code(plan, cells)
    given = {i for i, cell in enumerate(cells) if plan.is_given(cell) and "seed(" not in sources[i]}
    return [i for i in among if sources[i] and i in given and supporting(sources, [i]) <= given]


def visible_code(plan: NotebookPlan, cells: Sequence[Placed]) -> list[str]:
    return [plan.visible_source(cell) if plan.runs(cell) else "" for cell in cells]
