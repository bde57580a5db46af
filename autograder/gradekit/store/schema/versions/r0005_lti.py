"""The LTI tool, and the groups of a class list."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "gradekit_lti_platform",
        *_texts("issuer", "client_id"),
        sa.Column("deployment_ids", sa.JSON, nullable=False),
        *_texts("login_url", "token_url", "keys_url", "audience"),
    )
    op.create_table(
        "gradekit_lti_context",
        sa.Column("id", sa.String(255), primary_key=True),
        *_texts("title"),
        sa.Column("connected", sa.Boolean, nullable=False),
        *_texts("members_url", "columns_url"),
        sa.Column("scopes", sa.JSON, nullable=False),
    )
    op.create_table(
        "gradekit_lti_user",
        sa.Column("user_id", sa.String(255), primary_key=True),
        sa.Column("student_id", sa.String(128), nullable=False),
    )
    op.create_table(
        "gradekit_lti_column",
        sa.Column("assignment", sa.String(128), primary_key=True),
        *_texts("url"),
    )
    op.create_table(
        "gradekit_lti_score",
        sa.Column("assignment", sa.String(128), primary_key=True),
        sa.Column("student_id", sa.String(128), primary_key=True),
        *_texts("delivery", "failure"),
    )
    op.create_table(
        "gradekit_listed_group",
        sa.Column("student_id", sa.String(128), primary_key=True),
        *_texts("name"),
    )
