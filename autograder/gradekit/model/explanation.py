"""Why an answer failed a test, as gradekit worked it out. It never changes a mark."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from gradekit.model.assignment import CellKey


class Kind(StrEnum):
    HINT = "hint"  # the instructor's, for a mistake that a check recognised
    LINE = "line"  # a small edit to one line makes the tests pass
    EXAMPLE = "example"  # an input on which the answer and the solution differ
    VALUES = "values"  # how the values differ, such as by a factor or a sign
    ERROR = "error"  # an exception, in plain words


@dataclass(frozen=True)
class Explanation:
    text: str  # plain, and safe to show to the student; `backticks` set code
    kind: Kind
    cell: str  # the grade_id of the answer cell that it is about
    line: int | None = None  # counted from 1 in that cell, as the student wrote it
    group: str = ""  # a short label that answers with the same slip share: "the sign of z"


Explanations = Mapping[tuple[str, CellKey], Explanation]  # by submitter and failed test
