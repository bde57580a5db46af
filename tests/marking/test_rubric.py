"""Rubrics are seeded from mark schemes as instructors write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradekit.model.assignment import Cell, Role
from gradekit.store.marking.rubric import RubricItem, score_of, seed


def seeded(scheme, cell_type="markdown"):
    cell = Cell(Role.WRITTEN, cell_type, "why", "", 3.0, "", "", "", scheme)
    return [(item.points, item.text) for item in seed(cell)]


@pytest.mark.parametrize(
    "scheme",
    [
        "- 1 mark: names the slope\n- 2 marks: says why",
        "- 1 mark: names\n  the slope\n- 2 marks: says why\nTotal: 3 marks",
        "Award:\n\n* Names the slope (1 point)\n* Says why [2]",
        "1. (1 pt) Names the slope\n2. (2 pts) Says why",
        "1 mark for Names the slope\n2 Marks - says why",
        "- **1 mark**: names the slope\n- **2 marks:** says why",
        "+1 names the slope\n+2 says why",
        "- Names the slope: 1 mark\n- Says why - 2 marks",
    ],
)
def test_styles_of_scheme(scheme):
    assert seeded(scheme) == [(1, "Names the slope"), (2, "Says why")]


def test_fractions_deductions_and_numbers_that_are_not_points():
    scheme = "- ½ mark: a\n- 1/2 mark: b\n- 1,5 points: c\n- -1 mark: d\n- finds f(2)\n- 2 is even"
    assert seeded(scheme) == [
        (0.5, "a"),
        (0.5, "b"),
        (1.5, "c"),
        (-1, "d"),
        (0, "Finds f(2)"),
        (0, "2 is even"),
    ]


def test_schemes_with_no_points_or_no_bullets():
    assert seeded("# - a\n# - b", "code") == [(1.5, "a"), (1.5, "b")]
    assert seeded("Use your judgement.") == [(3, "Right"), (1.5, "Partly right")]
    assert seeded("-1 for no units") == [(3, "Right"), (-1, "no units")]


@given(st.text("-+*1/0½.,:()[] \nmarks", max_size=40))
def test_any_scheme_gives_a_way_to_award_marks(scheme):
    assert any(points > 0 for points, _ in seeded(scheme))


@given(st.lists(st.floats(-3, 3), min_size=1))
def test_a_score_stays_within_the_question(points):
    score = score_of([RubricItem("", each, "") for each in points], 3.0)
    assert 0 <= score <= 3
    if sum(max(each, 0) for each in points) <= 3:
        assert score == pytest.approx(max(sum(points), 0), abs=1e-6)


@given(st.lists(st.floats(0, 3)), st.floats(0, 3))
def test_a_deduction_from_full_marks_always_costs_its_points(credit, deduction):
    items = [RubricItem("", each, "") for each in (3, *credit, -deduction)]
    assert score_of(items, 3.0) == pytest.approx(3 - deduction, abs=1e-6)
