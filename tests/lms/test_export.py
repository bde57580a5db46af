import csv
import io
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lms import made
from lms.made import ADA, BO, MING, ON_TIME, TWIN, ZOE, exported, together, work
from support import notebook, save

from gradekit.errors import GradekitError
from gradekit.lms.intake.collect import collect
from gradekit.lms.schedule import change_deadline
from gradekit.lms.tables.export import export_marks
from gradekit.lms.tables.table_file import TextTable
from gradekit.reports.table import write_table
from gradekit.store.assignments.source import load_assignment


def graded(course, shares, files=made.canvas_files):
    parts = (files(pupil, work(share)) for pupil, share in shares.items())
    collect(course, "ps1", made.download(course, together(*parts)))
    made.give_results(course)
    return course


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    course = made.new_course(tmp_path_factory.mktemp("course"))
    save(course.source("essay") / "essay.ipynb", notebook(made.CELLS))
    made.enrol(course, made.canvas_grades({ADA: "", ZOE: ""}))
    return graded(course, {ADA: "0.875"})


def plain_table(course):
    write_table(course, load_assignment(course, "ps1"), course.root / "marks.csv")
    rows = csv.reader((course.root / "marks.csv").read_text("utf-8-sig").splitlines())
    return {row[0]: row[1:] for row in rows}


@pytest.mark.parametrize(
    ("most", "mark", "dialect"),
    [
        ("20,00", "17,50", {"delimiter": ";", "encoding": "utf-8-sig"}),
        ("20.00", "17.50", {"delimiter": ";", "encoding": "cp1252", "lineterminator": "\n"}),
        ("20,00", "17,50", {"encoding": "utf-16"}),
        ("2,000.00", "1750.00", {"quoting": csv.QUOTE_ALL}),
    ],
)
def test_the_file_keeps_its_own_form(marked, most, mark, dialect):
    content, _ = exported(marked, made.canvas_grades({ADA: "", ZOE: "3"}, most, **dialect))
    assert content == made.canvas_grades({ADA: mark, ZOE: "3"}, most, **dialect)


def test_only_current_final_marks_are_given(course):
    made.enrol(course, made.canvas_grades(dict.fromkeys((ADA, TWIN, ZOE, MING, BO), "")))
    graded(course, {ADA: "0", TWIN: "1", ZOE: "1", MING: ""})
    save(course.submitted("ps1", "zoe_ob") / "ps1.ipynb", "0.5")
    before = {ADA: "9.00", TWIN: "EX", ZOE: "1.00", MING: "2.00", BO: "3.00"}
    content, report = exported(course, made.canvas_grades(before))
    assert content == made.canvas_grades({**before, ADA: "0.00"})
    assert (report.filled, len(report.held), len(report.nothing)) == (1, 3, 1)
    assert {id: row[3:9] for id, row in plain_table(course).items()} == {
        "student_id": ["x (out of 3)", "y (out of 1)", "late_penalty", "total", "out_of", "status"],
        "alee": ["0", "0", "0", "0", "4", "final"],
        "alee2": ["3", "1", "0", "4", "4", "final"],
        "zoe_ob": ["", "", "", "", "4", "stale"],
        "mli": ["", "", "", "", "4", "unreadable"],
        "bkim": ["", "", "", "", "4", "missing"],
    }


def test_unfinished_hand_marking_has_no_total(tmp_path):
    course = graded(made.new_course(tmp_path, cells=[*made.CELLS, made.ESSAY]), {ADA: "1"})
    content, report = exported(course, made.canvas_grades({ADA: ""}))
    assert content == made.canvas_grades({ADA: ""})
    assert "hand marking is unfinished" in report.held[0]
    assert plain_table(course)["leeada"][3:10] == ["3", "1", "", "", "", "6", "needs marking"]


def test_formula_like_names_stay_text(course):
    sly = replace(ADA, last="=1+1", first="@x")
    made.enrol(course, made.canvas_grades({sly: ""}))
    content, _ = exported(graded(course, {sly: "1"}), made.canvas_grades({sly: ""}))
    assert content == made.canvas_grades({replace(sly, last="'=1+1"): "10.00"})
    assert plain_table(course)["alee"][:2] == ["'=1+1", "'@x"]


def with_titles(*titles, cell=""):
    header = ["Student", "ID", "Section", *(f"{title} (1{i})" for i, title in enumerate(titles))]
    return made.table([header, ["Lee, Ada", 4101, "A", *[cell] * len(titles)]])


@pytest.mark.parametrize(
    ("titles", "typed", "chosen"),
    [
        (["PS 11", "ps1 resit", "PS1"], None, "PS1"),
        (["PS 2", "Week 5: PS 01"], None, "Week 5: PS 01"),
        (["Homework"], None, "Homework"),
        (["HW 1", "HW 12"], "hw 1", "HW 1"),
        (["HW", "HW"], "11", "HW"),
    ],
)
def test_the_column_is_found(marked, titles, typed, chosen):
    content, report = exported(marked, with_titles(*titles), column_title=typed)
    assert (report.column, report.maximum, content.count(b"3.50")) == (chosen, None, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_titles("HW 1", "HW 2"), "no column fits"),
        (with_titles("PS 1 draft", "PS 1 final"), "2 columns fit"),
        (with_titles("Essay"), "no column fits"),
        (with_titles("PS 2"), "no column fits"),
        (with_titles("Week 1: PS 2", "Quiz"), "no column fits"),
        (with_titles("PS 1 resit", "Problem set 1", cell="2"), "already holds other marks"),
        (with_titles("Midterm", cell="55"), "already holds other marks"),
        (made.canvas_grades({ADA: ""}, "0.00"), "--out-of"),
        (made.blackboard_grades({ADA: ""}, "1,000"), "--out-of"),
        (made.moodle_grades({ADA: ""}, "Fail\nPass"), "takes a scale"),
    ],
)
def test_a_doubtful_column_is_refused(marked, content, cause):
    with pytest.raises(GradekitError, match=cause):
        exported(marked, content)


def test_moodle_worksheets(strict_course):
    course, late = strict_course, {ADA: ON_TIME + timedelta(days=1)}
    graded(course, {ADA: "1", BO: "1.5"}, made.moodle_files)
    with pytest.raises(GradekitError, match="none of the participant numbers"):
        exported(course, made.moodle_grades({ADA: ""}, base=600))

    change_deadline(course, "ps1", "2026-03-02")
    worksheet = made.moodle_grades({ADA: "", BO: ""}, times=late)
    content, report = exported(course, worksheet)
    assert content == made.moodle_grades({ADA: "", BO: "10.00"}, times=late)
    assert "late by this file's time" in report.held[0]

    made.enrol(course, worksheet)
    graded(course, {ADA: "1"}, made.moodle_files)
    assert b",9.00," in exported(course, worksheet)[0]
    resubmitted = made.moodle_grades({ADA: ""}, times={ADA: ON_TIME + timedelta(days=2)})
    assert "changed in the LMS" in exported(course, resubmitted)[1].held[0]

    status = "Submitted for grading - Extension granted until: Thursday, 5 March 2026, 9:00 AM"
    made.enrol(course, made.moodle_grades({ADA: ""}, times=late, status=status))
    graded(course, {ADA: "1"}, made.moodle_files)
    assert exported(course, worksheet)[0].count(b",10.00,10.00,") == 2


CELL = st.text('a ,;"\n\r\té', max_size=5).map(str.lstrip)


@given(
    st.lists(st.lists(CELL, min_size=2, max_size=4), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(0, 3),
    CELL,
)
def test_changing_a_cell_changes_nothing_else(rows, separator, quoting, column, new):
    text = made.table(rows, delimiter=separator, quoting=quoting).decode()
    table = TextTable(Path("t.csv"), text, "utf_8", separator)
    assert table.rewritten({}) == text.encode()
    changed = table.rewritten({1: {column: new}}).decode()
    rows[0] += [""] * (column + 1 - len(rows[0]))
    rows[0][column] = new
    assert list(csv.reader(io.StringIO(changed, newline=""), delimiter=separator)) == rows


def test_a_due_date_overridden_in_moodle_is_the_students_own(strict_course):
    header = ["Identifier", "Full name", "Due date", "Grade", "Maximum grade"]

    def worksheet(*marks):
        rows = [
            [f"Participant {500 + p.serial}", p.name, f"{day} March 2026, 5:00 PM", mark, "10.00"]
            for p, day, mark in zip((ADA, BO), (2, 5), marks, strict=True)
        ]
        sent = "Tuesday, 3 March 2026, 9:00 AM"
        return made.table([[*header, "Last modified (submission)"], *([*r, sent] for r in rows)])

    made.enrol(strict_course, worksheet("", ""))
    change_deadline(strict_course, "ps1", "2026-03-02 17:00")
    graded(strict_course, {ADA: "1", BO: "1"}, made.moodle_files)
    assert exported(strict_course, worksheet("", ""))[0] == worksheet("9.00", "10.00")


def test_work_known_to_be_anothers_gives_no_mark(course):
    grades = made.brightspace_grades({ADA: "", TWIN: ""})
    made.enrol(course, grades)
    files = together(*(made.brightspace_files(pupil, work("1")) for pupil in (ADA, TWIN)))
    path = made.download(course, files)
    collect(course, "ps1", path, matches=[("31001", "alee")])
    report = collect(course, "ps1", path, matches=[("31002", "alee")])
    assert any("both Ada Lee (31001) and Ada Lee (31002)" in note for note in report.notes)
    made.give_results(course)
    content, report = exported(course, grades)
    assert content == made.brightspace_grades({ADA: "10.00", TWIN: ""})
    assert report.no_row == ["alee2 (Ada Lee)"]

    collect(course, "ps1", path, matches=[("31002", "alee2")])
    made.give_results(course)
    assert exported(course, grades)[0] == made.brightspace_grades({ADA: "10.00", TWIN: "10.00"})


def test_a_match_by_login_is_not_called_a_match_by_name(course):
    collect(course, "ps1", made.download(course, made.blackboard_files(ADA, work("1"))))
    report = made.enrol(course, made.blackboard_grades({ADA: ""}))
    assert (report.known, report.by_name) == (1, [])


def test_the_plain_table_replaces_only_its_own_kind(marked):
    assert plain_table(marked) == plain_table(marked)
    theirs = save(marked.root / "from-canvas.csv", grades := made.canvas_grades({ADA: "1"}))
    with pytest.raises(GradekitError, match="use --into"):
        write_table(marked, load_assignment(marked, "ps1"), theirs)
    assert theirs.read_bytes() == grades
    write_table(marked, load_assignment(marked, "ps1"), tabs := marked.root / "marks.tsv")
    assert tabs.read_text("utf-8-sig").startswith("student_id\tlast_name\t")


def test_any_marks_can_be_written(marked):
    source = save(marked.root / "term.csv", made.canvas_grades({ADA: "", ZOE: "3", BO: "1"}, "20"))
    marks, target = {"alee": 62.5, "zoe_ob": None, "gone": 1}, marked.root / "term-upload.csv"
    report = export_marks(marked, marks, source, target, title="term", column_title="PS 1")
    assert target.read_bytes() == made.canvas_grades({ADA: "12.50", ZOE: "3", BO: "1"}, "20")
    assert (len(report.held), len(report.nothing), report.no_row) == (1, 1, ["gone"])
