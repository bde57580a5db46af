"""Commands for a whole term's marks, and for groups."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradekit import api
from gradekit.cli.class_files import say_export
from gradekit.cli.console import AssignmentName, say, say_list
from gradekit.cli.options import (
    LmsColumn,
    LmsFile,
    LmsMaximum,
    StudentName,
    check_lms_options,
    marks_file,
    output_option,
)
from gradekit.errors import GradekitError

if TYPE_CHECKING:
    from gradekit.store.term import TermMark
    from gradekit.store.totals.group_work import Group

commands = typer.Typer()


@commands.command(epilog='Example: gradekit term --into grades.csv --column "Coursework"')
def term(
    into: LmsFile = None,
    output: Annotated[Path | None, output_option("A .csv file.", "in exports/")] = None,
    column: LmsColumn = None,
    out_of: LmsMaximum = None,
) -> None:
    """Add up each student's mark for the course, by the weights in c.GradeKit.term."""
    check_lms_options(into, column, out_of)
    course = api.open_course()
    output = marks_file(course.root, "term", into, output)
    if not (marks := api.term(course)):
        raise GradekitError("There are no marks to add up. Collect and grade an assignment first.")
    if not course.settings.term:
        say("c.GradeKit.term is not set, so each collected assignment has the same weight.")
    step = _say_what_is_missing(marks)
    if into:
        report = api.export_into(course, None, into, output, column=column, out_of=out_of)
        say_export(report, output)
    else:
        api.export_term(marks, output)
        final = sum(mark.mark is not None for mark in marks)
        say(f"Wrote {output}: {final} of {len(marks)} students have a term mark, in per cent.")
    say(f"Next: {step or (f'upload {output}' if into else 'gradekit term --into FILE')}")


def _say_what_is_missing(marks: list["TermMark"]) -> str:
    """Returns the step that would settle the marks that are awaited, if any are."""
    from gradekit.reports.term_table import missing_work, why_awaited
    from gradekit.store.term import NO_DEADLINE, NOT_COLLECTED

    def assignments(why: str) -> list[str]:
        return sorted({e.assignment for mark in marks for e in mark.awaited if e.why == why})

    zeros = [f"{mark.student.id}: {work}" for mark in marks if (work := missing_work(mark))]
    say_list("Counted as zero, as no work was collected", zeros)
    awaited = [f"{m.student.id}: {why}" for m in marks if (why := why_awaited(m, NOT_COLLECTED))]
    say_list("No term mark yet", awaited)
    step = "gradekit status" if awaited else ""
    if to_come := assignments(NOT_COLLECTED):
        say(f"Term marks wait for {', '.join(to_come)}, for which nothing has been collected.")
        step = step or f"gradekit collect {to_come[0]} submissions.zip"
    if undated := assignments(NO_DEADLINE):
        say(f"Missing work is a zero only after a deadline. Set one for {', '.join(undated)}.")
        step = f"gradekit due {undated[0]} WHEN"
    return step


@commands.command(epilog="Example: gradekit groups 03-framingham groups.csv")
def groups(
    assignment: AssignmentName,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A table with a group column, and its members."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Grade each student alone.")] = False,
) -> None:
    """Set or show the groups that hand in an assignment together."""

    if file and clear:
        raise GradekitError("Give a file of groups or --clear, not both.")
    course = api.open_course()
    name = course.require_assignment(assignment)
    found, notes = api.groups(course, name, file, clear=clear)
    say_list("Worth a look", notes, most=None)
    say_list(f"Groups of {name}", [_describe(group) for group in found], most=None)
    say(f"Next: gradekit grade {name}" if found else f"{name} has no groups.")


@commands.command(epilog='Example: gradekit excuse 03-framingham alee --reason "Illness"')
def excuse(
    assignment: AssignmentName,
    student: StudentName,
    reason: Annotated[str, typer.Option(help="Kept in the gradebook, for staff.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Count the assignment again.")] = False,
) -> None:
    """Leave an assignment out of one student's mark for the term."""

    course = api.open_course()
    name = course.require_assignment(assignment)
    who = api.excuse(course, name, student, None if undo else reason)
    say(f"{who} is {'not ' if undo else ''}excused from {name}. Next: gradekit term")


@commands.command(
    epilog='Example: gradekit adjust 03-framingham alee -2 --reason "No units"',
    context_settings={"ignore_unknown_options": True},  # so that -2 is a number
)
def adjust(
    assignment: AssignmentName,
    student: StudentName,
    points: Annotated[float, typer.Argument(help="Negative for a penalty. 0 takes it away.")],
    reason: Annotated[str, typer.Option(help="Why. The student will read it.")] = "",
    member: Annotated[
        bool, typer.Option("--member", help="Only this student, and not their whole group.")
    ] = False,
) -> None:
    """Give a whole submission a bonus or a penalty, in place of any earlier one."""
    import getpass

    course = api.open_course()
    name = course.require_assignment(assignment)
    marker = getpass.getuser()
    reached = api.adjust(course, name, student, points, reason=reason, marker=marker, member=member)
    say(f"The adjustment to {name} is now {points:+g} for {', '.join(reached)}.")
    say(f"Next: gradekit feedback {name}")


def _describe(group: "Group") -> str:
    work = f"the work in {group.submitter}'s folder counts" if group.submitter else "no work yet"
    others = f", not that of {', '.join(group.rivals)}" if group.rivals else ""
    return f"{group.name}: {', '.join(group.members)} ({work}{others})"
