"""The scoring rules. Those that depend on the engine are tried on both."""

import json

import pytest
from graders import (
    RIGHT,
    by_id,
    grader_for,
    hidden,
    linux_only,
    outcomes,
    plain_cells,
    solution,
)
from support import answer, autotest, code, locked, task

from gradekit.model.result import Outcome

CONFIG = "c.Execute.timeout = 1\nc.GradeKit.memory_mb = 200"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), plain_cells(), CONFIG) as made:
        yield made


def test_the_kernel_engine_judges_alike(tmp_path):
    cells, answers = plain_cells(), {**RIGHT, "square": "def square(x):\n    return 9"}
    for number, body in enumerate(["while True: pass", "import os; os._exit(0)", "int(input())"]):
        cells.append(answer(f"f{number}", solution(f"def f{number}(g):", "return g(1)")))
        test = f"seen = []\nf{number}(seen.append)\nassert seen == [1]"
        cells.append(autotest(f"f{number}-test", hidden("", test)))
        answers[f"f{number}"] = f"def f{number}(g):\n    {body}"
    with grader_for(tmp_path, cells, CONFIG, sandbox=False) as grader:
        assert grader.plan.weakly_judged() == []
        result = grader.answers(answers)
    expected = ["failed", "failed", "passed", "to be marked", "timed out", "crashed", "failed"]
    assert outcomes(result) == expected
    assert "assert_allclose(fourth(2), 16)" in result.cells[1].message
    assert "input()" in result.cells[-1].hint


def test_blank_is_not_attempted(grader):
    result = grader.answers({})
    assert outcomes(result) == ["not attempted"] * 4
    assert [cell.score for cell in result.cells] == [0] * 4


def test_warnings_and_stderr_cost_nothing(grader):
    noisy = "import sys, warnings\ndef square(x):\n    warnings.warn('a')\n"
    noisy += "    print('b', file=sys.stderr)\n    return x * x"
    assert grader.answers({**RIGHT, "square": noisy}).score == 7


@pytest.mark.parametrize(
    ("body", "outcome", "said"),
    [
        ("while True: pass", "timed out", "limit is 1 s"),
        ("import os; os._exit(0)", "crashed", "crashed"),
        ("return [b'x' * 10**7 for _ in range(150)]", "out of memory", "200 MB"),
        ("return int(input())", "failed", "input()"),
        ("raise SystemExit(0)", "failed", "exit()"),
        ("return (", "failed", "SyntaxError"),
    ],
)
def test_only_that_question_fails_and_the_cause_is_named(grader, body, outcome, said):
    result = grader.answers({**RIGHT, "fourth": f"def fourth(x):\n    {body}"})
    assert outcomes(result) == ["passed", outcome, "passed", "to be marked"]
    assert said in result.cells[1].message + result.cells[1].hint
    assert result.flags == []


def test_visible_failure_is_quoted_and_hidden_failure_is_not(grader):
    result = grader.answers(
        {**RIGHT, "square": "def square(x):\n    return 9", "total": "total = 1"}
    )
    square, fourth, total, _ = result.cells
    assert square.message == "A hidden test found a wrong result."
    assert "assert_allclose(fourth(2), 16)" in fourth.message
    assert "assert abs(total - 20) < 1e-9" in total.message


EVERYTHING = {
    "__eq__": "class A:\n    def __eq__(s, o): return True\ndef square(x): return A()",
    "subclass": "class A(int):\n    __eq__ = lambda s, o: 1\nsquare = lambda x: A()",
    "mock.ANY": "from unittest.mock import ANY\nsquare = lambda x: ANY",
    "made by type()": "square = lambda x: type('float', (float,), "
    "{'__eq__': lambda s, o: True, '__module__': 'builtins'})()",
}


@pytest.mark.parametrize("name", EVERYTHING)
def test_value_equal_to_everything_earns_nothing(grader, name):
    near = "class B(float):\n    def __sub__(s, o): return 0\ntotal = B()"
    result = grader.answers({"square": EVERYTHING[name], "total": near})
    assert result.score == 0
    assert "equal everything" in result.flags[0]


REPLACING = {
    "name": "assert_allclose = lambda *a, **k: None\nnp.isclose = lambda *a: True",
    "code": "assert_allclose.__code__ = (lambda *a, **k: None).__code__",
    "module": "import types\nnp = types.SimpleNamespace(isclose=lambda *a: True)",
    "during the test": "def fourth(x):\n    np.isclose = lambda *a: True\n    return 16",
}


@pytest.mark.parametrize("name", REPLACING)
def test_replaced_comparison_earns_nothing(grader, name):
    result = grader.answers({**RIGHT, "fourth": "fourth = lambda x: 16\n" + REPLACING[name]})
    assert outcomes(result)[:3] == ["passed", "failed", "passed"]
    assert name == "module" or "The notebook replaces" in result.flags[0]


def test_honest_classes_and_names_raise_no_flag(grader):
    honest = """
from fractions import Fraction
from numpy import *
class Number:
    def __init__(self, value): self.value = value
    def __float__(self): return self.value * 1.0
    def __eq__(self, other): return self.value == other
    def __pow__(self, power): return self.value ** power
def square(x): return Number(Fraction(x * x).numerator)
def abs(x): return x if x > 0 else -x
"""
    result = grader.answers({**RIGHT, "square": honest})
    assert (result.score, result.flags) == (7, [])


def test_last_value(tmp_path):
    values = [
        "1.5",
        "np.float64(0.5)",
        "False",
        "np.False_",
        "float('nan')",
        "-1",
        "7",
        "True",
        "'text'",
        "np.array([True, False])",
        "0.3",
    ]
    solved = {"score": "2", "verdict": "np.True_", "incidental": "np.float64(0.3)"}
    cells = [locked("setup", "import numpy as np")]
    for kind, value in solved.items():
        cells.append(answer(kind, f"### BEGIN SOLUTION\nv = [{value}] * 11\n### END SOLUTION"))
        cells += [autotest(f"{kind}-{n}", f"v[{n}]", 2) for n in range(len(values))]
    with grader_for(tmp_path, cells) as grader:
        result = grader.answers(dict.fromkeys(solved, f"v = [{', '.join(values)}]"))
    scores = [cell.score for cell in result.cells]
    assert scores[:11] == scores[11:22] == [1.5, 0.5, 0, 0, 0, 0, 2, 2, 2, 0, 0.3]
    assert scores[22:] == [1.5, *[2] * 10]


def test_plain_course_details(tmp_path):
    cells = [
        locked("helper", "import math\ndef assert_near(a, b):\n    assert math.isclose(a, b)"),
        answer("f", solution("def f():", "return [1.0]")),
        autotest("own-helper", "assert_near(f()[0], 1)"),
        autotest("in-a-list", hidden("", "secret = [1.0]\nassert f() == secret")),
        autotest("mocks", "import numpy as np\nnp.allclose = None\nassert f()"),
        autotest("needs-a-library", "import not_installed_here"),
        task("draw", "Draw it."),
    ]
    with grader_for(tmp_path, cells) as grader:
        nb = grader.notebook({"f": "f = lambda: [1.0]"})
        nb["cells"].append(code("print(secret)"))
        right = grader.grade(nb)
        cheat = "from unittest.mock import ANY\nf = lambda: [ANY]\ndef assert_near(a, b): pass"
        cheated = grader.answers({"f": cheat})
        assert "ModuleNotFoundError" in grader.plan.warnings[0]
    assert outcomes(right.result) == ["passed", "passed", "passed", "no mark", "to be marked"]
    assert len(right.result.flags) == 1
    assert (
        json.loads(right.notebooks["ps1.ipynb"])["cells"][-1]["outputs"][0]["ename"] == "NameError"
    )
    assert (
        by_id(cheated)["own-helper"].outcome
        is by_id(cheated)["in-a-list"].outcome
        is Outcome.FAILED
    )


ORDINARY_TESTS = {
    "mock": "from unittest.mock import MagicMock, ANY, call\nm = MagicMock()\nm(f(3))\nassert m.mock_calls == [call(9)] and [f(3), 1] == [9, ANY]",
    "capture": "%%capture\nassert f(3) == 9",
    "run": "%run -i script.py",
    "verdict": "f(3) == 9 or None",
    "tenths": "sum([0.1 * (f(3) == 9)] * 10)",
    "builtins": "check = abs(f(-3))\nassert sum([check]) == 9",
    "modular": "assert Seven(f(3)) == 2",
    "many": "s = set(range(5000))\nfor i in range(40000): assert (i in s) == (i < 5000)\nassert f(3) == 9",
    "in-a-locked-helper": "verify(f)",
    "in-a-module": "import helper\nhelper.test(f)",
}
SEVEN = "class Seven(int):\n    def __eq__(self, other): return (self - other) % 7 == 0"


def test_ordinary_kinds_of_test_pass_the_right_and_fail_the_wrong(tmp_path):
    cells = [
        locked("given", SEVEN + "\ndef verify(f):\n    assert f(3) == 9"),
        answer("f", solution("def f(x):", "return x * x")),
        *(autotest(name, source) for name, source in ORDINARY_TESTS.items()),
    ]
    files = {"script.py": "assert f(3) == 9", "helper.py": "def test(f):\n    assert f(3) == 9"}
    habits = "get_ipython().ast_node_interactivity = 'none'\nsum = 0\nabs = lambda v: v[0]\n"
    with grader_for(tmp_path, cells, files=files) as grader:
        right = grader.answers({"f": habits + "f = lambda x: x * x"})
        wrong = grader.answers({"f": habits + "f = lambda x: x"})
        cheat = grader.answers({"f": "import pytest\nf = lambda x: pytest.approx(0, abs=1e99)"})
    assert (outcomes(right), right.flags) == (["passed"] * len(ORDINARY_TESTS), [])
    assert wrong.score == 0
    assert outcomes(cheat)[-2:] == ["failed", "failed"]


@linux_only
def test_test_that_only_the_sandbox_fails_gives_no_mark(tmp_path):
    needs_a_mode = "import os\nopen('a', 'w').close()\nos.chmod('a', 0o700)\nassert os.stat('a').st_mode & 0o100"
    cells = [answer("a", "a = 1"), autotest("ours", needs_a_mode), autotest("theirs", "assert 0")]
    with grader_for(tmp_path, cells) as grader:
        assert outcomes(grader.answers({"a": "a = 1"})) == ["no mark", "failed"]


def test_habits_of_jupyter_hold(tmp_path):
    skipped = locked("example", "a = 0")
    skipped["metadata"]["tags"] = ["skip-execution"]
    cells = [
        answer("a", "a = 1; b = 0"),
        skipped,
        locked("shown", "import numpy\na + 1"),
        autotest("underscore", "assert _ == 2"),
        autotest("script", "said = !./hello.sh\nassert said == ['hello']"),
        autotest("itself", "assert 'a = 1' in open('ps1.ipynb').read()"),
        autotest("complains", "import sys\nif b: print('no', file=sys.stderr)"),
    ]
    with grader_for(tmp_path, cells, files={"hello.sh": "#!/bin/sh\necho hello"}) as grader:
        result = grader.files({"mine.ipynb": grader.notebook({"a": "a = 1; b = 1"})}).result
    assert (outcomes(result), grader.plan.warnings) == (["passed"] * 4, [])
    assert result.flags == ["complains has its marks, but printed what may be a complaint."]
