"""What every kind of check shares: how it begins, and how it says that it passed or failed."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Mapping
from typing import Any

from gradekit.student.checking.plain import Pattern

Mistakes = Mapping[str, Any]  # from a hint to what an answer with that mistake gives

# All that is said of a hidden check, besides its author's words. None quotes either side.
NO_RESULT = "Your result is None. Is a `return` missing?"
WRONG_KIND = "Your result is not the kind of value that the task asks for."
WRONG_VALUE = "Your result has the wrong value."
WRONG_VALUES = "Your result has the wrong values."
WRONG_SHAPE = "Your result has the wrong shape."
WRONG_LENGTH = "Your result has the wrong number of items."
WRONG_ROWS = "Your result has the wrong rows."
WRONG_COLUMNS = "Your result has the wrong columns."
WRONG_KEYS = "Your dictionary has the wrong keys."
INCOMPLETE = "Something that the task asks for is missing from your result."
NO_LABEL = "An axis of your plot has no label."
WRONG_EXPRESSION = "Your expression is not equal to the right one."
NO_UNITS = "Your result has no units."
UNKNOWN_UNITS = "Your result has a unit that the check does not know."
WRONG_DIMENSION = "Your result has the wrong dimensions."
NOT_ROUNDED = "Your result has more significant figures than the task asks for."
TOO_FAR = "Your estimate is further from the true value than chance can explain."
NOT_AN_OPTION = "Your answer is not one of the options."
WRONG_CHOICE = "Your choice is not the right one."
NOT_RAISED = "Your code did not raise the exception that the task asks for."
NO_CODE = "The check could not find your code for this task."
HAS_LOOP = "Your code uses a loop, and the task asks you to do without one."
USES_FORBIDDEN = "Your code uses something that the task asks you to do without."
LACKS_REQUIRED = "Your code does not use what the task asks you to use."

goals_in_cell: list[str] = []  # of the checks begun so far; a notebook empties it for each cell


class Mismatch:
    def __init__(self, summary: str, observed: str) -> None:
        self.summary = summary  # one of the sentences above
        self.observed = observed  # may quote values
        self.place = ""  # where in a container, such as "the column 'age'"

    @property
    def detail(self) -> str:
        return f"Look at {self.place}. {self.observed}" if self.place else self.observed


class CheckFailed(AssertionError):
    goal = hint = summary = detail = ""
    recognised = False  # whether the hint is that of a known mistake

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


def current_judge() -> Any:
    """Under gradekit's grading, tests run in a process apart from the student's. Else None."""
    return getattr(builtins, "__gradekit_judge__", None)


def current_shell() -> Any:
    """IPython's, in a notebook. Else None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def _exception_names(wrong: Any) -> list[str]:
    if isinstance(wrong, Pattern) and wrong.kind == "any_of":
        return [name for item in wrong.items for name in _exception_names(item)]
    return [wrong.__name__] if isinstance(wrong, type) and issubclass(wrong, BaseException) else []


def hints_by_exception(mistakes: Mistakes) -> dict[str, str]:
    """By the name of the exception's class. The first hint for a class counts."""
    listed = reversed(list(mistakes.items()))
    return {name: hint for hint, wrong in listed for name in _exception_names(wrong)}


def begin(goal: str, hint: str, mistakes: Mistakes | None = None) -> None:
    goals_in_cell.append(goal)
    if (judge := current_judge()) is not None:
        judge.begin_check(goal, hint, hints_by_exception(mistakes or {}))


def conclude(goal: str, mismatch: Mismatch | None, hint: str, mistake: str = "") -> None:
    """`mistake` is the hint of a recognised mistake, which takes the place of the general one."""
    if mismatch is None:
        print(f"Passed: {goal or 'check'}")
        return
    hint = mistake or hint
    failure = CheckFailed(f"{goal or 'Check'}: not yet. {mismatch.detail} {hint}".strip())
    failure.goal, failure.hint, failure.recognised = goal, hint, bool(mistake)
    failure.summary, failure.detail = mismatch.summary, mismatch.detail
    raise failure from None


def mistake_where(matches: Callable[[Any], bool], mistakes: Mistakes | None) -> str:
    """The hint of the first mistake whose value matches, or ""."""
    for hint, wrong in (mistakes or {}).items():
        several = isinstance(wrong, Pattern) and wrong.kind == "any_of"
        values = wrong.items if several else [wrong]
        comparable = (v for v in values if v is not None and not isinstance(v, (type, Pattern)))
        if any(map(matches, comparable)):
            return hint
    return ""
