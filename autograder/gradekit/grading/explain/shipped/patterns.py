"""How an answer's values differ from the right ones, as a physicist would notice."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.values import Row, as_array, close, numbers_in, stands_for

Relation = tuple[str, str]  # a sentence, and a short label for the class report
_EXTREME, _TOLERANCE = 30, 1e-4
_FACTORS = {
    "2": 2, "3": 3, "4": 4, "π": math.pi, "2π": 2 * math.pi, "4π": 4 * math.pi, "√2": 2**0.5,
    "ln 10, as between natural and base-10 logarithms": math.log(10),
    "ln 2, as between natural and base-2 logarithms": math.log(2),
    "180/π, as between degrees and radians": 180 / math.pi,
    **{f"{10**power:,}" if power < 7 else f"10^{power}": 10.0**power for power in range(1, 35)},
}  # fmt: skip
_FORMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "the reciprocal": ("are the reciprocals of the right ones", lambda want: 1 / want),
    "one minus the result": ("are one minus the right ones", lambda want: 1 - want),
    "a missing square root": ("are the squares of the right ones", np.square),
    "an extra square root": ("are the square roots of the right ones", np.sqrt),
    "reversed order": ("are in reverse order", lambda want: want[::-1]),
    "columns reversed": ("have their columns in reverse order", lambda want: want[:, ::-1]),
    "transposed": ("are transposed: rows and columns are swapped", np.transpose),
}


def relations(wrong: list[Row], right: list[Row]) -> Iterator[Relation]:
    """Of one function or variable. Each holds on every row, and the most telling comes first."""
    name, rows = f"`{wrong[0].name}`", wrong + right
    if right and all(map(_has_array, wrong)) and not any(map(_has_array, right)):
        yield f"{name} is right for a single number, but not for an array.", "scalars only"
    if any(row.error or row.draws for row in rows):
        return
    if rows[0].inputs is not None and all(row.got is None for row in rows):
        cause = "A function does that unless it reaches a `return` with a value."
        yield f"{name} gives back `None`. {cause}", "no return"
    if any(as_array(row.got) is None or as_array(row.result) is None for row in rows):
        return
    if any(stands_for(row.got) != stands_for(row.result) for row in rows):
        return
    overflows = not any(np.isfinite(as_array(row.got)).all() for row in wrong)
    if right and overflows and min(map(_largest_input, wrong)) > _EXTREME:
        said = "is right for ordinary inputs, but gives NaN or infinity for extreme ones."
        yield f"{name} {said}", "NaN at extremes"
    if not wrong[0].is_open:
        yield from _Numbers(f"The values of {name}", rows).relations()
    shapes = as_array(wrong[0].got).shape, as_array(wrong[0].result).shape
    if rows[0].inputs is None and shapes[0] != shapes[1]:
        yield f"{name} has the shape {shapes[0]}, and should have {shapes[1]}.", "the shape"


class _Numbers:
    def __init__(self, subject: str, rows: list[Row]) -> None:
        self._subject = subject
        self._pairs = [(as_array(row.got), as_array(row.result), row) for row in rows]
        wanted = {number for _, want, _ in self._pairs for number in want.ravel().tolist()}
        # One whole number, or only zeros and ones, would fit too many patterns by chance.
        self._is_telling = len(wanted) > 2 or not all(map(float.is_integer, wanted))
        self._is_varied = len(wanted) > 2

    def relations(self) -> Iterator[Relation]:
        if not self._is_telling:
            return
        if self._holds(lambda want, _: -want):
            yield f"{self._subject} have the wrong sign.", "the sign of the result"
        yield from self._forms()
        yield from self._factors()
        if self._is_varied:
            yield from self._constant_differences()
            yield from self._shifts()

    def _holds(self, form: Callable[..., Any], *settings: Any) -> bool:
        usable = 0
        for got, want, row in self._pairs:
            try:
                formed = as_array(form(want, row, *settings))
            except (LookupError, ValueError, ArithmeticError):
                return False
            if formed is not None and np.isfinite(formed).all():
                usable += not close(formed, want, _TOLERANCE)
                if not close(got, formed, _TOLERANCE):
                    return False
        return usable >= min(3, len(self._pairs))

    def _forms(self) -> Iterator[Relation]:
        misread = self._pairs[0][2].misread
        fitting = [m for m in misread if self._holds(lambda _, row, key: row.misread.get(key), m)]
        if len(fitting) == 1:
            said = fitting[0].replace("the sign", "the wrong sign")
            yield f"{self._subject} are those that come from {said}.", fitting[0]
        for label, (said, form) in _FORMS.items():
            if self._holds(lambda want, _, change: change(want), form):
                yield f"{self._subject} {said}.", label

    def _factors(self) -> Iterator[Relation]:
        def scaled(want: Any, row: Row, factor: Any, power: int) -> Any:
            return want * float(factor(_count(row)) if callable(factor) else factor) ** power

        counts = {
            "N, the number of items": lambda n: n,
            "N − 1": lambda n: n - 1,
            "N / (N − 1)": lambda n: n / (n - 1) if n > 1 else math.nan,
            "√(N / (N − 1))": lambda n: math.sqrt(n / (n - 1)) if n > 1 else math.nan,
        }
        in_size = " in magnitude" * any((want < 0).any() for _, want, _ in self._pairs)
        lengths = {_count(row) for _, _, row in self._pairs}
        for label, factor in (_FACTORS | (counts if len(lengths) > 1 else {})).items():
            for size, power in (("large", 1), ("small", -1)):
                if self._holds(scaled, factor, power):
                    said = f"{self._subject} are too {size}{in_size} by a factor of {label}."
                    yield said, f"a factor of {label.partition(', ')[0]}"

    def _constant_differences(self) -> Iterator[Relation]:
        usable = [
            (g, w) for g, w, _ in self._pairs if g.shape == w.shape and np.nan_to_num(w).any()
        ]
        for got, want in usable[:1]:
            place = np.nanargmax(np.abs(want))
            offset, ratio = (got - want).flat[place], (got / want).flat[place]
            if self._holds(lambda want, _, by: want + by, offset):
                said = f"are all too {'large' if offset > 0 else 'small'} by {abs(offset):.4g}"
                yield f"{self._subject} {said}.", f"an offset of {offset:.4g}"
            if ratio and self._holds(lambda want, _, by: want * by, ratio):
                said = f"are all {ratio:.4g} times the right ones"
                yield f"{self._subject} {said}.", f"a factor of {ratio:.4g}"

    def _shifts(self) -> Iterator[Relation]:
        long = [(g, w) for g, w, _ in self._pairs if g.ndim == w.ndim == 1 and len(g) == len(w) > 2]
        for ours, theirs in ((slice(1, None), slice(-1)), (slice(-1), slice(1, None))):
            shifted = all(close(got[theirs], want[ours], _TOLERANCE) for got, want in long)
            if shifted and any(len(set(want)) > 2 for _, want in long):
                yield f"{self._subject} are shifted along by one place.", "shifted by one"


def _count(row: Row) -> int:
    arrays = map(as_array, (row.inputs or {}).values())
    return max((len(array) for array in arrays if np.ndim(array)), default=0)


def _has_array(row: Row) -> bool:
    return any(isinstance(x, np.ndarray) and x.ndim for x in (row.inputs or {}).values())


def _largest_input(row: Row) -> float:
    return max(map(abs, numbers_in(list((row.inputs or {}).values()))), default=0)
