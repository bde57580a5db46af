"""Who is who in the LMS, and where each submission came from."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA

receipts = sa.Table(
    "gradekit_receipt",
    METADATA,
    sa.Column("assignment", sa.String(128), primary_key=True),
    sa.Column("student_id", sa.String(128), primary_key=True),
    sa.Column("lms", sa.String(32), nullable=False),
    sa.Column("sender_name", sa.Text, nullable=False),
    sa.Column("sender_keys", sa.JSON, nullable=False),
    sa.Column("certain", sa.Boolean, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False),
    sa.Column("submitted_at", sa.DateTime),
    sa.Column("sequence", sa.BigInteger),
    sa.Column("marked_late", sa.Boolean, nullable=False),
    sa.Column("reply_prefix", sa.Text, nullable=False),
)
identities = sa.Table(
    "gradekit_identity",
    METADATA,
    sa.Column("kind", sa.String(16), primary_key=True),
    sa.Column("value", sa.String(512), primary_key=True),  # case-folded
    sa.Column("student_id", sa.String(128), nullable=False),
    sa.Column("source", sa.String(16), nullable=False),
)
# The zip has no times and no members of groups, so `roster` keeps what the worksheet says.
participants = sa.Table(
    "gradekit_moodle_participant",
    METADATA,
    sa.Column("number", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("submitted_at", sa.DateTime),
    sa.Column("extended_to", sa.DateTime),
    sa.Column("draft", sa.Boolean, nullable=False),
    sa.Column("team", sa.Text, nullable=False),  # only from the latest worksheet
)
# From the latest class list that had groups. One applies only where a download names it.
listed_groups = sa.Table(
    "gradekit_listed_group",
    METADATA,
    sa.Column("student_id", sa.String(128), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
)
