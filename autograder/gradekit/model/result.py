"""The one record of a graded submission. The gradebook, feedback and reports all read it.

Beside it lies the executed notebook in autograded/. Each cell there has `metadata.gradekit`:
`position`, the source cell that it is or follows (-1 before the first); `own`, true if the student
added it; and `blank`, true for an untouched answer. Its locked cells, tests and tasks hold
staff-only text, and its tests staff-only outputs. All other outputs may be shown to the student.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from gradekit.model.assignment import CellKey


class Outcome(StrEnum):
    PASSED = "passed"
    FOLLOW_THROUGH = "passed on follow-through"
    FAILED = "failed"  # may still have partial credit
    NOT_ATTEMPTED = "not attempted"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "out of memory"
    CRASHED = "crashed"
    TO_MARK = "to be marked"  # a written answer or a task
    NO_MARK = "no mark"  # a fault that is not the student's

    @property
    def passed(self) -> bool:
        return self in (Outcome.PASSED, Outcome.FOLLOW_THROUGH)


@dataclass
class CellResult:
    """How one marked cell ended. All its text is plain, and safe to show to the student."""

    notebook: str
    grade_id: str
    outcome: Outcome
    points: float
    score: float | None
    goal: str = ""  # what the failing check was about
    message: str = ""  # what went wrong; may have several lines
    hint: str = ""
    recognised: bool = False  # the hint belongs to a known mistake
    answer: str = ""  # digest of the student's answer: equal answers have equal digests
    behaviour: str = ""  # digest of what a failing answer did, however it was typed

    @property
    def key(self) -> CellKey:
        return self.notebook, self.grade_id


@dataclass
class Result:
    cells: list[CellResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # repairs, for the TA
    flags: list[str] = field(default_factory=list)  # what a person should look at
    error: str = ""  # why the submission has no mark
    notebooks: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each executed one

    @property
    def score(self) -> float:
        return sum(cell.score or 0 for cell in self.cells)
