"""The course site: offers, staff, personal links and sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "gradekit_offer",
        sa.Column("assignment", sa.String(128), primary_key=True),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("published", sa.DateTime),
        sa.Column("show_hidden", sa.Boolean, nullable=False),
        sa.Column("attempt_limit", sa.Integer),
        sa.Column("best_counts", sa.Boolean, nullable=False),
    )
    op.create_table(
        "gradekit_staff",
        sa.Column("name", sa.String(128), primary_key=True),
        sa.Column("role", sa.String(16), nullable=False),
    )
    op.create_table(
        "gradekit_link",
        sa.Column("digest", sa.String(128), primary_key=True),
        sa.Column("is_staff", sa.Boolean, nullable=False),
        sa.Column("person", sa.String(128), nullable=False),
        sa.Column("salt", sa.String(32), nullable=False),
    )
    op.create_table(
        "gradekit_session",
        sa.Column("digest", sa.String(128), primary_key=True),
        sa.Column("is_staff", sa.Boolean, nullable=False),
        sa.Column("person", sa.String(128), nullable=False, index=True),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("expires", sa.DateTime, nullable=False),
    )
