"""Find what the tests leave open, by spoiling the solution and seeing whether they notice."""

import copy
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.counting import notebook
from gradekit.grading.explain.shipped.drawings import is_axes, marks_on
from gradekit.grading.explain.shipped.searching import Test, all_pass
from gradekit.grading.explain.shipped.trying import quietly
from gradekit.grading.explain.shipped.values import Inputs, Row, as_array, is_table

_MOST_MARKS, _NUDGE = 12, 0.04


def passes_with(tests: list[Test], name: str, spoilt: Any) -> bool:
    if spoilt is None:
        return False
    usual, notebook()[name] = notebook()[name], spoilt
    try:
        with quietly():
            return all_pass(tests)
    finally:
        notebook()[name] = usual


def accepts_other_results(tests: list[Test], rows: list[Row]) -> bool:
    """Moved unevenly, a smooth curve may fail for its shape alone, so it is moved evenly too."""
    function = notebook()[name := rows[0].name]
    if any(nudged(row.result) is None for row in rows):
        return False

    def moved(move: Any) -> Any:
        return lambda *given, **named: move(function(*given, **named))

    moves = nudged, lambda value: np.multiply(value, 1 - _NUDGE)
    return any(passes_with(tests, name, moved(move)) for move in moves)


def spoiling_its_inputs(function: Any, tested: dict[str, Inputs]) -> Any:
    def can_change(value: Any) -> bool:
        return (isinstance(value, list) or bool(getattr(value, "ndim", 0))) and len(value) > 0

    def spoil(*arguments: Any, **options: Any) -> Any:
        given = [*arguments, *options.values()]
        result = function(*(copy.copy(v) if can_change(v) else v for v in arguments), **options)
        for value in filter(can_change, given):
            if is_table(value):
                value.drop(index=value.index[0], inplace=True)
            else:
                value[:] = [] if isinstance(value, list) else value + 1
        return result

    has_any = any(can_change(value) for inputs in tested.values() for value in inputs.values())
    return spoil if has_any else None


def nudged(value: Any) -> Any:
    """Real numbers a little off. For anything else it is None."""
    if as_array(value) is None or np.asarray(value).dtype.kind != "f" or not np.any(value):
        return None
    every_other = np.arange(np.size(value)).reshape(np.shape(value)) % 2
    return value * (1 - _NUDGE / (1 + every_other))  # smaller, so that a probability stays one


def keep_what_is_tested(rows: list[Row], tests: list[Test]) -> None:
    """A label's words are the student's to choose, unless they are an input."""
    for row in rows:
        words = [value for value in (row.inputs or {}).values() if isinstance(value, str)]
        for name, (kind, content) in list(row.result.items()):
            if isinstance(content, str):
                row.result[name] = kind, next((word for word in words if word == content), "")
                if kind == "other" or (kind == "name" and not row.result[name][1]):
                    del row.result[name]
    function = notebook()[rows[0].name]
    marks = list(dict.fromkeys(name for row in rows for name in row.result))[:_MOST_MARKS]
    tested = [m for m in marks if not passes_with(tests, rows[0].name, _without(function, m))]
    for row in rows:
        row.result = {name: mark for name, mark in row.result.items() if name in tested}


def _without(function: Any, mark: str) -> Any:
    def draw(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        ax = next(filter(is_axes, (*arguments, *options.values())))
        for erase in [erase for name, _, erase in marks_on(ax) if name == mark]:
            erase()
        return result

    return draw
