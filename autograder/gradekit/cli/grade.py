"""Commands that grade, and say what needs a person."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit.cli.console import LISTED, AssignmentName, progress, say, say_list

if TYPE_CHECKING:
    from gradekit.grading.batch import Summary
    from gradekit.model.assignment import Assignment
    from gradekit.store.standing import Standing

commands = typer.Typer()


@commands.command(epilog="Example: gradekit grade 03-framingham")
def grade(
    assignment: AssignmentName,
    student: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this student. May be repeated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Grade unchanged work too.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="How many at once. [default: one a core]"),
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run submissions with full access to your files.")
    ] = False,
    scheduler: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Grade on the workers of this Dask scheduler.")
    ] = "",
) -> None:
    """Grade the submissions that are new or changed."""
    from gradekit.engine.host.choose import start_early

    if not no_sandbox:
        start_early(Path("source", Path(assignment).name).glob("*.ipynb"))

    from gradekit.grading.batch import Options, grade_class
    from gradekit.store.course import Course
    from gradekit.store.standing import standings

    course = Course.open()
    options = Options(student or (), force, jobs, not no_sandbox, scheduler)
    with progress("Grading") as advance:
        summary = grade_class(
            course, assignment, options, advance, lambda: say("Waiting for another `grade` to end.")
        )
    say_graded(summary)
    say_standings(summary.assignment, standings(course, summary.assignment, student), LISTED)


@commands.command(epilog="Example: gradekit status 03-framingham")
def status(
    assignment: Annotated[
        str | None, typer.Argument(metavar="[ASSIGNMENT]", help="All of them, if left out.")
    ] = None,
    student: Annotated[
        str | None, typer.Option(metavar="ID", help="Each mark and repair of this student.")
    ] = None,
) -> None:
    """List what needs a person: unreadable, flagged, missing, stale and unmarked work."""
    from gradekit.errors import GradekitError
    from gradekit.store.course import Course
    from gradekit.store.source import load_assignment
    from gradekit.store.standing import standings

    course = Course.open()
    for name in [assignment] if assignment else course.assignments():
        loaded = load_assignment(course, name)
        found = standings(course, loaded, [student] if student else None)
        if student and not found:
            raise GradekitError(f"No student has the id {student!r}. `gradekit status` lists ids.")
        if student:
            _say_one(loaded, found[0])
        elif assignment or course.students_who_submitted(name):
            say_standings(loaded, found, None if assignment else LISTED)
        else:
            say(f"{name}: no submissions yet. Next: gradekit collect {name} PATH")


def say_graded(summary: "Summary") -> None:
    say(f"Graded {summary.graded}; {summary.unchanged} unchanged.")
    say_list("To look at", summary.warnings)
    moves = [f"{s}: {old:g} -> {new:g}" for s, (old, new) in sorted(summary.moved.items())]
    say_list("Automatic marks that moved", moves, None)


def say_standings(assignment: "Assignment", found: list["Standing"], most: int | None) -> None:
    import shlex
    import statistics

    from gradekit.store.standing import State

    def having(*states: State) -> list["Standing"]:
        return [standing for standing in found if standing.state in states]

    totals = [total for standing in found if (total := standing.total) is not None]
    if totals:
        so_far = " so far" if having(State.UNMARKED) else ""
        say(
            f"{assignment.name}: {len(totals)} with marks{so_far}, "
            f"out of {assignment.points:g}: lowest {min(totals):g}, median "
            f"{statistics.median(totals):g}, highest {max(totals):g}."
        )
    else:
        say(f"{assignment.name}: no current marks.")
    unreadable, stale = having(State.UNREADABLE), having(State.STALE, State.UNGRADED)
    flagged = [s for s in having(State.UNMARKED, State.FINAL) if s.flags]
    repaired = [s for s in having(State.UNMARKED, State.FINAL) if s.result and s.result.notes]
    causes = [f"{s.student.id}: {' '.join(s.result.flags if s.result else [])}" for s in unreadable]
    say_list("Unreadable, so no mark", causes, most)
    say_list("Flagged", [f"{s.student.id}: {' '.join(s.flags)}" for s in flagged], most)
    say_list("Missing", [s.student.id for s in having(State.MISSING)], most)
    say_list("Stale or not graded", [f"{s.student.id}: {s.state}" for s in stale], most)
    waiting = {
        s.student.id: sum(m.awaited for m in s.marks.values()) for s in having(State.UNMARKED)
    }
    if most is None:
        say_list("Unmarked", [f"{name}: {count} to mark" for name, count in waiting.items()], None)
        notes = [f"{s.student.id}: {' '.join(s.result.notes)}" for s in repaired if s.result]
        say_list("Repaired or stopped at a limit, with nothing to do", notes, None)
    else:
        if waiting:
            say(f"Unmarked answers: {sum(waiting.values())}, from {len(waiting)} of the class.")
        if repaired:
            say(
                f"Repaired or stopped at a limit: {len(repaired)}. `gradekit status` has the notes."
            )
    step = "grade" if stale else "mark" if waiting or flagged else "feedback"
    say(f"Next: gradekit {step} {shlex.quote(assignment.name)}")


def _say_one(assignment: "Assignment", standing: "Standing") -> None:
    total = "no mark" if standing.total is None else f"{standing.total:g} of {assignment.points:g}"
    say(f"{assignment.name}, {standing.student.name}: {total} ({standing.state})")
    for (_, grade_id), mark in standing.marks.items():
        score = "-" if mark.score is None else f"{mark.score:g}"
        how = mark.result.outcome if mark.manual is None else "marked by hand"
        say(f"  {grade_id}: {score}/{mark.result.points:g} {how}")
    say_list("Flags", standing.flags, None)
    say_list("Notes", standing.result.notes if standing.result else [], None)
