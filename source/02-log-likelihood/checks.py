"""gradekit checks: compare an answer with what was expected, and say what to try.

Keep this file beside your notebook, and leave it as it is. It needs only NumPy.
gradekit joins it together from the modules in `gradekit/student/checking/`.
"""

from __future__ import annotations


# --------------------------------------------------------------------------------------------------
# Parse a notebook's cell without IPython, and without running it.

import ast
import contextlib
import re

_TIMING_MAGIC = r"%time[ \t]+"
_OTHER_MAGIC = r"(?m)^([ \t]*)(?:\w+[ \t]*=[ \t]*)?(?:%%?[A-Za-z]|!(?!=)).*"


def parse_cell(source: str) -> ast.Module:
    """Magics and shell commands are skipped. A cell that cannot run gives an empty tree."""
    for text in (source, re.sub(_OTHER_MAGIC, r"\1pass", re.sub(_TIMING_MAGIC, "", source))):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse(text)
    return ast.Module([], [])


def dotted_name(node: ast.AST) -> str:
    """Such as "np.linalg.solve". It starts with a dot if it is an attribute of some result."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Call) and dotted_name(node.func) == "getattr" and len(node.args) > 1:
        owner, attribute = node.args[:2]
        if isinstance(attribute, ast.Constant):
            return f"{dotted_name(owner)}.{attribute.value!s}"
    return node.id if isinstance(node, ast.Name) else ""


def calls_in(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def names_in(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Those that are read, for `ast.Load`, or assigned, for `ast.Store`."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, context)}


# --------------------------------------------------------------------------------------------------
# Find the code behind one of a notebook's names, and what it refers to under any alias.

import ast
import contextlib
from collections.abc import Iterable, Iterator


_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_MAX_ALIAS_DEPTH = 8
USUAL_ALIASES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot"}


class _Statement:
    def __init__(self, cell: int, node: ast.stmt) -> None:
        self.cell, self.node = cell, node


def _imported(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the full name of what it stands for."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
    elif isinstance(node, ast.Import):
        for alias in node.names:
            root = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (root, root)


def _assigned(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an assignment such as `fit = np.polyfit` makes an alias."""
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            pairs: Iterable[tuple[ast.expr, ast.expr]] = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            for name, value in pairs:
                if isinstance(name, ast.Name) and dotted_name(value):
                    yield name.id, dotted_name(value)


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement sets in its own scope."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, _IMPORTS):
        return {name for name, _ in _imported(node)}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    children = [] if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)
    return {name for child in children for name in _bound(child)}


def _changed(node: ast.AST) -> set[str]:
    """The names whose values it changes in place, as `a[i] = x` and `a.append(x)` do."""
    if isinstance(node, _DEFINITIONS):
        return set()
    owner = None
    if isinstance(node, (ast.Subscript, ast.Attribute)) and isinstance(node.ctx, ast.Store):
        owner = node.value
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        owner = getattr(node.value.func, "value", None)
    own = {owner.id} if isinstance(owner, ast.Name) else set()
    return own.union(*map(_changed, ast.iter_child_nodes(node)))


def _locals(node: ast.AST) -> set[str]:
    """Parameters, and variables that belong to a function or a comprehension."""
    inner = list(ast.walk(node))
    names = {each.arg for each in inner if isinstance(each, ast.arg)}
    for each in inner:
        if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef, ast.comprehension)):
            names |= names_in(each, ast.Store)
    return names.difference(*(each.names for each in inner if isinstance(each, ast.Global)))


def _statements_by_name(cells: Iterable[str]) -> dict[str, list[_Statement]]:
    """Those behind each name's present value. A cell that was run again replaces its old code."""
    behind: dict[str, list[_Statement]] = {}
    for cell, source in enumerate(cells):
        for node in parse_cell(source).body:
            statement = _Statement(cell, node)
            replaces = isinstance(node, (*_DEFINITIONS, *_IMPORTS, ast.Assign, ast.AnnAssign))
            reads = set() if isinstance(node, _DEFINITIONS) else names_in(node, ast.Load)
            for name in _bound(node):
                if replaces and name not in reads and name != "*":
                    behind[name] = []
                behind.setdefault(name, []).append(statement)
            for name in _changed(node) & behind.keys():
                if not isinstance(behind[name][0].node, (*_DEFINITIONS, *_IMPORTS)):
                    behind[name].append(statement)
    return behind


def _is_code(node: ast.stmt) -> bool:
    """A function, a class, an import or an alias, as against data."""
    is_lambda = isinstance(getattr(node, "value", None), ast.Lambda)
    defines = any(isinstance(each, (*_DEFINITIONS, *_IMPORTS)) for each in ast.walk(node))
    return is_lambda or defines or any(_assigned(node))


class AnswerCode:
    """The statements that define a name, with the helpers that they use, in any cell.

    Data are followed only within a cell: how an earlier task made them is not this answer's doing.
    """

    def __init__(self, name: str, cells: Iterable[str]) -> None:
        behind = _statements_by_name(cells)
        self.own = [statement.node for statement in behind.get(name, [])]
        reached = dict.fromkeys([*behind.get(name, []), *behind.get("*", [])])
        pending = list(reached)
        while pending:
            for used in self._used_by(pending.pop(), behind):
                if used not in reached:
                    reached[used] = None
                    pending.append(used)
        self.nodes = [node for statement in reached for node in ast.walk(statement.node)]
        self.defined = {node.name for node in self.nodes if isinstance(node, _DEFINITIONS)}
        self._variables = set().union(*(_locals(statement.node) for statement in reached))
        self._variables -= {dotted_name(node.func) for node in self.nodes if type(node) is ast.Call}
        self._aliases: dict[str, set[str]] = {}
        for node in self.nodes:
            for alias, meaning in (*_imported(node), *_assigned(node)):
                self._aliases.setdefault(alias, set()).add(meaning)

    @staticmethod
    def _used_by(user: _Statement, behind: dict[str, list[_Statement]]) -> Iterator[_Statement]:
        called = {dotted_name(call.func) for call in calls_in(user.node)}
        for name in names_in(user.node, ast.Load) - _locals(user.node):
            for used in behind.get(name, []):
                if used.cell == user.cell or name in called or _is_code(used.node):
                    yield used

    def references(self) -> set[str]:
        """The full name of all that it reads, such as "numpy.polyfit" for `fit`."""
        found = set()
        for node in self.nodes:
            is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
            with contextlib.suppress(RecursionError):
                if is_read and (written := dotted_name(node)):
                    found |= self._meanings(written, _MAX_ALIAS_DEPTH)
        return found

    def _meanings(self, written: str, depth: int) -> set[str]:
        root, dot, rest = written.partition(".")
        aliased = self._aliases.get(root, set()) - {root}
        if aliased and depth:
            return {
                full for name in aliased for full in self._meanings(name + dot + rest, depth - 1)
            }
        if root in self._aliases or root in self.defined:
            return {written}
        if root in self._variables or not root:
            return {dot + rest}
        starred = {star[:-1] + written for star in self._aliases.get("*", ())}
        return {USUAL_ALIASES.get(root, root) + dot + rest, *starred}

    def is_library(self, root: str) -> bool:
        imported = (full for node in self.nodes for _, full in _imported(node))
        return root in {*USUAL_ALIASES.values(), *(full.partition(".")[0] for full in imported)}


# --------------------------------------------------------------------------------------------------
# Copy both sides of a comparison into plain data, so that an answer's `__eq__` is never called.

import math
import numbers
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from decimal import Decimal
from typing import Any

import numpy as np

Plain = Any  # None, bool, int, float, str, or a dict with a "kind"

MAX_DEPTH = 20


class Pattern:
    """Stands for several values, as an expected value or a mistake."""

    def __init__(self, kind: str, items: tuple[object, ...] = ()) -> None:
        self.kind, self.items = kind, items


NOT_FINITE = Pattern("not_finite")  # any result that holds a NaN or an infinity


def any_of(*alternatives: object) -> Pattern:
    """Match a result that matches one of the alternatives."""
    return Pattern("any_of", alternatives)


def includes(*items: object) -> Pattern:
    """Match a list that holds each of the items, in any order, among others."""
    return Pattern("includes", items)


def to_plain(value: Any, depth: int = 0) -> Plain:
    if value is None or isinstance(value, (bool, np.bool_)):
        return None if value is None else bool(value)
    if isinstance(value, str):
        return str.__str__(value)  # an exact str, also from NumPy's or any other subclass
    if depth > MAX_DEPTH:
        return {"kind": "other", "name": "deeply nested value"}
    if isinstance(value, (numbers.Real, Decimal)):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and value.dtype.kind in "iuf":
        value = np.where(value.mask, math.nan, value) if value.mask.any() else value
    if isinstance(value, (np.ndarray, np.datetime64, numbers.Complex)):
        return _plain_array(np.asarray(value), depth)
    if type(value).__name__ == "Pattern":  # by name: a grader has its own copy of this module
        return {"kind": value.kind, "items": _each(value.items, depth)}
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"kind": "raises", "name": value.__name__}
    if isinstance(value, (list, tuple, range, deque, set, frozenset, Mapping, MappingView)):
        return _plain_container(value, depth)
    return _plain_object(value, depth)


def _each(items: Iterable[object], depth: int) -> list[Plain]:
    return [to_plain(item, depth + 1) for item in items]


def _plain_array(array: Any, depth: int) -> Plain:
    if array.dtype == "datetime64[ns]":  # whose entries would become bare integers
        array = array.astype("datetime64[us]")
    if array.dtype.kind not in "biufc":
        return to_plain(array.tolist(), depth + 1)
    if array.ndim == 0 and array.dtype.kind != "c":
        return to_plain(array.item())
    inexact = complex if array.dtype.kind == "c" else float
    dtype = np.int64 if np.can_cast(array.dtype, np.int64) else inexact
    return {"kind": "array", "block": array.astype(dtype)}


def _plain_container(value: Any, depth: int) -> Plain:
    if isinstance(value, Mapping):
        return {"kind": "dict", "keys": _each(value, depth), "items": _each(value.values(), depth)}
    if isinstance(value, (set, frozenset)):
        items = sorted(_each(value, depth), key=lambda item: (shown(item), repr(item)))
        return {"kind": "set", "items": items}
    return {"kind": "list", "items": _each(value, depth)}


def _plain_object(value: Any, depth: int) -> Plain:
    pandas = sys.modules.get("pandas")
    if pandas and value is pandas.NA:
        return math.nan
    if pandas and isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return to_plain(value.to_numpy(), depth + 1)
    if pandas and isinstance(value, pandas.Series):
        index, values = _each([value.index, _column(value)], depth)
        return {"kind": "Series", "index": index, "values": values}
    if pandas and isinstance(value, pandas.DataFrame):
        columns = _each((_column(column) for _, column in value.items()), depth)
        index, keys = to_plain(value.index, depth + 1), _each(value.columns, depth)
        return {"kind": "DataFrame", "index": index, "keys": keys, "items": columns}
    if type(value).__module__.split(".")[0] in ("datetime", "pandas") and np.ndim(value) == 0:
        return str(value)
    return {"kind": "other", "name": type(value).__name__}


def _column(series: Any) -> Any:
    """pandas writes a missing entry as None or as NaN, depending on the column's type."""
    return series.to_numpy(na_value=math.nan) if series.dtype == object else series.to_numpy()


def kind_of(value: Plain) -> str:
    return str(value["kind"]) if isinstance(value, dict) else type(value).__name__


def as_numbers(value: Plain) -> Any:
    """The value as a NumPy array, or None if it is not a rectangular block of numbers."""
    kind = kind_of(value)
    if kind == "int" and value.bit_length() > 63:
        return np.array(math.inf if value.bit_length() > 1023 else value, float)
    if kind in ("bool", "int", "float"):
        return np.array(value, float if kind == "float" else np.int64)
    if kind == "array":
        return value["block"]
    if kind == "Series":
        return as_numbers(value["values"])
    if kind in ("list", "DataFrame"):
        rows = [as_numbers(math.nan if item is None else item) for item in value["items"]]
        if all(row is not None and row.shape == rows[0].shape for row in rows):
            return np.array(rows).T if kind == "DataFrame" else np.array(rows)
    return None


def as_items(value: Plain) -> list[Plain] | None:
    if (kind := kind_of(value)) == "Series":
        return as_items(value["values"])
    if kind == "array" and value["block"].ndim:
        return [to_plain(row) for row in as_numbers(value)]
    return list(value["items"]) if kind == "list" else None


def number_blocks(value: Plain) -> Iterator[Any]:
    if (block := as_numbers(value)) is not None:
        yield block
    elif isinstance(value, dict):
        for item in value.get("items", []):
            yield from number_blocks(item)


def objects_in(value: Plain) -> Iterator[Plain]:
    """The parts that are not plain data, and so cannot be compared."""
    if kind_of(value) == "other":
        yield value
    elif isinstance(value, dict):
        for part in (*value.get("keys", ()), *value.get("items", ())):
            yield from objects_in(part)


_KIND_NAMES = {
    "NoneType": "None", "bool": "True or False", "int": "a single number",
    "float": "a single number", "str": "text", "array": "an array", "list": "a list",
    "includes": "a list", "set": "a set", "dict": "a dictionary", "Series": "a pandas Series",
    "DataFrame": "a pandas DataFrame",
}  # fmt: skip


def kind_in_words(value: Plain) -> str:
    if kind_of(value) == "array" and not value["block"].ndim:
        return "a complex number"
    if kind_of(value) == "other":
        is_function = value["name"] in ("function", "method")
        return "a function" if is_function else f"an object of type {value['name']}"
    return _KIND_NAMES.get(kind_of(value), "an object")


def shown(value: Plain) -> str:
    """The value as a message quotes it, cut short if it is long."""
    if not isinstance(value, dict):
        return f"{value:.8g}" if isinstance(value, float) else repr(value)[:200]
    if value["kind"] in ("array", "Series") and (block := as_numbers(value)) is not None:
        return np.array2string(block, precision=6, threshold=12, separator=", ")
    if (items := value.get("items")) is None:
        return kind_in_words(value)
    return "[" + ", ".join([*map(shown, items[:12]), *["..."] * (len(items) > 12)]) + "]"


# --------------------------------------------------------------------------------------------------
# What every kind of check shares: how it begins, and how it says that it passed or failed.

import builtins
import sys
from collections.abc import Callable, Mapping
from typing import Any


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


# --------------------------------------------------------------------------------------------------
# Checks of how an answer is written: with no loop, without one function, or with another.

import ast
import inspect
import sys
from collections.abc import Callable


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


# --------------------------------------------------------------------------------------------------
# How close two numbers must be. The default follows the size of the expected values.

from collections.abc import Iterable
from typing import Any

import numpy as np


RTOL = 1e-7
MISTAKE_RTOL = 1e-3  # wide enough that a mistake can be written as a rounded literal

# Fractions of the largest expected value.
_AROUND_ZERO = 1e-10  # what a long calculation may leave in place of a zero
_ROUNDED_ZERO = 1e-13  # an expected value below this may itself be a zero, as sin(pi) is
_LAST_DIGITS = 1e-15  # what subtracting two large values leaves in a small one
_TOO_SMALL_FOR_ROUNDING = 1e-17  # below this it is a small quantity in its own right


def _largest(blocks: Iterable[Any]) -> float:
    return max((float(np.abs(b[np.isfinite(b)]).max(initial=0)) for b in blocks), default=0.0)


class Tolerance:
    def __init__(self, rtol: float = RTOL, atol: float | None = None, size: float = 1.0) -> None:
        self.rtol, self.atol = rtol, atol
        self.size = size  # for zeros that have no other value beside them to give a size
        self.exact_integers = rtol <= RTOL and atol is None  # they have no rounding error

    def inside(self, container: Plain) -> Tolerance:
        """A large value elsewhere in a container never loosens the check of a zero."""
        size = _largest(number_blocks(container))
        return Tolerance(self.rtol, self.atol, min(size, 1.0)) if size else self

    def excluding(self, mistakes: Iterable[Plain]) -> Tolerance:
        """Tight enough that no known mistake, however small, is taken for zero."""
        sizes = filter(None, (_largest(number_blocks(mistake)) for mistake in mistakes))
        limit = min(sizes, default=np.inf) * MISTAKE_RTOL / _AROUND_ZERO
        return Tolerance(self.rtol, self.atol, min(self.size, limit))

    def close(self, got: Any, expected: Any) -> Any:
        """Which entries match, of two arrays of one shape."""
        if self.exact_integers and got.dtype == expected.dtype == np.int64:
            return got == expected
        with np.errstate(all="ignore"):
            atol = self._rounding(expected) if self.atol is None else self.atol
            return np.isclose(got, expected, rtol=self.rtol, atol=atol, equal_nan=True)

    def _rounding(self, expected: Any) -> Any:
        largest = _largest([expected]) or self.size
        share = np.abs(expected) / largest
        at_zero = max(_AROUND_ZERO * min(largest, 1.0), _ROUNDED_ZERO * largest)
        noise = largest * np.where(share < _ROUNDED_ZERO, _ROUNDED_ZERO, _LAST_DIGITS)
        elsewhere = np.where(share < _TOO_SMALL_FOR_ROUNDING, 0.0, np.minimum(noise, _AROUND_ZERO))
        return np.where(expected == 0, at_zero, elsewhere)


# --------------------------------------------------------------------------------------------------
# `check`: compare numbers, text, containers, arrays and tables, and say how they differ.

from typing import Any

import numpy as np


_MOST_QUOTED = 12  # entries: of a longer result, only the first wrong one is quoted
_LABEL_RTOL = 1e-13  # row labels such as 0.3 may differ by rounding alone
_AXIS_OF_LABEL = {"'x label'": "x", "'y label'": "y"}  # the keys that `labelled` gives


def check(
    got: object,
    expected: object,
    goal: str = "",
    *,
    mistakes: Mistakes | None = None,
    hint: str = "",
    rtol: float = RTOL,
    atol: float | None = None,
) -> None:
    """Raise CheckFailed unless `got` matches `expected` in type, shape and values.

    goal: what is being checked, such as "works on an array".
    mistakes: {hint: what an answer with that mistake gives, or the exception that it raises}.
    hint: advice for when none of the mistakes is recognised.
    rtol, atol: numbers match within atol + rtol * |expected|. If atol is left out, it allows for
        rounding error, in proportion to the expected values.
    """
    begin(goal, hint, mistakes)
    value, wanted = to_plain(got), _expectable(expected)
    known = {text: to_plain(wrong) for text, wrong in (mistakes or {}).items()}

    def tolerance(relative: float) -> Tolerance:
        return Tolerance(relative, atol).excluding(known.values()).inside(wanted)

    if not (mismatch := _compare(value, wanted, tolerance(rtol))):
        return conclude(goal, None, hint)
    tolerances = map(tolerance, (rtol, max(rtol, MISTAKE_RTOL)))  # the closer match comes first
    made = (text for t in tolerances for text in known if not _compare(value, known[text], t))
    return conclude(goal, mismatch, hint, next(made, ""))


def mismatch_of(
    got: object, expected: object, rtol: float = RTOL, atol: float | None = None
) -> Mismatch | None:
    wanted = _expectable(expected)
    return _compare(to_plain(got), wanted, Tolerance(rtol, atol).inside(wanted))


def _expectable(expected: object) -> Plain:
    for other in objects_in(plain := to_plain(expected)):
        raise TypeError(
            f"check() compares plain data, and cannot expect {kind_in_words(other)}. "
            "Use check_expression for sympy, and check_quantity for pint."
        )
    return plain


def differs(summary: str, got: object, wanted: object) -> Mismatch:
    return Mismatch(summary, f"You gave {got}; we expected {wanted}.")


def wrong_kind(got: Plain, wanted: str) -> Mismatch:
    """`wanted` is in words, such as "a single number"."""
    if got is None:
        return Mismatch(NO_RESULT, f"You gave None; we expected {wanted}. Is a `return` missing?")
    return differs(WRONG_KIND, kind_in_words(got), wanted)


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


def _shape_in_words(block: Any) -> str:
    if block.ndim == 0:
        return "a single number"
    if block.ndim == 1:
        return f"an array of {_counted(len(block), 'number')}, with shape {block.shape}"
    return f"an array with shape {block.shape}"


def _within(place: str, mismatch: Mismatch) -> Mismatch:
    mismatch.place = f"{mismatch.place} in {place}" if mismatch.place else place
    return mismatch


def _compare(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    kind = kind_of(expected)
    if kind == "any_of":
        results = [_compare(got, item, tolerance) for item in expected["items"]]
        return results[0] if all(results) else None
    if kind == "not_finite":
        finite = all(np.isfinite(block).all() for block in number_blocks(got))
        return differs(WRONG_VALUES, shown(got), "NaN or infinity") if finite else None
    if kind in ("bool", "int", "float", "array"):
        return _compare_numbers(got, expected, tolerance)
    if kind == "includes":
        return _compare_included(got, expected, tolerance)
    if kind == "list":
        return _compare_items(got, expected, tolerance)
    if kind_of(got) != kind:
        return wrong_kind(got, kind_in_words(expected))
    if kind in ("Series", "DataFrame"):
        return _compare_tables(got, expected, tolerance)
    if kind == "dict":
        return _compare_by_key(got, expected, tolerance)
    if kind == "set":
        yours, ours = ({**side, "kind": "list"} for side in (got, expected))  # both are sorted
        same = not _compare_items(yours, ours, tolerance)
    else:
        same = kind != "other" and got == expected
    return None if same else differs(WRONG_VALUE, shown(got), shown(expected))


def _compare_numbers(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    if _are_counts([got, expected], tolerance):
        return None if got == expected else differs(WRONG_VALUE, got, expected)
    yours, ours = as_numbers(got), as_numbers(expected)
    if yours is None and ours.ndim and as_items(got) is not None:
        text = "Your result should hold only numbers, in rows of equal length."
        return Mismatch(WRONG_KIND, text)
    if yours is None:
        return wrong_kind(got, kind_in_words(expected))
    if yours.shape != ours.shape:
        return differs(WRONG_SHAPE, _shape_in_words(yours), _shape_in_words(ours))
    return _first_difference(got, expected, tolerance.close(yours, ours))


def _are_counts(values: list[Plain], tolerance: Tolerance) -> bool:
    """Single integers are compared as they are, since they may be too large for an array."""
    return tolerance.exact_integers and all(kind_of(value) == "int" for value in values)


def _first_difference(got: Plain, expected: Plain, close: Any) -> Mismatch | None:
    if close.all():
        return None
    if close.size <= _MOST_QUOTED and shown(got) != shown(expected):
        return differs(WRONG_VALUES if close.ndim else WRONG_VALUE, shown(got), shown(expected))
    first = tuple(int(index) for index in np.argwhere(~close)[0])
    entries = [as_numbers(side)[first].item() for side in (got, expected)]
    yours, ours = (f"{entry:.8g}" for entry in entries)
    if yours == ours:  # the difference lies in later digits
        yours, ours = map(repr, entries)
    if not close.ndim:
        return differs(WRONG_VALUE, yours, ours)
    count = int((~close).sum())
    which = f"the first of {count} that differ" if count > 1 else "the only one that differs"
    return _within(f"the entry {list(first)} ({which})", differs(WRONG_VALUES, yours, ours))


def _compare_items(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    yours, ours = as_items(got), expected["items"]
    if yours is None:
        return wrong_kind(got, f"a list or an array with {_counted(len(ours), 'item')}")
    if len(yours) != len(ours):
        return differs(WRONG_LENGTH, _counted(len(yours), "item"), len(ours))
    if all(isinstance(item, (int, float)) for item in (*yours, *ours)):
        # A list of numbers is one vector, so its entries share a size as an array's do.
        close = tolerance.close(as_numbers(got), as_numbers(expected))
        for position, pair in enumerate(zip(yours, ours, strict=True)):
            if _are_counts(list(pair), tolerance):
                close[position] = pair[0] == pair[1]
        return _first_difference(got, expected, close)
    inside = tolerance.inside(expected)
    for position, wanted in enumerate(ours):
        if wrong := _compare(yours[position], wanted, inside):
            flat = not any(isinstance(item, dict) for item in (*yours, *ours))
            if flat and len(ours) <= _MOST_QUOTED:
                return differs(WRONG_VALUES, shown(got), shown(expected))
            return _within(f"the item [{position}]", wrong)
    return None


def _compare_included(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    if (yours := as_items(got)) is None:
        return wrong_kind(got, "a list or an array")
    for wanted in expected["items"]:
        if all(_compare(item, wanted, tolerance) for item in yours):
            sought = shown(wanted)
            if (xy := as_numbers(wanted)) is not None and xy.ndim == 2 and len(xy) == 2:
                xs, ys = (shown(to_plain(row)) for row in xy)
                sought = f"the points with x = {xs} and y = {ys}"
            return Mismatch(INCOMPLETE, f"We did not find {sought}.")
    return None


def _compare_tables(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    if wrong := _compare(got["index"], expected["index"], Tolerance(_LABEL_RTOL)):
        yours, ours = (len(as_items(side["index"]) or ()) for side in (got, expected))
        if yours != ours:
            return differs(WRONG_ROWS, _counted(yours, "row"), ours)
        wrong.summary = WRONG_ROWS
        return _within("the row labels (the index)", wrong)
    if expected["kind"] == "Series":
        return _compare(got["values"], expected["values"], tolerance)
    return _compare_by_key(got, expected, tolerance)


def _as_key(key: Plain) -> str:
    """To Python, 1, 1.0 and True are one key."""
    return shown(int(key) if isinstance(key, (bool, float)) and key % 1 == 0 else key)


def _compare_by_key(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    is_table = expected["kind"] == "DataFrame"
    yours, ours = ([_as_key(key) for key in side["keys"]] for side in (got, expected))
    if sorted(yours) != sorted(ours):
        summary, what = (WRONG_COLUMNS, "columns") if is_table else (WRONG_KEYS, "keys")
        listed = (
            f"the {what} {', '.join(keys[:30])}" if keys else f"no {what}" for keys in (yours, ours)
        )
        return differs(summary, *listed)
    places, inside = {key: place for place, key in enumerate(yours)}, tolerance.inside(expected)
    for position, key in enumerate(ours):
        item = got["items"][position if yours == ours else places[key]]
        if wrong := _compare(item, expected["items"][position], inside):
            if key in _AXIS_OF_LABEL and item is False:
                axis = _AXIS_OF_LABEL[key]
                return Mismatch(NO_LABEL, f"The {axis} axis of your plot has no label.")
            return _within(f"the column {key}" if is_table else f"the value for {key}", wrong)
    return None


# --------------------------------------------------------------------------------------------------
# Explain an exception that an answer raised before its check could be reached.

import ast
import contextlib
import inspect
import linecache
import traceback
from types import CodeType, FrameType, TracebackType
from typing import Any


def hint_for_exception(error: BaseException) -> str:
    """The hint that the interrupted check lists for this exception in `mistakes=`, or "".

    Python never made that call, so its arguments are read from its source.
    """
    for frame, line in traceback.walk_tb(error.__traceback__):
        for call in _calls_that_may_list_mistakes(frame.f_code):
            if call.lineno <= line <= (call.end_lineno or call.lineno):
                hints = hints_by_exception(_listed_mistakes(call, frame))
                known = [hints[k.__name__] for k in type(error).__mro__ if k.__name__ in hints]
                if known:
                    return known[0]
    return ""


def _calls_that_may_list_mistakes(code: CodeType) -> list[ast.Call]:
    """A function is parsed without the rest of its file, but keeps its line numbers."""
    lines = linecache.getlines(code.co_filename)
    if "mistakes" not in "".join(lines):
        return []
    if code.co_name.isidentifier():  # not a whole cell, nor a lambda
        above = code.co_firstlineno - 1
        function = inspect.getblock(lines[above:])
        opening = "if True:" if "".join(function)[:1].isspace() else ""
        lines = [opening, "\n" * above, *function]
    return calls_in(parse_cell("".join(lines)))


def _listed_mistakes(call: ast.Call, frame: FrameType) -> dict[str, Any]:
    """Entry by entry, since one of them may need the answer that has just failed."""
    parts: list[ast.expr] = []
    for listed in (keyword.value for keyword in call.keywords if keyword.arg == "mistakes"):
        if isinstance(listed, ast.Dict):
            entries = zip(listed.keys, listed.values, strict=True)
            parts += [ast.Dict([key], [value]) for key, value in entries]
        else:
            parts.append(listed)
    mistakes: dict[str, Any] = {}
    for part in parts:
        with contextlib.suppress(Exception):
            mistakes.update(eval(ast.unparse(part), {**frame.f_globals, **frame.f_locals}))
    return mistakes


def from_the_answer(error: BaseException, notebook: dict[str, Any]) -> TracebackType | None:
    """Its traceback from the notebook's first function on, which leaves out the test's code."""
    trace = error.__traceback__
    while trace and (
        trace.tb_frame.f_globals is not notebook or trace.tb_frame.f_code.co_name == "<module>"
    ):
        trace = trace.tb_next
    return trace


# --------------------------------------------------------------------------------------------------
# When two ways of writing a student's id are the same id.

import unicodedata


def comparable_id(student: str) -> str:
    return unicodedata.normalize("NFKC", student).strip().casefold()


# --------------------------------------------------------------------------------------------------
# Draw a question's numbers for each student, the same on every run and every machine.

import hashlib
import os
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np


NO_ID_NOTICE = (
    "These numbers are only an example, and your work will be marked against your own. "
    "Type your student ID in the `set_student_id` cell, then run all the cells again."
)


class _Identity:
    typed = ""
    warned = False  # that numbers were drawn with no id


def set_student_id(student_id: str | int) -> None:
    """Say whose numbers to draw. Grading uses the id of whoever handed the work in instead."""
    _Identity.typed, _Identity.warned = str(student_id).strip(), False
    if student := _current_student():
        print(f"The numbers in this notebook are those of the student with the ID {student}.")


def drew_example_numbers() -> bool:
    return _Identity.warned


def _current_student() -> str:
    if student := os.environ.get("GRADEKIT_STUDENT"):
        return student
    if os.environ.get("NBGRADER_EXECUTION") == "autograde":
        folders = Path.cwd().parts  # stock nbgrader works in autograded/STUDENT/ASSIGNMENT
        if folders[-3:-2] == ("autograded",):
            return folders[-2]
    return _Identity.typed


def _seed(name: str) -> bytes:
    student = _current_student()
    if not student and not _Identity.warned:
        _Identity.warned = True
        print(NO_ID_NOTICE)
    return hashlib.sha256(f"{comparable_id(student)}\0{name}".encode()).digest()


def variant(
    name: str, low: float | Sequence[Any], high: float | None = None, step: float | None = None
) -> Any:
    """This student's value of `name`: a number from low to high, or one item of a list.

    step: by default 1 between whole numbers, else a power of ten that gives 100 to 1,000 steps.
    """
    draw = int.from_bytes(_seed(name), "big")
    if high is None and isinstance(low, (list, tuple, range, np.ndarray)) and len(low):
        return low[draw % len(low)]
    if (
        high is None
        or isinstance(low, Sequence)
        or not low < high
        or (step is not None and step <= 0)
    ):
        raise ValueError(
            f"variant({name!r}, ...) needs a list of values, or a low and a higher limit with a "
            "positive step."
        )
    whole = all(isinstance(n, (int, np.integer)) for n in (low, high, step or 1))
    start, span = Decimal(str(low)), Decimal(str(high)) - Decimal(str(low))
    usual = Decimal(1) if whole else Decimal(10) ** (span.adjusted() - 2)
    stride = Decimal(str(step)) if step else usual
    value = start + stride * (draw % (int(span / stride) + 1))
    return int(value) if whole else float(value)


def variant_rng(name: str) -> np.random.RandomState:
    """This student's random generator. NumPy keeps this kind's numbers the same in each version."""
    return np.random.RandomState(np.frombuffer(_seed(name), "<u4"))


# --------------------------------------------------------------------------------------------------
# In a notebook: friendly errors, a Run All that goes on, and a summary of progress.

import ast
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar


_Function = TypeVar("_Function", bound=Callable[..., object])
_PASSED, _NOT_YET, _NOT_ATTEMPTED, _NOT_RUN = "Passed", "Not yet", "Not attempted", "Not run"

_progress: dict[str, str] = {}  # by the title of each task


def task(title: str) -> Callable[[_Function], _Function]:
    """Mark a function as the visible checks of one task, which `show_progress` then lists."""

    def mark(function: _Function) -> _Function:
        _progress.setdefault(title, _NOT_RUN)
        vars(function)["task_title"] = title
        return function

    return mark


def _is_being_graded() -> bool:
    return os.environ.get("NBGRADER_EXECUTION") == "autograde"


def show_progress() -> None:
    """Print how each task's checks went when they were last run."""
    if _is_being_graded():
        return  # the marks say it better
    passed = list(_progress.values()).count(_PASSED)
    print(f"You have passed {passed} of the {len(_progress)} sets of checks.\n")
    for title, state in _progress.items():
        print(f"  {state:<{len(_NOT_ATTEMPTED)}}  {title}")
    print(
        "\nThis is how each set went when you last ran it, so run all the cells before you submit."
    )
    print("Hidden tests and written answers are marked after that.")
    if drew_example_numbers():
        print(NO_ID_NOTICE)


def watch_notebook() -> None:
    if shell := current_shell():
        watcher = _Watcher(shell)
        shell.events.register("pre_run_cell", watcher.before_cell)
        shell.events.register("post_run_cell", watcher.after_cell)
        shell.set_custom_exc((Exception,), lambda _, *raised, **how: watcher.show(*raised, **how))


class _Watcher:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._source = ""
        self._awaited: set[str] = set()  # variables of cells that stopped at an unanswered task
        self._unanswered = False
        self._shown: BaseException | None = None

    def before_cell(self, info: Any) -> None:
        self._source, self._unanswered, self._shown = info.raw_cell, False, None
        goals_in_cell.clear()

    def show(self, kind: Any, error: Any, trace: Any, tb_offset: Any = None) -> None:
        """Every exception still becomes an error output, which is what graders look for."""
        try:
            if current_judge() is None and (render := self._explanation(error)):
                error._render_traceback_ = render
        finally:
            self._shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
            self._shown = error

    def after_cell(self, result: Any) -> None:
        if result is None or current_judge() is not None:
            return
        titles = [] if _is_being_graded() else self._titles()  # grading shows no progress
        state = _PASSED if result.success else _NOT_ATTEMPTED if self._unanswered else _NOT_YET
        _progress.update(dict.fromkeys(titles, state))
        if result.success and goals_in_cell:
            print("These checks pass. Hidden tests will try other inputs when your work is graded.")
        if self._unanswered:
            self._awaited |= names_in(parse_cell(self._source), ast.Store)
        is_on_show = self._shown is not None and self._shown is result.error_in_exec
        if is_on_show and (titles or self._unanswered) and self._run_by_a_person():
            result.error_in_exec = None  # the kernel then goes on to the cells in its queue

    def _run_by_a_person(self) -> bool:
        """An editor offers the kernel a keyboard. nbclient, and so nbgrader and Otter, do not."""
        request = getattr(self._shell, "parent_header", {}).get("content", {})
        at_keyboard = request.get("allow_stdin") is True and request.get("stop_on_error", True)
        return bool(at_keyboard) and "NBGRADER_EXECUTION" not in os.environ

    def _titles(self) -> list[str]:
        """Of the tasks that the cell checks. A cell of bare checks goes by its first goal."""
        calls = calls_in(parse_cell(self._source))
        called = [(call, self._function(call)) for call in sorted(calls, key=lambda c: c.lineno)]
        if titles := [f.task_title for _, f in called if hasattr(f, "task_title")]:
            return titles
        for call, function in called:
            is_ours = getattr(function, "__module__", "") == __name__
            if is_ours and function.__name__.startswith("check"):
                return [_title_of(call)]
        return [goal or "Check" for goal in goals_in_cell[:1]]

    def _function(self, call: ast.Call) -> Any:
        """What the call calls, if that is a plain function in the notebook or in a module."""
        owner, _, name = dotted_name(call.func).rpartition(".")
        module = self._shell.user_ns.get(owner)
        names = (
            vars(module) if isinstance(module, type(sys)) else {} if owner else self._shell.user_ns
        )
        return names[name] if isinstance(names.get(name), type(task)) else None

    def _explanation(self, error: Exception) -> Callable[[], list[str]] | None:
        """What makes the lines to show in place of the usual traceback, if anything.

        A traceback through a library can take a second to lay out, and grading never asks for it.
        """
        if message := self._unanswered_message(error):
            self._unanswered = True
            return lambda: [message]
        if isinstance(error, CheckFailed) or not self._titles():
            return None
        hint = hint_for_exception(error)
        trace = from_the_answer(error, self._shell.user_global_ns)
        if trace is None and not hint:
            return None
        lay_out = self._shell.InteractiveTB.structured_traceback
        advice = f"Not yet: your code stopped with the error above. {hint}".strip()
        return lambda: [*lay_out(type(error), error, trace, tb_offset=0), advice]

    def _unanswered_message(self, error: Exception) -> str:
        name = traceback.extract_tb(error.__traceback__)[-1].name
        if isinstance(error, NotImplementedError) and not error.args:
            where = "this cell" if name.startswith("<") else f"`{name}`"
            return f"Not attempted yet: put your code in place of the `raise` line in {where}."
        if isinstance(error, NameError) and error.name in self._awaited:
            return f"Not ready yet: do the tasks above, then run the cell that sets `{error.name}`."
        if isinstance(error, NameError) and error.name in self._names_under_test():
            return f"Not attempted yet: set `{error.name}` in the cell above, and run that cell."
        return ""

    def _names_under_test(self) -> set[str]:
        """Those that the cell passes to a task's checks."""
        calls = calls_in(parse_cell(self._source))
        tasks = [call for call in calls if hasattr(self._function(call), "task_title")]
        return {given.id for call in tasks for given in call.args if isinstance(given, ast.Name)}


def _title_of(call: ast.Call) -> str:
    """A check as it is written, such as "odds(0.75): gives odds of 3"."""
    subject = ast.unparse(call.args[0]).strip("'")[:40] if call.args else "Check"
    given = [*call.args[2:], *(keyword.value for keyword in call.keywords if keyword.arg == "goal")]
    goals = [n.value for n in given if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return ": ".join([subject, *goals[:1]])


# --------------------------------------------------------------------------------------------------
# Read the data and the labels of a matplotlib plot.

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


def _beside_the_answer(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under grading, run it in the student's process, where the figure and pyplot's state are."""

    @functools.wraps(function)
    def routed(*args: Any, **options: Any) -> Any:
        judge = current_judge()
        if judge is None:
            return function(*args, **options)
        return judge.beside(routed, *args, **options)

    return routed


@_beside_the_answer
def plotted(draw: Callable[..., object], *data: object) -> Any:
    """The axes after `draw(ax, *data)`. They are pyplot's current axes, and are never shown."""
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots()
    try:
        draw(ax, *data)
    finally:
        plt.close(figure)
    return ax


@_beside_the_answer
def drawn(ax: Any, only: str = "") -> list[Any]:
    """Each line, set of points and set of bars on matplotlib axes, as an array [xs, ys].

    only: "points" leaves out lines that have no markers, and "bars" leaves out all but bars.
    """
    if only not in ("", "points", "bars"):
        raise ValueError(f'drawn() takes "points" or "bars", or neither, but not {only!r}.')
    caps = [c for group in _parts(ax, "containers") if hasattr(group, "has_yerr") for c in group[1]]
    curves = [line for line in _parts(ax, "lines") if line not in caps]
    marked = [line for line in curves if line.get_marker() not in ("None", "none", "", " ")]
    lines = [line.get_xydata() for line in (marked if only else curves)]
    scatters = [c for c in _parts(ax, "collections") if type(c).__name__ == "PathCollection"]
    dots = [scatter.get_offsets() for scatter in scatters]
    groups = [group.patches for group in _parts(ax, "containers") if hasattr(group, "patches")]
    bars = [[(bar.get_center()[0], bar.get_height()) for bar in group] for group in groups]
    return _series(bars) if only == "bars" else [*_series(lines), *_series(dots), *_series(bars)]


@_beside_the_answer
def error_bars(ax: Any) -> list[Any]:
    """Each set of vertical error bars, as an array [xs, half of each bar's length]."""
    sets = [c.get_segments() for c in _parts(ax, "collections") if hasattr(c, "get_segments")]
    sets.append([line.get_xydata() for line in _parts(ax, "lines") if line.get_linestyle() == "-"])
    ends = [[bar for bar in bars if len(bar) == 2 and bar[0, 0] == bar[1, 0]] for bars in sets]
    return _series([[(a[0], abs(b[1] - a[1]) / 2) for a, b in bars] for bars in ends if bars])


def _parts(ax: Any, kind: str) -> list[Any]:
    """Artists of one kind, on these axes and on any twin that lies over them."""
    place = ax.get_position().bounds
    twins = [a for a in ax.get_shared_x_axes().get_siblings(ax) if a.get_position().bounds == place]
    return [artist for axes in twins for artist in getattr(axes, kind)]


def _series(sets: list[Any]) -> list[Any]:
    """The visible points of each set, in order of x. Points drawn one by one make a set too."""
    pairs: list[Any] = [np.ma.array(xy, dtype=float).filled(np.nan).reshape(-1, 2) for xy in sets]
    if len(singles := [xy for xy in pairs if len(xy) == 1]) > 1:
        pairs.append(np.vstack(singles))
    visible = [xy[np.isfinite(xy).all(axis=1)] for xy in pairs]
    return [xy[np.argsort(xy[:, 0], kind="stable")].T for xy in visible]


@_beside_the_answer
def labelled(ax: Any) -> dict[str, bool]:
    """Which axes of a matplotlib plot have a label."""
    return {"x label": bool(ax.get_xlabel().strip()), "y label": bool(ax.get_ylabel().strip())}


# --------------------------------------------------------------------------------------------------
# Checks of units, significant figures, random estimates, choices and exceptions.

import contextlib
import importlib
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np


def check_quantity(
    got: object,
    expected: object,
    goal: str = "",
    *,
    mistakes: Mistakes | None = None,
    hint: str = "",
    rtol: float = RTOL,
    atol: float | None = None,
) -> None:
    """Raise CheckFailed unless the pint quantity `got` equals `expected`, in any compatible unit.

    expected: a quantity, or text such as "9.81 m/s^2". atol is in its unit.
    """
    begin(goal, hint, mistakes)
    mismatch = _quantity_mismatch(got, expected, rtol, atol)
    known = mismatch and mistake_where(
        lambda wrong: not _quantity_mismatch(got, wrong, max(rtol, MISTAKE_RTOL), atol), mistakes
    )
    conclude(goal, mismatch, hint, known or "")


def _quantity_mismatch(got: Any, expected: Any, rtol: float, atol: float | None) -> Mismatch | None:
    pint = importlib.import_module("pint")
    ours = expected if isinstance(expected, pint.Quantity) else _authors_quantity(pint, expected)
    has_units = isinstance(got, pint.Quantity)
    magnitude = to_plain(got.magnitude if has_units else got)
    if (numbers := as_numbers(magnitude)) is None:
        return wrong_kind(magnitude, "a pint quantity: a number or an array multiplied by a unit")
    if not has_units and not ours.dimensionless:
        text = f"You gave {shown(magnitude)} with no units. Multiply it by its unit."
        return Mismatch(NO_UNITS, text)
    # Made afresh from the names of its units, as quantities of two registries cannot be compared.
    names = pint.util.UnitsContainer(dict(got.unit_items()) if has_units else {})
    try:
        yours = type(ours)(numbers * 1.0, names)
        converted = yours.to(ours.units).magnitude
    except pint.UndefinedUnitError:
        return Mismatch(UNKNOWN_UNITS, f"We do not know the unit {names}. Use one of pint's own.")
    except (pint.DimensionalityError, pint.OffsetUnitCalculusError):
        return Mismatch(
            WRONG_DIMENSION,
            f"Your result has the wrong dimensions. It is in {yours.units}, which cannot be "
            f"converted to {ours.units}.",
        )
    wrong = mismatch_of(converted, ours.magnitude, rtol, atol)
    if wrong and wrong.summary in (WRONG_VALUE, WRONG_VALUES):
        wrong.observed += f" Both are in {ours.units}."
    return wrong


def _authors_quantity(pint: Any, written: Any) -> Any:
    """The number is read apart, since pint refuses to multiply by a unit such as degC."""
    registry = pint.get_application_registry()
    parts = re.fullmatch(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s+([^\W\d].*)", str(written))
    if isinstance(written, str) and parts:
        return registry.Quantity(float(parts[1]), parts[2])
    return registry.Quantity(written)


def check_figures(
    got: object,
    expected: float,
    figures: int,
    goal: str = "",
    *,
    rounded: bool = False,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless the number `got` is right to so many significant figures.

    rounded: also refuse an answer that has more figures than that.
    """
    begin(goal, hint, mistakes)
    if figures < 1 or np.ndim(expected) or not math.isfinite(expected):
        raise ValueError(
            "check_figures() needs one finite value, and at least 1 significant figure."
        )
    value = to_plain(got)
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return conclude(goal, wrong_kind(value, "a single number"), hint)
    number = float(as_numbers(value))
    precision = f"to {figures} significant figure{'s' if figures > 1 else ''}"
    if not _agree_to_figures(number, expected, figures):
        wanted = f"{expected:#.{figures}g}".replace(".e", "e").rstrip(".")
        known = mistake_where(lambda wrong: _agree_to_figures(number, wrong, figures), mistakes)
        return conclude(
            goal, differs(WRONG_VALUE, shown(value), f"{wanted}, {precision}"), hint, known
        )
    too_long = rounded and not math.isclose(number, _to_figures(number, figures), rel_tol=1e-12)
    unrounded = Mismatch(NOT_ROUNDED, f"You gave {number!r}. Round it {precision}.")
    return conclude(goal, unrounded if too_long else None, hint)


def _to_figures(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}")


def _agree_to_figures(got: float, expected: float, figures: int) -> bool:
    """They round alike, or are within half a unit of the last figure: a tie may go either way."""
    if _to_figures(got, figures) == _to_figures(expected, figures):
        return True
    exponent = int(f"{expected:.15e}".partition("e")[2])
    half_a_unit = 0.5 * 10.0 ** (exponent - figures + 1)
    return expected != 0 and abs(got - expected) <= half_a_unit * (1 + 1e-9)


def check_estimate(
    got: object,
    expected: object,
    standard_error: object,
    goal: str = "",
    *,
    sigmas: float = 5,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless a Monte Carlo result is right within `sigmas` standard errors.

    standard_error: that of a right answer, as a number or one for each entry.
    """
    begin(goal, hint, mistakes)
    allowed = sigmas * np.asarray(standard_error, float)
    if not (np.isfinite(allowed) & (allowed >= 0)).all():
        raise ValueError("check_estimate() needs a standard error that is finite and not negative.")
    value = to_plain(got)

    def near(centre: Any) -> bool:
        yours, ours = as_numbers(value), np.asarray(centre)
        return yours.shape == ours.shape and bool((np.abs(yours - ours) <= allowed).all())

    wrong = mismatch_of(got, np.asarray(expected))
    if wrong is None or wrong.summary not in (WRONG_VALUE, WRONG_VALUES):
        return conclude(goal, wrong, hint)
    wanted = f"{shown(to_plain(expected))}, give or take {shown(to_plain(allowed))}"
    too_far = Mismatch(TOO_FAR, f"You gave {shown(value)}; we expected {wanted}. {TOO_FAR}")
    return conclude(goal, None if near(expected) else too_far, hint, mistake_where(near, mistakes))


def check_choice(
    got: object,
    options: Collection[object],
    goal: str = "",
    *,
    correct: object = None,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless `got` is among the options, such as "ABCD". Case does not matter.

    correct: the right option, or a list of all the right ones. Give it only in a hidden test.
    """
    goal = goal or ("your answer is one of the options" if correct is None else "the right choice")
    begin(goal, hint, mistakes)
    options = re.findall(r"[^\s,;]", options) if isinstance(options, str) else options
    offered = {_option(option) for option in options}
    if correct is not None and not _chosen(correct, offered):
        raise ValueError("The correct answer given to check_choice() is not among its options.")
    chosen, mismatch = _chosen(got, offered), None
    if not chosen:
        gave, listed = shown(to_plain(got)), ", ".join(map(repr, options))
        mismatch = Mismatch(NOT_AN_OPTION, f"You gave {gave}. Choose from {listed}.")
    elif correct is not None and chosen != _chosen(correct, offered):
        mismatch = Mismatch(WRONG_CHOICE, WRONG_CHOICE)
    known = mistake_where(
        lambda wrong: bool(chosen) and chosen == _chosen(wrong, offered), mistakes
    )
    conclude(goal, mismatch, hint, known)


def _option(written: object) -> str:
    plain = to_plain(written)
    return plain.strip() if isinstance(plain, str) else shown(plain)


def _meant(written: object, offered: set[str]) -> str:
    """The option, or "". Case and brackets count only if they tell two apart, as in mW and MW."""

    def bare(option: str) -> str:
        return option.lstrip("(").rstrip(").").casefold()

    given = _option(written)
    alike = [option for option in offered if bare(option) == bare(given)]
    return given if given in offered else alike[0] if len(alike) == 1 else ""


def _chosen(answer: Any, offered: set[str]) -> set[str]:
    """From "B", "(b)", ["A", "C"], "A, C" or "AC". Empty unless all of them are on offer."""
    if isinstance(answer, str):
        readings = [[answer], re.findall(r"[^\s,;]+", answer), list(answer.strip())]
    elif isinstance(answer, (list, tuple, set, frozenset)):
        readings = [[answer], list(answer)]
    else:
        readings = [] if answer is None else [[answer]]
    choices = ({_meant(item, offered) for item in reading} for reading in readings)
    return next((choice for choice in choices if all(choice)), set())


@contextlib.contextmanager
def check_raises(
    expected: type[Exception] | tuple[type[Exception], ...], goal: str = "", *, hint: str = ""
) -> Iterator[None]:
    """Raise CheckFailed unless the `with` block raises this exception, or one of these."""
    names = [kind.__name__ for kind in (expected if isinstance(expected, tuple) else [expected])]
    wanted = " or ".join(names)
    goal = goal or f"raises {wanted}"
    begin(goal, hint)
    happened = "ran without raising an exception"
    try:
        yield
    except Exception as error:
        # By name, because under grading the exception was raised in another process.
        raised = [kind.__name__ for kind in type(error).__mro__]
        if isinstance(error, (NotImplementedError, NameError)) and raised[0] not in names:
            raise  # a missing answer must not pass for a RuntimeError or an Exception
        said = f" ({str(error)[:200]})" if str(error) else ""
        happened = "" if set(names) & set(raised) else f"raised {raised[0]}{said}"
    mismatch = Mismatch(NOT_RAISED, f"Your code {happened}; we expected it to raise {wanted}.")
    conclude(goal, mismatch if happened else None, hint)


# --------------------------------------------------------------------------------------------------
# Compare sympy expressions by their values at many points, so that any equal form passes.
#
# Nothing here turns text into an expression: sympify, subs and lambdify would all run it as code.

import importlib
import math
import numbers
import random
from collections.abc import Iterable, Iterator
from typing import Any


_POINTS, _ENOUGH_POINTS, _DIGITS = 24, 4, 50
_EXACT_RTOL, _DECIMAL_RTOL = 1e-30, 1e-12  # a decimal such as 1 / 3 has only 16 good digits
_CANCELLED = 1e-45  # what is left of terms that cancel, as a fraction of their size


def check_expression(
    got: object,
    expected: object,
    goal: str = "",
    *,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless `got` equals the sympy expression or matrix `expected`.

    Symbols are matched by name. One that `expected` makes no assumption about is taken as positive.
    """
    begin(goal, hint, mistakes)
    mismatch = _expression_mismatch(got, expected)
    known = mismatch and mistake_where(lambda wrong: not _expression_mismatch(got, wrong), mistakes)
    conclude(goal, mismatch, hint, known or "")


def _sympy() -> Any:
    return importlib.import_module("sympy")


def _as_matrix(value: Any) -> Any:
    """A single expression becomes a matrix of one entry. None if it is not symbolic."""
    sympy = _sympy()
    if isinstance(value, sympy.MatrixBase):
        return sympy.ImmutableMatrix(value)
    if isinstance(value, (sympy.Expr, numbers.Complex)) and not isinstance(value, bool):
        return sympy.ImmutableMatrix([[value]])
    return None


def _expression_mismatch(got: Any, expected: Any) -> Mismatch | None:
    yours, ours = _as_matrix(got), _as_matrix(expected)
    if ours is None:
        raise TypeError(f"check_expression() needs a sympy expression to expect, not {expected!r}.")
    if yours is None:
        return wrong_kind(to_plain(got), "a sympy expression, written with the task's symbols")
    if yours.shape != ours.shape:
        shapes = (
            "a single expression" if side.shape == (1, 1) else f"a matrix with shape {side.shape}"
            for side in (yours, ours)
        )
        return differs(WRONG_SHAPE, *shapes)
    if all(_equal_everywhere(_as_meant(a), _as_meant(b)) for a, b in zip(yours, ours, strict=True)):
        return None
    text = f"You gave {str(got)[:200]}, which is not equal to the right expression."
    if extra := sorted(_unknowns(yours).keys() - _unknowns(ours).keys()):
        text += f" The result should not depend on {', '.join(extra[:10])}."
    return Mismatch(WRONG_EXPRESSION, text)


def _as_meant(expression: Any) -> Any:
    """Worked out, and with each short decimal exact, so that expanding a power changes nothing."""
    sympy, worked = _sympy(), expression.doit()
    short = {n: sympy.Float(f"{float(n):.12g}", _DIGITS) for n in worked.atoms(sympy.Float)}
    return worked.xreplace({n: s for n, s in short.items() if abs(s - n) <= 1e-15 * abs(n)})


def _unknowns(expression: Any) -> dict[str, list[Any]]:
    """Symbols, and functions such as x(t) with their derivatives, by how they are written."""
    sympy = _sympy()
    functions = expression.atoms(sympy.core.function.AppliedUndef, sympy.Derivative)
    found: dict[str, list[Any]] = {}
    for unknown in expression.free_symbols | functions:
        found.setdefault(str(unknown), []).append(unknown)
    return found


def _sample(unknown: Any, draw: random.Random) -> Any:
    """A value that the assumptions about the unknown allow."""
    sympy = _sympy()
    sign = -1 if unknown.is_nonpositive else 1
    if unknown.is_real and unknown.is_nonnegative is None and unknown.is_nonpositive is None:
        sign = draw.choice((-1, 1))
    if unknown.is_integer:
        step, first = (2, 1 if unknown.is_odd else 2) if unknown.is_odd is not None else (1, 1)
        return sympy.Integer(sign * draw.randrange(first, 13, step))
    value = sympy.Float(sign * 10 ** draw.uniform(-1, 1), _DIGITS)
    if unknown.is_complex and not unknown.is_real:
        return sympy.I * value + (0 if unknown.is_imaginary else draw.uniform(-3, 3))
    return value


def _value_at(expression: Any, unknowns: dict[str, list[Any]], point: dict[str, Any]) -> Any:
    """None where it has no finite value."""
    values = {each: point[name] for name, same in unknowns.items() for each in same}
    try:
        value = expression.xreplace(values).evalf(_DIGITS)
    except (ArithmeticError, TypeError, ValueError):
        return None
    is_number = all(part.is_Number and part.is_finite for part in value.as_real_imag())
    return value if is_number else None


def _size_of_terms(expression: Any, point: dict[str, Any]) -> Any:
    """Its value if no term cancelled another, as they do in 1 - tanh(x) at a large x."""
    if expression.is_Add or expression.is_Mul:
        sizes = [_size_of_terms(part, point) for part in expression.args]
        return sum(sizes) if expression.is_Add else math.prod(sizes)
    return abs(_value_at(expression, _unknowns(expression), point) or 0)


def _equal_everywhere(got: Any, expected: Any) -> bool:
    if got == expected:
        return True
    in_yours, in_ours = _unknowns(got), _unknowns(expected)
    unknowns = sorted({**in_yours, **in_ours}.items())
    draw = random.Random(0)
    points = ({name: _sample(same[0], draw) for name, same in unknowns} for _ in range(_POINTS))
    has_decimals = got.has(_sympy().Float) or expected.has(_sympy().Float)
    rtol = _DECIMAL_RTOL if has_decimals else _EXACT_RTOL
    compared = False
    for point, ours in _values_to_compare(expected, in_ours, points):
        yours = _value_at(got, in_yours, point)
        if yours is None:
            return False
        excess = abs(yours - ours) - rtol * (abs(ours) or 1)
        sizes = (_size_of_terms(side, point) for side in (got, expected))
        if excess > 0 and excess > _CANCELLED * sum(sizes):
            return False
        compared = True
    return compared


def _values_to_compare(
    expected: Any, unknowns: dict[str, list[Any]], points: Iterable[dict[str, Any]]
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each point with its value, worked out only when needed: a wrong form fails at the first.

    Equal forms of a real formula may take different square roots outside its range, as at v > c.
    So complex values count only if the formula is complex, or has too few real ones.
    """
    real, unreal = 0, []
    for point in points:
        value = _value_at(expected, unknowns, point)
        if value is not None and value.is_real:
            real += 1
            yield point, value
        elif value is not None:
            unreal.append((point, value))
    if real < _ENOUGH_POINTS or expected.has(_sympy().I):
        yield from unreal


__all__ = [
    "NOT_FINITE",
    "CheckFailed",
    "any_of",
    "check",
    "check_avoids",
    "check_choice",
    "check_estimate",
    "check_expression",
    "check_figures",
    "check_no_loop",
    "check_quantity",
    "check_raises",
    "check_uses",
    "drawn",
    "error_bars",
    "includes",
    "labelled",
    "plotted",
    "set_student_id",
    "show_progress",
    "task",
    "variant",
    "variant_rng",
]

if __name__ == "checks":  # the copy beside a notebook, and not gradekit's own
    watch_notebook()
