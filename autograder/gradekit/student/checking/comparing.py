"""`check`: compare numbers, text, containers, arrays and tables, and say how they differ."""

from __future__ import annotations

from typing import Any

import numpy as np

from gradekit.student.checking.plain import (
    Plain,
    as_items,
    as_numbers,
    kind_in_words,
    kind_of,
    number_blocks,
    objects_in,
    shown,
    to_plain,
)
from gradekit.student.checking.tolerance import MISTAKE_RTOL, RTOL, Tolerance
from gradekit.student.checking.verdict import (
    INCOMPLETE,
    NO_LABEL,
    NO_RESULT,
    WRONG_COLUMNS,
    WRONG_KEYS,
    WRONG_KIND,
    WRONG_LENGTH,
    WRONG_ROWS,
    WRONG_SHAPE,
    WRONG_VALUE,
    WRONG_VALUES,
    Mismatch,
    Mistakes,
    begin,
    conclude,
)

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
