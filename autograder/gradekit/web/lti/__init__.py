"""The course site's door for LTI 1.3. It can be imported without the `lti` extra."""

from collections.abc import Callable

import flask

from gradekit.errors import GradekitError
from gradekit.lms.lti.registration import read_platform, require_installed
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook

SignIn = Callable[[str, str, str, str | None], flask.Response]  # role, id, name, assignment


def blueprint(course: Course, gradebook: Gradebook, sign_in: SignIn) -> flask.Blueprint | None:
    """None if no LMS is registered."""
    if not _is_registered(gradebook):
        return None
    require_installed()
    from gradekit.web.lti.routes import make_routes

    return make_routes(course, gradebook, sign_in)


def on_publish(course: Course, assignment: str) -> list[str]:
    """Send the marks, and return lines for staff. A failure does not undo the publication."""
    with Gradebook(course) as gradebook:
        if not _is_registered(gradebook):
            return []
    retry = f"To try again, publish again or run: gradekit lti send {assignment}"
    try:
        require_installed()
        from gradekit.lms.lti.sync import send_marks

        report = send_marks(course, assignment)
    except GradekitError as error:
        return [f"No marks were sent to the LMS. {error}", retry]
    lines = [f"Marks sent to the LMS: {report.sent}. It already had {report.unchanged}."]
    lines += [f"Held back from the LMS: {line}" for line in report.held]
    lines += [f"Sending failed for {line}" for line in report.failed]
    return lines + [retry] * bool(report.failed)


def _is_registered(gradebook: Gradebook) -> bool:
    with gradebook.reading() as db:
        return read_platform(db) is not None
