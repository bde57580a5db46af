"""What staff are told of each step that has both a command and a button on the site."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.model.progress import Progress
from gradekit.model.site import Terms
from gradekit.model.state import State
from gradekit.reports.pages import counted

if TYPE_CHECKING:
    from gradekit.grading.batch import Summary
    from gradekit.lms.tables.fill_in import ExportReport
    from gradekit.store.course import Course
    from gradekit.store.site.offers import Offer
    from gradekit.store.standing import Standing


@dataclass
class Report:
    summary: str
    lists: dict[str, Sequence[str]] = field(default_factory=dict)  # by heading
    routine: Sequence[str] = ()  # headings of lists that a terminal may cut short
    failed: bool = False
    link: str = ""  # a personal link, to be shown once


def read_matches(typed: Iterable[str]) -> list[tuple[str, str]]:
    pairs = [pair.rpartition("=") for pair in typed]
    if not all(sender and student for sender, _, student in pairs):
        raise GradekitError("A match needs a sender and a student, as in --match 31001=alee")
    return [(sender.strip(), student.strip()) for sender, _, student in pairs]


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
    count, cut_short = api.close_assignment(course, name, progress)
    summary = f"{name} is closed. {counted(count, 'student')} handed in on the site."
    heading = "Their extension is still running. To let them submit, open it again and publish"
    return Report(summary, {heading: cut_short, **_doubts(course, name)})


def grade(course: Course, name: str, progress: Progress) -> Report:
    report = graded(api.grade(course, name, progress=progress))
    report.lists |= _doubts(course, name)
    return report


def graded(summary: Summary) -> Report:
    moves = [f"{who}: {old:g} -> {new:g}" for who, (old, new) in sorted(summary.moved.items())]
    lists = {"To look at": summary.warnings, "Automatic marks that moved": moves}
    said = f"Graded {summary.graded}; {summary.unchanged} unchanged."
    return Report(said, {**lists}, routine=["To look at"])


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
    course: Course, name: str, download: Path | None, progress: Progress, **options: Any
) -> Report:
    found = api.collect(course, name, download, progress=progress, **options)
    kinds = {"new": found.new, "updated": found.updated, "unchanged": found.unchanged}
    counts = ", ".join(f"{len(students)} {kind}" for kind, students in kinds.items())
    source = download.name if download else "the exchange"
    said = [f"{name}, from {source} ({found.lms}): {counts}."]
    if found.kept:
        said.append(f"Other attempts set aside in .gradekit/attempts/{name}/: {found.kept}")
    if found.untimed:
        said.append(f"With no time, so no late penalty: {found.untimed}.")
        if found.lms == "Moodle":
            said.append("Give the worksheet to `gradekit roster`, and collect again.")
    routine = {
        **{f"{kind.capitalize()} submissions": students for kind, students in kinds.items()},
        "Groups": found.groups,
        "Matched by name alone": found.by_name,
    }
    lists = {
        "Missing": found.missing,
        "Late": found.late,
        "Not on the class list, so added": found.unlisted,
        "Submissions that were under another id": found.moved,
        "Worth a look": found.notes,
        "Not placed": found.unplaced,
    }
    return Report("\n".join(said), {**routine, **lists}, [*routine], failed=not any(kinds.values()))


def read_class_list(course: Course, file: Path) -> Report:
    found = api.roster(course, file)
    routine = {
        "New students": found.added,
        "Taken to be students already known, by name": found.by_name,
        "Different students with one name": found.namesakes,
        "Not in this file, and kept": found.absent,
    }
    lists = {
        "Submissions that were under another id": found.moved,
        "Rows left out": found.skipped,
        "Worth a look": found.notes,
    }
    said = f"{file.name} ({found.lms}): {len(found.added)} new, {found.known} already known."
    return Report(said, {**routine, **lists}, [*routine])


def filled_in(found: ExportReport, output: str, points: float) -> Report:
    scale = "as the file gives no maximum (see --out-of)"
    if found.maximum:
        scale = f"scaled to {found.maximum:g}"
    said = [
        f"Wrote {output} ({found.lms}). Marks filled in under {found.column!r}: {found.filled}.",
        f"They are out of {points:g}, {scale}.",
    ]
    if found.already_there:
        count = "every one" if found.already_there == found.filled else found.already_there
        said.append(f"The LMS's file already held {count} of them.")
    if found.no_row:
        said.append(
            "Some students have no row. Give a current grade file to `gradekit roster`, or see "
            "`gradekit collect --match`."
        )
    routine = {
        "Cell left as it was: submitted nothing": found.nothing,
        "Cell left as it was: no final mark to give": found.held,
        "Earlier marks replaced": found.replaced,
    }
    lists = {
        "Submitted, but no row in the file is clearly theirs": found.no_row,
        "Before you upload it": found.notes,
    }
    return Report("\n".join(said), {**routine, **lists}, [*routine])


def _flagged(standing: Standing) -> bool:
    return bool(standing.flags) and standing.total is not None


def _doubts(course: Course, name: str) -> dict[str, Sequence[str]]:
    heading = "Their last attempt answers a question that the attempt that counts does not"
    return {heading: api.answers_left_out(course, name)}
