"""A mark is final only for the work, the points and the libraries that it was given for."""

import os
import shutil

import pytest
from store.recorded import CELLS, grade, hand_in, mark_by_hand, new_course, totals
from support import (
    REPO,
    answer,
    autotest,
    markdown,
    notebook,
    save,
    standings_of,
    submit,
    task,
    written,
)

from gradekit.errors import GradekitError
from gradekit.grading.repair.placed import as_written
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.assignments.register import register
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import work_of
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking.answer_digest import work_digest
from gradekit.store.results.fingerprint import Fingerprints
from gradekit.store.results.stored_result import VERSION, dump_result, load_result

CHECKS = REPO / "release/01-sigmoid/checks.py"


def questions(first="why", second="how", points=3):
    return [
        *CELLS,
        markdown("Why is it one?"),
        written(first, "Because.", points),
        markdown("How would you measure the acceleration due to gravity?"),
        written(second, "With a pendulum.", 3),
    ]


def set_source(course, cells, name="ps1"):
    save(course.source("ps1") / f"{name}.ipynb", notebook(cells))


@pytest.fixture
def marked(tmp_path):
    course = new_course(tmp_path, cells=questions())
    for student in ("ada", "gone"):
        hand_in(course, student, 1)
    grade(course)
    for student in ("ada", "gone"):
        mark_by_hand(course, student, "why", 3)
        mark_by_hand(course, student, "how", 1)
    shutil.rmtree(course.submitted("ps1", "gone"))
    return course


def states(course):
    return [standing.state for standing in standings_of(course.root).values()]


def hand_marks(course):
    return {i: m.manual for (_, i), m in standings_of(course.root)["ada"].marks.items() if m.manual}


def test_new_points_need_a_new_mark_that_fits_them(marked):
    set_source(marked, questions(points=2))
    grade(marked)
    assert states(marked) == ["needs marking", "stale"]
    assert "until it is back in" in standings_of(marked.root)["gone"].flags[0]
    mark_by_hand(marked, "ada", "why", 3)
    assert states(marked)[0] == "needs marking"
    mark_by_hand(marked, "ada", "why", 2)
    assert states(marked)[0] == "final"


@pytest.mark.parametrize("keep_cell_ids", [True, False])
def test_renamed_cells_keep_their_marks_in_any_order(marked, keep_cell_ids):
    cells = questions("q1", "q2")
    set_source(marked, cells if keep_cell_ids else [*cells[:2], *cells[4:], *cells[2:4]])
    grade(marked)
    assert hand_marks(marked) == {"q1": 3, "q2": 1}
    assert (totals(marked), states(marked)) == ({"ada": 14, "gone": 14}, ["final", "final"])


def test_another_question_in_the_same_place_inherits_nothing(marked):
    set_source(
        marked, [*questions()[:4], markdown("Sketch the orbit."), written("new", "An ellipse.", 3)]
    )
    grade(marked)
    assert (hand_marks(marked), states(marked)) == ({"why": 3}, ["needs marking", "stale"])


def test_a_cell_that_is_removed_and_put_back_gives_no_lower_total(marked):
    set_source(marked, questions()[:4])
    with Gradebook(marked) as gradebook:  # as `build` does
        register(gradebook, load_assignment(marked, "ps1"))
    set_source(marked, questions())
    assert states(marked) == ["stale", "stale"]
    grade(marked)
    assert totals(marked) == {"ada": 14, "gone": None}


def install(site, name, version, requires=(), module=None):
    for old in site.glob(f"{name}-*"):
        shutil.rmtree(old)
    folder = site / f"{name}-{version}.dist-info"
    save(folder / "METADATA", "".join(f"Requires-Dist: {line}\n" for line in requires))
    save(folder / "RECORD", f"{module or name}/__init__.py,,\n")


def test_only_the_libraries_that_are_used_make_a_result_stale(tmp_path, monkeypatch):
    site = tmp_path / "site"
    install(site, "orbit_kit", 1, ["Deep.Lib>=1", "docs_only; extra == 'docs'"], module="orbits")
    monkeypatch.syspath_prepend(site)
    cells = [answer("x", "import os, orbits.kepler as k"), autotest("t", "assert k")]
    course = new_course(tmp_path / "course", cells=cells)
    for student in ("ada", "bo"):
        hand_in(course, student, 1)
    submit(course.root, "bo", "from rare.plots import draw", filename="helper.py")
    grade(course)
    everyone = ["ada", "bo"]
    for name, stale in [
        ("unrelated", []),
        ("docs_only", []),
        ("deep_lib", everyone),
        ("rare", ["bo"]),
    ]:
        install(site, name, 2)
        assert grade(course) == stale, name
    install(site, "orbit_kit", 2, module="orbits")
    assert grade(course) == everyone


def test_a_digest_takes_in_just_the_files_that_the_work_shows(tmp_path):
    cells = [
        written("why", "![](figs/My%20Plot.png)"),
        written("how", "So."),
        task("draw", "Draw."),
    ]
    source = load_assignment(new_course(tmp_path, cells=cells), "ps1").notebooks[0]
    files = {"figs/my plot.png": b"1", "notes.pdf": b"2", "timestamp.txt": b"3", "ps1.ipynb": b"4"}

    def digests(files):
        return [work_digest(source, as_written(source, solved=True), i, files) for i in range(3)]

    def moved_by(name):
        return [a != b for a, b in zip(digests(files), digests({**files, name: b""}), strict=True)]

    assert moved_by("figs/my plot.png") == [True, False, True]
    assert moved_by("notes.pdf") == [False, False, True]
    assert moved_by("timestamp.txt") == moved_by("ps1.ipynb") == [False] * 3


def test_work_is_the_same_however_it_was_run_or_saved(tmp_path):
    def work(source, count, time):
        cell = {**answer("x", source), "execution_count": count}
        content = save(tmp_path / "ps1.ipynb", notebook([cell])).read_bytes()
        return work_of({"ps1.ipynb": content, "timestamp.txt": time})

    assert work("x = 1", 1, b"early") == work("x = 1", 7, b"late") != work("x = 2", 1, b"early")


def test_records_outlast_fields_that_come_and_go():
    result = Result([CellResult("ps1", "t", Outcome.FAILED, 2, None)], flags=["A flag."])
    stored = dump_result(result).replace('"notes"', '"forgotten"')
    assert load_result(stored) == result
    assert load_result(stored).cells[0].outcome is Outcome.FAILED
    with pytest.raises(GradekitError, match="newer gradekit"):
        load_result(stored, VERSION + 1)


def test_opening_a_course_leaves_the_working_directory_alone(tmp_path, monkeypatch):
    new_course(tmp_path / "real")
    save(tmp_path / "nbgrader_config.py", "c.CourseDirectory.root = 'real'")
    monkeypatch.setattr(os, "chdir", lambda _: pytest.fail("the working directory changed"))
    assert load_assignment(Course.open(tmp_path), "ps1").points == 10


def test_a_result_belongs_to_its_student_only_where_numbers_are_drawn(tmp_path):
    for source, personal in [
        ("x = 1", False),
        ("from checks import variant\nvariant('m', 1, 5)", True),
    ]:
        course = new_course(tmp_path, cells=[answer("x", source)])
        for student in ("ada", "bo"):
            hand_in(course, student, 1)
        current = Fingerprints(course, load_assignment(course, "ps1"))
        assert (current.read("ada")[1] != current.read("bo")[1]) == personal


def test_refreshing_our_checks_changes_nothing_but_another_file_of_that_name_does(tmp_path):
    course = new_course(tmp_path)
    hand_in(course, "ada", 1)
    ours = CHECKS.read_bytes()
    for content, stale in [(ours, ["ada"]), (ours + b"# newer", []), (b"mine = 1", ["ada"])]:
        save(course.source("ps1") / "checks.py", content)
        assert grade(course) == stale
