"""`check`: compare numbers, text, containers, arrays and tables, and say how they differ."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gradekit.student.checking.plain import (
    Plain,
    as_items,
    as_numbers,
    kind_in_words,
    kind_of,
    number_blocks,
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
    want = Expectation.of(expected, goal, mistakes=mistakes, hint=hint, rtol=rtol, atol=atol)
    value = to_plain(got)
    mismatch = want.mismatch(value)
    conclude(goal, mismatch, hint, want.recognise(value) if mismatch else "")


class Expectation(NamedTuple):
    """All of a check but the answer, as plain data."""

    expected: Plain
    goal: str
    mistakes: dict[str, Plain]
    hint: str
    rtol: float
    atol: float | None

    @classmethod
    def of(
        cls,
        expected: object,
        goal: str = "",
        *,
        mistakes: Mistakes | None = None,
        hint: str = "",
        rtol: float = RTOL,
        atol: float | None = None,
    ) -> Expectation:
        if kind_of(plain := to_plain(expected)) == "other":
            raise TypeError(
                f"check() compares plain data, and cannot expect {kind_in_words(plain)}. "
                "Use check_expression for sympy, and check_quantity for pint."
            )
        known = {text: to_plain(value) for text, value in (mistakes or {}).items()}
        return cls(plain, goal, known, hint, float(rtol), None if atol is None else float(atol))

    def mismatch(self, got: Plain) -> Mismatch | None:
        return _compare(got, self.expected, self._tolerance(self.rtol))

    def recognise(self, got: Plain) -> str:
        """The hint of the mistake that gives this result, if there is one."""
        for tolerance in map(self._tolerance, (self.rtol, max(self.rtol, MISTAKE_RTOL))):
            for hint, wrong in self.mistakes.items():
                if not _compare(got, wrong, tolerance):
                    return hint
        return ""

    def _tolerance(self, rtol: float) -> Tolerance:
        return Tolerance(rtol, self.atol).excluding(self.mistakes.values()).inside(self.expected)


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
    return mismatch._replace(place=f"{mismatch.place} in {place}" if mismatch.place else place)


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
    """Whole numbers have no rounding error, so by default they must be equal."""
    by_default = tolerance.rtol == RTOL and tolerance.atol is None
    return by_default and all(kind_of(value) == "int" for value in values)


def _first_difference(got: Plain, expected: Plain, close: Any) -> Mismatch | None:
    if close.all():
        return None
    if close.size <= _MOST_QUOTED:
        return differs(WRONG_VALUES if close.ndim else WRONG_VALUE, shown(got), shown(expected))
    first = tuple(int(index) for index in np.argwhere(~close)[0])
    yours, ours = (f"{as_numbers(side)[first]:.8g}" for side in (got, expected))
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
    if wrong := _compare(got["index"], expected["index"], Tolerance(0, 0)):
        yours, ours = (len(as_items(side["index"]) or ()) for side in (got, expected))
        if yours != ours:
            return differs(WRONG_ROWS, _counted(yours, "row"), ours)
        return _within("the row labels (the index)", wrong._replace(summary=WRONG_ROWS))
    if expected["kind"] == "Series":
        return _compare(got["values"], expected["values"], tolerance)
    return _compare_by_key(got, expected, tolerance)


def _compare_by_key(got: Plain, expected: Plain, tolerance: Tolerance) -> Mismatch | None:
    is_table = expected["kind"] == "DataFrame"
    yours, ours = ([shown(key) for key in side["keys"]] for side in (got, expected))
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
