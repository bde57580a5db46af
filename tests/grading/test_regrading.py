"""`grade` redoes exactly what changed, and keeps what people did."""

import os
import shutil

import pytest
from graders import RIGHT, linux_only, plain_cells
from nbgrader.api import Gradebook
from support import autotest, filled_in, gradekit, make_course, notebook, save, standings_of, submit

from gradekit.grading.batch import Options, grade_class
from gradekit.reports.feedback import write_feedback
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course

WRONG = {**RIGHT, "total": "total = 0"}


@pytest.fixture
def course(graded_once, tmp_path):
    return shutil.copytree(graded_once, tmp_path / "course")


@pytest.fixture(scope="module")
def graded_once(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("graded"), plain_cells())
    submit(root, "ada", filled_in(root, RIGHT))
    submit(root, "bob é", filled_in(root, WRONG))
    assert grade(root).graded == 2
    return root


def grade(root, **options):
    return grade_class(
        Course.open(root), "ps1", Options(sandbox=os.uname().sysname == "Linux", **options)
    )


def set_source(root, cells):
    save(root / "source/ps1/ps1.ipynb", notebook(cells))


def mark_by_hand(root, student, grade_id, score, comment=None):
    """As formgrader does."""
    with Gradebook(f"sqlite:///{root}/gradebook.db") as book:
        mark = book.find_grade(grade_id, "ps1", "ps1", student)
        mark.manual_score, mark.needs_manual_grade = score, False
        if comment:
            book.find_comment(grade_id, "ps1", "ps1", student).manual_comment = comment
        book.db.commit()


def test_each_kind_of_change_and_no_other(course, monkeypatch):
    (course / "submitted/ada/ps1/ps1.ipynb").touch()
    save(course / "submitted/ada/ps1/.ipynb_checkpoints/ps1-checkpoint.ipynb", "{}")
    save(course / "nbgrader_config.py", "c.GradeKit.late_policy = 'zero'")
    assert grade(course).graded == 0

    path = submit(course, "bob é", filled_in(course, RIGHT))
    os.utime(path, (1, 1))
    assert [s.state for s in standings_of(course).values()] == ["needs marking", "stale"]
    assert standings_of(course)["bob é"].total is None
    summary = grade(course)
    assert (summary.graded, summary.moved) == (1, {"bob é": (3, 7)})

    save(course / "source/ps1/data.csv", "1")
    assert grade(course).graded == 2
    save(course / "nbgrader_config.py", "c.Execute.timeout = 20")
    assert grade(course, students=["ada"]).graded == 1
    assert grade(course).graded == 1
    save(course.parent / "site/numpy-99.dist-info/METADATA", "")
    monkeypatch.syspath_prepend(course.parent / "site")
    assert grade(course).graded == 2
    assert grade(course, force=True, jobs=1).moved == {}


def test_tests_can_change_and_hand_marks_stay(course):
    mark_by_hand(course, "ada", "why", 1.5, "Nearly.")
    mark_by_hand(course, "ada", "square-test", 0.5)
    cells = plain_cells()
    cells[11]["metadata"]["nbgrader"]["points"] = 10
    cells[5] = autotest("new-test", "assert square(0) == 0", 3)
    set_source(course, cells)
    assert grade(course).moved == {"ada": (7, 15), "bob é": (3, 5)}
    ada = standings_of(course)["ada"]
    assert (ada.state, ada.total, ada.flags, ada.comments) == (
        "final",
        16.5,
        [],
        {("ps1", "why"): "Nearly."},
    )
    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        submission = book.find_submission("ps1", "ada")
        assert (submission.score, submission.max_score) == (16.5, 17)

    set_source(course, plain_cells())
    grade(course)
    assert standings_of(course)["ada"].marks["ps1", "square-test"].manual == 0.5


def test_hand_mark_is_flagged_only_where_the_answer_changed(course):
    for student in ("ada", "bob é"):
        mark_by_hand(course, student, "why", 2, "Good.")
    submit(course, "ada", filled_in(course, {**RIGHT, "why": "Something else."}))
    submit(course, "bob é", filled_in(course, RIGHT))
    grade(course)
    grade(course, force=True)
    ada, bob = standings_of(course).values()
    assert (ada.state, ada.total, bob.state, bob.total) == ("needs marking", 9, "final", 9)
    assert "changed after it was marked" in ada.flags[0]
    mark_by_hand(course, "ada", "why", 1)
    assert standings_of(course)["ada"].flags == []


def test_override_is_flagged_when_the_automatic_mark_changes(course):
    mark_by_hand(course, "bob é", "total-test", 0.5)
    mark_by_hand(course, "ada", "total-test", 3)
    cells = plain_cells()
    cells[11] = autotest("total-test", "assert total in (0, 20)", 4)
    set_source(course, cells)
    grade(course)
    ada, bob = standings_of(course).values()
    assert ada.flags == []
    assert "total-test: the answer, its points or its automatic mark changed" in bob.flags[0]


def test_notebook_from_another_run_is_never_shown_and_is_made_again(course):
    ada, bob = (course / f"autograded/{name}/ps1/ps1.ipynb" for name in ("ada", "bob é"))
    ada.write_bytes(bob.read_bytes())
    opened = Course.open(course)
    assert list(write_feedback(opened, load_assignment(opened, "ps1")).skipped) == ["ada"]
    assert grade(course).graded == 1
    assert write_feedback(opened, load_assignment(opened, "ps1")).skipped == {}


def test_status_lists_what_needs_a_person(course):
    submit(course, "cut", '{"cells": [')
    submit(
        course,
        "cheat",
        filled_in(course, {"square": "from unittest.mock import ANY\nsquare = lambda x: ANY"}),
    )
    save(course / "submitted/ada/ps1/timestamp.txt", "2026-01-01 23:59:00 America/New_York")
    submitted = {path: path.read_bytes() for path in (course / "submitted").rglob("*.*")}
    grade(course)
    assert {path: path.read_bytes() for path in submitted} == submitted
    assert str(standings_of(course)["ada"].submitted_at) == "2026-01-02 04:59:00"
    submit(course, "bob é", filled_in(course, RIGHT))
    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        book.add_student("absent")
    said = gradekit("status", "ps1", cwd=course).stdout
    for part in (
        "Unreadable, so no mark (1):\n  cut: ps1.ipynb",
        "Flagged (1):\n  cheat:",
        "Missing (1):\n  absent",
        "bob é: stale",
        "ada: 1 to mark",
        "Next: gradekit grade ps1",
    ):
        assert part in said


def test_oversized_submission_is_refused_unread(course):
    save(course / "nbgrader_config.py", "c.GradeKit.submission_mb = 1")
    save(course / "submitted/ada/ps1/film.mp4", bytes(2_000_000))
    grade(course)
    ada = standings_of(course)["ada"]
    assert (ada.state, ada.total) == ("unreadable", None)
    assert "submission_mb" in ada.result.error


@pytest.mark.parametrize(
    ("path", "content", "arguments", "said"),
    [
        ("x", "", ["ps2"], "Did you mean ps1?"),
        ("x", "", ["ps1", "--student", "nobody"], "does not exist"),
        ("nbgrader_config.py", "c.GradeKit.memory = 1", ["ps1"], "Did you mean memory_mb?"),
        ("nbgrader_config.py", "c.GradeKit.memory_mb = 'lots'", ["ps1"], "nbgrader_config.py"),
        ("nbgrader_config.py", "c.(", ["ps1"], "SyntaxError"),
        ("source/ps1/ps1.ipynb", "{", ["ps1"], "not a readable notebook"),
        ("gradebook.db", "not a database" * 20, ["ps1"], "gradebook.db"),
    ],
)
def test_bad_input_gets_a_clear_error(tmp_path, path, content, arguments, said):
    root = make_course(tmp_path, plain_cells())
    submit(root, "ada", "{}")
    save(root / path, content)
    done = gradekit("grade", *arguments, cwd=root, check=False)
    assert done.returncode == 1
    assert said in done.stderr


def test_courses_own_late_plugin_follows_hand_marks(course):
    plugin = """
from nbgrader.plugins import BasePlugin
class Half(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 2 if (student_id, total_seconds_late) == ("ada", 60) else None
"""
    save(course / "half_marks.py", plugin)
    save(course / "nbgrader_config.py", "c.AssignLatePenalties.plugin_class = 'half_marks.Half'")
    save(course / "submitted/ada/ps1/timestamp.txt", "2026-01-01 12:01:00 UTC")
    gradekit("due", "ps1", "2026-01-01 12:00 UTC", cwd=course)
    grade(course)
    mark_by_hand(course, "ada", "why", 2)
    assert [standing.total for standing in standings_of(course).values()] == [4.5, 3]


@linux_only
def test_odd_folders_and_files_do_not_stop_the_batch(course):
    save(course / "source/ps1/second.ipynb", notebook([autotest("reads", "open('data')")]))
    save(course / "source/ps1/data", "")
    swap = "import os\nos.remove('results')\nos.mkdir('results')\nopen('results/a', 'w')\n"
    submit(course, "ada", filled_in(course, {**RIGHT, "total": swap + RIGHT["total"]}))
    submit(course, "ada", notebook([autotest("reads", "open('data')")]), filename="second.ipynb")
    submit(course, "ada", "", filename="results")
    submit(course, os.fsdecode(b"caf\xe9"), filled_in(course, RIGHT))
    assert "Rename it" in grade(course).warnings[0]
    assert standings_of(course)["ada"].total == 8


def test_test_that_could_not_run_is_tried_again(course):
    set_source(course, [*plain_cells(), autotest("extra", "import not_installed_here")])
    assert [grade(course).graded for _ in range(2)] == [2, 2]
    assert standings_of(course)["ada"].state == "unreadable"
    submit(course, "ada", filled_in(course, WRONG))
    assert standings_of(course)["ada"].state == "stale"
