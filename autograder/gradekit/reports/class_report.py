"""One offline page on how a class did, for the instructor."""

import math
import statistics
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.explanation import Explanations
from gradekit.reports import statistics as measures
from gradekit.reports.notebook_view import NotebookView
from gradekit.reports.pages import render
from gradekit.reports.wrong_answers import groups_by_question
from gradekit.store.course import Course
from gradekit.store.files import write_file
from gradekit.store.standing import Standing, State, Student, standings

_LATE_BANDS = {
    "Up to an hour": timedelta(hours=1),
    "An hour to a day": timedelta(days=1),
    "1 to 3 days": timedelta(days=3),
    "Over 3 days": timedelta.max,
}
_LMS_LATE = "Marked LATE by the LMS"


def write_report(
    course: Course, assignment: Assignment, path: Path, explanations: Explanations | None = None
) -> Counter[State]:
    """Returns how many students are in each state. Only current marks enter the statistics."""
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise GradekitError(f"{path} is not a web page, and would be lost. Name an .html file.")
    everyone = standings(course, assignment)
    write_file(path, _page(assignment, everyone, explanations or {}).encode())
    return Counter(standing.state for standing in everyone)


def _page(assignment: Assignment, everyone: list[Standing], explanations: Explanations) -> str:
    states = Counter(standing.state for standing in everyone)
    graded = [standing for standing in everyone if standing.total is not None]
    if not graded and not states[State.UNREADABLE]:
        raise GradekitError(
            f"No submission to {assignment.name} has a current mark. "
            f"Run `gradekit grade {assignment.name}` first."
        )
    totals = [standing.total or 0 for standing in graded]
    width, bins = measures.histogram(graded, assignment.points)
    late = [s for s in everyone if s.lateness.late_by or s.lateness.marked_late]
    late.sort(key=lambda standing: -standing.lateness.late_by)
    bands = Counter(_band(standing.lateness.late_by) for standing in late)
    return render(
        "report.html",
        assignment=assignment,
        titles={nb.name: NotebookView(assignment, nb).titles for nb in assignment.notebooks},
        states={state.name: states[state] for state in State},
        totals=totals,
        mean=statistics.fmean(totals) if totals else None,
        quartiles=statistics.quantiles(totals, method="inclusive")
        if len(totals) > 1
        else totals * 3,
        width=width,
        bins=bins,
        ticks=_ticks(max(b.final + b.provisional for b in bins)),
        questions=measures.by_question(assignment, graded),
        mistakes=groups_by_question(assignment, graded, explanations),
        students={standing.student.id: standing.student for standing in graded},
        hard_tests=measures.hard_tests(assignment, graded),
        nearly_everyone=measures.NEARLY_EVERYONE,
        fewest=measures.FEWEST_TO_CORRELATE,
        late=late,
        bands={band: bands[band] for band in (*_LATE_BANDS, _LMS_LATE) if bands[band]},
        flagged=_by_flag(everyone),
    )


def _by_flag(everyone: list[Standing]) -> list[tuple[str, list[Student]]]:
    """Each flag with the students who have it, commonest first."""
    found = defaultdict(list)
    for standing in everyone:
        flags = standing.flags
        if not flags and standing.result and standing.state is State.UNREADABLE:
            flags = standing.result.flags  # dismissed, but it still has no mark
        for flag in flags:
            found[flag].append(standing.student)
    return sorted(found.items(), key=lambda entry: -len(entry[1]))


def _band(late_by: timedelta) -> str:
    return next(n for n, most in _LATE_BANDS.items() if late_by <= most) if late_by else _LMS_LATE


def _ticks(tallest: int) -> range:
    """Round counts for the vertical axis, up to one that is no lower than the tallest bar."""
    step = measures.round_step(tallest, 5)
    return range(0, max(1, math.ceil(tallest / step)) * step + 1, step)
