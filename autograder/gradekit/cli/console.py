"""What the commands share: the assignment argument, plain messages and a progress bar."""

import contextlib
import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit.errors import GradekitError

if TYPE_CHECKING:
    from gradekit.web.actions import Report

AssignmentName = Annotated[
    str, typer.Argument(metavar="ASSIGNMENT", help="The name of a folder in source/.")
]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
LISTED = 20


def new_app(summary: str, epilog: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        epilog=epilog,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def run(app: typer.Typer) -> None:
    # jsonschema works without this optional grammar, which takes a second to compile on import.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    try:
        app(prog_name="gradekit")
    except GradekitError as error:
        sys.exit(_as_text(f"Error: {error}"))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = f"{place}{error.strerror or error}"
        sys.exit(_as_text(f"Error: {cause}. Put that right and run it again."))
    except UnicodeEncodeError as error:  # bytes in an argument or a file's name that are not text
        sys.exit(f"Error: {error.object[:200]!a} is not UTF-8 text. Retype or rename it.")
    finally:
        gc.freeze()  # a last collection would take a tenth of a short command's time


def _as_text(message: str) -> str:
    """Students' text stays text: it cannot send the terminal escape codes."""
    return _CONTROL.sub("?", message)


def say(message: str = "") -> None:
    typer.echo(_as_text(message))


def say_list(heading: str, lines: Sequence[str], most: int | None = LISTED) -> None:
    """A heading with a count, and the first lines under it. Nothing if there are none."""
    if lines:
        say(f"{heading} ({len(lines)}):")
        for line in lines[:most]:
            say(f"  {line}")
        if most is not None and len(lines) > most:
            say(f"  ... and {len(lines) - most} more")


def say_report(report: "Report") -> None:
    say(report.summary)
    for heading, lines in report.lists.items():
        say_list(heading, lines, LISTED if heading in report.routine else None)


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how many are done, and of how many."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
