"""What the instructor's pages share: reading a form, and answering it."""

import io

from flask import g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from gradekit.errors import GradekitError
from gradekit.web.actions import Report
from gradekit.web.refusals import status_of
from gradekit.web.site.context import memory, page


def explain(error: GradekitError) -> ResponseReturnValue:
    """A form's refusal shows on the page that the form is on."""
    if request.method != "POST":
        status = status_of(error)
        return page("refusal.html", status=status, message=str(error)), status
    return back(Report(str(error), failed=True))


def back(notice: Report | None = None) -> ResponseReturnValue:
    if notice:
        memory().notices[g.session] = notice
    name = (request.view_args or {}).get("name")
    place = "instructor.assignments.assignment" if name else "instructor.people.everyone"
    return redirect(url_for(place, name=name), 303)


def typed(field: str) -> str:
    if not (text := request.form.get(field, "").strip()) or len(text) > 200:
        raise GradekitError("A box was empty or too full, so nothing was changed.")
    return text


def attachment(content: bytes, filename: str) -> ResponseReturnValue:
    return send_file(io.BytesIO(content), "text/csv", as_attachment=True, download_name=filename)
