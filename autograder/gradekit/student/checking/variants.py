"""Draw a question's numbers for each student, the same on every run and every machine."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from gradekit.student.checking.student_id import comparable_id

NO_ID_NOTICE = (
    "These numbers are only an example, and your work will be marked against your own. "
    "Type your student ID in the `set_student_id` cell, then run all the cells again."
)


class _Identity:
    typed = ""
    warned = False  # that numbers were drawn with no id


def set_student_id(student_id: str | int) -> None:
    """Say whose numbers to draw. Grading uses the id of whoever handed the work in instead."""
    _Identity.typed, _Identity.warned = str(student_id).strip(), False
    if student := _current_student():
        print(f"The numbers in this notebook are those of the student with the ID {student}.")


def drew_example_numbers() -> bool:
    return _Identity.warned


def _current_student() -> str:
    if student := os.environ.get("GRADEKIT_STUDENT"):
        return student
    if os.environ.get("NBGRADER_EXECUTION") == "autograde":
        folders = Path.cwd().parts  # stock nbgrader works in autograded/STUDENT/ASSIGNMENT
        if folders[-3:-2] == ("autograded",):
            return folders[-2]
    return _Identity.typed


def _seed(name: str) -> bytes:
    student = _current_student()
    if not student and not _Identity.warned:
        _Identity.warned = True
        print(NO_ID_NOTICE)
    return hashlib.sha256(f"{comparable_id(student)}\0{name}".encode()).digest()


def variant(
    name: str, low: float | Sequence[Any], high: float | None = None, step: float | None = None
) -> Any:
    """This student's value of `name`: a number from low to high, or one item of a list.

    step: by default 1 between whole numbers, else a power of ten that gives 100 to 1,000 steps.
    """
    draw = int.from_bytes(_seed(name), "big")
    if high is None and isinstance(low, (list, tuple, range, np.ndarray)) and len(low):
        return low[draw % len(low)]
    if (
        high is None
        or isinstance(low, Sequence)
        or not low < high
        or (step is not None and step <= 0)
    ):
        raise ValueError(
            f"variant({name!r}, ...) needs a list of values, or a low and a higher limit with a "
            "positive step."
        )
    whole = all(isinstance(n, (int, np.integer)) for n in (low, high, step or 1))
    start, span = Decimal(str(low)), Decimal(str(high)) - Decimal(str(low))
    usual = Decimal(1) if whole else Decimal(10) ** (span.adjusted() - 2)
    stride = Decimal(str(step)) if step else usual
    value = start + stride * (draw % (int(span / stride) + 1))
    return int(value) if whole else float(value)


def variant_rng(name: str) -> np.random.RandomState:
    """This student's random generator. NumPy keeps this kind's numbers the same in each version."""
    return np.random.RandomState(np.frombuffer(_seed(name), "<u4"))
