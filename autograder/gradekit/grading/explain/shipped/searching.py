"""Put edited versions of an answer to the tests. It runs in the judge."""

import builtins
import contextlib
import io
import json
import re
from typing import Any

from gradekit.grading.explain.shipped.counting import Steps, notebook, steps_limited
from gradekit.grading.explain.shipped.sifting import begin_search, next_candidate
from gradekit.grading.explain.shipped.values import read_task

Test = tuple[str, str, float]  # its statements, its last value if that is its score, and its points
_FAILURE = re.compile(r"^(FAILED \(|Traceback \()", re.MULTILINE)
_MOST_TESTED, _MOST_PASSING, _UNLIMITED = 300, 12, 10**12


def judge() -> Any:
    return vars(builtins)["__gradekit_judge__"]


def raise_if_ours(error: BaseException) -> None:
    if type(error).__name__ in ("LineClosed", "KeyboardInterrupt"):
        raise error


def search() -> None:
    """Print each `Candidate` that passes. Only numbers are taken from the student's process."""
    tests, *for_the_student = read_task()
    passing, verdict = list[Any](), None
    with contextlib.redirect_stdout(io.StringIO()):
        judge().beside(begin_search, *for_the_student)
        for _ in range(_MOST_TESTED):
            if len(passing) == _MOST_PASSING or not (
                found := judge().beside(next_candidate, verdict)
            ):
                break
            start = Steps.work()
            with steps_limited(_UNLIMITED):
                passed = all_pass(tests)
            verdict = passed, Steps.work() - start
            if passed:
                passing.append((list(map(int, found[0])), float(found[1]), int(found[2])))
    print(json.dumps(passing))


def all_pass(tests: list[Test]) -> bool:
    return all(_passes(*test) for test in tests)


def _passes(code: str, score: str, points: float) -> bool:
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            exec(code, notebook())
            value = eval(score, notebook()) if score else True
        return (value is True or value == points) and not _FAILURE.search(complaints.getvalue())
    except BaseException as error:
        raise_if_ours(error)
        return False
