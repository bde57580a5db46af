"""Judge one version of a notebook. A test that guards given data sees the student's copy too."""

from collections.abc import Collection, Sequence
from typing import Any

from gradekit.engine.guest.judging.judge import GUARDS
from gradekit.grading.judge.examination import examine
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Workspace


def judged(
    workspace: Workspace,
    cells: Sequence[Placed],
    only: Collection[int] | None = None,
    theirs: Collection[str] = (),
    **options: Any,
) -> NotebookRun:
    """The arguments are those of `examine`."""
    outcomes = examine(workspace, cells, only, theirs=theirs, **options)
    run = NotebookRun(workspace.plan, workspace.limits, cells, outcomes)
    changed = {i: names for i in run.tests if (names := _changed(run, i)) and run.passed(i)}
    if changed:
        again = examine(workspace, cells, only, theirs=sorted(set(theirs).union(*changed.values())))
        for index, names in changed.items():
            outcomes[index] = again[index]
            if not run.passed(index):
                fault = f"changes {' and '.join(names)}, which the test expects to stay as given"
                outcomes[index].observed.refusal = fault
    return run


def _changed(run: NotebookRun, index: int) -> list[str]:
    permitted = run.plan.tests[run.cells[index].position].permitted
    return [name for name in run.judged[index].observed.differing if GUARDS + name in permitted]
