"""Run an answer on the rows of a table. It runs beside the student's code, or the solution."""

import contextlib
import copy
import importlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.counting import (
    MOST_STEPS,
    TooManySteps,
    notebook,
    steps_limited,
)
from gradekit.grading.explain.shipped.drawings import blank_axes, marks_on
from gradekit.grading.explain.shipped.values import (
    AXES,
    CODE,
    Inputs,
    Row,
    as_data,
    is_plain,
    key_of,
    stands_for,
)

NOT_ASKED = "not asked"  # in place of an error, where nothing is known
_MOST_ENDLESS = 2


def call(row: Row, given: Inputs, most_steps: int = MOST_STEPS, notes_fits: bool = False) -> Any:
    """What the function returns or draws. Inputs go by position, as students rename them."""
    function = eval(row.name, notebook())  # so that a missing one is a NameError
    made = {name: _made(value) for name, value in given.items()}
    arguments = [value for name, value in made.items() if name not in row.by_keyword]
    with steps_limited(most_steps, notes_fits=notes_fits):
        result = function(*arguments, **{name: made[name] for name in row.by_keyword})
    if axes := [made[name] for name in given if stands_for(given[name]) == AXES]:
        return {name: mark for name, mark, _ in marks_on(axes[0])}
    return as_data(result)


def _made(value: Any) -> Any:
    if stands_for(value) == CODE:
        modules = {name: importlib.import_module(path) for name, path in value["modules"].items()}
        exec(value["source"], names := modules | value["names"])
        return names["made"]
    return blank_axes() if stands_for(value) == AXES else value


def ask(row: Row, most_steps: int = MOST_STEPS, notes_changes: bool = False) -> None:
    """Fills in what the answer does."""
    row.got, row.error, row.changed, given = None, "", [], row.copy_of_inputs()
    try:
        got = as_data(notebook()[row.name]) if given is None else call(row, given, most_steps)
        row.got, row.error = (got, "") if got is None or is_plain(got) else (None, NOT_ASKED)
    except (Exception, TooManySteps, SystemExit) as error:
        row.error = type(error).__name__
    if notes_changes and given and row.inputs:
        before = {name: value for name, value in row.inputs.items() if not stands_for(value)}
        row.changed = [n for n in before if key_of({n: given[n]}) != key_of({n: before[n]})]


def replies(questions: list[tuple[str, Any, list[str]]]) -> list[tuple[Any, str, list[str]]]:
    """For each name and its inputs: the result, the error, and the inputs that were changed."""
    rows = [Row(name, inputs, None, by_keyword=keywords) for name, inputs, keywords in questions]
    endless = 0
    for row in rows:
        row.error = NOT_ASKED
        if endless < _MOST_ENDLESS:
            ask(row, notes_changes=True)
        endless += row.error == TooManySteps.__name__
    return [(row.got, row.error, row.changed) for row in rows]


def parameters_of(name: str) -> list[str]:
    code = getattr(notebook().get(name), "__code__", None)
    return list(code.co_varnames[: code.co_argcount]) if code else []


def call_again(name: str, inputs: Inputs, by_keyword: list[str], forbidden: str) -> None:
    """For the judge to see where it raises. "overflow" or "changes" may be made an error too."""
    inputs = copy.deepcopy(inputs)
    for parameter, value in inputs.items():
        if forbidden == "overflow" and type(value) is float:
            inputs[parameter] = np.float64(value)
        elif forbidden == "changes" and isinstance(value, np.ndarray):
            value.flags.writeable = False
    with np.errstate(all="raise" if forbidden == "overflow" else "ignore", divide="ignore"):
        call(Row(name, inputs, None, by_keyword=by_keyword), inputs)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield
