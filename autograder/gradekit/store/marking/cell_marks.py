"""One cell's hand marks across the class, read from and written to the gradebook."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, Cell, CellKey, Role
from gradekit.model.result import CellResult, Result
from gradekit.store import gradebook as tables
from gradekit.store.marking.rubric import RubricItem, comment_of, full_marks, score_of, seed
from gradekit.store.results.stored_result import load_result
from gradekit.store.schema.marking import hand_marks, rubrics

ELSEWHERE = "formgrader"  # stands for the marker of what was not set here

SUBMITTED = tables.with_results.join(tables.submitted_notebooks)

parse_result = functools.lru_cache(maxsize=5_000)(load_result)


@dataclass(frozen=True)
class HandMark:
    """The score is the override, or else the direct score, or else that of the ticked items."""

    ticked: tuple[str, ...] = ()
    direct: float | None = None
    note: str = ""
    marker: str = ""
    at: str = ""
    score: float | None = None
    comment: str = ""
    waiting: bool = False  # it has no score yet, or its score must be checked again
    override: float | None = None
    reason: str = ""

    @classmethod
    def of(cls, fields: Mapping[Any, Any], **others: Any) -> "HandMark":
        known = {name: fields[name] for name in cls.__dataclass_fields__ if name in fields}
        return cls(**{**known, "ticked": tuple(fields["ticked"]), **others})


@dataclass(frozen=True)
class MarkRow:
    """One student's mark for one cell, and where it is kept."""

    grade_row: str
    comment_row: str | None  # nbgrader has no comment for a test
    fingerprint: str
    graded: Result
    result: CellResult
    auto: float | None
    extra_credit: float | None
    mark: HandMark

    @property
    def score(self) -> float | None:
        return self.auto if self.mark.score is None else self.mark.score


MarkRows = Mapping[str, MarkRow]  # by student


def is_waiting(grade: sa.Row[Any], points: float) -> bool:
    """Whether a row of nbgrader's grades needs a marker."""
    if grade.manual_score is None:
        return grade.auto_score is None
    return bool(grade.needs_manual_grade) or round(grade.manual_score - points, 6) > 0


def version(*seen: object) -> str:
    """A digest of what a marker was shown. A change is saved only if it is still the same."""
    return hashlib.sha256(repr(seen).encode()).hexdigest()[:20]


def version_of(rows: MarkRows) -> str:
    return version(
        *((s, r.result.key, r.fingerprint, r.auto, r.mark) for s, r in sorted(rows.items()))
    )


def marked_alike(students: Collection[str], rows: MarkRows) -> list[list[str]]:
    """Students with different marks are kept apart, so that none is overwritten unseen."""
    sets = defaultdict(list)
    for student in students:
        mark, extra = rows[student].mark, rows[student].extra_credit
        sets[mark.score, mark.comment, mark.note, mark.waiting, extra].append(student)
    return list(sets.values())


def marked_cells(assignment: Assignment) -> list["MarkedCell"]:
    return [MarkedCell(assignment.name, key[0], cell) for key, cell in assignment.marked_cells()]


@dataclass(frozen=True)
class MarkedCell:
    """A test, written answer or task of an assignment."""

    assignment: str
    notebook: str
    cell: Cell

    @property
    def key(self) -> CellKey:
        return self.notebook, self.cell.grade_id

    @property
    def points(self) -> float:
        return self.cell.points

    @property
    def is_test(self) -> bool:
        return self.cell.role is Role.TEST

    @property
    def names(self) -> dict[str, str]:
        """The columns by which our tables name this cell."""
        return {
            "assignment": self.assignment,
            "notebook": self.notebook,
            "grade_id": self.cell.grade_id,
        }

    def rubric(self, db: sa.Connection) -> list[RubricItem]:
        stored = db.scalar(sa.select(rubrics.c["items"]).filter_by(**self.names))
        if stored is None:
            return [] if self.is_test else seed(self.cell)
        return [RubricItem(**item) for item in stored]

    def markers(self, db: sa.Connection) -> dict[str, str]:
        """By student, who gave the score."""
        query = hand_marks.select().filter_by(**self.names).where(hand_marks.c.score.is_not(None))
        return {row.student: row.marker for row in db.execute(query)}

    def set_rubric(self, db: sa.Connection, rubric: Sequence[RubricItem]) -> None:
        db.execute(rubrics.delete().filter_by(**self.names))
        db.execute(rubrics.insert(), {**self.names, "items": [asdict(item) for item in rubric]})

    def settled(self, mark: HandMark, rubric: Sequence[RubricItem]) -> HandMark:
        """The mark with the score and comment that this rubric gives it."""
        items = [item for item in (full_marks(self.cell), *rubric) if item.id in mark.ticked]
        typed = mark.direct if mark.override is None else mark.override
        described = items if typed is None else [item for item in items if item in rubric]
        remarks = "\n".join(filter(None, (mark.note, mark.reason)))
        comment = comment_of(described, remarks, with_points=typed is None)
        return replace(
            mark,
            ticked=tuple(item.id for item in items),
            score=score_of(items, self.points) if typed is None else typed,
            comment="" if self.is_test else comment,
        )

    def read(self, db: sa.Connection, only: Collection[str] | None = None) -> dict[str, MarkRow]:
        def among(student: sa.Column[str]) -> sa.ColumnElement[bool]:
            return sa.true() if only is None else student.in_(only)

        query = hand_marks.select().filter_by(**self.names).where(among(hand_marks.c.student))
        explained = {row["student"]: row for row in db.execute(query).mappings()}
        rows = {}
        for row in db.execute(self._query(db).where(among(tables.submissions.c.student_id))):
            graded = parse_result(row.record, row.version)
            if result := next((cell for cell in graded.cells if cell.key == self.key), None):
                rows[row.student_id] = MarkRow(
                    row.id,
                    row.comment_row,
                    row.fingerprint,
                    graded,
                    result,
                    row.auto_score,
                    row.extra_credit,
                    _hand_mark(row, result.points, explained.get(row.student_id)),
                )
        return rows

    def write(self, db: sa.Connection, rows: MarkRows) -> None:
        grades, comments, explained = [], [], []
        for student, row in rows.items():
            mark = row.mark
            scores = {"manual_score": mark.score, "needs_manual_grade": mark.waiting}
            grades.append({"row": row.grade_row, **scores})
            comments.append({"row": row.comment_row, "manual_comment": mark.comment or None})
            fields = {name: value for name, value in vars(mark).items() if name in hand_marks.c}
            explained.append({**self.names, "student": student, **fields})
        for table, values in ((tables.grades, grades), (tables.comments, comments)):
            db.execute(table.update().where(table.c.id == sa.bindparam("row")), values)
        replaced = hand_marks.delete().filter_by(**self.names)
        db.execute(replaced.where(hand_marks.c.student.in_(rows)))
        db.execute(hand_marks.insert(), explained)

    def _query(self, db: sa.Connection) -> sa.Select[Any]:
        grades, comments, cells = tables.grades, tables.comments, tables.base_cells
        ids = db.scalars(
            sa.select(cells.c.id)
            .select_from(cells.join(tables.notebooks).join(tables.assignments))
            .where(
                tables.assignments.c.name == self.assignment,
                tables.notebooks.c.name == self.notebook,
                cells.c.name == self.cell.grade_id,
            )
        ).all()
        commented = sa.and_(
            comments.c.notebook_id == grades.c.notebook_id, comments.c.cell_id.in_(ids)
        )
        return (
            sa.select(
                tables.submissions.c.student_id,
                grades,
                tables.results.c.fingerprint,
                tables.results.c.record,
                tables.results.c.version,
                comments.c.id.label("comment_row"),
                comments.c.manual_comment,
            )
            .select_from(SUBMITTED.join(grades).outerjoin(comments, commented))
            .where(tables.assignments.c.name == self.assignment, grades.c.cell_id.in_(ids))
        )


def _hand_mark(grade: sa.Row[Any], points: float, explained: sa.RowMapping | None) -> HandMark:
    """Our account of a mark holds only while nbgrader's score and comment are still the same."""
    score, comment = grade.manual_score, grade.manual_comment or ""
    waiting = is_waiting(grade, points)
    if explained and (explained["score"], explained["comment"]) == (score, comment):
        return HandMark.of(explained, waiting=waiting)
    marker = ELSEWHERE if score is not None or comment else ""
    return HandMark((), score, comment, marker, "", score, comment, waiting)
