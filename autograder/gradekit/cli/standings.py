"""Say how a class stands, and what needs a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gradekit.cli.console import say, say_list, say_report
from gradekit.model.state import State

if TYPE_CHECKING:
    from gradekit.grading.batch import Summary
    from gradekit.model.assignment import Assignment
    from gradekit.store.standing import Standing


def say_graded(summary: "Summary") -> None:
    from gradekit.web import actions

    say_report(actions.graded(summary))


def say_standings(assignment: "Assignment", found: list["Standing"], most: int | None) -> None:
    """With `most`, lists are cut to that length, and the longest are only counted."""
    import shlex

    def having(*states: State) -> list["Standing"]:
        return [standing for standing in found if standing.state in states]

    _say_totals(assignment, found, so_far=bool(having(State.UNMARKED)))
    marked, stale = _once(having(State.UNMARKED, State.FINAL)), having(State.STALE, State.UNGRADED)
    unreadable = [_line(s, s.result.flags) for s in _once(having(State.UNREADABLE)) if s.result]
    flagged = [_line(standing, standing.flags) for standing in marked if standing.flags]
    say_list("Unreadable, so no mark", unreadable, most)
    say_list("Flagged", flagged, most)
    say_list("Missing", [s.student.id for s in having(State.MISSING) if not s.excused], most)
    say_list("Excused", [standing.student.id for standing in found if standing.excused], most)
    say_list("Stale or not graded", [_line(s, s.doubts or [s.state]) for s in _once(stale)], most)
    _say_routine(marked, briefly=most is not None)
    step = "grade" if stale else "mark" if flagged or having(State.UNMARKED) else "feedback"
    say(f"Next: gradekit {step} {shlex.quote(assignment.name)}")


def _once(found: list["Standing"]) -> list["Standing"]:
    """One member stands for a group."""
    return list({standing.submitter: standing for standing in found}.values())


def _line(standing: "Standing", sentences: Sequence[str]) -> str:
    group = f" ({standing.group.name})" if standing.group else ""
    return f"{standing.submitter}{group}: {' '.join(sentences)}"


def _say_totals(assignment: "Assignment", found: list["Standing"], so_far: bool) -> None:
    import statistics

    if totals := [total for standing in found if (total := standing.total) is not None]:
        say(
            f"{assignment.name}: {_students(len(totals))} marks{' so far' if so_far else ''}. "
            f"Out of {assignment.points:g}, the lowest is {min(totals):g}, the median "
            f"{statistics.median(totals):g} and the highest {max(totals):g}."
        )
    else:
        say(f"{assignment.name}: no current marks.")


def _students(count: int) -> str:
    return "1 student has" if count == 1 else f"{count} students have"


def _say_routine(marked: list["Standing"], briefly: bool) -> None:
    """What is left to mark, and what was repaired."""
    counts = ((s, sum(mark.awaited for mark in s.marks.values())) for s in marked)
    waiting = [(standing, count) for standing, count in counts if count]
    notes = [_line(s, s.result.notes) for s in marked if s.result and s.result.notes]
    if not briefly:
        say_list("Unmarked", [_line(s, [f"{count} to mark"]) for s, count in waiting], None)
        say_list("Repaired or stopped at a limit, with nothing to do", notes, None)
        return
    if waiting:
        answers = sum(count for _, count in waiting)
        say(f"{_students(len(waiting))} written answers to be marked by hand: {answers} in all.")
    if notes:
        say(f"Repaired or stopped at a limit: {len(notes)}. `gradekit status` has the notes.")


def say_one(assignment: "Assignment", standing: "Standing") -> None:
    total = "no mark" if standing.total is None else f"{standing.total:g} of {assignment.points:g}"
    say(f"{assignment.name}, {standing.student.name}: {total} ({standing.state})")
    for (_, grade_id), mark in standing.marks.items():
        score = "-" if mark.score is None else f"{mark.score:g}"
        how = mark.result.outcome if mark.manual is None else "marked by hand"
        say(f"  {grade_id}: {score}/{mark.result.points:g} {how}")
    if standing.penalty:
        say(f"  Late: {-standing.penalty:g}")
    for given in standing.adjustments:
        say(f"  Adjustment by {given.marker}: {given.points:+g} {given.reason}")
    if standing.group:
        say(f"  In {standing.group.name}, whose work is in the folder of {standing.submitter}.")
    if standing.excused:
        say("  Excused, so this does not count for the term.")
    say_list("Flags", standing.flags, None)
    say_list("Notes", standing.result.notes if standing.result else [], None)
