"""The addresses that an LMS knows us by."""

import shlex
from typing import TYPE_CHECKING

import flask
import jinja2
from flask import request
from werkzeug.wrappers import Response

from gradekit.errors import GradekitError
from gradekit.lms.lti.launch import LOGIN_SECONDS, Choices, Launches, NotConnected

if TYPE_CHECKING:
    from gradekit.web.lti import SignIn

# Unlike the rest of the site, these pages appear inside the LMS's own, and post back to it.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors *"
_FOLDERS = [jinja2.PackageLoader(room) for room in ("gradekit.web.lti", "gradekit.reports")]
_TEMPLATES = jinja2.Environment(loader=jinja2.ChoiceLoader(_FOLDERS), autoescape=True)


def make_routes(launches: Launches, sign_in: "SignIn") -> flask.Blueprint:
    routes = flask.Blueprint("lti", __name__)

    @routes.get("/keys")
    def keys() -> Response:
        return flask.jsonify(launches.public_keys())

    @routes.route("/login", methods=["GET", "POST"])
    def login() -> Response:
        parameters = request.values.to_dict()
        choosing = parameters.get("target_link_uri", "").endswith(flask.url_for(".choose"))
        if request.headers.get("Sec-Fetch-Dest") in ("iframe", "frame") and not choosing:
            return _page("Open the course site", reopen=parameters)
        started = launches.start(parameters, flask.url_for(".launch", _external=True))
        response = flask.redirect(started.url, 303)
        response.set_cookie(
            _cookie(started.state),
            started.secret,
            max_age=LOGIN_SECONDS,
            path=flask.url_for(".launch"),
            httponly=True,
            # It must come back with the LMS's post, which browsers allow only over TLS.
            secure=request.is_secure,
            samesite="None" if request.is_secure else None,
            partitioned=request.is_secure,
        )
        return response

    @routes.post("/choose", endpoint="choose")
    @routes.post("/launch")
    def launch() -> Response:
        secret = request.cookies.get(_cookie(request.form.get("state", "")), "")
        address = flask.url_for(".launch", _external=True)
        outcome = launches.finish(request.form.to_dict(), secret, address)
        if isinstance(outcome, Choices):
            return _page("Choose an assignment", choices=outcome)
        if isinstance(outcome, NotConnected):
            command = shlex.join(["gradekit", "lti", "connect", outcome.context.id])
            return _page("Connect this course", 403, context=outcome.context, command=command)
        return sign_in(outcome.role, outcome.person_id, outcome.name, outcome.assignment)

    @routes.errorhandler(GradekitError)
    def refuse(error: GradekitError) -> Response:
        return _page("You are not signed in", status=400, message=str(error))

    return routes


def _cookie(state: str) -> str:
    return f"gradekit-lti-{state}"


def _page(title: str, status: int = 200, **shown: object) -> Response:
    page = _TEMPLATES.get_template("lti.html").render(title=title, **shown)
    headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}
    return flask.Response(page, status, headers)
