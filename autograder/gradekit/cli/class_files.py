"""Commands that bring in the class list, submissions and deadlines, and send marks back."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, progress, say, say_list, say_report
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


@commands.command(epilog="Example: gradekit roster grades.csv")
def roster(
    file: Annotated[Path, typer.Argument(help="A grade file from the LMS, or a class list.")],
) -> None:
    """Read the class list from a file.

    It may be an LMS's grade file, GitHub Classroom's roster, or a CSV or Excel list.
    """
    from gradekit.web import actions

    say_report(actions.read_class_list(api.open_course(), file))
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
    from gradekit.web import actions

    course = api.open_course()
    name = course.require_assignment(assignment)
    with progress("Collecting") as advance:
        options = {"roster": class_list, "before_due": before_due, "force": force}
        report = actions.collect(
            course, name, path, advance, matches=actions.read_matches(match or ()), **options
        )
    say_report(report)
    if report.failed:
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
    from gradekit.web import actions

    say_report(actions.filled_in(report, str(output), points))
