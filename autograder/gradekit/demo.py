"""The whole job in a scratch course: build, grade a simulated class, mark, and report."""

import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradekit import api
from gradekit.authoring.simulate import Simulated, hand_in, simulate
from gradekit.engine.host.choose import why_no_sandbox
from gradekit.errors import GradekitError
from gradekit.grading.batch import Options, Summary
from gradekit.model.assignment import Assignment, Role
from gradekit.model.progress import Progress
from gradekit.model.site import SiteRole
from gradekit.store.course import CONFIG_FILE, Course
from gradekit.store.files import write_file
from gradekit.store.marking.changes import give_mark
from gradekit.store.standing import Standing

ASSIGNMENT = "03-framingham"
MARKER = "simulated marker"
LEFT_UNMARKED = 8  # one student in this many, so that the marking page has work to show
_SIGN = ".gradekit-demo"
_WARNING = b"`gradekit demo` made this folder, and empties it on each run.\n"
# The user's own nbgrader settings are read too, and must not lead the demo to a real course.
_SETTINGS = """
c.CourseDirectory.root = __import__("os").path.dirname(__file__)
c.CourseDirectory.db_url = "sqlite:///" + c.CourseDirectory.root + "/gradebook.db"
c.CourseDirectory.directory_structure = "{{nbgrader_step}}/{{student_id}}/{{assignment_id}}"
for _step in ("source", "release", "submitted", "autograded", "feedback"):
    c.CourseDirectory[_step + "_directory"] = _step
c.GradeKit.wall_seconds = {seconds}  # short, so that the endless loop does not hold up the demo
"""


@dataclass
class Demo:
    summary: Summary
    standings: list[Standing]
    to_open: dict[str, Path]
    site: list[str]  # lines that say how to open the course site


def run_demo(folder: Path, size: int, say: Callable[[str], None], progress: Progress) -> Demo:
    unconfined = why_no_sandbox()
    course = _fresh_course(folder, seconds=10 if unconfined else 3)
    say(f"Building {ASSIGNMENT} in {folder}.")
    assignment = api.build(course, ASSIGNMENT).assignment
    students = simulate(course, assignment, size, awkward=True)
    hand_in(course, assignment, students)
    how = f"with no sandbox ({unconfined}), which is slower" if unconfined else "in the sandbox"
    say(f"Grading {size} simulated students {how}.")
    summary = api.grade(course, ASSIGNMENT, Options(sandbox=not unconfined), progress)
    say("Marking most of the written answers with a simulated marker, and writing feedback.")
    _mark(course, assignment, [s for n, s in enumerate(students, 1) if n % LEFT_UNMARKED])
    api.feedback(course, ASSIGNMENT, None, progress)
    table = course.root / "exports" / f"{ASSIGNMENT}.csv"
    report = table.with_name(f"{ASSIGNMENT}-report.html")
    api.export(course, ASSIGNMENT, table)
    api.report(course, ASSIGNMENT, report)

    example, notebook = max(students, key=lambda s: len(s.mistakes)), assignment.notebooks[0]
    to_open = {
        "A student's feedback": course.feedback(ASSIGNMENT, example.id) / f"{notebook.name}.html",
        "The class report": report,
        "The marks": table,
        "What students get": course.release(ASSIGNMENT) / notebook.filename,
    }
    shown = {what: folder / path.relative_to(course.root) for what, path in to_open.items()}
    site = [f"\nThe course site cannot run here: {unconfined}."]
    if not unconfined:
        site = _open_site(course, folder, assignment, example.id)
    return Demo(summary, api.standings(course, assignment), shown, site)


def _fresh_course(folder: Path, seconds: int) -> Course:
    entries = list(folder.iterdir()) if folder.is_dir() else []
    if folder.is_file() or (entries and not (folder / _SIGN).is_file()):
        raise GradekitError(
            f"{folder} is not the folder of an earlier demo, so it is left alone. Name a new "
            "one: gradekit demo DIR"
        )
    write_file(folder / _SIGN, _WARNING)
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != _SIGN:
            entry.unlink()
    api.init(folder)
    write_file(folder / ".gitignore", b"*\n")
    settings = (folder / CONFIG_FILE).read_bytes() + _SETTINGS.format(seconds=seconds).encode()
    write_file(folder / CONFIG_FILE, settings)
    return Course.open(folder)


def _open_site(course: Course, folder: Path, assignment: Assignment, student: str) -> list[str]:
    """Returns what to say about it."""
    api.open_assignment(course, assignment.name)
    with api.site(course) as site:
        staff = site.people.add_staff("Demo instructor", SiteRole.INSTRUCTOR).id
        theirs = site.links.of([student], is_staff=False)[student]
        ours = site.links.of([staff], is_staff=True)[staff]
    return [
        "",
        f"To try the course site, run `cd {shlex.quote(str(folder))} && gradekit serve`, and open:",
        f"  As the simulated student {student}: {theirs}",
        f"  As staff: {ours}",
    ]


def _mark(course: Course, assignment: Assignment, students: Sequence[Simulated]) -> None:
    """A whole answer gets every item of the rubric, and a brief one the first."""
    answered = [student for student in students if student.kind not in ("blank", "truncated")]
    for key, cell in assignment.marked_cells():
        for brief in (False, True) if cell.role is Role.WRITTEN else ():
            group = [student.id for student in answered if (key in student.brief) == brief]
            give_mark(course, assignment, key, group, marker=MARKER, items=[0] if brief else "all")
