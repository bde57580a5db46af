"""The executed notebook for autograded/, in the form that nbgrader's formgrader opens.

A test has the judge's outputs, for staff. Every other cell has those that the student may see.
"""

from gradekit.engine.job import StepResult
from gradekit.grading.explain.messages import stopped_because
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.repair.placed import Placed
from gradekit.model.assignment import Role
from gradekit.model.ipynb import Json, mapping, text, write_notebook
from gradekit.model.result import CellResult


def executed_notebook(run: NotebookRun, results: dict[int, CellResult]) -> bytes:
    cells, count = [], 0
    for index, placed in enumerate(run.cells):
        ours = {} if placed.own else run.plan.notebook.cells[placed.position].metadata
        about = {"position": placed.position, "own": placed.own, "blank": placed.blank}
        cell: Json = {
            "cell_type": placed.cell_type,
            "id": f"cell-{index}",
            "metadata": {**ours, "gradekit": about},
            "source": placed.source,
        }
        if placed.is_code:
            count += 1
            result = results[placed.position] if run.plan.role(placed) is Role.TEST else None
            step = (run.judged if result else run.shown).get(index)
            cell |= {
                "execution_count": count,
                "outputs": _outputs(run, step, result) if step else [],
            }
        elif placed.attachments:
            cell["attachments"] = _images(placed)
        cells.append(cell)
    return write_notebook(cells, run.plan.notebook.metadata)


def _outputs(run: NotebookRun, step: StepResult, result: CellResult | None) -> list[Json]:
    if result and result.outcome.passed:
        note = {"output_type": "stream", "name": "stdout", "text": result.message}
        return [*step.outputs, note] if result.message else step.outputs
    lines = [result.goal, result.message, result.hint] if result else []
    name, message = "TestFailed", result.message if result else ""
    if not step.finished:
        name, message = "Stopped", f"This cell {stopped_because(step, run.limits)}."
        lines.append(message)
    elif step.error:
        name, message = step.error.names[0], step.error.message
        lines += [*run.students_lines(step.error), f"{name}: {message}" if message else name]
    if not any(lines):
        return step.outputs
    error = {"ename": name, "evalue": message, "traceback": [line for line in lines if line]}
    return [*step.outputs, {"output_type": "error", **error}]


def _images(placed: Placed) -> Json:
    return {
        name: {
            mime: text(data if isinstance(data, str) else "".join(map(str, data)))
            for mime, data in mapping(bundle).items()
            if mime.startswith("image/") and isinstance(data, (str, list))
        }
        for name, bundle in placed.attachments.items()
    }
