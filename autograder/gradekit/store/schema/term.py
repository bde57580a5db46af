"""What staff grant to students: extensions, groups, adjustments and excused work."""

import sqlalchemy as sa

from gradekit.store.schema.base import METADATA, named

# nbgrader keeps an extension as a length of time, on a submission that has been graded. Ours is a
# date, and needs no submission. `copied` is what we last wrote into nbgrader's column for
# `submission_id`: anything else there was granted through nbgrader since, and replaces ours.
extensions = sa.Table(
    "gradekit_extension",
    METADATA,
    *named("assignment", "student_id"),
    sa.Column("due", sa.DateTime, nullable=False),
    sa.Column("submission_id", sa.String(32)),
    sa.Column("copied", sa.Interval),
)
group_members = sa.Table(
    "gradekit_group_member",
    METADATA,
    *named("assignment", "student_id"),
    sa.Column("group_name", sa.Text, nullable=False),
)
adjustments = sa.Table(  # only ever added to: the last row of a student and scope counts
    "gradekit_adjustment",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("assignment", sa.String(128), nullable=False, index=True),
    sa.Column("student_id", sa.String(128), nullable=False),
    sa.Column("scope", sa.String(16), nullable=False),
    sa.Column("points", sa.Double, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("marker", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
)
excusals = sa.Table(
    "gradekit_excusal",
    METADATA,
    *named("assignment", "student_id"),
    sa.Column("reason", sa.Text, nullable=False),
)
