"""Say what went wrong in a test, in words that give nothing hidden away."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gradekit.analysis.syntax import without_leading_blanks
from gradekit.engine.guest.guards import EQUALS_EVERYTHING
from gradekit.engine.job import Ending, Error, Limits, Ran
from gradekit.grading import judge
from gradekit.grading.plan import NotebookPlan, TestPlan
from gradekit.grading.repair.rebuild import Placed
from gradekit.model.assignment import Question, Role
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
_TITLE = re.compile(r"""\s*(?:#+|"{3}|'{3})[ \t]*([^\n"']{3,200})""")


def stopped_because(ran: Ran, limits: Limits) -> str:
    """Completes a sentence about a cell that did not end by itself."""
    return {
        Ending.TIME: f"ran out of time (the limit is {limits.wall_seconds:g} s for a cell)",
        Ending.MEMORY: f"ran out of memory (the limit is {limits.memory_mb} MB)",
        Ending.OUTPUT: f"was stopped for printing more than {limits.output_mb} MB of output",
        Ending.DISK: f"was stopped for writing too many files, or {limits.disk_mb} MB, to disk",
        Ending.PROCESSES: f"was stopped for starting over {limits.processes} processes or threads",
        Ending.CRASH: "crashed Python" + (f" ({ran.cause})" if ran.cause else ""),
        Ending.SKIPPED: "was not run, because too many added cells had hit a limit",
    }[ran.ending]


@dataclass
class Run:
    """One run of a rebuilt notebook."""

    plan: NotebookPlan
    limits: Limits
    cells: Sequence[Placed]
    outcomes: dict[int, Ran]  # by index in `cells`
    discreet: bool = False  # the student's code may have read hidden tests, so quote none of it

    def result(self, index: int) -> CellResult:
        notebook, position = self.plan.notebook, self.cells[index].position
        cell, test, ran = notebook.cells[position], self.plan.tests[position], self.outcomes[index]
        result = CellResult(notebook.name, cell.grade_id, Outcome.FAILED, cell.points, 0.0)
        wrong = judge.mismatches(test, ran)
        unknown = bool(test.cannot_run) and test.is_sealed
        if not wrong and not unknown and judge.ran_through(test, ran):
            result.score = judge.score_of(test, cell.points, ran)
            if result.score == cell.points:
                result.outcome = Outcome.PASSED
            else:
                result.message = f"The test awarded {result.score:g} of {cell.points:g}."
            return result
        question = notebook.question_at(position)
        if question and self._not_attempted(question, ran):
            result.outcome, result.message = Outcome.NOT_ATTEMPTED, "Not attempted."
        elif test.cannot_run:
            result.outcome, result.score = Outcome.NO_MARK, None
            result.message = "This test could not be run, through no fault of yours."
        else:
            title = _TITLE.match(cell.released)
            result.goal = title[1].strip() if title else ""
            self._explain(result, test, ran, wrong, question)
        return result

    def passed(self, index: int) -> bool:
        return self.result(index).outcome is Outcome.PASSED

    def answers_to(self, question: Question) -> list[int]:
        return [
            index
            for index, cell in enumerate(self.cells)
            if cell.position in question.span and self.plan.role(cell) is Role.ANSWER
        ]

    def students_lines(self, error: Error) -> list[str]:
        """Where an error arose, quoted from the notebook and not from what the process sent."""
        found = []
        for key, number in error.frames:
            if 0 <= key < len(self.cells) and self.plan.is_students(self.cells[key]):
                found.append(f"line {number}: {_line(self.cells[key].source, number)}")
        return list(dict.fromkeys(found))

    def _not_attempted(self, question: Question, ran: Ran) -> bool:
        answers = self.answers_to(question)
        if answers and all(self.cells[index].blank for index in answers):
            return True
        stub = ran.error if ran.error and ran.error.names[0] == "NotImplementedError" else None
        return stub is not None and bool(stub.frames) and stub.frames[-1][0] in answers

    def _explain(
        self,
        result: CellResult,
        test: TestPlan,
        ran: Ran,
        wrong: list[judge.Wrong],
        question: Question | None,
    ) -> None:
        answers = [self.outcomes.get(i) for i in self.answers_to(question)] if question else []
        broken = next((a for a in answers if a and a.ending is not Ending.OK), None)
        pending = test.checks[len(ran.values)] if len(ran.values) < len(test.checks) else None
        if any(trick.endswith(EQUALS_EVERYTHING) for trick in judge.tricks(test, ran)):
            result.message = f"Your answer is {EQUALS_EVERYTHING}, which earns no marks."
        elif not ran.finished:
            self._explain_limit(result, "Your code", ran)
        elif broken and broken.ending is not Ending.ERROR:
            self._explain_limit(result, "Your answer cell", broken)
        elif wrong:
            first = wrong[0]
            result.goal = first.check.want.goal
            result.message = (
                first.how.summary if first.check.hidden or self.discreet else first.how.detail
            )
            result.hint = first.check.want.hint or (_HIDDEN_HINT if first.check.hidden else "")
        elif broken and broken.error and (not ran.error or "NameError" in ran.error.names):
            self._explain_error(
                result, "Your answer cell stopped with", broken.error, self.discreet
            )
        elif ran.error:
            hidden = pending.hidden if pending else self._in_hidden_part(test, ran.error)
            self._explain_test_error(result, test, ran.error, hidden)
            result.goal = pending.want.goal if pending else result.goal
        elif judge.tricks(test, ran):
            result.message = "Your code replaced a function that the test compares with."
        else:
            result.message = "The test did not run all its checks."

        known = [w.mistake for w in wrong if w.mistake]
        if pending and ran.error:
            raised = [{"kind": "raises", "name": name} for name in ran.error.names]
            known += filter(None, map(pending.want.recognise, raised))
            result.hint = result.hint or pending.want.hint
        if known and result.outcome is Outcome.FAILED:
            result.hint, result.recognised = known[0], True

    def _explain_limit(self, result: CellResult, subject: str, ran: Ran) -> None:
        result.outcome = _OUTCOMES.get(ran.ending, Outcome.FAILED)
        result.message = f"{subject} {stopped_because(ran, self.limits)}."
        result.hint = _LIMIT_HINTS.get(ran.ending, "")

    def _explain_test_error(
        self, result: CellResult, test: TestPlan, error: Error, hidden: bool
    ) -> None:
        if "AssertionError" not in error.names or self.students_lines(error):
            subject = "A hidden test" if hidden else "The test"
            self._explain_error(result, f"{subject} stopped with", error, hidden or self.discreet)
            if not test.is_sealed:
                result.hint = result.hint or (_HIDDEN_HINT if hidden else _VISIBLE_HINT)
        elif hidden:
            result.message, result.hint = "A hidden test found a wrong result.", _HIDDEN_HINT
        else:
            lines = ["The test found a wrong result."]
            if error.frames and not test.is_sealed:
                lines.append(_line(test.seal.sent, min(error.frames[0][1], self._last_shown(test))))
            lines += [] if self.discreet else [error.message.strip()]
            result.message, result.hint = "\n".join(filter(None, lines)), _VISIBLE_HINT

    def _explain_error(self, result: CellResult, opening: str, error: Error, terse: bool) -> None:
        name, message = error.names[0], error.message.strip()
        if terse:
            name = next((n for n in error.names if hasattr(builtins, n)), "an error")
            missing = _MISSING_NAME.fullmatch(message)
            visible = (c.source for c in self.cells if self.plan.is_students(c))
            message = message if missing and any(missing[1] in s for s in visible) else ""
        where = [f"In your code, {line}" for line in self.students_lines(error)[-1:]]
        result.message = "\n".join(
            [f"{opening} {name}{': ' + message if message else '.'}", *where]
        )
        result.hint = next((_ERROR_HINTS[n] for n in error.names if n in _ERROR_HINTS), "")

    def _in_hidden_part(self, test: TestPlan, error: Error) -> bool:
        """When in doubt, it is."""
        in_tests = [
            (self.plan.tests[self.cells[key].position], line)
            for key, line in error.frames
            if 0 <= key < len(self.cells) and self.plan.role(self.cells[key]) is Role.TEST
        ]
        if test.is_sealed or not in_tests or in_tests[0][0] is not test:
            return test.hidden_from is not None
        return any(line > self._last_shown(other) for other, line in in_tests)

    @staticmethod
    def _last_shown(test: TestPlan) -> int:
        return test.hidden_from - 1 if test.hidden_from else test.seal.sent.count("\n") + 1


def _line(source: str, number: int) -> str:
    lines = without_leading_blanks(source).split("\n")
    return lines[number - 1].strip()[:200] if 0 < number <= len(lines) else ""
