"""Commands for instructors, and `check` for students."""

import os
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit.cli.console import progress, say, say_list
from gradekit.errors import GradekitError

if TYPE_CHECKING:
    from gradekit.course.course import Course

commands = typer.Typer()

OneOrAll = Annotated[
    str | None, typer.Argument(metavar="[ASSIGNMENT]", help="All of them, if left out.")
]


@commands.command(epilog="Example: gradekit build 03-framingham")
def build(
    assignment: OneOrAll = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a build is out of date.")
    ] = False,
) -> None:
    """Make the students' version, its zip and the solutions."""
    _for_each(assignment, _check_build if check else _build)
    if not check:
        say(f"Next: gradekit verify{_argument(assignment)}, then upload the zip to your LMS.")


@commands.command(epilog="Example: gradekit verify 03-framingham")
def verify(
    assignment: OneOrAll = None,
    no_mutants: Annotated[
        bool, typer.Option("--no-mutants", help="Skip the mutants, which take longest.")
    ] = False,
) -> None:
    """Test the tests, with a blank, known answers and mutants."""
    _for_each(assignment, lambda course, name: _verify(course, name, not no_mutants))
    say(f"Next: gradekit build{_argument(assignment)}, then upload the zip to your LMS.")


def _argument(assignment: str | None) -> str:
    return f" {shlex.quote(assignment)}" if assignment else ""


def _for_each(assignment: str | None, action: Callable[["Course", str], bool]) -> None:
    """One that fails does not hold up the rest."""
    from gradekit.course.course import Course

    course = Course.open()
    names = [course.require_assignment(assignment)] if assignment else course.assignments()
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


def _build(course: "Course", name: str) -> bool:
    from gradekit.authoring import build

    built = build.build(course, name)
    written = " and ".join(map(os.path.relpath, built.written))
    state = f"wrote {written}" if written else "the release and the solutions are up to date"
    say(f"{name} ({built.assignment.points:g} marks): {state}.")
    say(f"  For the LMS: {os.path.relpath(built.archive)}")
    for reason, cells in built.unsealed.items():
        say(f"  Not sealed, because {reason}: {', '.join(cells)}")
    return True


def _check_build(course: "Course", name: str) -> bool:
    from gradekit.authoring.build import stale_files

    stale = stale_files(course, name)
    say_list(f"{name} is stale", stale)
    say(f"Next: gradekit build{_argument(name)}" if stale else f"{name} is up to date.")
    return not stale


def _verify(course: "Course", name: str, mutants: bool) -> bool:
    from gradekit.authoring import verify

    with progress(f"Verifying {name}") as advance:
        verdict = verify.verify(course, name, mutants=mutants, progress=advance)
    answers = verdict.answers
    say(f"{name}: {'FAILED' if verdict.failures else 'verified'}.")
    if verdict.tried_answers:
        known = f", {len(answers.right)} right and {len(answers.wrong)} wrong answers."
        absent = f". No known answers: there is no {os.path.relpath(answers.path)}."
        say(f"  Tried the solution twice, the blank{known if answers.path.exists() else absent}")
    if total := verdict.mutants:
        caught = total - verdict.missed
        say(f"  Mutants caught: {caught} of {total} ({100 * caught // total}%).")
    elif total == 0:
        say("  The solution has no operator, comparison or constant to mutate.")
    for survivor in verdict.survivors:
        say(f"  Equivalent mutant: {survivor}")
    say_list("To put right", verdict.failures, None)
    return not verdict.failures
