"""The tables of 0.1.0, which created each only when a command first needed it."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    tables = sa.MetaData()
    sa.Table("gradekit_format", tables, sa.Column("version", sa.Integer, nullable=False))
    sa.Table(
        "gradekit_result",
        tables,
        sa.Column("submission_id", sa.String(32), primary_key=True),
        sa.Column("fingerprint", sa.String(64), nullable=False),
        sa.Column("record", sa.Text, nullable=False),
    )
    sa.Table(
        "gradekit_retired",
        tables,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("submission_id", sa.String(32), nullable=False, index=True),
        sa.Column("notebook", sa.String(128), nullable=False),
        sa.Column("grade_id", sa.String(128), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("fields", sa.JSON, nullable=False),
    )
    sa.Table(
        "gradekit_extension",
        tables,
        sa.Column("assignment", sa.String(128), primary_key=True),
        sa.Column("student_id", sa.String(128), primary_key=True),
        sa.Column("due", sa.DateTime, nullable=False),
        sa.Column("submission_id", sa.String(32)),
        sa.Column("copied", sa.Interval),
    )
    sa.Table(
        "gradekit_rubric",
        tables,
        *_named("assignment", "notebook", "grade_id"),
        sa.Column("items", sa.JSON, nullable=False),
    )
    sa.Table(
        "gradekit_hand_mark",
        tables,
        *_named("assignment", "notebook", "grade_id", "student"),
        sa.Column("ticked", sa.JSON, nullable=False),
        sa.Column("direct", sa.Double),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("marker", sa.Text, nullable=False),
        sa.Column("at", sa.String(32), nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("comment", sa.Text, nullable=False),
    )
    sa.Table(
        "gradekit_mark_change",
        tables,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("assignment", sa.String(128), nullable=False),
        sa.Column("marker", sa.Text, nullable=False),
        sa.Column("at", sa.String(32), nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    sa.Table(
        "gradekit_receipt",
        tables,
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
    sa.Table(
        "gradekit_identity",
        tables,
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("value", sa.String(512), primary_key=True),
        sa.Column("student_id", sa.String(128), nullable=False),
        sa.Column("source", sa.String(16), nullable=False),
    )
    sa.Table(
        "gradekit_moodle_participant",
        tables,
        sa.Column("number", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("submitted_at", sa.DateTime),
        sa.Column("extended_to", sa.DateTime),
        sa.Column("draft", sa.Boolean, nullable=False),
        sa.Column("team", sa.Text, nullable=False),
    )
    tables.create_all(op.get_bind())


def _named(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String(128), primary_key=True) for name in names]
