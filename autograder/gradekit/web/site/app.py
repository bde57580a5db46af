"""Put the site together: its blueprints, the headers of every answer, and how it says no."""

import logging
from pathlib import Path

from flask import Blueprint, Flask, Response, g, jsonify, request
from werkzeug.exceptions import HTTPException

from gradekit.errors import GradekitError
from gradekit.model.site import Refusal, TooLarge
from gradekit.web import lti
from gradekit.web.marking.blueprint import marking_blueprint
from gradekit.web.refusals import status_of
from gradekit.web.site import access, instructor, links, staff, students
from gradekit.web.site.context import Memory, fill, memory, page, site, wants_json

LARGE_UPLOAD = 4_000_000_000  # bytes of an LMS's zip
STAFF_FORM = 1_000_000
FORM_ALLOWANCE = 10_000  # bytes of a form around its file
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_app(kept: Memory) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["gradekit"] = kept
    for routes in (_assets(), links.routes, students.routes, staff.routes, instructor.routes):
        app.register_blueprint(routes)
    marking = marking_blueprint(kept.site.marking, lambda: g.user.name, home="../../")
    app.register_blueprint(marking, url_prefix="/staff/mark/<assignment>")
    if launches := lti.blueprint(kept.site, access.sign_in_from_lms):
        app.register_blueprint(launches, url_prefix="/lti")
    app.before_request(_limit_size)
    app.before_request(access.admit)
    app.after_request(_finish)
    app.register_error_handler(Exception, _explain)
    return app


def body_limit(kept: Memory, path: str, query: str) -> int:
    """In bytes. It is known from the address, so that the server need not store what is too big."""
    if path.startswith(("/staff/", "/lti/")):
        return LARGE_UPLOAD if query == f"pass={kept.large_upload_pass}" else STAFF_FORM
    return int(kept.site.upload_bytes + FORM_ALLOWANCE)


def _assets() -> Blueprint:
    routes = Blueprint(
        "assets",
        __name__,
        static_folder=Path(__file__).with_name("static"),
        static_url_path="/static",
    )
    sheet = fill("site.css")

    @routes.get("/site.css")
    def style() -> Response:
        return Response(sheet, mimetype="text/css", headers={"Cache-Control": "max-age=600"})

    return routes


def _limit_size() -> None:
    request.max_content_length = body_limit(
        memory(), request.path, request.query_string.decode("latin-1")
    )


def _finish(response: Response) -> Response:
    access.keep_cookie(response)
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    if request.blueprint != "assets":
        response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _explain(error: Exception) -> Response:
    status, message = _refusal(error)
    if wants_json():
        response = jsonify(error=message)
    elif request.blueprint == "marking" and "/api/" in request.path:
        response = Response(message, mimetype="text/plain")
    else:
        response = Response(page("refusal.html", status=status, message=message))
    response.status_code = status
    if wait := getattr(error, "wait_seconds", None):
        response.headers["Retry-After"] = str(wait)
    return response


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        status = error.code or 500
        if status == 413 and request.blueprint in ("student", "links"):
            return status, str(TooLarge(site().settings.upload_mb))
        return status, error.description or ""
    for_staff = not {"staff", "instructor", "marking", "lti"}.isdisjoint(request.blueprints)
    if isinstance(error, GradekitError) and (for_staff or isinstance(error, Refusal)):
        return status_of(error), str(error)
    # The route is named, and not the address, which may be a personal link.
    expected = isinstance(error, GradekitError | OSError)
    logging.getLogger(__name__).error(
        "%s failed: %s", request.endpoint, error, exc_info=None if expected else error
    )
    return 500, (
        "The site had a fault, which is not your doing. If you were handing in and have no "
        "receipt, try again. If it happens again, tell the course staff."
    )
