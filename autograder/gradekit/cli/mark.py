"""The command that opens the marking page."""

from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, say, say_list
from gradekit.model.state import State

commands = typer.Typer()


@commands.command(epilog='Example: gradekit mark 03-framingham --marker "Ada"')
def mark(
    name: AssignmentName,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, show_default="any free one", help="The port on 127.0.0.1."),
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    marker: Annotated[
        str, typer.Option(metavar="NAME", show_default="your login", help="Kept with each mark.")
    ] = "",
) -> None:
    """Mark written answers and review flags, in a browser."""
    import getpass
    import threading
    import webbrowser

    from gradekit.web.marking.server import marking_server

    course = api.open_course()
    assignment = api.assignment(course, name)
    marker = marker or getpass.getuser()
    with marking_server(course, assignment.name, marker, port) as server:
        waiting = (State.STALE, State.UNGRADED)
        behind = [s.student.id for s in api.standings(course, assignment) if s.state in waiting]
        say_list(f"New or changed, so run `gradekit grade {assignment.name}` for", behind)
        say(
            f"Marking {assignment.name} as {marker}. Keep this address private:\n\n  {server.url}\n"
        )
        say("Each change is saved at once. Press Ctrl-C to stop.")
        if not no_browser:  # a browser may not return until it is closed
            threading.Thread(
                target=webbrowser.open, args=[server.single_use_url], daemon=True
            ).start()
        server.serve()
    say(f"\nNext: gradekit feedback {assignment.name}")
