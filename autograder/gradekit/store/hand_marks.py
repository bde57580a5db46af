"""What nbgrader has no column for: rubrics, how each hand mark was reached, and by whom.

The mark itself lives in nbgrader's tables. These rows are keyed by names, so they outlast a
regrade, and a row counts only while its score and comment are still the ones in the gradebook.
"""

from collections.abc import Collection

import sqlalchemy as sa

from gradekit.model.assignment import CellKey
from gradekit.store.course import Course
from gradekit.store.gradebook import OWN_TABLES, Gradebook


def _named(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String(128), primary_key=True) for name in names]


rubrics = sa.Table(
    "gradekit_rubric",
    OWN_TABLES,
    *_named("assignment", "notebook", "grade_id"),
    sa.Column("items", sa.JSON, nullable=False),  # [{"id": ..., "points": ..., "text": ...}]
)
hand_marks = sa.Table(
    "gradekit_hand_mark",
    OWN_TABLES,
    *_named("assignment", "notebook", "grade_id", "student"),
    sa.Column("ticked", sa.JSON, nullable=False),  # ids of rubric items
    sa.Column("direct", sa.Double),  # a score given in place of the items' sum
    sa.Column("note", sa.Text, nullable=False),  # the free comment, or an override's reason
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("at", sa.String(32), nullable=False),  # ISO 8601, UTC
    sa.Column("score", sa.Double),  # as written to manual_score
    sa.Column("comment", sa.Text, nullable=False),  # as written to manual_comment
)
changes = sa.Table(  # every change made on the marking page, with what it replaced
    "gradekit_mark_change",
    OWN_TABLES,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("assignment", sa.String(128), nullable=False),
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("at", sa.String(32), nullable=False),
    sa.Column("record", sa.JSON, nullable=False),
)

Reasons = dict[tuple[CellKey, float], str]


def reasons(course: Course, assignment: str, only: Collection[str] | None) -> dict[str, Reasons]:
    """By student, the reason for each direct score, under the cell and the score it explains."""
    query = hand_marks.select().where(
        hand_marks.c.assignment == assignment,
        hand_marks.c.direct.is_not(None),
        sa.true() if only is None else hand_marks.c.student.in_(only),
    )
    found: dict[str, Reasons] = {}
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        for row in db.execute(query):
            found.setdefault(row.student, {})[(row.notebook, row.grade_id), row.score] = row.note
    return found
