"""How close two numbers must be. The default follows the size of the expected values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from gradekit.student.checking.plain import Plain, number_blocks

RTOL = 1e-7
MISTAKE_RTOL = 1e-3  # wide enough that a mistake can be written as a rounded literal

# Fractions of the largest expected value.
_AROUND_ZERO = 1e-10  # what a long calculation may leave in place of a zero
_ROUNDED_ZERO = 1e-13  # an expected value below this may itself be a zero, as sin(pi) is
_LAST_DIGITS = 1e-15  # what subtracting two large values leaves in a small one
_TOO_SMALL_FOR_ROUNDING = 1e-17  # below this it is a small quantity in its own right


def _largest(blocks: Iterable[Any]) -> float:
    return max((float(np.abs(b[np.isfinite(b)]).max(initial=0)) for b in blocks), default=0.0)


class Tolerance:
    def __init__(self, rtol: float = RTOL, atol: float | None = None, size: float = 1.0) -> None:
        self.rtol, self.atol = rtol, atol
        self.size = size  # for zeros that have no other value beside them to give a size
        self.exact_integers = rtol <= RTOL and atol is None  # they have no rounding error

    def inside(self, container: Plain) -> Tolerance:
        """A large value elsewhere in a container never loosens the check of a zero."""
        size = _largest(number_blocks(container))
        return Tolerance(self.rtol, self.atol, min(size, 1.0)) if size else self

    def excluding(self, mistakes: Iterable[Plain]) -> Tolerance:
        """Tight enough that no known mistake, however small, is taken for zero."""
        sizes = filter(None, (_largest(number_blocks(mistake)) for mistake in mistakes))
        limit = min(sizes, default=np.inf) * MISTAKE_RTOL / _AROUND_ZERO
        return Tolerance(self.rtol, self.atol, min(self.size, limit))

    def close(self, got: Any, expected: Any) -> Any:
        """Which entries match, of two arrays of one shape."""
        if self.exact_integers and got.dtype == expected.dtype == np.int64:
            return got == expected
        with np.errstate(all="ignore"):
            atol = self._rounding(expected) if self.atol is None else self.atol
            return np.isclose(got, expected, rtol=self.rtol, atol=atol, equal_nan=True)

    def _rounding(self, expected: Any) -> Any:
        largest = _largest([expected]) or self.size
        share = np.abs(expected) / largest
        at_zero = max(_AROUND_ZERO * min(largest, 1.0), _ROUNDED_ZERO * largest)
        noise = largest * np.where(share < _ROUNDED_ZERO, _ROUNDED_ZERO, _LAST_DIGITS)
        elsewhere = np.where(share < _TOO_SMALL_FOR_ROUNDING, 0.0, np.minimum(noise, _AROUND_ZERO))
        return np.where(expected == 0, at_zero, elsewhere)
