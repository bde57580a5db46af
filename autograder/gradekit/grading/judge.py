"""The scoring rules: from how a test ran to what it earns."""

import math
import re
from dataclasses import dataclass

from gradekit.engine.guest.guards import EQUALS_EVERYTHING
from gradekit.engine.job import Ending, Ran
from gradekit.grading.plan import SealedCheck, TestPlan
from gradekit.student.checks import Mismatch, Plain

MAX_ELEMENTS = 1_000_000
_NUMPY_SCALAR = re.compile(
    r"(?:np|numpy)\.\w+\((.*)\)|(?:np|numpy)\.(True|False)_|array\(([^\[]*)\)"
)
_NOT_DATA = Mismatch("Your result could not be read.", "Your result could not be read.")


@dataclass(frozen=True)
class LastValue:
    number: float | None = None
    verdict: bool | None = None
    from_numpy: bool = False


@dataclass(frozen=True)
class Wrong:
    check: SealedCheck
    how: Mismatch
    mistake: str  # the hint, if it is a known one


def last_value(ran: Ran) -> LastValue | None:
    """Read from the printed form, as nbgrader does."""
    results = [out["data"] for out in ran.outputs if out["output_type"] == "execute_result"]
    shown = results[0].get("text/plain", "")[:100] if results else ""
    wrapped = _NUMPY_SCALAR.fullmatch(shown)
    text = next(filter(None, wrapped.groups()), "") if wrapped else shown
    if text in ("True", "False"):
        return LastValue(verdict=text == "True")
    try:
        return LastValue(float(text), from_numpy=wrapped is not None)
    except ValueError:
        return None


def mismatches(test: TestPlan, ran: Ran) -> list[Wrong]:
    """The sealed checks that came back with the wrong value."""
    found = []
    for check, sent in zip(test.checks, ran.values, strict=False):
        try:
            site, got = sent[:2]
            if (site, got) == (check.site, check.want.expected):
                continue
            _require_sane_shapes(got)
            how = check.want.mismatch(got) if site == check.site else _NOT_DATA
            if how:
                found.append(Wrong(check, how, check.want.recognise(got)))
        except Exception:  # the student's process can send any JSON at all
            found.append(Wrong(check, _NOT_DATA, ""))
    return found


def tricks(test: TestPlan, ran: Ran) -> list[str]:
    return [trick for trick in ran.tricks if trick not in test.own_tricks]


def ran_through(test: TestPlan, ran: Ran) -> bool:
    """To its end, with every check sent back and no trick played on the way."""
    fatal = ("during the test", EQUALS_EVERYTHING)
    meddled = any(trick.endswith(fatal) for trick in tricks(test, ran))
    return ran.ending is Ending.OK and len(ran.values) == len(test.checks) and not meddled


def score_of(test: TestPlan, points: float, ran: Ran) -> float:
    """For a test that ran through and whose checks matched."""
    value = None if test.is_sealed else last_value(ran)
    if value is None:  # text is as good as True, but None is not
        shows = any(output["output_type"] == "execute_result" for output in ran.outputs)
        return 0.0 if test.gives_score and not test.is_sealed and not shows else points
    if value.number is not None and math.isclose(value.number, points):
        return points
    if value.number is None:
        return 0.0 if test.gives_score and not value.verdict else points
    if test.gives_score:
        return 0.0 if math.isnan(value.number) else min(max(value.number, 0.0), points)
    return value.number if not value.from_numpy and 0 <= value.number <= points else points


def _require_sane_shapes(value: Plain) -> None:
    """An empty array can claim a billion rows."""
    pending, elements = [value], 0
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            elements += math.prod(max(1, int(side)) for side in item.get("shape", ())[:64])
            pending += item.values()
        elif isinstance(item, list):
            pending += (part for part in item if isinstance(part, (dict, list)))
        if elements > MAX_ELEMENTS:
            raise ValueError("too many elements")
