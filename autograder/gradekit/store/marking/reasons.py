"""The reasons that markers gave for scores outside the rubric.

Their rows are keyed by names, so they outlast a regrade. A reason counts only while its score is
still the one in the gradebook.
"""

from collections.abc import Collection

import sqlalchemy as sa

from gradekit.model.assignment import CellKey
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.marking import hand_marks

Reasons = dict[tuple[CellKey, float], str]


def reasons(course: Course, assignment: str, only: Collection[str] | None) -> dict[str, Reasons]:
    """By student, the reason for each direct score, under the cell and the score it explains."""
    query = hand_marks.select().where(
        hand_marks.c.assignment == assignment,
        hand_marks.c.direct.is_not(None),
        sa.true() if only is None else hand_marks.c.student.in_(only),
    )
    found: dict[str, Reasons] = {}
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        for row in db.execute(query):
            found.setdefault(row.student, {})[(row.notebook, row.grade_id), row.score] = row.note
    return found
