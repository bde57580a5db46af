"""Checks of units, significant figures, random estimates, choices and exceptions."""

from __future__ import annotations

import contextlib
import importlib
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from gradekit.student.checking.comparing import differs, mismatch_of, wrong_kind
from gradekit.student.checking.plain import as_numbers, shown, to_plain
from gradekit.student.checking.tolerance import MISTAKE_RTOL, RTOL
from gradekit.student.checking.verdict import (
    NO_UNITS,
    NOT_AN_OPTION,
    NOT_RAISED,
    NOT_ROUNDED,
    TOO_FAR,
    UNKNOWN_UNITS,
    WRONG_CHOICE,
    WRONG_DIMENSION,
    WRONG_VALUE,
    WRONG_VALUES,
    Mismatch,
    Mistakes,
    begin,
    conclude,
    mistake_where,
)


def check_quantity(
    got: object,
    expected: object,
    goal: str = "",
    *,
    mistakes: Mistakes | None = None,
    hint: str = "",
    rtol: float = RTOL,
    atol: float | None = None,
) -> None:
    """Raise CheckFailed unless the pint quantity `got` equals `expected`, in any compatible unit.

    expected: a quantity, or text such as "9.81 m/s^2". atol is in its unit.
    """
    begin(goal, hint, mistakes)
    mismatch = _quantity_mismatch(got, expected, rtol, atol)
    known = mismatch and mistake_where(
        lambda wrong: not _quantity_mismatch(got, wrong, max(rtol, MISTAKE_RTOL), atol), mistakes
    )
    conclude(goal, mismatch, hint, known or "")


def _quantity_mismatch(got: Any, expected: Any, rtol: float, atol: float | None) -> Mismatch | None:
    pint = importlib.import_module("pint")
    ours = expected if isinstance(expected, pint.Quantity) else _authors_quantity(pint, expected)
    has_units = isinstance(got, pint.Quantity)
    magnitude = to_plain(got.magnitude if has_units else got)
    if (numbers := as_numbers(magnitude)) is None:
        return wrong_kind(magnitude, "a pint quantity: a number or an array multiplied by a unit")
    if not has_units and not ours.dimensionless:
        text = f"You gave {shown(magnitude)} with no units. Multiply it by its unit."
        return Mismatch(NO_UNITS, text)
    # Made afresh from the names of its units, as quantities of two registries cannot be compared.
    names = pint.util.UnitsContainer(dict(got.unit_items()) if has_units else {})
    try:
        yours = type(ours)(numbers * 1.0, names)
        converted = yours.to(ours.units).magnitude
    except pint.UndefinedUnitError:
        return Mismatch(UNKNOWN_UNITS, f"We do not know the unit {names}. Use one of pint's own.")
    except (pint.DimensionalityError, pint.OffsetUnitCalculusError):
        return Mismatch(
            WRONG_DIMENSION,
            f"Your result has the wrong dimensions. It is in {yours.units}, which cannot be "
            f"converted to {ours.units}.",
        )
    wrong = mismatch_of(converted, ours.magnitude, rtol, atol)
    if wrong and wrong.summary in (WRONG_VALUE, WRONG_VALUES):
        wrong.observed += f" Both are in {ours.units}."
    return wrong


def _authors_quantity(pint: Any, written: Any) -> Any:
    """The number is read apart, since pint refuses to multiply by a unit such as degC."""
    registry = pint.get_application_registry()
    parts = re.fullmatch(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s+([^\W\d].*)", str(written))
    if isinstance(written, str) and parts:
        return registry.Quantity(float(parts[1]), parts[2])
    return registry.Quantity(written)


def check_figures(
    got: object,
    expected: float,
    figures: int,
    goal: str = "",
    *,
    rounded: bool = False,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless the number `got` is right to so many significant figures.

    rounded: also refuse an answer that has more figures than that.
    """
    begin(goal, hint, mistakes)
    if figures < 1 or np.ndim(expected) or not math.isfinite(expected):
        raise ValueError(
            "check_figures() needs one finite value, and at least 1 significant figure."
        )
    value = to_plain(got)
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return conclude(goal, wrong_kind(value, "a single number"), hint)
    number = float(as_numbers(value))
    precision = f"to {figures} significant figure{'s' if figures > 1 else ''}"
    if not _agree_to_figures(number, expected, figures):
        wanted = f"{expected:#.{figures}g}".replace(".e", "e").rstrip(".")
        known = mistake_where(lambda wrong: _agree_to_figures(number, wrong, figures), mistakes)
        return conclude(
            goal, differs(WRONG_VALUE, shown(value), f"{wanted}, {precision}"), hint, known
        )
    too_long = rounded and not math.isclose(number, _to_figures(number, figures), rel_tol=1e-12)
    unrounded = Mismatch(NOT_ROUNDED, f"You gave {number!r}. Round it {precision}.")
    return conclude(goal, unrounded if too_long else None, hint)


def _to_figures(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}")


def _agree_to_figures(got: float, expected: float, figures: int) -> bool:
    """They round alike, or are within half a unit of the last figure: a tie may go either way."""
    if _to_figures(got, figures) == _to_figures(expected, figures):
        return True
    exponent = int(f"{expected:.15e}".partition("e")[2])
    half_a_unit = 0.5 * 10.0 ** (exponent - figures + 1)
    return expected != 0 and abs(got - expected) <= half_a_unit * (1 + 1e-9)


def check_estimate(
    got: object,
    expected: object,
    standard_error: object,
    goal: str = "",
    *,
    sigmas: float = 5,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless a Monte Carlo result is right within `sigmas` standard errors.

    standard_error: that of a right answer, as a number or one for each entry.
    """
    begin(goal, hint, mistakes)
    allowed = sigmas * np.asarray(standard_error, float)
    if not (np.isfinite(allowed) & (allowed >= 0)).all():
        raise ValueError("check_estimate() needs a standard error that is finite and not negative.")
    value = to_plain(got)

    def near(centre: Any) -> bool:
        yours, ours = as_numbers(value), np.asarray(centre)
        return yours.shape == ours.shape and bool((np.abs(yours - ours) <= allowed).all())

    wrong = mismatch_of(got, np.asarray(expected))
    if wrong is None or wrong.summary not in (WRONG_VALUE, WRONG_VALUES):
        return conclude(goal, wrong, hint)
    wanted = f"{shown(to_plain(expected))}, give or take {shown(to_plain(allowed))}"
    too_far = Mismatch(TOO_FAR, f"You gave {shown(value)}; we expected {wanted}. {TOO_FAR}")
    return conclude(goal, None if near(expected) else too_far, hint, mistake_where(near, mistakes))


def check_choice(
    got: object,
    options: Collection[object],
    goal: str = "",
    *,
    correct: object = None,
    mistakes: Mistakes | None = None,
    hint: str = "",
) -> None:
    """Raise CheckFailed unless `got` is among the options, such as "ABCD". Case does not matter.

    correct: the right option, or a list of all the right ones. Give it only in a hidden test.
    """
    goal = goal or ("your answer is one of the options" if correct is None else "the right choice")
    begin(goal, hint, mistakes)
    options = re.findall(r"[^\s,;]", options) if isinstance(options, str) else options
    offered = {_option(option) for option in options}
    if correct is not None and not _chosen(correct, offered):
        raise ValueError("The correct answer given to check_choice() is not among its options.")
    chosen, mismatch = _chosen(got, offered), None
    if not chosen:
        gave, listed = shown(to_plain(got)), ", ".join(map(repr, options))
        mismatch = Mismatch(NOT_AN_OPTION, f"You gave {gave}. Choose from {listed}.")
    elif correct is not None and chosen != _chosen(correct, offered):
        mismatch = Mismatch(WRONG_CHOICE, WRONG_CHOICE)
    known = mistake_where(
        lambda wrong: bool(chosen) and chosen == _chosen(wrong, offered), mistakes
    )
    conclude(goal, mismatch, hint, known)


def _option(written: object) -> str:
    plain = to_plain(written)
    return plain.strip() if isinstance(plain, str) else shown(plain)


def _meant(written: object, offered: set[str]) -> str:
    """The option, or "". Case and brackets count only if they tell two apart, as in mW and MW."""

    def bare(option: str) -> str:
        return option.lstrip("(").rstrip(").").casefold()

    given = _option(written)
    alike = [option for option in offered if bare(option) == bare(given)]
    return given if given in offered else alike[0] if len(alike) == 1 else ""


def _chosen(answer: Any, offered: set[str]) -> set[str]:
    """From "B", "(b)", ["A", "C"], "A, C" or "AC". Empty unless all of them are on offer."""
    if isinstance(answer, str):
        readings = [[answer], re.findall(r"[^\s,;]+", answer), list(answer.strip())]
    elif isinstance(answer, (list, tuple, set, frozenset)):
        readings = [[answer], list(answer)]
    else:
        readings = [] if answer is None else [[answer]]
    choices = ({_meant(item, offered) for item in reading} for reading in readings)
    return next((choice for choice in choices if all(choice)), set())


@contextlib.contextmanager
def check_raises(
    expected: type[Exception] | tuple[type[Exception], ...], goal: str = "", *, hint: str = ""
) -> Iterator[None]:
    """Raise CheckFailed unless the `with` block raises this exception, or one of these."""
    names = [kind.__name__ for kind in (expected if isinstance(expected, tuple) else [expected])]
    wanted = " or ".join(names)
    goal = goal or f"raises {wanted}"
    begin(goal, hint)
    happened = "ran without raising an exception"
    try:
        yield
    except Exception as error:
        # By name, because under grading the exception was raised in another process.
        raised = [kind.__name__ for kind in type(error).__mro__]
        if isinstance(error, (NotImplementedError, NameError)) and raised[0] not in names:
            raise  # a missing answer must not pass for a RuntimeError or an Exception
        said = f" ({str(error)[:200]})" if str(error) else ""
        happened = "" if set(names) & set(raised) else f"raised {raised[0]}{said}"
    mismatch = Mismatch(NOT_RAISED, f"Your code {happened}; we expected it to raise {wanted}.")
    conclude(goal, mismatch if happened else None, hint)
