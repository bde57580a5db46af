import stat
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lms import made
from lms.made import ADA, BO, MING, ON_TIME, ZOE, collected, notebooks, together, work, zipped
from support import save, standings_of

from gradekit.errors import GradekitError
from gradekit.lms.intake.collect import collect
from gradekit.lms.intake.download import Entry
from gradekit.lms.intake.upload import unpack
from gradekit.lms.schedule import change_deadline
from gradekit.model.times import read_time
from gradekit.store.files import write_folder

LATER = ON_TIME + timedelta(days=1)


def take(course, *parts, **options):
    return collect(course, "ps1", made.download(course, together(*parts)), **options)


def set_aside(course):
    return sorted(path.read_text() for path in course.state.glob("attempts/ps1/*/*/ps1.*"))


@pytest.mark.parametrize(
    ("name", "lms", "student", "file"),
    [
        ("leeada_LATE_41_92_ps1-1.ipynb", "Canvas", "leeada", "ps1.ipynb"),
        ("lee_ada_41_92_2026_3_a.ipynb", "Canvas", "lee-ada", "2026_3_a.ipynb"),
        ("LATE_anon_x7Kq2_93_ps1.ipynb", "Canvas", "participant-anon_x7Kq2", "ps1.ipynb"),
        ("leeada_41_text.html", "Canvas", "leeada", "text.html"),
        ("submissions/李明_41_92_作业.ipynb", "Canvas", "李明", "作业.ipynb"),
        ("Ada Lee_5_assignsubmission_file_/a/ps1.ipynb", "Moodle", "ada-lee", "ps1.ipynb"),
        ("Ada Lee_5_assignsubmission_file_my_ps1.ipynb", "Moodle", "ada-lee", "my_ps1.ipynb"),
        ("Participant_5_assignsubmission_file/a.py", "Moodle", "participant-5", "a.py"),
        ("hw_1_2026_attempt_2026-03-02-21-05-09_a.ipynb", "Blackboard", "2026", "a.ipynb"),
        (
            "3-7 - Ada Lee - Mar 2, 2026 905 PM - a - b.ipynb",
            "Brightspace",
            "ada-lee",
            "a - b.ipynb",
        ),
        ("3-7 - Ada Lee - 2 mars 2026 2105/a.ipynb", "Brightspace", "ada-lee", "a.ipynb"),
        ("alee/ps1.ipynb", "folder", "alee", "ps1.ipynb"),
        ("alee\\ps1.ipynb", "folder", "alee", "ps1.ipynb"),
        ("submitted/alee/ps1/ps1.ipynb", "folder", "alee", "ps1.ipynb"),
        ("Copy of PS1_007 (1).ipynb", "folder", "007", "Copy of PS1_007 (1).ipynb"),
    ],
)
def test_each_layout_is_recognised(course, name, lms, student, file):
    report = take(course, {name: "1", "__MACOSX/._x": "", ".DS_Store": ""})
    assert (report.lms, report.unplaced) == (lms, [])
    assert {s: files.keys() - {"timestamp.txt"} for s, files in collected(course).items()} == {
        student: {file}
    }


def test_a_download_may_be_unzipped_or_zipped_again(course, tmp_path):
    files = together(made.moodle_files(ADA, work("a")), made.moodle_files(ZOE, work("z")))
    assert take(course, {"inner.zip": zipped(files)}).new == ["ada-lee", "zoe-o-brien-muller"]
    for name, content in files.items():
        save(tmp_path / "unzipped" / "week 1" / name, content)
    assert len(collect(course, "ps1", tmp_path / "unzipped").unchanged) == 2


def test_names_in_utf8_that_the_zip_does_not_declare(course):
    content = zipped({"ZoXX/ps1.ipynb": "1"}).replace(b"XX", "ë".encode())
    assert collect(course, "ps1", save(course.root / "mac.zip", content)).new == ["Zoë"]


def test_names_that_only_look_like_canvas_do_not_merge_students(course):
    take(course, {"alee_2026_03_a.ipynb": "a", "bkim_2026_03_a.ipynb": "b"})
    assert [len(files) for files in collected(course).values()] == [1, 1]


def test_a_file_name_cannot_pass_for_another_student(course):
    forged = {"x_bkim_attempt_2026-03-02-21-05-09_a.ipynb": "forged"}
    take(course, made.canvas_files(ADA, forged), made.canvas_files(BO, work("b")))
    assert notebooks(course) == {"leeada": None, "kimbo": "b"}


def test_a_plain_folder_is_matched_to_the_class_list(course):
    made.enrol(course, "id,name\nalee,Ada Lee\nbkim,Bo Kim\n007,Cy Fox\nbob,Bob Ray\n")
    files = {"ALEE/ps1.ipynb": "a", "Kim, Bo - ps1.ipynb": "b", "007_Cy_Fox.ipynb": "c"}
    strays = {"bob_smith.ipynb": "?", "ps1.ipynb": "?", "notes/todo.txt": "?"}
    report = take(course, files, strays)
    assert report.new == ["007", "alee", "bkim"]
    assert {line.partition(":")[0] for line in report.unplaced} == strays.keys()
    assert take(course, files, strays, matches=[("bob_smith", "Bob Ray")]).new == ["bob"]


@pytest.mark.parametrize("files", [made.blackboard_files, made.brightspace_files])
def test_one_whole_attempt_counts_and_the_others_are_kept(course, files):
    attempts = files(ADA, {**work("first"), "helper.py": ""}), files(ADA, work("second"), LATER)
    change_deadline(course, "ps1", "2026-03-02")
    assert "earlier attempt was on time" in take(course, *attempts).notes[0]
    [counted] = collected(course).values()
    assert counted == {"ps1.ipynb": "second", "timestamp.txt": "2026-03-03 13:05:00.000000 UTC"}
    assert set_aside(course) == ["first"]
    take(course, *attempts, before_due=True)
    assert list(notebooks(course).values()) == ["first"]
    assert set_aside(course) == ["first", "second"]


@pytest.mark.parametrize("at_once", [True, False])
def test_a_pdf_sent_afterwards_does_not_displace_the_notebook(course, at_once):
    first = made.brightspace_files(ADA, work("1"))
    take(course, made.brightspace_files(BO, work("1")) if at_once else first)
    report = take(course, first, made.brightspace_files(ADA, {"ps1.pdf": "pdf"}, LATER))
    assert (notebooks(course)["ada-lee"], set_aside(course)) == ("1", ["pdf"])
    assert "no notebook" in report.notes[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (made.canvas_files(ADA, work("old")), made.canvas_files(ADA, work("new"), ON_TIME, 95_000)),
        (made.moodle_files(ADA, work("old")), made.moodle_files(ADA, work("new"))),
        (made.blackboard_files(ADA, work("old")), made.blackboard_files(ADA, work("new"), LATER)),
    ],
)
def test_running_again_keeps_repairs_and_never_goes_back(course, old, new):
    [student] = take(course, old).new
    save(course.submitted("ps1", student) / "ps1.ipynb", "repaired")
    assert take(course, old).unchanged == [student]
    assert notebooks(course) == {student: "repaired"}
    assert take(course, new).updated == [student]
    assert "older" in take(course, old).notes[0]
    assert (notebooks(course), set_aside(course)) == ({student: "new"}, ["repaired"])
    take(course, old, force=True)
    assert (notebooks(course), set_aside(course)) == ({student: "old"}, ["new", "repaired"])


def test_an_interrupted_run_is_finished_by_the_next(course):
    def interrupt(done, total):
        raise KeyboardInterrupt

    files = made.canvas_files(ADA, work("a"), LATER), made.canvas_files(BO, work("b"), LATER)
    with pytest.raises(KeyboardInterrupt):
        take(course, *files, progress=interrupt)
    report = take(course, *files)
    assert (report.unchanged, report.new, len(report.late)) == (["kimbo"], ["leeada"], 2)


def test_zips_within_are_opened_unless_they_hold_data(course):
    inner = zipped({"w/ps1.ipynb": "1", "w/data.zip": zipped({"a.csv": ""}), "w/lib/a.py": ""})
    outer = zipped({"in.zip": inner, ".ipynb_checkpoints/ps1-checkpoint.ipynb": "0"})
    two = {**work("loose"), "old.zip": zipped(work("zipped"))}
    take(course, made.moodle_files(ADA, {"out.zip": outer}), made.moodle_files(BO, two))
    assert collected(course)["ada-lee"].keys() == {"ps1.ipynb", "data.zip", "lib/a.py"}
    assert collected(course)["bo-kim"] == {"ps1.ipynb": "loose", "old/ps1.ipynb": "zipped"}


@pytest.mark.parametrize("forged", ["timestamp.txt", "Timestamp.TXT", "timestamp.txt/a"])
def test_a_students_own_timestamp_is_not_trusted(strict_course, forged):
    change_deadline(strict_course, "ps1", "2026-03-02")
    inner = zipped({"ps1/ps1.ipynb": "1", f"ps1/{forged}": "2020-01-01 00:00:00 UTC"})
    report = take(strict_course, made.canvas_files(ADA, {"a.zip": inner}, LATER))
    assert "not trusted" in report.notes[0]
    assert not (strict_course.submitted("ps1", "leeada") / forged).exists()
    made.give_results(strict_course)
    standing = standings_of(strict_course.root)["leeada"]
    assert (standing.submitted_at, standing.lateness.marked_late, standing.total) == (None, True, 4)


def test_paths_that_leave_and_links_are_refused_by_name(course, tmp_path):
    link = zipfile.ZipInfo("link.ipynb")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    inner = zipped({**work("1"), "../../up.txt": "", "/root.txt": "", "..\\win.txt": "", link: "x"})
    report = take(course, made.canvas_files(ADA, {"a.zip": inner, "..": ""}))
    assert collected(course) == {"leeada": work("1")}
    assert len(report.unplaced) == 5

    save(tmp_path / "class" / "bo" / "ps1.ipynb", "1")
    (tmp_path / "class" / "bo" / "answers.ipynb").symlink_to(course.source("ps1") / "ps1.ipynb")
    (tmp_path / "class" / "cy").symlink_to(course.source("ps1"))
    report = collect(course, "ps1", tmp_path / "class")
    assert collected(course) == {"leeada": work("1"), "bo": work("1")}
    assert ["link" in line for line in report.unplaced] == [True, True]


def test_an_oversized_or_damaged_attempt_does_not_stop_the_rest(tmp_path):
    course = made.new_course(tmp_path, "c.GradeKit.submission_mb = 1")
    bomb = {"a.zip": zipped({**work("1"), "zeros": bytes(2_000_000)})}
    files = {"ada/a.zip": bomb["a.zip"], "bo/ps1.ipynb": "1", "cy/ps1.ipynb": "2"}
    content = bytearray(zipped(files))
    content[content.index(b"cy/ps1.ipynb") + len("cy/ps1.ipynb")] ^= 0xFF
    report = collect(course, "ps1", save(tmp_path / "d.zip", bytes(content)))
    assert report.new == ["bo"]
    assert "more than 1 MB" in report.unplaced[0]
    assert "cy/ps1.ipynb is damaged" in report.unplaced[1]


def test_what_is_not_a_download_is_explained(course):
    with pytest.raises(GradekitError, match=r"cut\.zip is not a zip"):
        collect(course, "ps1", save(course.root / "cut.zip", zipped(work("1"))[:-30]))
    with pytest.raises(GradekitError, match="own submissions"):
        collect(course, "ps1", course.root)


def test_gradescope_groups_and_submissions_by_nobody(course):
    export = made.gradescope_export([([ADA, MING], work("1"), ON_TIME), ([], work("?"), ON_TIME)])
    report = take(course, export)
    assert notebooks(course) == {"00001": "1", "00005": "1"}
    assert collected(course)["00005"]["timestamp.txt"] == "2026-03-02 13:05:00.123456 UTC"
    assert "submission_1/ps1.ipynb" in report.unplaced[0]


def test_blackboard_receipts_give_the_zone_and_the_real_names(course):
    take(course, made.blackboard_files(ZOE, {"my ps1.ipynb": "1"}, zone="EST"))
    stamp = "2026-03-02 18:05:00.000000 UTC"
    assert collected(course) == {"zoe_ob": {"my ps1.ipynb": "1", "timestamp.txt": stamp}}


@pytest.mark.parametrize(
    "text",
    [
        "Monday, 2 November 2026, 9:05 PM",
        "Nov 2, 2026 9:05\u202fp.m.",
        "Montag, 2. November 2026, 21:05",
        "lundi 2 novembre 2026, 21:05",
        "mar., 2 de noviembre de 2026, 21:05",
        "poniedziałek, 2 listopada 2026, 21:05",
        "2026年 11月 2日(月曜日) 21:05",
    ],
)
def test_printed_dates(text):
    assert read_time(text, UTC) == datetime(2026, 11, 2, 21, 5)


PARTS = st.sampled_from(["a", "A", "a (2)", "é", "timestamp.txt", "b.ipynb", "x" * 300])


@given(st.lists(st.lists(PARTS, min_size=1, max_size=3).map("/".join), min_size=1, max_size=8))
def test_every_file_survives_whatever_the_names(tmp_path_factory, names):
    entries = [Entry(n, n, 1, lambda i=i: bytes([i])) for i, n in enumerate(names)]
    upload = unpack(entries, 1)
    assert len(set(upload.files.values())) + len(upload.refused) == len(names)
    assert len({name.lower() for name in upload.files}) == len(upload.files)
    folder = tmp_path_factory.mktemp("upload") / "ps1"
    write_folder(folder, upload.files)
    assert not (folder / "timestamp.txt").exists()


def test_another_assignments_download_is_refused(course):
    save(course.source("ps2") / "ps2.ipynb", (course.source("ps1") / "ps1.ipynb").read_bytes())
    path = made.download(course, together(*(made.canvas_files(p, work("1")) for p in (ADA, BO))))
    with pytest.raises(GradekitError, match="notebook of ps1, not of ps2"):
        collect(course, "ps2", path)
    assert not collected(course, "ps2")
    assert len(collect(course, "ps2", path, force=True).new) == 2
