"""What waits for a marker. Every mark that is missing or in doubt is in exactly one queue: that
of its question, or else that of the flagged submissions."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey, Role
from gradekit.model.result import Outcome, Result
from gradekit.store import gradebook as tables
from gradekit.store.marking.cell_marks import SUBMITTED, is_waiting, parse_result


@dataclass
class QuestionQueue:
    students: dict[str, bool] = field(default_factory=dict)  # whether each one's answer waits
    unreadable: int = 0

    @property
    def waiting(self) -> set[str]:
        return {student for student, waits in self.students.items() if waits}


@dataclass
class Queues:
    graded: set[str]  # the students whose results count
    questions: dict[CellKey, QuestionQueue]
    flagged: set[str]
    unsettled: dict[str, list[CellKey]]  # by student, the waiting marks that are in no question's


def read_queues(db: sa.Connection, assignment: Assignment, left_out: Collection[str]) -> Queues:
    results, raised = _read_results(db, assignment.name, left_out)
    unreadable = {
        (student, cell.key)
        for student, result in results.items()
        for cell in result.cells
        if cell.outcome is Outcome.NO_MARK
    }
    cells = dict(assignment.marked_cells())
    questions = {key: QuestionQueue() for key, cell in cells.items() if cell.role is not Role.TEST}
    unsettled = defaultdict(list)
    for grade in db.execute(_grades_for_a_marker(assignment.name)):
        student, key = grade.student_id, (grade.notebook, grade.grade_id)
        if student not in results or key not in cells:
            continue
        waits = is_waiting(grade, cells[key].points)
        if key in questions and (student, key) not in unreadable:
            questions[key].students[student] = waits
        elif waits:
            unsettled[student].append(key)
    for key, queue in questions.items():
        queue.unreadable = sum((student, key) in unreadable for student in results)
    return Queues(set(results), questions, raised | unsettled.keys(), dict(unsettled))


def _read_results(
    db: sa.Connection, assignment: str, left_out: Collection[str]
) -> tuple[dict[str, Result], set[str]]:
    """Each student's result, and the students whose flag is raised."""
    columns = (tables.submissions.c.student_id, tables.submitted_notebooks.c.flagged)
    query = sa.select(*columns, tables.results).select_from(SUBMITTED)
    rows = db.execute(query.where(tables.assignments.c.name == assignment))
    notebooks = [row for row in rows if row.student_id not in left_out]
    results = {row.student_id: parse_result(row.record, row.version) for row in notebooks}
    return results, {row.student_id for row in notebooks if row.flagged}


def _grades_for_a_marker(assignment: str) -> sa.Select[tuple[object, ...]]:
    """Those that have a hand mark, or no automatic one. A blank answer has an automatic 0."""
    grades, cells, notebooks = tables.grades, tables.base_cells, tables.notebooks
    return (
        sa.select(
            tables.submissions.c.student_id,
            notebooks.c.name.label("notebook"),
            cells.c.name.label("grade_id"),
            grades.c.auto_score,
            grades.c.manual_score,
            grades.c.needs_manual_grade,
        )
        .select_from(
            SUBMITTED.join(grades)
            .join(cells, cells.c.id == grades.c.cell_id)
            .join(notebooks, notebooks.c.id == cells.c.notebook_id)
        )
        .where(tables.assignments.c.name == assignment)
        .where(sa.or_(grades.c.auto_score.is_(None), grades.c.manual_score.is_not(None)))
    )
