"""Tests of every common kind are judged outside, and give the verdict of plain execution."""

import contextlib
import io

import pytest
from graders import by_id, grader_for, hidden, linux_only, outcomes, solution, with_checks
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import answer, autotest, code, locked

pytestmark = linux_only

SETUP = """
import collections, contextlib, dataclasses, datetime, inspect, io, math, unittest, warnings, zoneinfo
import matplotlib.pyplot as plt, numpy as np, pandas as pd, pytest, scipy.sparse, scipy.stats, sympy
from unittest import mock
from sklearn.linear_model import LinearRegression
from checks import check, drawn, includes, plotted
@dataclasses.dataclass
class Particle:
    mass: float
registry = []
def verify():
    assert helped(3) == 9
calls, original, untouched, nested = 0, [3, 1], [3, 1], [[1]]
def costly():
    global calls
    calls += 1
"""
VECTOR = "class V:\n    def __init__(s, x): s.x = x\n    def __add__(s, o): return V(s.x + %s)\n    def __eq__(s, o): return s.x == o.x"
BOX = "class Box:\n    def __init__(s, v): s.v = %s\n    def get(s): return %s"
STACK = "class Stack(list):\n    def push(s, x): s.%s"
TABLE = "table = pd.DataFrame({'a': [1, %s], 'b': pd.Categorical(['x', 'y']), 'c': pd.to_datetime(['2020', '2021']), 'd': ['p', None]}).set_index('d', drop=False)"
# The solution, a wrong answer, and the test.
OUTSIDE = {
    "numpy.testing": ("f = lambda x: x * 2", "f = lambda x: x", "np.testing.assert_allclose(f(np.ones(3)), 2)"),
    "unittest": ("f = abs", "f = int", "class T(unittest.TestCase):\n    def test(self): self.assertEqual(f(-1), 1)\nunittest.main(argv=[''], exit=False);"),
    "traceback": ("f = abs", "f = int", "import traceback\ntry:\n    assert f(-1) == 1\nexcept AssertionError:\n    traceback.print_exc()"),
    "approx": ("x = 0.1 + 0.2", "x = 0.31", "assert x == pytest.approx(0.3)"),
    "raises": ("def f(): raise KeyError('k')", "def f(): raise ValueError('k')", "with pytest.raises(KeyError, match='k'): f()"),
    "own exception": ("class Oops(ValueError): pass\ndef f(): raise Oops(1)", "class Oops(ValueError): pass\ndef f(): raise ValueError(1)", "with pytest.raises(Oops): f()\nassert issubclass(Oops, ValueError)"),
    "warns": ("f = lambda: warnings.warn('a', FutureWarning)", "f = lambda: 0", "with pytest.warns(FutureWarning): f()"),
    "prints": ("f = lambda: print('hi')", "f = lambda: 'hi'", "with contextlib.redirect_stdout(io.StringIO()) as out: f()\nassert out.getvalue() == 'hi\\n'"),
    "in place": ("f = lambda v: v['a'].sort()", "f = lambda v: sorted(v['a'])", "_d = {'a': [2, 1]}\n_a = _d['a']\nf(_d)\nassert _a == [1, 2]"),
    "unchanged table": ("f = lambda t: t.dropna()", "f = lambda t: t.dropna(inplace=True)", "_t = pd.DataFrame({'a': [1, None]})\nf(_t)\nassert len(_t) == 2"),
    "unchanged variable": ("xs = [2, 1]\nf = sorted", "xs = [2, 1]\nf = list.sort", "f(xs)\nassert xs == [2, 1]"),
    "a copy": ("f = lambda a: a.copy()", "f = lambda a: a[:]", "_a = np.zeros(2)\nf(_a)[0] = 1\nassert _a[0] == 0"),
    "shared rows": ("m = [[0] for _ in 'ab']", "m = [[0]] * 2", "assert m[0] is not m[1]"),
    "table": (TABLE % 2, TABLE % 2.0, "pd.testing.assert_frame_equal(table, pd.DataFrame({'a': [1, 2], 'b': pd.Categorical(['x', 'y']), 'c': pd.to_datetime(['2020', '2021']), 'd': ['p', None]}).set_index('d', drop=False))"),
    "model": ("model = LinearRegression().fit([[0], [1]], [1, 3])", "model = LinearRegression().fit([[0], [1]], [1, 2])", "assert isinstance(model, LinearRegression) and type(model) is LinearRegression\nassert np.allclose(model.predict([[2]]), 5)"),
    "trains a model": ("f = lambda m: m.fit([[0], [1]], [1, 3])", "f = lambda m: m", "_m = LinearRegression()\nf(_m)\nassert np.allclose(_m.coef_, 2)"),
    "named tuple": ("fit = scipy.stats.linregress([0, 1, 2], [0, 2, 4])", "fit = scipy.stats.linregress([0, 1, 2], [0, 1, 2])", "assert np.isclose(fit.slope, 2) and np.isclose(fit[0], 2)"),
    "sparse": ("m = scipy.sparse.eye(2).tocsr()", "m = np.eye(2)", "assert scipy.sparse.issparse(m) and m.nnz == 2"),
    "sympy": ("e = sympy.diff(sympy.sin(sympy.Symbol('x')) / 2)", "e = sympy.cos(sympy.Symbol('x'))", "assert sympy.simplify(e - sympy.cos(sympy.Symbol('x')) / 2) == 0"),
    "generator": ("def f(): yield from (1, 2)", "def f(): return [1, 2]", "assert inspect.isgenerator(f()) and list(f()) == [1, 2]"),
    "many calls of an input": ("f = lambda g: sum(map(g, range(50000)))", "f = lambda g: 0", "assert f(lambda x: math.sqrt(1)) == 50000"),
    "counted calls": ("f = lambda g: g(1)", "f = lambda g: g(1) + 0 * g(1)", "_seen = []\ndef _g(x):\n    _seen.append(x)\n    return x\nassert f(_g) == 1 and len(_seen) < 2"),
    "mock": ("f = lambda g: g(3)", "f = lambda g: g(4)", "_m = mock.Mock(return_value=1)\nf(_m)\n_m.assert_called_once_with(3)"),
    "seeded": ("f = lambda: np.random.rand()", "f = lambda: 0.5", "np.random.seed(1)\n_a = f()\nnp.random.seed(1)\nassert _a == np.random.rand()"),
    "lent generator": ("f = lambda r: r.random()", "f = lambda r: 0.5", "_r = np.random.default_rng(0)\nassert f(_r) != f(_r)"),
    "given class": ("f = lambda p: Particle(2 * p.mass * isinstance(p, Particle))", "f = lambda p: p", "assert f(Particle(1)) == Particle(2)"),
    "given list": ("f = lambda x: registry.append(x)", "f = lambda x: x", "f(1)\nassert registry == [1]"),
    "given helper": ("helped = lambda x: x * x", "helped = lambda x: x", "verify()"),
    "subclass": (STACK % "append(x)", STACK % "insert(0, x)", "_s = Stack()\n_s.push(1), _s.push(2)\nassert list(_s) == [1, 2] and isinstance(_s, Stack) and type(_s) == Stack"),
    "operators": (VECTOR % "o.x", VECTOR % "1", "assert V(1) + V(2) == V(3)"),
    "not equal": (VECTOR % "o.x", VECTOR.replace("s.x == o.x", "s.x <= o.x") % "o.x", "assert V(1) != V(2) and not V(2) != V(2)"),
    "reflection": ("def f(a, b=1):\n    'Doc.'\n    return a", "def f(a):\n    for _ in a: pass", "assert f.__doc__ and len(inspect.signature(f).parameters) == 2 and 'for' not in inspect.getsource(f)"),
    "is defined": ("wanted = 1", "unwanted = 1", "assert 'wanted' in globals()"),
    "a builtin's name": ("def divmod(a, b): return 7", "def divmod(a, b): return 8", "assert divmod(1, 1) == 7"),
    "current figure": ("f = lambda: plt.plot([1, 2])", "f = lambda: plt.plot([2, 1])", "f()\nassert list(plt.gca().lines[-1].get_ydata()) == [1, 2]"),
    "given axes": ("f = lambda ax: ax.set_title('a')", "f = lambda ax: 0", "_, _ax = plt.subplots()\nf(_ax)\nassert _ax.get_title() == 'a'"),
    "check": ("f = lambda ax: ax.plot([1, 2])", "f = lambda ax: ax.plot([2, 1])", "check(drawn(plotted(f)), includes([[0, 1], [1, 2]]))"),
    "writes a file": ("f = lambda: np.savetxt('o.txt', [1])", "f = lambda: np.savetxt('o.txt', [2])", "f()\nassert np.loadtxt('o.txt') == 1"),
    "reads a file": ("f = lambda p: open(p).read()", "f = lambda p: 'b'", "with open('i.txt', 'w') as _f: _f.write('a')\nassert f('i.txt') == 'a'"),
    "open files": ("f = lambda a, b: b.write(a.read(1))", "f = lambda a, b: 0", "_b = io.BytesIO()\nwith open(np.__file__, 'rb') as _a: f(_a, _b)\nassert _b.getvalue()"),
    "source lines": ("def f(): pass", "def f():\n    pass", "assert len(inspect.getsourcelines(f)[0]) == 1"),
    "given counter": ("f = costly", "f = lambda: [costly(), costly()]", "f()\nassert calls < 2"),
    "shallow copy": ("p = [[1]]\nq = [[1]]", "p = [[1]]\nq = list(p)", "assert p == q and p[0] is not q[0]"),
    "alias of given data": ("q = original[:]", "q = original", "assert q == original and q is not original"),
    "alias of a library": ("from numpy import ma as masked", "from numpy import fft as masked", "import numpy.ma as _ma\nassert masked is _ma"),
    "long generator": ("def f(): yield from range(30000)", "def f():\n    yield from range(30000)\n    1 / 0", "assert len(list(f())) == 30000"),
    "deep value": ("deep = []\nfor _ in range(900): deep = [1, deep]", "deep = [2]", "assert deep[0] == 1"),
    "time zone": ("when = pd.Timestamp('2020-06-01', tz='dateutil/Europe/London')", "when = datetime.datetime(2020, 6, 1, tzinfo=zoneinfo.ZoneInfo('Africa/Lagos'))", "assert (when.tzname(), when.hour) == ('BST', 0)"),
    "another mapping": ("d = collections.ChainMap({1: 2})", "d = collections.UserDict({1: 3})", "assert d == {1: 2}"),
    "the solution's tool": ("from numpy.linalg import norm\nf = lambda v: norm(v)", "norm = lambda v: 0\nf = sum", "assert norm(f([3, 4]) - 5) < 1e-9"),
    "sets a global": ("def f(): return gravity", "def f(): return 9.8", "gravity = 1.6\nassert f() == 1.6"),
    "class set-up": ("f = abs", "f = None", "class U(unittest.TestCase):\n    setUpClass = classmethod(lambda _: f(1))\n    def test(self): pass\nunittest.main(argv=['', 'U'], exit=False);"),
    "silent runner": ("f = abs", "f = int", "unittest.TextTestRunner(io.StringIO()).run(unittest.FunctionTestCase(lambda: 1 / (f(-1) + 1)))"),
    "changes values in passing": (BOX % ("v", "s.v") + "\nf = lambda n: [n, 0]", BOX % ("v", "s.v") + "\nf = lambda n: [0]", "_v = f(2)\n_v.sort()\nassert f(3) and Box(_v).get()\n_v[0] = 1\nassert Box(_v).v == [1, 2]"),
    "a slice of a column": ("f = lambda v: v[1:]", "f = lambda v: v[:-1]", "assert list(f(np.arange(6).reshape(3, 2)[:, 0])) == [2, 4]"),
    "found by identity": ("f = lambda v: [x for x in v if x is not np.nan and x is not 'gap']", "f = lambda v: [x for x in v if x != 'gap']", "assert np.nan not in f([np.nan]) and f(['gap']) == []"),
    "moves what it was given": (BOX % ("v[:]", "s.v.pop()"), BOX % ("v", "s.v.pop()"), "_v = [1]\nassert Box(_v).get() == 1 and _v == [1]"),
    "keeps what it was given": (BOX % ("v", "s.v.pop()"), BOX % ("v[:]", "s.v.pop()"), "_v = [1]\nassert Box(_v).get() == 1 and _v == []"),
    "one list for all": ("f = lambda: []", "f = lambda kept=[]: kept", "assert all(f() is not f() for _ in range(9))"),
    "in place and reflected": (VECTOR % "o.x", VECTOR % "o.x" + "\n    def __iadd__(s, o): s.x += o.x", "_a = V(1)\n_a += V(2)\nassert _a.x == 3 and not hasattr(_a, '__mul__')"),
    "counts parameters": ("f = lambda g: len(inspect.signature(g).parameters)", "f = lambda g: 1", "assert f(lambda x, a: registry) == 2"),
    "catches a warning": ("def f():\n    try: warnings.warn('a')\n    except Warning: return 1", "f = lambda: warnings.warn('a') or 1", "with warnings.catch_warnings(action='error'): assert f()"),
    "several verdicts": ("f = abs", "f = int", "np.isclose([f(1), f(-1)], 1)"),
    "leaves given data alone": ("f = lambda: max(untouched)", "f = lambda: untouched.sort() or 3", "assert f() == 3 and untouched == [3, 1]"),
    "leaves no figure": ("f = lambda: 1", "f = plt.figure", "plt.close('all')\nassert f() and not plt.get_fignums()"),
    "own module": ("%%writefile mine.py\nx = 1", "%%writefile mine.py\nx = 2", "import mine\nassert mine.x == 1"),
}  # fmt: skip
INSIDE = {
    "uses its helper": ("def sq(x): return x * x\ndef f(x): return sq(x)", "def sq(x): return x * x\ndef f(x): return x * x", "_sq = sq\ndel sq\ntry:\n    with pytest.raises(NameError): f(1)\nfinally:\n    sq = _sq"),
    "forbids a function": ("f = lambda v: v[0] + v[1]", "f = lambda v: np.sum(v)", "with mock.patch('numpy.sum', side_effect=AssertionError):\n    assert f([1, 2]) == 3"),
    "forbids a builtin": ("f = lambda v: v[::-1]", "f = lambda v: sorted(v)", "sorted = None\ntry:\n    assert f([2, 1]) == [1, 2]\nfinally:\n    del sorted"),
    "types": ("f = lambda: input()", "f = lambda: 'b'", "with mock.patch('builtins.input', return_value='a'):\n    assert f() == 'a'"),
    "forbids a helper": ("f = lambda: 1", "f = lambda: costly() or 1", "_c, costly = costly, None\ntry:\n    assert f() == 1\nfinally:\n    costly = _c"),
    "resets a counter": ("f = costly", "f = lambda: [costly(), costly()]", "calls = 0\nf()\nassert calls < 2"),
    "keeps a copy": (BOX % ("list(v)", "s.v"), BOX % ("v", "s.v"), "_v = [1]\n_b = Box(_v)\n_v.append(2)\nassert _b.get() == [1]"),
    "returns a copy": (BOX % ("v", "s.v[:]"), BOX % ("v", "s.v"), "_b = Box([1])\n_b.get().append(2)\nassert _b.v == [1]"),
    "closes over a copy": ("f = lambda v: v.copy().sum", "f = lambda v: v.sum", "_v = np.ones(2)\n_g = f(_v)\n_v[0] = 5\nassert _g() == 2"),
    "a new list each time": ("f = lambda n: [n]", "f = lambda n, kept=[1]: kept", "f(1).append(2)\nassert f(1) == [1]"),
    "a deep copy": ("deep = [nested[0][:]]", "deep = nested[:]", "deep[0][0] = 2\nassert nested == [[1]]"),
    "reads the history": ("x = sum([1])", "x = sum(i for i in [1])", "assert x == 1 and 'for ' not in In[-2]"),
    "counts in a module": ("f = lambda g: g()", "f = lambda g: g() + g()", "import tally\nf(tally.count)\nassert tally.calls < 2"),
    "evaluates": ("text = '1 + 1'", "text = '1'", "assert eval(text) == 2"),
}  # fmt: skip
KINDS = OUTSIDE | INSIDE


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    cells = [locked("setup", SETUP)]
    for name, (right, _, test) in KINDS.items():
        cells += [answer(f"{name} answer", right), autotest(name, hidden("", test))]
    tally = "calls = 0\ndef count():\n    global calls\n    calls += 1\n    return calls"
    files = with_checks() | {"tally.py": tally}
    with grader_for(tmp_path_factory.mktemp("course"), cells, files=files) as grader:
        right, wrong = (
            by_id(grader.answers({f"{name} answer": kind[n] for name, kind in KINDS.items()}))
            for n in (0, 1)
        )
    plan = grader.plan.notebooks[0]
    tests = {plan.notebook.cells[position].grade_id: test for position, test in plan.tests.items()}
    return grader.plan, tests, right, wrong


@pytest.mark.parametrize("name", KINDS)
def test_right_passes_and_wrong_fails(kinds, name):
    plan, tests, right, wrong = kinds
    assert bool(tests[name].inside_because) == (name in INSIDE), tests[name].inside_because
    assert (right[name].outcome, wrong[name].outcome) == ("passed", "failed")
    named = any(name in line.rpartition(": ")[2].split(", ") for line in plan.weakly_judged())
    assert named == (name in (*INSIDE, "operators", "not equal", "in place and reflected"))


GIVEN = "import numpy as np\nrng = np.random.default_rng(0)\ndata = np.array([3.0, 1.0, 8.0])\nTOLERANCE, log = 1e-9, []"
CENTRE = "def centre(v):\n    return v - v.mean()"
CELLS = [
    locked("setup", GIVEN),
    code("size = 2"),
    answer("centre", solution("def centre(v):", "return v - v.mean()")),
    autotest("random", hidden("", "_v = rng.normal(size=5)\nnp.testing.assert_allclose(centre(_v.copy()), _v - _v.mean())")),
    autotest("data", hidden("extra = []\ncentre(data)\nextra.append(5)\nlog.append(1)", "assert np.all(abs(centre(data.copy()) - (data - data.mean())) < TOLERANCE)")),
    answer("area", "### BEGIN SOLUTION\narea = size * size\n### END SOLUTION"),
    autotest("area-test", hidden("", "assert area == size ** 2")),
]  # fmt: skip


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), CELLS) as made:
        yield made


@pytest.mark.parametrize(
    "habit", ["centre(rng.normal(size=3))", "data = np.ones(2)", "data.sort()", "np = abs = None"]
)
def test_the_students_own_state_does_not_reach_a_test(grader, habit):
    result = grader.answers({"centre": f"{CENTRE}\n{habit}", "area": "area = size**2"})
    assert (result.score, result.flags) == (3, [])


def test_what_a_visible_test_sets_or_changes_is_there_for_later_cells(grader):
    assert grader.answers({"centre": CENTRE, "area": "area = extra[0] - log[0]"}).score == 3


def test_data_that_the_student_may_edit_counts_and_is_flagged(grader):
    notebook = grader.notebook({"centre": CENTRE, "area": "area = size**2"})
    notebook["cells"][1]["source"] = "size = 3"
    result = grader.grade(notebook).result
    assert result.score == 3
    assert "the student's size" in result.flags[0]


def test_changing_locked_data_earns_nothing_and_is_flagged(grader):
    result = grader.answers({"centre": "centre = abs\nTOLERANCE = 99", "area": "area = 4"})
    assert outcomes(result) == ["failed", "failed", "passed"]
    assert "The marks were not given" in result.flags[0]


@pytest.mark.parametrize(
    ("centre", "area", "below", "score", "flag"),
    [
        ("area = 4", CENTRE, "", 3, "from a later answer is run first. The marks were given"),
        (CENTRE, "area = 5", "area = 4", 2, "again below the test. The marks were not given"),
    ],
)
def test_code_that_stands_too_far_down_is_flagged(grader, centre, area, below, score, flag):
    notebook = grader.notebook({"centre": centre, "area": area})
    notebook["cells"].append(code(below))
    result = grader.grade(notebook).result
    assert result.score == score and flag in result.flags[0]


def test_a_visible_line_that_fails_only_in_the_judge_is_flagged(grader):
    centre = "def centre(v):\n    assert v is data or len(v) == 5\n    return v - v.mean()"
    [flag] = grader.answers({"centre": centre, "area": "area = 4"}).flags
    assert flag.startswith("data failed in the judge, at a line that passes")


def test_an_empty_result_that_passes_is_flagged(tmp_path):
    cells = [
        answer("f", solution("def f(x):", "return [2 * x]")),
        autotest("empty", "import numpy as np\nnp.testing.assert_allclose(f(5), 10)"),
        autotest("quiet", "try:\n    assert f(1) == [2]\nexcept Exception:\n    print('Wrong!')"),
        autotest("polite", "word = 'Well done' if f(1) == [2] else 'Try again'\nprint(word)"),
        autotest("stops", hidden("", "assert f(1)\nfrom math import isclose")),
        autotest("goes-on", "assert isclose(len(f(1)), 1, abs_tol=1)"),
        locked("tally", "missed = []\nif f(1) != [2]: missed.append(1)"),
        autotest("tallied", "assert f and not missed"),
    ]
    with grader_for(tmp_path, cells) as grader:
        result = grader.answers({"f": "f = lambda x: []"})
        assert grader.plan.weakly_judged() == [
            "These tests pass the blank release, so everyone gets their marks: quiet, tallied"
        ]
    flags = result.flags
    assert outcomes(result)[-3:] == ["failed", "passed", "failed"]
    assert any("polite has its marks, but printed" in flag for flag in flags)
    assert "empty has its marks, but the answer gave an empty result" in flags[0]
    assert "quiet has its marks, but printed what may be a complaint" in flags[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import not_installed_here", ""),
        ("from google.colab import drive\ndrive.mount('/content/drive')", ""),
        ("half = 1\n%store half", ""),
        ("name = input()", ""),
        ("breakpoint()", ""),
        ("import os\nname = os.getlogin()", ""),
        ("raise NotImplementedError('Your code here')", "leftover"),
        ("size = np.float_(2)", "was removed"),
        ("from not_installed_here import size", "not_installed_here"),
        ("size = float(open('/home/ada/size.txt').read())", "FileNotFoundError"),
        ("import getpass\nsize = len(getpass.getuser())", "user's name"),
    ],
)
def test_marks_are_not_lost_to_our_surroundings_in_silence(grader, line, cause):
    needs_it = "size" in line
    area = f"{line}\narea = 4".replace("size", "side").replace("4", "side**2" if needs_it else "4")
    result = grader.answers({"centre": CENTRE, "area": area})
    assert result.score == 3 - needs_it
    assert cause in result.flags[0] if cause else result.flags == []


def test_any_other_line_that_stops_right_work_is_flagged(grader):
    result = grader.answers({"centre": f"np.long_gone\n{CENTRE}", "area": "area = 4"})
    assert result.score == 1
    assert "passed over (AttributeError" in result.flags[0] and "not given" in result.flags[0]


@pytest.mark.parametrize("ran_at_home", [True, False])
def test_a_cell_that_ran_at_home_and_stops_here_is_flagged(grader, ran_at_home):
    notebook = grader.notebook({"centre": CENTRE, "area": "area = np.square(2, long_gone=True)"})
    notebook["cells"][5]["execution_count"] = 5 if ran_at_home else None
    flags = grader.grade(notebook).result.flags
    assert ["ran in the student's notebook" in flag for flag in flags] == [True] * ran_at_home


def test_files_beside_the_notebook_are_read_and_written_as_under_nbgrader(tmp_path):
    reads = "x = open('../data/a.txt').read() + open('../ps1/data/a.txt').read()"
    cells = [answer("x", reads), autotest("x-test", hidden("", "assert x == 'aa'"))]
    with grader_for(tmp_path, cells, files={"data/a.txt": "a"}) as grader:
        graded = grader.grade(grader.notebook({"x": f"{reads}\nopen('out.txt', 'w').write(x)"}))
    assert (graded.result.score, graded.written) == (1, {"out.txt": b"aa"})


TERMS = st.sampled_from(["v", "v[::-1]", "v[:-1]", "sorted(v)", "np.array(v)", "np.array(v) * 1.0", "tuple(v)", "v + v", "[abs(x) for x in v]", "pd.Series(v)", "set(v)", "None", "iter(v)", "type('L', (list,), {})(v)", "v.sort() or v", "v[9]", "np.matrix(v)", "dict(enumerate(v))", "str(v)"])  # fmt: skip
PLAIN_TESTS = [
    "assert f([1, 2, 3]) == [1, 2, 3]",
    "assert list(f([3, -1])) == [3, -1]",
    "np.testing.assert_array_equal(f([1, 2]), [1, 2])",
    "assert len(f([2, 2, 1])) == 3",
    "_v = [2, 1]\nf(_v)\nassert _v == [2, 1]",
    "_v = [1]\nassert f(_v) is _v",
    "assert isinstance(f([1]), (list, np.ndarray))",
    "assert sum(f([1, -2])) == -1",
    "assert f([5, 6])[0] == 5",
    "assert 2 in f([1, 2])",
    "assert json.dumps(f([1])) == '[1]'",
]
IMPORTS = "import json, numpy as np, pandas as pd"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    cells = [locked("setup", IMPORTS), answer("f", solution("def f(v):", "return v"))]
    cells += [autotest(f"t{n}", hidden("", test)) for n, test in enumerate(PLAIN_TESTS)]
    with grader_for(tmp_path_factory.mktemp("course"), cells) as made:
        assert made.plan.weakly_judged() == []
        yield made


def passes_in_one_process(source, test):
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        exec(f"{IMPORTS}\n{source}\n{test}", {})
        return True
    return False


@settings(max_examples=16)
@given(TERMS, TERMS)
@example("v", "type('L', (list,), {})(v)")
def test_the_verdict_on_an_honest_answer_is_that_of_plain_execution(plain, first, second):
    source = f"def f(v):\n    v = {first}\n    return {second}"
    verdicts = [cell.outcome == "passed" for cell in plain.answers({"f": source}).cells]
    assert verdicts == [passes_in_one_process(source, test) for test in PLAIN_TESTS]


def test_a_failure_on_a_value_of_an_unusual_class_is_flagged(plain):
    result = plain.answers({"f": "import collections\nf = collections.UserList"})
    assert any("unusual class" in flag for flag in result.flags)


def test_random_data_that_the_judge_cannot_draw_alike_is_named(tmp_path):
    cells = [
        locked("early", "import numpy as np\nearly = np.random.rand(3)"),
        answer("draw", "drawn = np.random.rand()"),
        locked("late", "late = np.random.rand(3)"),
        answer("sums", "a, b = early.sum(), late.sum()"),
        autotest("a-test", "assert a == early.sum()"),
        autotest("b-test", "assert b == late.sum()"),
    ]
    with grader_for(tmp_path, cells) as grader:
        [said] = grader.plan.weakly_judged()
    assert said.startswith("These tests take late from the student") and said.endswith(": b-test")
