"""An error carried forward costs its marks once."""

import pytest
from graders import RIGHT, grader_for, hidden, outcomes, plain_cells, solution
from support import answer, autotest, code, locked, markdown

from gradekit.grading.judge import follow_through

ON = "c.GradeKit.follow_through = True\nc.Execute.timeout = 1"
WRONG = "def square(x):\n    return 2 * x"
CARRIED = "passed on follow-through"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), plain_cells(), ON) as made:
        yield made


def test_right_answer_on_a_wrong_one_gets_its_marks(grader):
    graded = grader.grade(grader.notebook({**RIGHT, "square": WRONG}))
    assert outcomes(graded.result)[:3] == ["failed", CARRIED, "passed"]
    assert graded.result.score == 6
    assert "Squares" in graded.result.cells[1].message
    assert b"x * x" not in graded.notebooks["ps1.ipynb"]


def test_earlier_answer_may_be_blank_or_hang_and_keeps_its_helpers(grader):
    hangs = "import math\nTWO = 2\ndef square(x):\n    while True: pass"
    uses = "def fourth(x):\n    return math.pow(square(x), TWO)"
    assert outcomes(grader.answers({"square": hangs, "fourth": uses}))[:2] == ["timed out", CARRIED]
    assert outcomes(grader.answers({"fourth": RIGHT["fourth"]}))[:2] == ["not attempted", CARRIED]


def test_blank_or_wrong_answer_gains_nothing(grader):
    assert grader.answers({"square": WRONG}).score == 0
    assert (
        grader.answers({"square": WRONG, "fourth": "fourth = lambda x: square(x) * 4"}).score == 0
    )


def test_off_unless_set(tmp_path):
    with grader_for(tmp_path, plain_cells()) as grader:
        assert outcomes(grader.answers({**RIGHT, "square": WRONG}))[:2] == ["failed", "failed"]


def test_chains_and_questions_that_the_solution_alone_would_pass(tmp_path):
    cells = [
        answer("a", solution("def a():", "return 1")),
        autotest("a-test", "assert a() == 1"),
        answer("b", solution("def b():", "return a() + 1")),
        autotest("b-test", "assert b() == 2"),
        answer("c", solution("def c():", "return b() + a()")),
        autotest("c-positive", "assert c() > 0"),
        autotest("c-test", "assert c() == 3"),
        answer("again", solution("def a():", "return 1  # more simply")),
        autotest("again-test", "assert a() == 1"),
    ]
    wrong_a = {"a": "a = lambda: -5", "again": "pass"}
    with grader_for(tmp_path, cells, ON) as grader:
        both = grader.answers({**wrong_a, "b": "b = lambda: -a()", "c": "c = lambda: b() + a()"})
        half = grader.answers({**wrong_a, "b": "b = lambda: a() + 1", "c": "c = lambda: b()"})
    assert outcomes(both) == ["failed", "failed", CARRIED, CARRIED, "failed"]
    assert outcomes(half) == ["failed", CARRIED, "failed", "failed", "failed"]


def test_wrong_answer_in_a_cell_of_the_students_own(grader):
    nb = grader.notebook({**RIGHT, "square": "tried = square(3)\nTWO = 2"})
    nb["cells"][7]["source"] = "fourth = lambda x: square(x) ** TWO"
    nb["cells"][4:4] = [code(WRONG)]
    nb["cells"][6:6] = [code(WRONG)]
    assert outcomes(grader.grade(nb).result)[:2] == ["failed", CARRIED]


def test_wrong_answer_does_no_better_than_after_a_right_one(tmp_path):
    cells = [
        answer("a", "xs = [3, 1, 2]\nn = 3"),
        autotest("a-test", "assert sorted(xs) == [1, 2, 3]"),
        locked("tidy", "list.sort(xs)"),
        answer("b", "n = len(xs)\nlargest = xs[-1]"),
        autotest("b-test", "assert (n, largest) == (3, 3)"),
    ]
    with grader_for(tmp_path, cells, ON) as grader:
        for b, outcome in {
            "n = len(xs)\nlargest = xs[-1]": CARRIED,
            "n = len(xs)\nlargest = xs[0]": "failed",
            "largest = xs[-1]": "failed",
        }.items():
            assert outcomes(grader.answers({"a": "xs = [5]", "b": b})) == ["failed", outcome]


ARRAYS = [
    locked("setup", "import numpy as np"),
    markdown("## Grid"),
    answer("grid", solution("def grid(n):", "return np.arange(n)")),
    autotest("grid-test", "np.testing.assert_array_equal(np.ravel(grid(3)), [0, 1, 2])"),
    markdown("## Scale"),
    answer("scale", solution("def scale():", "return 2")),
    autotest("scale-test", "assert scale() == 2"),
    markdown("## Squares"),
    answer("squares", solution("def squares(n):", "return grid(n) * grid(n) * scale()")),
    autotest("squares-test", hidden("", "assert list(squares(3)) == [0, 2, 8]")),
]
SQUARES = "def squares(n):\n    g = grid(n)\n    return scale() * g * g"


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), ARRAYS, ON) as made:
        yield made


@pytest.mark.parametrize("kind", ["list", "np.matrix", "tuple"])
def test_an_earlier_answer_that_passes_in_another_type_costs_nothing(arrays, kind):
    grid = f"grid = lambda n: {kind}(range(n))"
    result = arrays.answers({"grid": grid, "scale": "scale = lambda: 1 + 1", "squares": SQUARES})
    assert outcomes(result) == ["passed", "passed", CARRIED]
    assert "your answer to Grid." in result.cells[2].message


def test_one_retrial_serves_every_question_that_an_answer_spoilt(tmp_path, monkeypatch):
    cells = [answer("a", "a = 1"), autotest("a-test", "assert a == 1")]
    for name in "bcd":
        cells += [answer(name, f"{name} = a"), autotest(f"{name}-test", f"assert {name} == 1")]
    retrials, judged = [], follow_through.judged
    monkeypatch.setattr(follow_through, "judged", lambda *a: retrials.append(a) or judged(*a))
    with grader_for(tmp_path, cells, ON) as grader:
        result = grader.answers({"a": "a = 2", "b": "b = +a", "c": "c = -a", "d": "d = +a"})
    assert (outcomes(result), len(retrials)) == (["failed", CARRIED, "failed", CARRIED], 1)


def test_only_the_earlier_answers_that_mattered_are_named(arrays):
    squares = "def squares(n):\n    grid(n)\n    return scale() * np.arange(n) ** 2"
    result = arrays.answers({"grid": "grid = abs", "scale": "scale = int", "squares": squares})
    assert outcomes(result) == ["failed", "failed", CARRIED]
    assert "your answer to Scale." in result.cells[2].message


def test_a_question_that_is_wrong_twice_over_is_explained_by_its_own_error(arrays):
    answers = {"grid": "grid = lambda n: 1 / 0", "scale": "scale = lambda: 2"}
    result = arrays.answers({**answers, "squares": SQUARES + "\nsquares = lambda n: grid(n).cubed"})
    assert "AttributeError" in result.cells[2].message
    assert "ZeroDivisionError" not in result.cells[2].message


def test_nothing_of_the_solution_comes_back_from_the_run_that_holds_it(arrays):
    snoop = (
        "import inspect\ndef squares(n):\n    grid(n)\n    raise KeyError(inspect.getsource(grid))"
    )
    graded = arrays.grade(arrays.notebook({"grid": "def grid(n): 1 / 0", "squares": snoop}))
    assert "arange" not in repr(graded)
