"""Move a submission to its owner, when a class list or a TA corrects an earlier guess."""

import contextlib
import secrets
from collections import Counter

import sqlalchemy as sa

from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import Person
from gradekit.model.person_keys import Key
from gradekit.store import gradebook as tables
from gradekit.store import receipts
from gradekit.store.course import Course
from gradekit.store.schema.lms import listed_groups
from gradekit.store.schema.marking import hand_marks
from gradekit.store.schema.term import adjustments, excusals, extensions, group_members
from gradekit.store.site.attempts import Attempts
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.timestamps import time_in_folder

Moves = dict[tuple[str, str], str]  # (assignment, who has it) -> whose it is


def reassign(
    course: Course,
    db: sa.Connection,
    directory: Directory,
    collecting: str = "",
    known: Moves | None = None,
) -> list[str]:
    """Returns a line for each submission concerned. Marks and comments go with the files."""
    moves = _misfiled(db, directory, collecting) | (known or {})
    lines = _drop_replaced_on_the_site(course, db, directory, moves)
    while blocked := _blocked(course, db, moves):
        for assignment, old in blocked:
            new = moves.pop((assignment, old))
            lines.append(
                f"{assignment}: {old} has work by {new}, who has other work; both are kept"
            )
    # By way of a holder, as two students may have each other's work.
    holders = {place: secrets.token_hex(8) for place in moves}
    for (assignment, old), holder in holders.items():
        db.execute(tables.students.insert().values(id=holder))
        _move(course, db, directory, assignment, old, holder)
    for (assignment, old), new in moves.items():
        _move(course, db, directory, assignment, holders[assignment, old], new)
        db.execute(tables.students.delete().filter_by(id=holders[assignment, old]))
        lines.append(f"{assignment}: moved from {old} to {directory.describe(new)}")
    heirs = {old: new for (_, old), new in moves.items()}
    for old in heirs.keys() | directory.superseded():
        if old in directory.names and not directory.is_listed(old) and _is_spent(course, db, old):
            if old in heirs:
                _inherit(db, old, heirs[old])
            db.execute(listed_groups.delete().filter_by(student_id=old))
            directory.remove(old)
    for assignment in {assignment for assignment, _ in moves}:
        record_penalties(course, db, assignment)
    return lines


def _drop_replaced_on_the_site(
    course: Course, db: sa.Connection, directory: Directory, moves: Moves
) -> list[str]:
    """Take out of `moves` the folders that now hold their own student's attempt instead."""
    lines = []
    for assignment, old in list(moves):
        attempts = Attempts(course, assignment, old)
        sent = {attempt.received for attempt in attempts.all()}
        if directory.is_listed(old) and time_in_folder(attempts.submitted) in sent:
            new = moves.pop((assignment, old))
            db.execute(receipts.table.delete().filter_by(assignment=assignment, student_id=old))
            lines.append(f"{assignment}: {old} had work by {new}; collect again to give it to them")
    return lines


def _inherit(db: sa.Connection, old: str, heir: str) -> None:
    """What staff granted to a stand-in was meant for the student whom it stood for."""
    for table in (extensions, excusals, group_members):
        granted = db.scalars(sa.select(table.c.assignment).filter_by(student_id=heir)).all()
        theirs = table.update().filter_by(student_id=old).values(student_id=heir)
        db.execute(theirs.where(table.c.assignment.not_in(granted)))
        db.execute(table.delete().filter_by(student_id=old))


def _misfiled(db: sa.Connection, directory: Directory, collecting: str) -> Moves:
    moves, confirmed = {}, []
    for row in db.execute(receipts.table.select()).all():
        if row.certain and Key.MOODLE in row.sender_keys and row.assignment != collecting:
            continue  # a later worksheet says nothing about this assignment's participants
        match = directory.by_key(Person.stored(row.sender_name, row.sender_keys))
        if match.student and match.student != row.student_id:
            moves[row.assignment, row.student_id] = match.student
        if match.certain and not row.certain:
            confirmed.append({"of": row.assignment, "by": row.student_id})
    if confirmed:
        update = receipts.table.update().values(certain=True)
        update = update.filter_by(assignment=sa.bindparam("of"), student_id=sa.bindparam("by"))
        db.execute(update, confirmed)
    return moves


def _blocked(course: Course, db: sa.Connection, moves: Moves) -> list[tuple[str, str]]:
    arrivals = Counter((assignment, new) for (assignment, _), new in moves.items())

    def occupied(assignment: str, student: str) -> bool:
        graded = tables.submissions.select().where(_submission(assignment, student))
        return course.submitted(assignment, student).exists() or bool(db.execute(graded).first())

    return [
        (assignment, old)
        for (assignment, old), new in moves.items()
        if arrivals[assignment, new] > 1
        or ((assignment, new) not in moves and occupied(assignment, new))
    ]


def _submission(assignment: str, student: str) -> sa.ColumnElement[bool]:
    ids = sa.select(tables.assignments.c.id).filter_by(name=assignment)
    columns = tables.submissions.c
    return sa.and_(columns.assignment_id.in_(ids), columns.student_id == student)


def _move(
    course: Course, db: sa.Connection, directory: Directory, assignment: str, old: str, new: str
) -> None:
    db.execute(tables.submissions.update().where(_submission(assignment, old)), {"student_id": new})
    for column in (receipts.table.c.student_id, hand_marks.c.student):
        table, ours = column.table, column.table.c.assignment == assignment
        db.execute(table.delete().where(ours, column == new))
        db.execute(table.update().where(ours, column == old).values({column: new}))
    adjusted = adjustments.update().filter_by(assignment=assignment, student_id=old)
    db.execute(adjusted.values(student_id=new))
    places = (course.submitted, course.autograded, course.feedback)
    pairs = [(place(assignment, old), place(assignment, new)) for place in places]
    attempts = Attempts(course, assignment, old)
    if attempts.all() and directory.is_listed(old):  # they signed in, so these are their own
        attempts.note("placed", None)
    else:
        pairs.append((attempts.folder, course.attempts(assignment) / new))
    for source, target in pairs:
        if source.exists() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            with contextlib.suppress(OSError):  # it may hold other assignments
                source.parent.rmdir()


def _is_spent(course: Course, db: sa.Connection, student: str) -> bool:
    graded = db.execute(tables.submissions.select().filter_by(student_id=student)).first()
    folders = (course.submitted(name, student) for name in course.assignments())
    return not graded and not any(folder.exists() for folder in folders)
