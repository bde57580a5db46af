"""The marking page's requests, and what they leave in nbgrader's gradebook."""

import contextlib
from datetime import datetime

import pytest
from small_class import RIGHT, SQUARES, mark_as_formgrader, nbgrader_gradebook, opened, small_class
from support import feedback_page, filled_in, gradekit, markdown, save, standings_of, submit

from gradekit.store.deadlines import set_deadline
from gradekit.store.gradebook import Gradebook
from gradekit.store.standing import State
from gradekit.web.marking.app import create_app
from gradekit.web.marking.views import MarkingViews

TEST, WHY = 0, 2  # cells, as the page numbers them


class Session:
    """A marker's page, without the browser."""

    def __init__(self, root, name, stack):
        course, assignment = opened(root)
        gradebook = stack.enter_context(Gradebook(course))
        self.desk = MarkingViews(course, assignment, gradebook)
        self.client = create_app(course, gradebook, "ps1", name, "token", "ticket").test_client()

    def post(self, path, status=200, **body):
        reply = self.client.post(f"/token/api/{path}", json=body)
        assert reply.status_code == status, reply.text
        return reply.json if status == 200 else reply.text

    def get(self, path):
        return self.client.get(f"/token/api/{path}").json

    def groups(self):
        groups = self.get(f"cells/{WHY}")["groups"]
        return {"+".join(sorted(map(self.desk.student, g["members"]))): g for g in groups}

    def view(self, *students, cell=WHY):
        members = [self.desk.alias(student) for student in students]
        answer = self.post(f"cells/{cell}/answer", members=members, names=False)
        return {**answer, "members": members, "cell": cell}

    def mark(self, seen, *ticked, direct=None, note="", status=200):
        body = {"members": seen["members"], "version": seen["version"], "direct": direct}
        items = [seen["rubric"][position] for position in ticked]
        return self.post(f"cells/{seen['cell']}/mark", status, items=items, note=note, **body)

    def set_item(self, seen, item, status=200):
        return self.post(f"cells/{WHY}/rubric", status, seen=seen, item=item)


@pytest.fixture
def root(tmp_path_factory):
    return small_class(tmp_path_factory)


@pytest.fixture
def start(root):
    with contextlib.ExitStack() as stack:
        yield lambda name="Tam": Session(root, name, stack)


def stored(root, student, cell="why"):
    """The score, whether it needs a marker, and the comment, as nbgrader reads them."""
    with nbgrader_gradebook(root) as gradebook:
        grade = gradebook.find_grade(cell, "ps1", "ps1", student)
        comment = gradebook.find_comment("why", "ps1", "ps1", student).manual_comment
        return grade.manual_score, grade.needs_manual_grade, comment


def test_identical_answers_are_marked_once_and_follow_their_rubric(root, start):
    tam = start()
    assert tam.groups().keys() == {"ada", "ben+cai", "eve"}
    seen = tam.view("ben", "cai")
    tam.mark(seen, 0, note="Go on.")
    assert stored(root, "ben") == stored(root, "cai") == (1, False, "Names the slope (+1)\nGo on.")
    assert standings_of(root)["cai"].state is State.FINAL

    edit = tam.set_item(seen["rubric"][0], {"points": 1.5, "text": "Slope"})
    assert stored(root, "cai") == (1.5, False, "Slope (+1.5)\nGo on.")
    removal = tam.set_item(tam.view("ada")["rubric"][0], None)
    assert stored(root, "cai") == (None, True, "Go on.")
    for change in (removal, edit):
        tam.post("undo", change=change["change"])
    assert stored(root, "cai") == (1, False, "Names the slope (+1)\nGo on.")


def test_nobody_overwrites_what_they_have_not_seen(root, start):
    tam, uma = start(), start("Uma")
    seen_by_tam, seen_by_uma = tam.view("ada"), uma.view("ada")
    first = tam.mark(seen_by_tam, 0)
    assert "Not saved" in uma.mark(seen_by_uma, 0, 1, status=409)
    assert uma.view("ada")["mark"]["marker"] == "Tam"

    uma.mark(uma.view("ada"), 0, 1)
    tam.post("undo", 409, change=first["change"])
    assert stored(root, "ada")[0] == 2

    seen = tam.view("eve")
    uma.set_item(seen["rubric"][0], {"points": 0.5, "text": "Slope"})
    tam.mark(seen, 0, status=409)
    tam.set_item(seen["rubric"][0], None, status=409)

    added = tam.set_item(None, {"points": 1, "text": "Neat"})
    uma.mark(uma.view("eve"), 2)
    tam.post("undo", 409, change=added["change"])


def test_marks_from_formgrader_are_seen_and_kept(root, start):
    tam = start()
    tam.mark(tam.view("ben", "cai"), 0)
    seen = tam.view("ben", "cai")
    mark_as_formgrader(root, "ben", 0.25, "Copied?")
    tam.mark(seen, 1, status=409)
    assert tam.view("ben", "cai")["regroup"] and {"ben", "cai"} < tam.groups().keys()
    assert tam.view("ben")["mark"]["marker"] == "formgrader"

    tam.set_item(seen["rubric"][0], {"points": 2, "text": "Slope"})
    assert (stored(root, "ben"), stored(root, "cai")[0]) == ((0.25, False, "Copied?"), 2)


def test_marks_outlast_a_regrade_and_changed_answers_come_back(root, start):
    tam = start()
    tam.mark(tam.view("ada"), 0, 1)
    seen = tam.view("ben", "cai")
    tam.mark(seen, 0)
    seen = tam.view("ben", "cai")
    submit(root, "cai", filled_in(root, {**SQUARES, "why": "It is curved."}))
    submit(root, "gus", filled_in(root, {**RIGHT, "why": "It is straight.\n"}))
    for student in ("hal", "ida"):  # the same text, but not the same answer
        submit(root, student, filled_in(root, {"why": "![working](photo.png)"}))
        save(root / "submitted" / student / "ps1/photo.png", student)
    continued = filled_in(root, {"why": "It is straight."})
    continued["cells"].append({**markdown("Or is it?"), "id": "added"})
    submit(root, "jon", continued)
    gradekit("grade", "ps1", "--force", cwd=root)
    tam.mark(seen, 1, status=409)

    uma = start("Uma")
    groups = uma.groups()
    assert groups.keys() == {"ada", "ben", "cai", "eve", "gus", "hal", "ida", "jon"}
    assert {name for name in groups if not groups[name]["waiting"]} == {"ada", "ben"}
    assert groups["gus"]["twin"]["score"] == 1 and not groups["jon"]["twin"]
    assert "Or is it?" in uma.view("jon")["html"]
    kept = uma.view("ada")["mark"]
    assert (kept["score"], kept["marker"], len(kept["ticked"])) == (2, "Tam", 2) and kept["at"]
    assert stored(root, "cai")[:2] == (1, True)
    uma.mark(uma.view("cai"), 0)
    assert stored(root, "cai")[:2] == (1, False)


def test_answers_that_may_lie_elsewhere_are_not_taken_for_identical(root, start):
    for student in ("gus", "hal"):
        notebook = filled_in(root, RIGHT)
        notebook["cells"][-1:] = []
        notebook["cells"].insert(1, {**markdown(f"On the shape, {student} says..."), "id": "moved"})
        submit(root, student, notebook)
    gradekit("grade", "ps1", cwd=root)
    tam = start()
    assert {"gus", "hal"} < tam.groups().keys()
    assert "why is empty" in tam.view("gus")["flags"][0]


def test_an_override_needs_a_reason_which_the_student_reads(root, start):
    tam = start()
    seen = tam.view("ben", cell=TEST)
    assert "reason" in tam.mark(seen, direct=2, status=400)
    change = tam.mark(seen, direct=2, note="The task was unclear.")
    assert stored(root, "ben", "test-double") == (2, False, None)
    assert "The task was unclear." in feedback_page(*opened(root), "ben", "ps1")
    tam.post("undo", change=change["change"])
    assert stored(root, "ben", "test-double") == (None, False, None)
    assert "unclear" not in feedback_page(*opened(root), "ben", "ps1")


def test_an_unreadable_submission_can_be_marked_by_hand(root, start):
    tam = start()
    fay = tam.desk.alias("fay")
    for entry in tam.get(f"students/{fay}")["marks"]:
        tam.mark({**entry, "members": [fay]}, direct=1, note="From your printout.")
    assert standings_of(root)["fay"].total == 3
    assert feedback_page(*opened(root), "fay", "ps1").count("From your printout.") == 3


def test_the_late_penalty_follows_hand_marks(root, start):
    set_deadline(opened(root)[0], "ps1", datetime(2026, 3, 2, 9))
    tam = start()
    tam.mark(tam.view("ada"), direct=1)
    with nbgrader_gradebook(root) as gradebook:
        assert gradebook.find_submission("ps1", "ada").late_submission_penalty == 1


def test_bad_values_are_refused(root, start):
    tam = start()
    seen = tam.view("ada")
    for score in (2.5, -1, float("nan"), float("inf"), "1", True, 10**400):
        tam.mark(seen, direct=score, status=400)
    tam.mark(seen, direct=1, note="x" * 30_000, status=400)
    tam.set_item(None, {"points": 9, "text": "Too much"}, status=400)
    tam.post("undo", 400, change=10**30)
    assert stored(root, "ada") == (None, True, None)


def test_only_the_holder_of_the_address_gets_in(start):
    client = start().client
    for path in ("/", "/api/overview", "/wrong/", "/wrong/static/main.js", "/t%C3%B6ken/"):
        assert client.get(path).status_code == 403
    for headers in (
        {"Host": "site.invalid"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-MarkingServer": "cross-site"},
        {"Sec-Fetch-MarkingServer": "same-site"},
    ):
        assert client.get("/token/api/overview", headers=headers).status_code == 403
    assert client.post("/token/api/undo", data={"change": 1}).status_code == 415
    assert client.get("/ticket/").location == "/token/"
    assert client.get("/ticket/").status_code == 403
    assert "script-src 'self'" in client.get("/token/").headers["Content-Security-Policy"]
