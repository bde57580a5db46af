"""What the five assignments promise to students, and to those who began on release 0.1.0."""

import ast
import contextlib
import json
import re
import runpy
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import REPO

from gradekit.engine.host.choose import start_engine
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.prepare import prepare
from gradekit.model.result import Outcome
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import Submission

# The marks that tests gave in 0.1.0.
OLD_MARKS = {
    "01-sigmoid": 19,
    "02-log-likelihood": 22,
    "03-framingham": 24,
    "04-polynomial": 23,
    "05-imputation": 23,
}
each_assignment = pytest.mark.parametrize("name", OLD_MARKS)


def released(name):
    return json.loads((REPO / "release" / name / f"{name}.ipynb").read_bytes())["cells"]


def worked_on_the_old_release(name):
    """The notebook as 0.1.0 released it, with that version's solutions typed in."""
    with tarfile.open(Path(__file__).with_name("worked-on-0.1.0.tar.xz")) as archive:
        return archive.extractfile(f"{name}.ipynb").read()


def text(cell):
    return "".join(cell["source"])


def marker(cell):
    return cell["metadata"]["nbgrader"]


def code_cells(cells):
    return [cell for cell in cells if cell["cell_type"] == "code"]


def code_lines(cells):
    lines = (line.strip() for cell in cells for line in text(cell).splitlines())
    return sum(bool(line) and not line.startswith("#") for line in lines)


def signatures(cells):
    answers = [cell for cell in code_cells(cells) if marker(cell)["solution"]]
    return {
        (marker(cell)["grade_id"], node.name, ast.unparse(node.args))
        for cell in answers
        for node in ast.parse(text(cell)).body
        if isinstance(node, ast.FunctionDef)
    }


@each_assignment
def test_tests_are_at_most_a_quarter_of_the_code_and_list_no_mistakes(name):
    code = code_cells(released(name))
    tests = [cell for cell in code if marker(cell)["grade"] and not marker(cell)["solution"]]
    assert 0 < code_lines(tests) <= code_lines(code) / 4
    assert not [cell["id"] for cell in code if re.search(r"(mistakes|hint) ?=", text(cell))]


@each_assignment
def test_the_stated_marks_are_those_of_the_cells(name):
    cells = released(name)
    stated = re.search(r"core has (\d+) marks .* has (\d+), which makes (\d+)", text(cells[0]))
    core, extension, total = map(int, stated.groups())
    assert core + extension == total == sum(marker(cell).get("points", 0) for cell in cells)
    guide = (REPO / "docs" / "course" / f"{name}.md").read_text("utf-8")
    assert f"| Total | | | | {total} |" in guide


@each_assignment
def test_no_task_of_the_extension_comes_before_the_end_of_the_core(name):
    cells = released(name)
    (end,) = [n for n, cell in enumerate(cells) if "This is the end of the core" in text(cell)]
    marks = sum(marker(cell).get("points", 0) for cell in cells[:end])
    assert f"The core has {marks:g} marks" in text(cells[0])


@each_assignment
def test_the_old_cell_ids_and_signatures_remain(name):
    old, new = json.loads(worked_on_the_old_release(name))["cells"], released(name)
    assert {marker(cell)["grade_id"] for cell in old} <= {marker(cell)["grade_id"] for cell in new}
    assert signatures(old) <= signatures(new)


@each_assignment
def test_work_on_the_old_release_keeps_its_marks(name):
    course, handed_in = Course.open(REPO), worked_on_the_old_release(name)
    with contextlib.closing(start_engine(sandbox=sys.platform == "linux")) as engine:
        plan = prepare(engine, course, load_assignment(course, name))
        result = grade_submission(engine, plan, Submission({f"{name}.ipynb": handed_in})).result
    assert not list(plan.weakly_judged())
    assert (result.score, result.flags) == (OLD_MARKS[name], [])
    outcomes = [cell.outcome for cell in result.cells]
    assert set(outcomes) == {Outcome.PASSED, Outcome.TO_MARK, Outcome.NOT_ATTEMPTED}
    assert outcomes.count(Outcome.TO_MARK) == 3


@pytest.fixture(scope="module")
def people():
    return pd.read_csv(REPO / "data" / "framingham.csv").dropna()


def lecture_figures(name):
    return runpy.run_path(str(REPO / "source" / name / "lecture_figures.py"))


@pytest.mark.parametrize(("climb", "centre", "scale"), [("IN_YEARS", 0, 1), ("CENTRED", 50, 10)])
def test_the_drawn_paths_are_those_of_gradient_ascent(people, climb, centre, scale):
    """The figure holds them as numbers, because the code would be an answer."""
    figures = lecture_figures("02-log-likelihood")
    path, rate = figures[f"PATH_{climb}"], figures[f"RATE_{climb}"]
    by_age = people.groupby("age")["TenYearCHD"].agg(["sum", "size"])
    X, (cases, sizes) = np.vander((by_age.index - centre) / scale, 2, True), by_age.to_numpy().T
    weights = np.zeros(2)
    for step in range(max(path) + 1):
        if step in path:
            assert weights == pytest.approx(path[step], abs=1e-4)
        weights += rate * ((cases - sizes * expit(X @ weights)) @ X)


@pytest.mark.parametrize("model", ["AGE", "AGE_AND_PRESSURE", "SEVEN_FEATURES"])
def test_the_drawn_models_are_maximum_likelihood_fits(people, model):
    constant, weights = lecture_figures("03-framingham")[model]
    X = np.column_stack([np.ones(len(people)), people[list(weights)]])
    p = expit(X @ [constant, *weights.values()])
    newton_step = np.linalg.solve((X.T * p * (1 - p)) @ X, (people["TenYearCHD"] - p) @ X)
    assert np.abs(newton_step).max() < 1e-5
