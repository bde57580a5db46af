"""From each LMS's download to its upload, with real notebooks and real grading."""

import csv
import zipfile
from datetime import timedelta

import pytest
from lms import made
from lms.made import ADA, BO, MING, ON_TIME, ZOE
from support import filled_in, gradekit, nbgrader, save

from gradekit.grading.batch import Options, grade_class
from gradekit.lms.feedback_zip import write_feedback_zip
from gradekit.lms.intake.collect import collect
from gradekit.lms.schedule import change_deadline
from gradekit.reports.feedback import write_feedback
from gradekit.store.assignments.source import load_assignment

LATE = ON_TIME + timedelta(days=1, hours=2)


def handed_in(course):
    """Ada is right, Zoë is partly right and late, Ming sends a PDF, and Bo sends nothing."""
    right = filled_in(course.root, {"x": "x = 1", "y": "y = 1"})
    partly = filled_in(course.root, {"x": "x = 1", "y": "y = 2"})
    nested = made.zipped({"ps1/my answers.ipynb": partly, "__MACOSX/ps1/._x.ipynb": "x"})
    return [
        (ADA, {"ps1.ipynb": right}, ON_TIME),
        (ZOE, {"my work.zip": nested}, LATE),
        (MING, {"ps1.pdf": "%PDF"}, ON_TIME),
    ]


def test_canvas_through_the_command_line(strict_course):
    root = strict_course.root
    files = made.together(*(made.canvas_files(*sent) for sent in handed_in(strict_course)))
    made.download(strict_course, {**files, "notes.txt": ""})
    save(root / "grades.csv", made.canvas_grades({ADA: "", ZOE: "", MING: "1.00", BO: "2.00"}))

    assert "4 new" in gradekit("roster", "grades.csv", cwd=root).output
    said = gradekit("collect", "ps1", "download.zip", cwd=root).output
    assert "Missing (1):\n  bkim (Bo Kim)" in said
    assert "zoe_ob: marked LATE" in said
    assert "mli: no notebook, only ps1.pdf" in said
    assert "Not placed (1):\n  notes.txt" in said
    gradekit("grade", "ps1", cwd=root)
    assert "ps1-feedback-canvas.zip" in gradekit("feedback", "ps1", cwd=root).output
    said = gradekit("export", "ps1", "--into", "grades.csv", "-o", "upload.csv", cwd=root).output

    expected = {ADA: "10.00", ZOE: "7.50", MING: "1.00", BO: "2.00"}
    assert (root / "upload.csv").read_bytes() == made.canvas_grades(expected)
    assert "could not be graded" in said
    assert "marked LATE" in said
    with zipfile.ZipFile(root / "exports" / "ps1-feedback-canvas.zip") as archive:
        assert "Ada Lee" in archive.read("leeada_4101_90001_feedback.ipynb").decode()


@pytest.mark.parametrize(
    ("files", "grades", "page"),
    [
        (
            made.moodle_files,
            lambda cells: made.moodle_grades(cells, times={ZOE: LATE}),
            "Ada Lee_501_assignsubmission_file_/ps1-feedback.html",
        ),
        (made.blackboard_files, made.blackboard_grades, None),
        (
            made.brightspace_files,
            made.brightspace_grades,
            "31001-7200 - Ada Lee - Mar 2, 2026 105 PM/ps1-feedback.html",
        ),
        (None, made.canvas_grades, None),
    ],
    ids=["Moodle", "Blackboard", "Brightspace", "Gradescope"],
)
def test_systems_that_give_times(strict_course, files, grades, page):
    course, sent = strict_course, handed_in(strict_course)
    before = grades({ADA: "", ZOE: "", MING: "1.00", BO: "2.00"})
    made.enrol(course, before)
    change_deadline(course, "ps1", "2 March 2026 2pm")
    if files:
        everything = made.together(*(files(*one) for one in sent))
    else:
        everything = made.gradescope_export([([pupil], *rest) for pupil, *rest in sent])
    report = collect(course, "ps1", made.download(course, everything))
    assert (len(report.new), len(report.missing), report.unplaced) == (3, 1, [])

    grade_class(course, "ps1", Options(jobs=1))
    after, _ = made.exported(course, before)
    assert after == grades({ADA: "10.00", ZOE: "6.00", MING: "1.00", BO: "2.00"})
    write_feedback(course, load_assignment(course, "ps1"))
    if path := write_feedback_zip(course, "ps1"):
        with zipfile.ZipFile(path) as archive:
            assert "Ada Lee" in archive.read(page).decode()
    assert bool(path) == bool(page)


def test_the_exchange_and_stock_nbgrader_agree_with_us(tmp_path):
    (tmp_path / "exchange").mkdir()
    config = f"""
c.CourseDirectory.course_id = "c1"
c.Exchange.root = {str(tmp_path / "exchange")!r}
c.Exchange.cache = {str(tmp_path / "cache")!r}
c.Exchange.assignment_dir = "home"
c.GradeKit.late_policy = "percent"
"""
    course = made.new_course(tmp_path / "course", config)
    root = course.root
    for folder in (root / "home", tmp_path / "exchange" / "c1" / "outbound"):
        save(folder / "ps1" / "ps1.ipynb", "1")
    (tmp_path / "exchange" / "c1" / "inbound").mkdir()
    nbgrader("submit", "ps1", "--student", "ada", cwd=root)
    [sent] = (tmp_path / "exchange" / "c1" / "inbound").iterdir()

    assert collect(course, "ps1").new == ["ada"]
    assert made.collected(course)["ada"] == {path.name: path.read_text() for path in sent.iterdir()}
    assert collect(course, "ps1", tmp_path / "exchange").unchanged == ["ada"]

    save(course.submitted("ps1", "ada") / "timestamp.txt", "2026-03-05 12:00:00 UTC")
    made.give_results(course)
    assert "17:00:00 UTC" in gradekit("due", "ps1", "2", "March", "2026", "5pm", cwd=root).output
    assert "4 Mar 2026" in gradekit("extend", "ps1", "ADA", "+2 days", cwd=root).output
    gradekit("export", "ps1", cwd=root)
    nbgrader("export", cwd=root)
    [theirs] = csv.DictReader((root / "grades.csv").read_text().splitlines())
    [ours] = csv.DictReader((root / "exports" / "ps1.csv").read_text("utf-8-sig").splitlines())
    assert float(theirs["score"]) == pytest.approx(float(ours["total"])) == pytest.approx(3.6)
