"""Doubts about a run that a person should hear of, such as marks lost to the grader's machine."""

import re
from collections.abc import Iterator

from gradekit.analysis.dependencies import supporting
from gradekit.engine.job import Ending, StepResult
from gradekit.grading.judge.scoring import complains
from gradekit.grading.notebook_run import NotebookRun
from gradekit.model.result import CellResult, Outcome

# Errors that the same code may not meet on the student's own machine.
OUR_SURROUNDINGS = frozenset(
    {"ImportError", "PermissionError", "FileNotFoundError", "URLError", "ConnectionError"}
    | {"gaierror", "UsageError", "CalledProcessError"}
)
_DIFFERS_HERE = {
    "reads the user's name": r"\b(getuser|getlogin|getpwuid|whoami)\b|['\"](\w*_)?USER(NAME)?['\"]",
    "uses %store, which keeps nothing between notebooks here": r"(?m)^\s*%store\s+-r",
    "needs the network, to install or download": r"(?m)^\s*[!%](pip|conda|wget|curl)",
}


def obstacle_in(result: StepResult | None) -> str:
    """The error that stopped a step, if it may be the fault of our surroundings."""
    error = result.error if result else None
    if not error or not OUR_SURROUNDINGS.intersection(error.names):
        return ""
    return f"{error.names[0]}: {error.message.partition(chr(10))[0][:200]}"


def doubts(run: NotebookRun, results: dict[int, CellResult]) -> Iterator[str]:
    if any(result.ending is Ending.SKIPPED for result in run.judged.values()):
        yield "Some of the student's own cells were not run: too many had hit a limit."
    lost = []
    for index in run.tests:
        position = run.cells[index].position
        result, test = results[position], run.plan.tests[position]
        if result.outcome is Outcome.NO_MARK:
            yield f"{result.grade_id} has no mark: the solution fails it too ({test.cannot_run})."
        elif result.outcome is Outcome.PASSED and run.passed(index):
            yield from _about_a_pass(run, index, result.grade_id)
        elif not result.outcome.passed and result.outcome is not Outcome.NOT_ATTEMPTED:
            lost.append(index)
            if refusal := run.judged[index].observed.refusal:
                yield f"{result.grade_id} has no marks, as the submission {refusal}."
    yield from _about_lost_marks(run, lost)


def _about_a_pass(run: NotebookRun, index: int, name: str) -> Iterator[str]:
    result, test = run.judged[index], run.plan.tests[run.cells[index].position]
    is_tests_own_text = not test.inside_because or "stderr" in run.cells[index].source
    if is_tests_own_text and complains(result) and not test.usually_complains:
        yield f"{name} has its marks, but printed what may be a complaint."
    if result.observed.empty_results > test.usual_empty_results:
        yield f"{name} has its marks, but the answer gave an empty result, which may pass anything."


def _about_lost_marks(run: NotebookRun, lost: list[int]) -> Iterator[str]:
    if not lost:
        return
    sources = [cell.source if run.plan.runs(cell) else "" for cell in run.cells]
    # A cell that stopped early may have been about to define anything.
    stopped = [i for i in run.shown if i < max(lost) and run.plan.role(run.cells[i]) is None]
    for index in sorted(supporting(sources, [*lost, *stopped])):
        cell = run.cells[index]
        if run.plan.test(cell) and index not in lost:
            continue
        if obstacle := obstacle_in(run.shown.get(index)) or obstacle_in(run.judged.get(index)):
            yield f"Marks may have been lost to the grader's surroundings ({obstacle})."
        for cause, pattern in _DIFFERS_HERE.items():
            is_given = not run.plan.is_students(cell) and "network" in cause
            if not is_given and re.search(pattern, cell.source):
                yield f"Marks may have been lost because the notebook {cause}."
