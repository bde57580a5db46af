"""Rubrics, how each hand mark was reached, and the log of changes."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA, named

rubrics = sa.Table(
    "gradekit_rubric",
    METADATA,
    *named("assignment", "notebook", "grade_id"),
    sa.Column("items", sa.JSON, nullable=False),  # [{"id": ..., "points": ..., "text": ...}]
)
hand_marks = sa.Table(
    "gradekit_hand_mark",
    METADATA,
    *named("assignment", "notebook", "grade_id", "student"),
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
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("assignment", sa.String(128), nullable=False),
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("at", sa.String(32), nullable=False),
    sa.Column("record", sa.JSON, nullable=False),
)
