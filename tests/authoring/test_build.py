import json
import shutil
import zipfile

import nbformat
import pytest
from support import (
    answer,
    autotest,
    code,
    gradekit,
    locked,
    make_course,
    markdown,
    nbgrader,
    notebook,
    save,
    submit,
    task,
    written,
)

from gradekit.authoring.building.build import build, stale_files
from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.files import read_source
from gradekit.student import shipped_files

SOLVED = "def double(x):\n    ### BEGIN SOLUTION\n    return x + x\n    ### END SOLUTION"
SCHEME = "=== BEGIN MARK SCHEME ===\n- 2: SECRET\n=== END MARK SCHEME ==="
CELLS = [
    markdown("# Doubling"),
    locked("setup", "import json\nimport matplotlib.pyplot as plt\nfrom checks import check"),
    answer("double", SOLVED),
    autotest(
        "checked",
        "check(double(1), 2, 'one')\n"
        "### BEGIN HIDDEN TESTS\ncheck(double(8), 16, 'SECRET')\n### END HIDDEN TESTS",
    ),
    autotest(
        "plain",
        "assert double(2) == 4\n### BEGIN HIDDEN TESTS\nprint('SECRET')\n### END HIDDEN TESTS",
    ),
    code("plt.plot([double(1), 3]);"),
    written("why", f"=== BEGIN SOLUTION ===\nBy addition.\n{SCHEME}\n=== END SOLUTION ==="),
    task("style", f"Be tidy.\n{SCHEME}"),
]
CONFIG = """
c.CourseDirectory.solution_directory = "solutions"
c.IncludeHeaderFooter.header = "header.ipynb"
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import NbGraderPreprocessor
class Sign(NbGraderPreprocessor):
    def preprocess_cell(self, cell, resources, index):
        cell.metadata["signed"] = resources["nbgrader"]["assignment"]
        return cell, resources
c.GenerateAssignment.preprocessors.append(Sign)
"""


def generated(root):
    return {step: read_source(root / step, ()) for step in ("release", "solutions")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("course"), CELLS, CONFIG)
    save(root / "header.ipynb", notebook([{**markdown("Work alone."), "id": "header"}]))
    (root / "source/ps1/checks.py").symlink_to(
        save(root / "checks.py", shipped_files()["checks.py"])
    )
    return root, gradekit("build", cwd=root).output


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "course")


def test_the_cells_equal_stock_nbgraders(root):
    ours = nbformat.read(root / "release/ps1/ps1.ipynb", 4)
    nbformat.validate(ours)
    nbgrader("generate_assignment", "ps1", "--force", cwd=root)
    assert ours.cells == nbformat.read(root / "release/ps1/ps1.ipynb", 4).cells
    assert ours.cells[0].metadata.signed == "ps1"


def test_the_release_is_all_that_a_student_needs(built):
    root, said = built
    files = read_source(root / "release/ps1", ())
    assert sorted(files) == ["README.md", "checks.py", "ps1.ipynb", "requirements.txt"]
    assert not (root / "release/ps1/checks.py").is_symlink()
    assert not any(secret in files["ps1.ipynb"] for secret in (b"SECRET", b"x + x", b"addition"))
    wanted = [line.partition(">=")[0] for line in files["requirements.txt"].decode().split("\n")]
    assert wanted[1:] == ["ipykernel", "matplotlib", "numpy", ""]
    with zipfile.ZipFile(root / "release/ps1.zip") as archive:
        assert {n.removeprefix("ps1/"): archive.read(n) for n in archive.namelist()} == files
    assert "These tests" not in said


def test_the_solutions_have_answers_and_plots_but_nothing_hidden(built):
    text = (built[0] / "solutions/ps1/ps1.ipynb").read_text()
    nbformat.validate(nbformat.reads(text, 4))
    assert all(shown in text for shown in ("x + x", "By addition.", "image/png", "Passed: one"))
    assert "SECRET" not in text
    assert "BEGIN" not in text


def test_a_build_from_nothing_gives_the_same_bytes(root):
    before = generated(root)
    for step in before:
        shutil.rmtree(root / step)
    build(Course.open(root), "ps1")
    assert generated(root) == before


def test_outputs_from_another_machine_are_left_alone(root):
    path = root / "solutions/ps1/ps1.ipynb"
    path.write_text(path.read_text().replace('"iVBOR', '"AAAAA'))
    before, course = generated(root), Course.open(root)
    assert stale_files(course, "ps1") == []
    assert build(course, "ps1").written == []
    assert generated(root) == before


def test_check_names_what_is_stale_and_writes_nothing(root):
    path = root / "source/ps1/ps1.ipynb"
    path.write_text(path.read_text().replace("x + x", "2 * x"))
    save(root / "release/ps1/notes.txt", "left here")
    before = generated(root)
    done = gradekit("build", "--check", cwd=root, check=False)
    assert done.returncode == 1
    assert "solutions/ps1/ps1.ipynb is out of date" in done.output
    assert "release/ps1/notes.txt is left over" in done.output
    assert "release/ps1/ps1.ipynb" not in done.output
    assert generated(root) == before


def test_stock_nbgrader_grades_the_release_and_a_rebuild_keeps_its_marks(root):
    from nbgrader.api import Gradebook

    handed_in = json.loads((root / "release/ps1/ps1.ipynb").read_text())
    handed_in["cells"][3]["source"] = "def double(x): return 2 * x"
    submit(root, "ada", handed_in)
    nbgrader("autograde", "ps1", cwd=root)
    save(root / "source/ps1/README.md", "Our own.")
    save(root / "solutions/ps1/worked.txt", "By hand.")
    [warning] = build(Course.open(root), "ps1").warnings  # the release was only `build`'s own
    [kept] = root.glob(".gradekit/replaced/*/*/worked.txt")
    assert kept.read_text() == "By hand." and kept.parent.name in warning
    with Gradebook(f"sqlite:///{root}/gradebook.db") as gradebook:
        assert gradebook.find_submission("ps1", "ada").score == 2
    assert (root / "release/ps1/README.md").read_text() == "Our own."


def test_a_failed_build_names_the_cell_and_leaves_the_last_release(root):
    before = generated(root)
    cells = [answer("double", SOLVED), autotest("t", "assert double(1) == 3")]
    save(root / "source/ps1/ps1.ipynb", notebook(cells))
    with pytest.raises(GradekitError, match="t: the instructor's solution fails it"):
        build(Course.open(root), "ps1")
    assert generated(root) == before
