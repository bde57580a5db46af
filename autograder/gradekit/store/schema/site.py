"""The tables of the course site."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA, named

offers = sa.Table(
    "gradekit_offer",
    METADATA,
    *named("assignment"),
    sa.Column("is_open", sa.Boolean, nullable=False),
    sa.Column("published", sa.DateTime),
    sa.Column("show_hidden", sa.Boolean, nullable=False),
    sa.Column("attempt_limit", sa.Integer),
    sa.Column("best_counts", sa.Boolean, nullable=False),
)
staff = sa.Table(
    "gradekit_staff", METADATA, *named("name"), sa.Column("role", sa.String(16), nullable=False)
)
links = sa.Table(
    "gradekit_link",
    METADATA,
    *named("digest"),
    sa.Column("is_staff", sa.Boolean, nullable=False),
    sa.Column("person", sa.String(128), nullable=False),
    sa.Column("salt", sa.String(32), nullable=False),
)
sessions = sa.Table(
    "gradekit_session",
    METADATA,
    *named("digest"),
    sa.Column("is_staff", sa.Boolean, nullable=False),
    sa.Column("person", sa.String(128), nullable=False, index=True),
    sa.Column("role", sa.String(16), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("expires", sa.DateTime, nullable=False),
)
