"""Copy both sides of a comparison into plain data, so that an answer's `__eq__` is never called."""

from __future__ import annotations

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
