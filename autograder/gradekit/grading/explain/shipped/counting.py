"""Bound what code may do by counting its steps, so that a search is the same on every machine."""

import ast
import builtins
import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any

MOST_STEPS = 100_000  # after which a call counts as endless
_CALLS_IN_A_STEP, _ITEMS_IN_A_CALL = 10, 150
_MOST_BITS, _MOST_ITEMS, _DEEPEST = 200_000, 1_000_000, 12
_ARRAYS = ("ndarray", "Series", "DataFrame")
_MAY_BE_A_HUGE_POWER = re.compile(r"\*\* (?![\d.]{1,3}(?![\d.e]| \*\*))")
_BUILT_ON_NUMPY = {"np", "numpy", "pd", "plt"}
_FITTERS = ("sklearn", "scipy.optimize", "statsmodels")


class TooManySteps(BaseException):
    """No `except Exception` of the student's catches it."""


class Steps:
    lines = 0  # of the notebook's own code
    calls = 0  # of any Python function, with some more for the work on large arrays
    outermost: Any = None  # the first frame of the notebook's code since a limit was set
    has_fitted = False
    reached: set[tuple[str, int]] | None = None

    @classmethod
    def taken(cls) -> int:
        return cls.lines + cls.calls // _CALLS_IN_A_STEP

    @classmethod
    def work(cls) -> int:
        """Roughly in microseconds."""
        return cls.lines + 3 * cls.calls


def notebook() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def locals_of(frame: Any) -> dict[str, Any]:
    """For a cell, they are the names that it mentions."""
    if (names := frame.f_locals) is frame.f_globals:
        return {name: names[name] for name in frame.f_code.co_names if name in names}
    return dict(names)


def limit_steps(most: int = MOST_STEPS, *, notes_fits: bool = False) -> None:
    namespace, last = notebook(), Steps.taken() + most
    Steps.outermost = None

    def count(frame: Any, event: str, result: Any) -> Any:
        Steps.lines += 1
        if Steps.reached is not None:
            Steps.reached.add((frame.f_code.co_filename, frame.f_lineno))
        if event == "return":
            held = (*locals_of(frame).values(), result)
            arrays = (value for value in held if type(value).__name__ in _ARRAYS)
            Steps.calls += sum(array.size for array in arrays) // _ITEMS_IN_A_CALL
        elif Steps.lines + Steps.calls // _CALLS_IN_A_STEP > last or _is_out_of_hand(frame):
            raise TooManySteps
        return count

    def enter(frame: Any, event: str, _: object) -> Any:
        Steps.calls += 1
        if frame.f_globals is namespace:
            Steps.outermost = Steps.outermost or frame
            return count
        if notes_fits and frame.f_globals.get("__name__", "").startswith(_FITTERS):
            Steps.has_fitted = True
        return None

    sys.settrace(enter)


def compiled(code: str, filename: str) -> Any:
    """An edit can turn `3 * 10**8` into a power that is one step, and yet takes hours."""
    if not _MAY_BE_A_HUGE_POWER.search(code):
        return compile(code, filename, "exec")
    vars(builtins)["_gradekit_power"] = _power
    tree = ast.fix_missing_locations(_CheckedPowers().visit(ast.parse(code)))
    return compile(tree, filename, "exec")


class _CheckedPowers(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        checked = ast.Call(ast.Name("_gradekit_power", ast.Load()), [node.left, node.right], [])
        return ast.copy_location(checked, node)


def _power(base: Any, exponent: Any) -> Any:
    are_whole = isinstance(base, int) and isinstance(exponent, int)
    if are_whole and (base.bit_length() - 1) * exponent > _MOST_BITS:
        raise TooManySteps
    return base**exponent


def _is_out_of_hand(frame: Any) -> bool:
    """Whether its next step alone could take for ever."""
    has_arrays = frame.f_globals.keys() & _BUILT_ON_NUMPY
    if has_arrays and any(map(_holds_itself, locals_of(frame).values())):
        return True
    return Steps.lines % 8 == 0 and _is_overgrown(frame)


def _holds_itself(value: Any) -> bool:
    """NumPy tries every path through such a list, in one step."""
    for _ in range(_DEEPEST):
        if type(value) is not list or not value:
            return False
        value = value[-1]
    return True


def _is_overgrown(frame: Any) -> bool:
    """A value that doubles on each pass of a loop would take for ever in only a few steps."""
    for value in locals_of(frame).values():
        if type(value) is int and value.bit_length() > _MOST_BITS:
            return True
        if type(value) in (list, tuple, str) and len(value) > _MOST_ITEMS:
            return True
    return False


@contextlib.contextmanager
def noting_lines() -> Iterator[set[tuple[str, int]]]:
    """Gathers the file and the number of each line that runs while steps are limited."""
    Steps.reached = reached = set[tuple[str, int]]()
    try:
        yield reached
    finally:
        Steps.reached = None


@contextlib.contextmanager
def steps_limited(most: int = MOST_STEPS, *, notes_fits: bool = False) -> Iterator[None]:
    limit_steps(most, notes_fits=notes_fits)
    try:
        yield
    finally:
        sys.settrace(None)
