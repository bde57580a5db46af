"""LTI 1.3, against a platform that other people wrote."""

import shutil
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import flask
import pytest
from bs4 import BeautifulSoup
from jwcrypto.jwk import JWK
from lms import made
from lms.lti_platform import ASSISTANT, INSTRUCTOR, LEARNER, ROLES, running_lms
from lms.made import ADA, BO, MING, TWIN, ZOE
from support import save, standings_of
from typer.testing import CliRunner

from gradekit import api
from gradekit.cli import app as commands
from gradekit.errors import GradekitError
from gradekit.lms.lti import registration, services
from gradekit.lms.lti.status import read_status
from gradekit.lms.lti.sync import send_marks, sync_class
from gradekit.lms.schedule import change_deadline, change_extension
from gradekit.model.times import utc_now
from gradekit.site.state import Site
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.offers import change_offer
from gradekit.web import lti
from gradekit.web.site.app import create_app
from gradekit.web.site.context import Memory

pytestmark = pytest.mark.filterwarnings("ignore:Passing a key")  # both libraries, to PyJWT

SITE = "https://localhost"
CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
TEACHER = {"user_id": "T", "name": "Simulated Teacher", "roles": [INSTRUCTOR]}


def learner(pupil, **changes):
    known = {"user_id": f"U{pupil.serial}", "name": pupil.name, "email": pupil.email}
    return {**known, "roles": [LEARNER], **changes}


@pytest.fixture(scope="module")
def lms():
    with running_lms() as running:
        yield running


@pytest.fixture(scope="module")
def tool_key(tmp_path_factory):
    key = JWK.generate(kty="RSA", size=2048).export_to_pem(True, None)
    return save(tmp_path_factory.mktemp("key") / "lti-key.pem", key)


class Visitor:
    def __init__(self, lms, site):
        self.lms, self.site, self.client = lms, site, site.test_client()

    def form(self, user, choosing=False, **launch):
        sent_on = self.client.get(SITE + self.lms.login_path(choosing))
        query = dict(parse_qsl(urlsplit(sent_on.location).query))
        return self.lms.answer(query, user, choosing=choosing, **launch)

    def post(self, form):
        return self.client.post(form["launch_url"], data=form)

    def launch(self, user, **launch):
        return self.post(self.form(user, **launch))


@pytest.fixture
def visitor(course, lms, tool_key, monkeypatch):
    """The course is registered and connected."""
    monkeypatch.setattr(services, "PAUSES", (0, 0, 0))
    course.state.mkdir(exist_ok=True)
    shutil.copy(tool_key, course.state)
    registration.register(course, lms.reset(SITE))
    site = flask.Flask(__name__)
    with Gradebook(course) as gradebook:
        routes = lti.blueprint(Site(course, gradebook), lambda *who: flask.jsonify(who))
        site.register_blueprint(routes, url_prefix="/lti")
        visitor = Visitor(lms, site)
        lms.registration.set_tool_key_set(visitor.client.get("/lti/keys").json)
        assert "gradekit lti connect c1" in visitor.launch(TEACHER).text
        registration.connect(course, "c1")
        yield visitor


def published(course, shares, **terms):
    for student, share in shares.items():
        save(course.submitted("ps1", student) / "ps1.ipynb", share)
    made.give_results(course)
    with Gradebook(course) as gradebook:
        change_offer(gradebook, "ps1", published=utc_now(), **terms)


def received(lms):
    return {s["userId"]: (column, s["scoreGiven"], s["scoreMaximum"]) for column, s in lms.scores}


def test_a_launch_signs_each_person_in_with_their_role(course, visitor):
    made.enrol(course, made.moodle_grades({ADA: "", TWIN: ""}))
    assistant = {**TEACHER, "user_id": "A", "roles": [INSTRUCTOR, ASSISTANT]}
    lecturer_elsewhere = learner(BO, roles=[LEARNER, f"{ROLES}institution/person#Instructor"])
    assert visitor.launch(TEACHER).json == ["instructor", "lti:T", "Simulated Teacher", "ps1"]
    assert visitor.launch(assistant).json[:2] == ["ta", "lti:A"]
    assert visitor.launch(learner(TWIN)).json[:2] == ["student", "alee2"]
    assert visitor.launch(lecturer_elsewhere).json[:2] == ["student", "bkim"]
    assert visitor.launch(learner(TWIN, name="Ada Fox", email="new@x.edu")).json[1] == "alee2"
    assert visitor.launch({"user_id": "x1", "roles": [LEARNER]}).json[1] == "lms-x1"
    for roles in ([f"{ROLES}membership#Mentor"], [f"{ROLES}institution/person#Administrator"], []):
        assert visitor.launch({**TEACHER, "roles": roles}).status_code == 400


def test_a_name_or_a_number_alone_does_not_open_a_students_pages(course, visitor, lms):
    made.enrol(course, "student number,name\n00001,Ada Lee\n00004,Bo Kim\n")
    number = {CLAIM + "lis": {"person_sourcedid": "00001"}}
    assert "lti sync" in visitor.launch(learner(BO)).text
    assert "lti sync" in visitor.launch(learner(ADA), claims=number).text

    lms.members = [learner(pupil, lis_person_sourcedid="00001") for pupil in (ADA, TWIN)]
    assert len(sync_class(course).unclear) == 2
    lms.members = [learner(ADA, lis_person_sourcedid="00001"), learner(BO)]
    assert sync_class(course).unclear == ["Bo Kim (LMS user U4) could be 00004"]
    assert sync_class(course, [("U4", "Bo Kim")]).unclear == []
    assert [visitor.launch(learner(pupil)).json[1] for pupil in (ADA, BO)] == ["00001", "00004"]
    assert visitor.launch(learner(TWIN), claims=number).status_code == 400


def test_moodles_non_editing_teacher_is_a_ta_and_no_student(course, visitor, lms):
    moodle = {CLAIM + "tool_platform": {"product_family_code": "moodle"}}
    assistant = {**TEACHER, "user_id": "A"}
    lms.members = [TEACHER, {**assistant, "roles": ["Learner"]}]
    roles = [visitor.launch(user, claims=moodle).json[0] for user in (TEACHER, assistant)]
    assert (roles, sync_class(course).added) == (["instructor", "ta"], [])


def test_the_course_site_admits_whoever_the_lms_launched_while_it_is_trusted(course, visitor, lms):
    with Gradebook(course) as gradebook:
        site = create_app(Memory(Site(course, gradebook)))
        student, teacher = Visitor(lms, site), Visitor(lms, site)
        assert student.launch(learner(ADA)).location == "/assignments/ps1"
        assert "Ada Lee" in student.client.get(f"{SITE}/").text
        staff_page = SITE + teacher.launch(TEACHER).location
        assert teacher.client.get(staff_page).status_code == 200
        assert student.client.get(staff_page).status_code in (401, 403)

        registration.connect(course, "c1")  # as it was, so nobody is signed out
        assert teacher.client.get(staff_page).status_code == 200
        registration.unregister(course)
        assert teacher.client.get(staff_page).status_code == 401
        assert student.client.get(f"{SITE}/").status_code == 401


def test_another_course_in_the_same_lms_is_not_let_in(visitor):
    refused = visitor.launch(TEACHER, context="c2")
    assert (refused.status_code, "Physics &lt;1&gt;" in refused.text) == (403, True)
    assert visitor.launch(TEACHER, context="c2", choosing=True).status_code == 403
    assert visitor.launch(learner(ADA), context="c2").status_code == 400


def test_a_launch_that_is_not_exactly_right_is_refused(visitor, lms):
    form = visitor.form(TEACHER)
    assert [visitor.post(form).status_code for _ in range(2)] == [200, 400]
    assert Visitor(lms, visitor.site).post(visitor.form(TEACHER)).status_code == 400

    head, _, signature = visitor.form(learner(ADA))["id_token"].split(".")
    for spoil in (
        lambda token: visitor.form(TEACHER)["id_token"],  # of another login
        lambda token: f"{head}.{token.split('.')[1]}.{signature}",
        lambda token: "W10.W10.x",
        lambda token: "",
    ):
        form = visitor.form(TEACHER)
        assert visitor.post({**form, "id_token": spoil(form["id_token"])}).status_code == 400
    for claims in ({"aud": "other"}, {"iss": "https://other"}, {CLAIM + "deployment_id": "8"}):
        assert visitor.launch(TEACHER, claims=claims).status_code == 400
    assert visitor.client.get("/lti/login?iss=https://other&login_hint=x").status_code == 400


def test_a_launch_in_a_frame_offers_a_window(visitor, lms):
    framed = {"Sec-Fetch-Dest": "iframe"}
    page = BeautifulSoup(visitor.client.get(lms.login_path(), headers=framed).text, "html.parser")
    fields = {field["name"]: field["value"] for field in page.select("form[target=_blank] input")}
    reopened = visitor.client.post(f"{SITE}/lti/login", data=fields)
    assert reopened.location.startswith(f"{lms.url}/auth?")
    assert {"Secure", "HttpOnly", "SameSite=None"} <= {*reopened.headers["Set-Cookie"].split("; ")}
    assert visitor.client.get(lms.login_path(choosing=True), headers=framed).status_code == 303


def test_deep_linking_picks_the_assignment(visitor, lms):
    [form] = BeautifulSoup(visitor.launch(TEACHER, choosing=True).text, "html.parser")("form")
    assert form["action"] == f"{lms.url}/chosen"
    [link] = lms.config.validate_deeplinking_resp({"JWT": form.input["value"]})
    assert (link["url"], link["custom"]) == (f"{SITE}/lti/launch", {"assignment": "ps1"})
    assert link["lineItem"] == {"scoreMaximum": 4, "label": "ps1", "resourceId": "ps1"}
    assert visitor.launch(learner(ADA), choosing=True).status_code == 400


def test_the_class_list_comes_in_pages(course, visitor, lms):
    made.enrol(course, "id,name,email\n1,Ada Lee,alee@example.edu\n9,Cy Fox,cfox@example.edu\n")
    lms.members = [TEACHER, *map(learner, (ADA, TWIN, ZOE, MING)), learner(BO, status="Inactive")]
    report = sync_class(course)
    assert (report.learners, report.unclear, report.absent) == (4, [], ["9 (Cy Fox)"])
    assert standings_of(course.root).keys() == {"1", "9", "alee2", "zoe_ob", "mli"}
    assert sync_class(course).added == []


def test_published_marks_arrive_and_failures_are_listed(course, visitor, lms):
    made.enrol(course, made.moodle_grades(dict.fromkeys((ADA, TWIN, ZOE, BO, MING), "")))
    lms.members = [learner(pupil) for pupil in (ADA, TWIN, ZOE, MING)]
    for resource in ("a", "b", "c", "ps1"):
        lms.add_column({"resourceId": resource})
    with pytest.raises(GradekitError, match="not published"):
        send_marks(course, "ps1")
    published(course, {"alee": "0", "alee2": "0.5", "zoe_ob": "1", "bkim": "1", "mli": ""})

    lms.locked, lms.outages = {"U3"}, [503, 429, 401]
    lines = api.lti(course).on_publish("ps1")
    assert received(lms) == {"U1": (3, 0, 4), "U2": (3, 2, 4)}
    assert lines[0].startswith("Marks sent to the LMS: 2.")
    assert "mli: could not be graded" in lines[1]
    no_user, refused = read_status(course).failed
    assert "bkim: No user" in no_user
    assert "zoe_ob: The LMS answered 403" in refused

    lms.locked, lms.scores = set(), []
    lms.members.append(learner(BO))
    published(course, {"alee2": "0.75"})
    assert send_marks(course, "ps1").unchanged == 1
    assert received(lms) == {"U2": (3, 3, 4), "U3": (3, 4, 4), "U4": (3, 4, 4)}
    assert read_status(course).failed == []

    lms.outages = [500] * 16
    assert len(send_marks(course, "ps1", again=True).failed) == 4
    assert send_marks(course, "ps1").sent == 4


def test_marks_go_to_the_links_own_column_or_to_a_new_one(course, visitor, lms):
    visitor.launch(learner(ADA))
    published(course, {"alee": "1"})
    assert [send_marks(course, "ps1").sent for _ in range(2)] == [1, 0]
    assert [column["scoreMaximum"] for column in lms.columns] == [4]
    visitor.launch(learner(ADA), column=lms.add_column({"resourceLinkId": "link"})["id"])
    send_marks(course, "ps1")
    assert received(lms) == {"U1": (1, 4, 4)}


def test_no_mark_reaches_a_student_who_can_still_submit(course, visitor, lms):
    visitor.launch(learner(ADA))
    change_deadline(course, "ps1", "2026-03-02")
    change_extension(course, "ps1", "alee", f"{utc_now() + timedelta(days=9):%Y-%m-%d}")
    published(course, {"alee": "1"}, is_open=True)
    assert "can still submit" in send_marks(course, "ps1").held[0]
    assert lms.scores == []


def test_the_commands(course, monkeypatch):
    def run(*words):
        result = CliRunner().invoke(commands, ["lti", *words])
        return result.output + str(result.exception or "")

    monkeypatch.chdir(course.root)
    ids = ["--client-id", "x", "--deployment-id", "1"]
    assert api.lti(course).on_publish("ps1") == []
    assert "/lti/keys" in run("status")
    assert "No LMS is registered" in run("sync")
    assert "either --moodle" in run("register", *ids)
    assert "not an https://" in run("register", *ids, "--moodle", "http://lms.invalid")
    assert "Registered" in run("register", *ids, "--moodle", "https://lms.invalid/")
    assert (course.state / "lti-key.pem").stat().st_mode & 0o077 == 0
    assert "No course in the LMS is connected" in run("send", "ps1")
    assert "Nobody has opened" in run("connect", "c9")
    run("remove")
    with Gradebook(course) as gradebook:
        assert lti.blueprint(Site(course, gradebook), None) is None
