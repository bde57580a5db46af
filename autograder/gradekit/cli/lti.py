"""Commands that connect the course site to an LMS."""

from typing import Annotated

import typer

from gradekit import api
from gradekit.cli.console import AssignmentName, say, say_list
from gradekit.errors import GradekitError

commands = typer.Typer()
lti = typer.Typer(help="Connect the course site to an LMS, by LTI 1.3.", no_args_is_help=True)
commands.add_typer(lti, name="lti")

_ADDRESSES = {
    "Tool, launch and redirection URL": "launch",
    "Login initiation URL": "login",
    "Public key set URL": "keys",
    "Deep linking (content selection) URL": "choose",
}


@lti.command(
    epilog="Example: gradekit lti register --moodle https://moodle.example.edu "
    "--client-id Ab3xY --deployment-id 4"
)
def register(
    client_id: Annotated[str, typer.Option(metavar="ID", help="The LMS's id for this tool.")],
    deployment_id: Annotated[list[str], typer.Option(metavar="ID", help="May be repeated.")],
    moodle: Annotated[
        str, typer.Option(metavar="URL", help="A Moodle's address, in place of the next four.")
    ] = "",
    issuer: Annotated[str, typer.Option(metavar="URL", help="The LMS's platform id.")] = "",
    login_url: Annotated[str, typer.Option(metavar="URL", help="For authentication.")] = "",
    token_url: Annotated[str, typer.Option(metavar="URL", help="For access tokens.")] = "",
    keys_url: Annotated[str, typer.Option(metavar="URL", help="The LMS's public keys.")] = "",
    audience: Annotated[
        str, typer.Option(metavar="URL", help="Of token requests, if the LMS names one.")
    ] = "",
) -> None:
    """Trust an LMS, with the details that it showed when the tool was added."""
    urls = issuer, login_url, token_url, keys_url
    platform = api.lti(api.open_course()).register(client_id, deployment_id, moodle, urls, audience)
    say(f"Registered {platform.issuer}.")
    say("Next: start `gradekit serve` again, and open the tool from the LMS as an instructor.")


@lti.command(epilog="Example: gradekit lti connect 42")
def connect(
    context: Annotated[str, typer.Argument(metavar="ID", help="As the first launch showed it.")],
) -> None:
    """Say which course in the LMS is this one. Only its people can sign in."""
    say(f"Connected to {api.lti(api.open_course()).connect(context).title}.")
    say("Next: gradekit lti sync")


@lti.command(epilog="Example: gradekit lti sync")
def sync(
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="USER=STUDENT", help="Say which student a user of the LMS is."),
    ] = None,
) -> None:
    """Read the class list from the LMS. Safe to run again."""
    from gradekit.web.actions import read_matches

    report = api.lti(api.open_course()).sync(read_matches(match or ()))
    say(f"Students in the LMS's course: {report.learners}.")
    say_list("New students", report.added)
    say_list("Not in the LMS's course, and kept", report.absent)
    say_list("Unclear, so they cannot sign in yet", report.unclear, most=None)
    if report.unclear:
        say("Next: gradekit lti sync --match USER=STUDENT")


@lti.command(epilog="Example: gradekit lti send 03-framingham")
def send(
    assignment: AssignmentName,
    again: Annotated[
        bool, typer.Option("--all", help="Also send the marks that were sent before.")
    ] = False,
) -> None:
    """Send a published assignment's new and changed marks. `publish` does this too."""
    report = api.lti(api.open_course()).send(assignment, again=again)
    say(f"Marks sent to the LMS: {report.sent}. It already had {report.unchanged}.")
    say_list("Held back", report.held)
    say_list("Worth a look", report.notes)
    say_list("Failed", report.failed, most=None)
    if report.failed:
        raise GradekitError("Some marks did not arrive. Run this again to retry just those.")


@lti.command(epilog="Example: gradekit lti status")
def status() -> None:
    """Show the addresses to give the LMS, what is connected, and the marks that failed."""
    found, site = api.lti(api.open_course()).status()
    for purpose, page in _ADDRESSES.items():
        say(f"{purpose}: {site}/lti/{page}")
    if found.platform is None:
        say("No LMS is registered. Next: add the tool in the LMS, then run gradekit lti register")
        return
    say(f"Registered: {found.platform.issuer}, with client id {found.platform.client_id}.")
    for context in found.contexts:
        state = "Connected" if context.connected else "Not connected"
        say(f"{state}: {context.title} ({context.id})")
    say(f"Students known in the LMS: {found.students}.")
    say_list("Marks sent", [f"{name}: {count}" for name, count in found.sent.items()], most=None)
    say_list("Failed, until `gradekit lti send`", found.failed, most=None)


@lti.command(epilog="Example: gradekit lti remove")
def remove() -> None:
    """Stop trusting the LMS. Students, their work and their marks stay."""
    api.lti(api.open_course()).remove()
    say("No LMS is registered now.")
