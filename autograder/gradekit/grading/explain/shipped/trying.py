"""Try edited versions of an answer. `search` runs in the judge, and the rest beside the student."""

import builtins
import contextlib
import io
import json
import re
import sys
from typing import Any

MOST_STEPS = 100_000  # lines of the student's own code, after which a trial counts as endless
_MOST_ENDLESS = 15
_FAILURE = re.compile(r"^(FAILED \(|Traceback \()", re.MULTILINE)
_before: dict[str, Any] = {}


class TooManySteps(BaseException):
    """No `except Exception` of the student's catches it."""


def limit_steps() -> None:
    """Counting lines, and not seconds, makes the search the same on every machine."""
    steps, namespace = 0, vars(sys.modules["__main__"])

    def count(frame: Any, event: str, _: object) -> Any:
        nonlocal steps
        steps += 1
        if steps > MOST_STEPS:
            raise TooManySteps
        return count

    sys.settrace(lambda frame, *_: count if frame.f_globals is namespace else None)


def run_cells(cells: list[str]) -> None:
    """From the names as they were before the first trial."""
    namespace = vars(sys.modules["__main__"])
    _before.update({} if _before else namespace)
    for name in namespace.keys() - _before.keys():
        del namespace[name]
    namespace.update(_before)
    limit_steps()
    for cell in cells:
        with contextlib.suppress(Exception):
            exec(compile(cell, "<trial>", "exec"), namespace)


def search(trials: list[list[str]], tests: list[tuple[str, str, float]]) -> None:
    """Print the number of the first trial that passes.

    Each test is its statements, its last value if that is its score, and its points.
    """
    judge = vars(builtins)["__gradekit_judge__"]
    compiled = [(compile(code, "<test>", "exec"), score, points) for code, score, points in tests]
    endless = 0
    for number, cells in enumerate(trials):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                judge.beside(run_cells, cells)
                passes = all(_passes(*test) for test in compiled)
        except BaseException as error:
            if type(error).__name__ in ("LineClosed", "KeyboardInterrupt"):
                raise
            endless += type(error).__name__ == "TooManySteps"
            passes = False
        if passes or endless > _MOST_ENDLESS:
            print(json.dumps(number if passes else None))
            return


def _passes(code: Any, score: str, points: float) -> bool:
    namespace = vars(sys.modules["__main__"])
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        exec(code, namespace)
        value = eval(score, namespace) if score else True
    return (value is True or value == points) and not _FAILURE.search(complaints.getvalue())
