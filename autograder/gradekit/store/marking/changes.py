"""Every change that a marker can make. Each is one transaction, logged so that it can be undone,
and refused if what the marker saw is no longer what the gradebook holds."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.ipynb import Json
from gradekit.store import deadlines, hand_marks
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook, insert
from gradekit.store.marking.cell_marks import HandMark, MarkedCell, MarkRow, version_of
from gradekit.store.marking.flags import read_flag, set_flag
from gradekit.store.marking.rubric import RubricItem


class Conflict(GradekitError):
    """Someone else got there first."""


@dataclass(frozen=True)
class Marker:
    name: str
    course: Course
    gradebook: Gradebook
    assignment: str

    def mark(
        self,
        sheet: MarkedCell,
        students: Collection[str],
        seen: str,
        items: Sequence[RubricItem],
        direct: float | None,
        note: str,
    ) -> tuple[int, dict[str, MarkRow]]:
        """Give these students one mark. Returns the change's id, and what they now have."""
        if direct is not None and not 0 <= direct <= sheet.cell.points:
            raise GradekitError(f"The score must be from 0 to {sheet.cell.points:g}.")
        with self.gradebook.writing() as db:
            slots, rubric = sheet.read(db, students), sheet.rubric(db)
            if version_of(slots) != seen:
                raise Conflict(
                    "Not saved: this was marked or graded again while you had it open. "
                    "Here is how it stands now."
                )
            if not set(items) <= set(rubric):
                raise Conflict("Not saved: that rubric item has just been changed. Look again.")
            ticked = tuple(item.id for item in items)
            mark = sheet.settled(HandMark(ticked, direct, note, self.name, _now()), rubric)
            overrides = any(slot.auto not in (None, mark.score) for slot in slots.values())
            if overrides and direct is not None and not (note or items):
                raise GradekitError("Give a reason for the override. The student will read it.")
            if items:  # from its first use, the rubric no longer follows the mark scheme
                sheet.set_rubric(db, rubric)
            marks = dict.fromkeys(slots, mark)
            return self._apply(db, sheet, slots, marks, {}), sheet.read(db, students)

    def set_item(
        self, sheet: MarkedCell, seen: RubricItem | None, new: tuple[float, str] | None
    ) -> int:
        """Add, change or remove a rubric item, and with it the marks of all who have it."""
        if new and not (new[1] and abs(new[0]) <= sheet.cell.points):
            most = f"{sheet.cell.points:g}"
            raise GradekitError(f"An item needs a comment, and points from −{most} to {most}.")
        with self.gradebook.writing() as db:
            before = sheet.rubric(db)
            if seen and seen not in before:
                raise Conflict("Not saved: someone else has just changed that item. Look again.")
            rubric, place = list(before), before.index(seen) if seen else len(before)
            item_id = seen.id if seen else secrets.token_hex(4)
            rubric[place : place + 1] = [RubricItem(item_id, *new)] if new else []
            sheet.set_rubric(db, rubric)
            slots = {s: slot for s, slot in sheet.read(db).items() if item_id in slot.mark.ticked}
            marks = {student: sheet.settled(slot.mark, rubric) for student, slot in slots.items()}
            both = [[asdict(item) for item in items] for items in (before, rubric)]
            return self._apply(db, sheet, slots, marks, {"rubric": both, "item": item_id})

    def flag(self, student: str, seen: str, raised: bool) -> int:
        with self.gradebook.writing() as db:
            flag = read_flag(db, self.assignment, student)
            if flag.version != seen:
                raise Conflict("Not saved: this submission's flags have just changed. Look again.")
            set_flag(db, flag, raised)
            after = read_flag(db, self.assignment, student).version
            return self._log(db, {"student": student, "was_raised": flag.raised, "after": after})

    def undo(self, change: int, sheets: Sequence[MarkedCell]) -> None:
        """Put back what a change replaced, unless anything has been built on it since."""
        table = hand_marks.changes
        with self.gradebook.writing() as db:
            record = db.scalar(
                sa.select(table.c.record).where(
                    table.c.id == change, table.c.assignment == self.assignment
                )
            )
            if record and "student" in record:
                flag = read_flag(db, self.assignment, record["student"])
                _require_unchanged(flag.version == record["after"])
                set_flag(db, flag, record["was_raised"])
                self._log(db, {"undid": change})
                return None
            for sheet in sheets:
                if record and record.get("cell") == [sheet.notebook, sheet.cell.grade_id]:
                    return self._undo_marks(db, sheet, change, record)
            raise GradekitError("There is no such change to undo.")

    def _undo_marks(self, db: sa.Connection, sheet: MarkedCell, change: int, record: Json) -> None:
        slots, rubric = sheet.read(db, record["before"]), sheet.rubric(db)
        _require_unchanged(version_of(slots) == record["after"])
        if "rubric" in record:
            holders = {
                s for s, slot in sheet.read(db).items() if record["item"] in slot.mark.ticked
            }
            earlier, later = ([RubricItem(**item) for item in items] for items in record["rubric"])
            _require_unchanged(rubric == later and holders <= slots.keys())
            sheet.set_rubric(db, rubric := earlier)
        marks = {
            s: sheet.settled(HandMark.of(mark), rubric) for s, mark in record["before"].items()
        }
        self._apply(db, sheet, slots, marks, {"undid": change})

    def _apply(
        self,
        db: sa.Connection,
        sheet: MarkedCell,
        slots: Mapping[str, MarkRow],
        marks: Mapping[str, HandMark],
        record: Json,
    ) -> int:
        after = {}
        for student, slot in slots.items():
            mark = marks[student]
            if mark.score is None:
                mark = replace(mark, waiting=slot.auto is None)
            after[student] = replace(slot, mark=mark)
        sheet.write(db, after)
        if after:
            deadlines.record_penalties(self.course, db, self.assignment, only=list(after))
        return self._log(
            db,
            {
                **record,
                "cell": [sheet.notebook, sheet.cell.grade_id],
                "before": {student: vars(slot.mark) for student, slot in slots.items()},
                "after": version_of(after),
            },
        )

    def _log(self, db: sa.Connection, record: Json) -> int:
        who = {"assignment": self.assignment, "marker": self.name, "at": _now()}
        return int(insert(db, hand_marks.changes, record=record, **who))


def give_mark(
    course: Course,
    assignment: Assignment,
    key: CellKey,
    students: Collection[str],
    *,
    marker: str,
    items: Collection[int] | Literal["all"] = (),
    score: float | None = None,
    comment: str = "",
) -> None:
    """Mark one cell for these students, with rubric items (counted from 0) or with a score."""
    cell = MarkedCell(assignment.name, key[0], dict(assignment.marked_cells())[key])
    with Gradebook(course) as gradebook:
        with gradebook.reading() as db:
            rows, rubric = cell.read(db, students), cell.rubric(db)
        ticked = rubric if items == "all" else [rubric[position] for position in items]
        Marker(marker, course, gradebook, assignment.name).mark(
            cell, students, version_of(rows), ticked, score, comment
        )


def _require_unchanged(unchanged: bool) -> None:
    if not unchanged:
        raise Conflict("Not undone: someone has changed that since, and their work would be lost.")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
