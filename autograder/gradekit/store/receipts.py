"""Where each collected submission came from. Kept apart from its files, which students write."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from gradekit.store.schema import lms

table = lms.receipts


@dataclass(frozen=True)
class Receipt:
    assignment: str
    student_id: str
    lms: str
    sender_name: str  # as the download gave them
    sender_keys: dict[str, str]
    certain: bool  # a class list ties the sender to the student by more than a name
    digest: str  # of the files as they arrived, so that a TA's repairs outlast the next collect
    submitted_at: datetime | None
    sequence: int | None  # grows with each attempt, where the LMS gives no time
    marked_late: bool
    reply_prefix: str  # how a file's name must start for the LMS to take it back as feedback


def read_receipts(db: sa.Connection, assignment: str) -> dict[str, Receipt]:
    rows = db.execute(table.select().where(table.c.assignment == assignment)).mappings()
    return {row["student_id"]: Receipt(**row) for row in rows}


def save_receipts(db: sa.Connection, receipts: Collection[Receipt]) -> None:
    if rows := [vars(receipt) for receipt in receipts]:
        same = [key == sa.bindparam(key.name) for key in table.primary_key]
        db.execute(table.delete().where(*same), rows)
        db.execute(table.insert(), rows)
