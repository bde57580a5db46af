"""The marking page's requests, and what they leave in nbgrader's gradebook."""

import contextlib
import functools
import random
from datetime import datetime, timedelta

import pytest
from flask import Flask, abort, request
from marking_team import IDS, LIMITS, TEST, WHY, grade, hand_marks, marking_app, write_source
from small_class import CELLS, RIGHT, SQUARES, mark_as_formgrader, nbgrader_gradebook, opened
from support import feedback_page, filled_in, markdown, save, standings_of, submit, written

from gradekit.errors import GradekitError
from gradekit.site.marking.requests import Marking
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import holds, regrades
from gradekit.store.marking.cell_marks import version
from gradekit.store.marking.history import mark_history
from gradekit.store.schema.marking import changes
from gradekit.store.standing import State
from gradekit.store.totals.deadlines import set_deadline
from gradekit.web.marking.blueprint import marking_blueprint

STUDENTS = ("ada", "ben", "cai", "dee", "eve", "fay", "gil", "gus", "hal", "ida", "jon")
ALIASES = {student: version("ps1", student)[:12] for student in STUDENTS}


class Page:
    """A marker's page, without the browser. It holds no answer unless it is given a `tab`."""

    def __init__(self, app, tab=""):
        self.client, self.headers = app.test_client(), {"X-Marking-Page": tab}

    def post(self, path, status=200, **body):
        reply = self.client.post(f"/token/api/{path}", json=body, headers=self.headers)
        assert reply.status_code == status, reply.text
        return reply.json if status == 200 else reply.text

    def get(self, path):
        return self.client.get(f"/token/api/{path}", headers=self.headers).json

    def groups(self):
        waiting = self.get("progress")["questions"][0]["waiting"]
        return {
            "+".join(s for s in STUDENTS if ALIASES[s] in group["members"]): {
                **group,
                "waiting": group["members"][0] in waiting,
            }
            for group in self.get(f"cells/{WHY}")["groups"]
        }

    def view(self, *students, cell=WHY):
        named = {"members": [ALIASES[student] for student in students], "cell": cell}
        named["question"] = self.get(f"cells/{cell}")["question"]
        return {**self.post(f"cells/{cell}/answer", names=False, **named), **named}

    def mark(self, seen, *ticked, direct=None, note="", status=200):
        body = {name: seen[name] for name in ("members", "version", "question")}
        body |= {"items": [seen["rubric"][position] for position in ticked], "direct": direct}
        return self.post(f"cells/{seen['cell']}/mark", status, note=note, **body)

    def comment(self, seen, note):
        body = {name: seen[name] for name in ("members", "version", "question")}
        return self.post(f"cells/{seen['cell']}/comment", note=note, **body)

    def set_item(self, seen, item, status=200):
        question = self.get(f"cells/{WHY}")["question"]
        return self.post(f"cells/{WHY}/rubric", status, question=question, seen=seen, item=item)

    def override(self, student, scores, reason="", status=200):
        marks = self.get(f"students/{ALIASES[student]}")["marks"]
        wanted = [{**marks[cell], "score": score} for cell, score in scores.items()]
        return self.post(
            "override", status, members=[ALIASES[student]], marks=wanted, reason=reason
        )


@pytest.fixture
def start(root):
    with contextlib.ExitStack() as stack:
        yield lambda name="Tam", tab="": Page(stack.enter_context(marking_app(root, name)), tab)


@pytest.fixture
def gradebook(root):
    with Gradebook(opened(root)[0]) as gradebook:
        yield gradebook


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
    assert not standings_of(root)["cai"].marks["ps1", "why"].awaited

    edit = tam.set_item(seen["rubric"][0], {"points": 1.5, "text": "Slope"})
    assert stored(root, "cai") == (1.5, False, "Slope (+1.5)\nGo on.")
    removal = tam.set_item(tam.view("ada")["rubric"][0], None)
    assert stored(root, "cai") == (None, True, "Go on.")
    for change in (removal, edit):
        tam.post("undo", **change)
    assert stored(root, "cai") == (1, False, "Names the slope (+1)\nGo on.")


def test_nobody_overwrites_what_they_have_not_seen(root, start):
    tam, uma = start(), start("Uma")
    seen_by_tam, seen_by_uma = tam.view("ada"), uma.view("ada")
    first = tam.mark(seen_by_tam, 0)
    assert "Not saved" in uma.mark(seen_by_uma, 0, 1, status=409)
    assert uma.view("ada")["mark"]["marker"] == "Tam"

    uma.mark(uma.view("ada"), 0, 1)
    tam.post("undo", 409, changes=first["changes"])
    assert stored(root, "ada")[0] == 2

    seen = tam.view("eve")
    uma.set_item(seen["rubric"][0], {"points": 0.5, "text": "Slope"})
    tam.mark(seen, 0, status=409)
    tam.set_item(seen["rubric"][0], None, status=409)

    added = tam.set_item(None, {"points": 1, "text": "Neat"})
    uma.mark(uma.view("eve"), 2)
    tam.post("undo", 409, **added)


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
    continued["cells"].insert(len(CELLS), {**markdown("Or is it?"), "id": "added"})
    submit(root, "jon", continued)
    grade(root, force=True)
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
        del notebook["cells"][len(CELLS) - 1]
        notebook["cells"].insert(1, {**markdown(f"On the shape, {student} says..."), "id": "moved"})
        submit(root, student, notebook)
    grade(root)
    tam = start()
    assert {"gus", "hal"} < tam.groups().keys()
    assert "why is empty" in tam.view("gus")["flags"][0]


def test_an_override_needs_a_reason_which_the_student_reads(root, start):
    tam = start()
    assert "reason" in tam.override("ben", {TEST: 2}, status=400)
    change = tam.override("ben", {TEST: 2}, "The task was unclear.")
    assert stored(root, "ben", "test-double") == (2, False, None)
    assert "The task was unclear." in feedback_page(*opened(root), "ben", "ps1")
    tam.post("undo", **change)
    assert stored(root, "ben", "test-double") == (None, False, None)
    assert "unclear" not in feedback_page(*opened(root), "ben", "ps1")


def test_several_overrides_are_saved_all_or_none(root, start):
    tam = start()
    assert "limits must be from 0 to 3" in tam.override(
        "fay", {TEST: 1, LIMITS: 4}, "Printout", 400
    )
    assert hand_marks(root, TEST) == {}
    tam.override("fay", dict.fromkeys(range(5), 1), "From your printout.")
    assert standings_of(root)["fay"].total == 5
    assert standings_of(root)["fay"].state is State.FINAL


def test_taking_back_an_override_does_not_confirm_a_mark_given_for_other_work(root, start):
    tam = start()
    tam.mark(tam.view("ada"), 0)
    tam.override("ada", {WHY: 2}, "On appeal.")
    with nbgrader_gradebook(root) as book:  # as a regrade of changed work leaves it
        book.find_grade("why", "ps1", "ps1", "ada").needs_manual_grade = True
        book.db.commit()
    tam.override("ada", {WHY: None})
    assert stored(root, "ada")[:2] == (1, True)


def test_a_page_cannot_mark_the_cell_that_has_taken_its_questions_number(root, start):
    tam = start()
    seen = tam.view("ada")
    write_source(root, cells=[*CELLS[:-1], written("new", "YOUR ANSWER HERE"), CELLS[-1]])
    assert "changed" in tam.mark(seen, direct=1, status=409)


def test_a_hold_ends_when_its_page_moves_on_closes_or_falls_silent(start, monkeypatch):
    tam, uma = start("Tam", "one"), start("Uma", "two")
    assert tam.view("ben", "cai")["held_by"] == "" and uma.view("cai")["held_by"] == "Tam"
    assert "Tam has this answer open" in uma.mark(uma.view("cai"), 0, status=409)
    tam.view("ada")
    assert uma.view("cai")["held_by"] == ""
    tam.post("release")
    monkeypatch.setattr(holds, "LENGTH", timedelta(0))
    assert uma.view("ada")["held_by"] == "" == tam.view("ada")["held_by"]


def test_whatever_is_done_every_waiting_mark_is_in_a_queue_and_undo_restores_all(root, start):
    tam, chance, done = start(), random.Random(11), []
    for _ in range(16):
        student, cell = chance.choice(("ada", "eve", "ben")), chance.choice((WHY, LIMITS))
        seen, score = tam.view(student, cell=cell), chance.choice((None, 0, 1.5))
        steps = (
            functools.partial(tam.mark, seen, *chance.sample((0, 1), chance.randrange(3))),
            functools.partial(tam.mark, seen, direct=score),
            functools.partial(tam.comment, seen, f"Note {len(done)}"),
            functools.partial(tam.override, student, {cell: score}, "Appeal"),
            functools.partial(tam.override, "fay", {chance.choice((TEST, cell)): score}, "PDF"),
        )
        done += chance.choice(steps)()["changes"]
    progress = tam.get("progress")
    queues = {q["grade_id"]: q["waiting"] for q in progress["questions"]}
    for student, standing in standings_of(root).items():
        for (_, cell), mark in standing.marks.items() if student in ALIASES else ():
            queue = progress["flagged"] if student == "fay" else queues.get(cell, [])
            assert mark.awaited == (ALIASES[student] in queue) or (student == "fay" and queue)
    tam.post("undo", changes=list(dict.fromkeys(done)))
    assert not any(hand_marks(root, cell) for cell in range(len(IDS)))
    assert not any(standing.comments for standing in standings_of(root).values())


def test_the_history_says_who_changed_each_mark_and_when(start, gradebook):
    tam, uma = start(), start("Uma")
    tam.mark(tam.view("ben", "cai"), 0)
    for typed in ("Go", "Go on."):
        uma.comment(uma.view("ben"), typed)
    uma.post("undo", **uma.override("ben", {TEST: 1}, "Close."))
    with gradebook.writing() as db:
        history = mark_history(db, "ps1", "ben")
        assert [(c.marker, c.what, c.before, c.after, c.comment) for c in history] == [
            ("Uma", "test-double", 1, 0, ""),
            ("Uma", "test-double", 0, 1, "Close."),
            ("Uma", "why", 1, 1, "Names the slope (+1)\nGo on."),
            ("Tam", "why", None, 1, "Names the slope (+1)"),
        ]
        assert history[0].at >= history[-1].at and len(mark_history(db, "ps1")) == 5

        for row in db.execute(changes.select()).all():  # as 0.1.0 recorded them
            del row.record["now"]
            db.execute(changes.update().filter_by(id=row.id).values(record=row.record))
        assert mark_history(db, "ps1", "ben")[2:] == history[2:]


def test_a_groups_comment_spares_marks_of_their_own_and_lowers_nobody(root, start):
    tam = start()
    stale = tam.get("wrong")["groups"][0]
    tam.override("cai", {TEST: 1.5}, "Nearly.")
    tam.post(f"cells/{TEST}/credit", 409, **stale, score=1, note="Squared.")
    group = next(g for g in tam.get("wrong")["groups"] if ALIASES["ben"] in g["members"])
    assert "comment" in tam.post(f"cells/{TEST}/credit", 400, **group, score=1, note=" ")
    with nbgrader_gradebook(root) as book:
        book.find_grade("test-double", "ps1", "ps1", "ben").auto_score = 1
        book.db.commit()
    group = next(g for g in tam.get("wrong")["groups"] if ALIASES["ben"] in g["members"])
    tam.post(f"cells/{TEST}/credit", **group, score=0.5, note="Squared.")
    assert hand_marks(root, TEST) == {"ben": 1, "cai": 1.5}


def test_regrade_requests_have_limits_and_no_reply_is_overwritten_unseen(root, gradebook):
    ask = functools.partial(regrades.ask, gradebook, opened(root)[1], "ben")
    why = ("ps1", "why")
    for key, text, refusal in [
        (why, " \n", "Say what"),
        (why, "x" * 5001, "5,000 characters"),
        (("ps1", "double"), "Please.", "no such question"),
    ]:
        with pytest.raises(GradekitError, match=refusal):
            ask(key, text)
    for _ in range(3):
        asked = ask(why, "Please\0 \ud800 look.")
        with pytest.raises(GradekitError, match="already asked"):
            ask(why, "Again.")
        regrades.reply(gradebook, "ps1", asked.id, "Tam", "No.")
    with pytest.raises(GradekitError, match="limit"):
        ask(why, "Once more.")
    with pytest.raises(GradekitError, match="Tam has just replied"):
        regrades.reply(gradebook, "ps1", asked.id, "Uma", "Yes.")
    ask(("ps1", "limits"), "And this.")
    with gradebook.reading() as db:
        assert regrades.count_open(db, "ps1") == 1 and not regrades.requests_of(db, "ps1", ["cai"])


def test_only_a_submissions_own_files_are_offered_and_only_as_downloads(root, start):
    folder = root / "submitted/ada/ps1"
    save(folder / "page\n.html", "<script></script>")
    (folder / "link.py").symlink_to(root / "nbgrader_config.py")
    tam = start()
    assert tam.get(f"students/{ALIASES['ada']}")["files"] == ["page_.html", "ps1.ipynb"]
    with tam.client.get(f"/token/file/{ALIASES['ada']}/0") as reply:
        assert reply.headers["Content-Disposition"] == "attachment; filename=page_.html"
        assert reply.mimetype == "application/octet-stream"
    assert tam.client.get(f"/token/file/{ALIASES['ada']}/2").status_code == 404


def test_a_host_mounts_the_page_and_says_who_may_mark(root, gradebook):
    app = Flask(__name__)
    routes = marking_blueprint(
        Marking(opened(root)[0], gradebook), lambda: request.args.get("as") or abort(403)
    )
    app.register_blueprint(routes, url_prefix="/staff/<assignment>")
    client = app.test_client()
    assert ">Uma<" in client.get("/staff/ps1/?as=Uma").text
    assert "no assignment 'ps2'" in client.get("/staff/ps2/?as=Uma").text
    addresses = app.url_map.bind("localhost")
    for rule in app.url_map.iter_rules():
        if rule.endpoint.startswith("marking."):
            method = "POST" if "POST" in rule.methods else "GET"
            path = addresses.build(rule.endpoint, dict.fromkeys(rule.arguments, 1), method)
            assert client.open(path, method=method).status_code == 403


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
    tam.post("undo", 400, changes=[10**30])
    assert stored(root, "ada") == (None, True, None)


def test_only_the_holder_of_the_address_gets_in(start):
    client = start().client
    for path in ("/", "/api/progress", "/wrong/", "/wrong/static/main.js", "/t%C3%B6ken/"):
        assert client.get(path).status_code == 403
    for headers in (
        {"Host": "site.invalid"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.get("/token/api/progress", headers=headers).status_code == 403
    assert client.post("/token/api/undo", data={"change": 1}).status_code == 415
    assert client.get("/ticket/").location == "/token/"
    assert client.get("/ticket/").status_code == 403
    assert "script-src 'self'" in client.get("/token/").headers["Content-Security-Policy"]
