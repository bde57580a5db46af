"""Submissions that are flagged for a person, and whether someone has dealt with them."""

from dataclasses import dataclass

import sqlalchemy as sa

from gradekit.model.result import Result
from gradekit.store import gradebook as tables
from gradekit.store.marking.cell_marks import SUBMITTED, parse_result, version


@dataclass(frozen=True)
class Flag:
    raised: bool
    result: Result
    version: str
    rows: list[str]


def read_flag(db: sa.Connection, assignment: str, student: str) -> Flag:
    notebooks = tables.submitted_notebooks
    rows = db.execute(
        sa.select(notebooks.c.id, notebooks.c.flagged, tables.results)
        .select_from(SUBMITTED)
        .where(tables.assignments.c.name == assignment, tables.submissions.c.student_id == student)
    ).all()
    raised, first = any(row.flagged for row in rows), rows[0]
    seen = version(raised, first.fingerprint, first.record)
    return Flag(raised, parse_result(first.record, first.version), seen, [row.id for row in rows])


def set_flag(db: sa.Connection, flag: Flag, raised: bool) -> None:
    notebooks = tables.submitted_notebooks
    db.execute(notebooks.update().where(notebooks.c.id.in_(flag.rows)).values(flagged=raised))
