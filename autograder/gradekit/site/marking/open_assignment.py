"""An assignment as the page knows it: its cells by their number, and students by an alias."""

from collections.abc import Collection

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.ipynb import Json
from gradekit.site.marking.rendering import WorkRenderer
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking.cell_marks import (
    MarkedCell,
    MarkRows,
    marked_cells,
    version,
    version_of,
)
from gradekit.store.marking.queues import Queues, read_queues
from gradekit.store.standing import Student
from gradekit.store.totals.group_work import read_groups


class OpenAssignment:
    def __init__(self, course: Course, gradebook: Gradebook, assignment: Assignment) -> None:
        self.course, self.gradebook, self.assignment = course, gradebook, assignment
        self.cells = marked_cells(assignment)
        self.html = WorkRenderer(course, assignment)
        self.appearances: dict[tuple[object, ...], str] = {}  # digests of answers as they are shown
        self._students: dict[str, str] = {}  # by alias
        with gradebook.reading() as db:
            self.reread_groups(db)

    def reread_groups(self, db: sa.Connection) -> None:
        self.groups = read_groups(self.course, db, self.assignment.name)

    def alias(self, student: str) -> str:
        alias = version(self.assignment.name, student)[:12]
        self._students[alias] = student
        return alias

    def aliases(self, students: Collection[str]) -> list[str]:
        """In an order that says nothing of who they are."""
        return sorted(map(self.alias, students))

    def student(self, alias: str) -> str:
        if alias not in self._students:
            with self.gradebook.reading() as db:
                self.aliases(self.queues(db).graded)
        if alias not in self._students:
            raise GradekitError("There is no such submission. Choose one from a queue above.")
        return self._students[alias]

    def queues(self, db: sa.Connection) -> Queues:
        """A group is in them once, under the member whose work counts."""
        self.reread_groups(db)
        return self.queues_with_known_groups(db)

    def queues_with_known_groups(self, db: sa.Connection) -> Queues:
        """Quicker, as it can take reading their files to tell whose work counts for a group."""
        left_out = {student for student in self.groups if self.submitter(student) != student}
        return read_queues(db, self.assignment, left_out | self.course.excluded)

    def submitter(self, student: str) -> str:
        group = self.groups.get(student)
        return (group and group.submitter) or student

    def members(self, student: str) -> tuple[str, ...]:
        """Everyone who gets this student's marks."""
        return self.groups[student].members if student in self.groups else (student,)

    def names(self, db: sa.Connection, students: Collection[str]) -> list[str]:
        ids = [member for student in students for member in self.members(student)]
        rows = db.execute(tables.students.select().where(tables.students.c.id.in_(ids)))
        listed = {row["id"]: Student(**row).name for row in rows.mappings()}
        return [listed.get(member, member) for member in ids]

    def describe(self, cell: MarkedCell) -> Json:
        return {
            "cell": self.cells.index(cell),
            "question": identity(cell),
            "title": self.html.title(cell),
            "grade_id": cell.cell.grade_id,
            "points": cell.points,
        }


def identity(cell: MarkedCell) -> str:
    """A page sends this back, as an edit of the source can give a number to another cell."""
    return version(cell.key, cell.points)


def shared_mark(rows: MarkRows) -> Json:
    first = next(iter(rows.values()))
    return {"mark": vars(first.mark), "extra": first.extra_credit, "version": version_of(rows)}
