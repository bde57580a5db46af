"""Who can reach what: every route, as each role, as another student and as nobody."""

import logging
import re
from datetime import timedelta

import pytest
from course_site import JSON, RIGHT, Classroom
from flask import url_for

from gradekit.model.site import SiteRole, User
from gradekit.site import students
from gradekit.store.site import people
from gradekit.web.site.access import sign_in_from_lms

# Written out here, so that a new blueprint has to be thought about.
ALLOWED = {
    "student": {"ada", "ben"},
    "staff": {"Tia", "Ines"},
    "marking": {"Tia", "Ines"},
    "instructor": {"Ines"},
}
VALUES = {"name": "ps1", "assignment": "ps1", "number": 1, "notebook": "ps1", "student": "ada"}
VALUES |= {"step": "close", "kind": "student", "token": "0" * 40, "filename": "site.js"}
PRIVATE = "ada-wrote-this"


@pytest.fixture
def room(tmp_path):
    return Classroom(tmp_path)


def every_route(app):
    with app.test_request_context():
        return [
            (rule.endpoint, method, url_for(rule.endpoint, _method=method, **values))
            for rule in app.url_map.iter_rules()
            for values in [{name: VALUES.get(name, "x") for name in rule.arguments}]
            for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
        ]


def test_every_route_as_each_role_as_another_student_and_as_nobody(room):
    receipt = room.hand_in("ada", {"why": PRIVATE}, filename=f"{PRIVATE}.ipynb").json
    room.memory.tasks.start = lambda *_: None  # who may start a job is the point, not the job
    routes = sorted(every_route(room.app), key=lambda route: route[0].endswith(".leave"))
    assert len(routes) > 40
    for who in (None, "ben", "ada", "Tia", "Ines"):
        client = room.signed_in(who) if who else room.app.test_client()
        for endpoint, method, address in routes:
            area = endpoint.partition(".")[0]
            answer = client.open(address, method=method, headers={"Origin": "http://localhost"})
            place, text = (who, method, address), answer.data.decode(errors="replace")
            assert answer.headers["Referrer-Policy"] == "no-referrer"
            assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
            assert answer.status_code < 500, place
            if who in (None, "ben"):
                assert PRIVATE not in text and receipt["sha256"] not in text, place
            if area == "assets":
                assert answer.status_code == 200
            elif area == "links":
                assert answer.status_code == 403
            elif who in ALLOWED[area]:
                assert answer.status_code != 401 and "Only an instr" not in text, place
            elif endpoint == "student.home" and who:
                assert answer.location == "/staff/"
            else:
                assert answer.status_code in (401, 403), place


def test_every_change_needs_proof_that_our_own_page_sent_it(room):
    clients = {"student": room.signed_in("ada"), "other": room.signed_in("Ines")}
    someone_elses = {"form_token": room.signed_in("ben").token}
    for endpoint, method, address in every_route(room.app):
        if method == "GET" or endpoint.startswith("links"):
            continue
        client = clients.get(endpoint.partition(".")[0], clients["other"])
        own = {"form_token": client.token}
        for data, headers in (
            ({}, {}),
            ({}, {"Origin": "null"}),
            (someone_elses, {}),
            (own, {"Origin": "http://localhost:81"}),
            (own, {"Sec-Fetch-Site": "same-site"}),
        ):
            assert client.post(address, data=data, headers=headers).status_code == 403, address
    assert room.hand_in("ada", RIGHT, headers={"Origin": "http://localhost:81"}).status_code == 403


def test_a_link_is_in_no_page_and_not_in_the_gradebook(room):
    client, token = room.app.test_client(), room.links["ada"].rpartition("/")[2]
    for address in (room.links["ada"] + "/ps1", room.links["ada"]):
        assert token not in client.get(address).text
    cookie = room.app.test_client().get(room.links["ada"]).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    stored = (room.root / "gradebook.db").read_bytes()
    assert token.encode() not in stored and re.search("=(.*?);", cookie)[1].encode() not in stored
    assert (room.root / ".gradekit/site/key").stat().st_mode & 0o077 == 0


def test_a_fault_is_logged_without_the_link_and_not_shown(room, monkeypatch, caplog):
    monkeypatch.setattr(students, "take_attempt", lambda *_: {}["the inner cause"])
    with caplog.at_level(logging.DEBUG):
        answer = room.hand_in("ada", RIGHT)
    assert answer.status_code == 500 and "inner cause" not in answer.text
    assert "inner cause" in caplog.text and room.links["ada"] not in caplog.text


def test_revoking_ends_the_link_and_its_sessions_and_nobody_elses(room):
    ada, ben = room.signed_in("ada"), room.signed_in("ben")
    assert room.site.links.of(["ada"], is_staff=False)["ada"].endswith(room.links["ada"])
    page = room.signed_in("Ines").send("/staff/people/student/new-link", person="ada").text
    assert ada.get("/").status_code == 401 and room.hand_in("ada", RIGHT).status_code == 403
    assert ben.get("/").status_code == 200
    assert "Ada Lee" in ada.get(re.search(r"/link/\w+", page)[0]).text


def test_a_change_of_role_or_a_removal_ends_staff_sessions(room):
    ines, tia = room.signed_in("Ines"), room.signed_in("Tia")
    assert "would sign you out" in ines.send("/staff/people/staff/remove", person="Ines").text
    ines.send("/staff/people/staff/remove", person="Tia")
    assert tia.get("/staff/").status_code == 401 and tia.get(room.links["Tia"]).status_code == 403
    room.site.people.add_staff("Ines", SiteRole.TA)
    assert ines.get("/staff/people").status_code == 401
    assert room.signed_in("Ines").get("/staff/people").status_code == 403


def test_a_student_and_a_member_of_staff_with_one_name_stay_apart(room):
    room.site.people.add_staff("ada", SiteRole.INSTRUCTOR)
    assert room.signed_in("ada").get("/staff/").status_code == 401
    room.links["ada"] = room.links["Ines"]
    assert room.hand_in("ada", RIGHT).status_code == 403


def test_sessions_end_by_signing_out_by_age_and_by_number(room, monkeypatch):
    first = room.signed_in("ada")
    user = User(SiteRole.STUDENT, "ada", "Ada")
    for _ in range(people.MOST_SESSIONS):
        room.site.sessions.start(user)
    assert first.get("/").status_code == 401
    client = room.signed_in("ada")
    assert "signed out" in client.send("/sign-out").text and client.get("/").status_code == 401
    client, later = room.signed_in("ada"), people.utc_now() + timedelta(days=15)
    monkeypatch.setattr(people, "utc_now", lambda: later)
    assert client.get("/").status_code == 401


def test_a_ticket_signs_in_once(room):
    ticket = room.memory.new_ticket(User(SiteRole.INSTRUCTOR, "me", "me"))
    statuses = [room.app.test_client().get(f"/link/{ticket}").status_code for _ in range(2)]
    assert statuses == [303, 403]


@pytest.mark.parametrize(
    "role, person, place",
    [
        ("student", "ada", "/assignments/ps1"),
        ("ta", "lti:7", "/staff/"),
        ("instructor", "lti:8", "/staff/assignments/ps1"),
    ],
)
def test_an_lms_signs_people_in_with_their_roles(room, role, person, place):
    client = room.app.test_client(use_cookies=False)
    with room.app.test_request_context("/lti/launch", method="POST"):
        answer = room.app.process_response(sign_in_from_lms(role, person, "Ada Lee", "ps1"))
    cookie = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
    assert answer.location == place and "Ada Lee" in client.get(place, headers=cookie).text
    assert (client.get("/staff/people", headers=cookie).status_code == 200) == (
        role == "instructor"
    )


def test_an_assignment_that_was_never_opened_is_not_there(room):
    (room.root / "source/ps1").rename(room.root / "source/exam")
    client = room.signed_in("ada")
    assert "exam" not in client.get("/").text
    for address in ("", "/release.zip", "/feedback/ps1"):
        assert client.get(f"/assignments/exam{address}", headers=JSON).status_code == 404
