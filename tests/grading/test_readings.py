"""The two readings that repair gives, run here in plain Python."""

import contextlib
import copy
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import answer, autotest, code, filled_in, locked, make_course, markdown, written

from gradekit.analysis.names import names_in
from gradekit.grading.repair.rebuild import repair
from gradekit.model.ipynb import read_notebook
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course

CELLS = [
    code("k = 7"),
    locked("given", "TWO = 2"),
    markdown("Write `speed`, which divides a distance by a time."),
    answer("q1", "def speed(d, t):\n    return d / t"),
    autotest("t1", "assert speed(6, 3) == 2"),
    markdown("Now write `energy`, the kinetic energy of a mass."),
    answer("q2", "def energy(m, v):\n    return m * v**2 / TWO"),
    autotest("t2", "assert energy(4, 3) == 18"),
    code(""),
]
SHARING_A_NAME = {
    "q1": "k = 1\ndef speed(d, t):\n    return k * d / t",
    "q2": "k = k / 14\ndef energy(m, v):\n    return k * m * v**TWO",
}
RIGHT = {"q1": CELLS[3]["source"], "q2": CELLS[6]["source"]}
ADDED = [
    "k = 7",
    "k = k + 1",
    "speed = None",
    "    k = 14",
    "1 +",
    "",
    "def energy(m, v): return 18",
]


class Source:
    def __init__(self, root, cells):
        self.root = make_course(root, cells)
        self.notebook = load_assignment(Course.open(root), "ps1").notebooks[0]
        self.release = filled_in(root, {})["cells"]

    def cells(self, answers):
        cells = copy.deepcopy(self.release)
        for cell in cells:
            cell["source"] = answers.get(grade_id(cell), cell["source"])
        return cells

    def repair(self, cells):
        content = json.dumps({"cells": cells}).encode()
        return repair(self.notebook, read_notebook("ps1.ipynb", content))

    def passed(self, reading):
        ours = self.notebook.cells
        code_cells = (cell for cell in reading if cell.is_code)
        return passed(("" if c.own else ours[c.position].grade_id, c.source) for c in code_cells)


def grade_id(cell):
    return cell["metadata"].get("nbgrader", {}).get("grade_id")


def passed(cells):
    """The tests among these (id, code) that run without an error."""
    namespace, fine = {}, set()
    for name, text in cells:
        with contextlib.suppress(Exception):
            exec(text.lstrip(), namespace)
            fine.add(name)
    return fine & {"t1", "t2"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return Source(tmp_path_factory.mktemp("course"), CELLS)


def test_questions_done_in_another_order_keep_their_marks(source):
    cells = source.cells(SHARING_A_NAME)
    repaired = source.repair([*cells[:2], *cells[5:], *cells[2:5]])
    assert repaired.reads_two_ways
    assert source.passed(repaired.cells) == {"t1"}
    assert source.passed(repaired.as_handed_in) == {"t1", "t2"}


@settings(max_examples=300)
@given(st.data(), st.sampled_from([RIGHT, SHARING_A_NAME]), st.booleans())
def test_the_second_reading_earns_what_the_notebook_earns_as_it_stands(source, data, typed, bare):
    cells = source.cells(typed)
    if data.draw(st.booleans()):
        del cells[0]
    added = data.draw(st.lists(st.sampled_from(ADDED), max_size=3))
    cells = data.draw(st.permutations([*cells, *map(code, added)]))
    runs = [(grade_id(c), c["source"]) for c in cells if c["cell_type"] == "code"]
    if bare:
        cells = [{**cell, "metadata": {}, "id": ""} for cell in cells]
    reading = source.repair(cells).as_handed_in
    assert source.passed(reading) >= passed(runs)
    assert sorted(cell.position for cell in reading if not cell.own) == list(range(len(CELLS)))
    in_order = iter(cell.source for cell in reading)
    assert all(text in in_order for _, text in runs if text)


@pytest.mark.parametrize("right_copy", [0, 1])
def test_of_two_copies_of_the_questions_each_is_a_reading(source, right_copy):
    copies = [source.cells({"q1": "def speed(d, t):\n    return 0"})] * 2
    copies[right_copy] = source.cells({"q1": RIGHT["q1"]})
    repaired = source.repair(copies[0] + copies[1])
    readings = [source.passed(repaired.cells), source.passed(repaired.as_handed_in)]
    assert ["t1" in tests for tests in readings] == [right_copy == 0, right_copy == 1]
    assert "q1 has 2 different versions" in repaired.flags[0]


def test_a_name_tried_out_in_a_test_does_not_spoil_the_answer(source):
    typed = {"q1": SHARING_A_NAME["q1"].replace("k", "c"), "t1": "c = 3\nassert speed(1, 1) == 3"}
    assert source.passed(source.repair(source.cells(typed)).as_handed_in) == {"t1"}


@pytest.mark.parametrize("typed", [{}, RIGHT])
def test_empty_cells_and_added_ones_are_no_repair(source, typed):
    cells = source.cells(typed)[:-1]
    cells[4:4] = [{**cells[3], "source": ""}, code("\n"), code("speed(1, 1)"), markdown("")]
    repaired = source.repair([code(""), *cells])
    assert (repaired.notes, repaired.flags, repaired.reads_two_ways) == ([], [], False)


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({3: [code("\ndef speed(d, t):\n    x = 1"), code("    y = 2\n    return HERE")]}, 2),
        ({3: [markdown("Mine:\n\n```python\ndef speed(d, t):\n    return HERE\n```")]}, 5),
        ({3: [code("speed = f")], 8: [code("\nx = 1\n\ndef f(d, t):\n    return HERE")]}, 5),
        ({1: [locked("given", "TWO = 2\n\n@staticmethod\ndef f():\n\n    HERE")]}, 6),
        ({3: [], 4: [autotest("t1", "\nassert 1\ndef speed(d, t):\n    HERE")]}, 4),
    ],
)
def test_lines_are_numbered_as_the_student_wrote_them(source, changes, line):
    cells = [new for at, cell in enumerate(source.cells({})) for new in changes.get(at, [cell])]
    cell = next(cell for cell in source.repair(cells).cells if "HERE" in cell.source.split()[-1:])
    assert cell.line_as_written(cell.source.count("\n") + 1) == line


@pytest.mark.parametrize(
    "text",
    [
        "for i in range(2):\n    g = g - i",
        "with a:\n    x = g\n    g = 0",
        "def f():\n    global g\n    g += 1",
        "t.query('a < @g')",
    ],
)
def test_a_cell_needs_what_it_reads_before_it_sets_it(text):
    assert "g" in names_in(text).needs
    assert "g" not in names_in(f"for g in range(2):\n    print(g)\n{text}").needs


def long_course(root, questions):
    cells = []
    for n in range(questions):
        cells += [
            markdown(f"## Question {n}\n\nSet `v{n}` to {n} squared."),
            answer(f"q{n}", f"### BEGIN SOLUTION\nv{n} = {n}**2\n### END SOLUTION"),
            autotest(f"t{n}", f"assert v{n} == {n * n}"),
            markdown("Explain your reasoning."),
            written(f"w{n}", "Because."),
        ]
    return Source(root, cells)


def calls_made(function):
    """A measure of work that does not depend on the machine."""
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        return function(), len(calls)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("reworded", ["", " Show your working."])
def test_work_grows_with_the_notebook_when_metadata_is_lost(tmp_path, reworded):
    work = []
    for questions in (40, 120):
        source = long_course(tmp_path / str(questions), questions)
        typed = {f"q{n}": f"v{n} = {n} * {n}" for n in range(0, questions, 2)}
        typed |= {f"w{n}": f"It is reason number {n}." for n in range(questions)}
        cells = [{**cell, "metadata": {}, "id": ""} for cell in source.cells(typed)]
        for cell in cells[::5]:
            cell["source"] += reworded
        names_in.cache_clear()
        repaired, calls = calls_made(lambda: source.repair(cells))  # noqa: B023
        work.append(calls)
        ours = source.notebook.cells
        answers = {ours[c.position].grade_id: c.source for c in repaired.cells if not c.own}
        assert typed.items() <= answers.items()
    assert work[1] < 4 * work[0]
