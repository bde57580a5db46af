"""Receipts, refusals, and which attempt counts. Nothing here runs a notebook."""

import hashlib
import io
import zipfile
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from course_site import FOOLS_VISIBLE, RIGHT, WRONG, Classroom
from hypothesis import given
from hypothesis import strategies as st
from support import save, standings_of

from gradekit import api
from gradekit.grading.live.counting import counted_attempt, settle_now
from gradekit.grading.live.fair_queue import FairQueue, Work
from gradekit.model.settings import GradeKit
from gradekit.model.times import utc_now
from gradekit.store.site.attempts import Score, Upload
from gradekit.store.site.offers import Offer, PersonalOffer, change_offer
from gradekit.store.totals.deadlines import set_deadline
from gradekit.store.totals.timestamps import time_in_folder
from gradekit.web.site.students import ARRIVED

DUE = datetime(2026, 3, 2, 17)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def at(hours_late):
    return {"environ_overrides": {ARRIVED: DUE + timedelta(hours=hours_late)}}


def test_a_receipt_means_that_the_command_line_has_the_file(tmp_path):
    room = Classroom(tmp_path)
    first, second = room.notebook(WRONG), room.notebook(RIGHT)
    room.hand_in("ada", first, **at(-2))
    receipt = room.hand_in("ada", second, **at(-1)).json
    assert receipt["sha256"] == hashlib.sha256(second).hexdigest()
    assert (receipt["attempt"], receipt["received"]) == (2, "2026-03-02T16:00:00+00:00")
    assert room.counted("ada") == second
    assert time_in_folder(tmp_path / "submitted/ada/ps1") == datetime(2026, 3, 2, 16)
    assert standings_of(tmp_path)["ada"].state == "not graded"
    assert room.signed_in("ada").get("/assignments/ps1/attempts/1/file").data == first


def test_closing_names_the_students_whose_extension_it_cuts_short(tmp_path):
    room = Classroom(tmp_path)
    set_deadline(room.course, "ps1", utc_now() - timedelta(days=2))
    for student, length in (("ada", "+1 day"), ("ben", "+3 days")):
        api.extend(room.course, "ps1", student, length)
    assert api.close_assignment(room.course, "ps1") == (0, ["ben"])
    assert room.hand_in("ben", RIGHT).status_code == 403


def test_later_work_from_elsewhere_stays_though_its_time_is_in_the_courses_zone(tmp_path):
    room = Classroom(tmp_path, 'c.GradeKit.timezone = "Asia/Kolkata"')
    save(tmp_path / "submitted/ada/ps1/ps1.ipynb", "later")
    save(tmp_path / "submitted/ada/ps1/timestamp.txt", "2026-03-03 12:00 IST")
    assert room.hand_in("ada", RIGHT, **at(-1)).status_code == 200
    assert room.counted("ada") == b"later"


def test_a_receipt_does_not_wait_for_a_command_that_is_writing(tmp_path):
    room = Classroom(tmp_path)
    with room.gradebook.writing():
        assert room.hand_in("ada", RIGHT).status_code == 200


def test_a_zip_is_unpacked_and_cannot_set_its_own_time(tmp_path):
    room = Classroom(tmp_path)
    work = room.notebook(RIGHT)
    archive = zipped({"ps1/ps1.ipynb": work, "ps1/timestamp.txt": "2001-01-01", "ps1/a/b.py": ""})
    room.hand_in("ada", archive, "work.zip", **at(1))
    assert room.counted("ada") == work and (tmp_path / "submitted/ada/ps1/a/b.py").exists()
    assert time_in_folder(tmp_path / "submitted/ada/ps1") == DUE + timedelta(hours=1)
    assert room.signed_in("ada").get("/assignments/ps1/attempts/1/file").data == archive


def test_odd_file_names_stay_in_the_students_folder_and_stay_text(tmp_path):
    room = Classroom(tmp_path)
    names = ["../../ben/x.ipynb", "C:\\my\\ps1.IPYNB", "<b>é (1).ipynb", "é" * 300 + ".ipynb"]
    for number, name in enumerate(names, 1):
        assert room.hand_in("ada", b"{}", name).status_code == 200
        client = room.signed_in("ada")
        assert client.get(f"/assignments/ps1/attempts/{number}/file").data == b"{}"
        assert "<b>é" not in client.get("/assignments/ps1").text
    assert [path.name for path in (tmp_path / "submitted").iterdir()] == ["ada"]
    assert "<i>" not in room.signed_in("cai").get("/").text


def test_each_refusal_says_why_and_stores_nothing(tmp_path):
    room = Classroom(tmp_path, "c.GradeKit.submission_mb = 1")
    for content, name, status, cause in (
        (b"", "ps1.ipynb", 400, "is empty"),
        (b"%PDF", "ps1.pdf", 400, "not a notebook"),
        (b"x", "..", 400, "not a notebook"),
        (b"PK", "work.zip", 400, "readable zip"),
        (zipped({"ps1.ipynb": " " * 2_000_000}), "work.zip", 400, "more than 1 MB"),
        (zipped({"ps1.ipynb": "{}", "../x": ""}), "work.zip", 400, "leaves the folder"),
        (b" " * 1_000_001, "ps1.ipynb", 413, "limit of 1 MB"),
        (b" " * 2_000_000, "ps1.ipynb", 413, "limit of 1 MB"),
        (b"{}", "", 400, "No file came"),
    ):
        answer = room.hand_in("ada", content, name)
        assert (answer.status_code, cause in answer.json["error"]) == (status, True), answer.text
    files = [(io.BytesIO(b"{}"), f"{number}.ipynb") for number in range(2)]
    page = room.signed_in("ada").send("/assignments/ps1", file=files)
    assert page.status_code == 400 and "Nothing was handed in. Several files" in page.text
    change_offer(room.gradebook, "ps1", is_open=False)
    assert "is closed" in room.hand_in("ada", RIGHT).json["error"]
    assert room.signed_in("ada").get("/assignments/ps1/release.zip").status_code == 403
    assert not room.attempts("ada").all() and not (tmp_path / "submitted").exists()


@pytest.mark.parametrize(
    "config, terms, status, cause",
    [
        ("c.GradeKitSite.uploads_per_minute = 2", {}, 429, "at most 2 times a minute"),
        ("c.GradeKitSite.stored_mb = 1", {}, 403, "1 MB"),
        ("", {"attempt_limit": 2}, 403, "no attempts left"),
    ],
)
def test_limits_on_attempts_are_each_students_own(tmp_path, config, terms, status, cause):
    room = Classroom(tmp_path, config, **terms)
    answers = [room.hand_in("ada", b" " * 600_000) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, status]
    assert cause in answers[2].json["error"]
    assert ("Retry-After" in answers[2].headers) == (status == 429)
    assert room.hand_in("ben", RIGHT).status_code == 200


def test_the_same_work_sent_again_late_is_on_time(tmp_path):
    room = Classroom(tmp_path, 'c.GradeKit.late_policy = "percent"')
    set_deadline(room.course, "ps1", DUE)
    room.hand_in("ada", RIGHT, **at(-1))
    room.hand_in("ada", room.notebook(RIGHT) + b"\n", **at(1))
    assert not standings_of(tmp_path)["ada"].lateness.late_by
    room.hand_in("ada", WRONG, **at(2))
    assert standings_of(tmp_path)["ada"].lateness.late_by == timedelta(hours=2)


@pytest.mark.parametrize("free_days, counts", [(0, RIGHT), (1, WRONG)])
def test_an_attempt_too_late_to_earn_anything_replaces_nothing(tmp_path, free_days, counts):
    config = f'c.GradeKit.late_policy = "zero"\nc.GradeKit.free_late_days = {free_days}'
    room = Classroom(tmp_path, config)
    set_deadline(room.course, "ps1", DUE)
    room.hand_in("ada", RIGHT, **at(-1))
    room.hand_in("ada", WRONG, **at(1))
    assert room.counted("ada") == room.notebook(counts)
    assert ("You used 1 on ps1" in room.signed_in("ada").get("/").text) == bool(free_days)


def test_a_members_hopelessly_late_attempt_replaces_none_of_the_groups(tmp_path):
    room = Classroom(tmp_path, 'c.GradeKit.late_policy = "zero"')
    api.groups(room.course, "ps1", save(tmp_path / "g.csv", "group,student\nRed,ada\nRed,ben\n"))
    set_deadline(room.course, "ps1", DUE)
    for student, work, hours in (("ada", WRONG, -2), ("ben", RIGHT, -1), ("ada", FOOLS_VISIBLE, 1)):
        assert room.hand_in(student, work, **at(hours)).status_code == 200
    ada = standings_of(tmp_path)["ada"]
    assert (ada.submitter, ada.flags, ada.lateness.late_by) == ("ben", [], timedelta(0))
    assert room.counted("ben") == room.notebook(RIGHT)


def test_work_from_elsewhere_and_repairs_by_staff_are_never_lost(tmp_path):
    room, folder = Classroom(tmp_path), tmp_path / "submitted/ada/ps1"
    save(folder / "ps1.ipynb", "from the LMS")
    room.hand_in("ada", WRONG)
    save(folder / "ps1.ipynb", "repaired")
    settle_now(room.gradebook, Offer("ps1"), room.attempts("ada"))
    assert room.counted("ada") == b"repaired"
    room.hand_in("ada", FOOLS_VISIBLE)
    room.hand_in("ada", RIGHT)
    kept = room.attempts("ada").folder.glob("replaced-*/ps1.ipynb")
    assert sorted(path.read_text() for path in kept) == ["from the LMS", "repaired"]


def test_an_attempt_that_was_stored_but_not_placed_is_placed_later(tmp_path):
    room = Classroom(tmp_path)
    room.hand_in("ada", WRONG)
    with room.attempts("ada").locked():
        room.attempts("ada").add(Upload("ps1.ipynb", b"{}", {"ps1.ipynb": b"{}"}), utc_now(), 2)
    settle_now(room.gradebook, Offer("ps1"), room.attempts("ada"))
    assert room.counted("ada") == b"{}"


def test_staff_can_choose_the_attempt_until_another_comes(tmp_path):
    room = Classroom(tmp_path)
    for work in (RIGHT, WRONG):
        room.hand_in("ada", work)
    room.signed_in("Ines").send("/staff/assignments/ps1/students/ada/attempts/1")
    settle_now(room.gradebook, Offer("ps1"), room.attempts("ada"))
    assert room.counted("ada") == room.notebook(RIGHT)
    room.hand_in("ada", FOOLS_VISIBLE)
    assert room.counted("ada") == room.notebook(FOOLS_VISIBLE)


def test_the_site_follows_a_source_that_is_written_in_text(tmp_path):
    room = Classroom(tmp_path)
    (text,) = api.to_text(room.course, "ps1")
    before = room.site.sources.current("ps1")
    text.write_text(text.read_text().replace("two doubled", "2 doubled"))
    assert room.site.sources.current("ps1").edition != before.edition


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-50, 300)), min_size=1, max_size=6))
def test_no_attempt_earns_more_than_the_best(made):
    settings = GradeKit(late_policy="percent")
    terms = PersonalOffer(Offer("ps1", best_counts=True), "ada", DUE, False, True, 0)
    attempts = [
        SimpleNamespace(
            number=number,
            work=number,
            is_unreadable=False,
            received=DUE + timedelta(hours=hours),
            score=lambda marks=marks: Score("", marks),
        )
        for number, (marks, hours) in enumerate(made)
    ]

    def earns(attempt):
        total = attempt.score().total
        return total - terms.lateness(attempt.received).penalty(settings, total)

    best = counted_attempt(attempts, terms, settings)
    assert earns(best) == pytest.approx(max(map(earns, attempts)))


@given(st.lists(st.sampled_from("abcd"), min_size=1, max_size=20))
def test_students_take_turns_with_their_newest_attempt_first(senders):
    queue = FairQueue()
    for number, student in enumerate(senders):
        queue.put(Work(student, "ps1", number, False))
    together = [queue.take() for _ in set(senders)]
    newest = {student: number for number, student in enumerate(senders)}
    assert [(work.student, work.number) for work in together] == list(newest.items())
    for work in together:
        queue.done(work)
    rest = []
    while queue.assignments():
        rest.append(queue.take())
        queue.done(rest[-1])
    assert sorted(work.number for work in together + rest) == list(range(len(senders)))
    again = [student for student in newest if senders.count(student) > 1]
    assert [work.student for work in rest[: len(again)]] == again
