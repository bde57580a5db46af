"""What all staff can see. TAs go from here to the marking page."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from gradekit.web.site.access import sign_out
from gradekit.web.site.context import page, site

routes = Blueprint("staff", __name__, url_prefix="/staff")


@routes.get("/")
def home() -> ResponseReturnValue:
    return page("staff_home.html", rows=site().staff.overview())


@routes.post("/sign-out")
def leave() -> ResponseReturnValue:
    sign_out()
    return page("signed_out.html")
