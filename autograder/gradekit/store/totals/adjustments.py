"""Give a bonus or a penalty to a whole submission, or excuse a student from an assignment."""

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.times import utc_now
from gradekit.store.course import Course
from gradekit.store.schema.term import adjustments, excusals
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.group_work import read_groups
from gradekit.store.totals.nbgrader_columns import record_penalties


def check_adjustment(assignment: Assignment, points: float) -> None:
    """One that is larger than the whole assignment is a slip of the hand."""
    if not abs(points) <= assignment.points:
        most = f"{assignment.points:g}"
        raise GradekitError(f"An adjustment must be from −{most} to {most}.")


def set_adjustment(
    course: Course,
    db: sa.Connection,
    assignment: str,
    student: str,
    points: float,
    reason: str,
    marker: str,
    scope: Scope = Scope.SUBMISSION,
) -> None:
    """It replaces the student's earlier adjustment of that scope, so 0 points remove one."""
    if points and not reason.strip():
        raise GradekitError("Give a reason for the adjustment. The student will read it.")
    group = read_groups(course, db, assignment, [student]).get(student)
    # A row for each, so that it stays with the members if the groups change.
    students = group.ids if group and scope is Scope.SUBMISSION else [student]
    given = {"points": points, "reason": reason.strip(), "marker": marker, "at": utc_now()}
    row = adjustments.insert().values(assignment=assignment, scope=scope.value, **given)
    db.execute(row, [{"student_id": member} for member in students])
    record_penalties(course, db, assignment, [student])


def set_excused(
    course: Course, db: sa.Connection, assignment: str, student: str, reason: str | None
) -> None:
    """Leave an assignment out of a student's term, or with None count it again."""
    whose = {"assignment": assignment, "student_id": student}
    db.execute(excusals.delete().filter_by(**whose))
    if reason is not None:
        db.execute(excusals.insert().values(reason=reason, **whose))
    record_penalties(course, db, assignment, [student])
