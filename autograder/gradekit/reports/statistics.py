"""What a class's marks say about the class, and about the questions."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gradekit.model.assignment import Assignment, CellKey, Question
from gradekit.model.result import Outcome
from gradekit.store.standing import Mark, Standing, State

FEWEST_TO_CORRELATE = 5
NEARLY_EVERYONE = 0.8
MOST_BINS = 50


@dataclass(frozen=True)
class Bin:
    low: float  # it holds totals from here up to the next bin's
    final: int
    provisional: int


@dataclass(frozen=True)
class QuestionStatistics:
    notebook: str
    question: Question
    shares: dict[str, int]  # students with full, part, zero, blank or awaited marks
    mean: float | None
    separation: float | None

    @property
    def pass_rate(self) -> float | None:
        """The share with full marks."""
        return None if self.mean is None else self.shares["full"] / sum(self.shares.values())


@dataclass(frozen=True)
class HardTest:
    notebook: str
    question: Question
    grade_id: str
    failed: int
    attempted: int
    commonest: str  # what most of them were told


def round_step(length: float, most: int) -> int:
    """The least of 1, 2, 5, 10, 20 and so on that covers the length in `most` steps."""
    steps = (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    return int(next(step for step in steps if length / step <= most))


def histogram(graded: Sequence[Standing], points: float) -> tuple[float, list[Bin]]:
    """The width of a bin, and the bins."""
    top = max([points, *(standing.total or 0 for standing in graded)])
    width = round_step(top, MOST_BINS)
    counts = Counter((math.floor(round(max(s.total or 0, 0), 6) / width), s.state) for s in graded)
    return width, [
        Bin(i * width, counts[i, State.FINAL], counts[i, State.UNMARKED])
        for i in range(math.floor(round(top, 6) / width) + 1)
    ]


def by_question(assignment: Assignment, graded: Sequence[Standing]) -> list[QuestionStatistics]:
    # Half-finished marking would make those marked first look stronger, so totals leave it out.
    complete = {
        key for key, _ in assignment.marked_cells() if not any(s.marks[key].awaited for s in graded)
    }
    totals = [sum(s.marks[key].score or 0 for key in complete) for s in graded]
    found = []
    for notebook, question in _questions(assignment):
        if not question.points:
            continue
        keys = [(notebook, cell.grade_id) for cell in question.marked]
        shares = dict.fromkeys(("full", "part", "zero", "blank", "awaited"), 0)
        scores, rests = [], []
        for standing, total in zip(graded, totals, strict=True):
            marks = [standing.marks[key] for key in keys]
            if any(mark.awaited for mark in marks):
                shares["awaited"] += 1
                continue
            scores.append(round(sum(mark.score or 0 for mark in marks), 6))
            own = sum(mark.score or 0 for mark in marks if mark.result.key in complete)
            rests.append(round(total - own, 6))
            shares[_share(marks, scores[-1], round(question.points, 6))] += 1
        # Until all are marked the blanks, which need no marker, would drag the figures down.
        finished = scores and not shares["awaited"]
        figures = (
            (statistics.fmean(scores), _correlation(scores, rests)) if finished else (None, None)
        )
        found.append(QuestionStatistics(notebook, question, shares, *figures))
    return found


def hard_tests(assignment: Assignment, graded: Sequence[Standing]) -> list[HardTest]:
    """Tests that nearly all who tried them failed: the test or the text may be at fault."""
    untested = (Outcome.NOT_ATTEMPTED, Outcome.TO_MARK, Outcome.NO_MARK)
    tried: dict[CellKey, list[Mark]] = defaultdict(list)
    for standing in graded:
        for key, mark in standing.marks.items():
            if mark.result.outcome not in untested:
                tried[key].append(mark)
    found = []
    for notebook, question in _questions(assignment):
        for cell in question.marked:
            results = [mark.result for mark in tried[notebook, cell.grade_id]]
            failed = [result for result in results if not result.outcome.passed]
            if len(failed) > 1 and len(failed) / len(results) >= NEARLY_EVERYONE:
                told = statistics.mode(r.message or r.outcome.capitalize() for r in failed)
                found.append(
                    HardTest(notebook, question, cell.grade_id, len(failed), len(results), told)
                )
    return found


def _questions(assignment: Assignment) -> list[tuple[str, Question]]:
    return [(nb.name, question) for nb in assignment.notebooks for question in nb.questions]


def _share(marks: list[Mark], score: float, points: float) -> str:
    if score > 0:
        return "full" if score >= points else "part"
    return "blank" if all(m.result.outcome is Outcome.NOT_ATTEMPTED for m in marks) else "zero"


def _correlation(scores: list[float], rests: list[float]) -> float | None:
    """The corrected item-total correlation, where there are enough students and they differ."""
    if len(scores) < FEWEST_TO_CORRELATE or len(set(scores)) == 1 or len(set(rests)) == 1:
        return None
    return statistics.correlation(scores, rests)
