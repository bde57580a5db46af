"""Students who hand in one piece of work, which is graded and marked once."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.schema.term import group_members
from gradekit.store.totals.nbgrader_columns import record_penalties, remove_rows_of_members


def set_groups(
    course: Course, db: sa.Connection, assignment: str, groups: Mapping[str, Collection[str]]
) -> None:
    """Replace an assignment's groups, given as the ids of each one's members."""
    group_of: dict[str, str] = {}
    for name, members in groups.items():
        for student in members:
            if group_of.setdefault(student, name) != name:
                raise GradekitError(
                    f"{student} is in both {group_of[student]!r} and {name!r}. "
                    "Put each student in one group."
                )
    ours = group_members.c.assignment == assignment
    before = db.scalars(sa.select(group_members.c.student_id).where(ours)).all()
    remove_rows_of_members(db, assignment, before)
    db.execute(group_members.delete().where(ours))
    if rows := [{"student_id": student, "group_name": name} for student, name in group_of.items()]:
        db.execute(group_members.insert().values(assignment=assignment), rows)
    record_penalties(course, db, assignment)
