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
_UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): \w+ \(([\w.<>]+)\)", re.M)
_OTHER_FAILURE = re.compile(
    r"^Traceback \(most recent call last\)|^Failed example:|^FAILED [\w(]"
    r"|\b[1-9]\d* failed\b.* in \d|^OK \(skipped=",
    re.MULTILINE,
)
_FAILED_RESULT = re.compile(  # the same libraries' results, as a cell's last value
    r"<unittest\.[\w.]+ run=\d+ .*=[1-9]|TestResults\(failed=[1-9]|<ExitCode\.(?!OK)"
)
_FALSE_AMONG_MANY = re.compile(r"(?s)(?=array\(|matrix\(|[\[(]|.*\ndtype: ).*\b(False|0)\b")
_ALL_TRUE = re.compile(r"(array)?[\[( ]+(np\.)?True(?:[\s\[\](),_.]|np|True|shape=[(\d, ]+)*+")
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
        shown = _last_text(result)
        return 0.0 if test.gives_score and (not shown or _FALSE_AMONG_MANY.match(shown)) else points
    if value.number is None:
        return 0.0 if test.gives_score and not value.verdict else points
    if math.isclose(value.number, points):
        return points
    if test.gives_score:
        return 0.0 if math.isnan(value.number) else min(max(value.number, 0.0), points)
    if value.from_numpy or _is_usual(value.number, test.usual_number):
        return points
    return value.number if 0 <= value.number <= points else points


def _is_usual(number: float, usual: float | None) -> bool:
    return usual is not None and math.isclose(number, usual, rel_tol=1e-3, abs_tol=1e-9)


def _last_text(result: StepResult) -> str:
    results = [out["data"] for out in result.outputs if out["output_type"] == "execute_result"]
    return str(results[0].get("text/plain", " ")) if results else ""


def last_value(result: StepResult) -> LastValue | None:
    """Read from the printed form, as nbgrader does."""
    if _ALL_TRUE.fullmatch(whole := _last_text(result)):  # several comparisons at once
        return LastValue(verdict=True)
    shown = whole[:100]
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
    if paths := _UNITTEST_FAILURE.findall(text):
        # unittest.main() runs the classes of earlier cells again, whose marks are lost already.
        own = re.findall(r"(?m)^class (\w+)", cell.graded) if "def test" in cell.graded else []
        return sum(not own or not set(own).isdisjoint(path.split(".")) for path in paths)
    return len(_OTHER_FAILURE.findall(text)) or bool(_FAILED_RESULT.match(_last_text(result)))


def complains(result: StepResult) -> bool:
    """Whether the test printed what may be a failure, in words of its own."""
    on_stderr = any(output.get("name") == "stderr" for output in result.outputs)
    text = printed(result)
    return not _UNITTEST_FAILURE.search(text) and (on_stderr or bool(_COMPLAINT.search(text)))


def says_otherwise(result: StepResult, test: TestPlan) -> bool:
    """Whether the test chose other words of the instructor's than it does for the solution."""
    text, usual = said(result), test.usual_text
    if text == usual or _UNITTEST_FAILURE.search(text):
        return False
    patterns = (rf"(?<!\w){re.escape(p)}(?!\w)" for p in test.phrases if p in text or p in usual)
    return not usual or any(bool(re.search(p, text)) != bool(re.search(p, usual)) for p in patterns)


def said(result: StepResult) -> str:
    """What a cell printed or displayed as text."""
    shown = (out["data"] for out in result.outputs if out["output_type"] == "display_data")
    marked_up = (data.get(f"text/{kind}", "") for data in shown for kind in ("markdown", "html"))
    return printed(result) + "".join(marked_up)


def printed(result: StepResult) -> str:
    return "".join(output["text"] for output in result.outputs if output["output_type"] == "stream")
