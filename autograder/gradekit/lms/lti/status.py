"""How the connection to the LMS stands."""

from collections import Counter
from dataclasses import dataclass

from gradekit.lms.lti.members import read_links
from gradekit.lms.lti.registration import Context, Platform, read_contexts, read_platform
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.lti import scores


@dataclass(frozen=True)
class Status:
    platform: Platform | None
    contexts: list[Context]
    students: int  # who are tied to a user in the LMS
    sent: Counter[str]  # marks, by assignment
    failed: list[str]


def read_status(course: Course) -> Status:
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        tries = db.execute(scores.select().order_by(*scores.primary_key)).all()
        return Status(
            read_platform(db),
            list(read_contexts(db).values()),
            len(read_links(db)),
            Counter(row.assignment for row in tries if not row.failure),
            [f"{row.assignment}, {row.student_id}: {row.failure}" for row in tries if row.failure],
        )
