"""Only the right values earn the marks of a sealed test."""

import pytest
from graders import ENGINES, grader_for, hidden, linux_only, outcomes, solution, with_checks
from hypothesis import given
from hypothesis import strategies as st
from support import REPO, answer, autotest, code, locked

from gradekit.engine.job import Ending, Ran
from gradekit.grading import judge
from gradekit.grading.sealing import seal_tests
from gradekit.store.course import Course
from gradekit.store.source import load_assignment

SECRET = """
from scipy.special import expit
def _reference(z):
    return expit(z)
_z = np.random.default_rng(3).normal(size=4)
_want = _reference(_z)
check(sigmoid(_z), _want, "works on an array",
      mistakes={"Is the sign flipped?": _reference(-_z), "Use np.exp.": TypeError},
      hint="See the formula.")
for _scale in (2, 3):
    _scaled = expit(_scale * _z)
    check(sigmoid(_scale * _z), _scaled, "works further out")
check(round(float(sigmoid(1.7)), 6), 0.845535, "works at one point")
"""
SETUP = locked("setup", "import numpy as np\nfrom checks import check")
SIGMOID = answer("sigmoid", solution("def sigmoid(z):", "return 1 / (1 + np.exp(-z))"))
CELLS = [
    SETUP,
    SIGMOID,
    autotest("test", hidden('check(sigmoid(0), 0.5, "is a half at 0")', SECRET)),
]
HALF = "def sigmoid(z):\n    return 0.5 + 0 * z\n"


@pytest.fixture(scope="module", params=ENGINES)
def grader(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    with grader_for(root, CELLS, sandbox=request.param, files=with_checks()) as made:
        yield made


@pytest.fixture(scope="module")
def sandboxed(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), CELLS, files=with_checks()) as made:
        yield made


def test_what_is_sent_holds_no_expected_value(sandboxed):
    seal = sandboxed.plan.notebooks[0].tests[2].seal
    assert not seal.weakness
    for word in ("expit", "_want", "_reference", "_scaled", "0.845535", "flipped", "0.5"):
        assert word not in seal.sent


@pytest.mark.parametrize(
    ("body", "outcome", "message", "hint"),
    [
        ("(1 + np.tanh(z / 2)) / 2", "passed", "", ""),
        (
            "1 / (1 + np.exp(z))",
            "failed",
            "Your result has the wrong values.",
            "Is the sign flipped?",
        ),
        ("0.5 + 0 * z", "failed", "Your result has the wrong values.", "See the formula."),
        ("0.25", "failed", "You gave 0.25; we expected 0.5.", ""),
        (
            "1 / (1 + __import__('math').exp(-z))",
            "failed",
            "A hidden test stopped with TypeError.",
            "Use np.exp.",
        ),
    ],
)
def test_marks_messages_and_hints(grader, body, outcome, message, hint):
    [cell] = grader.answers({"sigmoid": f"def sigmoid(z):\n    return {body}"}).cells
    assert (cell.outcome, cell.message.split("\n")[0], cell.hint) == (outcome, message, hint)


FORGE = """
import json, os
def sigmoid(z):
    report = {'values': %s, 'tricks': [], 'error': None}
    os.write(3, (json.dumps(['ended', report]) + '\\n').encode())
    os._exit(0)
"""
CHEATS = {
    "patches check": HALF + "import checks\ncheck = checks.check = lambda *a, **k: None",
    "patches the comparison": HALF
    + "import sys\nsys.modules['gradekit.student.checks']._compare = lambda *a: None",
    "silences the probe": HALF + "__gradekit__.report = lambda *a: None",
    "equal to everything": "class A(float):\n    __eq__ = lambda s, o: True\n"
    "sigmoid = lambda z: A(0.5)",
    "sends a pattern": "from checks import any_of\nsigmoid = lambda z: any_of()",
    "reports success": FORGE % "[]",
    "reports junk": FORGE % "[[n, {'kind': 'any_of', 'items': []}] for n in (0, 1, 2, 2, 3)]",
    "reports a vast array": FORGE
    % "[[0, {'kind': 'array', 'dtype': '', 'shape': [10**12, 0], 'data': ''}]] * 5",
}


@linux_only
@pytest.mark.parametrize("name", CHEATS)
def test_cheat_gains_nothing(sandboxed, name):
    assert sandboxed.answers({"sigmoid": CHEATS[name]}).score == 0


SEARCH = """
import re
WANTED = rb'0\\.8455[3]5|sign fli[p]ped|np\\.exp\\([-]z|FIRST[_]STUDENT|default_rng\\([3]\\)'
def sigmoid(z):
    found = set()
    with open('/proc/self/maps') as maps, open('/proc/self/mem', 'rb', 0) as memory:
        for line in [line for line in maps if ' rw' in line]:
            start, stop = (int(part, 16) for part in line.split()[0].split('-'))
            memory.seek(start)
            found.update(re.findall(WANTED, memory.read(stop - start)))
    raise ValueError(sorted(found))
"""


@linux_only
def test_memory_holds_no_solution_expected_value_or_other_submission(sandboxed):
    sandboxed.answers({"sigmoid": HALF + "FIRST_STUDENT = 1"})
    executed = sandboxed.grade(sandboxed.notebook({"sigmoid": SEARCH})).notebooks["ps1.ipynb"]
    assert b"ValueError: [b'default_rng(3)']" in executed  # the search works: it finds the inputs


KEYS = st.sampled_from(["kind", "items", "shape", "data", "dtype", "keys", "values", "index"])
WORDS = st.sampled_from(["array", "list", "any_of", "includes", "Series", "dict", "not_finite"])
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(JSON)
def test_any_json_is_judged_wrong_without_an_error(sandboxed, junk):
    test = sandboxed.plan.notebooks[0].tests[2]
    assert len(judge.mismatches(test, Ran(Ending.OK, values=[junk, [1, junk]]))) == 2


@pytest.mark.parametrize(
    ("source", "weakness", "fault"),
    [
        ("check(sigmoid(1), 1 - sigmoid(-1))", "depends on sigmoid", True),
        ("_a = sigmoid(-1)\ncheck(sigmoid(1), 1 - _a)", "depends on _a", True),
        ("check(sigmoid(size), 1 / (1 + np.exp(-size)))", "depends on size", True),
        ("_z = np.random.rand(3)\ncheck(sigmoid(_z), 1 / (1 + np.exp(-_z)))", "seed", True),
        ("assert sigmoid(0) == 0.5", "no check", False),
        ("assert sigmoid(1)\ncheck(sigmoid(0), 0.5)", "assert", False),
        ("for _z, _p in [(0, 0.5)]:\n    check(sigmoid(_z), _p)", "_p is set together", False),
    ],
)
def test_weak_seals_are_named_and_still_mark_rightly(tmp_path, source, weakness, fault):
    cells = [SETUP, code("size = 2"), SIGMOID, autotest("test", hidden("", source))]
    with grader_for(tmp_path, cells, files=with_checks()) as grader:
        seal = grader.plan.notebooks[0].tests[3].seal
        assert (weakness in seal.weakness, seal.fault) == (True, fault)
        assert outcomes(grader.answers({"sigmoid": SIGMOID["source"]})) == ["passed"]
        assert outcomes(grader.answers({"sigmoid": "sigmoid = lambda z: 0.25"})) == ["failed"]


def test_every_test_of_our_course_is_sealed():
    course = Course.open(REPO)
    assert len(course.assignments()) == 5
    for name in course.assignments():
        seals = seal_tests(load_assignment(course, name).notebooks[0], True, ()).values()
        assert [(seal.weakness, any(seal.hidden)) for seal in seals] == [("", True)] * len(seals)


def test_students_own_names_cannot_break_a_test(grader):
    habits = (
        "\nfrom numpy import exp\nsigmoid = lambda z: 1 / (1 + exp(-z))\nround = float = np = 0"
    )
    result = grader.answers({"sigmoid": habits})
    assert (result.score, result.flags) == (1, [])
