"""The tables of the LTI tool."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA, named

platforms = sa.Table(  # at most one row
    "gradekit_lti_platform",
    METADATA,
    sa.Column("issuer", sa.Text, nullable=False),
    sa.Column("client_id", sa.Text, nullable=False),
    sa.Column("deployment_ids", sa.JSON, nullable=False),
    sa.Column("login_url", sa.Text, nullable=False),
    sa.Column("token_url", sa.Text, nullable=False),
    sa.Column("keys_url", sa.Text, nullable=False),
    sa.Column("audience", sa.Text, nullable=False),
)
contexts = sa.Table(  # the LMS's courses that staff have launched from; at most one is connected
    "gradekit_lti_context",
    METADATA,
    sa.Column("id", sa.String(255), primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("connected", sa.Boolean, nullable=False),
    sa.Column("members_url", sa.Text, nullable=False),
    sa.Column("columns_url", sa.Text, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
)
users = sa.Table(
    "gradekit_lti_user",
    METADATA,
    sa.Column("user_id", sa.String(255), primary_key=True),
    sa.Column("student_id", sa.String(128), nullable=False),
)
columns = sa.Table(  # the line item of the link that last opened an assignment
    "gradekit_lti_column",
    METADATA,
    *named("assignment"),
    sa.Column("url", sa.Text, nullable=False),
)
scores = sa.Table(  # the last try to send each mark
    "gradekit_lti_score",
    METADATA,
    *named("assignment", "student_id"),
    sa.Column("delivery", sa.Text, nullable=False),  # which mark, to which column and user
    sa.Column("failure", sa.Text, nullable=False),
)
