"""Grade single submissions on a real engine, without a gradebook."""

import contextlib
import copy
import json
import sys

import pytest
from support import (
    answer,
    autotest,
    code,
    filled_in,
    locked,
    make_course,
    markdown,
    save,
    written,
)

from gradekit.engine.host.choose import start_engine
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.prepare import prepare
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import Submission
from gradekit.student import shipped_files

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
ENGINES = [pytest.param(True, id="fork", marks=linux_only), pytest.param(False, id="kernel")]


def solution(head, body):
    return f"{head}\n    ### BEGIN SOLUTION\n    {body}\n    ### END SOLUTION"


def hidden(visible, secret):
    return f"{visible}\n### BEGIN HIDDEN TESTS\n{secret}\n### END HIDDEN TESTS"


def plain_cells():
    """An ordinary nbgrader assignment: 7 marks from tests, and 2 by hand."""
    return [
        markdown("# Powers\n\nWork through the parts below, in order."),
        code("import numpy as np\nfrom numpy.testing import assert_allclose"),
        locked("constants", "OFFSET = 10"),
        markdown("## Squares\n\nWrite `square`, which multiplies a number by itself."),
        answer("square", solution("def square(x):", "return x * x")),
        autotest("square-test", hidden("assert square(3) == 9", "assert square(-41) == 1681"), 1),
        markdown("## Fourth powers\n\nWrite `fourth`. You may use the function above."),
        answer("fourth", solution("def fourth(x):", "return square(square(x))")),
        autotest(
            "fourth-test",
            hidden("assert_allclose(fourth(2), 16)", "assert np.isclose(fourth(7), 2401)"),
            2,
        ),
        markdown("## A total\n\nSet `total` to the offset plus the sum of 1 to 4."),
        answer("total", "### BEGIN SOLUTION\ntotal = OFFSET + 10\n### END SOLUTION"),
        autotest("total-test", "assert abs(total - 20) < 1e-9", 4),
        markdown("## Explain\n\nWhy is the square of a real number never negative?"),
        written("why", "Like signs multiply to a plus."),
    ]


RIGHT = {
    "square": "def square(x):\n    result = x**2\n    return result",
    "fourth": "def fourth(x):\n    return square(x) ** 2",
    "total": "total = OFFSET\ntotal += sum(range(5))",
    "why": "Two minus signs cancel.",
}


class Grader:
    def __init__(self, root, engine, name="ps1"):
        self.root, self.engine, self.name = root, engine, name
        course = Course.open(root)
        self.plan = prepare(engine, course, load_assignment(course, name))
        self._release = filled_in(root, {}, name)

    def notebook(self, answers):
        filled = copy.deepcopy(self._release)
        for grade_id, text in answers.items():
            filled["cells"][place(filled, grade_id)]["source"] = text
        return filled

    def files(self, files):
        contents = {
            n: json.dumps(c).encode() if isinstance(c, dict) else c for n, c in files.items()
        }
        return grade_submission(self.engine, self.plan, Submission(contents))

    def grade(self, notebook):
        graded = self.files({f"{self.name}.ipynb": notebook})
        assert not graded.our_fault, graded.result.error
        return graded

    def answers(self, answers):
        return self.grade(self.notebook(answers)).result


@contextlib.contextmanager
def grader_for(root, cells, config="", sandbox=sys.platform == "linux", files=None):
    make_course(root, cells, config)
    for name, content in (files or {}).items():
        save(root / "source" / "ps1" / name, content)
    with contextlib.closing(start_engine(sandbox=sandbox)) as engine:
        yield Grader(root, engine)


def with_checks():
    return shipped_files()


def place(notebook, grade_id):
    ids = [cell["metadata"].get("nbgrader", {}).get("grade_id") for cell in notebook["cells"]]
    return ids.index(grade_id)


def by_id(result):
    return {cell.grade_id: cell for cell in result.cells}


def outcomes(result):
    return [str(cell.outcome) for cell in result.cells]
