"""The marking page as a Flask blueprint, for `gradekit mark` and for the course site."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, g, request, send_file, send_from_directory

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping, text
from gradekit.reports.pages import OFFLINE_POLICY
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import regrades
from gradekit.store.marking.cell_marks import Conflict, MarkedCell
from gradekit.store.marking.changes import Marker, Override
from gradekit.store.marking.rubric import RubricItem
from gradekit.web.marking import question_view, search, submission_view, wrong_answer_view
from gradekit.web.marking.open_assignment import (
    OpenAssignment,
    OpenAssignments,
    identity,
    shared_mark,
)
from gradekit.web.marking.rendering import render

MAX_COMMENT = 20_000  # characters
_HEADERS = {
    "Content-Security-Policy": f"{OFFLINE_POLICY}; script-src 'self'; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def marking_blueprint(
    course: Course, gradebook: Gradebook, marker_name: Callable[[], str], home: str = ""
) -> Blueprint:
    """Register it under a prefix that has `<assignment>` in it. The host refuses requests from
    other sites. `marker_name` is called before every request, and refuses a person with `abort`.
    `home` is the address of a page to go back to."""
    routes = Blueprint("marking", __name__)
    assignments = OpenAssignments(course, gradebook)

    @routes.url_value_preprocessor
    def take_assignment(_: str | None, values: dict[str, Any] | None) -> None:
        g.marking_assignment = (values or {}).pop("assignment")

    @routes.before_request
    def admit() -> None:
        request.max_content_length = MB
        name, tab = marker_name(), request.headers.get("X-Marking-Page", "")[:64]
        g.marking_opened = opened = assignments.current(g.marking_assignment)
        g.marking_marker = Marker(name, course, gradebook, opened.assignment, tab)

    @routes.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @routes.errorhandler(GradekitError)
    def explain(error: GradekitError) -> Response:
        status = 409 if isinstance(error, Conflict) else 400
        return Response(str(error), status, mimetype="text/plain")

    @routes.get("/")
    def page() -> str:
        name = _opened().assignment.name
        return render("page.html", assignment=name, marker=_marker().name, home=home)

    for method, rule, view in _ROUTES:
        routes.add_url_rule(rule, view_func=view, methods=[method])
    return routes


def script(name: str) -> Response:
    return send_from_directory(Path(__file__).with_name("static"), name)


def notebook(alias: str) -> str:
    notebooks = submission_view.notebooks(_opened(), _opened().student(alias))
    return render("whole.html", alias=alias, notebooks=notebooks)


def submitted_file(alias: str, number: int) -> Response:
    """Only ever as a download: a student's file must not open as a page of this site."""
    student = _opened().student(alias)
    files = submission_view.files(_opened(), student)
    path = files[number] if number < len(files) else abort(404)
    name = submission_view.shown_name(_opened(), student, path).rpartition("/")[2]
    return send_file(path, "application/octet-stream", as_attachment=True, download_name=name)


def progress() -> Json:
    return question_view.progress(_opened(), _marker().page)


def queue(number: int) -> Json:
    return question_view.queue(_opened(), _numbered(number))


def answer(number: int) -> Json:
    cell, members = _cell_as_seen(number), _members()
    held_by = _marker().hold(cell, members)  # first, so that the mark cannot change once it is read
    shown = question_view.answer(_opened(), cell, members, names=_field("names", bool))
    return {**shown, "held_by": held_by}


def hold(number: int) -> Json:
    take_over = _field("take_over", bool)
    return {"held_by": _marker().hold(_cell_as_seen(number), _members(), take_over=take_over)}


def release() -> Json:
    _marker().release()
    return {}


def mark(number: int) -> Json:
    items = [_item(item) for item in _field("items", list)]
    direct, note = _score(_field("direct")), _comment(_field("note", str))
    seen = _field("version", str)
    saved = _marker().mark(_cell_as_seen(number), _members(), seen, items, direct, note)
    return {**shared_mark(saved.rows), "changes": saved.changes}


def comment(number: int) -> Json:
    seen, note = _field("version", str), _comment(_field("note", str))
    saved = _marker().comment(_cell_as_seen(number), _members(), seen, note)
    return {**shared_mark(saved.rows), "changes": saved.changes}


def rubric(number: int) -> Json:
    seen, new = mapping(_field("seen")), mapping(_field("item"))
    wanted = (_number(new.get("points")), _comment(str(new.get("text", "")))) if new else None
    cell = _cell_as_seen(number)
    return {"changes": _marker().set_item(cell, _item(seen) if seen else None, wanted)}


def override() -> Json:
    overrides = []
    for each in map(mapping, _field("marks", list)):
        cell = _cell_as_seen(int(_number(each.get("cell"))), each)
        overrides.append(Override(cell, str(each.get("version")), _score(each.get("score"))))
    return {"changes": _marker().override(_members(), overrides, _comment(_field("reason", str)))}


def wrong_answers() -> Json:
    return wrong_answer_view.groups(_opened())


def examples(number: int) -> Json:
    test, names = _cell_as_seen(number), _field("names", bool)
    return wrong_answer_view.examples(_opened(), test, _members(), names=names)


def credit(number: int) -> Json:
    test, seen = _cell_as_seen(number), _field("version", str)
    score, note = _number(_field("score")), _comment(_field("note", str))
    return {"changes": _marker().credit_group(test, _members(), seen, score, note)}


def submission(alias: str) -> Json:
    names = request.args.get("names") == "true"
    return submission_view.submission(_opened(), _opened().student(alias), names=names)


def flag(alias: str) -> Json:
    seen, raised = _field("version", str), _field("raised", bool)
    return {"changes": _marker().flag(_opened().student(alias), seen, raised)}


def adjust(alias: str) -> Json:
    shown = mapping(_field("seen"))
    seen = _number(shown.get("points", 0)), str(shown.get("reason", ""))
    points, reason = _number(_field("points")), _comment(_field("reason", str))
    return {"changes": _marker().adjust(_opened().student(alias), seen, points, reason)}


def regrade_requests() -> Json:
    return {"requests": submission_view.regrade_queue(_opened())}


def reply(number: int) -> Json:
    name, typed, seen = _opened().assignment.name, _field("text", str), _field("seen", str)
    regrades.reply(_opened().gradebook, name, number, _marker().name, typed, seen)
    return {"changes": []}


def find() -> Json:
    return search.find(_opened(), _field("student", str))


def undo() -> Json:
    _marker().undo([int(_number(change)) for change in _field("changes", list)])
    return {}


_ROUTES: list[tuple[str, str, Callable[..., Any]]] = [
    ("GET", "/static/<name>", script),
    ("GET", "/notebook/<alias>", notebook),
    ("GET", "/file/<alias>/<int:number>", submitted_file),
    ("GET", "/api/progress", progress),
    ("GET", "/api/cells/<int:number>", queue),
    ("POST", "/api/cells/<int:number>/answer", answer),
    ("POST", "/api/cells/<int:number>/hold", hold),
    ("POST", "/api/release", release),
    ("POST", "/api/cells/<int:number>/mark", mark),
    ("POST", "/api/cells/<int:number>/comment", comment),
    ("POST", "/api/cells/<int:number>/rubric", rubric),
    ("POST", "/api/override", override),
    ("GET", "/api/wrong", wrong_answers),
    ("POST", "/api/cells/<int:number>/examples", examples),
    ("POST", "/api/cells/<int:number>/credit", credit),
    ("GET", "/api/students/<alias>", submission),
    ("POST", "/api/students/<alias>/flag", flag),
    ("POST", "/api/students/<alias>/adjust", adjust),
    ("GET", "/api/requests", regrade_requests),
    ("POST", "/api/requests/<int:number>/reply", reply),
    ("POST", "/api/find", find),
    ("POST", "/api/undo", undo),
]


def _opened() -> OpenAssignment:
    opened: OpenAssignment = g.marking_opened
    return opened


def _marker() -> Marker:
    marker: Marker = g.marking_marker
    return marker


def _numbered(number: int) -> MarkedCell:
    if not 0 <= number < len(_opened().cells):
        raise GradekitError("There is no such question. Choose a queue above.")
    return _opened().cells[number]


def _cell_as_seen(number: int, sent: Json | None = None) -> MarkedCell:
    cells = _opened().cells
    seen = _field("question", str) if sent is None else sent.get("question")
    if not 0 <= number < len(cells) or identity(cells[number]) != seen:
        raise Conflict("Not saved: this question or its points changed while you had it open.")
    return cells[number]


def _members() -> list[str]:
    aliases = _field("members", list) or abort(400, "No answer was named.")
    return [_opened().student(alias) for alias in dict.fromkeys(map(str, aliases))]


def _field(name: str, kind: type = object) -> Any:
    value = mapping(request.get_json()).get(name)
    return value if isinstance(value, kind) else abort(400, f"The request has no valid {name}.")


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e9:
        raise GradekitError("Points must be a number, such as 1 or 0.5.")
    return float(value) + 0.0  # never -0.0


def _score(value: object) -> float | None:
    return None if value is None else _number(value)


def _comment(typed: str) -> str:
    if len(typed) > MAX_COMMENT:
        raise GradekitError(f"A comment can have up to {MAX_COMMENT:,} characters. Shorten it.")
    return text(typed).replace("\0", "").strip()


def _item(value: object) -> RubricItem:
    fields = mapping(value)
    return RubricItem(str(fields.get("id")), _number(fields.get("points")), str(fields.get("text")))
