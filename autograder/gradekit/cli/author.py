"""Commands for those who write assignments."""

import functools
import os
import shlex
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit import api
from gradekit.cli import student
from gradekit.cli.console import LISTED, AssignmentName, progress, say, say_list
from gradekit.errors import GradekitError

if TYPE_CHECKING:
    from gradekit.store.course import Course

commands = typer.Typer()
commands.add_typer(student.commands)


class TextFormat(StrEnum):
    PY = "py"
    MD = "md"


OneOrAll = Annotated[
    str | None, typer.Argument(metavar="[ASSIGNMENT]", help="All of them, if left out.")
]


@commands.command(epilog="Example: gradekit demo")
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A new folder, or that of an earlier demo.")
    ] = Path("gradekit-demo"),
    students: Annotated[
        int, typer.Option(min=1, max=5_000, metavar="N", help="The size of the class.")
    ] = 30,
) -> None:
    """Build an assignment and grade a simulated class."""
    from gradekit.cli.standings import say_graded, say_standings
    from gradekit.demo import run_demo

    with progress("Working") as advance:
        shown = run_demo(folder, students, say, advance)
    say_graded(shown.summary)
    say(f"\nHow the class stands (`cd {shlex.quote(str(folder))}` to try any command on it):")
    say_standings(shown.summary.assignment, shown.standings, LISTED)
    say("\nOpen these:")
    for what, path in shown.to_open.items():
        say(f"  {what}: {path}")
    say("\n".join(shown.site))


@commands.command(epilog="Example: gradekit init my-course")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the course.")],
) -> None:
    """Start a course of your own, with the five assignments."""
    say(f"Made a course in {folder}, with {', '.join(api.init(folder))}.")
    say(f"Next: cd {shlex.quote(str(folder))}, then gradekit build")


@commands.command(epilog="Example: gradekit new 06-trees")
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its folder's name.")],
    form: Annotated[
        TextFormat | None, typer.Option("--format", help="Write it as text, not as a notebook.")
    ] = None,
) -> None:
    """Start an assignment from a working template."""
    written = api.new(api.open_course(), name, f".{form or 'ipynb'}")
    say(f"Wrote {' and '.join(map(os.path.relpath, written))}.")
    say(f"Next: edit them, then run gradekit verify {name} and gradekit build {name}")


@commands.command("import", epilog="Example: gradekit import hw01.ipynb --name hw01")
def import_master(
    master: Annotated[Path, typer.Argument(metavar="MASTER", help="It is never changed.")],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The assignment's name; else the master's."),
    ] = None,
) -> None:
    """Make an assignment from an Otter Assign master notebook."""
    from gradekit.reports.pages import counted

    name = name or master.stem
    imported = api.import_otter(api.open_course(), master, name)
    size = f"{counted(imported.questions, 'question')} and {counted(imported.points, 'mark')}"
    say(f"Wrote {os.path.relpath(imported.notebook)}, with {size}.")
    say_list("Not carried over, or changed", imported.notes, None)
    say(f"Next: gradekit build {name}")


@commands.command("to-text", epilog="Example: gradekit to-text 06-trees --format md")
def to_text(
    assignment: AssignmentName,
    form: Annotated[TextFormat, typer.Option("--format", help="The kind of file.")] = TextFormat.PY,
) -> None:
    """Turn an assignment's notebooks into text, to edit from then on."""
    written = api.to_text(api.open_course(), assignment, f".{form}")
    say(f"Wrote {' and '.join(map(os.path.relpath, written))}.")
    say(
        f"Next: edit the text, and not the notebook, then run gradekit build{_argument(assignment)}"
    )


@commands.command(epilog="Example: gradekit build 03-framingham")
def build(
    assignment: OneOrAll = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a build is out of date.")
    ] = False,
    single_file: Annotated[
        Path | None,
        typer.Option(metavar="OUT.ipynb", help="Also write one notebook that holds its own files."),
    ] = None,
) -> None:
    """Make the students' version, its zip and the solutions."""
    if single_file and (check or not assignment):
        raise GradekitError("--single-file needs the name of one assignment, and no --check.")
    action = _check_build if check else functools.partial(_build, single=single_file)
    _for_each(assignment, action, tidy=not check)
    if not check:
        say("Next: upload the zip to your LMS, or use `gradekit open` for the course site.")


@commands.command(epilog="Example: gradekit verify 03-framingham")
def verify(
    assignment: OneOrAll = None,
    no_mutants: Annotated[
        bool, typer.Option("--no-mutants", help="Skip the mutants, which take longest.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also verify what has not changed since it passed.")
    ] = False,
) -> None:
    """Test the tests, with a blank, known answers and mutants."""
    _for_each(assignment, lambda course, name: _verify(course, name, not no_mutants, force))
    say(f"Next: gradekit build{_argument(assignment)}")


def _argument(assignment: str | None) -> str:
    return f" {shlex.quote(assignment)}" if assignment else ""


def _for_each(
    assignment: str | None, action: Callable[["Course", str], bool], *, tidy: bool = True
) -> None:
    """One that fails does not hold up the rest."""
    course = api.open_course()
    for line in api.move_out_texts(course, assignment) if tidy else ():
        say(line)
    names = api.source_names(course, assignment)
    if not names:
        raise GradekitError("This course has no assignments. Start one with `gradekit new NAME`.")
    failed = False
    for name in names:
        try:
            failed |= not action(course, name)
        except GradekitError as error:
            typer.echo(f"Error: {error}", err=True)
            failed = True
    if failed:
        raise typer.Exit(1)


def _build(course: "Course", name: str, single: Path | None) -> bool:
    from gradekit.reports.pages import counted

    built = api.build(course, name, single_file=single)
    written = " and ".join(map(os.path.relpath, built.written))
    state = f"wrote {written}" if written else "the release and the solutions are up to date"
    say(f"{name} ({counted(built.assignment.points, 'mark')}): {state}.")
    say(f"  For the LMS: {os.path.relpath(built.archive)}")
    if single:
        say(f"  As one file, for Colab: {single}")
    for warning in built.warnings:
        say(f"  {warning}")
    for line in built.weakly_judged:
        say(f"  {line}")
    return True


def _check_build(course: "Course", name: str) -> bool:
    stale = api.stale_files(course, name)
    say_list(f"{name} is stale", stale)
    say(f"Next: gradekit build{_argument(name)}" if stale else f"{name} is up to date.")
    return not stale


def _verify(course: "Course", name: str, mutants: bool, force: bool) -> bool:
    with progress(f"Verifying {name}") as advance:
        verdict = api.verify(course, name, mutants=mutants, force=force, progress=advance)
    answers = verdict.answers
    if verdict.unchanged:
        say(f"{name}: verified before, and unchanged since, so it was skipped.")
    else:
        say(f"{name}: {'FAILED' if verdict.failures else 'verified'}.")
    if verdict.tried_answers:
        known = f", then {len(answers.right)} right and {len(answers.wrong)} wrong answers."
        absent = f". No known answers: there is no {os.path.relpath(answers.path)}."
        say(f"  Tried the solution twice and the blank{known if answers.path.exists() else absent}")
    if total := verdict.mutants:
        caught = total - verdict.missed
        say(f"  Mutants caught: {caught} of {total} ({100 * caught // total}%).")
    elif total == 0:
        say("  The solution has no operator, comparison or constant to mutate.")
    for survivor in verdict.survivors:
        say(f"  Equivalent mutant: {survivor}")
    say_list("To look at", verdict.warnings, None)
    say_list("To put right", verdict.failures, None)
    return not verdict.failures
