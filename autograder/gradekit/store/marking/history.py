"""The log of changes to marks: who made each, when, and what it replaced.

A record of a change to marks has `cell`, `before` (each student's whole hand mark), `after` (the
version that it left) and `now` (each student's score and comment, which 0.1.0 did not record).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import CellKey
from gradekit.model.ipynb import Json
from gradekit.store.gradebook import insert
from gradekit.store.schema.marking import changes, hand_marks
from gradekit.store.schema.term import adjustments


@dataclass(frozen=True)
class MarkChange:
    at: datetime  # UTC
    marker: str
    student: str
    key: CellKey | None  # None for an adjustment to the whole submission
    before: float | None
    after: float | None
    comment: str

    @property
    def what(self) -> str:
        return self.key[1] if self.key else "adjustment"


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def log(db: sa.Connection, assignment: str, marker: str, record: Json) -> int:
    who = {"assignment": assignment, "marker": marker, "at": timestamp()}
    return int(insert(db, changes, record=record, **who))


def log_comment(db: sa.Connection, assignment: str, marker: str, record: Json, seen: str) -> int:
    """A comment is saved as it is typed, and all its pieces make one change."""
    theirs = changes.select().filter_by(assignment=assignment, marker=marker)
    last = db.execute(theirs.order_by(changes.c.id.desc()).limit(1)).first()
    record = {**record, "typing": True}
    if not (last and last.record.get("typing") and last.record["after"] == seen):
        return log(db, assignment, marker, record)
    record["before"] = last.record["before"]
    db.execute(changes.update().filter_by(id=last.id).values(record=record, at=timestamp()))
    return int(last.id)


def logged(db: sa.Connection, assignment: str, change: int) -> Json | None:
    query = sa.select(changes.c.record).filter_by(id=change, assignment=assignment)
    record: Json | None = db.scalar(query)
    return record


def mark_history(
    db: sa.Connection, assignment: str, student: str | None = None
) -> list[MarkChange]:
    """Every change to one student's marks or to everyone's, the newest first."""
    found = [*_changes_to_cells(db, assignment), *_changes_to_adjustments(db, assignment)]
    found.sort(key=lambda change: change.at, reverse=True)
    return [change for change in found if student in (None, change.student)]


def _changes_to_adjustments(db: sa.Connection, assignment: str) -> Iterator[MarkChange]:
    in_force: dict[tuple[str, str], float] = {}
    query = adjustments.select().filter_by(assignment=assignment).order_by(adjustments.c.id)
    for row in db.execute(query).all():
        before = in_force.get((row.student_id, row.scope), 0.0)
        in_force[row.student_id, row.scope] = row.points
        yield MarkChange(row.at, row.marker, row.student_id, None, before, row.points, row.reason)


def _changes_to_cells(db: sa.Connection, assignment: str) -> Iterator[MarkChange]:
    # Where a record does not say what it left, that is what the next change found.
    left: dict[tuple[CellKey, str], Any] = {
        ((row["notebook"], row["grade_id"]), row["student"]): row
        for row in db.execute(hand_marks.select().filter_by(assignment=assignment)).mappings()
    }
    query = changes.select().filter_by(assignment=assignment).order_by(changes.c.id.desc())
    for row in db.execute(query).all():
        at = datetime.fromisoformat(row.at).replace(tzinfo=None)
        for student, before in row.record.get("before", {}).items():
            key: CellKey = tuple(row.record["cell"])
            now = row.record.get("now", {}).get(student) or left.get((key, student), before)
            left[key, student] = before
            old, new = (
                now.get("auto") if m["score"] is None else m["score"] for m in (before, now)
            )
            yield MarkChange(at, row.marker, student, key, old, new, now["comment"] or now["note"])
