"""Signs that a submission was worked with numbers other than the student's own."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gradekit.analysis.dependencies import supporting
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.repair.placed import as_written
from gradekit.model.assignment import Question, Role
from gradekit.model.result import CellResult, Outcome
from gradekit.student.notebook_text import claimed_id, same_student

_DRAWS = re.compile(r"\bvariant(_rng)?\(")


def others_numbers(run: NotebookRun, results: dict[int, CellResult], student: str) -> Iterator[str]:
    claimed = claimed_id(cell.source for cell in run.cells if cell.is_code)
    if not same_student(claimed, student):
        whose = f"the numbers of {claimed!r}" if claimed else "the example numbers"
        yield f"The notebook was worked with {whose}, and was graded with the student's own."
        return
    solved = replace(run, cells=as_written(run.plan.notebook, solved=True))
    for question in run.plan.notebook.questions:
        failed = any(p in results and results[p].outcome is Outcome.FAILED for p in question.span)
        if failed and _uses_a_draw(solved, question) and not _uses_a_draw(run, question):
            yield (
                f"{question.title} is wrong, and does not use the numbers that were drawn for this "
                "student. It may have been worked from someone else's."
            )


def _uses_a_draw(run: NotebookRun, question: Question) -> bool:
    sources = [cell.source if run.plan.runs(cell) else "" for cell in run.cells]
    answers = run.cells_of(question, Role.ANSWER)
    return any(_DRAWS.search(sources[index]) for index in supporting(sources, answers))
