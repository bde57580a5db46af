"""Which submissions `grade` has to grade."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.fingerprint import Fingerprints
from gradekit.store.results.stored_result import came_with, load_result
from gradekit.store.totals.group_work import read_groups


@dataclass(frozen=True)
class Pending:
    students: list[str]  # one for each group
    unchanged: int
    fingerprints: Fingerprints


def find_pending(
    course: Course,
    gradebook: Gradebook,
    assignment: Assignment,
    wanted: Collection[str] = (),
    *,
    force: bool = False,
) -> Pending:
    """Among the `wanted` students, or among all if none is named."""
    query = (
        sa.select(tables.submissions.c.student_id, tables.results)
        .select_from(tables.with_results)
        .where(tables.assignments.c.name == assignment.name, ~tables.results.c.retry)
    )
    with gradebook.reading() as db:
        students = _submitters(course, db, assignment.name, wanted)
        stored = {} if force else {row.student_id: row for row in db.execute(query)}
    current = Fingerprints(course, assignment)

    def is_current(student: str) -> bool:
        row, folder = stored.get(student), course.autograded(assignment.name, student)
        if row is None or row.fingerprint != current.read(student)[1]:
            return False
        result = load_result(row.record, row.version)
        paths = (folder / notebook.filename for notebook in assignment.notebooks)
        return all(p.is_file() and came_with(result, p.name, p.read_bytes()) for p in paths)

    changed = [student for student in students if not is_current(student)]
    return Pending(changed, len(students) - len(changed), current)


def _submitters(course: Course, db: sa.Connection, name: str, wanted: Collection[str]) -> list[str]:
    folders, groups = course.students_who_submitted(name), read_groups(course, db, name)
    submitters = {student: group.submitter or student for student, group in groups.items()}
    chosen = {submitters.get(student, student) for student in wanted or folders}
    for student in sorted(chosen.difference(folders)):
        raise GradekitError(
            f"{course.submitted(name, student)} does not exist. `gradekit status {name}` lists ids."
        )
    if not chosen:
        raise GradekitError(
            f"There are no submissions in {course.submitted(name, '<student>')}.\n"
            f"Bring them in with `gradekit collect {name} PATH`."
        )
    return sorted(chosen)
