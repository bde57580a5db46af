"""A student's pages. Each is about whoever is signed in, and their group."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flask import Blueprint, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge

from gradekit.model.site import NotAllowed, NotFound, Refusal, TooLarge
from gradekit.model.times import utc_now
from gradekit.web.actions import Report, describe_terms
from gradekit.web.refusals import status_of
from gradekit.web.site.access import sign_out
from gradekit.web.site.context import download, memory, offline_page, page, site, wants_json

if TYPE_CHECKING:
    from gradekit.site.students import StudentPages

ARRIVED = "gradekit.arrived"  # in the WSGI environment: when the request's last byte came

routes = Blueprint("student", __name__)


@routes.get("/")
def home() -> ResponseReturnValue:
    rows = _own().overview()
    if wants_json():
        return {"student": g.user.id, "assignments": [row.as_json() for row in rows]}
    balance, undecided = _own().late_days(rows)
    return page("student_home.html", rows=rows, balance=balance, undecided=undecided)


@routes.get("/term")
def term() -> ResponseReturnValue:
    return page("student_term.html", term=_own().term_mark())


@routes.get("/assignments/<name>")
def assignment(name: str) -> ResponseReturnValue:
    return _assignment_page(name)


@routes.post("/assignments/<name>")
def hand_in(name: str) -> ResponseReturnValue:
    try:
        receipt = _own().hand_in(name, _sent_files(), request.environ.get(ARRIVED) or utc_now())
    except Refusal as refusal:
        if wants_json() or isinstance(refusal, NotFound):
            raise
        notice = Report(f"Nothing was handed in. {refusal}", failed=True)
        return _assignment_page(name, notice=notice), status_of(refusal)
    if wants_json():
        return receipt
    return redirect(url_for("student.assignment", name=name, _anchor="attempt"), 303)


@routes.get("/assignments/<name>/release.zip")
def release(name: str) -> ResponseReturnValue:
    archive = io.BytesIO(_own().release(name))
    return send_file(archive, as_attachment=True, download_name=f"{name}.zip")


@routes.get("/assignments/<name>/attempts/<int:number>")
def attempt(name: str, number: int) -> ResponseReturnValue:
    return _assignment_page(name, _own().attempt(name, _sender(), number))


@routes.get("/assignments/<name>/attempts/<int:number>/progress")
def progress(name: str, number: int) -> ResponseReturnValue:
    return {"stage": _own().stage(name, _sender(), number)}


@routes.get("/assignments/<name>/attempts/<int:number>/file")
def attempt_file(name: str, number: int) -> ResponseReturnValue:
    return download(_own().attempt(name, _sender(), number))


@routes.get("/assignments/<name>/attempts/<int:number>/run/<notebook>")
def attempt_run(name: str, number: int, notebook: str) -> ResponseReturnValue:
    return offline_page(_own().run_page(name, _sender(), number, notebook))


@routes.get("/assignments/<name>/feedback/<notebook>")
def feedback(name: str, notebook: str) -> ResponseReturnValue:
    return offline_page(_own().feedback_page(name, notebook))


@routes.post("/assignments/<name>/regrade")
def ask_for_regrade(name: str) -> ResponseReturnValue:
    typed = request.form.get("text", "")
    try:
        _own().ask_for_regrade(name, request.form.get("question", ""), typed)
    except (NotAllowed, NotFound):
        raise
    except Refusal as refusal:
        return _assignment_page(name, notice=Report(str(refusal), failed=True), typed=typed), 400
    memory().notices[g.session] = Report("Your request was sent. The reply will show on this page.")
    return redirect(url_for("student.assignment", name=name), 303)


@routes.post("/sign-out")
def leave() -> ResponseReturnValue:
    sign_out()
    return page("signed_out.html")


def _own() -> "StudentPages":
    return site().student(g.user.id)


def _sender() -> str:
    return request.args.get("by") or str(g.user.id)


def _sent_files() -> Iterator[tuple[str, bytes]]:
    try:
        files = request.files.getlist("file")
    except RequestEntityTooLarge as error:
        raise TooLarge(site().settings.upload_mb) from error
    yield from ((file.filename, file.read()) for file in files if file.filename)


def _assignment_page(name: str, made: object = None, **values: object) -> str | dict[str, object]:
    view = _own().assignment(name)
    if wants_json():
        return view.as_json()
    shown = next((attempt for attempt in view.attempts if attempt.made == made), view.latest)
    values = {"typed": "", "rules": describe_terms(view.terms.offer), **values}
    return page("student_assignment.html", view=view, shown=shown, **values)
