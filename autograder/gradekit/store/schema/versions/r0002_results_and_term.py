"""Versions of results, outlines, groups, adjustments and excused work."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("UPDATE gradekit_format SET version = 2")
    op.add_column(
        "gradekit_result", sa.Column("version", sa.Integer, nullable=False, server_default="1")
    )
    op.add_column(
        "gradekit_result", sa.Column("retry", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE gradekit_result SET retry = (fingerprint LIKE '!%')")
    op.create_table(
        "gradekit_outline", *_named("assignment"), sa.Column("cells", sa.JSON, nullable=False)
    )
    op.create_table(
        "gradekit_group_member",
        *_named("assignment", "student_id"),
        sa.Column("group_name", sa.Text, nullable=False),
    )
    op.create_table(
        "gradekit_excusal",
        *_named("assignment", "student_id"),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "gradekit_adjustment",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("assignment", sa.String(128), nullable=False, index=True),
        sa.Column("student_id", sa.String(128), nullable=False),
        sa.Column("scope", sa.String(16), nullable=False),
        sa.Column("points", sa.Double, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("marker", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )


def _named(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String(128), primary_key=True) for name in names]
