"""The marking page's web application: who may ask, and what each address does."""

import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, redirect, request
from werkzeug.exceptions import HTTPException

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping, text
from gradekit.reports.pages import OFFLINE_POLICY
from gradekit.store.files import MB
from gradekit.web.marking.cell_marks import Sheet
from gradekit.web.marking.changes import Conflict, Marker
from gradekit.web.marking.pages import render
from gradekit.web.marking.rubric import Item
from gradekit.web.marking.views import Desk

MAX_COMMENT = 20_000  # characters
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": f"{OFFLINE_POLICY}; script-src 'self'; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(desk: Desk, marker: Marker, token: str, ticket: str) -> Flask:
    """Everything lies under /TOKEN/. /TICKET/ leads there, once."""
    static = Path(__file__).with_name("static")
    app = Flask(__name__, static_url_path=f"/{token}/static", static_folder=static)
    app.config["MAX_CONTENT_LENGTH"] = MB
    app.register_blueprint(_routes(desk, marker), url_prefix=f"/{token}")
    tickets = [ticket]

    @app.before_request
    def admit() -> Any:
        offered = request.path.split("/")[1].encode()
        if urlsplit(request.host_url).hostname not in LOOPBACK_NAMES:
            abort(403, "The marking page answers only at 127.0.0.1 or localhost.")
        if request.headers.get("Origin", request.host_url).rstrip("/") != request.host_url[:-1] or (
            request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            abort(403, "Refused a request from another site. Paste the address into the browser.")
        if tickets and secrets.compare_digest(offered, ticket.encode()):
            tickets.pop()
            return redirect(f"/{token}/")
        if not secrets.compare_digest(offered, token.encode()):
            abort(403, "Open the address that `gradekit mark` printed. It is new at each start.")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(GradekitError)
    def explain(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        return Response(
            str(error), 409 if isinstance(error, Conflict) else 400, mimetype="text/plain"
        )

    return app


def _routes(desk: Desk, marker: Marker) -> Blueprint:
    routes = Blueprint("marking", __name__)

    def sheet(number: int) -> Sheet:
        return desk.sheets[number] if number < len(desk.sheets) else abort(404)

    def members() -> list[str]:
        aliases = _field("members", list) or abort(400, "No answer was named.")
        return [desk.student(str(alias)) for alias in aliases]

    @routes.get("/")
    def page() -> str:
        return render("page.html", assignment=marker.assignment, marker=marker.name)

    @routes.get("/notebook/<alias>")
    def notebook(alias: str) -> str:
        notebooks = desk.notebooks(desk.student(alias))
        return render("whole.html", alias=alias, notebooks=notebooks)

    @routes.get("/api/overview")
    def overview() -> Json:
        return desk.overview()

    @routes.get("/api/flagged")
    def flagged() -> Json:
        return {"flagged": desk.flagged()}

    @routes.get("/api/cells/<int:number>")
    def queue(number: int) -> Json:
        sheet(number)
        return desk.queue(number)

    @routes.post("/api/cells/<int:number>/answer")
    def answer(number: int) -> Json:
        sheet(number)
        return desk.answer(number, members(), names=_field("names", bool)) or {"regroup": True}

    @routes.post("/api/cells/<int:number>/mark")
    def mark(number: int) -> Json:
        items = [_item(item) for item in _field("items", list)]
        direct = None if _field("direct") is None else _number(_field("direct"))
        seen, note = _field("version", str), _comment(_field("note", str))
        change, slots = marker.mark(sheet(number), members(), seen, items, direct, note)
        return {**desk.state(slots), "change": change}

    @routes.post("/api/cells/<int:number>/rubric")
    def rubric(number: int) -> Json:
        seen, new = mapping(_field("seen")), mapping(_field("item"))
        wanted = (_number(new.get("points")), _comment(str(new.get("text", "")))) if new else None
        return {"change": marker.set_item(sheet(number), _item(seen) if seen else None, wanted)}

    @routes.get("/api/students/<alias>")
    def submission(alias: str) -> Json:
        return desk.submission(desk.student(alias), names=request.args.get("names") == "true")

    @routes.post("/api/students/<alias>/flag")
    def flag(alias: str) -> Json:
        seen, raised = _field("version", str), _field("raised", bool)
        return {"change": marker.flag(desk.student(alias), seen, raised)}

    @routes.post("/api/find")
    def find() -> Json:
        return {"alias": desk.find(_field("student", str))}

    @routes.post("/api/undo")
    def undo() -> Json:
        marker.undo(int(_number(_field("change"))), desk.sheets)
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


def _item(value: object) -> Item:
    fields = mapping(value)
    return Item(str(fields.get("id")), _number(fields.get("points")), str(fields.get("text")))
