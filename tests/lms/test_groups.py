"""Groups from each LMS, and what goes back to them."""

import io
import zipfile

import nbformat
import pytest
from lms import made
from lms.made import ADA, BO, MING, ON_TIME, ZOE, notebooks, together, work
from support import save, standings_of

from gradekit.errors import GradekitError
from gradekit.lms.feedback_zip import upload_advice, write_feedback_zip
from gradekit.lms.identity.group_file import import_groups
from gradekit.lms.intake.collect import collect
from gradekit.reports.feedback import write_feedback
from gradekit.store.assignments.source import load_assignment

CLASS = dict.fromkeys((ADA, BO, ZOE, MING), "")
CANVAS_GROUPS = """name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id
"Lee, Ada",4101,00001,alee,A,Group_1,55,
"Kim, Bo",4104,00004,bkim,A,Group_1,55,
"李, 明",4105,00005,mli,A,,,
"""


def take(course, *parts, **options):
    return collect(course, "ps1", made.download(course, together(*parts)), **options)


def groups(course):
    return {s.group.members for s in standings_of(course.root).values() if s.group}


def replies(course):
    made.give_results(course, error="Not run.")  # such a page needs no executed notebook
    write_feedback(course, load_assignment(course, "ps1"))
    if not (path := write_feedback_zip(course, "ps1")):
        return {}
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("group_1_4101_90001_ps1.ipynb", "ps1.ipynb"),
        ("group_1_LATE_4101_90001_ps1.ipynb", "ps1.ipynb"),
        ("group_12_4101_90001_03_a.ipynb", "03_a.ipynb"),
        ("group_1_4101_text.html", "text.html"),
        ("7_4101_90001_ps1.ipynb", "ps1.ipynb"),
        ("leeada_4101_90001_4104_ps1.ipynb", "4104_ps1.ipynb"),
        ("leeada_4101_90001_1234567_ps1.ipynb", "1234567_ps1.ipynb"),
    ],
)
def test_digits_in_a_canvas_name_are_not_an_id(course, listed, name, file):
    if listed:
        made.enrol(course, made.canvas_grades(CLASS))
    [student] = take(course, {name: "1"}).new
    assert list(made.collected(course)[student]) == [file]
    made.give_results(course)
    assert len(made.exported(course, made.canvas_grades({ADA: ""}))[1].no_row) == 0


def test_a_canvas_groups_mark_reaches_every_member(course):
    made.enrol(course, made.canvas_grades(CLASS))
    sent = {"group_1_4101_90001_ps1.ipynb": "0.5"}, made.canvas_files(MING, work("1"))
    assert "if that is a group" in take(course, *sent).notes[0]
    assert b"Ada Lee" not in replies(course)["group1_4101_90001_feedback.ipynb"]

    report = take(course, *sent, roster=save(course.root / "groups.csv", CANVAS_GROUPS))
    assert (report.groups, report.notes) == (["Group_1: alee, bkim"], [])
    pages = replies(course)
    assert pages.keys() == {"group1_4101_90001_feedback.ipynb", "李明_4105_90005_feedback.ipynb"}
    assert b"Ada Lee" not in pages["group1_4101_90001_feedback.ipynb"]
    made.give_results(course)
    expected = made.canvas_grades({**CLASS, ADA: "5.00", BO: "5.00", MING: "10.00"})
    assert made.exported(course, made.canvas_grades(CLASS))[0] == expected


def test_a_class_lists_groups_do_not_apply_to_individual_work(course):
    made.enrol(course, CANVAS_GROUPS)
    take(course, made.canvas_files(ADA, work("1")), made.canvas_files(BO, work("0")))
    assert groups(course) == set()


def test_canvas_members_who_share_an_attachment_are_a_group(course):
    made.enrol(course, made.canvas_grades(CLASS))
    take(course, {"leeada_4101_90001_ps1.ipynb": "1", "kimbo_4104_90001_ps1.ipynb": "1"})
    [page] = replies(course).values()
    assert groups(course) == {("alee", "bkim")}
    assert b"Ada Lee" not in page


def test_canvas_gets_back_the_kind_of_file_that_it_will_name(course):
    made.enrol(course, made.canvas_grades(CLASS))
    sent = {ADA: work("1"), BO: {"a.zip": made.zipped(work("1"))}}
    sent |= {ZOE: {"ps1.py": "x = 1"}, MING: {"ps1.pdf": ""}}
    take(course, *(made.canvas_files(*pair) for pair in sent.items()))
    pages = {name.rpartition(".")[2]: content for name, content in replies(course).items()}
    notebook = nbformat.reads(pages.pop("ipynb").decode(), 4)
    nbformat.validate(notebook)
    assert "Ada Lee" in notebook.cells[0].outputs[0].data["text/html"]
    assert b"Bo Kim" in zipfile.ZipFile(io.BytesIO(pages.pop("zip"))).read("ps1-feedback.html")
    assert all(line.startswith(b"# ") for line in pages.pop("py").splitlines())
    assert not pages
    assert upload_advice(course, "ps1")[0].endswith("another way: mli")


@pytest.mark.parametrize(
    "start",
    [
        "Ada Lee - Mar 2, 2026 105 PM - ",
        "Lee, Ada - Mar 2, 2026 1:05 PM/",
        "alee Ada Lee - March 2, 2026 1305/",
        "alee - Ada Lee - 2 March, 2026 105 PM - ",
        "00001 - Ada Lee- 2 Mar 2026 1_05 PM - ",
        "00001 Ada Lee - 2026-03-02 1305 - ",
        "00001_Ada_Lee_Mar 2, 2026 105 PM_",
        "Ada Lee (00001) - 2 mars 2026 13 h 05/",
        "alee@example.edu - Ada Lee - 2 de marzo de 2026 1305/",
    ],
)
def test_the_forms_of_a_brightspace_name(course, start):
    made.enrol(course, made.brightspace_grades(CLASS))
    report = take(course, {f"31001-7200 - {start}a - 2026 b.ipynb": "1"})
    stamp = "2026-03-02 13:05:00.000000 UTC"
    assert made.collected(course) == {"alee": {"a - 2026 b.ipynb": "1", "timestamp.txt": stamp}}
    assert report.notes == []


def test_a_brightspace_group(course):
    made.enrol(course, made.brightspace_grades(CLASS))
    sent = {"88-7200 - Team 1 - Ada Lee - Mar 2, 2026 105 PM/ps1.ipynb": "1"}
    assert "if that is a group" in take(course, sent).notes[0]
    assert replies(course) == {}
    take(
        course, sent, roster=save(course.root / "g.csv", "username,team\nalee,Team 1\nbkim,Team 1")
    )
    [page] = replies(course).values()
    assert (groups(course), b"Ada Lee" in page) == ({("alee", "bkim")}, False)


def test_a_gradescope_group_lasts_while_the_export_shows_it(course):
    take(course, made.gradescope_export([([ADA, BO], work("1"), ON_TIME)]))
    assert groups(course) == {("00001", "00004")}
    later = ON_TIME.replace(hour=20)
    take(course, made.gradescope_export([([ADA], work("1"), ON_TIME), ([BO], work("0"), later)]))
    assert (groups(course), notebooks(course)) == (set(), {"00001": "1", "00004": "0"})


def test_a_folder_may_be_named_after_a_group_from_a_file(course):
    made.enrol(course, made.canvas_grades(CLASS))
    rows = "Group;Student\nRed team;ALEE\nRed team;Bo Kim\nBlue;00003\nBlue;mli\n"
    assert import_groups(course, "ps1", save(course.root / "g.csv", rows)) == []
    report = take(course, {"red-team/ps1.ipynb": "1", "mli/ps1.ipynb": "0.5"})
    assert (report.missing, report.unplaced) == ([], [])
    made.give_results(course)
    totals = {student: standing.total for student, standing in standings_of(course.root).items()}
    assert totals == {"alee": 4, "bkim": 4, "mli": 2, "zoe_ob": 2}


def test_a_file_of_groups_may_be_laid_out_in_several_ways(course):
    made.enrol(course, made.canvas_grades(CLASS))
    for rows in (
        "student_id,group_id\nalee,1\nbkim,1\n",
        "Name,Project team\nAda Lee,Red\nBo Kim,red \n",
        "Our teams\n\nTeam;Topic;Member 1;Member 2;Member 3\nRed;Mars;alee;Kim, Bo;\n",
        'group,members\nRed,"alee, bkim"\n',
        'group,members\nRed,"Lee, Ada; Kim, Bo"\n',
        "group,members\nRed,alee,bkim\n",
    ):
        assert import_groups(course, "ps1", save(course.root / "g.csv", rows)) == []
        assert standings_of(course.root)["alee"].group.members == ("alee", "bkim"), rows


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("group,student\nA,alee\nA,nobody\n", "line 3: There is no student 'nobody'"),
        ("team,id\nA,alee\nB,00001\n", "line 3: alee is in both"),
        ("alee,Red\nbkim,Red\n", "such as: group,student"),
        ("id\nalee\n", "puts nobody in a group"),
    ],
)
def test_a_bad_file_of_groups_changes_nothing(course, rows, cause):
    made.enrol(course, made.canvas_grades(CLASS))
    with pytest.raises(GradekitError, match=cause):
        import_groups(course, "ps1", save(course.root / "g.csv", rows))
    assert groups(course) == set()
