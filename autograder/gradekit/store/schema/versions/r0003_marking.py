"""Marking by a team."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("gradekit_hand_mark", sa.Column("override", sa.Double))
    op.add_column(
        "gradekit_hand_mark", sa.Column("reason", sa.Text, nullable=False, server_default="")
    )
    op.create_table(
        "gradekit_hold",
        *(
            sa.Column(name, sa.String(128), primary_key=True)
            for name in ("assignment", "notebook", "grade_id", "student")
        ),
        sa.Column("page", sa.String(64), nullable=False),
        sa.Column("marker", sa.Text, nullable=False),
        sa.Column("until", sa.DateTime, nullable=False),
    )
    op.create_table(
        "gradekit_regrade_request",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("assignment", sa.String(128), nullable=False),
        sa.Column("notebook", sa.String(128), nullable=False),
        sa.Column("grade_id", sa.String(128), nullable=False),
        sa.Column("student", sa.String(128), nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("asked_at", sa.DateTime, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
        sa.Column("replied_by", sa.Text, nullable=False),
        sa.Column("replied_at", sa.DateTime),
    )
