"""Compare sympy expressions by their values at many points, so that any equal form passes.

Nothing here turns text into an expression: sympify, subs and lambdify would all run it as code.
"""

from __future__ import annotations

import importlib
import math
import numbers
import random
from collections.abc import Iterable, Iterator
from typing import Any

from gradekit.student.checking.comparing import differs, wrong_kind
from gradekit.student.checking.plain import to_plain
from gradekit.student.checking.verdict import (
    WRONG_EXPRESSION,
    WRONG_SHAPE,
    Mismatch,
    Mistakes,
    begin,
    conclude,
    mistake_where,
)

_POINTS, _ENOUGH_POINTS, _DIGITS = 24, 4, 50
_EXACT_RTOL, _DECIMAL_RTOL = 1e-30, 1e-12  # a decimal such as 1 / 3 has only 16 good digits
_CANCELLED = 1e-45  # what is left of terms that cancel, as a fraction of their size


def check_expression(
    got: object,
    expected: object,
    goal: str = "",
    *,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless `got` equals the sympy expression or matrix `expected`.

    Symbols are matched by name. One that `expected` makes no assumption about is taken as positive.
    """
    begin(goal, hint, mistakes)
    mismatch = _expression_mismatch(got, expected)
    known = mismatch and mistake_where(lambda wrong: not _expression_mismatch(got, wrong), mistakes)
    conclude(goal, mismatch, hint, known or "")


def _sympy() -> Any:
    return importlib.import_module("sympy")


def _as_matrix(value: Any) -> Any:
    """A single expression becomes a matrix of one entry. None if it is not symbolic."""
    sympy = _sympy()
    if isinstance(value, sympy.MatrixBase):
        return sympy.ImmutableMatrix(value)
    if isinstance(value, (sympy.Expr, numbers.Complex)) and not isinstance(value, bool):
        return sympy.ImmutableMatrix([[value]])
    return None


def _expression_mismatch(got: Any, expected: Any) -> Mismatch | None:
    yours, ours = _as_matrix(got), _as_matrix(expected)
    if ours is None:
        raise TypeError(f"check_expression() needs a sympy expression to expect, not {expected!r}.")
    if yours is None:
        return wrong_kind(to_plain(got), "a sympy expression, written with the task's symbols")
    if yours.shape != ours.shape:
        shapes = (
            "a single expression" if side.shape == (1, 1) else f"a matrix with shape {side.shape}"
            for side in (yours, ours)
        )
        return differs(WRONG_SHAPE, *shapes)
    if all(_equal_everywhere(_as_meant(a), _as_meant(b)) for a, b in zip(yours, ours, strict=True)):
        return None
    text = f"You gave {str(got)[:200]}, which is not equal to the right expression."
    if extra := sorted(_unknowns(yours).keys() - _unknowns(ours).keys()):
        text += f" The result should not depend on {', '.join(extra[:10])}."
    return Mismatch(WRONG_EXPRESSION, text)


def _as_meant(expression: Any) -> Any:
    """Worked out, and with each short decimal exact, so that expanding a power changes nothing."""
    sympy, worked = _sympy(), expression.doit()
    short = {n: sympy.Float(f"{float(n):.12g}", _DIGITS) for n in worked.atoms(sympy.Float)}
    return worked.xreplace({n: s for n, s in short.items() if abs(s - n) <= 1e-15 * abs(n)})


def _unknowns(expression: Any) -> dict[str, list[Any]]:
    """Symbols, and functions such as x(t) with their derivatives, by how they are written."""
    sympy = _sympy()
    functions = expression.atoms(sympy.core.function.AppliedUndef, sympy.Derivative)
    found: dict[str, list[Any]] = {}
    for unknown in expression.free_symbols | functions:
        found.setdefault(str(unknown), []).append(unknown)
    return found


def _sample(unknown: Any, draw: random.Random) -> Any:
    """A value that the assumptions about the unknown allow."""
    sympy = _sympy()
    sign = -1 if unknown.is_nonpositive else 1
    if unknown.is_real and unknown.is_nonnegative is None and unknown.is_nonpositive is None:
        sign = draw.choice((-1, 1))
    if unknown.is_integer:
        step, first = (2, 1 if unknown.is_odd else 2) if unknown.is_odd is not None else (1, 1)
        return sympy.Integer(sign * draw.randrange(first, 13, step))
    value = sympy.Float(sign * 10 ** draw.uniform(-1, 1), _DIGITS)
    if unknown.is_complex and not unknown.is_real:
        return sympy.I * value + (0 if unknown.is_imaginary else draw.uniform(-3, 3))
    return value


def _value_at(expression: Any, unknowns: dict[str, list[Any]], point: dict[str, Any]) -> Any:
    """None where it has no finite value."""
    values = {each: point[name] for name, same in unknowns.items() for each in same}
    try:
        value = expression.xreplace(values).evalf(_DIGITS)
    except (ArithmeticError, TypeError, ValueError):
        return None
    is_number = all(part.is_Number and part.is_finite for part in value.as_real_imag())
    return value if is_number else None


def _size_of_terms(expression: Any, point: dict[str, Any]) -> Any:
    """Its value if no term cancelled another, as they do in 1 - tanh(x) at a large x."""
    if expression.is_Add or expression.is_Mul:
        sizes = [_size_of_terms(part, point) for part in expression.args]
        return sum(sizes) if expression.is_Add else math.prod(sizes)
    return abs(_value_at(expression, _unknowns(expression), point) or 0)


def _equal_everywhere(got: Any, expected: Any) -> bool:
    if got == expected:
        return True
    in_yours, in_ours = _unknowns(got), _unknowns(expected)
    unknowns = sorted({**in_yours, **in_ours}.items())
    draw = random.Random(0)
    points = ({name: _sample(same[0], draw) for name, same in unknowns} for _ in range(_POINTS))
    has_decimals = got.has(_sympy().Float) or expected.has(_sympy().Float)
    rtol = _DECIMAL_RTOL if has_decimals else _EXACT_RTOL
    compared = False
    for point, ours in _values_to_compare(expected, in_ours, points):
        yours = _value_at(got, in_yours, point)
        if yours is None:
            return False
        excess = abs(yours - ours) - rtol * (abs(ours) or 1)
        sizes = (_size_of_terms(side, point) for side in (got, expected))
        if excess > 0 and excess > _CANCELLED * sum(sizes):
            return False
        compared = True
    return compared


def _values_to_compare(
    expected: Any, unknowns: dict[str, list[Any]], points: Iterable[dict[str, Any]]
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each point with its value, worked out only when needed: a wrong form fails at the first.

    Equal forms of a real formula may take different square roots outside its range, as at v > c.
    So complex values count only if the formula is complex, or has too few real ones.
    """
    real, unreal = 0, []
    for point in points:
        value = _value_at(expected, unknowns, point)
        if value is not None and value.is_real:
            real += 1
            yield point, value
        elif value is not None:
            unreal.append((point, value))
    if real < _ENOUGH_POINTS or expected.has(_sympy().I):
        yield from unreal
