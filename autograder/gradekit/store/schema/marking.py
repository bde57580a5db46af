"""Rubrics, how each hand mark was reached, the log of changes, holds and regrade requests."""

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
    sa.Column("note", sa.Text, nullable=False),  # the comment, or why a test is overridden
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("at", sa.String(32), nullable=False),  # ISO 8601, UTC
    sa.Column("score", sa.Double),  # as written to manual_score
    sa.Column("comment", sa.Text, nullable=False),  # as written to manual_comment
    sa.Column("override", sa.Double),  # a score laid over a written answer's own mark
    sa.Column("reason", sa.Text, nullable=False, server_default=""),  # for the override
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
holds = sa.Table(  # answers that a marker has open
    "gradekit_hold",
    METADATA,
    *named("assignment", "notebook", "grade_id", "student"),
    sa.Column("page", sa.String(64), nullable=False),  # the browser tab that has it open
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("until", sa.DateTime, nullable=False),  # UTC
)
regrade_requests = sa.Table(
    "gradekit_regrade_request",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("assignment", sa.String(128), nullable=False),
    sa.Column("notebook", sa.String(128), nullable=False),
    sa.Column("grade_id", sa.String(128), nullable=False),
    sa.Column("student", sa.String(128), nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("asked_at", sa.DateTime, nullable=False),  # UTC
    sa.Column("reply", sa.Text, nullable=False),
    sa.Column("replied_by", sa.Text, nullable=False),
    sa.Column("replied_at", sa.DateTime),
)
