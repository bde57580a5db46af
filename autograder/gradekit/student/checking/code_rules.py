"""Checks of how an answer is written: with no loop, without one function, or with another."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable

from gradekit.student.checking.answer_code import USUAL_ALIASES, AnswerCode
from gradekit.student.checking.verdict import (
    HAS_LOOP,
    LACKS_REQUIRED,
    NO_CODE,
    USES_FORBIDDEN,
    Mismatch,
    begin,
    conclude,
    current_judge,
    current_shell,
)

_LOOP_STATEMENTS = {
    ast.For: "a `for` loop",
    ast.AsyncFor: "a `for` loop",
    ast.While: "a `while` loop",
    ast.comprehension: "a comprehension (a `for` inside brackets), which is a loop",
}
_LOOP_FUNCTIONS = (
    "builtins.map", "builtins.filter", "functools.reduce", "itertools.starmap",
    "numpy.vectorize", "numpy.frompyfunc", "numpy.apply_along_axis",
)  # fmt: skip
_HIDING_FUNCTIONS = ("builtins.eval", "builtins.exec", "builtins.__import__", "importlib")


def check_no_loop(name: str, goal: str = "", *, hint: str = "") -> None:
    """Raise CheckFailed if the code of the function or variable with this name has a loop."""

    def broken(code: AnswerCode) -> Mismatch | None:
        loops = [_LOOP_STATEMENTS[type(n)] for n in code.nodes if type(n) in _LOOP_STATEMENTS]
        for function in _used(code, _LOOP_FUNCTIONS, methods=False):
            loops.append(f"`{function.rpartition('.')[2]}`, which runs a Python loop for you")
        if loops:
            return Mismatch(HAS_LOOP, f"Your code for `{name}` uses {loops[0]}.")
        return _unreadable(name, code)

    _check_code(name, goal or f"`{name}` has no loop", hint, broken)


def check_avoids(name: str, *forbidden: str, goal: str = "", hint: str = "") -> None:
    """Raise CheckFailed if that code uses any of these, such as "np.polyfit" or "scipy"."""

    def broken(code: AnswerCode) -> Mismatch | None:
        if used := _used(code, forbidden):
            text = f"Your code for `{name}` uses `{used[0]}`, which this task does not allow."
            return Mismatch(USES_FORBIDDEN, text)
        return _unreadable(name, code)

    _check_code(name, goal or f"`{name}` does not use {_either(forbidden)}", hint, broken)


def check_uses(name: str, *required: str, goal: str = "", hint: str = "") -> None:
    """Raise CheckFailed unless that code uses at least one of these."""

    def broken(code: AnswerCode) -> Mismatch | None:
        text = f"Your code for `{name}` does not use {_either(required)}."
        return None if _used(code, required) else Mismatch(LACKS_REQUIRED, text)

    _check_code(name, goal or f"`{name}` uses {_either(required)}", hint, broken)


def _either(names: tuple[str, ...]) -> str:
    return " or ".join(f"`{name}`" for name in names)


def _check_code(
    name: str, goal: str, hint: str, broken: Callable[[AnswerCode], Mismatch | None]
) -> None:
    if not isinstance(name, str):
        raise TypeError('Give the name of the answer in quotes, as in check_no_loop("mean").')
    begin(goal, hint)
    code = AnswerCode(name, _cells_so_far())
    missing = Mismatch(NO_CODE, f"We found no code for `{name}`. Write it, and run its cell.")
    conclude(goal, missing if all(map(_is_stub, code.own)) else broken(code), hint)


def _cells_so_far() -> list[str]:
    if (judge := current_judge()) is not None:
        return list(judge.student_code())
    if shell := current_shell():
        return list(shell.history_manager.input_hist_raw)
    return [inspect.getsource(sys.modules["__main__"])]


def _is_stub(node: ast.stmt) -> bool:
    """A function that is still as it was released."""
    return isinstance(node, ast.FunctionDef) and all(
        isinstance(line, (ast.Raise, ast.Pass))
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        for line in node.body
    )


def _unreadable(name: str, code: AnswerCode) -> Mismatch | None:
    if not (used := _used(code, _HIDING_FUNCTIONS, methods=False)):
        return None
    function = used[0].rpartition(".")[2]
    text = (
        f"Your code for `{name}` uses `{function}`, so we cannot tell what it runs. Write it out."
    )
    return Mismatch(USES_FORBIDDEN, text)


def _used(code: AnswerCode, targets: tuple[str, ...], methods: bool = True) -> list[str]:
    """Those of the targets that the code refers to. `x.mean` counts as `np.mean` if `methods`."""
    if not targets or not all(isinstance(target, str) for target in targets):
        raise TypeError('Name each function in quotes, as in check_avoids("fit", "np.polyfit").')
    references = code.references()
    return [t for t in targets if any(_refers_to(code, ref, t, methods) for ref in references)]


def _refers_to(code: AnswerCode, reference: str, target: str, methods: bool) -> bool:
    first, dot, rest = target.partition(".")
    wanted, found = (USUAL_ALIASES.get(first, first) + dot + rest).split("."), reference.split(".")
    if found[: len(wanted)] == wanted:
        return True
    if found[-1] != wanted[-1]:
        return False
    if len(wanted) == 1 or found[0] == wanted[0]:  # a library may offer it in several modules
        return True
    if found[-1] in code.defined:
        return False
    if len(found) == 1:
        return wanted[0] == "builtins"
    return methods and wanted[0] != "builtins" and not code.is_library(found[0])
