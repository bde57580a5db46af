"""Doubts about a run that a person should hear of, such as marks lost to the grader's machine."""

import re
from collections.abc import Collection, Iterator

from gradekit.analysis.dependencies import supporting
from gradekit.engine.job import Ending, Error, StepResult
from gradekit.grading.judge.scoring import complains, says_otherwise
from gradekit.grading.judge.tricks import tricks_in
from gradekit.grading.notebook_run import NotebookRun
from gradekit.model.result import CellResult, Outcome

# Errors that the same code may not meet on the student's own machine.
OUR_SURROUNDINGS = frozenset(
    {"ImportError", "PermissionError", "FileNotFoundError", "URLError", "ConnectionError"}
    | {"gaierror", "UsageError", "CalledProcessError", "TclError"}
)
_OLDER_LIBRARY = re.compile(
    r"was removed in|was a deprecated alias|'(DataFrame|Series)' object has no attribute "
    r"'(append|iteritems|applymap)'|is no longer supported|'seaborn[\w-]*' is not a valid"
    r"|^module '\S+' has no attribute '(trapz|cumtrapz|simps|in1d|get_cmap)'"
    r"|keyword argument '(delim_whitespace|squared|normed|multi_class)'|fillna\(\) got an unexp"
)
_ON_ANY_MACHINE = frozenset({"AssertionError", "NameError", "SyntaxError", "NotImplementedError"})
_MANY_MESSAGES = 5_000
_DIFFERS_HERE = {
    "reads the user's name": r"\b(getuser|getlogin|getpwuid|whoami|expanduser|Path\.home)\b"
    r"|['\"](\w*_)?(USER(NAME)?|LOGNAME)['\"]|\$\{?(\w*_)?USER\b",
    "reads the machine's settings": r"\b(getenv|gethostname|environ(\.get|\[[^]]*\](?! *=)))",
    "uses %store, which keeps nothing between notebooks here": r"(?m)^\s*%store\s+-r",
    "needs the network, to install or download": r"(?m)^\s*[!%](pip|conda|wget|curl)",
}


def obstacle_in(result: StepResult | None) -> str:
    """The error that stopped a step, if it may be the fault of our surroundings."""
    error = result.error if result else None
    if not error:
        return ""
    is_ours = OUR_SURROUNDINGS.intersection(error.names) or _OLDER_LIBRARY.search(error.message)
    return in_brief(error) if is_ours else ""


def in_brief(error: Error) -> str:
    return f"{error.names[0]}: {error.message.partition(chr(10))[0][:200]}"


def doubts(
    run: NotebookRun, results: dict[int, CellResult], ran_cleanly: Collection[str]
) -> Iterator[str]:
    """`ran_cleanly` is the code that gave no error in the notebook as it was saved."""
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
            yield from _about_a_failure(run, index, result.grade_id)
    yield from _about_lost_marks(run, lost, ran_cleanly)
    if lost or any(test.inside_because for test in run.plan.tests.values()):
        yield from tricks_in(run)


def _about_a_failure(run: NotebookRun, index: int, name: str) -> Iterator[str]:
    """Where the line between the judge and the student's process may be to blame."""
    result = run.judged[index]
    observed = result.observed
    if observed.refusal:
        yield f"{name} has no marks, as the submission {observed.refusal}."
    elif observed.broken:
        yield f"{name} has no marks, as the answer gave a value that the test could not be sent."
    elif observed.own_kind:
        yield f"{name} failed on a value of an unusual class, which may pass in a notebook."
    elif result.ending is Ending.TIME and observed.messages > _MANY_MESSAGES:
        yield (
            f"{name} ran out of time in many calls between the test and the answer, "
            "which are slower here than in a notebook."
        )
    elif not observed.differing and _passes_in_the_notebook(run, index):
        yield f"{name} failed in the judge, at a line that passes in the student's notebook."


def _passes_in_the_notebook(run: NotebookRun, index: int) -> bool:
    """The visible part of a failed test is run again for the student's page, in one process."""
    error, shown = run.judged[index].error, run.shown.get(index)
    if not (error and error.frames and shown and shown.ending is Ending.OK):
        return False
    key, line = error.frames[0]
    hidden_from = run.plan.tests[run.cells[index].position].hidden_from
    return key == index and (hidden_from is None or line < hidden_from)


def _about_a_pass(run: NotebookRun, index: int, name: str) -> Iterator[str]:
    result, test = run.judged[index], run.plan.tests[run.cells[index].position]
    is_tests_own_text = not test.inside_because or "stderr" in run.cells[index].source
    is_complaint = complains(result) and not test.usually_complains
    if not test.inside_because:
        is_complaint |= says_otherwise(result, test)
    if is_tests_own_text and is_complaint:
        yield f"{name} has its marks, but printed what may be a complaint."
    if result.observed.empty_results > test.usual_empty_results:
        yield f"{name} has its marks, but the answer gave an empty result, which may pass anything."


def _about_lost_marks(
    run: NotebookRun, lost: list[int], ran_cleanly: Collection[str]
) -> Iterator[str]:
    if not lost:
        return
    sources = [cell.source if run.plan.runs(cell) else "" for cell in run.cells]
    # A cell that stopped early may have been about to define anything.
    stopped = [i for i in run.shown if i < max(lost) and run.plan.role(run.cells[i]) is None]
    for index in sorted(supporting(sources, [*lost, *stopped])):
        cell = run.cells[index]
        if run.plan.test(cell) and index not in lost:
            continue
        error = run.shown[index].error if index in run.shown else None
        worked_at_home = run.plan.visible_source(cell) in ran_cleanly
        if obstacle := obstacle_in(run.shown.get(index)) or obstacle_in(run.judged.get(index)):
            yield f"Marks may have been lost to the grader's surroundings ({obstacle})."
        elif error and worked_at_home and _ON_ANY_MACHINE.isdisjoint(error.names):
            yield (
                "Marks may have been lost to the grader's surroundings: a cell that ran in the "
                f"student's notebook stops here ({in_brief(error)})."
            )
        for cause, pattern in _DIFFERS_HERE.items():
            is_given = run.plan.is_given(cell) and "user's" not in cause
            if not is_given and re.search(pattern, cell.source):
                yield f"Marks may have been lost because the notebook {cause}."
