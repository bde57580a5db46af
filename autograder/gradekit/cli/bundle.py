"""The command that carries an assignment to Gradescope."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, say, say_list

commands = typer.Typer()


@commands.command(epilog="Example: gradekit bundle 03-framingham -o framingham.zip")
def bundle(
    assignment: AssignmentName,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.zip",
            dir_okay=False,
            show_default="exports/ASSIGNMENT-autograder.zip",
            help="The zip to write.",
        ),
    ] = None,
    memory_mb: Annotated[
        int, typer.Option(min=512, help="The memory that you give it on Gradescope.")
    ] = 768,
    minutes: Annotated[
        float, typer.Option(min=1, help="The time that you give it on Gradescope.")
    ] = 10,
    library: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another library for students to use. May be repeated."),
    ] = None,
) -> None:
    """Make an Otter autograder zip for Gradescope."""

    course = api.open_course()
    name = course.require_assignment(assignment)
    path = output or course.root / "exports" / f"{name}-autograder.zip"
    made = api.bundle(
        course, name, path, memory_mb=memory_mb, minutes=minutes, libraries=library or ()
    )
    say(f"Wrote {os.path.relpath(path)}. It holds the solutions, so keep it from students.")
    say(f"A notebook gets {made.notebook_mb} MB of Gradescope's {memory_mb} MB.")
    say_list("Tests to look at", made.warnings)
    by_hand = f", and manual grading for {made.hand_points:g} more" if made.hand_points else ""
    say(
        "Next: upload it to a Gradescope programming assignment, "
        f"with {made.automatic_points:g} autograder points{by_hand}."
    )
