"""Commands that run the course site."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, progress, say, say_list, say_report
from gradekit.errors import GradekitError
from gradekit.model.site import SiteRole, Terms

commands = typer.Typer()

Address = Annotated[
    str,
    typer.Option(
        "--url",
        metavar="ADDRESS",
        show_default="c.GradeKitSite.url, or where `serve` last listened",
        help="What links start with.",
    ),
]


class Counts(StrEnum):
    LAST = "last"
    BEST = "best"


class StaffRole(StrEnum):
    TA = "ta"
    INSTRUCTOR = "instructor"


@commands.command("open", epilog="Example: gradekit open 03-framingham --attempts 5 --counts best")
def open_assignment(
    name: AssignmentName,
    attempts: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Limit the attempts. 0, as at first, is no limit."),
    ] = None,
    counts: Annotated[
        Counts | None, typer.Option(help="Which attempt counts. At first it is the last.")
    ] = None,
    show_hidden: Annotated[
        bool | None,
        typer.Option(
            "--show-hidden/--no-show-hidden",
            help="Show each attempt's marks on the hidden tests. It needs --attempts.",
        ),
    ] = None,
) -> None:
    """Let students download an assignment and submit it on the site.

    An option that you leave out stays as it was.
    """
    from gradekit.web import actions

    terms = Terms(show_hidden, attempts, None if counts is None else counts is Counts.BEST)
    say_report(actions.open_assignment(api.open_course(), name, terms))
    say("Next: gradekit links -o links.csv, and gradekit serve")


@commands.command(epilog="Example: gradekit close 03-framingham")
def close(name: AssignmentName) -> None:
    """End downloads and submissions of an assignment on the site."""
    from gradekit.web import actions

    course = api.open_course()
    name = course.require_assignment(name)
    with progress("Finding each student's best attempt") as advance:
        report = actions.close_assignment(course, name, advance)
    say_report(report)
    say(f"Next: gradekit grade {shlex.quote(name)}")


@commands.command(epilog="Example: gradekit publish 03-framingham")
def publish(
    name: AssignmentName,
    undo: Annotated[bool, typer.Option("--undo", help="Hide the marks again.")] = False,
) -> None:
    """Show students their marks and feedback on the site. It ends submissions."""
    from gradekit.web import actions

    course = api.open_course()
    name = course.require_assignment(name)
    with progress("Grading") as advance:
        report = actions.withdraw(course, name) if undo else actions.publish(course, name, advance)
    say_report(report)
    say(f"Next: gradekit {'publish' if undo else 'export'} {shlex.quote(name)}")


@commands.command(epilog="Example: gradekit links -o links.csv")
def links(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="A CSV to write.")
    ] = Path("links.csv"),
    revoke: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Replace this student's link. May be repeated."),
    ] = None,
    url: Address = "",
) -> None:
    """Write each student's personal link to the site. Links stay the same until revoked."""
    with api.site(api.open_course()) as site:
        address = site.links.address(url)
        for student in revoke or ():
            site.people.revoke(student, is_staff=False)
            say(f"The old link of {student} no longer works, and they are signed out.")
        count = site.links.write_table(output, address)
    say(f"Wrote {output}, with {count} link{'s' * (count != 1)} to {address}.")
    say("A link is as good as a password, so send each student only their own.")
    say("Next: gradekit serve")


@commands.command(epilog='Example: gradekit staff "Ada Lee" --role instructor')
def staff(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="List the staff, if left out.")
    ] = None,
    role: Annotated[
        StaffRole | None,
        typer.Option(help="A TA (the default) can mark. An instructor can do everything."),
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Replace their link.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take them off the staff.")] = False,
    url: Address = "",
) -> None:
    """Add a member of staff to the site, and print their link."""
    if name is None and (role or revoke or remove):
        raise GradekitError('Say whom you mean, as in: gradekit staff "Ada Lee" --revoke')
    with api.site(api.open_course()) as site:
        address = site.links.address(url)
        if name is None:
            say_list("Staff", [f"{user.name}: {user.role}" for user in site.people.staff()], None)
            say("To add someone: gradekit staff NAME --role instructor (or ta)")
        elif remove:
            site.people.remove_staff(name)
            say(f"{name} can no longer sign in.")
        else:
            if revoke:
                site.people.revoke(name, is_staff=True)
            user = site.people.add_staff(name, SiteRole(role) if role else None)
            link = site.links.of([user.id], is_staff=True, url=address)[user.id]
            say(f"{user.name} ({user.role}) signs in with this link. Keep it private:\n\n  {link}")


@commands.command(epilog="Example: gradekit serve --port 8470")
def serve(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, show_default="as last time, or 8470", help="0 is any free port."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Do not open the staff page.")
    ] = False,
) -> None:
    """Run the course site.

    Students hand in there, and staff grade, mark and publish.
    """
    import getpass
    import sys
    import threading
    import webbrowser

    from gradekit.web.site.server import running_site

    with running_site(api.open_course(), host, port, getpass.getuser()) as site:
        behind = f", for {site.public_address}" * (site.public_address != site.address)
        say(f"The course site is listening at {site.address}/{behind}")
        if site.is_exposed:
            say("Warning: links and work cross the network unencrypted. Put a TLS proxy in front.")
        say("Students' links: gradekit links -o links.csv")
        say("A link for staff: gradekit staff NAME --role instructor (or ta)")
        if sys.stdout.isatty():  # and so not a log
            say(f"To sign in as an instructor now (it works once): {site.sign_in_once}")
        say("Press Ctrl-C to stop.")
        if not no_browser:  # a browser may not return until it is closed
            threading.Thread(target=webbrowser.open, args=[site.sign_in_once], daemon=True).start()
        site.serve()
