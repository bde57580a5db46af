"""Results, and what is kept so that hand marks outlast changes to the source."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA, named

# gradekit 0.1.0 knows nothing of revisions, but refuses a gradebook whose number here is above 1.
formats = sa.Table("gradekit_format", METADATA, sa.Column("version", sa.Integer, nullable=False))

results = sa.Table(
    "gradekit_result",
    METADATA,
    sa.Column("submission_id", sa.String(32), primary_key=True),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False, server_default="1"),  # of the record
    sa.Column("retry", sa.Boolean, nullable=False, server_default=sa.false()),
)
retired = sa.Table(  # hand marks and comments of cells that the source no longer has
    "gradekit_retired",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("submission_id", sa.String(32), nullable=False, index=True),
    sa.Column("notebook", sa.String(128), nullable=False),
    sa.Column("grade_id", sa.String(128), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("fields", sa.JSON, nullable=False),
)
outlines = sa.Table(  # the source's cells as last seen, by which a renamed one is recognised
    "gradekit_outline",
    METADATA,
    *named("assignment"),
    sa.Column("cells", sa.JSON, nullable=False),
)
