"""Make a table of inputs and the solution's results. It runs beside the solution alone."""

import ast
import contextlib
import copy
import functools
import inspect
import pickle
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.counting import (
    Steps,
    TooManySteps,
    notebook,
)
from gradekit.grading.explain.shipped.drawings import is_axes
from gradekit.grading.explain.shipped.leeway import (
    accepts_other_results,
    keep_what_is_tested,
    nudged,
    passes_with,
    spoiling_its_inputs,
)
from gradekit.grading.explain.shipped.searching import Test
from gradekit.grading.explain.shipped.trying import call, quietly
from gradekit.grading.explain.shipped.values import (
    AXES,
    CODE,
    CUT,
    FILE,
    LONGEST,
    Inputs,
    Row,
    as_array,
    as_data,
    close,
    digest,
    is_plain,
    key_of,
    numbers_in,
    show,
    stand_in,
)
from gradekit.grading.explain.shipped.varying import Variations

_FRESH, _FRESH_IF_SLOW, _MOST_CALLS = 40, 8, 30  # for each function
_SLOW = 1_000  # the work of one call
_ITERATIVE = 500  # lines in a call. Such a function may be a fit, which tiny inputs leave open.
_MOST_WORKINGS, _WILD = 1_000, 1e6


class Recorder:
    """Notes the calls that the tests make to the solution's functions."""

    def __init__(self, names: list[str], answers_names: list[str]) -> None:
        found: dict[str, Any] = {name: notebook().get(name) for name in names}
        functions = [f for f in found.items() if isinstance(f[1], types.FunctionType)]
        # From the top down, so that a helper is blamed before the function that calls it.
        self._functions = dict(sorted(functions, key=lambda f: f[1].__code__.co_firstlineno))
        self._visible: dict[str, list[Inputs]] = {name: [] for name in self._functions}
        self._all: dict[str, list[Inputs]] = {name: [] for name in self._functions}
        self._calls, self._depth = self._visible, 0
        notebook().update({name: self._recording(name) for name in self._functions})
        self._secrets = {id(notebook()[name]) for name in answers_names if name in notebook()}

    def hide(self) -> None:
        """The whole tests come next."""
        self._calls = self._all

    def write(self, variables: list[str], tests: list[Test], solution: str) -> None:
        notebook().update(self._functions)
        held = {name: as_data(notebook().get(name)) for name in variables}
        rows = [row for name in self._functions for row in self._rows(name, tests)]
        rows += _rows_of_variables({n: v for n, v in held.items() if is_plain(v)}, tests)
        with contextlib.suppress(Exception), quietly():
            _add_workings([row for row in rows if row.is_tested], solution)
        with open(FILE, "wb") as file:
            pickle.dump([vars(row) | {"pickled": b""} for row in rows], file)

    def _recording(self, name: str) -> Any:
        function = self._functions[name]

        @functools.wraps(function)
        def recorded(*arguments: Any, **options: Any) -> Any:
            if not self._depth and len(self._calls[name]) < _MOST_CALLS:
                with contextlib.suppress(Exception):
                    given = inspect.signature(function).bind(*arguments, **options).arguments
                    inputs = {parameter: self._as_input(v) for parameter, v in given.items()}
                    self._calls[name].append(copy.deepcopy(inputs))
            self._depth += 1
            try:
                return function(*arguments, **options)
            finally:
                self._depth -= 1

        return recorded

    def _as_input(self, value: Any) -> Any:
        """It raises for what cannot be sent, and for a visible input that a solution worked out."""
        if is_axes(value):
            return stand_in(AXES, "")
        if callable(value):
            return self._as_text(value)
        if id(value) in self._secrets and self._calls is self._visible:
            raise TypeError(value)
        return value if is_plain(value) else _as_its_repr(value)

    def _as_text(self, function: Any) -> Any:
        """Only a test's own function is sent, and only if it uses nothing but data and modules."""
        if any(function is known for known in vars(np).values()):
            text = f"np.{function.__name__}"
            source = f"made = {text}"
            return stand_in(CODE, text, source=source, modules={"np": "numpy"}, names={})
        tree = ast.parse("".join(inspect.findsource(function)[0]))
        line = function.__code__.co_firstlineno
        kind = ast.Lambda if function.__name__ == "<lambda>" else ast.FunctionDef
        [node] = (n for n in ast.walk(tree) if isinstance(n, kind) and n.lineno == line)
        if id(function) in self._secrets:
            raise TypeError(function)
        used = inspect.getclosurevars(function)
        names = {**used.globals, **used.nonlocals}
        modules = {n: v.__name__ for n, v in names.items() if inspect.ismodule(v)}
        names = {n: self._as_input(v) for n, v in names.items() if n not in modules}
        source = f"made = {ast.unparse(node)}"
        if isinstance(node, ast.FunctionDef):
            source = f"{ast.unparse(node)}\nmade = {node.name}"
        text = ", ".join([_as_lambda(node), *(f"{n} = {show(v)}" for n, v in names.items())])
        return stand_in(CODE, text, source=source, modules=modules, names=names)

    def _rows(self, name: str, tests: list[Test]) -> list[Row]:
        """The smallest first, so that the first on which an answer differs needs no shrinking."""
        visible = {key_of(inputs): inputs for inputs in self._visible[name]}
        tested = visible | {key_of(inputs): inputs for inputs in self._all[name]}
        lines, work, Steps.has_fitted = Steps.lines, Steps.work(), False
        rows = {key: row for key, inputs in tested.items() if (row := _row(name, inputs))}
        rows = {key: row for key, row in rows.items() if _is_repeatable(row)}
        for key, row in rows.items():
            row.is_tested, row.may_show = True, key in visible
        if not rows:
            return []
        may_be_a_fit = Steps.has_fitted or Steps.lines - lines > 2 * _ITERATIVE * len(tested)
        count = _FRESH if Steps.work() - work < 2 * _SLOW * len(tested) else _FRESH_IF_SLOW
        if any(row.draws for row in rows.values()):
            keep_what_is_tested(list(rows.values()), tests)
        elif accepts_other_results(tests, list(rows.values())):
            for row in rows.values():
                row.is_open = True
        elif not may_be_a_fit:
            rows = _fresh_rows(list(rows.values()), tested, visible, count) | rows
        if passes_with(tests, name, spoiling_its_inputs(self._functions[name], tested)):
            for row in rows.values():
                row.keeps_inputs = False
        return [rows[key] for key in sorted(rows, key=len)]


def _as_its_repr(value: Any) -> Any:
    """A library's object that is only its settings, such as `KFold(3)`. It raises for any other."""
    kind, text = type(value), repr(value)
    source = f"from {kind.__module__} import {kind.__name__}\nmade = {text}"
    if kind.__module__ == "__main__" or not text.startswith(f"{kind.__name__}("):
        raise TypeError(value)
    exec(source, names := dict[str, Any]())
    if vars(names["made"]) != vars(value):
        raise TypeError(value)
    return stand_in(CODE, text, source=source, modules={}, names={})


def _rows_of_variables(held: dict[str, Any], tests: list[Test]) -> list[Row]:
    """If one of them may have other values, then so may the choices that go with it."""
    free = [name for name in held if passes_with(tests, name, nudged(notebook()[name]))]
    kept = [name for name in held if not free or as_array(held[name]) is not None]
    return [Row(name, None, held[name], is_tested=True, is_open=name in free) for name in kept]


def _as_lambda(node: ast.AST) -> str:
    match node:
        case ast.Lambda():
            return ast.unparse(node)
        case ast.FunctionDef(args=parameters, body=[ast.Return(value=ast.expr() as value)]):
            return ast.unparse(ast.Lambda(parameters, value))
    return CUT


def _fresh_rows(
    rows: list[Row], tested: dict[str, Inputs], visible: dict[str, Inputs], count: int
) -> dict[str, Row]:
    hidden = {_loosely(inputs) for key, inputs in tested.items() if key not in visible}
    varied = Variations(list(tested.values()), list(visible.values())).inputs(8 * count)
    inputs = {key_of(inputs): inputs for inputs in varied if _loosely(inputs) not in hidden}
    largest = max([1, *filter(np.isfinite, (_largest(row.result) for row in rows))])
    fresh = {}
    for key in _chosen(inputs.keys() - tested.keys(), count):
        row = _row(rows[0].name, inputs[key])
        if row and _largest(row.result) < _WILD * largest and _is_well_posed(row):
            fresh[key] = row
    for row in (*rows, *fresh.values())[::3] if count == _FRESH else ():
        _add_misreadings(row)
    return fresh


def _largest(result: Any) -> float:
    """It is NaN if there is one."""
    return float(np.abs(numbers_in(result)).max(initial=0))


def _is_well_posed(row: Row) -> bool:
    """A result that rounding decides, as with a singular matrix, is no fair example."""
    inputs = row.inputs or {}
    real = [n for n, v in inputs.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"]
    matrices = {name: inputs[name] * (1 + 1e-9) for name in real if inputs[name].ndim == 2}
    return not matrices or close(_result(row, copy.deepcopy(inputs | matrices)), row.result, 1e-4)


def _chosen(keys: Iterable[str], count: int) -> list[str]:
    """The smallest, and a spread of the rest."""
    small = sorted((key for key in keys if len(key) < 2 * LONGEST), key=lambda k: (len(k), k))
    return small[: count // 2] + small[count // 2 :: 1 + 2 * len(small) // count]


def _loosely(inputs: Inputs) -> str:
    """The same for 2 and 2.0, and for a list and an array."""
    return repr([numbers_in(value) or key_of({"": value}) for value in inputs.values()])


def _row(name: str, inputs: Inputs) -> Row | None:
    in_order = zip(inputs, inspect.signature(notebook()[name]).parameters, strict=False)
    by_keyword = [given for given, parameter in in_order if given != parameter]
    row, start = Row(name, inputs, None, by_keyword=by_keyword), Steps.taken()
    row.result = _result(row, given := row.copy_of_inputs())
    row.steps, row.keeps_inputs = Steps.taken() - start, key_of(given) == key_of(inputs)
    return None if row.result is None else row


def _is_repeatable(row: Row) -> bool:
    return close(_result(row, row.copy_of_inputs()), row.result, 0)


def _result(row: Row, inputs: Inputs) -> Any:
    """None unless the solution takes these inputs in its stride."""
    try:
        with warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", "overflow")
            result = call(row, inputs, notes_fits=True)
    except (Exception, TooManySteps):
        return None
    return result if is_plain(result) else None


class _Noting(ast.NodeTransformer):
    """Makes code report the value of each of its expressions."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        kinds = (ast.BinOp, ast.UnaryOp, ast.Call, ast.Subscript, ast.Compare, ast.Name)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_read and isinstance(node, (*kinds, ast.ListComp, ast.List)):
            name = ast.Constant(getattr(node, "id", ""))
            return ast.Call(ast.Name("_gradekit_note", ast.Load()), [node, name], [])
        return node


def _add_workings(rows: list[Row], solution: str) -> None:
    digests: list[tuple[str, str]] = []
    tree = ast.parse(solution)
    variables, counters = _names_set(tree), _counters_of(tree)

    def note(value: Any, name: str) -> Any:
        is_a_count = name in counters and isinstance(value, (int, np.integer))  # it proves nothing
        if len(digests) < _MOST_WORKINGS and not is_a_count:
            digests.append((name if name in variables else "", digest(value)))
        return value

    notebook()["_gradekit_note"] = note
    noting = ast.fix_missing_locations(_Noting().visit(tree))
    exec(compile(noting, "<solution>", "exec"), notebook())
    of_the_cell = set(digests)
    for row in rows:
        digests.clear()
        if row.inputs is not None:
            _result(row, row.copy_of_inputs())
        for name, found in set(digests) or of_the_cell:
            for key in {name, ""} if found else ():
                row.workings.setdefault(key, set()).add(found)


def _names_set(tree: ast.AST) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _counters_of(tree: ast.AST) -> set[str]:
    loops = (node for node in ast.walk(tree) if isinstance(node, (ast.For, ast.comprehension)))
    return set[str]().union(*(_names_set(loop.target) for loop in loops))


def _add_misreadings(row: Row) -> None:
    inputs = row.inputs or {}
    for parameter, value in inputs.items():
        is_numeric = isinstance(value, (int, float, np.ndarray)) and numbers_in(value)
        for label, change in _misreadings(parameter, notebook()[row.name]) if is_numeric else ():
            with contextlib.suppress(TypeError):
                row.misread[label] = _result(row, row.copy_of_inputs() | {parameter: change(value)})


def _misreadings(parameter: str, function: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    if function.__code__.co_argcount == 1:  # with more, another's sign may have the same effect
        yield f"the sign of {parameter}", np.negative
    if {"sin", "cos", "tan"} & set(function.__code__.co_names):
        yield f"{parameter} taken as degrees", np.radians
        yield f"{parameter} taken as radians", np.degrees
