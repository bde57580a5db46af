"""The marking page as a Flask blueprint, for `gradekit mark` and for the course site."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flask import Blueprint, Response, g, request, send_file, send_from_directory

from gradekit.errors import GradekitError
from gradekit.reports.pages import OFFLINE_POLICY, renderer
from gradekit.web.refusals import status_of

if TYPE_CHECKING:
    from gradekit.site.marking.requests import Marking, MarkingRequest

render = renderer("gradekit.web.marking", "gradekit.reports")

MOST_BYTES = 1_000_000  # in a request
_HEADERS = {
    "Content-Security-Policy": f"{OFFLINE_POLICY}; script-src 'self'; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Under /api. Each is answered by the method of that name of a MarkingRequest.
_CALLS = {
    "progress": ("GET", "/progress"),
    "queue": ("GET", "/cells/<int:number>"),
    "answer": ("POST", "/cells/<int:number>/answer"),
    "hold": ("POST", "/cells/<int:number>/hold"),
    "release": ("POST", "/release"),
    "mark": ("POST", "/cells/<int:number>/mark"),
    "comment": ("POST", "/cells/<int:number>/comment"),
    "rubric": ("POST", "/cells/<int:number>/rubric"),
    "override": ("POST", "/override"),
    "wrong_answers": ("GET", "/wrong"),
    "examples": ("POST", "/cells/<int:number>/examples"),
    "credit": ("POST", "/cells/<int:number>/credit"),
    "submission": ("GET", "/students/<alias>"),
    "flag": ("POST", "/students/<alias>/flag"),
    "adjust": ("POST", "/students/<alias>/adjust"),
    "regrade_requests": ("GET", "/requests"),
    "reply": ("POST", "/requests/<int:number>/reply"),
    "find": ("POST", "/find"),
    "undo": ("POST", "/undo"),
}


def marking_blueprint(
    marking: "Marking", marker_name: Callable[[], str], home: str = ""
) -> Blueprint:
    """Register it under a prefix that has `<assignment>` in it. The host refuses requests from
    other sites. `marker_name` is called before every request, and refuses a person with `abort`.
    `home` is the address of a page to go back to."""
    routes = Blueprint("marking", __name__)

    @routes.url_value_preprocessor
    def take_assignment(_: str | None, values: dict[str, Any] | None) -> None:
        g.marking_assignment = (values or {}).pop("assignment")

    @routes.before_request
    def admit() -> None:
        request.max_content_length = MOST_BYTES
        name, tab = marker_name(), request.headers.get("X-Marking-Page", "")[:64]
        sent = request.get_json() if request.method == "POST" else request.args.to_dict()
        g.marking_request = marking.request(g.marking_assignment, name, tab, sent)

    @routes.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @routes.errorhandler(GradekitError)
    def explain(error: GradekitError) -> Response:
        return Response(str(error), status_of(error), mimetype="text/plain")

    @routes.get("/")
    def page() -> str:
        name, marker = _asked().opened.assignment.name, _asked().marker.name
        return render("page.html", assignment=name, marker=marker, home=home)

    routes.get("/static/<name>")(script)
    routes.get("/notebook/<alias>")(notebook)
    routes.get("/file/<alias>/<int:number>")(submitted_file)
    for name, (method, rule) in _CALLS.items():
        routes.add_url_rule(f"/api{rule}", name, functools.partial(_call, name), methods=[method])
    return routes


def script(name: str) -> Response:
    return send_from_directory(Path(__file__).with_name("static"), name)


def notebook(alias: str) -> str:
    return render("whole.html", alias=alias, notebooks=_asked().notebooks(alias))


def submitted_file(alias: str, number: int) -> Response:
    """Only ever as a download: a student's file must not open as a page of this site."""
    path, name = _asked().submitted_file(alias, number)
    return send_file(path, "application/octet-stream", as_attachment=True, download_name=name)


def _call(method: str, **address: object) -> Any:
    return getattr(_asked(), method)(**address)


def _asked() -> "MarkingRequest":
    asked: MarkingRequest = g.marking_request
    return asked
