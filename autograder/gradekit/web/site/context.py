"""What every route of the site shares."""

import hmac
import secrets
from collections.abc import Callable
from datetime import datetime

from flask import Response, current_app, g, request, url_for
from markupsafe import Markup

from gradekit.grading.live.intake import RateLimit
from gradekit.model.times import spell_date
from gradekit.reports.pages import OFFLINE_POLICY, renderer
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.links import course_key
from gradekit.store.site.people import User
from gradekit.store.site.settings import site_settings
from gradekit.store.site.sources import Sources
from gradekit.web.site.actions import Report
from gradekit.web.site.staff.tasks import Tasks

fill = renderer("gradekit.web.site", "gradekit.reports")


class Site:
    def __init__(
        self, course: Course, gradebook: Gradebook, arrived: Callable[[str, str], None]
    ) -> None:
        """`arrived` is told the assignment and the student of each new attempt."""
        self.course, self.gradebook, self.arrived = course, gradebook, arrived
        self.settings, self.zone = site_settings(course), course.zone
        self.title: str = course.directories.course_id or course.root.name
        self.sources, self.tasks = Sources(course), Tasks()
        self.uploads = RateLimit(self.settings.uploads_per_minute)
        self.notices: dict[str, Report] = {}  # by session, for its next page
        self.tickets: dict[str, User] = {}  # sign-ins that work once
        with gradebook.writing():
            self._key = course_key(course)

    def signature(self, purpose: str) -> str:
        return hmac.new(self._key, purpose.encode(errors="replace"), "sha256").hexdigest()

    @property
    def large_upload_pass(self) -> str:
        """In the address of instructors' uploads. It only lifts the limit on size."""
        return self.signature("large upload")[:20]

    def new_ticket(self, user: User) -> str:
        self.tickets[ticket := secrets.token_hex(20)] = user
        return ticket


def site() -> Site:
    current: Site = current_app.extensions["gradekit"]
    return current


def form_token() -> str:
    return site().signature(f"form {g.session}")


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
        **{"notice": site().notices.pop(g.get("session", ""), None), **values},
    )


def offline_page(html: str) -> Response:
    """Feedback or a report, which holds students' content and so may run and fetch nothing."""
    policy = f"{OFFLINE_POLICY}; frame-ancestors 'none'"
    return Response(html, headers={"Content-Security-Policy": policy})


def _when(moment: datetime) -> Markup:
    """In the course's zone, until the page's script puts it in the reader's own."""
    spelt = spell_date(moment, site().zone)
    return Markup('<time datetime="{}Z">{}</time>').format(f"{moment:%Y-%m-%dT%H:%M:%S}", spelt)
