"""checks.py: what it accepts, what it refuses, and what a student reads."""

import contextlib
import math
import subprocess
import sys
from collections import deque
from decimal import Decimal

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from nbclient import NotebookClient

from gradekit.student import shipped_files
from gradekit.student.checking import verdict
from gradekit.student.checking.comparing import mismatch_of
from gradekit.student.checking.raised import hint_for_exception
from gradekit.student.checks import (
    NOT_FINITE,
    CheckFailed,
    any_of,
    check,
    drawn,
    error_bars,
    includes,
    labelled,
    plotted,
)

FRAME = pd.DataFrame({"a": [1.0, np.nan], "b": ["x", "y"]})
DAYS = pd.to_datetime(["2020-01-01", "2020-01-02"])
XS, YS, ERRORS = [1.0, 2.0, 3.0], [0.5, 0.2, 0.9], [0.1, 0.0, 0.3]


class EqualToEverything:
    def __eq__(self, other):
        return True


class AgreeableText(EqualToEverything, str):
    pass


class AgreeableNumber(EqualToEverything, float):
    pass


def failure(got, expected, **options):
    with pytest.raises(CheckFailed) as caught:
        check(got, expected, "goal", **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        (0.1 + 0.2, 0.3),
        (np.float32(0.5), 0.5),
        (np.array(2), 2.0),
        (np.True_, True),
        (np.str_("age"), "age"),
        ((1, 2), np.array([1.0, 2.0])),
        (pd.Series([1, 2], index=[7, 9]), [1, 2]),
        (pd.Series([1, None], dtype="Int64"), pd.Series([1.0, np.nan])),
        (FRAME[["b", "a"]], FRAME),
        ({"b": 2, "a": 1}, {"a": 1, "b": 2}),
        ({2, 1}, {1, 2}),
        ({"a": 1, "b": 2}.keys(), ["a", "b"]),
        (deque([Decimal("0.1"), 2]), [0.1, 2]),
        (np.ma.masked_less([-1, 2], 0), np.ma.masked_less([-5.0, 2], 0)),
        ({0.1 + 0.2, 10.0, (1.0, 2)}, {0.3, 10, (1, 2)}),
        ({True: 1, 1e8: 2}, {1: 1, 10**8: 2}),
        (pd.Series([1], [0.1 + 0.2]), pd.Series([1], [0.3])),
        (pd.Series(["a", None], dtype=object), pd.Series(["a", np.nan])),
        (pd.Series(DAYS.as_unit("ns")), pd.Series(DAYS.as_unit("s"))),
        (DAYS.as_unit("ns").values[0], DAYS[0]),
        (np.array([1, 0], np.uint8), np.array([True, False])),
        ([math.inf, math.nan], np.array([math.inf, math.nan])),
        (1 + 2j, 1 + 2j),
        (2, any_of(1, 2)),
        ([3, 1, 2], includes(2, 3)),
    ],
)
def test_accepts_the_same_value_in_another_form(got, expected, capsys):
    check(got, expected, "goal")
    assert capsys.readouterr().out == "Passed: goal\n"


@pytest.mark.parametrize(
    ("got", "expected", "message"),
    [
        (None, 1.0, "Is a `return` missing?"),
        ("1", 1, "You gave text; we expected a single number."),
        (-0.69, -2.77, "You gave -0.69; we expected -2.77."),
        (10**9 + 1, 10**9, "You gave 1000000001"),
        (10**400, 1.0, "we expected 1."),
        (1.0, np.ones(3), "You gave a single number; we expected an array of 3 numbers"),
        (np.ones((3, 1)), np.ones(3), "You gave an array with shape (3, 1)"),
        (np.arange(20) % 15, np.arange(20), "entry [15] (the first of 5 that differ)"),
        ([1, 2], [1, 2, 3], "You gave 2 items; we expected 3."),
        (math.nan, 0.0, "You gave nan"),
        (FRAME.fillna(0), FRAME, "Look at the column 'a'."),
        (FRAME[["a"]], FRAME, "You gave the columns 'a'"),
        (FRAME.iloc[::-1], FRAME, "Look at the row labels"),
        (FRAME[:1], FRAME, "You gave 1 row; we expected 2."),
        (0.5, [1, 2], "we expected a list or an array with 2 items."),
        (lambda: 1, 1, "You gave a function"),
        ({"fit": [1, [2]]}, {"fit": [1, [3]]}, "Look at the item [1] in the value for 'fit'."),
        ({"y label": False}, {"y label": True}, "The y axis of your plot has no label."),
        ([10**9 + 1], [10**9], "You gave [1000000001]"),
        (np.array([10**9 + 1]), [10**9], "You gave [1000000001]"),
        ([[10**9 + 1]], np.array([[10**9]]), "You gave [[1000000001]]"),
        (pd.Series([10**9 + 1]), pd.Series([10**9]), "You gave [1000000001]"),
        (np.array([1.0000004, 2]), np.array([1.0, 2]), "You gave 1.0000004; we expected 1."),
        (np.array([-1, 2]), np.ma.masked_less([-1, 2], 0), "we expected [nan,"),
        ({1, 2}, {1, 3}, "You gave [1, 2]; we expected [1, 3]."),
        ([1], includes(2), "We did not find 2."),
        (EqualToEverything(), 1.0, "You gave an object"),
        (AgreeableText("no"), "yes", "You gave 'no'"),
        (AgreeableNumber(2), 1.0, "You gave 2"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_refuses_and_says_what_it_saw(got, expected, message):
    assert message in failure(got, expected)


def test_tolerances():
    check(1.009, 1.0, rtol=0.01)
    check(0.009, 0.0, atol=0.01)
    check(np.array([101]), np.array([100]), rtol=0.02)
    assert "You gave 1.0000000001; we expected 1.0." in failure(1 + 1e-10, 1.0, rtol=1e-12)
    assert "not yet" in failure(1.011, 1.0, rtol=0.01)
    assert "not yet" in failure(0.011, 0.0, atol=0.01)


@pytest.mark.parametrize(
    ("got", "hint"),
    [(-1.0, "Sign?"), (1 / 3, "Mean?"), (math.inf, "Overflow?"), (7.0, "Try again.")],
)
def test_gives_the_hint_of_the_recognised_mistake(got, hint):
    mistakes = {"Raised?": TypeError, "Sign?": -1, "Mean?": 0.3333, "Overflow?": NOT_FINITE}
    assert failure(got, 1.0, mistakes=mistakes, hint="Try again.").endswith(hint)


PHOTON = 3.3e-19
SINES = np.sin(np.pi * np.array([0, 0.5, 1, 20]))


@pytest.mark.parametrize(
    ("got", "expected", "options", "passes"),
    [
        (0.0, PHOTON, {}, False),
        (0.0, PHOTON, {"rtol": 0.01}, False),
        (1.005 * PHOTON, PHOTON, {"rtol": 0.01}, True),
        (0.0, PHOTON, {"atol": 1e-10}, True),
        (np.sin(np.pi), 0, {}, True),
        (np.full(3, 1e-12), np.zeros(3), {}, True),
        (1e-12, 0, {"rtol": 1e-3, "mistakes": {"Small?": 1e-5}}, True),
        (1e-6, 0, {}, False),
        (PHOTON, 0, {"mistakes": {"Absorbed?": PHOTON}}, False),
        (SINES, [0, 1, 0, 0], {}, True),
        ([0, 1, 0, 0], SINES, {}, True),
        (SINES * PHOTON, [0, PHOTON, 0, 0], {}, True),
        (SINES * 1e20, [0, 1e20, 0, 0], {}, True),
        ([PHOTON, PHOTON], [0, PHOTON], {}, False),
        ([0, 2.06], np.array([PHOTON, 2.06]), {}, False),
        ((3.2e-19, 6e-7), (PHOTON, 6e-7), {}, False),
        ([2e30, 0], [2e30, 1e-3], {}, False),
        ({"E": 0, "n": 1e-3}, {"E": PHOTON, "n": 1e-3}, {}, False),
        ({"E": [PHOTON], "U": PHOTON}, {"E": [PHOTON], "U": 0}, {}, False),
        ({"mass": 2e30, "moons": 1.0}, {"mass": 2e30, "moons": 0}, {}, False),
        (pd.DataFrame({"E": [0.0], "n": [1]}), pd.DataFrame({"E": [1e-16], "n": [1]}), {}, False),
    ],
)
def test_the_default_tolerance_follows_the_expected_values(got, expected, options, passes):
    with contextlib.nullcontext() if passes else pytest.raises(CheckFailed):
        check(got, expected, **options)


@given(st.integers(-40, 40))
def test_a_change_of_units_changes_no_verdict(power):
    expected = np.array([0, -1.5, 40]) * 10.0**power
    check(expected * (1 + 1e-9) + 1e-15 * 10.0**power, expected)
    assert "not yet" in failure(expected * 1.001, expected)


def test_a_small_wrong_value_is_not_taken_for_a_mistake_of_zero():
    options = {"mistakes": {"Zero?": 0, "Twice?": 2 * PHOTON}, "hint": "General."}
    hints = [failure(n * PHOTON, PHOTON, **options).split()[-1] for n in (0, 2, 3)]
    assert hints == ["Zero?", "Twice?", "General."]


@pytest.mark.parametrize("expected", [object(), {object()}, {object(): 1}, [[object()]]])
def test_an_expected_value_must_be_plain_data(expected):
    with pytest.raises(TypeError, match="cannot expect an object"):
        check(expected, expected)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    assert "not yet" in failure(loop, [1.0])


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("abé", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=8,
)
blocks = arrays(float, array_shapes(max_side=3), elements=st.floats(-1e6, 1e6))


@given(values | blocks)
def test_a_value_matches_itself(value):
    assert mismatch_of(value, value) is None


@given(values | blocks, values | blocks)
def test_a_summary_comes_from_the_fixed_list(got, expected):
    mismatch = mismatch_of(got, expected)
    assert mismatch is None or mismatch.summary in vars(verdict).values()


@given(blocks, st.integers(0, 26))
def test_one_wrong_entry_or_an_extra_axis_fails(block, position):
    changed = block.copy()
    changed.flat[position % block.size] += 1
    assert "wrong values" in mismatch_of(changed, block).summary
    assert "wrong shape" in mismatch_of(block[None], block).summary


def one_by_one(method, **style):
    return lambda ax: [getattr(ax, method)(x, y, **style) for x, y in zip(XS, YS, strict=True)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: ax.plot(XS[::-1], YS[::-1]),
        lambda ax: plt.plot(XS, YS),
        lambda ax: ax.plot([*XS, 4], [*YS, -np.inf]),
        lambda ax: ax.scatter([*XS, 4], [*YS, np.nan]),
        lambda ax: ax.bar(np.array(XS) - 0.25, YS, width=0.5, align="edge"),
        lambda ax: ax.errorbar(XS, YS, ERRORS, capsize=3),
        lambda ax: ax.twinx().plot(XS, YS),
        one_by_one("scatter"),
        one_by_one("bar"),
        one_by_one("errorbar", yerr=0.1, capsize=3),
    ],
)
def test_finds_the_data_however_they_were_drawn(draw):
    series = drawn(plotted(draw))
    assert mismatch_of(series, includes([XS, YS])) is None


def test_reads_vertical_error_bars_and_labels():
    def draw(ax, errors):
        ax.bar(XS, YS, yerr=errors, xerr=0.2)
        ax.set(xlabel="age", ylabel=" ")

    ax = plotted(draw, ERRORS)
    np.testing.assert_allclose(error_bars(ax), [[XS, ERRORS]])
    assert labelled(ax) == {"x label": True, "y label": False}


def test_reads_error_bars_drawn_as_plain_lines():
    def draw(ax):
        ax.plot(XS, YS)
        for x, y, error in zip(XS, YS, ERRORS, strict=True):
            ax.plot([x, x], [y - error, y + error])

    np.testing.assert_allclose(error_bars(plotted(draw)), [[XS, ERRORS]])


@pytest.mark.parametrize(
    ("only", "heights"), [("", [1, 2, 3, 4]), ("points", [2, 3, 4]), ("bars", [4])]
)
def test_tells_lines_from_points_and_bars(only, heights):
    def draw(ax):
        ax.plot([0, 1], [1, 1])
        ax.plot([0, 1], [2, 2], "o-")
        ax.scatter([0, 1], [3, 3])
        ax.bar([0, 1], [4, 4])

    assert [ys[0] for _, ys in drawn(plotted(draw), only)] == heights


def test_an_unknown_kind_of_drawing_is_refused():
    with pytest.raises(ValueError, match="not 'lines'"):
        drawn(None, "lines")


def test_a_failed_drawing_leaves_no_figure_open():
    before = plt.get_fignums()
    with pytest.raises(ZeroDivisionError):
        plotted(lambda ax: 1 / 0)
    assert plt.get_fignums() == before


def test_runs_with_only_numpy(tmp_path):
    (tmp_path / "checks.py").write_bytes(shipped_files()["checks.py"])
    code = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['gradekit', 'matplotlib', 'scipy', 'pandas']))\n"
        "sys.modules.update(sympy=None, pint=None, IPython=None)\n"
        "from checks import check\n"
        "check([1, 2], (1.0, 2.0), 'stands alone')"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("Passed: stands alone\n", "")


def test_what_a_student_reads_in_a_real_kernel(tmp_path):
    (tmp_path / "checks.py").write_bytes(shipped_files()["checks.py"])
    cells = {
        "setup": "from checks import check\ndef odds(p):\n    raise NotImplementedError()",
        "passes": "check(1, 1, 'first')\ncheck(2, 2, 'second')",
        "fails": "check(1, 1, 'first')\ncheck(1, 2, 'second', hint='Double it.')",
        "no checks": "print('plain')",
        "unanswered": "check(odds(0.5), 1)",
        "stops": "even = odds(0.5)\nlater = 2",
        "waits": "later + 1",
        "typo": "latter + 1",
        "task": "from checks import task\ncheck_mass = task('Mass')(lambda mass: None)",
        "unset": "check_mass(mass)",
        "deliberate": "raise NotImplementedError('only for matrices')",
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells.values())))
    NotebookClient(notebook, allow_errors=True, timeout=300).execute(cwd=tmp_path)
    shown = {
        name: "".join(out.get("text") or "".join(out["traceback"]) for out in cell.outputs)
        for name, cell in zip(cells, notebook.cells, strict=True)
    }
    assert shown["passes"].startswith("Passed: first\nPassed: second\n")
    assert shown["passes"].count("Hidden tests") == 1
    assert shown["fails"] == "Passed: first\nsecond: not yet. You gave 1; we expected 2. Double it."
    assert shown["no checks"] == "plain\n"
    assert shown["unanswered"].startswith("Not attempted yet")
    assert shown["unanswered"].endswith("in `odds`.")
    assert shown["waits"].startswith("Not ready yet")
    assert shown["unset"].startswith("Not attempted yet: set `mass`")
    assert "Traceback" in shown["typo"]
    assert "Traceback" in shown["deliberate"]
    errors = [out.ename for cell in notebook.cells for out in cell.outputs if "ename" in out]
    assert errors[:3] == ["CheckFailed", "NotImplementedError", "NotImplementedError"]


def test_the_hint_for_an_exception_is_found_in_any_kind_of_function():
    def nested():
        advice = """A string that reaches
the margin."""
        check(
            math.sqrt([1]),
            1,
            mistakes={"Nested.": TypeError},
            hint=advice,
        )

    @np.errstate(all="ignore")
    def decorated():
        return [check(1 / n, 1, mistakes={"Decorated.": ArithmeticError}) for n in [0]]

    hints = []
    for test in (nested, decorated, lambda: check([][0], 1, mistakes={"Lambda.": IndexError})):
        with pytest.raises((TypeError, ZeroDivisionError, IndexError)) as raised:
            test()
        hints.append(hint_for_exception(raised.value))
    assert hints == ["Nested.", "Decorated.", "Lambda."]
