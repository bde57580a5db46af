"""The files in moodle/ were downloaded from Moodle 4.4, in a course of simulated students."""

import json
import zipfile
from pathlib import Path

import pytest
from lms import made
from support import save, standings_of

from gradekit.grading.batch import Options, grade_class
from gradekit.lms.feedback_zip import upload_advice, write_feedback_zip
from gradekit.lms.identity.roster import import_roster
from gradekit.lms.intake.collect import collect
from gradekit.lms.tables.read_grade_file import read_grade_file
from gradekit.reports.feedback import write_feedback
from gradekit.store.assignments.source import load_assignment
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.adjustments import set_adjustment
from gradekit.store.totals.granted import Scope

FILES = Path(__file__).with_name("moodle")


def take(course, name):
    return collect(course, "ps1", FILES / f"{name}.zip", roster=FILES / f"{name}.csv")


def marks(course, name):
    made.exported(course, (FILES / f"{name}.csv").read_bytes())
    file = read_grade_file(course.root / "upload.csv")
    return [row[file.columns[0].index] for row, _ in file.people]


def feedback(course):
    write_feedback(course, load_assignment(course, "ps1"))
    with zipfile.ZipFile(write_feedback_zip(course, "ps1")) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_individual_work_from_download_to_upload(course):
    assert take(course, "individual").new == ["alee", "alee2", "mli", "zoe_ob"]
    grade_class(course, "ps1", Options(jobs=1))
    assert marks(course, "individual") == ["10.00", "7.50", "0.00", "", "10.00", "", ""]
    assert "Zoë OBrien-Müller_2_assignsubmission_file_/ps1-feedback.html" in feedback(course)
    assert "worksheet first" in upload_advice(course, "ps1")[0]

    _, report = made.exported(course, (FILES / "individual-after-upload.csv").read_bytes())
    assert (report.filled, report.already_there, report.notes) == (4, 4, [])
    _, report = made.exported(course, (FILES / "individual.csv").read_bytes())
    assert "worksheet first" in report.notes[0]


def test_a_zero_gets_past_a_grade_that_was_saved_blank(course):
    import_roster(course, FILES / "saved-blank.csv")
    save(course.submitted("ps1", "bkim") / "ps1.ipynb", "0")
    made.give_results(course)
    assert marks(course, "saved-blank")[3] == "0.000001"


def test_a_groups_work_reaches_every_member_and_its_page_is_nobodys_own(course):
    report = take(course, "groups")
    assert (len(report.new), report.unplaced, len(report.groups)) == (7, [], 3)
    grade_class(course, "ps1", Options(jobs=1))
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        for student in ("alee", "zoe_ob"):
            set_adjustment(course, db, "ps1", student, -1, "Absent.", "A marker", Scope.MEMBER)
    assert marks(course, "groups") == ["7.50", "0.00", "7.50", "0.00", "0.00", "7.50", "7.50"]

    pages = feedback(course)
    assert sorted(name.partition("_assign")[0] for name in pages) == ["Ramp;D Ohms _1", "group 1_2"]
    for personal in ("Ada Lee", "alee", "Zoë", "zoe_ob", "Bo Kim", "bkim", "Absent"):
        assert personal not in "".join(pages.values())
    assert upload_advice(course, "ps1")[1].endswith("cfox, dray")  # the default group


def test_a_groups_number_is_not_taken_for_a_hidden_participants(course):
    numbers = {b"Participant 26": b"Participant 2", b"Participant 28": b"Participant 1"}
    worksheet = (FILES / "anonymous-groups.csv").read_bytes()
    for old, new in numbers.items():
        worksheet = worksheet.replace(old, new)
    made.enrol(course, worksheet)
    collect(course, "ps1", FILES / "anonymous-groups.zip")
    right = [s for s, sent in made.notebooks(course).items() if "x = 1" in json.dumps(sent)]
    assert (right, len(made.notebooks(course))) == (["participant-2", "participant-25"], 5)


@pytest.mark.parametrize("listed", [True, False])
def test_groups_collected_before_their_worksheet_do_not_stay_as_students(course, listed):
    if listed:
        import_roster(course, FILES / "individual.csv")
    [default_group] = collect(course, "ps1", FILES / "groups.zip").unplaced
    assert "worksheet" in default_group
    take(course, "groups")
    assert len(standings_of(course.root)) == len(made.notebooks(course)) == 7
