"""The marking page on its own, for whoever holds its address."""

import secrets
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, redirect, request
from werkzeug.exceptions import HTTPException

from gradekit.web.marking.blueprint import marking_blueprint

if TYPE_CHECKING:
    from gradekit.site.marking.requests import Marking

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def create_app(marking: "Marking", assignment: str, marker: str, token: str, ticket: str) -> Flask:
    """Everything lies under /TOKEN/. /TICKET/ leads there, once."""
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(
        marking_blueprint(marking, lambda: marker),
        url_prefix=f"/{token}",
        url_defaults={"assignment": assignment},
    )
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

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    return app
