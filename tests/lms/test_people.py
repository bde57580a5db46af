"""One person is one student, and two are never one."""

import io
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lms import made
from lms.made import ADA, BO, TWIN, ZOE, enrol, exported, notebooks, together, work
from support import notebook, save, standings_of

from gradekit.errors import GradekitError
from gradekit.grading.live.lifecycle import settle_class
from gradekit.lms.intake.collect import collect
from gradekit.lms.tables.read_grade_file import read_grade_file
from gradekit.model.times import utc_now
from gradekit.store.site.attempts import Attempts, Upload

EVERYONE = dict.fromkeys((ADA, TWIN, ZOE, BO), "")
SYSTEMS = [
    (made.canvas_files, made.canvas_grades),
    (made.moodle_files, made.moodle_grades),
    (made.blackboard_files, made.blackboard_grades),
    (made.brightspace_files, made.brightspace_grades),
]


def take(course, *parts, name="ps1", **options):
    return collect(course, name, made.download(course, together(*parts)), **options)


def students(course):
    return {id: standing.student.name for id, standing in standings_of(course.root).items()}


def second_assignment(course):
    save(course.source("ps2") / "ps1.ipynb", notebook(made.CELLS))


@pytest.mark.parametrize(
    "content",
    [
        b"id,first_name,last_name\n007,Zo\xc3\xab,Lee\n",
        b'\xef\xbb\xbfStudent ID;Name\r\n\r\n007 ; "Lee, Zo\xc3\xab"\r\n;\r\n',
        b"Physics 101, spring\n\nNo.,SURNAME,Forename,Student Number\n1,Lee,Zo\xeb,007\n",
        'sep=;\nid;name\n="007";Zoë  Lee\nTotal: 1;\n'.encode(),
        "Name\tMatrikelnummer\nZoë Lee\t'007\n".encode("utf-16"),
        "```\nid,name,mark\n007,Zoe\u0308\0 Lee,5\nTotal,,5\n```".encode(),
        "id\tname\n007\tZoë Lee".encode("utf-16-le"),
        "ID,Student\r007,Zoë Lee\rID,Student\r007,Zoë Lee".encode(),
    ],
)
def test_class_lists_as_people_save_them(course, content):
    enrol(course, content)
    assert students(course) == {"007": "Zoë Lee"}


def test_excel_keeps_leading_zeros_held_as_text_or_as_a_format(course):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Class of 2026"], ["ID", "Name"], ["007", "Ada Lee"], [8, "Bo Kim"]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(content)
    enrol(course, content.getvalue(), "class.xlsx")
    assert students(course) == {"007": "Ada Lee", "008": "Bo Kim"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("alee,Ada\nbkim,Bo\n", "no header row"),
        ("id,name\n", "no students"),
        ("id,name\n1,Bo Kim\n2,King, Jr.\n", "line 3: it has 3 cells"),
        ('id,name\n1,"Bo Kim\n2,Ada Lee\n', "line 2: a quotation mark"),
        ("id,name\n1.23457E+11,Bo Kim\n", "line 2: a spreadsheet has rounded"),
        ("id,name\nab,Bo Kim\nAB,Ada Lee\n", "line 3: .* on line 2"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as .xlsx"),
        ("id\n1\n".encode("utf-16")[:-1], "is damaged"),
        (made.zipped({"a": "b"}), "not a readable Excel"),
    ],
)
def test_a_bad_list_is_explained_and_changes_nothing(course, content, cause):
    with pytest.raises(GradekitError, match=rf"list\.csv.*{cause}"):
        enrol(course, content)
    assert students(course) == {}


def test_every_system_names_the_same_students(course):
    enrol(course, made.canvas_grades(EVERYONE))
    before = students(course)
    assert before.keys() == {"alee", "alee2", "zoe_ob", "bkim"}
    shouted = {replace(pupil, login=pupil.login.upper()): "" for pupil in EVERYONE}
    for grades in (made.blackboard_grades, made.brightspace_grades, made.moodle_grades):
        assert enrol(course, grades(shouted)).added == []
    assert students(course) == before


def test_namesakes_from_different_lists_stay_apart(course):
    enrol(course, "id,name,email\n001,Ada Lee,none@example.edu\n003,Bo Kim,none@example.edu\n")
    assert enrol(course, "student number,name\n002,Ada Lee\n").namesakes == ["Ada Lee: 001, 002"]
    with pytest.raises(GradekitError, match="already belongs to 001"):
        enrol(course, "id,name\n004,New Comer\n001,Cy Fox\n")
    assert students(course).keys() == {"001", "002", "003"}


def test_ids_cannot_name_another_folder(course):
    enrol(course, "id,name\n../x,A B\n.,C D\na*b,E F\n")
    assert students(course).keys() == {"_x", "c-d", "a_b"}


def test_an_existing_nbgrader_class_is_not_doubled(course):
    save(course.submitted("ps1", "alee") / "ps1.ipynb", "1")
    save(course.submitted("ps1", "BKim") / "ps1.ipynb", "1")
    enrol(course, made.moodle_grades({ADA: ""}))
    enrol(course, made.canvas_grades({ADA: "", BO: ""}))
    assert students(course) == {"alee": "Ada Lee", "BKim": "Bo Kim"}


def test_moodle_numbers_change_and_namesakes_wait_for_the_worksheet(course):
    second_assignment(course)
    enrol(course, made.moodle_grades(EVERYONE))
    take(course, *(made.moodle_files(pupil, work(pupil.login)) for pupil in EVERYONE))
    files = [made.moodle_files(pupil, work(pupil.login), base=600) for pupil in EVERYONE]
    report = take(course, *files, name="ps2")
    assert report.new == ["bkim", "zoe_ob"]
    assert ["could be by alee or alee2" in line for line in report.unplaced] == [True, True]
    enrol(course, made.moodle_grades(EVERYONE, base=600))
    take(course, *files, name="ps2")
    assert notebooks(course) == notebooks(course, "ps2") == {p.login: p.login for p in EVERYONE}


def test_a_wrong_guess_by_name_is_put_right_with_its_marks(course):
    enrol(course, made.moodle_grades({ADA: ""}, base=400))
    assert take(course, made.moodle_files(TWIN, work("1"))).by_name == ["Ada Lee (502) is alee"]
    made.give_results(course)
    worksheet = made.moodle_grades({ADA: "", TWIN: ""})
    assert exported(course, worksheet)[0] == made.moodle_grades({ADA: "", TWIN: "10.00"})
    assert enrol(course, worksheet).moved == ["ps1: moved from alee to alee2 (Ada Lee)"]
    totals = {student: standing.total for student, standing in standings_of(course.root).items()}
    assert totals == {"alee": None, "alee2": 4}


@pytest.mark.parametrize("site_first", [False, True])
def test_putting_a_guess_right_leaves_a_students_own_attempts_on_the_site(course, site_first):
    enrol(course, made.moodle_grades({ADA: ""}, base=400))
    own, attempts = work("own")["ps1.ipynb"].encode(), Attempts(course, "ps1", "alee")

    def on_the_site():
        attempts.add(Upload("ps1.ipynb", own, {"ps1.ipynb": own}), utc_now(), 1)
        settle_class(course, "ps1")

    steps = [lambda: take(course, made.moodle_files(TWIN, work("twin"))), on_the_site]
    for step in reversed(steps) if site_first else steps:
        step()
    (line,) = enrol(course, made.moodle_grades({ADA: "", TWIN: ""})).moved
    assert ("moved from alee" if site_first else "collect again") in line
    assert len(attempts.all()) == 1
    take(course, made.moodle_files(TWIN, work("twin")))
    settle_class(course, "ps1")
    assert notebooks(course) == {"alee": "own", "alee2": "twin"}


@pytest.mark.parametrize(("files", "grades"), SYSTEMS[:3])
def test_with_no_roster_namesakes_get_their_own_marks(course, files, grades):
    take(course, files(ADA, work("1")), files(TWIN, work("0.5")), files(ZOE, work("0")))
    made.give_results(course)
    expected = grades({ADA: "10.00", TWIN: "5.00", ZOE: "0.00", BO: ""})
    assert exported(course, grades(EVERYONE))[0] == expected
    assert len(enrol(course, grades(EVERYONE)).added) == 1
    assert exported(course, grades(EVERYONE))[0] == expected


def test_brightspace_namesakes_need_a_word_from_the_ta(course):
    files = made.brightspace_files(ADA, work("1")), made.brightspace_files(TWIN, work("0.5"))
    grades = made.brightspace_grades(EVERYONE)
    take(course, *files)
    made.give_results(course)
    content, report = exported(course, grades)
    assert (content, len(report.no_row)) == (grades, 2)
    enrol(course, grades)
    take(course, *files, matches=[("31001", "alee2"), ("31002", "alee")])
    take(course, *files, matches=[("31001", "alee"), ("31002", "00002")])
    assert students(course).keys() == {pupil.login for pupil in EVERYONE}
    expected = made.brightspace_grades({**EVERYONE, ADA: "10.00", TWIN: "5.00"})
    assert exported(course, grades)[0] == expected


def test_a_moodle_groups_work_goes_to_its_members_not_to_its_number(course):
    worksheet = "Identifier,Full name,Status,Group,Grade,Maximum grade\n"
    worksheet += "Participant 7,Ada Lee,,Team B,,10.00\nParticipant 8,Bo Kim,,Team A,,10.00\n"
    enrol(course, worksheet + "Participant 9,Cy Fox,,Team A,,10.00\n")
    older = {"Team B-Ada Lee_7_assignsubmission_file_/ps1.ipynb": "b"}
    take(course, {"Team A_7_assignsubmission_file/ps1.ipynb": "a"})
    take(course, older)
    assert notebooks(course) == {"ada-lee": "b", "bo-kim": "a", "cy-fox": "a"}


def test_a_translated_worksheet_is_read_by_its_cells(tmp_path):
    header = "ID,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Bewertung kann"
    header += " geändert werden,Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),Feedback\n"
    row = 'Teilnehmer/in501,Ada Lee,a@example.edu,Zur Bewertung,"7,00","20,00",Ja,'
    row += '"Montag, 2. März 2026, 13:05",-,\n'
    file = read_grade_file(save(tmp_path / "w.csv", header + row))
    assert file.people[0][1].keys == {"email": "a@example.edu", "moodle": "501"}
    assert (file.columns[0].title, file.columns[0].maximum) == ("Bewertung", "20,00")
    assert file.activity[2].submitted_at == made.ON_TIME


def test_marks_given_anonymously_reach_their_students(course):
    enrol(course, made.canvas_grades({ADA: "", BO: ""}))
    take(course, {"anon_x7Kq2_90001_ps1.ipynb": "1"})
    hidden = "Identifier,Status,Grade,Maximum grade\nParticipant 504,,,10\nParticipant 501,,,10\n"
    enrol(course, hidden)
    take(course, {"Participant_504_assignsubmission_file/ps1.ipynb": "0.5"})
    made.give_results(course)
    take(course, made.canvas_files(ADA, work("1")))
    enrol(course, made.moodle_grades({ADA: "", BO: ""}))
    totals = {student: standing.total for student, standing in standings_of(course.root).items()}
    assert totals == {"alee": 4, "bkim": 2}


SHARES = {ADA: "1", TWIN: "0.5", ZOE: "0.25"}
SOME = st.lists(st.sampled_from(list(SHARES)), min_size=1, unique=True)


@settings(max_examples=12)
@given(st.sampled_from(SYSTEMS), st.lists(st.tuples(st.booleans(), SOME), min_size=1, max_size=4))
def test_no_order_of_lists_and_downloads_gives_a_wrong_mark(tmp_path_factory, system, steps):
    course, (files, grades) = made.new_course(tmp_path_factory.mktemp("course")), system
    for is_list, pupils in steps:
        if is_list:
            enrol(course, grades(dict.fromkeys(pupils, "")))
        else:
            take(course, *(files(pupil, work(SHARES[pupil])) for pupil in pupils))
    made.give_results(course)
    exported(course, grades(EVERYONE))
    file = read_grade_file(course.root / "upload.csv")
    marks = [row[file.columns[-1].index] for row, _ in file.people]
    for mark, right in zip(marks, ["10.00", "5.00", "2.50", ""], strict=True):
        assert mark in ("", right)


def test_a_moodle_number_that_is_anothers_gives_no_work_to_them(course):
    enrol(course, made.moodle_grades({ADA: "", BO: ""}))
    files = made.moodle_files(BO, work("b"), base=497), made.moodle_files(ZOE, work("z"), base=501)
    for _ in range(2):
        assert take(course, *files).unplaced == []
        assert notebooks(course) == {"bkim": "b", "zoe-o-brien-muller": "z"}


def test_a_list_of_names_alone(course):
    for _ in range(2):
        enrol(course, "Name\nAda Lee\nBo Kim\n")
    assert take(course, made.canvas_files(BO, work("1"))).missing == ["ada-lee (Ada Lee)"]
