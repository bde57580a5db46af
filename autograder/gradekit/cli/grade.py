"""The commands `grade` and `status`."""

from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import LISTED, AssignmentName, progress, say
from gradekit.cli.options import OnlyStudents
from gradekit.cli.standings import say_graded, say_one, say_standings

commands = typer.Typer()


@commands.command(epilog="Example: gradekit grade 03-framingham")
def grade(
    assignment: AssignmentName,
    student: OnlyStudents = None,
    force: Annotated[bool, typer.Option("--force", help="Grade unchanged work too.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="How many at once. [default: one a core]"),
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run submissions with full access to your files.")
    ] = False,
    scheduler: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Grade on the workers of this Dask scheduler.")
    ] = "",
) -> None:
    """Grade the submissions that are new or changed."""
    if not no_sandbox:
        api.warm_up(assignment, force=force)
    from gradekit.grading.batch import Options

    course = api.open_course()
    options = Options(student or (), force, jobs, not no_sandbox, scheduler)
    with progress("Grading") as advance:
        summary = api.grade(
            course, assignment, options, advance, lambda: say("Waiting for another `grade` to end.")
        )
    say_graded(summary)
    found = api.standings(course, summary.assignment, student, just_graded=True)
    say_standings(summary.assignment, found, LISTED)


@commands.command(epilog="Example: gradekit status 03-framingham")
def status(
    assignment: Annotated[
        str | None, typer.Argument(metavar="[ASSIGNMENT]", help="All of them, if left out.")
    ] = None,
    student: Annotated[
        str | None, typer.Option(metavar="ID", help="Each mark and repair of this student.")
    ] = None,
) -> None:
    """List the work that needs a person.

    That is unreadable, flagged, missing, stale and unmarked work.
    """
    from gradekit.errors import GradekitError

    course = api.open_course()
    for name in [assignment] if assignment else course.assignments():
        loaded = api.assignment(course, name)
        found = api.standings(course, loaded, [student] if student else None)
        if student and not found:
            raise GradekitError(f"No student has the id {student!r}. `gradekit status` lists ids.")
        if student:
            say_one(loaded, found[0])
        elif assignment or course.students_who_submitted(name):
            say_standings(loaded, found, None if assignment else LISTED)
        else:
            say(f"{name}: no submissions yet. Next: gradekit collect {name} PATH")
