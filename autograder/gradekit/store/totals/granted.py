"""The adjustments and excusals that are in force."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from gradekit.store.schema.term import adjustments, excusals
from gradekit.store.totals.group_work import Group


class Scope(StrEnum):
    SUBMISSION = "submission"  # and so every member of its group
    MEMBER = "member"


@dataclass(frozen=True)
class Adjustment:
    points: float  # a bonus, or a penalty if it is negative
    reason: str
    marker: str
    at: datetime
    scope: Scope


def read_adjustments(
    db: sa.Connection, assignment: str, groups: Mapping[str, Group]
) -> dict[str, list[Adjustment]]:
    """By student. Each member of a group has the adjustment to its submission too."""
    latest: dict[tuple[str, Scope], Adjustment] = {}
    query = adjustments.select().filter_by(assignment=assignment).order_by(adjustments.c.id)
    for row in db.execute(query):
        given = Adjustment(row.points, row.reason, row.marker, row.at, Scope(row.scope))
        group = groups.get(row.student_id) if given.scope is Scope.SUBMISSION else None
        for student in group.ids if group else [row.student_id]:
            latest[student, given.scope] = given
    found = defaultdict(list)
    for (student, _), given in latest.items():
        if given.points:
            found[student].append(given)
    return dict(found)


def adjusted(total: float, adjustment: float) -> float:
    """A penalty takes no total below zero."""
    return max(total + adjustment, min(total, 0.0))


def read_excusals(db: sa.Connection, assignment: str) -> dict[str, str]:
    """The reason for each student who is excused."""
    rows = db.execute(excusals.select().filter_by(assignment=assignment))
    return {row.student_id: row.reason for row in rows}
