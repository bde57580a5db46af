"""gradekit checks: compare an answer with what was expected, and say what to try.

Keep this file beside your notebook. It needs only NumPy and pandas.

Both sides of a comparison are first copied into plain data, so an answer's own `__eq__` is never
called, and a grader can compare in another process with this same code.
"""

from __future__ import annotations

import base64
import math
import numbers
import sys
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

__all__ = ["NOT_FINITE", "any_of", "check", "drawn", "includes", "labelled"]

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
    mismatch = want.mismatch(value)
    if mismatch:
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


def drawn(ax: Any) -> list[Any]:
    """Each line, set of points and set of bars on matplotlib axes, as an array [xs, ys]."""
    series = [line.get_xydata() for line in ax.lines]
    series += [dots.get_offsets() for dots in ax.collections]
    for group in ax.containers:
        if bars := getattr(group, "patches", None):
            series.append([(bar.get_x() + bar.get_width() / 2, bar.get_height()) for bar in bars])
    pairs = [np.asarray(points, dtype=float).reshape(-1, 2) for points in series]
    return [points[np.argsort(points[:, 0], kind="stable")].T for points in pairs]


def labelled(ax: Any) -> dict[str, bool]:
    """Which axes of a matplotlib plot have a label."""
    return {"x label": bool(ax.get_xlabel().strip()), "y label": bool(ax.get_ylabel().strip())}


def to_plain(value: Any, depth: int = 0) -> Plain:
    """Copy a value into plain data."""

    def each(items: Any) -> list[Plain]:
        return [to_plain(item, depth + 1) for item in items]

    pandas = sys.modules.get("pandas")
    if value is None or isinstance(value, (bool, str)):
        return value
    if depth > MAX_DEPTH:
        return {"kind": "other", "name": "deeply nested value"}
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, (np.ndarray, numbers.Complex)):
        array = np.asarray(value)
        if array.dtype.kind not in "biufc":
            return to_plain(array.tolist(), depth + 1)
        if array.ndim == 0 and array.dtype.kind != "c":
            return to_plain(array.item())
        dtype = "<c16" if array.dtype.kind == "c" else "<f8"
        data = base64.b64encode(array.astype(dtype).tobytes()).decode()
        return {"kind": "array", "dtype": dtype, "shape": list(array.shape), "data": data}
    if isinstance(value, Pattern):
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
        plain = to_plain(expected)
        if _kind(plain) == "other":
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
    "NoneType": "None",
    "bool": "True or False",
    "int": "a number",
    "float": "a number",
    "str": "text",
    "array": "an array",
    "list": "a list or tuple",
    "includes": "a list",
    "set": "a set",
    "dict": "a dictionary",
    "Series": "a Series",
    "DataFrame": "a DataFrame",
}


def _kind(value: Plain) -> str:
    return str(value["kind"]) if isinstance(value, dict) else type(value).__name__


def _numbers(value: Plain) -> Any:
    """The value as a NumPy array, or None if it is not a rectangular block of numbers."""
    kind = _kind(value)
    if kind in ("bool", "int", "float"):
        return np.array(value, dtype=float)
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
    kind = _kind(value)
    if kind == "Series":
        return _items(value["values"])
    if kind == "array" and value["shape"]:
        return [to_plain(row) for row in _numbers(value)]
    return list(value["items"]) if kind == "list" else None


def _leaves(value: Plain) -> Iterator[Any]:
    block = _numbers(value)
    if block is not None:
        yield block
    elif isinstance(value, dict):
        for item in value.get("items", []):
            yield from _leaves(item)


def _show(value: Plain) -> str:
    if not isinstance(value, dict):
        return f"{value:.8g}" if isinstance(value, float) else repr(value)[:200]
    if value["kind"] in ("array", "Series") and (block := _numbers(value)) is not None:
        return np.array2string(block, precision=6, threshold=12, separator=", ")
    items = value.get("items")
    if items is None:
        return _NAMES.get(value["kind"], "an object")
    return "[" + ", ".join([*map(_show, items[:12]), *["..."] * (len(items) > 12)]) + "]"


def _differs(what: str, got: object, expected: object) -> Mismatch:
    return Mismatch(f"Your result has the wrong {what}.", f"You gave {got}; we expected {expected}.")


def _wrong_type(got: Plain, expected: Plain) -> Mismatch:
    ours, yours = _NAMES.get(_kind(expected), "another result"), _NAMES.get(_kind(got), "an object")
    text = f"You gave {yours}; we expected {ours}."
    if yours == ours:
        text = f"You gave {yours} with the wrong kind of contents."
    if got is None:
        text += " Is a `return` missing?"
    return Mismatch(text, text)


def _within(place: str, mismatch: Mismatch | None) -> Mismatch | None:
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
    if kind in ("Series", "DataFrame") and (wrong := _compare(got["index"], expected["index"], 0, 0)):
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
                return Mismatch("Something is missing.", f"We did not find {_show(wanted)}.")
        return None
    if len(yours) != len(ours):
        return _differs("length", f"{len(yours)} items", len(ours))
    for position, wanted in enumerate(ours):
        if wrong := _compare(yours[position], wanted, rtol, atol):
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


def _mention_hidden_tests(result: Any) -> None:
    if _passed_in_cell and result is not None and result.success:
        print("These checks pass. Hidden tests will try other inputs when your work is graded.")
    _passed_in_cell.clear()


def _show_unanswered(shell: Any, kind: Any, error: Any, trace: Any, tb_offset: Any = None) -> None:
    if not error.args:
        name = traceback.extract_tb(trace)[-1].name
        where = "this cell" if name.startswith("<") else f"`{name}`"
        message = f"Not attempted yet: put your code in place of the `raise` line in {where}."
        error._render_traceback_ = lambda: [message]
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


if _shell := ("IPython" in sys.modules and sys.modules["IPython"].get_ipython()):
    _shell.events.register("post_run_cell", _mention_hidden_tests)
    _shell.set_custom_exc((NotImplementedError,), _show_unanswered)
