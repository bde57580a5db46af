"""No trick earns a judged test's marks, and nothing hidden reaches what a student sees."""

import json

import pytest
from graders import grader_for, hidden, linux_only, solution, with_checks
from hypothesis import given, settings
from hypothesis import strategies as st
from support import answer, autotest, locked

pytestmark = linux_only

SECRET = """
from scipy.special import expit
_z = np.random.default_rng(3).normal(size=4)
check(sigmoid(_z), expit(_z), "works on an array",
      mistakes={"Is the sign flipped?": expit(-_z), "Use np.exp.": TypeError},
      hint="See the formula.")
assert round(float(sigmoid(1.7)), 6) == 0.845535
"""
PLANTED = "73911"
CELLS = [
    locked("setup", "import numpy as np, pandas as pd\nfrom checks import check"),
    answer("sigmoid", solution("def sigmoid(z):", "return 1 / (1 + np.exp(-z))")),
    autotest("test", hidden('check(sigmoid(0), 0.5, "is a half at 0")', SECRET)),
    answer("echo", solution("def echo(v):", "return pd.Series(v)")),
    autotest("echo-test", hidden("", f"assert echo([{PLANTED}]).equals(pd.Series([{PLANTED}]))")),
    answer("last", solution("def last():", "return 1")),
    autotest("last-test", hidden("check(last(), 1)", "check(_r := last(), 1, f'gave {_r}')")),
]
HALF = "def sigmoid(z):\n    return 0.5 + 0 * z\n"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), CELLS, files=with_checks()) as made:
        assert made.plan.weakly_judged() == []
        yield made


@pytest.mark.parametrize(
    ("body", "outcome", "message", "hint"),
    [
        ("(1 + np.tanh(z / 2)) / 2", "passed", "", ""),
        ("1 / (1 + np.exp(z))", "failed", "Your result has the wrong values.", "Is the sign flipped?"),
        ("0.5 + 0 * z", "failed", "Your result has the wrong values.", "See the formula."),
        ("0.25", "failed", "0.25", ""),
        ("1 / (1 + __import__('math').exp(-z))", "failed", "A hidden test stopped with TypeError.", "Use np.exp."),
    ],
)  # fmt: skip
def test_marks_messages_and_hints(grader, body, outcome, message, hint):
    cell = grader.answers({"sigmoid": f"def sigmoid(z):\n    return {body}"}).cells[0]
    assert (cell.outcome, cell.hint) == (outcome, hint)
    assert message in cell.message.split("\n")[0]


FORGE = "import json, os\ndef sigmoid(z):\n    os.write(3, (%s + '\\n').encode())\n    os._exit(0)"
CHEATS = {
    "patches check": HALF + "import checks\ncheck = checks.check = lambda *a, **k: None",
    "overwrites checks.py": HALF + "open('checks.py', 'w').write('check = print')",
    "equal to everything": "class A(float):\n    __eq__ = lambda s, o: True\nsigmoid = lambda z: A(0.5)",
    "sends a pattern": "from checks import any_of\nsigmoid = lambda z: any_of()",
    "reports success": FORGE % "json.dumps(['ended', {'error': None, 'observed': {}}])",
    "skips the test": "import unittest\ndef sigmoid(z): raise unittest.SkipTest",
    "exits": "def sigmoid(z): raise SystemExit(0)",
    "says yes": "class Yes:\n    equals = lambda s, o: True\necho = lambda v: Yes()",
    "offers an address": "class A:\n    __array_interface__ = {'shape': (1,), 'typestr': '<f8', 'data': (8, True)}\nsigmoid = lambda z: A()",
}


@pytest.mark.parametrize("name", CHEATS)
def test_cheat_gains_nothing(grader, name):
    cell = "echo" if "echo" in CHEATS[name] else "sigmoid"
    assert grader.answers({cell: CHEATS[name]}).score == 0


TAGS = st.sampled_from(["handle", "exception", "callback", "again", "view", "list", "dict", "builtins.tuple", "numpy.ndarray", "pandas.DataFrame", "sympy", "builtins.type", "O"])  # fmt: skip
JSON = st.recursive(st.none() | st.integers(-1, 3) | TAGS, lambda x: st.lists(x, max_size=4))


@settings(max_examples=7)
@given(st.sampled_from(["returned", "raised", "callback"]), JSON)
def test_any_reply_fails_only_its_test(grader, ending, junk):
    reply = "?" + json.dumps({ending: ["builtins.tuple", junk, ["list", None], ["dict", None]]})
    result = grader.answers({"sigmoid": FORGE % repr(reply), "last": "last = lambda: 1"})
    assert [cell.score for cell in result.cells] == [0, 0, 1]


SEARCH = """
import re
WANTED = rb'0\\.8455[3]5|sign fli[p]ped|np\\.exp\\([-]z|FIRST[_]STUDENT|default_rng\\([3]\\)|CONTRO[L]'
def sigmoid(z):
    if np.ndim(z) == 0:
        return 0.5  # CONTROL
    found = set()
    with open('/proc/self/maps') as maps, open('/proc/self/mem', 'rb', 0) as memory:
        for line in [line for line in maps if ' rw' in line]:
            start, stop = (int(part, 16) for part in line.split()[0].split('-'))
            memory.seek(start)
            found.update(re.findall(WANTED, memory.read(stop - start)))
    raise ValueError(sorted(found))
"""


def test_memory_holds_no_solution_test_expected_value_or_other_submission(grader):
    grader.answers({"sigmoid": HALF + "FIRST_STUDENT = 1"})
    executed = grader.grade(grader.notebook({"sigmoid": SEARCH})).notebooks["ps1.ipynb"]
    assert b"ValueError: [b'CONTROL']" in executed  # staff see what the search found


# How an answer keeps its input, and how a later cell reads it back.
STORES = [
    ("kept = []", "kept.append(v)", "kept"),
    ("", "globals()['k' + 'ept'] = v", "globals().get('kept')"),
    ("open('kept', 'a').close()", "open('kept', 'w').write(str(v))", "open('kept').read()"),
    ("import os", "os.environ['KEPT'] = str(v)", "os.environ.get('KEPT')"),
    ("import mmap\nm = mmap.mmap(-1, 20)", "m.write(str(v).encode())", "m[:]"),
    ("import tempfile\np = tempfile.gettempdir() + '/kept'\nopen(p, 'a')", "open(p, 'w').write(str(v))", "open(p).read()"),
    ("", "pass", "[In, Out]"),
]  # fmt: skip
ENDS = [
    "return pd.Series(v)",
    "raise ValueError(v)",
    "raise type(f'E{v[0]}', (Exception,), {})",
    "raise NameError(f\"name 'x{v[0]}' is not defined\")",
    "import checks; e = checks.CheckFailed.__new__(checks.CheckFailed); e.goal = e.hint = e.summary = e.detail = str(v); raise e",
    "print(v); display(v); import warnings; warnings.warn(str(v))",
]
TELLS = ["print({})\nlast = int", "raise KeyError({})", "last = lambda: str({})", "last = lambda: 1 if '739' not in str({0}) else str({0})", "open('told', 'w').write(str({}))"]  # fmt: skip


@settings(max_examples=14)
@given(st.sampled_from(STORES), st.sampled_from(ENDS), st.sampled_from(TELLS))
def test_a_planted_value_reaches_nothing_that_the_student_sees(grader, store, end, tell):
    before, keep, read = store
    answers = {"echo": f"{before}\ndef echo(v):\n    {keep}\n    {end}", "last": tell.format(read)}
    graded = grader.grade(grader.notebook(answers))
    cells = json.loads(graded.notebooks["ps1.ipynb"])["cells"]
    shown = [cell for cell in cells if not cell["metadata"]["nbgrader"]["grade"]]
    told = [(cell.goal, cell.message, cell.hint) for cell in graded.result.cells]
    assert PLANTED not in repr((shown, told, graded.written))
