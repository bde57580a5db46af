"""`new` makes an assignment, and a student checks their work on its release."""

import json
import shutil

import pytest
from support import code, gradekit, save

from gradekit.authoring.building.build import build
from gradekit.authoring.check import check
from gradekit.authoring.scaffold import new_assignment
from gradekit.authoring.verifying.verify import verify
from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.files import read_source

RIGHT = "def kinetic_energy(mass, speeds):\n    return 0.5 * mass * speeds**2"
WRONG = RIGHT.replace("0.5 * ", "")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    save(root / "nbgrader_config.py", "c = get_config()\nc.GradeKit.wall_seconds = 1")
    gradekit("new", "energy", "--format", "py", cwd=root)
    assert build(Course.open(root), "energy").weakly_judged == []
    return Course.open(root)


@pytest.fixture
def work(course, tmp_path):
    """Saves the release, with no course around it, with cells changed or (for None) deleted."""
    path = shutil.copytree(course.release("energy"), tmp_path / "my work") / "energy.ipynb"

    def saved(changes, *added, outline=True):
        notebook = json.loads(path.read_text())
        cells = [{**c, "source": changes.get(c["id"], c["source"])} for c in notebook["cells"]]
        notebook["cells"] = [cell for cell in cells if cell["source"] is not None] + list(added)
        if not outline:
            del notebook["metadata"]["gradekit"]
        return save(path, notebook)

    return saved


def test_a_new_assignment_verifies_and_is_never_overwritten(course):
    verdict = verify(course, "energy")
    assert (verdict.failures, verdict.mutants, verdict.missed) == ([], 9, 0)
    assert verdict.answers.right
    assert verdict.answers.wrong
    for name, cause in {"energy": "already exists", "../up": "cannot name"}.items():
        with pytest.raises(GradekitError, match=cause):
            new_assignment(course, name)


def test_finished_work_passes_and_nothing_is_altered(work):
    path = work({"kinetic-energy": RIGHT, "braking": "Four times."}, code("open('x', 'w');"))
    before = read_source(path.parent, ())
    said = gradekit("check", path.name, cwd=path.parent).output
    assert said.startswith("passes        Task 1: kinetic energy\nto be marked  Question A")
    assert "hidden tests" in said
    assert "when you are ready" in said
    assert read_source(path.parent, ()) == before


def test_a_wrong_answer_gets_its_hint_even_with_its_test_deleted(work):
    own = code("open(r'C:\\Users\\me\\v.csv')\n# '/home/me/old.csv'\nunit = '/m/s', '/srv/v.csv'")
    path = work({"kinetic-energy": WRONG, "kinetic-energy-test": None, "braking": None}, own)
    done = gradekit("check", path, cwd=path.parents[1], check=False)
    assert done.returncode == 1
    assert "we expected [0, 18]. Is the factor of 1/2 missing?" in done.output
    assert "restored from the source: kinetic-energy-test" in done.output
    assert "braking was deleted" in done.output
    assert "FileNotFoundError" in done.output
    paths = done.output.partition("Paths that grading cannot reach")[2].split("\n")[1:4]
    assert [line.rpartition(": ")[2] for line in paths] == [r"C:\Users\me\v.csv", "/srv/v.csv", ""]
    assert "no answer (1):\n  Question A: braking" in done.output


def test_a_hint_keyed_on_an_exception_is_shown(work):
    checked = check(work({"kinetic-energy": RIGHT.replace("**", "^")}))
    assert "Python writes a power as" in " ".join(checked.questions[0].details)


def test_a_script_is_checked_against_the_notebook_beside_it(work):
    assert check(save(work({}).with_name("mine.py"), RIGHT)).passes


def test_a_blank_is_not_attempted_and_nothing_worse(work):
    checked = check(work({}, code("energy = kinetic_energy(1, 1)"), code("print(energy)")))
    assert [(q.status, q.details) for q in checked.questions] == [("not attempted", [])] * 2
    assert (checked.passes, checked.errors, checked.damage) == (False, [], [])


def test_the_courses_time_limit_applies(work):
    checked = check(work({"kinetic-energy": "def kinetic_energy(m, v):\n    while True: pass"}))
    assert "the limit is 1 s" in checked.questions[0].details[0]


def test_checksums_show_damage_where_the_outline_is_lost(work):
    checked = check(work({"kinetic-energy": WRONG, "kinetic-energy-test": "pass"}, outline=False))
    assert not checked.passes
    assert [line.split()[:3] for line in checked.damage] == [
        ["kinetic-energy-test", "was", "changed."]
    ]
    assert checked.unanswered == ["Question A: braking"]


def test_it_works_with_no_sandbox_and_names_a_missing_file(work, monkeypatch):
    monkeypatch.setattr(
        "gradekit.engine.host.choose.why_no_sandbox", lambda: "the sandbox needs Linux"
    )
    path = work({"kinetic-energy": RIGHT})
    assert check(path).passes
    monkeypatch.undo()
    (path.parent / "checks.py").unlink()
    checked = check(path)
    assert checked.missing_files == ["checks.py"]
    assert "No module named 'checks'" in checked.errors[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "it is empty"), ({"cells": [code("x = 1")]}, "no record of its questions")],
)
def test_a_file_that_is_no_assignment_is_explained(tmp_path, content, cause):
    with pytest.raises(GradekitError, match=cause):
        check(save(tmp_path / "mine.ipynb", content))
