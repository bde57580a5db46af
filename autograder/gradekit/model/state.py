"""How far one student's work on an assignment has come."""

from enum import StrEnum


class State(StrEnum):
    MISSING = "missing"  # submitted nothing
    UNGRADED = "not graded"
    STALE = "stale"  # the submission, tests, data, settings or libraries changed after grading
    UNREADABLE = "unreadable"  # or not graded through a fault of ours
    UNMARKED = "needs marking"
    FINAL = "final"
