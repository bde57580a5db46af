"""gradekit checks: compare an answer with what was expected, and say what to try.

Keep this file beside your notebook. It needs only NumPy and pandas.

Both sides of a comparison are first copied into plain data, so an answer's own `__eq__` is never
called, and a grader can compare in another process with this same code.
"""

from __future__ import annotations

import ast
import base64
import math
import numbers
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

__all__ = [
    "NOT_FINITE",
    "any_of",
    "check",
    "drawn",
    "error_bars",
    "includes",
    "labelled",
    "plotted",
]

Plain = Any  # None, bool, int, float, str, or a dict with a "kind": all of it fits JSON

RTOL, ATOL = 1e-7, 1e-10
MISTAKE_RTOL = 1e-3  # wide enough that a mistake can be written as a rounded literal
MAX_DEPTH = 20


def check(got: object, expected: object, goal: str = "", **options: Any) -> None:
    """Raise CheckFailed unless `got` matches `expected` in type, shape and values.

    goal: what is being checked, such as "works on an array".
    mistakes: {hint: what an answer with that mistake gives}.
    hint: advice for when none of the mistakes is recognised.
    rtol, atol: numbers match within atol + rtol * |expected|.
    """
    want = Expectation.of(expected, goal, **options)
    value = to_plain(got)
    if mismatch := want.mismatch(value):
        hint = want.recognise(value) or want.hint
        raise CheckFailed(f"{goal or 'Check'}: not yet. {mismatch.detail} {hint}".strip())
    print(f"Passed: {goal or 'check'}")
    _passed_in_cell.append(goal)


class CheckFailed(AssertionError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


@dataclass(frozen=True)
class Pattern:
    """Stands for several values, as an expected value or a mistake."""

    kind: str
    items: tuple[object, ...] = ()


NOT_FINITE = Pattern("not_finite")  # any result that holds a NaN or an infinity


def any_of(*alternatives: object) -> Pattern:
    """Match a result that matches one of the alternatives."""
    return Pattern("any_of", alternatives)


def includes(*items: object) -> Pattern:
    """Match a list that holds each of the items, in any order, among others."""
    return Pattern("includes", items)


def plotted(draw: Callable[..., object], *data: object) -> Any:
    """The axes after `draw(ax, *data)`. They are pyplot's current axes, and are never shown."""
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots()
    try:
        draw(ax, *data)
    finally:
        plt.close(figure)
    return ax


def drawn(ax: Any, only: str = "") -> list[Any]:
    """Each line, set of points and set of bars on matplotlib axes, as an array [xs, ys].

    only: "points" leaves out lines that have no markers, and "bars" leaves out all but bars.
    """
    caps = [c for group in _parts(ax, "containers") if hasattr(group, "has_yerr") for c in group[1]]
    curves = [line for line in _parts(ax, "lines") if line not in caps]
    marked = [line for line in curves if line.get_marker() not in ("None", "none", "", " ")]
    lines = [line.get_xydata() for line in (marked if only else curves)]
    scatters = [c for c in _parts(ax, "collections") if type(c).__name__ == "PathCollection"]
    dots = [scatter.get_offsets() for scatter in scatters]
    groups = [group.patches for group in _parts(ax, "containers") if hasattr(group, "patches")]
    bars = [[(bar.get_center()[0], bar.get_height()) for bar in group] for group in groups]
    return _series(bars) if only == "bars" else [*_series(lines), *_series(dots), *_series(bars)]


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


def labelled(ax: Any) -> dict[str, bool]:
    """Which axes of a matplotlib plot have a label."""
    return {"x label": bool(ax.get_xlabel().strip()), "y label": bool(ax.get_ylabel().strip())}


def to_plain(value: Any, depth: int = 0) -> Plain:
    """Copy a value into plain data."""

    def each(items: Any) -> list[Plain]:
        return [to_plain(item, depth + 1) for item in items]

    pandas = sys.modules.get("pandas")
    if value is None or isinstance(value, (bool, np.bool_)):
        return None if value is None else bool(value)
    if isinstance(value, str):
        return str.__str__(value)  # an exact str, also from NumPy's or any other subclass
    if depth > MAX_DEPTH:
        return {"kind": "other", "name": "deeply nested value"}
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, (np.ndarray, numbers.Complex)):
        if (array := np.asarray(value)).dtype.kind not in "biufc":
            return to_plain(array.tolist(), depth + 1)
        if array.ndim == 0 and array.dtype.kind != "c":
            return to_plain(array.item())
        dtype = "<c16" if array.dtype.kind == "c" else "<f8"
        data = base64.b64encode(array.astype(dtype).tobytes()).decode()
        return {"kind": "array", "dtype": dtype, "shape": list(array.shape), "data": data}
    if type(value).__name__ == "Pattern":  # by name: a grader has its own copy of this module
        return {"kind": value.kind, "items": each(value.items)}
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"kind": "raises", "name": value.__name__}
    if isinstance(value, (list, tuple, range)):
        return {"kind": "list", "items": each(value)}
    if isinstance(value, (set, frozenset)):
        return {"kind": "set", "items": sorted(each(value), key=repr)}
    if isinstance(value, Mapping):
        return {"kind": "dict", "keys": each(value), "items": each(value.values())}
    if pandas and value is pandas.NA:
        return math.nan
    if pandas and isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return to_plain(value.to_numpy(), depth + 1)
    if pandas and isinstance(value, pandas.Series):
        index, values = each([value.index, value.to_numpy()])
        return {"kind": "Series", "index": index, "values": values}
    if pandas and isinstance(value, pandas.DataFrame):
        columns = each(column.to_numpy() for _, column in value.items())
        index = to_plain(value.index, depth + 1)
        return {"kind": "DataFrame", "index": index, "keys": each(value.columns), "items": columns}
    if type(value).__module__.split(".")[0] in ("datetime", "pandas") and np.ndim(value) == 0:
        return str(value)
    return {"kind": "other", "name": type(value).__name__}


@dataclass(frozen=True)
class Mismatch:
    summary: str  # gives no value away, so it may be shown for a hidden check
    detail: str


@dataclass(frozen=True)
class Expectation:
    """All of a check but the answer, as plain data."""

    expected: Plain
    goal: str
    mistakes: dict[str, Plain]
    hint: str
    rtol: float
    atol: float

    @classmethod
    def of(
        cls,
        expected: object,
        goal: str = "",
        *,
        mistakes: Mapping[str, object] | None = None,
        hint: str = "",
        rtol: float = RTOL,
        atol: float = ATOL,
    ) -> Expectation:
        if _kind(plain := to_plain(expected)) == "other":
            raise TypeError(f"check() compares plain data, and cannot expect a {plain['name']}")
        known = {text: to_plain(value) for text, value in (mistakes or {}).items()}
        return cls(plain, goal, known, hint, float(rtol), float(atol))

    def mismatch(self, got: Plain) -> Mismatch | None:
        return _compare(got, self.expected, self.rtol, self.atol)

    def recognise(self, got: Plain) -> str:
        """The hint of the mistake that gives this result, if there is one."""
        for rtol in (self.rtol, max(self.rtol, MISTAKE_RTOL)):
            for hint, wrong in self.mistakes.items():
                if not _compare(got, wrong, rtol, self.atol):
                    return hint
        return ""


_NAMES = {
    "NoneType": "None", "bool": "True or False", "int": "a number", "float": "a number",
    "str": "text", "array": "an array", "list": "a list or tuple", "includes": "a list",
    "set": "a set", "dict": "a dictionary", "Series": "a Series", "DataFrame": "a DataFrame",
}  # fmt: skip


def _kind(value: Plain) -> str:
    return str(value["kind"]) if isinstance(value, dict) else type(value).__name__


def _numbers(value: Plain) -> Any:
    """The value as a NumPy array, or None if it is not a rectangular block of numbers."""
    kind = _kind(value)
    if kind in ("bool", "int", "float"):
        return np.array(math.inf if kind == "int" and value.bit_length() > 1023 else value, float)
    if kind == "array":
        dtype = "<c16" if value["dtype"] == "<c16" else "<f8"
        return np.frombuffer(base64.b64decode(value["data"]), dtype).reshape(value["shape"])
    if kind == "Series":
        return _numbers(value["values"])
    if kind in ("list", "DataFrame"):
        rows = [_numbers(math.nan if item is None else item) for item in value["items"]]
        if all(row is not None and row.shape == rows[0].shape for row in rows):
            return np.array(rows).T if kind == "DataFrame" else np.array(rows)
    return None


def _items(value: Plain) -> list[Plain] | None:
    if (kind := _kind(value)) == "Series":
        return _items(value["values"])
    if kind == "array" and value["shape"]:
        return [to_plain(row) for row in _numbers(value)]
    return list(value["items"]) if kind == "list" else None


def _leaves(value: Plain) -> Iterator[Any]:
    if (block := _numbers(value)) is not None:
        yield block
    elif isinstance(value, dict):
        for item in value.get("items", []):
            yield from _leaves(item)


def _show(value: Plain) -> str:
    if not isinstance(value, dict):
        return f"{value:.8g}" if isinstance(value, float) else repr(value)[:200]
    if value["kind"] in ("array", "Series") and (block := _numbers(value)) is not None:
        return np.array2string(block, precision=6, threshold=12, separator=", ")
    if (items := value.get("items")) is None:
        return _NAMES.get(value["kind"], "an object")
    return "[" + ", ".join([*map(_show, items[:12]), *["..."] * (len(items) > 12)]) + "]"


def _differs(what: str, got: object, wanted: object) -> Mismatch:
    return Mismatch(f"Your result has the wrong {what}.", f"You gave {got}; we expected {wanted}.")


def _wrong_type(got: Plain, expected: Plain) -> Mismatch:
    ours, yours = _NAMES.get(_kind(expected), "another result"), _NAMES.get(_kind(got), "an object")
    text = f"You gave {yours}; we expected {ours}."
    if yours == ours:
        text = f"You gave {yours} with the wrong kind of contents."
    text += " Is a `return` missing?" if got is None else ""
    return Mismatch(text, text)


def _within(place: str, mismatch: Mismatch | None) -> Mismatch | None:
    if mismatch and mismatch.detail.startswith("In "):
        return Mismatch(mismatch.summary, f"In {place}, {mismatch.detail[3:]}")
    return mismatch and Mismatch(mismatch.summary, f"In {place}: {mismatch.detail}")


def _compare(got: Plain, expected: Plain, rtol: float, atol: float) -> Mismatch | None:
    kind = _kind(expected)
    if kind == "any_of":
        results = [_compare(got, item, rtol, atol) for item in expected["items"]]
        return results[0] if all(results) else None
    if kind == "not_finite":
        finite = all(np.isfinite(block).all() for block in _leaves(got))
        return _differs("values", _show(got), "NaN or infinity") if finite else None
    if kind == "int" and _kind(got) == "int" and (rtol, atol) == (RTOL, ATOL):
        return None if got == expected else _differs("value", got, expected)
    if kind in ("bool", "int", "float", "array"):
        return _compare_numbers(got, expected, rtol, atol)
    if kind in ("list", "includes"):
        return _compare_items(got, expected, rtol, atol)
    if _kind(got) != kind:
        return _wrong_type(got, expected)
    has_rows = kind in ("Series", "DataFrame")
    if has_rows and (wrong := _compare(got["index"], expected["index"], 0, 0)):
        return Mismatch("Your result has the wrong rows.", f"In the row labels: {wrong.detail}")
    if kind == "Series":
        return _compare(got["values"], expected["values"], rtol, atol)
    if kind in ("dict", "DataFrame"):
        return _compare_by_key(got, expected, rtol, atol)
    same = kind != "other" and got == expected
    return None if same else _differs("value", _show(got), _show(expected))


def _compare_numbers(got: Plain, expected: Plain, rtol: float, atol: float) -> Mismatch | None:
    yours, ours = _numbers(got), _numbers(expected)
    if yours is None:
        return _wrong_type(got, expected)
    if yours.shape != ours.shape:
        shapes = (f"shape {a.shape}" if a.ndim else "a single number" for a in (yours, ours))
        return _differs("shape", *shapes)
    with np.errstate(all="ignore"):
        close = np.isclose(yours, ours, rtol=rtol, atol=atol, equal_nan=True)
    if close.all():
        return None
    if ours.size <= 12:
        return _differs("values" if ours.ndim else "value", _show(got), _show(expected))
    first = tuple(int(i) for i in np.argwhere(~close)[0])
    wrong = _differs("values", f"{yours[first]:.8g}", f"{ours[first]:.8g}")
    return _within(f"entry {list(first)}, the first of {(~close).sum()} that differ", wrong)


def _compare_items(got: Plain, expected: Plain, rtol: float, atol: float) -> Mismatch | None:
    yours, ours = _items(got), expected["items"]
    if yours is None:
        return _wrong_type(got, expected)
    if expected["kind"] == "includes":
        for wanted in ours:
            if all(_compare(item, wanted, rtol, atol) for item in yours):
                sought = _show(wanted)
                if (xy := _numbers(wanted)) is not None and xy.ndim == 2 and len(xy) == 2:
                    sought = f"x = {_show(to_plain(xy[0]))} with y = {_show(to_plain(xy[1]))}"
                return Mismatch("Something is missing.", f"We did not find {sought}.")
        return None
    if len(yours) != len(ours):
        return _differs("length", f"{len(yours)} items", len(ours))
    for position, wanted in enumerate(ours):
        if wrong := _compare(yours[position], wanted, rtol, atol):
            if len(ours) <= 12 and not any(isinstance(item, dict) for item in (*yours, *ours)):
                return _differs("values", _show(got), _show(expected))
            return _within(f"item {position}", wrong)
    return None


def _compare_by_key(got: Plain, expected: Plain, rtol: float, atol: float) -> Mismatch | None:
    what = "column" if expected["kind"] == "DataFrame" else "key"
    yours, ours = ([_show(key) for key in side["keys"]] for side in (got, expected))
    if sorted(yours) != sorted(ours):
        return _differs(f"{what}s", f"the {what}s {', '.join(yours[:30])}", ", ".join(ours[:30]))
    places = {key: position for position, key in enumerate(yours)}
    for position, key in enumerate(ours):
        item = got["items"][position if yours == ours else places[key]]
        if wrong := _compare(item, expected["items"][position], rtol, atol):
            return _within(f"{what} {key}", wrong)
    return None


_passed_in_cell: list[str] = []
_awaited: set[str] = set()  # variables of cells that stopped at an unanswered task


def _after_cell(result: Any) -> None:
    if _passed_in_cell and result and result.success:
        print("These checks pass. Hidden tests will try other inputs when your work is graded.")
    _passed_in_cell.clear()
    if result and hasattr(result.error_in_exec, "unanswered"):
        names = ast.walk(ast.parse(_shell.transform_cell(result.info.raw_cell)))
        _awaited.update(n.id for n in names if type(n) is ast.Name and type(n.ctx) is ast.Store)


def _show_unanswered(shell: Any, kind: Any, error: Any, trace: Any, tb_offset: Any = None) -> None:
    name, message = traceback.extract_tb(trace)[-1].name, ""
    if issubclass(kind, NotImplementedError) and not error.args:
        where = "this cell" if name.startswith("<") else f"`{name}`"
        message = f"Not attempted yet: put your code in place of the `raise` line in {where}."
    elif issubclass(kind, NameError) and name == "<module>" and error.name in _awaited:
        message = f"Not ready yet: do the tasks above, then run the cell that sets `{error.name}`."
    if message:
        error._render_traceback_, error.unanswered = lambda: [message], True
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


_shell: Any = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
if _shell:
    _shell.events.register("post_run_cell", _after_cell)
    _shell.set_custom_exc((NotImplementedError, NameError), _show_unanswered)
