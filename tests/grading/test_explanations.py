"""A failed answer is explained from the solution, with no hint written by the instructor."""

import itertools
import json

import numpy as np
import pytest
from graders import grader_for, hidden, linux_only, solution
from support import answer, autotest, filled_in, gradekit, locked, make_course, markdown, submit

from gradekit.analysis.names import BUILTIN
from gradekit.grading.explain import explainer as explaining
from gradekit.grading.explain.errors import in_plain_words
from gradekit.grading.explain.explainer import Explainer
from gradekit.grading.explain.shipped.patterns import relations
from gradekit.grading.explain.shipped.values import Row
from gradekit.grading.explain.shipped.varying import Variations

pytestmark = linux_only

CELLS = [
    locked("setup", "import math, numpy as np\nx = 3"),
    markdown("## Sigmoid"),
    answer("sigmoid", solution("def sigmoid(z):", "return 1 / (1 + np.exp(-z))")),
    autotest("sigmoid-test", hidden("assert sigmoid(0) == 0.5\nassert sigmoid(np.array([1.0, 2.0])).shape == (2,)", "assert np.allclose(sigmoid(np.array([-2.5, 7.3911])), [0.075858, 0.999384], 1e-4)")),
    answer("rms", solution("def rms(v):", "return np.sqrt(np.sum(v**2) / len(v))")),
    autotest("rms-test", hidden("assert rms(np.array([3.0, 4.0, 1.0])) > 0", "assert np.isclose(rms(np.array([1.0, 7.0])), 5)")),
    answer("find", solution("def find(x, items):", "for i, item in enumerate(items):\n        if x <= item:\n            return i\n    return len(items)")),
    autotest("find-test", hidden("assert find(4, [1, 5, 9]) == 1", "assert [find(5, [1, 5]), find(10, [2]), find(0, [])] == [1, 1, 0]")),
    answer("period", "### BEGIN SOLUTION\nperiod = 2 * np.pi * np.sqrt(2 / 9.81)\n### END SOLUTION"),
    autotest("period-test", "assert round(period, 2) == 2.84"),
    answer("half", solution("def half(z):", "return sigmoid(z) / 2")),
    autotest("half-test", "assert half(0) == 0.25"),
    answer("spread", solution("def spread(v):", "return max(v) - min(v)")),
    autotest("spread-test", hidden("", "assert spread([6.25, 1.5, 9.75]) == 8.25")),
    answer("slope", solution("def slope(f, x):", "return (f(x + 0.5) - f(x)) / 0.5")),
    autotest("slope-test", hidden("assert slope(lambda t: t * t, 1.0) == 2.5", "assert slope(lambda t: 6.25 * t, 3.0) == 6.25")),
    answer("draw", solution("def draw(ax, t):", "ax.plot(t, t**2)\n    ax.set(xlabel='t', title='Fall')")),
    autotest("draw-test", "import matplotlib.pyplot as plt\nax = plt.subplots()[1]\ndraw(ax, np.array([1.0, 3.0]))\nassert list(ax.lines[0].get_ydata()) == [1, 9] and ax.get_xlabel()"),
    answer("gaps", solution("def gaps(table):", "return table.isna().mean()")),
    autotest("gaps-test", "import pandas as pd\nassert list(gaps(pd.DataFrame({'a': [1, None] * 50}))) == [0.5]"),
    answer("guess", solution("def guess(v):", "return v * 1.5")),
    autotest("guess-test", "assert 2 < guess(2.0) < 4"),
    answer("rise", solution("def rise(t):", "return np.tanh(t)")),
    autotest("rise-test", "_r = rise(np.array([1.0, 3.0, 5.0]))\nassert (np.diff(_r) > 0).all() and 0.5 < _r[0] and _r[-1] < 1"),
    answer("top", solution("def top(v, k):", "found = []\n    for _ in range(k):\n        found.append(max(v))\n        v.remove(max(v))\n    return found")),
    autotest("top-test", "assert top([4, 9, 2, 7], 3) == [9, 7, 4] and top([1, 5], 1) == [5]"),
    answer("days", solution("def days(span):", "return span.x * 7")),
    autotest("days-test", hidden("from argparse import Namespace\nassert days(Namespace(x=3)) == 21", "assert days(Namespace(x=7.3911)) > 50")),
]  # fmt: skip
FIND = "def find(x, items):\n    for i in range(len(items)):\n        if x {} items[i]:\n            return i\n{}"
# The answer, and what its explanation must have: kind, line and words.
SLIPS = [
    ("sigmoid", "def sigmoid(z):\n    e = np.exp(z)\n    return 1 / (1 + e)", "line", 2, ["the sign", "the wrong sign of z"]),
    ("sigmoid", "\ndef sigmoid(z):\n\n    return 1 / 1 + np.exp(-z)", "line", 4, ["brackets round the denominator", "it should give"]),
    ("sigmoid", "def sigmoid(z):\n    return 1 / (1 + math.exp(-z))", "line", 2, ["not for an array", "such as those in `math`"]),
    ("sigmoid", "def sigmoid(z):\n    print(1 / (1 + np.exp(-z)))", "line", 2, ["does not return it"]),
    ("sigmoid", "def sigmoid(z):\n    return 1 / (1 + np.exp(-x))", "line", 2, ["`x`: it comes from outside"]),
    ("sigmoid", "def sigmiod(z):\n    return 1 / (1 + np.exp(-z))", "error", 1, ["`sigmiod`: check the spelling"]),
    ("gaps", "def gaps(table):\n    return table.isna().sum() / table.count()", "line", 2, ["`table.count()`"]),
    ("sigmoid", "def sigmoid(z)\n    return 1", "error", 1, ["could not read"]),
    ("rms", "def rms(v):\n    return np.sum(v**2) / len(v)", "line", 2, ["the squares of the right ones"]),
    ("rms", "def rms(v):\n    total = np.sum(v**3)\n    return np.sqrt(total * len(v))", "line", 2, ["Line 2", "Line 3", "Two changes"]),
    ("find", FIND.format("<", "    return len(items)"), "line", 3, ["the comparison"]),
    ("find", FIND.format("<=", ""), "line", 4, ["with no `return`", "gives `None`"]),
    ("find", "def find(x, items):\n    i = 0\n    while i < len(items) and x > items[i]:\n        i += 0\n    return i", "line", 4, ["does not finish"]),
    ("period", "period = np.sqrt(2 / 9.81)", "line", 1, ["too small by a factor of 2π", "compares `0.45` with `2.84`"]),
    ("spread", "def spread(v):\n    return max(v) + min(v)", "line", 2, ["the sign", "For `v = ["]),
    # The sign could also be put right on line 3, but only line 2 then has a value of the solution's.
    ("slope", "def slope(f, x):\n    rise = f(x) - f(x + 0.5)\n    return rise / 0.5", "line", 2, ["For `f = lambda t: t * t, x = ", "wrong sign"]),
    # Line 2 is right, so the line that ignores it is at fault.
    ("slope", "def slope(f, x):\n    rise = f(x + 0.5) - f(x)\n    return math.hypot(x, 4) + 7", "line", 3, ["does not work out the right value"]),
    # The solution's formula on line 3 would pass, but it would only hide line 2.
    ("slope", "def slope(f, x):\n    rise = math.hypot(x, 4) + 7\n    return math.tanh(rise)", "example", None, []),
    ("draw", "def draw(ax, t):\n    y = t * 2\n    ax.scatter(t, y)\n    ax.plot(t, y)\n    ax.set_xlabel('t')", "line", 2, ["draws y = 6 at x = 3; it should be 9"]),
    ("draw", "def draw(ax, t):\n    ax.plot(t, t**2)\n    ax.set_ylabel('t')", "line", 3, ["gives the x axis no label"]),
    ("gaps", "def gaps(table):\n    return table.isna().sum()", "line", 2, ["For `table = DataFrame({'a': [1, nan, 1]})`"]),
    ("guess", "def guess(v):\n    return 1.4 / v", "line", 2, ["one good answer gives `3`"]),
    # One of the edits to this one is `3 ** 10**9`. Either line could be at fault, so both are named.
    ("period", "c = 3 * 10**9\nperiod = 2 * np.pi * np.sqrt(2 / 9.81) * c / 3e8", "line", 2, ["Line 2, or else line 1", "a factor of 10"]),
    # One of the edits to each of these puts a list into itself, which NumPy would explore for ever.
    ("rms", "def rms(v):\n    found = []\n    for item in v:\n        found.append(item)\n    return np.cosh(np.array(found)).max()", "example", None, []),
    ("draw", "def draw(ax, t):\n    ys = []\n    for y in t:\n        ys.append(y)\n    ax.plot(t, ys)\n    ax.set_xlabel('t')", "line", 5, ["or else line 3 or line 4: a change to any one of them"]),
    # Setting `k` to 1 would pass too, but there is nothing wrong with its value.
    ("rms", "def rms(v):\n    k = 0.37\n    return k * np.sqrt(np.mean(v**2))", "line", 3, ["a part of it does not belong"]),
    # A longer `range` would pass, but it changes a value that serves every other input well.
    ("find", "def find(x, items):\n    for i in range(len(items)):\n        if not items or x <= items[i]:\n            return i\n        if x > items[-1]:\n            return len(items)", "line", 6, ["with no `return`. One change there makes the tests pass.\n"]),
    # The count could be put right where it is made or where it is used, so both lines are named.
    ("rms", "def rms(v):\n    last = np.argsort(v).max()\n    return np.sqrt(sum(v[i]**2 for i in range(last)) / len(v))", "line", 2, ["Line 2, or else line 3", "If it is line 3, look at how `last` is used."]),
    # There are too many slips to mend, but one edit puts most of the results right.
    ("rms", "def rms(v):\n    size = np.sqrt(np.sum(v**2) * len(v))\n    size += tuple(v) == (1, 7)\n    size += 3 * (tuple(v) == (1, 7))\n    return size", "line", 2, ["puts some of it right"]),
    # A missing step fits before and after line 4, and those are no rivals.
    ("top", "def top(v, k):\n    got, n = [], 0\n    while n < k:\n        got += [max(v)]\n        n += 1\n    return got", "line", 5, ["something more must be done to `v`. One change"]),
    # An input that the loop uses up is not spoilt by the edit that lets the loop finish.
    ("top", "def top(v, k):\n    got = []\n    while len(got) < k:\n        a = max(v)\n        v.remove(a)\n        new.append(a)\n    return got", "line", 6, ["`new`. One change there makes the tests pass"]),
    # `not v[0]` is a zero too, but nothing is the opposite of what is needed.
    ("rms", "def rms(v):\n    total = v[0]\n    for item in v:\n        total += item**2\n    return np.sqrt(total / len(v))", "line", 2, ["the value that `total` starts with"]),
    # The solution's formula on line 5 would pass, but it would only hide the student's own function.
    ("sigmoid", "def fade(z):\n    return np.cosh(z) + z**4\n\ndef sigmoid(z):\n    return 1 / (1 + fade(z))", "example", None, []),
    # A copy of the wrong input holds a value of the solution's, and is wrong all the same.
    ("slope", "def slope(f, x):\n    at = 0.5\n    return (f(at + 0.5) - f(at)) / 0.5", "line", 2, ["whatever is passed in"]),
    # The tests would not mind a second curve, but the first would still be wrong.
    ("draw", "def draw(ax, t):\n    for y in [np.cosh(t) + t**5]:\n        ax.plot(t[::-1] * 4, y)\n    ax.set_xlabel('t')", "example", None, ["does not draw"]),
    ("days", "def days(span):\n    return span.x * 5", "line", 2, ["For `span = Namespace(x=3)`, your `days` gives `15`"]),
    ("draw", "def draw(ax, t):\n    import matplotlib.pyplot as plt\n    fig, ax = plt.subplots()\n    ax.plot(t, t**2)\n    ax.set_xlabel('t')", "line", 3, ["throws away the `ax` that is passed in", "draws nothing on the axes"]),
    ("slope", "def slope(f, x):\n    return (f(x + 0.5) - f(x)) / 0.5**2", "line", 2, ["the value `2` in `0.5**2`"]),
    # The example must not name `z`, as that is the very name which the student lacks.
    ("sigmoid", "def sigmoid(u):\n    return 1 / (1 + np.exp(-z))", "line", 2, ["For `u = ", "The name `z` is not defined"]),
    ("spread", "def spread(v):\n    low = max(v)\n    for item in v:\n        if item < low:\n            item = low\n    return max(v) - low", "line", 5, ["which side of `=`"]),
    # Any curve that rises will do, so the solution's values are not demanded.
    ("rise", "def rise(t):\n    return np.cosh(t) * 9", "example", None, ["one good answer gives"]),
    ("rms", "def rms(v):\n    return np.mean(np.sqrt(v**2))", "line", 2, ["the order in which `sqrt` and `mean` are applied"]),
    ("top", "def top(v, k):\n    return [sorted(v)[::-1][:k]]", "line", 2, ["they make a sequence of one item"]),
    # Some of the edits to this one square a number for ever.
    ("spread", "def spread(v):\n    n = 2\n    while n < 2:\n        n *= n\n    return max(v) - min(v) + n", "line", 5, []),
]  # fmt: skip


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    config = "c.Execute.timeout = 1"
    with grader_for(tmp_path_factory.mktemp("course"), CELLS, config) as made:
        made.explainer = Explainer(made.engine, made.plan, "full", {})
        yield made


def explained(grader, answers):
    files = {"ps1.ipynb": json.dumps(grader.notebook(answers)).encode()}
    found = grader.explainer.explain(files, grader.files(files).result, "ada")
    return {test: explanation for (_, test), explanation in found.items()}


@pytest.fixture(scope="module")
def explanations(grader):
    """By answer. Each notebook has a slip in many questions, as grading one takes a while."""
    by_cell = [[slip[:2] for slip in SLIPS if slip[0] == cell] for cell in {s[0] for s in SLIPS}]
    found = {}
    for slips in itertools.zip_longest(*by_cell):
        told = explained(grader, answers := dict(filter(None, slips)))
        found |= {source: told.get(f"{cell}-test") for cell, source in answers.items()}
    return found


@pytest.mark.parametrize(("cell", "source", "kind", "line", "words"), SLIPS)
def test_slip_is_found(explanations, cell, source, kind, line, words):
    explanation = explanations[source]
    assert (explanation.kind, explanation.cell, explanation.line) == (kind, cell, line), explanation
    assert [word for word in words if word not in explanation.text] == [], explanation.text
    assert not any(
        secret in explanation.text for secret in ("7.39", "-2.5", "exp(-z)", "[1, 7]", "6.25")
    )


def test_a_right_answer_on_a_wrong_one_is_not_edited(grader):
    found = explained(
        grader, {"sigmoid": "sigmoid = abs", "half": "half = lambda z: sigmoid(z) / 2"}
    )
    assert "your answer to Sigmoid is right" in found["half-test"].text


def test_an_answer_cannot_carry_a_hidden_input_or_a_solution_into_its_explanation(grader):
    keeps = "seen = []\ndef sigmoid(z):\n    seen.append(z)\n    raise ValueError(seen[-9:])"
    reads = "import inspect\ndef half(z):\n    sigmoid(z)\n    return inspect.getsource(sigmoid)"
    said = repr(explained(grader, {"sigmoid": keeps, "half": reads}))
    assert "ValueError" in said
    assert not any(secret in said for secret in ("7.39", "np.exp"))


@pytest.fixture(scope="module")
def graded(grader):
    files = {"ps1.ipynb": json.dumps(grader.notebook({"sigmoid": SLIPS[2][1]})).encode()}
    return files, grader.files(files).result


def afresh(grader, graded, level):
    found = Explainer(grader.engine, grader.plan, level, {}).explain(*graded, "ada")
    return {test: explanation for (_, test), explanation in found.items()}


def test_the_setting_chooses_how_much_is_told(grader, graded):
    told = {level: afresh(grader, graded, level) for level in ("off", "errors", "values")}
    assert told["off"] == {}
    assert told["errors"]["sigmoid-test"].kind == "error"
    assert told["values"]["sigmoid-test"].kind == "example"
    assert "look at" not in told["values"]["sigmoid-test"].text


def test_the_search_gives_the_same_words_again(grader, graded, explanations):
    assert afresh(grader, graded, "full")["sigmoid-test"] == explanations[SLIPS[2][1]]


def test_a_step_that_fails_only_tells_less(grader, graded, monkeypatch):
    monkeypatch.setattr(explaining, "find_repair", lambda *_: 1 / 0)
    assert afresh(grader, graded, "full")["sigmoid-test"].kind == "example"


def test_the_export_has_each_explanation(tmp_path):
    make_course(tmp_path, CELLS[:4])
    submit(tmp_path, "ada", filled_in(tmp_path, {"sigmoid": SLIPS[0][1]}))
    gradekit("grade", "ps1", cwd=tmp_path)
    gradekit("export", "ps1", "-o", "marks.json", cwd=tmp_path)
    told = json.loads((tmp_path / "marks.json").read_text())[0]["cells"][0]["explanation"]
    assert (told["kind"], told["cell"], told["line"]) == ("line", "sigmoid", 2)


@pytest.mark.parametrize(
    ("slip", "label"),
    [
        (lambda right: -right, "the sign of the result"),
        (lambda right: 1 / right, "the reciprocal"),
        (lambda right: right / np.log(10), "a factor of ln 10"),
        (lambda right: right * 1000, "a factor of 1,000"),
        (lambda right: right * len(right), "a factor of N"),
        (lambda right: right + 273.15, "an offset of 273.1"),
        (lambda right: right[::-1], "reversed order"),
        (lambda right: np.roll(right, 1), "shifted by one"),
        (np.cos, None),
    ],
)
def test_a_pattern_is_named_only_if_it_holds(slip, label):
    inputs = [np.random.default_rng(n).uniform(1, 9, n) for n in (3, 4, 5)]
    rows = [Row("f", {"x": x}, x**2, got=slip(x**2)) for x in inputs]
    found = next(relations(rows, []), None)
    assert found[1].startswith(label) if label else found is None


def test_fresh_inputs_keep_what_all_the_tests_have_in_common():
    tested = [{"k": 1, "items": [1, 4, 9]}, {"k": 3, "items": [2, 3, 5, 20]}]
    fresh = Variations(tested, tested[:1]).inputs(300)
    assert len(fresh) > 10
    for k, items in (inputs.values() for inputs in fresh):
        assert items == sorted(set(items))
        assert 1 <= k < len(items)


def test_fresh_inputs_keep_each_of_several_counts_below_a_length():
    tested = [
        {"orders": [0, 2], "x": [0.5, 1.5, 2.5]},
        {"orders": [1, 3], "x": [1.5, 2.5, 3.5, 4.5]},
    ]
    fresh = Variations(tested, tested[:1]).inputs(300)
    assert len(fresh) > 10
    assert all(max(inputs["orders"]) < len(inputs["x"]) for inputs in fresh)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("np.zeros(3, 2)", "A shape is one argument"),
        ("np.linalg.solve(np.eye(2), np.ones(3))", "one has size 2 where the other has 3"),
        ("np.concatenate([np.ones(2), np.ones((1, 2))])", "with 1 and 2 dimensions"),
        ("np.exp([object()])", "`exp` cannot be applied to a value of type `object`"),
        ("range([1])", "A whole number is needed here, but the value is of type `list`"),
        ("[1][len]", "An index must be a whole number"),
        ("[1].remove(2)", "is not in the list"),
        ("[a for a, b in [1]]", "there is only one, of type `int`"),
        ("1 in len([])", "`int` is used as if it were a list"),
        ("[1] - 1", "`-` cannot combine values of the types `list` and `int`"),
        ("[1] ** 2", "`**` cannot combine"),
        ("[1] + (1,)", "`+` cannot combine values of the types `list` and `tuple`"),
        ("[1] < 2", "`<` cannot compare"),
        ("[1].reverse.pop()", "Are its brackets missing?"),
    ],
)
def test_a_real_error_is_put_in_plain_words(code, words):
    with pytest.raises((TypeError, ValueError, AttributeError)) as raised:
        eval(code)
    assert words in in_plain_words(raised.typename, str(raised.value), BUILTIN)


@pytest.mark.parametrize(
    ("name", "message", "ending"),
    [
        ("NameError", "name 'sum1' is not defined", "`sum1` is not defined at that point."),
        ("NameError", "name 'pritn' is not defined", "Python has `print`: check the spelling."),
        ("KeyError", "\"['half'] not found in axis\"", "or among the columns?"),
    ],
)
def test_an_error_is_given_no_cause_that_it_does_not_have(name, message, ending):
    assert in_plain_words(name, message, BUILTIN).endswith(ending)
