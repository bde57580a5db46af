"""The command line: arguments, progress and messages.

Each command imports what it needs inside its function, so that `--help` answers at once.
"""

import gc
import sys

import typer

from gradekit.cli import author, bundle, class_files, grade, lti, mark, outputs, similar, site, term
from gradekit.errors import GradekitError

app = typer.Typer(
    help="Release notebook assignments and grade them, fast and sandboxed.",
    epilog="New here? Try: gradekit demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (author, bundle, class_files, grade, lti, mark, outputs, similar, site, term):
    app.add_typer(_module.commands)


def main() -> None:
    # jsonschema works without this optional grammar, which takes a second to compile on import.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    try:
        app(prog_name="gradekit")
    except GradekitError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}. Put that right and run it again.")
