"""What comes back after a receipt, from the real sandbox."""

import contextlib
import io
import json
import threading
import zipfile
from datetime import timedelta

import pytest
from course_site import (
    CELLS,
    ENDLESS,
    FOOLS_VISIBLE,
    RIGHT,
    SECRETS,
    WRONG,
    Classroom,
    needs_sandbox,
)
from support import code, eventually, locked, make_course, save, standings_of

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.grading.live import service
from gradekit.lms.schedule import change_extension
from gradekit.model.site import Terms
from gradekit.model.times import utc_now
from gradekit.store.marking import regrades
from gradekit.store.site.settings import grading_problem
from gradekit.store.totals.deadlines import set_deadline
from gradekit.student import shipped_files
from gradekit.web import actions

pytestmark = needs_sandbox


@contextlib.contextmanager
def grading(room):
    live = service.LiveGrading(room.course, room.gradebook)
    room.arrived = live.arrived
    before = set(threading.enumerate())
    live.start()
    try:
        yield room
    finally:
        live.stop()
        # Its threads end too, so no loop is left running for the rest of the tests.
        eventually(lambda: not set(threading.enumerate()) - before)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with grading(Classroom(tmp_path_factory.mktemp("site"))) as live:
        yield live


def everything_seen(room, student):
    client, number = room.signed_in(student), room.graded(student)["attempt"]
    places = ("", "/feedback/ps1", f"/attempts/{number}/run/ps1")
    pages = [client.get(f"/assignments/ps1{place}").text for place in places]
    return "".join([*pages, client.get("/").text, json.dumps(room.seen_by(student))])


def test_feedback_names_failures_damage_libraries_and_blanks(room):
    notebook = json.loads(room.notebook(WRONG))
    del notebook["cells"][2]
    added = {"cell_type": "code", "metadata": {}, "source": "import no_such_library"}
    room.hand_in("ada", json.dumps({**notebook, "cells": [added, *notebook["cells"]]}).encode())
    told = room.graded("ada")["feedback"]
    assert [(test["id"], test["passed"]) for test in told["tests"]] == [("test-double", False)]
    assert told["unanswered"] == ["Halve it", "Why a line?"]
    assert told["missing_libraries"] == ["no_such_library"]
    assert "test-double" in told["repairs"][0]
    seen = everything_seen(room, "ada")
    assert "0 of 1 visible test passed" in seen and "two doubled is four" in seen
    assert not [secret for secret in SECRETS if secret in seen]


def test_nothing_depends_on_a_hidden_test(room):
    room.hand_in("ben", RIGHT)
    room.hand_in("cai", FOOLS_VISIBLE)
    right, wrong = room.graded("ben"), room.graded("cai")
    assert right["feedback"] == wrong["feedback"] and right["feedback"]["tests"][0]["passed"]
    assert right["marks"] is wrong["marks"] is room.attempts("cai").all()[-1].score() is None


def test_an_unreadable_file_has_a_receipt_and_replaces_nothing(room):
    room.hand_in("ben", RIGHT)
    assert room.hand_in("ben", room.notebook(WRONG)[:99]).status_code == 200
    assert "does not open as a notebook" in room.graded("ben")["feedback"]["error"]
    eventually(lambda: room.attempts("ben").noted("placed") < room.graded("ben")["attempt"])
    assert room.counted("ben") == room.notebook(RIGHT)


def test_endless_loops_starve_nobody_and_slow_work_gets_its_full_time(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "cores", lambda: 1)
    room = Classroom(tmp_path, "c.GradeKitSite.quick_seconds = 0.5\nc.GradeKit.wall_seconds = 600")
    asleep = {**RIGHT, "double": "import time\ntime.sleep(500)"}  # as endless, but costs no CPU
    with grading(room):
        room.hand_in("cai", {**RIGHT, "double": "import time\ntime.sleep(1)\n" + RIGHT["double"]})
        assert room.graded("cai")["feedback"]["tests"][0]["passed"]
        assert room.attempts("cai").all()[0].is_slow
        for student, work in (("ada", asleep), ("ada", asleep), ("ben", ENDLESS)):
            room.hand_in(student, work)
        eventually(lambda: room.seen_by("ben")["attempts"][0]["stage"] == "slow")
        room.hand_in("cai", RIGHT)
        assert room.graded("cai")["feedback"]["tests"][0]["passed"]
        assert "loop that never ends" in room.signed_in("ben").get("/assignments/ps1").text


def test_the_best_attempt_counts_in_secret_until_marks_are_published(tmp_path):
    room = Classroom(tmp_path, best_counts=True)
    with grading(room):
        for work in ({**RIGHT, "why": ""}, FOOLS_VISIBLE):
            room.hand_in("ada", work)
        eventually(lambda: all(attempt.score() for attempt in room.attempts("ada").all()))
        eventually(lambda: room.attempts("ada").noted("placed") == 1)
        seen = everything_seen(room, "ada")
        assert ">Counts<" not in seen and room.graded("ada")["marks"] is None

    room.arrived = lambda *_: None  # with the site down, `publish` finds the best by itself
    for work in (RIGHT, WRONG):
        room.hand_in("ben", work)
    set_deadline(room.course, "ps1", utc_now() + timedelta(hours=1))
    change_extension(room.course, "ps1", "cai", "+1 day")
    report = actions.publish(room.course, "ps1", lambda *_: None)
    assert [standings_of(tmp_path)[student].earned for student in ("ada", "ben")] == [3, 3]
    assert ["ada: Why a line?"] in report.lists.values() and ["cai"] in report.lists.values()
    assert ">Counts<" in everything_seen(room, "ada")
    assert room.seen_by("ada")["published"] == {"state": "final", "total": 3}
    assert ">60%<" in room.signed_in("ada").get("/term").text
    assert not [secret for secret in SECRETS if secret in everything_seen(room, "ada")]
    assert room.hand_in("ada", RIGHT).status_code == 403
    for student, status in (("ada", 200), ("ada", 400), ("cai", 403)):
        asked = {"question": "ps1/double", "text": "Please look again."}
        answer = room.signed_in(student).send("/assignments/ps1/regrade", **asked)
        assert answer.status_code == status and (asked["text"] in answer.text) == (status != 403)
    assert room.hand_in("cai", RIGHT).status_code == 200 and not room.seen_by("cai")["published"]

    assert "hidden again" in actions.open_assignment(room.course, "ps1", Terms()).summary
    assert room.signed_in("ada").get("/assignments/ps1/feedback/ps1").status_code == 403


def test_a_group_shares_its_attempts_its_best_its_marks_and_its_requests(tmp_path):
    room = Classroom(tmp_path, 'c.GradeKit.explanations = "off"', best_counts=True, attempt_limit=2)
    api.groups(room.course, "ps1", save(tmp_path / "g.csv", "group,student\nRed,ada\nRed,ben\n"))
    ada, ben, cai = map(room.signed_in, ("ada", "ben", "cai"))
    adas = "/assignments/ps1/attempts/1{}?by=ada".format
    with grading(room):
        room.hand_in("ada", {**RIGHT, "why": ""})
        assert room.graded("ben")["feedback"]["tests"][0]["passed"]
        assert room.hand_in("ben", WRONG).json["attempt"] == 2
        assert room.graded("ada")["student"] == "ben"
        eventually(lambda: all(room.attempts(who).all()[0].score() for who in ("ada", "ben")))
    assert "no attempts left" in room.hand_in("ada", RIGHT).json["error"]
    assert "by <bdi>Ada Lee" in ben.get("/assignments/ps1").text
    for place in ("", "/file", "/progress", "/run/ps1"):
        assert [client.get(adas(place)).status_code for client in (ben, cai)] == [200, 404]

    api.publish(room.course, "ps1")
    assert [room.seen_by(who)["published"]["total"] for who in ("ada", "ben")] == [3, 3]
    assert not standings_of(tmp_path)["ben"].flags
    assert "Ben Okafor" in ben.get("/assignments/ps1/feedback/ps1").text
    asked = {"question": "ps1/double", "text": "Please look again."}
    assert ben.send("/assignments/ps1/regrade", **asked).status_code == 200
    assert "already asked" in ada.send("/assignments/ps1/regrade", **asked).text
    regrades.reply(room.gradebook, "ps1", 1, "Tia", "The mark stands.")
    shown = ["The mark stands." in c.get("/assignments/ps1").text for c in (ada, ben, cai)]
    assert shown == [True, True, False]

    room.signed_in("Ines").send("/staff/assignments/ps1/students/ben/attempts/2")
    assert standings_of(tmp_path)["ada"].submitter == "ben"
    api.groups(room.course, "ps1", clear=True)
    assert room.counted("ben") == room.notebook(WRONG) != room.counted("ada")
    assert ben.get(adas("/file")).status_code == 404


def test_hidden_marks_need_a_limit_and_follow_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "RETRY_SECONDS", 0)
    monkeypatch.setattr(service, "WATCH_SECONDS", 0.1)
    room = Classroom(tmp_path, show_hidden=True, attempt_limit=2)
    with pytest.raises(GradekitError, match="needs a limit on attempts"):
        actions.open_assignment(room.course, "ps1", Terms(attempt_limit=0))
    source, work = tmp_path / "source/ps1/ps1.ipynb", room.notebook(FOOLS_VISIBLE)
    original = source.read_text()
    with grading(room):
        room.hand_in("ada", work)
        assert room.graded("ada")["marks"]["total"] == 1
        assert not [secret for secret in SECRETS if secret in everything_seen(room, "ada")]

        source.write_text("{")  # saved badly: attempts are still taken, and staff are told
        receipt = room.hand_in("ben", work).json
        assert receipt["sha256"] in room.signed_in("ben").get("/assignments/ps1").text
        eventually(lambda: "not a readable" in grading_problem(room.course, "ps1"))
        source.write_text(original.replace("assert double(31337) == 62674", "pass"))
        assert room.graded("ben")["marks"]["total"] == 3
        eventually(lambda: room.graded("ada")["marks"]["total"] == 3)


def test_a_download_has_the_students_own_variant_and_a_classmates_is_pointed_out(tmp_path):
    room = Classroom(tmp_path)
    named = code('from checks import set_student_id, variant\nset_student_id("")')
    make_course(tmp_path, [named, locked("mass", 'mass = variant("mass", 1.0, 5.0)'), *CELLS])
    save(tmp_path / "source/ps1/checks.py", shipped_files()["checks.py"])
    save(tmp_path / "release/ps1/ps1.ipynb", room.notebook({}))
    archive = room.signed_in("ada").get("/assignments/ps1/release.zip").data
    adas = zipfile.ZipFile(io.BytesIO(archive)).read("ps1/ps1.ipynb")
    with grading(room):
        for student in ("ada", "ben"):
            room.hand_in(student, adas)
        assert room.graded("ada")["feedback"]["repairs"] == []
        assert 'set_student_id("ben")' in room.graded("ben")["feedback"]["repairs"][0]
