"""Keep the lists of students and staff, and their links."""

from flask import Blueprint, g, request
from flask.typing import ResponseReturnValue

from gradekit.errors import GradekitError
from gradekit.model.site import SiteRole
from gradekit.web import actions
from gradekit.web.actions import Report
from gradekit.web.site.context import memory, page, site
from gradekit.web.site.instructor.forms import attachment, back, typed
from gradekit.web.site.staff_upload import StaffUpload

routes = Blueprint("people", __name__)


@routes.get("/people")
def everyone() -> ResponseReturnValue:
    students, staff = site().people.students(), site().people.staff()
    upload_pass = {"pass": memory().large_upload_pass}
    return page("staff_people.html", students=students, staff=staff, upload_pass=upload_pass)


@routes.post("/people/roster")
def read_class_list() -> ResponseReturnValue:
    with StaffUpload(request.files.get("file")) as path:
        return back(actions.read_class_list(site().course, path))


@routes.get("/people/links.csv")
def all_links() -> ResponseReturnValue:
    return attachment(site().links.table()[0], "links.csv")


@routes.post("/people/<any(student, staff):kind>/new-link")
def new_link(kind: str) -> ResponseReturnValue:
    person = request.form.get("person", "")
    _refuse_self(kind, person)
    site().people.revoke(person, is_staff=kind == "staff")
    return _show_link(f"The old link of {person} no longer works. The new one is:", kind, person)


@routes.post("/people/staff")
def add_staff() -> ResponseReturnValue:
    role = SiteRole.INSTRUCTOR if request.form.get("role") == "instructor" else SiteRole.TA
    _refuse_self("staff", name := " ".join(typed("person").split()))
    site().people.add_staff(name, role)
    return _show_link(f"Send {name} this link, and nobody else:", "staff", name)


@routes.post("/people/staff/remove")
def remove_staff() -> ResponseReturnValue:
    _refuse_self("staff", person := request.form.get("person", ""))
    site().people.remove_staff(person)
    return back(Report(f"{person} can no longer sign in."))


def _refuse_self(kind: str, person: str) -> None:
    if kind == "staff" and person == g.user.id:
        raise GradekitError(
            "That would sign you out. Ask another instructor, or use `gradekit staff`."
        )


def _show_link(summary: str, kind: str, person: str) -> ResponseReturnValue:
    found = site().links.of([person], is_staff=kind == "staff")
    return back(Report(summary, link=found[person]))
