"""Say what went wrong in a test.

Values and error messages come only from the run that met no hidden test. From the other come the
author's words, a line of the student's own code, and words that are written in this file.
"""

import builtins
import hashlib
import re

from gradekit.engine.job import Ending, Error, FailedCheck, Limits, StepResult
from gradekit.grading.judge.scoring import printed, reported_failures
from gradekit.grading.notebook_run import NotebookRun, line_of
from gradekit.model.assignment import Role
from gradekit.model.result import CellResult, Outcome

_OUTCOMES = {
    Ending.TIME: Outcome.TIMED_OUT,
    Ending.MEMORY: Outcome.OUT_OF_MEMORY,
    Ending.CRASH: Outcome.CRASHED,
}
_LIMIT_HINTS = {
    Ending.TIME: "Look for a loop that never ends, or one that NumPy could do in a single step.",
    Ending.MEMORY: "Look for a list that keeps growing, or an array far larger than you meant.",
    Ending.OUTPUT: "Take out any print() that is inside a long loop.",
    Ending.DISK: "Write fewer or smaller files.",
    Ending.PROCESSES: "Start fewer processes or threads.",
    Ending.CRASH: "Take out any call that ends Python, such as os._exit().",
}
_NO_KEYBOARD = (
    "Nobody is there to type during grading: take out input(), and set the value in code."
)
_ERROR_HINTS = {
    "EOFError": _NO_KEYBOARD,
    "StdinNotImplementedError": _NO_KEYBOARD,
    "SystemExit": "Take out the call to exit().",
    "NameError": "Check the spelling, then restart the kernel and run all cells from the top.",
    "SyntaxError": "Python could not read the cell, so none of it ran.",
    "ImportError": "Use only the libraries that the assignment lists.",
    "PermissionError": "Grading has no network, and can use only files in the assignment's folder.",
    "FileNotFoundError": "Use a path inside the assignment's folder, not one on your own computer.",
    "NotImplementedError": "The code that this uses still has a `raise NotImplementedError()`.",
}
_HIDDEN_HINT = "Read the question again, and try other inputs: edge cases and other sizes."
_VISIBLE_HINT = "Run this test in your own notebook, and look at what your code gives."
_MISSING_NAME = re.compile(r"name '(\w+)' is not defined")
_ERROR_LINE = re.compile(r"^\w*(?:Error|Exception)\b.*", re.MULTILINE)
_TITLE = re.compile(r"""\s*(?:#+|"{3}|'{3})[ \t]*([^\n"']{3,200})""")


def stopped_because(result: StepResult, limits: Limits) -> str:
    """Completes a sentence about a cell that did not end by itself."""
    return {
        Ending.TIME: f"ran out of time (the limit is {limits.wall_seconds:g} s for a cell)",
        Ending.MEMORY: f"ran out of memory (the limit is {limits.memory_mb} MB)",
        Ending.OUTPUT: f"was stopped for printing more than {limits.output_mb} MB of output",
        Ending.DISK: f"was stopped for writing too many files, or {limits.disk_mb} MB, to disk",
        Ending.PROCESSES: f"was stopped for starting over {limits.processes} processes or threads",
        Ending.CRASH: "crashed Python" + (f" ({result.cause})" if result.cause else ""),
        Ending.SKIPPED: "was not run, because too many added cells had hit a limit",
    }[result.ending]


def result_of(run: NotebookRun, index: int) -> CellResult:
    """The mark of a test, and why."""
    position, notebook = run.cells[index].position, run.plan.notebook
    cell, score = notebook.cells[position], run.score(index)
    result = CellResult(notebook.name, cell.grade_id, Outcome.FAILED, cell.points, score or 0.0)
    if score == cell.points:
        result.outcome = Outcome.PASSED
        return result
    failure = _Failure(run, index, result)
    if score is not None:
        result.message = f"The test awarded {score:g} of {cell.points:g}."
    elif failure.not_attempted():
        result.outcome, result.message = Outcome.NOT_ATTEMPTED, "Not attempted."
    elif run.plan.tests[position].cannot_run:
        result.outcome, result.score = Outcome.NO_MARK, None
        result.message = "This test could not be run, through no fault of yours."
    else:
        title = _TITLE.match(cell.released)
        result.goal = title[1].strip() if title else ""
        failure.explain()
    result.behaviour = _behaviour(run.judged[index])
    return result


def _behaviour(judged: StepResult) -> str:
    what = judged.ending, judged.error and judged.error.names[0], judged.observed.behaviour
    return hashlib.sha256(ascii(what).encode()).hexdigest()[:12]


class _Failure:
    """Fills in the result of a test that failed."""

    def __init__(self, run: NotebookRun, index: int, result: CellResult) -> None:
        self._run, self._index, self._result = run, index, result
        position = run.cells[index].position
        self._cell, self._test = run.plan.notebook.cells[position], run.plan.tests[position]
        self._judged, self._shown = run.judged[index], run.shown.get(index)
        question = run.plan.notebook.question_at(position)
        self._answers = run.cells_of(question, Role.ANSWER) if question else []

    def not_attempted(self) -> bool:
        if self._answers and all(self._run.cells[index].blank for index in self._answers):
            return True
        error = self._judged.error
        is_stub = error is not None and error.names[0] == "NotImplementedError"
        return bool(error and is_stub and error.frames and error.frames[-1][0] in self._answers)

    def explain(self) -> None:
        judged, error = self._judged, self._judged.error
        outcomes = self._run.shown or self._run.judged
        answers = (outcomes[index] for index in self._answers if index in outcomes)
        broken = next((answer for answer in answers if answer.ending is not Ending.OK), None)
        if judged.observed.refusal:  # the judge's own words
            self._result.message = f"Your answer {judged.observed.refusal}, so it earns no marks."
        elif not judged.finished:
            self._limit("Your code", judged)
        elif broken and not broken.finished:
            self._limit("Your answer cell", broken)
        elif broken and broken.error and (not error or "NameError" in error.names):
            self._error("Your answer cell", broken.error, quotable=bool(self._run.shown))
        elif not self._visible_failure():
            self._hidden_failure()
        if error and not error.check and self._result.outcome is Outcome.FAILED:
            self._add_hint_of_pending_check(error)

    def _visible_failure(self) -> bool:
        """Explain how the test fails in the student's own notebook, if it does."""
        shown, result = self._shown, self._result
        if shown and shown.ending is Ending.OK and self._reports_failure(shown):
            said = _ERROR_LINE.findall(printed(shown))[-1:]
            result.message = "\n".join(["The test reported a failure.", *said])[:500]
            result.hint = _VISIBLE_HINT
            return True
        if not shown or shown.ending is not Ending.ERROR or not (error := shown.error):
            return False
        if error.check:
            self._check(error.check, error.check.detail)
        elif "AssertionError" in error.names and not self._run.students_lines(error):
            numbers = [number for key, number in error.frames if key == self._index]
            quoted = line_of(self._cell.released, numbers[0]) if numbers else ""
            lines = ["The test found a wrong result.", quoted, error.message.strip()]
            result.message, result.hint = "\n".join(filter(None, lines)), _VISIBLE_HINT
        else:
            self._error("The test", error, quotable=True)
            result.hint = result.hint or _VISIBLE_HINT
        return True

    def _hidden_failure(self) -> None:
        error, result = self._judged.error, self._result
        subject = "A hidden test" if self._test.hidden_from and self._run.shown else "The test"
        if error and error.check:
            plan, check = self._run.plan, error.check
            # Beside the student's code, any text of the test could be passed off as a hint.
            words = plan.checks_words if self._test.inside_because else plan.authors_words
            goal, hint = (text if text in words else "" for text in (check.goal, check.hint))
            summary = check.summary if check.summary in words else "Your result is wrong."
            self._check(FailedCheck(goal, hint, check.recognised and bool(hint), "", ""), summary)
        elif error and ("AssertionError" not in error.names or self._run.students_lines(error)):
            self._error(subject, error, quotable=False)
        else:
            result.message = f"{subject} found a wrong result."
        result.hint = result.hint or _HIDDEN_HINT

    def _reports_failure(self, result: StepResult) -> bool:
        return reported_failures(self._cell, result) > self._test.usual_failures

    def _check(self, check: FailedCheck, message: str) -> None:
        result = self._result
        result.goal, result.message = check.goal, message
        result.hint, result.recognised = check.hint, check.recognised

    def _limit(self, subject: str, stopped: StepResult) -> None:
        without_cause = StepResult(stopped.ending)  # an exit code is the student's to choose
        self._result.outcome = _OUTCOMES.get(stopped.ending, Outcome.FAILED)
        self._result.message = f"{subject} {stopped_because(without_cause, self._run.limits)}."
        self._result.hint = _LIMIT_HINTS.get(stopped.ending, "")

    def _error(self, subject: str, error: Error, *, quotable: bool) -> None:
        name, message = error.names[0], error.message.strip()
        if not quotable:
            name = next((n for n in error.names if _is_pythons(n)), "an error")
            missing = _MISSING_NAME.fullmatch(message)
            asked_for = missing and missing[1] in (*self._test.theirs, *self._test.just_set)
            stubs = (cell.released for cell in self._run.plan.notebook.cells)
            message = message if missing and asked_for and _names(missing[1], *stubs) else ""
        where = [f"In your code, {line}" for line in self._run.students_lines(error)[-1:]]
        opening = f"{subject} stopped with {name}{': ' + message if message else '.'}"
        self._result.message = "\n".join([opening, *where])
        self._result.hint = next((_ERROR_HINTS[n] for n in error.names if n in _ERROR_HINTS), "")

    def _add_hint_of_pending_check(self, error: Error) -> None:
        """The answer raised on the way to a check, which the solution's run has shown us."""
        result, begun = self._result, self._judged.observed.checks_begun
        if begun >= len(self._test.checks):
            return
        pending = self._test.checks[begun]
        known = next((pending.raises[name] for name in error.names if name in pending.raises), "")
        general = result.hint in ("", _HIDDEN_HINT, _VISIBLE_HINT)
        result.goal, result.recognised = pending.goal, bool(known)
        result.hint = known or (pending.hint if general else "") or result.hint


def _is_pythons(name: str) -> bool:
    kind = vars(builtins).get(name)
    return isinstance(kind, type) and issubclass(kind, BaseException)


def _names(name: str, *texts: str) -> bool:
    return any(re.search(rf"\b{name}\b", text) for text in texts)
