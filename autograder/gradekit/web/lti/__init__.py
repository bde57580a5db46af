"""The course site's door for LTI 1.3. It can be imported without the `lti` extra."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import flask

if TYPE_CHECKING:
    from gradekit.site.state import Site

SignIn = Callable[[str, str, str, str | None], flask.Response]  # role, id, name, assignment


def blueprint(site: "Site", sign_in: SignIn) -> flask.Blueprint | None:
    """None if no LMS is registered."""
    if not (launches := site.lti.launches(site.gradebook)):
        return None
    from gradekit.web.lti.routes import make_routes

    return make_routes(launches, sign_in)
