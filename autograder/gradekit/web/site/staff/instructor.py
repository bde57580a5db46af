"""What only instructors can do: run an assignment, and keep the lists of students and staff."""

import io
import tempfile
from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, abort, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.grading.live.counting import pin
from gradekit.grading.live.lifecycle import Progress, Terms
from gradekit.model.assignment import Assignment
from gradekit.reports.term_table import write_term_table
from gradekit.similarity.page import similarity_page
from gradekit.store.marking.history import mark_history
from gradekit.store.site import people
from gradekit.store.site.attempts import Attempts
from gradekit.store.site.links import links_of, links_table
from gradekit.store.site.offers import read_offer
from gradekit.store.site.settings import site_folder
from gradekit.store.standing import Standing, standings
from gradekit.web.site import actions
from gradekit.web.site.actions import Report
from gradekit.web.site.context import offline_page, page, site
from gradekit.web.site.files import StaffUpload
from gradekit.web.site.staff import views
from gradekit.web.site.students.routes import download

routes = Blueprint("instructor", __name__, url_prefix="/staff")


@routes.before_request
def require_assignment() -> None:
    name = (request.view_args or {}).get("name")
    if name is not None and name not in site().course.assignments():
        abort(404, "The course has no assignment of that name.")


@routes.errorhandler(GradekitError)
def explain(error: GradekitError) -> ResponseReturnValue:
    """A form's refusal shows on the page that the form is on."""
    if request.method != "POST":
        return page("refusal.html", status=400, message=str(error)), 400
    return _back(Report(str(error), failed=True))


@routes.get("/assignments/<name>")
def assignment(name: str) -> ResponseReturnValue:
    state = site()
    task = state.tasks.latest(name)
    if task and task.report is None:
        return page("staff_task.html", name=name, task=task)
    state.tasks.forget_finished(name)
    return page(
        "staff_assignment.html",
        row=views.summary(state, name),
        view=views.class_view(state, name),
        finished=task and task.report,
        zone=state.course.settings.timezone,
        upload_pass={"pass": state.large_upload_pass},
        filled_in=_filled_in(name),
    )


@routes.get("/assignments/<name>/progress")
def progress(name: str) -> ResponseReturnValue:
    task = site().tasks.latest(name)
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
    return _back(actions.withdraw(site().course, name))


@routes.post("/assignments/<name>/deadline")
def set_deadline(name: str) -> ResponseReturnValue:
    return _back(Report(api.due(site().course, name, _typed("when")).summary))


@routes.post("/assignments/<name>/extension")
def set_extension(name: str) -> ResponseReturnValue:
    return _back(Report(api.extend(site().course, name, _typed("student"), _typed("when"))))


@routes.post("/assignments/<name>/collect")
def collect(name: str) -> ResponseReturnValue:
    lines = filter(None, map(str.strip, request.form.get("senders", "").splitlines()))
    matches = [(sender, who) for sender, _, who in (line.rpartition("=") for line in lines)]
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
    return offline_page(similarity_page(api.similar(site().course, name)))


@routes.get("/assignments/<name>/marks.csv")
def export(name: str) -> ResponseReturnValue:
    written = _written(lambda path: api.export(site().course, name, path))
    return _attachment(written, f"{name}.csv")


@routes.post("/assignments/<name>/export")
def export_into(name: str) -> ResponseReturnValue:
    if earlier := _filled_in(name):
        earlier.unlink()
    with StaffUpload(request.files.get("file")) as path:
        suffix = path.suffix if path.suffix.lower() in (".tsv", ".txt", ".xls") else ".csv"
        target = _exports(name) / f"{name}-upload{suffix}"
        column = request.form.get("column", "").strip()
        return _back(actions.export_into(site().course, name, path, target, column))


@routes.get("/assignments/<name>/export")
def filled_in(name: str) -> ResponseReturnValue:
    return send_file(_filled_in(name) or abort(404), as_attachment=True)


@routes.get("/assignments/<name>/students/<student>")
def submission(name: str, student: str) -> ResponseReturnValue:
    standing, attempts = _standing(name, student), Attempts(site().course, name, student)
    with site().gradebook.reading() as db:
        theirs = (student, standing.submitter)
        history = [change for change in mark_history(db, name) if change.student in theirs]
    return page(
        "staff_submission.html",
        assignment=_loaded(name),
        standing=standing,
        attempts=attempts.all()[::-1],
        counted=attempts.noted("placed"),
        history=history,
    )


@routes.get("/assignments/<name>/students/<student>/feedback/<notebook>")
def feedback(name: str, student: str, notebook: str) -> ResponseReturnValue:
    pages = api.feedback_pages(site().course, _loaded(name), student)
    return offline_page(pages.get(notebook) or abort(404))


@routes.get("/assignments/<name>/students/<student>/attempts/<int:number>")
def attempt_file(name: str, student: str, number: int) -> ResponseReturnValue:
    return download(_attempts(name, student).numbered(number) or abort(404))


@routes.post("/assignments/<name>/students/<student>/attempts/<int:number>")
def make_count(name: str, student: str, number: int) -> ResponseReturnValue:
    pin(site().gradebook, read_offer(site().gradebook, name), _attempts(name, student), number)
    return _back(Report(f"Attempt {number} of {student} now counts. Press Grade to grade it."))


@routes.get("/term.csv")
def term_table() -> ResponseReturnValue:
    marks = api.term(site().course)
    return _attachment(_written(lambda path: write_term_table(marks, path)), "term.csv")


@routes.get("/people")
def everyone() -> ResponseReturnValue:
    with site().gradebook.reading() as db:
        students, staff = people.class_list(db, site().course), people.staff_list(db)
    upload_pass = {"pass": site().large_upload_pass}
    return page("staff_people.html", students=students, staff=staff, upload_pass=upload_pass)


@routes.post("/people/roster")
def read_class_list() -> ResponseReturnValue:
    with StaffUpload(request.files.get("file")) as path:
        return _back(actions.read_class_list(site().course, path))


@routes.get("/people/links.csv")
def all_links() -> ResponseReturnValue:
    return _attachment(links_table(site().course, site().gradebook)[0], "links.csv")


@routes.post("/people/<any(student, staff):kind>/new-link")
def new_link(kind: str) -> ResponseReturnValue:
    person = request.form.get("person", "")
    _refuse_self(kind, person)
    people.revoke(site().gradebook, person, is_staff=kind == "staff")
    return _show_link(f"The old link of {person} no longer works. The new one is:", kind, person)


@routes.post("/people/staff")
def add_staff() -> ResponseReturnValue:
    role = (
        people.SiteRole.INSTRUCTOR
        if request.form.get("role") == "instructor"
        else people.SiteRole.TA
    )
    _refuse_self("staff", name := " ".join(_typed("person").split()))
    people.add_staff(site().gradebook, name, role)
    return _show_link(f"Send {name} this link, and nobody else:", "staff", name)


@routes.post("/people/staff/remove")
def remove_staff() -> ResponseReturnValue:
    _refuse_self("staff", person := request.form.get("person", ""))
    people.remove_staff(site().gradebook, person)
    return _back(Report(f"{person} can no longer sign in."))


def _back(notice: Report | None = None) -> ResponseReturnValue:
    if notice:
        site().notices[g.session] = notice
    name = (request.view_args or {}).get("name")
    return redirect(url_for(".assignment", name=name) if name else url_for(".everyone"), 303)


def _start(name: str, label: str, job: Callable[[Progress], Report]) -> ResponseReturnValue:
    site().tasks.start(name, label, job)
    return _back()


def _typed(field: str) -> str:
    if not (text := request.form.get(field, "").strip()) or len(text) > 200:
        raise GradekitError("A box was empty or too full, so nothing was changed.")
    return text


def _refuse_self(kind: str, person: str) -> None:
    if kind == "staff" and person == g.user.id:
        raise GradekitError(
            "That would sign you out. Ask another instructor, or use `gradekit staff`."
        )


def _show_link(summary: str, kind: str, person: str) -> ResponseReturnValue:
    found = links_of(site().course, site().gradebook, [person], is_staff=kind == "staff")
    return _back(Report(summary, link=found[person]))


def _loaded(name: str) -> Assignment:
    return site().sources.current(name).assignment


def _standing(name: str, student: str) -> Standing:
    found = standings(site().course, _loaded(name), [student])
    return found[0] if found else abort(404, "The course has no student with that id.")


def _attempts(name: str, student: str) -> Attempts:
    return Attempts(site().course, name, _standing(name, student).student.id)


def _written(write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "written"))
        return path.read_bytes()


def _attachment(content: bytes, filename: str) -> ResponseReturnValue:
    return send_file(io.BytesIO(content), "text/csv", as_attachment=True, download_name=filename)


def _exports(name: str) -> Path:
    return site_folder(site().course) / "exports" / name


def _filled_in(name: str) -> Path | None:
    return next(_exports(name).glob("*-upload.*"), None)
