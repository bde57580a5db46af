"""An answer that a marker has open is held for them, so that two seldom mark the same one."""

from collections.abc import Collection
from datetime import timedelta

import sqlalchemy as sa

from gradekit.model.times import utc_now
from gradekit.store.marking.cell_marks import MarkedCell
from gradekit.store.schema.marking import holds

LENGTH = timedelta(minutes=2)  # a page in use renews it


def held_by_others(db: sa.Connection, cell: MarkedCell, page: str) -> dict[str, str]:
    """By student, the marker who has their answer open on some other page."""
    query = holds.select().filter_by(**cell.names)
    rows = db.execute(query.where(holds.c.page != page, holds.c.until > utc_now()))
    return {row.student: row.marker for row in rows}


def try_to_hold(
    db: sa.Connection, cell: MarkedCell, students: Collection[str], page: str, marker: str
) -> str:
    """Hold these answers, unless another page has any of them. Then returns its marker."""
    others = held_by_others(db, cell, page)
    holder = next((others[student] for student in students if student in others), "")
    if not holder:
        hold(db, cell, students, page, marker)
    return holder


def hold(
    db: sa.Connection, cell: MarkedCell, students: Collection[str], page: str, marker: str
) -> None:
    """Hold these answers, whoever had them, in place of all that the page held before."""
    release(db, page)
    db.execute(holds.delete().filter_by(**cell.names).where(holds.c.student.in_(students)))
    held = {**cell.names, "page": page, "marker": marker, "until": utc_now() + LENGTH}
    db.execute(holds.insert(), [{**held, "student": student} for student in students])


def release(db: sa.Connection, page: str) -> None:
    db.execute(holds.delete().where(sa.or_(holds.c.page == page, holds.c.until <= utc_now())))
