"""Personal links: in a browser they sign their owner in, and scripts hand in through them."""

from flask import Blueprint, abort, g, redirect, url_for
from flask.typing import ResponseReturnValue

from gradekit.model.site import LINK_PATH, User
from gradekit.web.site import students
from gradekit.web.site.access import sign_in
from gradekit.web.site.context import memory, site, wants_json

routes = Blueprint("links", __name__, url_prefix=LINK_PATH)


@routes.get("/<token>", strict_slashes=False)
def enter(token: str) -> ResponseReturnValue:
    user = memory().tickets.pop(token, None) or _owner(token)
    if user.is_staff:
        sign_in(user)
        return redirect(url_for("staff.home"), 303)
    _act_as(user, url_for("student.home"))
    return students.home()


@routes.get("/<token>/<name>", strict_slashes=False)
def assignment(token: str, name: str) -> ResponseReturnValue:
    _act_as(_student(token), url_for("student.assignment", name=name))
    return students.assignment(name)


@routes.post("/<token>/<name>", strict_slashes=False)
def hand_in(token: str, name: str) -> ResponseReturnValue:
    g.user = _student(token)
    return students.hand_in(name)


def _owner(token: str) -> User:
    return site().links.owner(token) or abort(
        403,
        "This link does not work. It may be cut short, or have been replaced by a new one. Ask "
        "the course staff for yours.",
    )


def _student(token: str) -> User:
    user = _owner(token)
    return abort(403, "This is not a student's link.") if user.is_staff else user


def _act_as(user: User, address: str) -> None:
    """The page's script then takes the link out of the address bar and the history."""
    if not wants_json():
        sign_in(user)
    g.user, g.clean_address = user, address
