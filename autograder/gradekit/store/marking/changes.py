"""Every change that a marker can make. Each is one transaction, logged so that it can be undone,
and refused if what the marker saw is no longer what the gradebook holds."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.ipynb import Json
from gradekit.model.site import Conflict
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import history, holds
from gradekit.store.marking.cell_marks import (
    HandMark,
    MarkedCell,
    MarkRow,
    MarkRows,
    marked_cells,
    version_of,
)
from gradekit.store.marking.flags import read_flag, set_flag
from gradekit.store.marking.queues import read_queues
from gradekit.store.marking.rubric import RubricItem, full_marks
from gradekit.store.totals.adjustments import check_adjustment, set_adjustment
from gradekit.store.totals.granted import Scope, read_adjustments
from gradekit.store.totals.group_work import read_groups
from gradekit.store.totals.nbgrader_columns import record_penalties

_NEEDS_REASON = "Give a reason for the override. The student will read it."


@dataclass(frozen=True)
class Saved:
    changes: list[int]  # what to give `undo`
    rows: MarkRows


@dataclass(frozen=True)
class Override:
    cell: MarkedCell
    seen: str
    score: float | None  # None takes an override back


@dataclass(frozen=True)
class Marker:
    name: str
    course: Course
    gradebook: Gradebook
    assignment: Assignment
    page: str = ""  # the browser tab, if any. It cannot change what another marker holds.

    def hold(self, cell: MarkedCell, students: Collection[str], *, take_over: bool = False) -> str:
        """Keep other markers from these answers for a while. Returns who has them instead."""
        with self.gradebook.writing() as db:
            if take_over:
                holds.hold(db, cell, students, self.page, self.name)
                return ""
            return holds.try_to_hold(db, cell, students, self.page, self.name)

    def release(self) -> None:
        with self.gradebook.writing() as db:
            holds.release(db, self.page)

    def mark(
        self,
        cell: MarkedCell,
        students: Collection[str],
        seen: str,
        items: Sequence[RubricItem],
        direct: float | None,
        note: str,
    ) -> Saved:
        """Give these students one mark, in place of whatever they had."""
        with self.gradebook.writing() as db:
            rows, rubric = self._read_held(db, cell, students, seen), cell.rubric(db)
            _require_in_range(cell, direct)
            if not set(items) <= {*rubric, full_marks(cell.cell)}:
                raise Conflict("Not saved: someone has just changed that rubric item.")
            overrides = any(row.auto not in (None, direct) for row in rows.values())
            if overrides and direct is not None and not (note or items):
                raise GradekitError(_NEEDS_REASON)
            if items:  # from its first use, the rubric no longer follows the mark scheme
                cell.set_rubric(db, rubric)
            mark = self._signed(HandMark(tuple(item.id for item in items), direct, note))
            record = self._write(db, cell, rows, dict.fromkeys(rows, cell.settled(mark, rubric)))
            return Saved([self._log(db, record)], cell.read(db, students))

    def comment(self, cell: MarkedCell, students: Collection[str], seen: str, note: str) -> Saved:
        """Change only the comment. A mark that must be checked again stays so."""
        with self.gradebook.writing() as db:
            rows, rubric = self._read_held(db, cell, students, seen), cell.rubric(db)
            marks = {}
            for student, row in rows.items():
                mark = cell.settled(replace(row.mark, note=note), rubric)
                marks[student] = replace(mark, score=row.mark.score)
            record = self._write(db, cell, rows, marks)
            change = history.log_comment(db, self.assignment.name, self.name, record, seen)
            return Saved([change], cell.read(db, students))

    def override(
        self, students: Collection[str], overrides: Sequence[Override], reason: str
    ) -> list[int]:
        """Lay scores over some of these students' marks, or take them back: all or none."""
        changes = []
        with self.gradebook.writing() as db:
            for override in overrides:
                cell, score = override.cell, override.score
                rows = _read_unchanged(db, cell, students, override.seen)
                _require_in_range(cell, score)
                if score is not None and not reason:
                    raise GradekitError(_NEEDS_REASON)
                marks, rubric = {}, cell.rubric(db)
                for student, row in rows.items():
                    mark = self._signed(_overridden(cell, row.mark, score, reason))
                    marks[student] = cell.settled(mark, rubric)
                changes.append(self._log(db, self._write(db, cell, rows, marks)))
        return changes

    def credit_group(
        self, test: MarkedCell, students: Collection[str], seen: str, score: float, comment: str
    ) -> list[int]:
        """One comment and partial credit for wrong answers. Nobody gets less than they earned."""
        if not comment:
            raise GradekitError("Write a comment. Each of these students will read it.")
        with self.gradebook.writing() as db:
            rows = _read_unchanged(db, test, students, seen)
            _require_in_range(test, score)
            marks = {}
            for student, row in rows.items():
                mark = HandMark(direct=max(score, row.auto or 0), note=comment)
                marks[student] = test.settled(self._signed(mark), [])
            return [self._log(db, self._write(db, test, rows, marks))]

    def set_item(
        self, cell: MarkedCell, seen: RubricItem | None, new: tuple[float, str] | None
    ) -> list[int]:
        """Add, change or remove a rubric item, and with it the marks of all who have it."""
        if new and not (new[1] and abs(new[0]) <= cell.points):
            most = f"{cell.points:g}"
            raise GradekitError(f"An item needs a comment, and points from −{most} to {most}.")
        with self.gradebook.writing() as db:
            before = cell.rubric(db)
            if seen and seen not in before:
                raise Conflict("Not saved: someone has just changed that rubric item.")
            if any(new == (item.points, item.text) for item in before if item != seen):
                raise GradekitError("The rubric already has that item.")
            rubric, place = list(before), before.index(seen) if seen else len(before)
            item_id = seen.id if seen else secrets.token_hex(4)
            rubric[place : place + 1] = [RubricItem(item_id, *new)] if new else []
            cell.set_rubric(db, rubric)
            rows = _having_item(db, cell, item_id)
            marks = {student: cell.settled(row.mark, rubric) for student, row in rows.items()}
            both = [[asdict(item) for item in items] for items in (before, rubric)]
            record = {**self._write(db, cell, rows, marks), "rubric": both, "item": item_id}
            return [self._log(db, record)]

    def flag(self, student: str, seen: str, raised: bool) -> list[int]:
        """Raise a submission's flag, or say that it has been dealt with."""
        with self.gradebook.writing() as db:
            flag = read_flag(db, self.assignment.name, student)
            if flag.version != seen:
                raise Conflict("Not saved: this submission's flags have just changed.")
            unsettled = read_queues(db, self.assignment, ()).unsettled.get(student)
            if unsettled and not raised:
                cells = sorted(grade_id for _, grade_id in unsettled)
                named = ", ".join(cells) if len(cells) < 4 else f"there are {len(cells)}"
                raise GradekitError(f"First give or confirm the marks that are waiting: {named}.")
            set_flag(db, flag, raised)
            after = read_flag(db, self.assignment.name, student).version
            return [self._log(db, {"student": student, "was_raised": flag.raised, "after": after})]

    def adjust(
        self, student: str, seen: tuple[float, str], points: float, reason: str
    ) -> list[int]:
        """Give a bonus or a penalty to a whole submission, or with 0 points take it away."""
        check_adjustment(self.assignment, points)
        with self.gradebook.writing() as db:
            if self._adjustment(db, student) != seen:
                raise Conflict("Not saved: someone has just changed this adjustment.")
            self._set_adjustment(db, student, points, reason)
            record = {"adjusted": student, "was": seen, "after": self._adjustment(db, student)}
            return [self._log(db, record)]

    def undo(self, changes: Sequence[int]) -> None:
        """Put back what these changes replaced, unless anything has been built on them since."""
        cells = {cell.key: cell for cell in marked_cells(self.assignment)}
        with self.gradebook.writing() as db:
            for change in reversed(changes):
                record = history.logged(db, self.assignment.name, change) or {}
                if "was_raised" in record:
                    undoing = self._undo_flag(db, record)
                elif "adjusted" in record:
                    undoing = self._undo_adjustment(db, record)
                elif cell := cells.get(tuple(record.get("cell", ()))):
                    undoing = self._undo_marks(db, cell, record)
                else:
                    raise Conflict("Not undone: there is no such change.")
                self._log(db, {**undoing, "undid": change})

    def _undo_flag(self, db: sa.Connection, record: Json) -> Json:
        flag = read_flag(db, self.assignment.name, record["student"])
        _require_undoable(flag.version == record["after"])
        set_flag(db, flag, record["was_raised"])
        return {}

    def _undo_adjustment(self, db: sa.Connection, record: Json) -> Json:
        _require_undoable(self._adjustment(db, record["adjusted"]) == tuple(record["after"]))
        self._set_adjustment(db, record["adjusted"], *record["was"])
        return {}

    def _adjustment(self, db: sa.Connection, student: str) -> tuple[float, str]:
        name = self.assignment.name
        given = read_adjustments(db, name, read_groups(self.course, db, name, [student]))
        whole = (a for a in given.get(student, []) if a.scope is Scope.SUBMISSION)
        return next(((each.points, each.reason) for each in whole), (0, ""))

    def _set_adjustment(self, db: sa.Connection, student: str, points: float, reason: str) -> None:
        set_adjustment(self.course, db, self.assignment.name, student, points, reason, self.name)

    def _undo_marks(self, db: sa.Connection, cell: MarkedCell, record: Json) -> Json:
        rows, rubric = cell.read(db, record["before"]), cell.rubric(db)
        _require_undoable(version_of(rows) == record["after"])
        if "rubric" in record:
            earlier, later = ([RubricItem(**item) for item in items] for items in record["rubric"])
            others_use_it = _having_item(db, cell, record["item"]).keys() - rows.keys()
            _require_undoable(rubric == later and not others_use_it)
            cell.set_rubric(db, rubric := earlier)
        marks = {s: cell.settled(HandMark.of(mark), rubric) for s, mark in record["before"].items()}
        return self._write(db, cell, rows, marks)

    def _read_held(
        self, db: sa.Connection, cell: MarkedCell, students: Collection[str], seen: str
    ) -> MarkRows:
        other = self.page and holds.try_to_hold(db, cell, students, self.page, self.name)
        if other and other != self.name:  # nobody is kept out by a tab that they left open
            raise Conflict(f"Not saved: {other} has this answer open.")
        return _read_unchanged(db, cell, students, seen)

    def _write(
        self, db: sa.Connection, cell: MarkedCell, rows: MarkRows, marks: Mapping[str, HandMark]
    ) -> Json:
        """Returns the record for the log."""
        after = {student: _with_mark(row, marks[student]) for student, row in rows.items()}
        if after:
            cell.write(db, after)
            record_penalties(self.course, db, self.assignment.name, only=list(after))
        return {
            "cell": cell.key,
            "before": {student: vars(row.mark) for student, row in rows.items()},
            "now": {student: {**vars(r.mark), "auto": r.auto} for student, r in after.items()},
            "after": version_of(after),
        }

    def _signed(self, mark: HandMark) -> HandMark:
        return replace(mark, marker=self.name, at=history.timestamp())

    def _log(self, db: sa.Connection, record: Json) -> int:
        return history.log(db, self.assignment.name, self.name, record)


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
        if rows:
            marking = Marker(marker, course, gradebook, assignment)
            marking.mark(cell, list(rows), version_of(rows), ticked, score, comment)


def regrade_first(cell: MarkedCell) -> str:
    return (
        f"{cell.cell.grade_id} is now out of {cell.points:g}, which is not what this submission "
        f"was graded with. Run `gradekit grade {cell.assignment}`, and then mark it."
    )


def _read_unchanged(
    db: sa.Connection, cell: MarkedCell, students: Collection[str], seen: str
) -> MarkRows:
    rows = cell.read(db, students)
    if version_of(rows) != seen or rows.keys() != set(students):
        raise Conflict("Not saved: this was marked or graded again while you had it open.")
    if any(row.result.points != cell.points for row in rows.values()):
        raise Conflict(f"Not saved: {regrade_first(cell)}")
    return rows


def _overridden(cell: MarkedCell, mark: HandMark, score: float | None, reason: str) -> HandMark:
    """Under an override of a test lies its automatic mark. A written answer keeps its hand mark
    there, unless that was given for other work or other points."""
    if cell.is_test:
        return HandMark() if score is None else HandMark(direct=score, note=reason)
    if score is None:
        return HandMark() if mark.override is None else replace(mark, override=None, reason="")
    outdated = mark.waiting and mark.score is not None
    return replace(HandMark() if outdated else mark, override=score, reason=reason, waiting=False)


def _with_mark(row: MarkRow, mark: HandMark) -> MarkRow:
    waiting = row.auto is None if mark.score is None else mark.waiting
    return replace(row, mark=replace(mark, waiting=waiting))


def _having_item(db: sa.Connection, cell: MarkedCell, item_id: str) -> MarkRows:
    return {student: row for student, row in cell.read(db).items() if item_id in row.mark.ticked}


def _require_in_range(cell: MarkedCell, score: float | None) -> None:
    if score is not None and not 0 <= score <= cell.points:
        raise GradekitError(f"The score for {cell.key[1]} must be from 0 to {cell.points:g}.")


def _require_undoable(unchanged: bool) -> None:
    if not unchanged:
        raise Conflict("Not undone: someone has changed that since, and their work would be lost.")
