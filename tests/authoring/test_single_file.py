"""One notebook that runs alone, and is graded like the ordinary release."""

import contextlib
import json
import random
import sys

import nbformat
import pytest
from graders import Grader, place
from nbclient import NotebookClient
from support import answer, autotest, gradekit, locked, make_course, markdown, notebook, save

from gradekit.authoring.building.build import build
from gradekit.authoring.building.draft import draft_release
from gradekit.authoring.building.single_file import single_file
from gradekit.authoring.check import check
from gradekit.engine.host.choose import start_engine
from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.student import shipped_files

CELLS = [
    markdown("# Totals"),
    locked("setup", "from checks import check\nrows = open('data/n.txt').read().split()"),
    answer("total", "total = sum(map(int, rows))"),
    autotest(
        "t", "check(total, 6)\n### BEGIN HIDDEN TESTS\nassert total < 777\n### END HIDDEN TESTS"
    ),
]
ANSWERS = {"total": "total = sum(int(row) for row in rows)"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("course"), CELLS)
    for name, content in (shipped_files() | {"data/n.txt": "1 2 3"}).items():
        save(root / "source/ps1" / name, content)
    gradekit("build", "ps1", "--single-file", "colab.ipynb", cwd=root)
    return root


@pytest.fixture
def done(root):
    notebook = json.loads((root / "colab.ipynb").read_text())
    notebook["cells"][place(notebook, "total")]["source"] = ANSWERS["total"]
    return notebook


def test_it_runs_alone_in_an_empty_folder(done, tmp_path):
    notebook = nbformat.reads(json.dumps(done), 4)
    nbformat.validate(notebook)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert "Passed" in notebook.cells[-1].outputs[0].text
    assert "< 777" not in json.dumps(done)


def test_it_is_graded_like_the_release(root, done):
    with contextlib.closing(start_engine(sandbox=sys.platform == "linux")) as engine:
        grader = Grader(root, engine)
        alone, ordinary = grader.grade(done), grader.grade(grader.notebook(ANSWERS))
    assert alone.result.cells[0].score == 1
    assert (alone.result.cells, alone.result.flags) == (ordinary.result.cells, [])
    assert b"_unpack" not in alone.notebooks["ps1.ipynb"]


def test_the_self_check_needs_no_other_file(done, tmp_path):
    checked = check(save(tmp_path / "colab.ipynb", done))
    assert (checked.passes, checked.missing_files, checked.errors) == (True, [], [])


def test_it_replaces_no_notebook_that_holds_work(root, done, tmp_path):
    course = Course.open(root)
    draft = draft_release(course, "ps1")
    assert single_file(course, draft.assignment, draft.release, root / "colab.ipynb")
    for work in (done, notebook(CELLS)):
        with pytest.raises(GradekitError, match="would be lost"):
            build(course, "ps1", single=save(tmp_path / "mine.ipynb", work))


def test_too_much_data_and_a_place_in_the_source_are_refused(tmp_path):
    course = Course.open(make_course(tmp_path, CELLS))
    with pytest.raises(GradekitError, match="in the source"):
        build(course, "ps1", single=tmp_path / "source/ps1/ps1.ipynb")
    save(tmp_path / "source/ps1/big.npy", random.Random(0).randbytes(5_100_000))
    with pytest.raises(GradekitError, match=r"Make big\.npy smaller"):
        build(course, "ps1", single=tmp_path / "one.ipynb")
