"""Make a table of inputs and the solution's results. It runs beside the solution alone."""

import contextlib
import copy
import functools
import inspect
import pickle
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.trying import Steps, TooManySteps, steps_limited
from gradekit.grading.explain.shipped.values import (
    FILE,
    LONGEST,
    Inputs,
    Row,
    call,
    close,
    is_plain,
    key_of,
    numbers_in,
)
from gradekit.grading.explain.shipped.varying import Variations

_FRESH, _MOST_CALLS = 40, 30  # for each function
_ITERATIVE = 500  # steps in a call. Such a function may be a fit, which tiny inputs leave open.


class Recorder:
    """Notes the calls that the tests make to the solution's functions."""

    def __init__(self, names: list[str]) -> None:
        self._namespace = vars(sys.modules["__main__"])
        found = {name: self._namespace.get(name) for name in names}
        self._functions = {n: f for n, f in found.items() if isinstance(f, types.FunctionType)}
        # From the top down, so that a helper is blamed before the function that calls it.
        in_order = sorted(self._functions.items(), key=lambda f: f[1].__code__.co_firstlineno)
        self._functions = dict(in_order)
        self._visible: dict[str, list[Inputs]] = {name: [] for name in self._functions}
        self._all: dict[str, list[Inputs]] = {name: [] for name in self._functions}
        self._calls, self._depth = self._visible, 0
        self._namespace.update({name: self._recording(name) for name in self._functions})

    def hide(self) -> None:
        """The whole tests come next."""
        self._calls = self._all

    def write(self, variables: list[str]) -> None:
        self._namespace.update(self._functions)
        rows = [row for name in self._functions for row in self._rows(name)]
        held = {name: self._namespace.get(name) for name in variables}
        rows += [Row(name, None, value) for name, value in held.items() if is_plain(value)]
        with open(FILE, "wb") as file:
            pickle.dump([vars(row) for row in rows], file)

    def _recording(self, name: str) -> Any:
        function = self._functions[name]

        @functools.wraps(function)
        def recorded(*arguments: Any, **options: Any) -> Any:
            if not self._depth and len(self._calls[name]) < _MOST_CALLS:
                with contextlib.suppress(Exception):
                    given = dict(inspect.signature(function).bind(*arguments, **options).arguments)
                    if all(map(is_plain, given.values())):
                        self._calls[name].append(copy.deepcopy(given))
            self._depth += 1
            try:
                return function(*arguments, **options)
            finally:
                self._depth -= 1

        return recorded

    def _rows(self, name: str) -> Iterator[Row]:
        """The smallest first, so that the first on which an answer differs needs no shrinking."""
        visible = {key_of(inputs): inputs for inputs in self._visible[name]}
        tested = visible | {key_of(inputs): inputs for inputs in self._all[name]}
        hidden = {_loosely(inputs) for text, inputs in tested.items() if text not in visible}
        function, start = self._functions[name], Steps.work()
        rows = {text: _row(name, function, inputs) for text, inputs in tested.items()}
        for text, row in rows.items():
            if row:
                row.is_tested, row.may_show = True, text in visible
        if Steps.work() - start < 2 * _ITERATIVE * len(tested):
            varied = Variations(list(tested.values()), list(visible.values())).inputs()
            fresh = {key_of(inputs): inputs for inputs in varied if _loosely(inputs) not in hidden}
            rows |= {t: _row(name, function, fresh[t]) for t in _chosen(fresh) if t not in tested}
            for row in filter(None, rows.values()):
                _add_misreadings(row, function)
        return filter(None, (rows[text] for text in sorted(rows, key=len)))


def _chosen(keys: Iterable[str]) -> list[str]:
    """The smallest, and a spread of the rest."""
    small = sorted((key for key in keys if len(key) < 2 * LONGEST), key=len)
    return small[: _FRESH // 2] + small[_FRESH // 2 :: 1 + 2 * len(small) // _FRESH]


def _loosely(inputs: Inputs) -> str:
    """The same for 2 and 2.0, and for a list and an array."""
    return repr([numbers_in(value) or repr(value) for value in inputs.values()])


def _row(name: str, function: Any, inputs: Inputs) -> Row | None:
    in_order = zip(inputs, inspect.signature(function).parameters, strict=False)
    by_keyword = [given for given, parameter in in_order if given != parameter]
    result = _result(function, given := copy.deepcopy(inputs), by_keyword)
    if result is None or not close(_result(function, copy.deepcopy(inputs), by_keyword), result, 0):
        return None
    keeps_inputs = key_of(given) == key_of(inputs)
    return Row(name, inputs, result, keeps_inputs=keeps_inputs, by_keyword=by_keyword)


def _result(function: Any, inputs: Inputs, by_keyword: list[str]) -> Any:
    """None unless the solution takes these inputs in its stride."""
    try:
        with warnings.catch_warnings(action="error"), steps_limited():
            warnings.filterwarnings("ignore", "overflow")
            result = call(function, inputs, by_keyword)
    except (Exception, TooManySteps):
        return None
    return result if is_plain(result) and np.isfinite(numbers_in(result)).all() else None


def _add_misreadings(row: Row, function: Any) -> None:
    inputs = row.inputs or {}
    for parameter, value in inputs.items():
        is_numeric = isinstance(value, (int, float, np.ndarray)) and numbers_in(value)
        for label, change in _misreadings(parameter, function) if is_numeric else ():
            with contextlib.suppress(TypeError):
                misread = copy.deepcopy(inputs) | {parameter: change(value)}
                row.misread[label] = _result(function, misread, row.by_keyword)


def _misreadings(parameter: str, function: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    yield f"the sign of {parameter}", np.negative
    if {"sin", "cos", "tan"} & set(function.__code__.co_names):
        yield f"{parameter} taken as degrees", np.radians
        yield f"{parameter} taken as radians", np.degrees
