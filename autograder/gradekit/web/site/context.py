"""What every route of the site shares."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from flask import Response, current_app, g, request, send_file, url_for
from markupsafe import Markup

from gradekit.model.site import User
from gradekit.model.times import spell_date
from gradekit.reports.pages import OFFLINE_POLICY, renderer
from gradekit.web.actions import Report
from gradekit.web.site.tasks import Tasks

if TYPE_CHECKING:
    from gradekit.site.state import Site
    from gradekit.store.site.attempts import Attempt

fill = renderer("gradekit.web.site", "gradekit.reports")


@dataclass
class Memory:
    """What the server keeps from one request to the next."""

    site: "Site"
    tasks: Tasks = field(default_factory=Tasks)
    notices: dict[str, Report] = field(default_factory=dict)  # by session, for its next page
    tickets: dict[str, User] = field(default_factory=dict)  # sign-ins that work once

    def __post_init__(self) -> None:
        # In the address of instructors' uploads. It only lifts the limit on size.
        self.large_upload_pass = self.site.links.signature("large upload")[:20]

    def new_ticket(self, user: User) -> str:
        self.tickets[ticket := secrets.token_hex(20)] = user
        return ticket


def memory() -> Memory:
    current: Memory = current_app.extensions["gradekit"]
    return current


def site() -> "Site":
    return memory().site


def form_token() -> str:
    return site().links.signature(f"form {g.session}")


def wants_json() -> bool:
    if request.endpoint == "links.hand_in":
        return True
    offered = ["text/html", "application/json"]
    return request.accept_mimetypes.best_match(offered) == "application/json"


def page(template: str, **values: object) -> str:
    signed_in = "session" in g
    return fill(
        template,
        url_for=url_for,
        when=_when,
        course_title=site().title,
        user=g.user if signed_in else None,
        form_token=form_token() if signed_in else "",
        address=g.get("clean_address", ""),
        **{"notice": memory().notices.pop(g.get("session", ""), None), **values},
    )


def offline_page(html: str) -> Response:
    """Feedback or a report, which holds students' content and so may run and fetch nothing."""
    policy = f"{OFFLINE_POLICY}; frame-ancestors 'none'"
    return Response(html, headers={"Content-Security-Policy": policy})


def download(made: "Attempt") -> Response:
    return send_file(
        made.upload_path,
        "application/octet-stream",
        as_attachment=True,
        download_name=made.filename,
    )


def _when(moment: datetime) -> Markup:
    """In the course's zone, until the page's script puts it in the reader's own."""
    spelt = spell_date(moment, site().zone)
    return Markup('<time datetime="{}Z">{}</time>').format(f"{moment:%Y-%m-%dT%H:%M:%S}", spelt)
