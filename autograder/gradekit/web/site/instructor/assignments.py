"""Run an assignment, from opening it to exporting its marks."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, abort, request, send_file
from flask.typing import ResponseReturnValue

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.model.progress import Progress
from gradekit.model.site import Terms
from gradekit.web import actions
from gradekit.web.actions import Report, read_matches
from gradekit.web.site.context import download, memory, offline_page, page, site
from gradekit.web.site.instructor.forms import attachment, back, typed
from gradekit.web.site.staff_upload import StaffUpload

routes = Blueprint("assignments", __name__)


@routes.before_request
def require_assignment() -> None:
    name = (request.view_args or {}).get("name")
    if name is not None and name not in site().course.assignments():
        abort(404, "The course has no assignment of that name.")


@routes.get("/assignments/<name>")
def assignment(name: str) -> ResponseReturnValue:
    task = memory().tasks.latest(name)
    if task and task.report is None:
        return page("staff_task.html", name=name, task=task)
    memory().tasks.forget_finished(name)
    return page(
        "staff_assignment.html",
        row=site().staff.summary(name),
        view=site().staff.class_view(name),
        finished=task and task.report,
        zone=site().course.settings.timezone,
        upload_pass={"pass": memory().large_upload_pass},
        filled_in=site().staff.filled_in(name),
    )


@routes.get("/assignments/<name>/progress")
def progress(name: str) -> ResponseReturnValue:
    task = memory().tasks.latest(name)
    if task is None or task.report:
        return {"stage": "done"}
    return {"stage": "running", "done": task.done, "total": task.total}


@routes.post("/assignments/<name>/open")
def open_assignment(name: str) -> ResponseReturnValue:
    limit = request.form.get("attempts", "").strip() or "0"
    if not (limit.isdecimal() and len(limit) < 9):
        raise GradekitError("The limit on attempts must be a whole number, or empty for no limit.")
    terms = Terms("show_hidden" in request.form, int(limit), request.form.get("counts") == "best")
    course = site().course
    return _start(name, "Opening", lambda _: actions.open_assignment(course, name, terms))


@routes.post("/assignments/<name>/<any(close, grade, publish):step>")
def run_step(name: str, step: str) -> ResponseReturnValue:
    label, action = {
        "close": ("Closing", actions.close_assignment),
        "grade": ("Grading", actions.grade),
        "publish": ("Publishing", actions.publish),
    }[step]
    course = site().course
    return _start(name, label, lambda advance: action(course, name, advance))


@routes.post("/assignments/<name>/withdraw")
def withdraw(name: str) -> ResponseReturnValue:
    return back(actions.withdraw(site().course, name))


@routes.post("/assignments/<name>/deadline")
def set_deadline(name: str) -> ResponseReturnValue:
    return back(Report(api.due(site().course, name, typed("when")).summary))


@routes.post("/assignments/<name>/extension")
def set_extension(name: str) -> ResponseReturnValue:
    return back(Report(api.extend(site().course, name, typed("student"), typed("when"))))


@routes.post("/assignments/<name>/collect")
def collect(name: str) -> ResponseReturnValue:
    lines = map(str.strip, request.form.get("senders", "").splitlines())
    matches = read_matches(filter(None, lines))
    options = {option: option in request.form for option in ("before_due", "force")}
    course, upload = site().course, StaffUpload(request.files.get("file"))

    def job(advance: Progress) -> Report:
        with upload as path:
            return actions.collect(course, name, path, advance, matches=matches, **options)

    return _start(name, "Collecting", job)


@routes.get("/assignments/<name>/report")
def report(name: str) -> ResponseReturnValue:
    written = _written(lambda path: api.report(site().course, name, path))
    return offline_page(written.decode())


@routes.get("/assignments/<name>/similar")
def similar(name: str) -> ResponseReturnValue:
    return offline_page(site().staff.similar_page(name))


@routes.get("/assignments/<name>/marks.csv")
def export(name: str) -> ResponseReturnValue:
    written = _written(lambda path: api.export(site().course, name, path))
    return attachment(written, f"{name}.csv")


@routes.post("/assignments/<name>/export")
def export_into(name: str) -> ResponseReturnValue:
    with StaffUpload(request.files.get("file")) as path:
        target = site().staff.place_to_fill_in(name, path)
        column = request.form.get("column", "").strip()
        found = api.export_into(site().course, name, path, target, column=column or None)
    return back(actions.filled_in(found, target.name, api.assignment(site().course, name).points))


@routes.get("/assignments/<name>/export")
def filled_in(name: str) -> ResponseReturnValue:
    return send_file(site().staff.filled_in(name) or abort(404), as_attachment=True)


@routes.get("/assignments/<name>/students/<student>")
def submission(name: str, student: str) -> ResponseReturnValue:
    return page("staff_submission.html", **vars(site().staff.submission(name, student)))


@routes.get("/assignments/<name>/students/<student>/feedback/<notebook>")
def feedback(name: str, student: str, notebook: str) -> ResponseReturnValue:
    return offline_page(site().feedback_page(name, student, notebook))


@routes.get("/assignments/<name>/students/<student>/attempts/<int:number>")
def attempt_file(name: str, student: str, number: int) -> ResponseReturnValue:
    return download(site().staff.attempt(name, student, number))


@routes.post("/assignments/<name>/students/<student>/attempts/<int:number>")
def make_count(name: str, student: str, number: int) -> ResponseReturnValue:
    site().staff.make_count(name, student, number)
    return back(Report(f"Attempt {number} of {student} now counts. Press Grade to grade it."))


@routes.get("/term.csv")
def term_table() -> ResponseReturnValue:
    marks = api.term(site().course)
    return attachment(_written(lambda path: api.export_term(marks, path)), "term.csv")


def _start(name: str, label: str, job: Callable[[Progress], Report]) -> ResponseReturnValue:
    memory().tasks.start(name, label, job)
    return back()


def _written(write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "written"))
        return path.read_bytes()
