"""Arguments and options that several commands take."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from gradekit.errors import GradekitError

_TEXT_TABLES = (".csv", ".tsv", ".txt", ".xls")  # Blackboard's .xls is text

StudentName = Annotated[str, typer.Argument(help="An id, login, number, email address or name.")]
OnlyStudents = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Only this student. May be repeated.")
]
LmsFile = Annotated[
    Path | None, typer.Option(metavar="LMS_FILE", help="The LMS's grade file, to fill in.")
]
LmsColumn = Annotated[
    str | None, typer.Option(metavar="TITLE", help="Which column of LMS_FILE to fill.")
]
LmsMaximum = Annotated[
    float | None, typer.Option(help="That column's maximum, if LMS_FILE does not give it.")
]


def output_option(purpose: str, default: str) -> Any:
    return typer.Option(
        "--output", "-o", metavar="FILE", dir_okay=False, show_default=default, help=purpose
    )


def check_lms_options(into: Path | None, column: str | None, out_of: float | None) -> None:
    if into is None and (column or out_of is not None):
        raise GradekitError("--column and --out-of describe the LMS's file. Add --into FILE.")


def marks_file(
    root: Path, name: str, into: Path | None, output: Path | None, *other_kinds: str
) -> Path:
    """Where marks are written: `output`, or else a file in exports/ of the same kind as `into`."""
    if output is None:
        suffix = into.suffix if into and into.suffix.lower() in _TEXT_TABLES else ".csv"
        return Path(os.path.relpath(root / "exports" / f"{name}{'-upload' * bool(into)}{suffix}"))
    if output.suffix.lower() not in (*_TEXT_TABLES, *other_kinds):
        kinds = " or ".join((".csv", *other_kinds))
        raise GradekitError(f"-o {output}: marks cannot be written there. Name a {kinds} file.")
    return output
