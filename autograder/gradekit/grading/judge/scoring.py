"""The scoring rules: from how a test ran to what it earns."""

import math
import re
from dataclasses import dataclass

from gradekit.engine.job import Ending, StepResult
from gradekit.grading.plan import TestPlan
from gradekit.model.assignment import Cell

_NUMPY_SCALAR = re.compile(
    r"(?:np|numpy)\.\w+\((.*)\)|(?:np|numpy)\.(True|False)_|array\(([^\[]*)\)"
)
# How unittest, doctest, pytest and the traceback module report a failure without raising.
_UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR): \w+ \((?:\w+\.)*?(\w+)\.\w+\)", re.MULTILINE)
_OTHER_FAILURE = re.compile(
    r"^Traceback \(most recent call last\)|^Failed example:|^FAILED [\w(]"
    r"|\b[1-9]\d* failed\b.* in \d|^OK \(skipped=",
    re.MULTILINE,
)
_COMPLAINT = re.compile(r"\b(fail(s|ed|ure)?|wrong|incorrect|error|not (right|correct))\b", re.I)


@dataclass(frozen=True)
class LastValue:
    number: float | None = None
    verdict: bool | None = None
    from_numpy: bool = False


def earned(cell: Cell, test: TestPlan, result: StepResult) -> float | None:
    """None if the test failed outright, and otherwise all or part of its points."""
    if result.ending is not Ending.OK:
        return None
    if not test.gives_score and reported_failures(cell, result) > test.usual_failures:
        return None
    value, points = last_value(result), cell.points
    if value is None:  # text is as good as True, but None is not
        shows = any(output["output_type"] == "execute_result" for output in result.outputs)
        return 0.0 if test.gives_score and not shows else points
    if value.number is None:
        return 0.0 if test.gives_score and not value.verdict else points
    if math.isclose(value.number, points):
        return points
    if test.gives_score:
        return 0.0 if math.isnan(value.number) else min(max(value.number, 0.0), points)
    return value.number if not value.from_numpy and 0 <= value.number <= points else points


def last_value(result: StepResult) -> LastValue | None:
    """Read from the printed form, as nbgrader does."""
    results = [out["data"] for out in result.outputs if out["output_type"] == "execute_result"]
    shown = results[0].get("text/plain", "")[:100] if results else ""
    wrapped = _NUMPY_SCALAR.fullmatch(shown)
    text = next(filter(None, wrapped.groups()), "") if wrapped else shown
    if text in ("True", "False"):
        return LastValue(verdict=text == "True")
    try:
        return LastValue(float(text), from_numpy=wrapped is not None)
    except ValueError:
        return None


def reported_failures(cell: Cell, result: StepResult) -> int:
    """How many failures the test printed, in a form that can be read."""
    text = printed(result)
    if classes := _UNITTEST_FAILURE.findall(text):
        # unittest.main() runs the classes of earlier cells again, whose marks are lost already.
        own = re.findall(r"(?m)^class (\w+)", cell.graded)
        return sum(name in own or not own for name in classes)
    return len(_OTHER_FAILURE.findall(text))


def complains(result: StepResult) -> bool:
    """Whether the test printed what may be a failure, in words of its own."""
    on_stderr = any(output.get("name") == "stderr" for output in result.outputs)
    text = printed(result)
    return not _UNITTEST_FAILURE.search(text) and (on_stderr or bool(_COMPLAINT.search(text)))


def printed(result: StepResult) -> str:
    return "".join(output["text"] for output in result.outputs if output["output_type"] == "stream")
