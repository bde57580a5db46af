"""What a student is told: the verdict on a mark, and why work could not be graded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gradekit.model.result import CellResult, Outcome
from gradekit.store.standing import Mark

_SEND_AGAIN = "Open your notebook, check that your answers are there, and save it again."
# A result's error is written for staff, with details and advice that are of no use to a student.
_CAUSES = {
    r"gradekit failed|cannot be read:": None,
    r"not a readable notebook: it is empty": (
        f"The notebook file that we received is empty. {_SEND_AGAIN}"
    ),
    r"not a readable notebook": (
        "The file that we received does not open as a notebook. This happens when an upload is "
        f"cut off, or when another kind of file is renamed to end in .ipynb. {_SEND_AGAIN}"
    ),
    r"is not a notebook of": (
        "The notebook that we received has none of this assignment's questions in it. "
        "You may have picked the wrong file."
    ),
    r"There is no notebook": (
        "We found no notebook among the files that we received. We need the file whose name ends "
        "in .ipynb: a PDF, a web page or a .py file cannot be graded."
    ),
    r"more than \d+ cells": "Your notebook has too many cells. Delete those that you do not need.",
    r"over the limit": (
        "What you handed in is too large, or has too many files. Leave out any data and other "
        "files that the assignment does not ask for."
    ),
    r"is a link": "We received a shortcut to your work, and not the files themselves.",
}
_OUR_FAULT = "Something went wrong on our side while your work was being graded."


def why_ungraded(error: str) -> str:
    """The cause of a result's `error`, for the student."""
    told = next((told for cause, told in _CAUSES.items() if re.search(cause, error)), None)
    return told or _OUR_FAULT


@dataclass(frozen=True)
class Verdict:
    label: str
    tone: str  # a style: good, part, bad, wait or none


def is_changed_by_hand(mark: Mark) -> bool:
    """A comment on a test is stored with a hand mark equal to the automatic one."""
    return mark.manual is not None and mark.manual != mark.auto and not mark.recheck


def verdict_on_mark(mark: Mark) -> Verdict:
    outcome, tone = mark.result.outcome, _tone(mark.score or 0, mark.result.points)
    if mark.awaited:
        return Verdict("No mark yet" if outcome is Outcome.NO_MARK else "Awaiting marking", "wait")
    if is_changed_by_hand(mark):
        return Verdict("Marked by hand", tone)
    if outcome is Outcome.NOT_ATTEMPTED:
        return Verdict("Not attempted", "none")
    if outcome is Outcome.FAILED and mark.auto:
        return Verdict("Partly right", "part")
    return Verdict(outcome.capitalize(), tone if outcome.passed else "bad")


def verdict_on_question(marks: Sequence[Mark], points: float) -> Verdict:
    verdicts = [verdict_on_mark(mark) for mark in marks]
    if waiting := [verdict for verdict in verdicts if verdict.tone == "wait"]:
        return waiting[0]
    tones = {verdict.tone for verdict in verdicts}
    if tones <= {"none"}:
        return verdicts[0] if verdicts else Verdict("Not marked", "none")
    if not points:
        return Verdict("Passed", "good") if tones == {"good"} else Verdict("Failed", "bad")
    tone = _tone(sum(mark.score or 0 for mark in marks), points)
    followed = (m for m in marks if m.result.outcome is Outcome.FOLLOW_THROUGH)
    if tone == "good" and not all(map(is_changed_by_hand, followed)):
        return Verdict("Follow-through", tone)
    return Verdict({"good": "Full marks", "part": "Partly right", "bad": "No marks"}[tone], tone)


def verdict_on_trial(result: CellResult, has_visible_checks: bool) -> Verdict:
    """When only the visible tests have run, there is no mark to speak of."""
    if result.outcome is Outcome.NOT_ATTEMPTED:
        return Verdict("Not attempted", "none")
    if result.outcome is Outcome.TO_MARK:
        return Verdict("Will be marked by hand", "wait")
    if result.outcome is Outcome.NO_MARK or not has_visible_checks:
        return Verdict("Will be tested later", "wait")
    if result.outcome.passed:
        return Verdict("Visible tests passed", "good")
    return Verdict("Not right yet", "bad")


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    order = ("bad", "none", "good", "wait")
    return min(verdicts, key=lambda v: order.index(v.tone), default=Verdict("Not marked", "none"))


def _tone(score: float, points: float) -> str:
    return "good" if round(score - points, 6) >= 0 else "part" if score > 0 else "bad"
