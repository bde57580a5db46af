"""An assignment's groups, and whose folder holds the work that counts for each."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

import sqlalchemy as sa

from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.files import read_submission, work_of
from gradekit.store.gradebook import among
from gradekit.store.schema.term import group_members
from gradekit.store.totals.timestamps import time_in_folder


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[str, ...]
    submitter: str | None = None  # a member, or the group's name if its folder is called that
    submitted_at: datetime | None = None  # when that work was first handed in
    rivals: tuple[str, ...] = ()  # who handed in other work
    in_doubt: bool = False  # no times tell whose work is the latest

    @property
    def ids(self) -> tuple[str, ...]:
        """Everything that the gradebook may know this group's work by."""
        return tuple(dict.fromkeys([*self.members, *filter(None, [self.submitter])]))


def read_groups(
    course: Course, db: sa.Connection, assignment: str, only: Collection[str] | None = None
) -> dict[str, Group]:
    """By member, and by the group's name if a folder has it. With `only`, just their groups."""
    members = defaultdict(list)
    for row in db.execute(_members(assignment, only)):
        members[row.group_name].append(row.student_id)
    if not members:
        return {}
    among_them = None if only is None else {*members, *chain(*members.values())}
    progress, unclaimed = _progress(db, assignment, among_them), stand_ins(db)
    folders = set(course.students_who_submitted(assignment, among_them))
    groups: dict[str, Group] = {}
    for name, students in members.items():
        group, ids = Group(name, tuple(sorted(students))), sorted(students)
        if name in unclaimed and (name in folders or name in progress):
            ids.append(name)
        # Whoever has hand marks, or else a result, stays the submitter of the same work.
        ids.sort(key=lambda student: -progress.get(student, -1))
        senders = [s for s in ids if s in folders] or [s for s in ids if s in progress][:1]
        groups |= dict.fromkeys(ids, _with_submitter(course, assignment, group, senders))
    return groups


def _members(assignment: str, only: Collection[str] | None) -> sa.Select[Any]:
    query = group_members.select().filter_by(assignment=assignment)
    if only is None:
        return query
    theirs = group_members.alias().c
    named = sa.or_(theirs.student_id.in_(only), theirs.group_name.in_(only))
    names = sa.select(theirs.group_name).where(theirs.assignment == assignment, named)
    return query.where(group_members.c.group_name.in_(names))


def stand_ins(db: sa.Connection) -> set[str]:
    """Names of groups that are no person's id. Grading a folder of that name lists it as one."""
    students = tables.students.c
    details = sa.func.coalesce(students.first_name, students.last_name, students.email)
    query = sa.select(group_members.c.group_name).where(
        group_members.c.group_name.not_in(sa.select(group_members.alias().c.student_id)),
        group_members.c.group_name.not_in(sa.select(students.id).where(details.is_not(None))),
    )
    return set(db.scalars(query))


@dataclass(frozen=True)
class _Attempt:
    sender: str
    time: datetime | None
    work: str
    has_notebook: bool

    @property
    def rank(self) -> tuple[bool, datetime]:
        return self.has_notebook, self.time or datetime.min


def _with_submitter(course: Course, assignment: str, group: Group, senders: list[str]) -> Group:
    """As for one student, the latest attempt with a notebook counts."""
    if len(senders) < 2:
        return Group(group.name, group.members, senders[0] if senders else None)
    attempts = [_attempt(course, assignment, sender) for sender in senders]
    latest = max(attempts, key=lambda attempt: attempt.rank)
    same = [attempt for attempt in attempts if attempt.work == latest.work]
    rivals = [a for a in attempts if a.work != latest.work and a.has_notebook]
    return Group(
        group.name,
        group.members,
        submitter=same[0].sender,
        submitted_at=min((attempt.time for attempt in same if attempt.time), default=None),
        rivals=tuple(sorted(rival.sender for rival in rivals)),
        in_doubt=any(rival.time in (None, latest.time) for rival in rivals),
    )


def _attempt(course: Course, assignment: str, sender: str) -> _Attempt:
    folder = course.submitted(assignment, sender)
    files = read_submission(folder, course.ignore, course.settings.submission_mb).files
    has_notebook = any(".ipynb" in name.lower() for name in files)
    return _Attempt(sender, time_in_folder(folder, course.zone), work_of(files), has_notebook)


def _progress(db: sa.Connection, assignment: str, only: Collection[str] | None) -> dict[str, int]:
    """For each student with a result, how many of their cells are marked by hand."""
    submissions = tables.submissions
    query = (
        sa.select(submissions.c.student_id, sa.func.count(tables.grades.c.manual_score))
        .select_from(
            tables.with_results.outerjoin(tables.submitted_notebooks).outerjoin(tables.grades)
        )
        .where(tables.assignments.c.name == assignment, among(submissions, only))
        .group_by(submissions.c.student_id)
    )
    return {student: count for student, count in db.execute(query)}  # noqa: C416
