"""Sources in jupytext's formats, and the notebooks that are made from them."""

import json
import shutil

import jupytext
import nbformat
import pytest
from support import REPO, answer, autotest, gradekit, make_course, nbgrader, save

from gradekit.authoring.building.build import build, stale_files
from gradekit.authoring.building.texts import convert_to_text, move_out_texts, update_notebooks
from gradekit.errors import GradekitError
from gradekit.model.ipynb import read_notebook
from gradekit.model.text_notebook import cells_digest, from_text, marker_of, to_text
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import read_source

PY = """\
# %% [markdown] locked
# ## Doubling

# %% answer="double"
def double(x):
    ### BEGIN SOLUTION
    return x + x + 0
    ### END SOLUTION

# %% test="double-test" points=2
assert double(2) == 4
### BEGIN HIDDEN TESTS
assert double(21) == 42
### END HIDDEN TESTS

# %% [markdown] written="why" points=1.5
# By addition.
"""
MD = """\
<!-- #region locked -->
## Doubling
<!-- #endregion -->

```python answer="double"
def double(x):
    ### BEGIN SOLUTION
    return x + x + 0
    ### END SOLUTION
```

```python test="double-test" points=2
assert double(2) == 4
### BEGIN HIDDEN TESTS
assert double(21) == 42
### END HIDDEN TESTS
```

<!-- #region written="why" points=1.5 -->
By addition.
<!-- #endregion -->
"""


@pytest.fixture
def course(tmp_path):
    save(tmp_path / "nbgrader_config.py", "")
    save(tmp_path / "source/ps1.py", PY)
    return Course.open(tmp_path)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_both_formats_give_one_notebook():
    notebook = from_text("a.py", PY)
    nbformat.validate(nbformat.from_dict(notebook))
    assert notebook == from_text("a.md", MD)


def test_other_metadata_is_kept():
    [cell] = from_text("a.py", '# %% locked="a" tags=["raises-exception"]\n1 / 0')["cells"]
    assert (cell["metadata"]["tags"], marker_of(cell)) == (["raises-exception"], {"locked": "a"})


def test_text_builds_and_stock_nbgrader_takes_over(course):
    root = course.root
    assert "ps1 (3.5 marks)" in gradekit("build", cwd=root).output
    ours = read_source(root / "release", ())
    nbgrader("generate_assignment", "ps1", "--force", cwd=root)
    theirs = read_source(root / "release/ps1", ())
    assert list(theirs) == ["ps1.ipynb"]
    assert json.loads(theirs["ps1.ipynb"])["cells"] == json.loads(ours["ps1/ps1.ipynb"])["cells"]
    assert not any(b"x + x" in content or b"(21)" in content for content in ours.values())


def test_a_stale_notebook_is_never_used(course):
    build(course, "ps1")
    edit(course.root / "source/ps1.py", "points=2", "points=5")
    assert load_assignment(course, "ps1").points == 6.5
    assert "source/ps1/ps1.ipynb is out of date" in stale_files(course, "ps1")
    assert update_notebooks(course, "ps1")
    assert not update_notebooks(course, "ps1")


def test_an_edited_notebook_is_neither_used_nor_overwritten(course):
    update_notebooks(course, "ps1")
    path = course.root / "source/ps1/ps1.ipynb"
    edit(path, '"execution_count": null', '"execution_count": 3')
    assert load_assignment(course, "ps1").points == 3.5
    edit(path, "x + x + 0", "2 * x")
    for action in (load_assignment, build):
        with pytest.raises(GradekitError, match=r"has changes that are not in .*ps1\.py"):
            action(course, "ps1")
    (course.root / "source/ps1.py").unlink()
    assert "2 * x" in load_assignment(course, "ps1").notebooks[0].cells[1].source


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.py", 'answer="double"', 'anwser="double"'),
        ("a.py", 'answer="double"', "answer=double"),
        ("a.py", 'answer="double"', "answer double"),
        ("a.py", 'answer="double"', "answer"),
        ("a.py", 'answer="double"', 'answer="double" points=1'),
        ("a.py", '# %% answer="double"', '# %%answer="double"'),
        ("a.py", " points=2", ""),
        ("a.py", "x + x + 0", '"""'),
        ("a.md", "```python answer", "```pyhton answer"),
        ("a.md", "#region written", "region written"),
        ("a.md", "## Doubling\n<!-- #endregion -->", "## Doubling"),
    ],
)
def test_a_slip_in_a_marker_is_refused(name, old, new):
    with pytest.raises(GradekitError, match=f"{name}, cell"):
        from_text(name, (PY if name == "a.py" else MD).replace(old, new))


def test_points_that_are_no_number_are_refused(tmp_path):
    make_course(tmp_path, [autotest("test", "assert True")])
    save(tmp_path / "source/ps2.py", PY.replace("points=2", "points=NaN"))
    with pytest.raises(GradekitError, match=r"cell \d.*its points must be a number"):
        load_assignment(Course.open(tmp_path), "ps2")


def test_plain_jupytext_inside_the_folder_is_moved_out(tmp_path):
    make_course(tmp_path, [answer("a", "a = 1"), autotest("t", "assert a == 1")])
    path = tmp_path / "source/ps1/ps1.ipynb"
    jupytext.write(jupytext.read(path), path.with_suffix(".md"))
    course = Course.open(tmp_path)
    assert "to source/ps1.md" in move_out_texts(course, None)[0]
    path.unlink()
    assignment = load_assignment(course, "ps1")
    assert (assignment.points, assignment.files) == (1, {})


def test_further_notebooks_and_notes_beside_the_folder(course):
    save(course.root / "source/ps1.extra.md", MD)
    save(course.root / "source/ps1.notes.md", "Remember the deadline.")
    assert [nb.name for nb in load_assignment(course, "ps1").notebooks] == ["extra", "ps1"]


@pytest.mark.parametrize("suffix", [".py", ".md"])
def test_a_real_assignment_survives_the_round_trip(tmp_path, suffix):
    path = shutil.copytree(REPO / "source/01-sigmoid", tmp_path / "source/a") / "01-sigmoid.ipynb"
    before = read_notebook("", path.read_bytes())
    [text] = convert_to_text(Course.open(tmp_path), "a", suffix)
    after = read_notebook("", path.read_bytes())
    assert cells_digest(after["cells"]) == cells_digest(before["cells"])
    assert to_text(after, suffix) == text.read_text()


@pytest.mark.parametrize(("name", "fence"), [("a.py", "```python"), ("a.md", "````markdown")])
def test_the_manuals_examples_are_sources(name, fence):
    page = (REPO / "docs/writing-assignments.md").read_text()
    example = page.partition(f"{fence}\n")[2].partition(f"\n{'`' * fence.count('`')}\n")[0]
    markers = [marker_of(cell) for cell in from_text(name, example)["cells"]]
    assert markers[1:] == [
        {"answer": "double"},
        {"test": "double-test", "points": 2},
        {"written": "why", "points": 1},
    ]
