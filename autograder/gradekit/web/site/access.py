"""Who is asking, and whether they may. A blueprint that is not named here admits nobody."""

import secrets

from flask import Response, abort, g, redirect, request, url_for

from gradekit.model.site import SESSION_LENGTH, SiteRole, User
from gradekit.web.site.context import form_token, site

STAFF = frozenset({SiteRole.TA, SiteRole.INSTRUCTOR})
ADMITTED = {
    "student": frozenset({SiteRole.STUDENT}),
    "staff": STAFF,
    "marking": STAFF,
    "instructor": frozenset({SiteRole.INSTRUCTOR}),
}
NEED_NO_SESSION = ("assets", "links")  # a personal link is its own proof
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def admit() -> None:
    room = (request.blueprint or "").partition(".")[0]
    if request.url_rule is None or room == "lti":  # a launch comes from the LMS, with its own proof
        return
    changes = request.method not in _SAFE_METHODS
    if changes:
        _refuse_other_sites()
    if room in NEED_NO_SESSION:
        return
    roles = ADMITTED.get(room, frozenset())
    if not resume_session(is_staff=SiteRole.STUDENT not in roles):
        if request.endpoint == "student.home" and resume_session(is_staff=True):
            abort(redirect(url_for("staff.home")))
        abort(401, "You are not signed in. Open your personal link, or come from your LMS.")
    if g.user.role not in roles:
        abort(403, "Only an instructor can do that.")
    if changes:
        _require_our_own_page()


def resume_session(*, is_staff: bool) -> User | None:
    token = request.cookies.get(_cookie_name(is_staff), "")
    user = site().sessions.user(token, is_staff=is_staff) if token else None
    if user:
        g.user, g.session = user, token
    return user


def sign_in(user: User) -> None:
    """`keep_cookie` puts the session in the response."""
    if resume_session(is_staff=user.is_staff) != user:
        g.user, g.session = user, site().sessions.start(user)
        g.new_session = True


def sign_in_from_lms(role: str, person: str, name: str, assignment: str | None) -> Response:
    sign_in(user := User(SiteRole(role), person, name))
    if assignment and user.role is SiteRole.INSTRUCTOR:
        place = url_for("instructor.assignments.assignment", name=assignment)
    elif assignment and user.role is SiteRole.STUDENT:
        place = url_for("student.assignment", name=assignment)
    else:
        place = url_for("staff.home" if user.is_staff else "student.home")
    return Response(status=303, headers={"Location": place})


def sign_out() -> None:
    site().sessions.end(g.pop("session"))


def keep_cookie(response: Response) -> None:
    if g.get("new_session"):
        response.set_cookie(
            _cookie_name(g.user.is_staff),
            g.session,
            max_age=SESSION_LENGTH,
            path=request.script_root or "/",
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )


def _cookie_name(is_staff: bool) -> str:
    """Courses on one host do not sign each other out, and staff can try a student's link."""
    return f"gradekit-{'staff' if is_staff else 'student'}-{site().links.signature('cookie')[:8]}"


def _own_origin() -> str:
    return f"{request.scheme}://{request.host}"


def _refuse_other_sites() -> None:
    # Our pages send no referrer, and so browsers give their forms the origin "null".
    origin = request.headers.get("Origin", "null")
    fetched_from = request.headers.get("Sec-Fetch-Site", "none")
    if origin not in ("null", _own_origin()) or fetched_from not in ("none", "same-origin"):
        abort(
            403,
            "This request came from another site, and was refused. If this site is behind a "
            "proxy, its operator must set c.GradeKitSite.url.",
        )


def _require_our_own_page() -> None:
    """A script's request names our origin, and a form carries a token made from the session."""
    if request.headers.get("Origin") != _own_origin():
        offered = request.form.get("form_token", "")
        if not secrets.compare_digest(offered.encode(), form_token().encode()):
            abort(403, "This form is out of date, so nothing was changed. Reload the page.")
