"""Work that is shared between submissions changes no mark and no page."""

import copy

import numpy as np
import pytest
from graders import grader_for, hidden, linux_only, solution
from matplotlib.figure import Figure
from support import answer, autotest, code, locked

from gradekit.engine.guest.figure_digest import figure_digest
from gradekit.grading.prepare.shortcuts import add_pictures, add_shortcuts

pytestmark = linux_only

CELLS = [
    locked("setup", "import numpy as np, matplotlib.pyplot as plt\nrng = np.random.default_rng(0)\nxs = [3, 1, 2]"),
    answer("f", solution("def f(x):", "return x / 3")),
    autotest("first", hidden("assert f(3) == 1", "kept = f(6)\nassert kept > 0")),
    locked("figure", "plt.figure(figsize=(1, 1))\nplt.plot(xs);"),
    code("print(repr(rng.integers(99)))"),
    locked("noise", "print(np.random.rand())"),
    locked("hidden-away", "table = {'a': 1}\nprint(table)"),
    answer("g", solution("def g():", "return 1")),
    autotest("second", hidden("", "assert g() == 1 and abs(kept - 2) < 1e-9")),
    answer("curve", "ys = np.array([1, 2, 4]) / 3\nlabel = '{x}'"),
    locked("chart", "plt.figure(figsize=(1, 1))\nplt.plot(ys)\nplt.gca().yaxis.set_major_formatter(label)"),
    locked("shortens", "last = xs.pop()\nprint(last)"),
    answer("n", "n = 2"),
    code("print(last, xs)"),
    autotest("timed", "import time\nstart = time.time()\nassert n == 2 and time.time() - start < 600"),
]  # fmt: skip
CURVE = "ys, label = np.array([1, 2, 4]) / 3, '{x}'"
RIGHT = {"f": "f = lambda x: x / 3", "g": "g = lambda: 1", "n": "n = len(xs)", "curve": CURVE}
CHANGES = {
    "the solution's replies": {},
    "other rounding": {"f": "f = lambda x: x * (1 / 3) + (x > 3) * 1e-15"},
    "wrong, as only a later test sees": {"f": "f = lambda x: x / 3 if x == 3 else 5"},
    "wrong at the end": {"g": "g = lambda: 2"},
    "sorts it by another name": {"f": RIGHT["f"] + "\nsame = xs\nsame.sort()"},
    "draws in another style": {"f": RIGHT["f"] + "\nplt.ioff();"},
    "draws numbers": {"f": RIGHT["f"] + "\na = rng.normal() + np.random.rand()"},
    "changes how numbers print": {"f": RIGHT["f"] + "\nnp.set_printoptions(legacy='1.25')"},
    "plots other values": {"curve": CURVE + "\nys[1] += 0.1"},
    "labels by a function": {"curve": CURVE + "\ndef label(x, _): return 'a'"},
    "reaches a name unseen": {"g": "g = lambda: eval('tab' + 'le')['a']"},
}


@pytest.fixture(scope="module")
def graders(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), CELLS) as unshared:
        shared = copy.copy(unshared)
        shared.plan = copy.deepcopy(unshared.plan)
        add_shortcuts(shared.engine, shared.plan)
        add_pictures(shared.engine, shared.plan)
        unshared.plan.notebooks[0].skips_displays = False
        yield shared, unshared


def test_a_cell_that_starts_alike_gets_the_shared_outputs(graders):
    marked = copy.copy(graders[0])
    marked.plan = copy.deepcopy(marked.plan)
    marked.plan.notebooks[0].given_outputs[11].outputs[0]["text"] = "was shared"
    assert b"was shared" in marked.grade(marked.notebook(RIGHT)).notebooks["ps1.ipynb"]


def test_only_what_is_the_same_for_everyone_is_shared(graders):
    plan = graders[0].plan.notebooks[0]
    assert (list(plan.scripts), list(plan.given_outputs)) == ([2, 8], [3, 4, 6, 11, 13])
    assert list(plan.pictures) == [10]


@pytest.mark.parametrize(
    ("change", "is_shared"),
    [
        ("", True),
        ("ys = ys * (1 + 1e-15)", True),
        ("ys = ys * (1 + 1e-5)", False),
        ("plt.rcParams['text.antialiased'] = False", False),
        ("label += ' m'", False),
    ],
)
def test_only_an_equal_figure_gets_the_solutions_picture(graders, change, is_shared):
    marked = copy.copy(graders[0])
    marked.plan = copy.deepcopy(marked.plan)
    pictures = marked.plan.notebooks[0].pictures
    pictures[10] = [(pictures[10][0][0], "bWFyaw==")]
    graded = marked.grade(marked.notebook(RIGHT | {"curve": f"{CURVE}\n{change}"}))
    assert (b"bWFyaw==" in graded.notebooks["ps1.ipynb"]) == is_shared


@pytest.mark.parametrize("base", [0, 1e9])
@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_figures_that_look_different_have_different_digests(base, unit):
    def digest(middle):
        figure = Figure()
        figure.subplots().plot((base + np.array([0, middle, 3])) * unit)
        return figure_digest(figure, {})

    assert digest(1) == digest(1) != digest(1.01)


@pytest.mark.parametrize("name", CHANGES)
def test_marks_and_pages_equal_those_of_an_unshared_run(graders, name):
    shared, unshared = (g.grade(g.notebook(RIGHT | CHANGES[name])) for g in graders)
    assert shared == unshared
    assert shared.result.score == 3 - name.startswith("wrong")


def test_a_figure_that_calls_a_notebooks_function_has_no_digest():
    figure = Figure()
    figure.subplots().xaxis.set_major_formatter(hidden)
    assert figure_digest(figure, {}) == ""
