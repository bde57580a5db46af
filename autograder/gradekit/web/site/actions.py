"""What staff do to an assignment on the site, by command or button, and what they are told."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradekit import api
from gradekit.api import Progress
from gradekit.model.site import Terms
from gradekit.model.state import State
from gradekit.reports.pages import counted

if TYPE_CHECKING:
    from gradekit.store.course import Course
    from gradekit.store.site.offers import Offer
    from gradekit.store.standing import Standing


@dataclass
class Report:
    summary: str
    lists: dict[str, Sequence[str]] = field(default_factory=dict)  # by heading
    failed: bool = False
    link: str = ""  # a personal link, to be shown once


def describe_terms(offer: Offer) -> str:
    limit = offer.attempt_limit
    return " ".join(
        (
            f"The limit is {counted(limit, 'attempt')}." if limit else "Attempts are unlimited.",
            f"The {'best' if offer.best_counts else 'last'} attempt counts.",
            "Each attempt shows its marks on the hidden tests too."
            if offer.show_hidden
            else "Until marks are published, students see only the visible tests.",
        )
    )


def open_assignment(course: Course, name: str, terms: Terms) -> Report:
    name, said = course.require_assignment(name), []
    if not course.has_release(name):
        said.append(f"{name} had no release, so it was built.")
    before, offer = api.open_assignment(course, name, terms)
    if before.published:
        said.append("The published marks are hidden again, until you publish them anew.")
    return Report(" ".join([f"{name} is open.", describe_terms(offer), *said]))


def close_assignment(course: Course, name: str, progress: Progress) -> Report:
    count = api.close_assignment(course, name, progress)
    summary = f"{name} is closed. {counted(count, 'student')} handed in on the site."
    return Report(summary, _doubts(course, name))


def grade(course: Course, name: str, progress: Progress) -> Report:
    graded = api.grade(course, name, progress=progress)
    moves = [f"{who}: {old:g} to {new:g}" for who, (old, new) in sorted(graded.moved.items())]
    lists = {"To look at": graded.warnings, "Automatic marks that moved": moves}
    summary = f"Graded {graded.graded}; {graded.unchanged} unchanged."
    return Report(summary, {**lists, **_doubts(course, name)})


def publish(course: Course, name: str, progress: Progress) -> Report:
    done = api.publish(course, name, progress)

    def having(state: State) -> list[str]:
        return [standing.student.id for standing in done.standings if standing.state is state]

    first = f" First it graded {counted(done.graded.graded, 'new or changed submission')}."
    return Report(
        f"{name} is published, with {counted(len(having(State.FINAL)), 'final mark')}."
        + first * bool(done.graded.graded),
        {
            "To look at": done.graded.warnings,
            "Marking is unfinished, and their pages say so": having(State.UNMARKED),
            "Could not be graded, so their pages give the cause": having(State.UNREADABLE),
            "Flagged, and not yet looked at": [s.student.id for s in done.standings if _flagged(s)],
            "Can submit until their extension ends, and see marks only then": done.still_working,
            **_doubts(course, name),
            "The LMS": done.sent_to_lms,
        },
    )


def withdraw(course: Course, name: str) -> Report:
    api.withdraw(course, name)
    return Report(f"Students cannot see the marks of {name}.")


def collect(
    course: Course, name: str, download: Path, progress: Progress, **options: Any
) -> Report:
    found = api.collect(course, name, download, progress=progress, **options)
    untimed = f"Submissions with no time, and so with no late penalty: {found.untimed}."
    return Report(
        f"Collected from {download.name} ({found.lms}): {len(found.new)} new, "
        f"{len(found.updated)} updated, {len(found.unchanged)} unchanged.",
        {
            "Not placed": found.unplaced,
            "Groups": found.groups,
            "Missing": found.missing,
            "Late": found.late,
            "Matched by name alone": found.by_name,
            "Not on the class list, so added": found.unlisted,
            "Submissions that were under another id": found.moved,
            "Worth a look": found.notes + [untimed] * bool(found.untimed),
        },
        failed=not (found.new or found.updated or found.unchanged),
    )


def read_class_list(course: Course, file: Path) -> Report:
    found = api.roster(course, file)
    return Report(
        f"Read {file.name} ({found.lms}): {len(found.added)} new, {found.known} already known.",
        {
            "Taken to be students already known, by name": found.by_name,
            "Different students with one name": found.namesakes,
            "Not in this file, and kept": found.absent,
            "Submissions that were under another id": found.moved,
            "Rows left out": found.skipped,
            "Worth a look": found.notes,
        },
    )


def export_into(course: Course, name: str, file: Path, target: Path, column: str) -> Report:
    assignment = api.assignment(course, name)
    found = api.export_into(course, name, file, target, column=column or None)
    scale = f"scaled to {found.maximum:g}" if found.maximum else f"out of {assignment.points:g}"
    return Report(
        f"Filled in {counted(found.filled, 'mark')} under {found.column!r}, {scale}.",
        {
            "Cell left as it was: submitted nothing": found.nothing,
            "Cell left as it was: no final mark to give": found.held,
            "Earlier marks replaced": found.replaced,
            "Submitted, but no row in the file is clearly theirs": found.no_row,
            "If you also upload the feedback zip": api.upload_advice(course, name),
            "Worth a look": found.notes,
        },
    )


def _flagged(standing: Standing) -> bool:
    return bool(standing.flags) and standing.total is not None


def _doubts(course: Course, name: str) -> dict[str, Sequence[str]]:
    heading = "Their last attempt answers a question that the attempt that counts does not"
    return {heading: api.answers_left_out(course, name)}
