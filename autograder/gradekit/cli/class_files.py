"""Commands that bring in the class list, submissions and deadlines, and send marks back."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, progress, say, say_list
from gradekit.cli.options import (
    LmsColumn,
    LmsFile,
    LmsMaximum,
    StudentName,
    check_lms_options,
    marks_file,
    output_option,
)
from gradekit.errors import GradekitError
from gradekit.lms.system import System
from gradekit.model.state import State

if TYPE_CHECKING:
    from gradekit.lms.tables.fill_in import ExportReport

commands = typer.Typer()

When = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[WHEN]",
        help="A date and time in the course's zone. A date alone means the end of that day, "
        '"none" removes it, and nothing shows it.',
    ),
]


def read_matches(typed: list[str] | None) -> list[tuple[str, str]]:
    pairs = [pair.rpartition("=") for pair in typed or ()]
    if not all(sender and student for sender, _, student in pairs):
        raise GradekitError("--match needs a sender and a student, such as --match 31001=alee")
    return [(sender, student) for sender, _, student in pairs]


@commands.command(epilog="Example: gradekit roster grades.csv")
def roster(
    file: Annotated[Path, typer.Argument(help="A grade file from the LMS, or a class list.")],
) -> None:
    """Read the class list from a file.

    It may be an LMS's grade file, GitHub Classroom's roster, or a CSV or Excel list.
    """
    report = api.roster(api.open_course(), file)
    say(f"{file} ({report.lms}): {len(report.added)} new, {report.known} already known.")
    say_list("New students", report.added)
    say_list("Taken to be students already known, by name", report.by_name)
    say_list("Different students with one name", report.namesakes)
    say_list("Not in this file, and kept", report.absent)
    say_list("Submissions that were under another id", report.moved, most=None)
    say_list("Rows left out", report.skipped, most=None)
    say_list("Worth a look", report.notes, most=None)
    say("Next: gradekit collect ASSIGNMENT submissions.zip")


@commands.command(epilog="Example: gradekit collect 03-framingham submissions.zip")
def collect(
    assignment: AssignmentName,
    path: Annotated[
        Path | None,
        typer.Argument(help="The LMS's zip, or a folder. Without it, the nbgrader exchange."),
    ] = None,
    class_list: Annotated[
        Path | None,
        typer.Option(
            "--roster", metavar="FILE", help="Read this class list first, with any groups."
        ),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SENDER=STUDENT",
            help="Say who a sender is, or who is in a group. It is remembered.",
        ),
    ] = None,
    before_due: Annotated[
        bool, typer.Option("--before-due", help="Prefer the last attempt that was on time.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Take this download even over newer work, or if it looks wrong."
        ),
    ] = False,
) -> None:
    """Put each student's submission in submitted/. Safe to run again."""
    course = api.open_course()
    name = course.require_assignment(assignment)
    with progress("Collecting") as advance:
        report = api.collect(
            course,
            name,
            path,
            roster=class_list,
            matches=read_matches(match),
            before_due=before_due,
            force=force,
            progress=advance,
        )
    groups = {"new": report.new, "updated": report.updated, "unchanged": report.unchanged}
    counts = ", ".join(f"{len(students)} {kind}" for kind, students in groups.items())
    say(f"{name}, from {path or 'the exchange'} ({report.lms}): {counts}.")
    for kind, students in groups.items():
        lines = textwrap.wrap(", ".join(students), 96, break_on_hyphens=False)
        if lines:
            say("\n  ".join([f"{kind.capitalize()} submissions ({len(students)}):", *lines]))
    say_list("Groups", report.groups)
    say_list("Missing", report.missing, most=None)
    say_list("Late", report.late, most=None)
    say_list("Matched by name alone", report.by_name)
    say_list("Not on the class list, so added", report.unlisted, most=None)
    say_list("Submissions that were under another id", report.moved, most=None)
    say_list("Worth a look", report.notes, most=None)
    say_list("Not placed", report.unplaced, most=None)
    if report.kept:
        say(f"Other attempts set aside in .gradekit/attempts/{name}/: {report.kept}")
    if report.untimed:
        advice = " Give the worksheet to `gradekit roster`, and collect again."
        say(
            f"With no time, so no late penalty: {report.untimed}."
            + advice * (report.lms is System.MOODLE)
        )
    if not any(groups.values()):
        raise GradekitError(
            f"No submission was collected from {path or 'the exchange'}. Check that it is this "
            "assignment's download, or a folder with a subfolder for each student."
        )
    say(f"Next: gradekit grade {name}")


@commands.command(epilog='Example: gradekit due 03-framingham "2 March 2027 5pm"')
def due(assignment: AssignmentName, when: When = None) -> None:
    """Set or show an assignment's deadline."""
    course = api.open_course()
    name = course.require_assignment(assignment)
    report = api.due(course, name, " ".join(when or ()))
    say(report.summary)
    say_list("Extensions", report.extensions, most=None)
    say(f"Next: gradekit extend {name} STUDENT WHEN, or gradekit collect {name} submissions.zip")


@commands.command(epilog='Example: gradekit extend 03-framingham alee "+2 days"')
def extend(
    assignment: AssignmentName,
    student: StudentName,
    when: When = None,
) -> None:
    """Give one student a later deadline.

    Give a date, or a length of time after the class's deadline.
    """
    course = api.open_course()
    name = course.require_assignment(assignment)
    say(api.extend(course, name, student, " ".join(when or ())))
    say(f"Penalties follow at once. Next: gradekit status {name}")


@commands.command(epilog="Example: gradekit export 03-framingham --into grades.csv -o upload.csv")
def export(
    assignment: AssignmentName,
    into: LmsFile = None,
    output: Annotated[Path | None, output_option("A .csv or .json file.", "in exports/")] = None,
    column: LmsColumn = None,
    out_of: LmsMaximum = None,
) -> None:
    """Write the final marks to a file.

    They go into the LMS's grade file, a plain table, or JSON.
    """
    course = api.open_course()
    loaded = api.assignment(course, assignment)
    name = loaded.name
    check_lms_options(into, column, out_of)
    output = marks_file(course.root, name, into, output, *(() if into else (".json",)))
    if into is None:
        with progress("Explaining") as advance:
            states = api.export(course, name, output, advance)
        counts = ", ".join(f"{states[state]} {state}" for state in State if states[state])
        say(f"Wrote {output}: {counts or 'no students yet'}. Only final marks have a total.")
        unfinished = states.keys() - {State.FINAL, State.MISSING}
        say(f"Next: gradekit {f'status {name}' if unfinished else f'export {name} --into FILE'}")
        return

    report = api.export_into(course, name, into, output, column=column, out_of=out_of)
    say_export(report, output, loaded.points)
    say(f"Next: upload {output}" if report.filled else f"Next: gradekit status {name}")


def say_export(report: "ExportReport", output: Path, points: float = 100) -> None:
    from gradekit.lms.vendors import moodle

    scale = "as the file gives no maximum (see --out-of)"
    if report.maximum:
        scale = f"scaled to {report.maximum:g}"
    say(f"Wrote {output} ({report.lms}). Marks filled in under {report.column!r}: {report.filled}.")
    say(f"They are out of {points:g}, {scale}.")
    if report.already_there:
        count = "every one" if report.already_there == report.filled else report.already_there
        say(f"The LMS's file already held {count} of them.")
    say_list("Cell left as it was: submitted nothing", report.nothing)
    say_list("Cell left as it was: no final mark to give", report.held)
    say_list("Earlier marks replaced", report.replaced)
    say_list("Worth a look", report.notes, most=None)
    say_list("Submitted, but no row in the file is clearly theirs", report.no_row, most=None)
    if report.no_row:
        say("Give a current grade file to `gradekit roster`, or see `gradekit collect --match`.")
    if report.lms is System.MOODLE and report.filled > report.already_there:
        say(moodle.UPLOAD_ORDER)
        say(moodle.HOW_TO_CHECK)
