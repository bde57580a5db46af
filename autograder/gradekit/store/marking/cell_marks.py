"""One cell's hand marks across the class, read from and written to the gradebook."""

import functools
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa

from gradekit.model.assignment import Cell, CellKey, Role
from gradekit.model.result import CellResult, Result
from gradekit.store import gradebook as tables
from gradekit.store.hand_marks import hand_marks, rubrics
from gradekit.store.marking.rubric import RubricItem, comment_of, score_of, seed

ELSEWHERE = "formgrader"  # stands for the marker of what was not set here

SUBMITTED = (
    tables.submissions.join(tables.assignments)
    .join(tables.results, tables.results.c.submission_id == tables.submissions.c.id)
    .join(tables.submitted_notebooks)
)

parse_result = functools.lru_cache(maxsize=5_000)(Result.from_json)


@dataclass(frozen=True)
class HandMark:
    ticked: tuple[str, ...] = ()
    direct: float | None = None
    note: str = ""
    marker: str = ""
    at: str = ""
    score: float | None = None
    comment: str = ""
    waiting: bool = False  # nbgrader's needs_manual_grade

    @classmethod
    def of(cls, fields: Mapping[Any, Any], **others: Any) -> "HandMark":
        known = {name: fields[name] for name in cls.__dataclass_fields__ if name in fields}
        return cls(**{**known, "ticked": tuple(fields["ticked"]), **others})


@dataclass(frozen=True)
class MarkRow:
    """The place for one student's mark."""

    grade_row: str
    comment_row: str | None  # nbgrader has no comment for a test
    fingerprint: str
    record: str
    key: CellKey
    auto: float | None
    extra_credit: float | None
    mark: HandMark

    @property
    def result(self) -> CellResult:
        return next(cell for cell in parse_result(self.record).cells if cell.key == self.key)


def version(*seen: object) -> str:
    """A digest of what a marker was shown. A change is saved only if it is still the same."""
    return hashlib.sha256(repr(seen).encode()).hexdigest()[:20]


def version_of(slots: Mapping[str, MarkRow]) -> str:
    return version(*((name, slots[name].fingerprint, slots[name].mark) for name in sorted(slots)))


@dataclass(frozen=True)
class MarkedCell:
    assignment: str
    notebook: str
    cell: Cell

    def rubric(self, db: sa.Connection) -> list[RubricItem]:
        stored = db.scalar(sa.select(rubrics.c["items"]).where(self._ours(rubrics)))
        if stored is None:
            return [] if self.cell.role is Role.TEST else seed(self.cell)
        return [RubricItem(**item) for item in stored]

    def set_rubric(self, db: sa.Connection, rubric: Sequence[RubricItem]) -> None:
        db.execute(rubrics.delete().where(self._ours(rubrics)))
        db.execute(rubrics.insert(), {**self._names, "items": [asdict(item) for item in rubric]})

    def settled(self, mark: HandMark, rubric: Sequence[RubricItem]) -> HandMark:
        """The mark with the score and comment that this rubric gives it."""
        items = [item for item in rubric if item.id in mark.ticked]
        comment = comment_of(items, mark.note, with_points=mark.direct is None)
        return replace(
            mark,
            ticked=tuple(item.id for item in items),
            score=score_of(items, self.cell.points) if mark.direct is None else mark.direct,
            comment="" if self.cell.role is Role.TEST else comment,
        )

    def read(self, db: sa.Connection, only: Collection[str] | None = None) -> dict[str, MarkRow]:
        def among(student: sa.Column[str]) -> sa.ColumnElement[bool]:
            return sa.true() if only is None else student.in_(only)

        query = hand_marks.select().where(self._ours(hand_marks), among(hand_marks.c.student))
        explained = {row["student"]: row for row in db.execute(query).mappings()}
        slots = {}
        for row in db.execute(self._query(db).where(among(tables.submissions.c.student_id))):
            score, comment, waiting = (
                row.manual_score,
                row.manual_comment or "",
                row.needs_manual_grade,
            )
            own = explained.get(row.student_id)
            if own and (own["score"], own["comment"]) == (score, comment):
                mark = HandMark.of(own, waiting=waiting)
            else:
                marker = ELSEWHERE if score is not None or comment else ""
                mark = HandMark((), score, comment, marker, "", score, comment, waiting)
            slots[row.student_id] = MarkRow(
                row.id,
                row.comment_row,
                row.fingerprint,
                row.record,
                (self.notebook, self.cell.grade_id),
                row.auto_score,
                row.extra_credit,
                mark,
            )
        return slots

    def write(self, db: sa.Connection, slots: Mapping[str, MarkRow]) -> None:
        if not slots:
            return
        grades, comments, explained = [], [], []
        for student, slot in slots.items():
            mark = slot.mark
            grades.append(
                {
                    "row": slot.grade_row,
                    "manual_score": mark.score,
                    "needs_manual_grade": mark.waiting,
                }
            )
            comments.append({"row": slot.comment_row, "manual_comment": mark.comment or None})
            fields = {name: value for name, value in vars(mark).items() if name in hand_marks.c}
            explained.append({**self._names, "student": student, **fields})
        for table, rows in ((tables.grades, grades), (tables.comments, comments)):
            db.execute(table.update().where(table.c.id == sa.bindparam("row")), rows)
        db.execute(
            hand_marks.delete().where(self._ours(hand_marks), hand_marks.c.student.in_(slots))
        )
        db.execute(hand_marks.insert(), explained)

    @property
    def _names(self) -> dict[str, str]:
        return {
            "assignment": self.assignment,
            "notebook": self.notebook,
            "grade_id": self.cell.grade_id,
        }

    def _ours(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.and_(*(table.c[column] == name for column, name in self._names.items()))

    def _query(self, db: sa.Connection) -> Any:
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
                comments.c.id.label("comment_row"),
                comments.c.manual_comment,
            )
            .select_from(SUBMITTED.join(grades).outerjoin(comments, commented))
            .where(tables.assignments.c.name == self.assignment, grades.c.cell_id.in_(ids))
        )
