"""Commands that write feedback and the class report."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, progress, say, say_list
from gradekit.cli.options import OnlyStudents, output_option
from gradekit.model.state import State

commands = typer.Typer()


@commands.command(epilog="Example: gradekit feedback 03-framingham")
def feedback(name: AssignmentName, student: OnlyStudents = None) -> None:
    """Write each student a page with their marks and hints."""
    from gradekit.reports.pages import counted

    course = api.open_course()
    name = course.require_assignment(name)
    with progress("Writing feedback") as advance:
        written = api.feedback(course, name, student or None, advance)
    run, archive = written.pages, written.archive

    folder = course.feedback(name, next(iter(run.written)) if len(run.written) == 1 else "STUDENT")
    place = f", in {os.path.relpath(folder)}" if run.written else ""
    say(f"Wrote feedback for {counted(len(run.written), 'student')}{place}.")
    if archive:
        say(f"To upload to the LMS: {os.path.relpath(archive)}")
        for line in written.advice:
            say(line)
    unreadable = [who for who, state in run.written.items() if state is State.UNREADABLE]
    say_list("Could not be graded, so the page gives the cause and no mark", unreadable)
    say_list("No page", [f"{who}: {why}" for who, why in run.skipped.items()])
    if unmarked := list(run.written.values()).count(State.UNMARKED):
        say(f"Hand marking is unfinished for {counted(unmarked, 'student')}; their pages say so.")
    if run.skipped or not run.written:
        say(f"Next: gradekit grade {name}, then this command again.")
        raise typer.Exit(0 if run.written else 1)
    if unmarked or unreadable:
        say(f"Next: gradekit mark {name}, then this command again.")
    else:
        say(f"Next: hand the pages back, and run gradekit export {name}")


@commands.command(epilog="Example: gradekit report 03-framingham -o week3.html")
def report(
    name: AssignmentName,
    output: Annotated[
        Path | None, output_option("The page to write.", "exports/ASSIGNMENT-report.html")
    ] = None,
) -> None:
    """Write a page on how the class did, with plots."""
    from gradekit.reports.pages import counted

    course = api.open_course()
    name = course.require_assignment(name)
    path = output or course.root / "exports" / f"{name}-report.html"
    with progress("Explaining") as advance:
        states = api.report(course, name, path, advance)
    say(f"Wrote a report on {counted(states[State.FINAL] + states[State.UNMARKED], 'student')}.")
    if behind := states[State.STALE] + states[State.UNGRADED]:
        say(f"Left out, until `gradekit grade {name}`: {counted(behind, 'submission')}.")
    if states[State.UNMARKED]:
        say(f"Its totals are provisional until `gradekit mark {name}` is finished.")
    say(f"Next: open {os.path.relpath(path)} in a browser.")
