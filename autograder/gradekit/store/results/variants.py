"""Whose numbers a submission is graded with, where each student has their own."""

import contextlib

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Files
from gradekit.model.ipynb import read_notebook
from gradekit.model.person_keys import OFFICIAL
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.lms import identities
from gradekit.store.totals.group_work import read_groups
from gradekit.student.notebook_text import claimed_id, same_student


def drawn_for(course: Course, assignment: str, student: str, files: Files) -> str:
    """The id that was typed, if it is the student's or that of a member of their group."""
    typed = typed_ids(files)
    if not typed or any(same_student(one, student) for one in typed):
        return student
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        group = read_groups(course, db, assignment, [student]).get(student)
        members = set(group.ids if group else [student])
        own = (one for one in typed if (owners := _owners(db, one)) and owners <= members)
        return next(own, student)


def typed_ids(files: Files) -> list[str]:
    """Of each file that has one, as a blank copy may have been handed in beside the work."""
    return list(filter(None, (claimed_id(_code(name, files[name])) for name in sorted(files))))


def _owners(db: sa.Connection, typed: str) -> set[str]:
    rows, known = tables.students.c, identities.c
    ids = sa.union_all(
        sa.select(rows.id, rows.id.label("own")),
        sa.select(rows.id, rows.email).where(rows.email.is_not(None)),
        sa.select(known.student_id, known.value).where(known.kind.in_(OFFICIAL)),
    )
    return {student for student, value in db.execute(ids) if same_student(value, typed)}


def _code(name: str, content: bytes) -> list[str]:
    if b"set_student_id" not in content:
        return []
    if name.endswith(".py"):
        return [content.decode(errors="replace")]
    with contextlib.suppress(GradekitError):
        cells = read_notebook(name, content)["cells"]
        return [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    return []
