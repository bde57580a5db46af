"""A student's pages. No address names a student: each is about whoever is signed in."""

import io
from datetime import datetime

from flask import Blueprint, abort, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, TooManyRequests

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.grading.live.intake import NotAllowed, TooOften, require_open, take_attempt
from gradekit.model.times import utc_now
from gradekit.reports.student_page import PageMaker
from gradekit.store.files import read_source
from gradekit.store.marking import regrades
from gradekit.store.site.attempts import Attempt, Attempts
from gradekit.store.site.offers import Offer, PersonalOffer, personal_offer, read_offers
from gradekit.web.site.access import sign_out
from gradekit.web.site.actions import Report
from gradekit.web.site.context import offline_page, page, site, wants_json
from gradekit.web.site.files import personal_release, read_upload
from gradekit.web.site.students import views

ARRIVED = "gradekit.arrived"  # in the WSGI environment: when the request's last byte came

routes = Blueprint("student", __name__)


@routes.get("/")
def home() -> ResponseReturnValue:
    rows = views.overview(site(), g.user.id)
    if wants_json():
        return {"student": g.user.id, "assignments": [row.as_json() for row in rows]}
    balance, undecided = views.late_days(site(), g.user.id, rows)
    return page("student_home.html", rows=rows, balance=balance, undecided=undecided)


@routes.get("/term")
def term() -> ResponseReturnValue:
    return page("student_term.html", term=views.term_mark(site(), g.user.id))


@routes.get("/assignments/<name>")
def assignment(name: str) -> ResponseReturnValue:
    return _assignment_page(name)


@routes.post("/assignments/<name>")
def hand_in(name: str) -> ResponseReturnValue:
    try:
        attempt = _take(name)
    except HTTPException as refusal:
        if wants_json() or refusal.code == 404:
            raise
        reason = too_large() if refusal.code == 413 else refusal.description
        notice = Report(f"Nothing was handed in. {reason}", failed=True)
        return _assignment_page(name, notice=notice), refusal.code or 400
    if wants_json():
        return views.receipt(name, g.user.id, attempt)
    return redirect(url_for("student.assignment", name=name, _anchor="attempt"), 303)


@routes.get("/assignments/<name>/release.zip")
def release(name: str) -> ResponseReturnValue:
    if not _terms(name).may_submit:
        abort(403, f"{name} is closed, so it can no longer be downloaded.")
    archive = personal_release(site().course, name, g.user.id)
    return send_file(io.BytesIO(archive), as_attachment=True, download_name=f"{name}.zip")


@routes.get("/assignments/<name>/attempts/<int:number>")
def attempt(name: str, number: int) -> ResponseReturnValue:
    return _assignment_page(name, _attempt(name, number).number)


@routes.get("/assignments/<name>/attempts/<int:number>/progress")
def progress(name: str, number: int) -> ResponseReturnValue:
    return {"stage": views.stage(_attempt(name, number), _offer(name))}


@routes.get("/assignments/<name>/attempts/<int:number>/file")
def attempt_file(name: str, number: int) -> ResponseReturnValue:
    return download(_attempt(name, number))


@routes.get("/assignments/<name>/attempts/<int:number>/run/<notebook>")
def attempt_run(name: str, number: int, notebook: str) -> ResponseReturnValue:
    made, source = _attempt(name, number), site().sources.current(name)
    graded = made.graded() if views.run_can_be_shown(made, source) else None
    if graded is None:
        abort(404, "Only the runs of your newest attempts are kept. Hand the notebook in again.")
    files = read_source(made.files_folder, ())
    pages = PageMaker(site().course, source.assignment).preview(g.user.id, *graded, files=files)
    return offline_page(pages.get(notebook) or abort(404))


@routes.get("/assignments/<name>/feedback/<notebook>")
def feedback(name: str, notebook: str) -> ResponseReturnValue:
    if not _terms(name).sees_marks:
        abort(403, f"The marks of {name} are not published yet.")
    try:
        pages = api.feedback_pages(
            site().course, site().sources.current(name).assignment, g.user.id
        )
    except GradekitError:
        abort(404, "There is no feedback for you at the moment. Look again later.")
    return offline_page(pages.get(notebook) or abort(404))


@routes.post("/assignments/<name>/regrade")
def ask_for_regrade(name: str) -> ResponseReturnValue:
    standing = views.AssignmentView(site(), _terms(name)).standing
    if standing is None or standing.result is None:
        abort(403, f"You have no published marks for {name} to ask about.")
    loaded, typed = site().sources.current(name).assignment, request.form.get("text", "")
    question = views.marked_questions(loaded).get(request.form.get("question", ""))
    try:
        if question is None:
            raise GradekitError("Choose the question that you want us to look at again.")
        regrades.ask(site().gradebook, loaded, g.user.id, question.cells[0], typed)
    except GradekitError as error:
        return _assignment_page(name, notice=Report(str(error), failed=True), typed=typed), 400
    site().notices[g.session] = Report("Your request was sent. The reply will show on this page.")
    return redirect(url_for("student.assignment", name=name), 303)


@routes.post("/sign-out")
def leave() -> ResponseReturnValue:
    sign_out()
    return page("signed_out.html")


def download(made: Attempt) -> ResponseReturnValue:
    return send_file(
        made.upload_path,
        "application/octet-stream",
        as_attachment=True,
        download_name=made.filename,
    )


def too_large() -> str:
    return (
        f"The file is larger than the limit of {site().settings.upload_mb} MB. Clear the "
        "notebook's outputs, leave out the data files, and try again."
    )


def _take(name: str) -> Attempt:
    state, arrived = site(), request.environ.get(ARRIVED) or utc_now()
    terms, attempts = _terms(name, arrived), Attempts(state.course, name, g.user.id)
    try:
        require_open(terms)
        state.uploads.admit(name, g.user.id)
        limits = state.settings.upload_mb, state.course.settings.submission_mb
        upload = read_upload(request.files.getlist("file"), *limits)
        made = take_attempt(attempts, terms, upload, arrived, state.settings.stored_mb)
    except TooOften as refusal:
        raise TooManyRequests(str(refusal), retry_after=refusal.wait_seconds) from refusal
    except NotAllowed as refusal:
        abort(403, str(refusal))
    state.arrived(name, g.user.id)
    return made


def _assignment_page(name: str, number: int = 0, **values: object) -> str | dict[str, object]:
    view = views.AssignmentView(site(), _terms(name))
    if wants_json():
        return view.as_json()
    shown = next((a for a in view.attempts if a.made.number == number), view.latest)
    return page("student_assignment.html", view=view, shown=shown, **{"typed": "", **values})


def _offer(name: str) -> Offer:
    """An assignment that was never opened or published is, to a student, not there."""
    with site().gradebook.reading() as db:
        return read_offers(db).get(name) or abort(404, "There is no such assignment on this site.")


def _terms(name: str, at: datetime | None = None) -> PersonalOffer:
    offer = _offer(name)
    with site().gradebook.reading() as db:
        return personal_offer(db, site().course, offer, g.user.id, at or utc_now())


def _attempt(name: str, number: int) -> Attempt:
    attempts = Attempts(site().course, _offer(name).assignment, g.user.id)
    return attempts.numbered(number) or abort(404, "You have no attempt with that number.")
