"""Make nbgrader's own totals, and so its export, agree with ours.

nbgrader takes a total to be the sum of the cells less `late_submission_penalty`, and has no other
column for a whole submission. So that one also carries adjustments, and a group's mark for the
members whose own rows do not hold its work. A bonus is then a negative penalty.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import among, insert
from gradekit.store.totals.granted import adjusted, read_adjustments
from gradekit.store.totals.schedule import Schedule, in_order_of_deadline


def record_penalties(
    course: Course, db: sa.Connection, assignment_name: str, only: Collection[str] | None = None
) -> None:
    """Copy current extensions, penalties and adjustments into nbgrader's columns."""
    # Free late days that are spent on one assignment are not there for the next.
    others = in_order_of_deadline(db) if course.settings.free_late_days else []
    for name in {assignment_name, *others}:
        _record(course, db, name, only)


def _record(course: Course, db: sa.Connection, name: str, only: Collection[str] | None) -> None:
    schedule = Schedule(db, course, name, only)
    schedule.copy_extensions()
    notebooks = _notebook_totals(db, name, schedule.only)
    if lacking := [
        s for s in schedule.groups if s not in notebooks and schedule.submitter(s) in notebooks
    ]:
        _add_rows_for_members(db, schedule, lacking)
        notebooks = _notebook_totals(db, name, schedule.only)
    adjustments, changes = read_adjustments(db, name, schedule.groups), []
    for student, lateness in schedule.lateness_of(notebooks).items():
        own, counted = notebooks[student], notebooks.get(schedule.submitter(student), [])
        lost = {row.id: lateness.penalty(course.settings, row.earned) for row in counted}
        total = sum(row.earned - lost[row.id] for row in counted)
        total = adjusted(total, sum(given.points for given in adjustments.get(student, [])))
        penalties = [lost.get(row.id, 0.0) for row in own]
        penalties[0] += round(sum(row.earned for row in own) - sum(penalties) - total, 12)
        changes += [
            {"row": row.id, "late_submission_penalty": penalty or None}
            for row, penalty in zip(own, penalties, strict=True)
            if (penalty or None) != row.late_submission_penalty
        ]
    if changes:
        table = tables.submitted_notebooks
        db.execute(table.update().where(table.c.id == sa.bindparam("row")), changes)


def _notebook_totals(
    db: sa.Connection, assignment: str, only: Collection[str] | None
) -> dict[str, list[Any]]:
    notebooks, grades = tables.submitted_notebooks, tables.grades
    score = sa.func.coalesce(grades.c.manual_score, grades.c.auto_score)
    earned = sa.func.sum(score + sa.func.coalesce(grades.c.extra_credit, 0))
    columns = (notebooks.c.id, notebooks.c.late_submission_penalty, tables.submissions.c.student_id)
    query = (
        sa.select(*columns, sa.func.coalesce(earned, 0.0).label("earned"))
        .select_from(tables.assignments.join(tables.submissions).join(notebooks).outerjoin(grades))
        .where(tables.assignments.c.name == assignment, among(tables.submissions, only))
        .group_by(*columns)
        .order_by(notebooks.c.id)
    )
    found = defaultdict(list)
    for row in db.execute(query):
        found[row.student_id].append(row)
    return found


def _add_rows_for_members(db: sa.Connection, schedule: Schedule, members: list[str]) -> None:
    """An empty submission for each, with the notebooks that their group's has."""
    notebooks = tables.submitted_notebooks
    for student in members:
        shared = schedule.submissions[schedule.submitter(student)]
        own = schedule.submissions.get(student)
        if not db.execute(tables.students.select().filter_by(id=student)).first():
            insert(db, tables.students, id=student)
        same = {"assignment_id": shared.assignment_id, "timestamp": shared.timestamp}
        submission = own.id if own else insert(db, tables.submissions, student_id=student, **same)
        query = sa.select(notebooks.c.notebook_id).filter_by(assignment_id=shared.id)
        for notebook in db.scalars(query).all():
            insert(db, notebooks, assignment_id=submission, notebook_id=notebook)


def remove_rows_of_members(db: sa.Connection, assignment: str, members: Collection[str]) -> None:
    """Undo `_add_rows_for_members`. A submission with a result or a mark of its own stays."""
    submissions, notebooks = tables.submissions, tables.submitted_notebooks
    empty = db.scalars(
        sa.select(submissions.c.id)
        .join_from(submissions, tables.assignments)
        .where(
            tables.assignments.c.name == assignment,
            among(submissions, members),
            submissions.c.id.not_in(sa.select(tables.results.c.submission_id)),
            submissions.c.id.not_in(sa.select(notebooks.c.assignment_id).join(tables.grades)),
            submissions.c.id.not_in(sa.select(notebooks.c.assignment_id).join(tables.comments)),
        )
    ).all()
    db.execute(notebooks.delete().where(notebooks.c.assignment_id.in_(empty)))
    db.execute(submissions.delete().where(submissions.c.id.in_(empty)))
