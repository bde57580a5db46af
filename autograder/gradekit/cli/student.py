"""The command for students. It is the whole command line of their distribution."""

from pathlib import Path
from typing import Annotated

import typer

from gradekit.cli.console import new_app, run, say, say_list

commands = typer.Typer()


@commands.command(epilog="Example: gradekit check 03-framingham.ipynb")
def check(
    notebook: Annotated[Path, typer.Argument(metavar="NOTEBOOK", help="It is never changed.")],
) -> None:
    """For students: run the visible tests from a clean start."""
    from gradekit.authoring import check

    checked = check.check(notebook)
    width = max((len(question.status) for question in checked.questions), default=0)
    for question in checked.questions:
        say(f"{question.status:{width}}  {question.title}")
        for line in question.details:
            say(f"{'':{width}}    {line}")
    sections = {
        "Files missing from the notebook's folder; download them again": checked.missing_files,
        "Cells that stopped": checked.errors,
        "Damaged cells": checked.damage,
        "Paths that grading cannot reach; use just the file's name": checked.absolute_paths,
        "Written questions with no answer": checked.unanswered,
    }
    for heading, lines in sections.items():
        say_list(f"\n{heading}", lines)
    if checked.whose_numbers:
        say(f"\n{checked.whose_numbers}")
    if not checked.passes:
        say("\nNot every visible test passes yet. Next: work on those, save, and check again.")
        raise typer.Exit(1)
    step = "look at the points above, then" if any(sections.values()) else "when you are ready,"
    say("\nEvery visible test passes. Grading may add hidden tests, which try other inputs.")
    say(f"Next: {step} hand in {notebook.name}.")


def main() -> None:
    app = new_app("Check your work before you hand it in.", "Example: gradekit check NAME.ipynb")
    app.callback()(lambda: None)  # or typer would drop the name of the only command
    app.add_typer(commands)
    run(app)
