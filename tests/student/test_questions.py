"""The physics questions, the rules about code, variants, and what a judge is told."""

import ast
import builtins
import collections
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pint
import pytest
import sympy as sp

from gradekit.student import checks, notebook_text, shipped_files
from gradekit.student.checking import verdict

x, m, k, v, c, t = sp.symbols("x m k v c t")
real, n = sp.Symbol("r", real=True), sp.Symbol("n", integer=True)
position = sp.Function("q")(t)
units = pint.UnitRegistry()  # not the application registry


def outcome(check, *args, **options):
    try:
        check(*args, **options)
    except checks.CheckFailed as failure:
        assert failure.summary in vars(verdict).values()
        return str(failure)
    return "passed"


@pytest.fixture
def judge(monkeypatch):
    """Stands in for the grader's side of the contract, and records what it is told."""
    judge = SimpleNamespace(begun=[], cells=[], beside=lambda f, *args: (f, args))
    judge.begin_check = lambda *told: judge.begun.append(told)
    judge.student_code = lambda: judge.cells
    monkeypatch.setattr(builtins, "__gradekit_judge__", judge, raising=False)
    return judge


@pytest.mark.parametrize(
    ("got", "expected", "said"),
    [
        (sp.sin(x) ** 2 + sp.cos(x) ** 2, 1, "passed"),
        (sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, 0, "passed"),
        (0.5 * m * v**2, m * v**2 / 2, "passed"),
        (c / sp.sqrt(c**2 - v**2), 1 / sp.sqrt(1 - v**2 / c**2), "passed"),
        (sp.Symbol("m", positive=True) * 2, 2 * m, "passed"),
        (sp.cos(x) + sp.I * sp.sin(x), sp.exp(sp.I * x), "passed"),
        (sp.cos(sp.pi * n), (-1) ** n, "passed"),
        (sp.Derivative(position**2, t), 2 * position * position.diff(t), "passed"),
        (sp.Matrix([x * (x + 1), 0]), sp.Matrix([x**2 + x, 0]), "passed"),
        (sp.expand((x - 1.1) ** 4), (x - 1.1) ** 4, "passed"),
        (1 - 1 / (1 + sp.exp(-k * x / t)), 1 / (1 + sp.exp(k * x / t)), "passed"),
        (m * v**2, m * 9e16 * (1 / sp.sqrt(1 - v**2 / 9e16) - 1), "not equal"),
        (position, position.diff(t), "not equal"),
        (real, sp.Abs(real), "not equal"),
        (0, 6.6e-34 * v, "not equal"),
        (3.14 * x, sp.pi * x, "not equal"),
        (sp.nan, x, "not equal"),
        (sp.zoo * x, x, "not equal"),
        (m * k, m, "should not depend on k"),
        (x, sp.Matrix([x, x]), "You gave a single expression"),
        ("1 / 0", x, "You gave text"),
        (None, x, "`return` missing"),
    ],
)
def test_expressions(got, expected, said):
    assert said in outcome(checks.check_expression, got, expected)


@pytest.mark.parametrize(
    ("got", "expected", "said"),
    [
        (90 * units.km / units.hour, "25 m/s", "passed"),
        (units.Quantity(20, "degC"), "293.15 K", "passed"),
        (293.15 * units.K, "20 degC", "passed"),
        (np.array([1, 2]) * units.km, pint.Quantity(np.array([1e3, 2e3]), "m"), "passed"),
        (1 * units.eV, 1.602176634e-19 * units.J, "passed"),
        (0.5, "50 percent", "passed"),
        (0 * units.J, "3.3e-19 J", "Both are in joule."),
        (25 * units.m, "25 m/s", "wrong dimensions"),
        (25, "25 m/s", "with no units"),
        ("25 m/s", "25 m/s", "You gave text"),
    ],
)
def test_quantities(got, expected, said):
    assert said in outcome(checks.check_quantity, got, expected)


@pytest.mark.parametrize(
    ("kind", "args", "options", "said"),
    [
        ("figures", (9.81, 9.80665, 3), {"rounded": True}, "passed"),
        ("figures", (9.807, 9.80665, 3), {}, "passed"),
        ("figures", (9.807, 9.80665, 3), {"rounded": True}, "Round it"),
        ("figures", (9.8, 9.80665, 3), {}, "we expected 9.81, to 3 significant figures"),
        ("figures", (2.34, 2.345, 3), {}, "passed"),
        ("figures", (2.35, 2.345, 3), {}, "passed"),
        ("figures", (0, 6.626e-34, 2), {}, "6.6e-34"),
        ("figures", (np.nan, 1.0, 2), {}, "not yet"),
        ("figures", (4.9, 9.81, 2), {"mistakes": {"Half?": 4.905}}, "Half?"),
        ("estimate", (3.15, np.pi, 0.005), {}, "passed"),
        ("estimate", (3.2, np.pi, 0.005), {}, "than chance can explain"),
        ("estimate", (np.nan, np.pi, 0.005), {}, "not yet"),
        ("estimate", ([1.4, 2.0], [1, 2], [0.1, 0.01]), {}, "passed"),
        ("estimate", ([1.0, 2.4], [1, 2], [0.1, 0.01]), {}, "not yet"),
        ("estimate", ([3.14], np.pi, 0.005), {}, "we expected a single number"),
        ("estimate", (0.79, np.pi, 0.005), {"mistakes": {"Four?": np.pi / 4}}, "Four?"),
        ("choice", ("c", "ABCD"), {}, "passed"),
        ("choice", (" (b) ", "ABCD"), {"correct": "B"}, "passed"),
        ("choice", ("c, a", "ABCD"), {"correct": ["A", "C"]}, "passed"),
        ("choice", (2, [1, 2, 3]), {"correct": 2}, "passed"),
        ("choice", ("ABCD", "ABCD"), {"correct": "B"}, "not the right one"),
        ("choice", ("", "A, B, C"), {}, "Choose from 'A', 'B', 'C'."),
        ("choice", ("mW", ["mW", "MW"]), {"correct": "MW"}, "not the right one"),
        ("choice", ("mw", ["mW", "MW"]), {}, "Choose from"),
        ("choice", (2.0, [1, 2, 3]), {"correct": 2}, "passed"),
        ("choice", ((0, 1), [(0, 1), (1, 0)]), {"correct": (0, 1)}, "passed"),
        ("figures", (1.0, 2.0, 3), {"mistakes": {"Return?": None}}, "we expected 2.00"),
        ("choice", (None, ["none", "some"]), {}, "Choose from"),
        ("choice", ("A", "ABCD"), {"correct": "B", "mistakes": {"Elastic?": "a"}}, "Elastic?"),
        ("expression", (m * v, m * v / 2), {"mistakes": {"E": TypeError, "Half?": v * m}}, "Half?"),
        ("quantity", (5 * units.m, "5 m/s"), {"mistakes": {"Time?": "500 cm"}}, "Time?"),
    ],
)
def test_other_questions(kind, args, options, said, judge):
    assert said in outcome(getattr(checks, f"check_{kind}"), *args, **options)
    assert len(judge.begun) == 1


def test_an_expected_exception():
    def attempt(expected, error):
        with checks.check_raises(expected):
            if error:
                raise error

    assert outcome(attempt, LookupError, KeyError()) == "passed"
    assert "without raising" in outcome(attempt, ValueError, None)
    assert "raised TypeError (no)" in outcome(attempt, ValueError, TypeError("no"))
    with pytest.raises(NotImplementedError):
        attempt(Exception, NotImplementedError())


@pytest.mark.parametrize(
    ("cells", "uses"),
    [
        (["def f(x): return np.polyfit(x)"], True),
        (["import numpy as q", "def f(x): return q.polyfit(x)"], True),
        (["%matplotlib inline\nfrom numpy import polyfit as p", "f = lambda x: p(x)"], True),
        (["from numpy import *", "def f(x): return polyfit(x)"], True),
        (["def f(x):\n    from numpy import polyfit as p\n    return p(x)"], True),
        (["q = np\na, p = 1, q.polyfit", "def g(x): return p(x)", "def f(x): return g(x)"], True),
        (["def f(x): return getattr(np, 'polyfit')(x)"], True),
        (["def f(x, p=np.polyfit): return p(x)"], True),
        (["g = partial(np.polyfit, deg=1)", "def f(x): return g(x)"], True),
        (["%%time\nboth = np.polyfit(x)\nf = both[0]"], True),
        (["def f(x):\n    'Not np.polyfit'\n    return x  # np.polyfit"], False),
        (["def f(x): return np.polyfit(x)", "def f(x): return x"], False),
        (["def f(x): return x\nprint(f(1), np.polyfit(1))"], False),
        (["from numpy import *", "def polyfit(x): return x\ndef f(x): return polyfit(x)"], False),
        (["from numpy import polyfit\ndef f(x):\n    polyfit = 2\n    return polyfit"], False),
        (["import mine\ndef f(x): return mine.polyfit(x)"], False),
    ],
)
def test_aliases_do_not_get_round_a_rule(cells, uses, judge):
    judge.cells = cells
    assert (outcome(checks.check_uses, "f", "np.polyfit") == "passed") == uses
    assert (outcome(checks.check_avoids, "f", "numpy.polyfit") == "passed") != uses


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["def f(x): return x.sum()\nfor i in range(3): print(f(i))"], "passed"),
        (["data = [i for i in range(3)]", "f = np.sum(data)"], "passed"),
        (["f = 0\nfor i in x: f += i", "f = x.sum()"], "passed"),
        (["def f(x, map=1): return x.map(map)"], "passed"),
        (["f = table.values\nfor i in x: f[i] = 0"], "`for` loop"),
        (["f = []\nfor i in x: f.append(i)"], "`for` loop"),
        (["def g(x):\n    while x: x -= 1", "def f(x): return g(x)"], "`while` loop"),
        (["def f(x): return sum(i for i in x)"], "comprehension"),
        (["def f(x): return list(map(abs, x))"], "`map`"),
        (["from numpy import vectorize as v", "@v\ndef f(x): return x"], "`vectorize`"),
        (["def f(x): return eval('[i for i in x]')"], "cannot tell"),
        (["def f(x):\n    'Doc.'\n    raise NotImplementedError()"], "no code"),
        ([], "no code"),
    ],
)
def test_loops(cells, said, judge):
    judge.cells = cells
    assert said in outcome(checks.check_no_loop, "f")


def test_what_the_judge_is_told(judge):
    mistakes = {"Raised?": checks.any_of(TypeError, KeyError), "Sign?": -1}
    with pytest.raises(checks.CheckFailed) as caught:
        checks.check(-1, 1, "goal", mistakes=mistakes, hint="General.")
    assert judge.begun == [("goal", "General.", {"TypeError": "Raised?", "KeyError": "Raised?"})]
    assert vars(caught.value) == {
        "goal": "goal",
        "hint": "Sign?",
        "recognised": True,
        "summary": "Your result has the wrong value.",
        "detail": "You gave -1; we expected 1.",
    }
    assert checks.drawn("axes", "bars") == (checks.drawn, ("axes", "bars"))


def test_a_variant_follows_who_handed_the_work_in(monkeypatch, tmp_path):
    def numbers(typed):
        checks.set_student_id(typed)
        return checks.variant("m", 1.0, 5.0), checks.variant_rng("noise").normal()

    monkeypatch.delenv("GRADEKIT_STUDENT", raising=False)
    ada, bob = numbers("ada"), numbers("bob")
    assert numbers(" ADA ") == ada != bob
    masses = {numbers(student)[0] for student in range(300)}
    assert len(masses) > 150 and all(1 <= m <= 5 and m == round(m, 2) for m in masses)
    assert {checks.variant(f"n{i}", 1, 3) for i in range(40)} == {1, 2, 3}
    (folder := tmp_path / "autograded/bob/ps1").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    assert numbers("ada") == bob
    monkeypatch.setenv("GRADEKIT_STUDENT", "ada")
    assert numbers("bob") == ada


@pytest.mark.parametrize("student", ["ada", '007"); print("\\1', "zoë"])
def test_a_personal_notebook_claims_its_student(student):
    release = json.dumps({"cells": [{"cell_type": "code", "source": 'set_student_id("")  # id'}]})
    cell = json.loads(notebook_text.personal_notebook(release.encode(), student))["cells"][0]
    assert notebook_text.claimed_id(["".join(cell["source"])]) == student


def test_reads_a_notebook_from_its_text():
    assert notebook_text.claimed_id(["%time a = 1\nme = 123", "checks.set_student_id(me)"]) == "123"
    assert notebook_text.claimed_id(["# set_student_id('ada')", "def broken("]) == ""
    assert notebook_text.draws_variants(["from checks import variant as v", "m = v('m', 1, 2)"])
    assert not notebook_text.draws_variants(["from checks import check", "variant('m')"])
    assert notebook_text.reveals_choice("check_choice(a, 'AB', correct='A')")
    assert not notebook_text.reveals_choice("check_choice(a, 'AB')")


def test_no_two_parts_of_the_shipped_file_define_one_name():
    body = ast.parse(shipped_files()["checks.py"], feature_version=(3, 10)).body
    names = [node.name for node in body if hasattr(node, "name")]
    targets = [t for node in body if isinstance(node, ast.Assign) for t in node.targets]
    names += [node.id for t in targets for node in ast.walk(t) if isinstance(node, ast.Name)]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def test_the_course_holds_the_current_file():
    copies = {path.read_bytes() for path in Path(__file__).parents[2].glob("source/*/checks.py")}
    assert copies == {shipped_files()["checks.py"]}, (
        "Run: python -m gradekit.student.refresh source"
    )
