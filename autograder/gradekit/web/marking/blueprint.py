"""The marking page as a Flask blueprint, for `gradekit mark` and for the course site."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, g, request, send_from_directory

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping, text
from gradekit.reports.pages import OFFLINE_POLICY
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking.cell_marks import MarkedCell
from gradekit.store.marking.changes import Conflict, Marker
from gradekit.store.marking.rubric import RubricItem
from gradekit.store.source import load_assignment
from gradekit.web.marking.pages import render
from gradekit.web.marking.views import MarkingViews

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
    opened: dict[str, MarkingViews] = {}

    @routes.url_value_preprocessor
    def take_assignment(_: str | None, values: dict[str, Any] | None) -> None:
        g.marking_assignment = (values or {}).pop("assignment")

    @routes.before_request
    def authorise() -> None:
        request.max_content_length = MB
        g.marker_name = marker_name()

    @routes.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @routes.errorhandler(GradekitError)
    def explain(error: GradekitError) -> Response:
        status = 409 if isinstance(error, Conflict) else 400
        return Response(str(error), status, mimetype="text/plain")

    def views() -> MarkingViews:
        name = g.marking_assignment
        if name not in opened:
            opened[name] = MarkingViews(course, load_assignment(course, name), gradebook)
        return opened[name]

    def marker() -> Marker:
        return Marker(g.marker_name, course, gradebook, g.marking_assignment)

    @routes.get("/static/<name>")
    def script(name: str) -> Response:
        return send_from_directory(Path(__file__).with_name("static"), name)

    def sheet(number: int) -> MarkedCell:
        return views().sheets[number] if number < len(views().sheets) else abort(404)

    def members() -> list[str]:
        aliases = _field("members", list) or abort(400, "No answer was named.")
        return [views().student(str(alias)) for alias in aliases]

    @routes.get("/")
    def page() -> str:
        return render("page.html", assignment=marker().assignment, marker=g.marker_name, home=home)

    @routes.get("/notebook/<alias>")
    def notebook(alias: str) -> str:
        notebooks = views().notebooks(views().student(alias))
        return render("whole.html", alias=alias, notebooks=notebooks)

    @routes.get("/api/overview")
    def overview() -> Json:
        return views().overview()

    @routes.get("/api/flagged")
    def flagged() -> Json:
        return {"flagged": views().flagged()}

    @routes.get("/api/cells/<int:number>")
    def queue(number: int) -> Json:
        sheet(number)
        return views().queue(number)

    @routes.post("/api/cells/<int:number>/answer")
    def answer(number: int) -> Json:
        sheet(number)
        return views().answer(number, members(), names=_field("names", bool)) or {"regroup": True}

    @routes.post("/api/cells/<int:number>/mark")
    def mark(number: int) -> Json:
        items = [_item(item) for item in _field("items", list)]
        direct = None if _field("direct") is None else _number(_field("direct"))
        seen, note = _field("version", str), _comment(_field("note", str))
        change, slots = marker().mark(sheet(number), members(), seen, items, direct, note)
        return {**views().state(slots), "change": change}

    @routes.post("/api/cells/<int:number>/rubric")
    def rubric(number: int) -> Json:
        seen, new = mapping(_field("seen")), mapping(_field("item"))
        wanted = (_number(new.get("points")), _comment(str(new.get("text", "")))) if new else None
        return {"change": marker().set_item(sheet(number), _item(seen) if seen else None, wanted)}

    @routes.get("/api/students/<alias>")
    def submission(alias: str) -> Json:
        return views().submission(views().student(alias), names=request.args.get("names") == "true")

    @routes.post("/api/students/<alias>/flag")
    def flag(alias: str) -> Json:
        seen, raised = _field("version", str), _field("raised", bool)
        return {"change": marker().flag(views().student(alias), seen, raised)}

    @routes.post("/api/find")
    def find() -> Json:
        return {"alias": views().find(_field("student", str))}

    @routes.post("/api/undo")
    def undo() -> Json:
        marker().undo(int(_number(_field("change"))), views().sheets)
        return {}

    return routes


def _field(name: str, kind: type = object) -> Any:
    value = mapping(request.get_json()).get(name)
    return value if isinstance(value, kind) else abort(400, f"The request has no valid {name}.")


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e9:
        raise GradekitError("Points must be a number, such as 1 or 0.5.")
    return float(value) + 0.0  # never -0.0


def _comment(typed: str) -> str:
    if len(typed) > MAX_COMMENT:
        raise GradekitError(f"A comment can have up to {MAX_COMMENT:,} characters. Shorten it.")
    return text(typed).replace("\0", "").strip()


def _item(value: object) -> RubricItem:
    fields = mapping(value)
    return RubricItem(str(fields.get("id")), _number(fields.get("points")), str(fields.get("text")))
