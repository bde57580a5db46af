"""Put edited versions of an answer to the tests. It runs in the judge."""

import builtins
import contextlib
import io
import json
import re
import sys
from typing import Any

from gradekit.grading.explain.shipped.trying import begin_search, run_next_promising
from gradekit.grading.explain.shipped.values import read_task

_FAILURE = re.compile(r"^(FAILED \(|Traceback \()", re.MULTILINE)
_MOST_TESTED, _MOST_PARTIAL = 80, 3


def judge() -> Any:
    return vars(builtins)["__gradekit_judge__"]


def raise_if_ours(error: BaseException) -> None:
    if type(error).__name__ in ("LineClosed", "KeyboardInterrupt"):
        raise error


def search() -> None:
    """Print the trials that pass, up to the first that also agrees with the whole table.

    Each test is its statements, its last value if that is its score, and its points.
    """
    tests, *for_the_student = read_task()
    compiled = [(compile(code, "<test>", "exec"), score, points) for code, score, points in tests]
    passing, start = list[tuple[int, bool]](), 0
    with contextlib.redirect_stdout(io.StringIO()):
        judge().beside(begin_search, *for_the_student)
        for _ in range(_MOST_TESTED):
            if not (found := judge().beside(run_next_promising, start)):
                break
            number, mends_all = int(found[0]), bool(found[1])
            start = number + 1
            if all(_passes(*test) for test in compiled):
                passing.append((number, mends_all))
                if mends_all or len(passing) == _MOST_PARTIAL:
                    break
    print(json.dumps(passing))


def _passes(code: Any, score: str, points: float) -> bool:
    namespace = vars(sys.modules["__main__"])
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            exec(code, namespace)
            value = eval(score, namespace) if score else True
        return (value is True or value == points) and not _FAILURE.search(complaints.getvalue())
    except BaseException as error:
        raise_if_ours(error)
        return False
