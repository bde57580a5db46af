"""Run an answer, and edited versions of it, on the rows of a table. It runs beside the student."""

import contextlib
import copy
import io
import sys
import warnings
from collections.abc import Iterator, Sized
from typing import Any

from gradekit.grading.explain.shipped.values import Row, call, is_plain

MOST_STEPS = 100_000  # lines of the notebook's own code, after which a call counts as endless
_FEWEST_STEPS, _ALL_STEPS = (
    1_500,
    2_000_000,
)  # allowed to one call of an edit, and to a whole search
_MOST_ENDLESS = 2
_EXACTLY = 1e-6
_before: dict[str, Any] = {}


class TooManySteps(BaseException):
    """No `except Exception` of the student's catches it."""


class Steps:
    taken = 0  # lines of the notebook
    calls = 0  # of the libraries' functions

    @classmethod
    def work(cls) -> int:
        return cls.taken + 3 * cls.calls


def limit_steps(most: int = MOST_STEPS) -> None:
    """Counting lines, and not seconds, makes the search the same on every machine."""
    namespace, last = vars(sys.modules["__main__"]), Steps.taken + most

    def count(frame: Any, event: str, _: object) -> Any:
        Steps.taken += 1
        if Steps.taken > last:
            raise TooManySteps
        return count

    def enter(frame: Any, event: str, _: object) -> Any:
        Steps.calls += 1
        return count if frame.f_globals is namespace else None

    sys.settrace(enter)


@contextlib.contextmanager
def steps_limited(most: int = MOST_STEPS) -> Iterator[None]:
    limit_steps(most)
    try:
        yield
    finally:
        sys.settrace(None)


def run_cells(cells: list[str], most_steps: int = MOST_STEPS) -> bool:
    """From the names as they were before the first trial. Returns whether they all ran."""
    namespace = vars(sys.modules["__main__"])
    _before.update({} if _before else namespace)
    for name in namespace.keys() - _before.keys():
        del namespace[name]
    namespace.update(_before)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    codes, all_ran = list[Any](), True
    with contextlib.suppress(SyntaxError):
        codes = [compile(cell, "<trial>", "exec") for cell in cells]
    for name in {name for code in codes for name in code.co_names} & _before.keys():
        if type(_before[name]).__name__ in ("list", "dict", "ndarray", "DataFrame", "Series"):
            namespace[name] = _before[name].copy()  # so that one trial cannot spoil the next
    limit_steps(most_steps)
    for code in codes:
        try:
            exec(code, namespace)
        except (Exception, TooManySteps):
            all_ran = False
            limit_steps(most_steps)
    return all_ran and bool(codes)


def replies(questions: list[tuple[str, Any, list[str]]]) -> list[tuple[Any, str, str]]:
    """For each name and its inputs: the result, the error, and an input that was changed."""
    rows = [Row(name, inputs, None, by_keyword=keywords) for name, inputs, keywords in questions]
    endless = 0
    for row in rows:
        if endless < _MOST_ENDLESS:
            _ask(row, MOST_STEPS, notes_changes=True)
        row.error = row.error if endless < _MOST_ENDLESS else "not asked"
        endless += row.error == TooManySteps.__name__
    return [(row.got, row.error, row.changed) for row in rows]


def _ask(row: Row, most_steps: int, notes_changes: bool = False) -> None:
    row.got, row.error, given = None, "", copy.deepcopy(row.inputs)
    try:
        got = vars(sys.modules["__main__"])[row.name]
        with steps_limited(most_steps):
            got = got if given is None else call(got, given, row.by_keyword)
        row.got, row.error = (got, "") if got is None or is_plain(got) else (None, "not asked")
    except (Exception, TooManySteps, SystemExit) as error:
        row.error = type(error).__name__
    if notes_changes and given and row.inputs:
        row.changed = next((n for n in given if repr(given[n]) != repr(row.inputs[n])), "")


class Sieve:
    """Finds the edits worth putting to the tests, with no message to the judge for each."""

    def __init__(self, original: list[str], table: list[dict[str, Any]], strict_types: bool):
        self._strict_types, rows = strict_types, [Row(**fields) for fields in table]
        with _quietly():
            run_cells(original)
            # An edit may let a loop run over every item, where the original left it early.
            given = (value for row in rows for value in (row.inputs or {}).values())
            items = [len(x) for x in given if isinstance(x, Sized) and getattr(x, "ndim", True)]
            self._most_steps = _FEWEST_STEPS + 5 * (
                Steps.taken % MOST_STEPS + max(items, default=0)
            )
            right = self._learn_from_the_original(rows)
        self._steps_left = _ALL_STEPS
        self._wrong = [row for row in rows if id(row) not in right]
        tested = [row for row in self._wrong if row.is_tested]
        self._required = tested + [row for row in rows if id(row) in right]

    def _learn_from_the_original(self, rows: list[Row]) -> set[int]:
        right, most = set(), 10 * _FEWEST_STEPS
        for row in rows:
            start = Steps.taken
            right |= {id(row)} if self._agrees(row, most) else set()
            if row.error == TooManySteps.__name__:
                most = _FEWEST_STEPS
            elif row.error != "RecursionError":
                self._most_steps = max(self._most_steps, 5 * (Steps.taken - start))
        return right

    def next_promising(self, trials: list[list[str]], start: int) -> tuple[int, bool] | None:
        """A trial that breaks nothing and mends something, and whether it mends everything."""
        last_step = Steps.work() + self._steps_left
        with _quietly():
            for number in range(start, len(trials)):
                self._steps_left = last_step - Steps.work()
                if self._steps_left < 0:
                    break
                if run_cells(trials[number], self._most_steps) and self._breaks_nothing():
                    mended = [self._agrees(row, self._most_steps) for row in self._wrong]
                    if any(mended) or not mended:
                        return number, all(mended)
        return None

    def _breaks_nothing(self) -> bool:
        for place, row in enumerate(self._required):
            if not self._agrees(row, self._most_steps):
                self._required.insert(0, self._required.pop(place))  # it may catch the next too
                return False
        return True

    def _agrees(self, row: Row, most_steps: int) -> bool:
        _ask(row, most_steps)
        return row.agrees(self._strict_types, 1e-4 if row.inputs is not None else _EXACTLY)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


_search: list[Any] = []


def begin_search(trials: list[list[str]], *for_the_sieve: Any) -> None:
    _search[:] = trials, Sieve(*for_the_sieve)


def run_next_promising(start: int) -> tuple[int, bool] | None:
    """Leaves that trial in place, for the judge to test."""
    trials, sieve = _search
    if found := sieve.next_promising(trials, start):
        limit_steps()
    return found  # type: ignore[no-any-return]
