"""The command that looks for similar submissions."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, progress, say, say_list
from gradekit.cli.options import output_option

commands = typer.Typer()


@commands.command(epilog="Example: gradekit similar 03-framingham --against ../last-year")
def similar(
    name: AssignmentName,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Earlier work to compare with too. May be repeated."),
    ] = None,
    output: Annotated[
        Path | None,
        output_option(
            "The page to write, or a .csv file for a table of the pairs as well.",
            "exports/ASSIGNMENT-similar.html",
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="List the N best pairs, even if chance explains them."
        ),
    ] = None,
) -> None:
    """Rank pairs of similar submissions, for a person to look at."""
    from gradekit.reports.pages import counted
    from gradekit.similarity.page import check_destination, write_similarity

    course = api.open_course()
    name = course.require_assignment(name)
    page = course.root / "exports" / f"{name}-similar.html"
    table = output if output and output.suffix.lower() == ".csv" else None
    if output:
        check_destination(output)
        page = page if table else output
    with progress("Comparing questions") as advance:
        found = api.similar(course, name, against or (), top, advance)
    write_similarity(found, page)

    earlier = f", with {found.earlier:,} from earlier years" if found.earlier else ""
    compared = counted(found.students, "submission")
    say(f"Compared {compared} with each other{earlier} and with the solution.")
    say_list("Could not be read", [f"{who}: {why}" for who, why in found.skipped.items()])
    say_list("Similar pairs", [f"{p.score:6.1f}  {p.a.id} and {p.b.id}" for p in found.pairs])
    if not found.pairs:
        say("No two are more alike than chance explains.")
    if table:
        write_similarity(found, table)
        say(f"Wrote {table}.")
    say(f"Next: open {os.path.relpath(page)} in a browser. No mark has been changed.")
