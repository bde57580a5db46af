"""Work that is shared between submissions changes no mark and no page."""

import copy

import pytest
from graders import grader_for, hidden, linux_only, solution
from support import answer, autotest, code, locked

from gradekit.grading.prepare.shortcuts import add_shortcuts

pytestmark = linux_only

CELLS = [
    locked("setup", "import numpy as np, matplotlib.pyplot as plt\nrng = np.random.default_rng(0)\nxs = [3, 1, 2]"),
    answer("f", solution("def f(x):", "return x / 3")),
    autotest("first", hidden("assert f(3) == 1", "kept = f(6)\nassert kept > 0")),
    locked("figure", "plt.figure(figsize=(1, 1))\nplt.plot(xs);"),
    code("print(rng.integers(99))"),
    locked("noise", "print(np.random.rand())"),
    locked("hidden-away", "table = {'a': 1}\nprint(table)"),
    answer("g", solution("def g():", "return 1")),
    autotest("second", hidden("", "assert g() == 1 and abs(kept - 2) < 1e-9")),
    locked("shortens", "print(xs.pop())"),
    answer("n", "n = 2"),
    autotest("timed", "import time\nstart = time.time()\nassert n == 2 and time.time() - start < 600"),
]  # fmt: skip
RIGHT = {"f": "f = lambda x: x / 3", "g": "g = lambda: 1", "n": "n = len(xs)"}
CHANGES = {
    "the solution's replies": {},
    "other rounding": {"f": "f = lambda x: x * (1 / 3) + (x > 3) * 1e-15"},
    "wrong, as only a later test sees": {"f": "f = lambda x: x / 3 if x == 3 else 5"},
    "wrong at the end": {"g": "g = lambda: 2"},
    "sorts the given data": {"f": RIGHT["f"] + "\nxs.sort()"},
    "draws numbers": {"f": RIGHT["f"] + "\na = rng.normal() + np.random.rand()"},
    "changes the style": {"f": RIGHT["f"] + "\nplt.rcParams['lines.linewidth'] = 9"},
    "reaches a name unseen": {"g": "g = lambda: eval('tab' + 'le')['a']"},
}


@pytest.fixture(scope="module")
def graders(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), CELLS) as unshared:
        shared = copy.copy(unshared)
        shared.plan = copy.deepcopy(unshared.plan)
        add_shortcuts(shared.engine, shared.plan)
        unshared.plan.notebooks[0].skips_displays = False
        yield shared, unshared


def test_only_what_is_the_same_for_everyone_is_shared(graders):
    plan = graders[0].plan.notebooks[0]
    assert (list(plan.scripts), list(plan.given_outputs)) == ([2, 8], [0, 3, 4, 6, 9])


@pytest.mark.parametrize("name", CHANGES)
def test_marks_and_pages_equal_those_of_an_unshared_run(graders, name):
    shared, unshared = (g.grade(g.notebook(RIGHT | CHANGES[name])) for g in graders)
    assert shared == unshared
    assert shared.result.score == 3 - name.startswith("wrong")
