"""A student's request to have one question marked again, and a marker's reply."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.ipynb import text as well_formed
from gradekit.model.site import Conflict, Refusal
from gradekit.model.times import utc_now
from gradekit.store.gradebook import Gradebook, insert
from gradekit.store.schema.marking import regrade_requests as requests

MAX_TEXT = 5_000  # characters
MAX_REQUESTS = 3  # by one student, or one group, about one question


@dataclass(frozen=True)
class RegradeRequest:
    id: int
    student: str
    key: CellKey
    text: str
    asked_at: datetime  # UTC
    reply: str = ""
    replied_by: str = ""
    replied_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.replied_at is None


def ask(
    gradebook: Gradebook,
    assignment: Assignment,
    student: str,
    key: CellKey,
    text: str,
    team: Collection[str] = (),
) -> RegradeRequest:
    """`key` is any marked cell of the question. `team` is the student's group, if any."""
    text = _checked(text, "Say what you think was marked wrongly, and why.")
    question = _cells_of_question(assignment, key)
    with gradebook.writing() as db:
        theirs = requests_of(db, assignment.name, [student, *team])
        earlier = [request for request in theirs if request.key in question]
        if any(request.is_open for request in earlier):
            raise Refusal("You have already asked about this question. Wait for the reply.")
        if len(earlier) >= MAX_REQUESTS:
            raise Refusal(
                f"You have asked about this question {MAX_REQUESTS} times, which is the limit. "
                "Please talk to your instructor."
            )
        asked_at = utc_now()
        place = {"assignment": assignment.name, "notebook": key[0], "grade_id": key[1]}
        asked = {"student": student, "text": text, "asked_at": asked_at}
        made = insert(db, requests, **place, **asked, reply="", replied_by="")
        return RegradeRequest(int(made), student, key, text, asked_at)


def requests_of(
    db: sa.Connection, assignment: str, students: Collection[str] | None = None
) -> list[RegradeRequest]:
    """These students' requests or everyone's, the oldest first."""
    query = requests.select().filter_by(assignment=assignment).order_by(requests.c.id)
    rows = db.execute(query if students is None else query.where(requests.c.student.in_(students)))
    return [
        RegradeRequest(
            row.id,
            row.student,
            (row.notebook, row.grade_id),
            row.text,
            row.asked_at,
            row.reply,
            row.replied_by,
            row.replied_at,
        )
        for row in rows
    ]


def count_open(db: sa.Connection, assignment: str) -> int:
    query = sa.select(sa.func.count()).select_from(requests)
    return db.scalar(query.filter_by(assignment=assignment, replied_at=None)) or 0


def reply(
    gradebook: Gradebook, assignment: str, request_id: int, marker: str, text: str, seen: str = ""
) -> None:
    """Close a request. To correct a reply, give the earlier one as `seen`."""
    text = _checked(text, "Write a reply. The student will read it.")
    with gradebook.writing() as db:
        request = next((r for r in requests_of(db, assignment) if r.id == request_id), None)
        if request is None:
            raise Refusal("There is no such regrade request. Reload the page.")
        if request.reply != seen:
            raise Conflict(f"Not saved: {request.replied_by} has just replied to this request.")
        update = requests.update().filter_by(id=request_id)
        db.execute(update.values(reply=text, replied_by=marker, replied_at=utc_now()))


def _cells_of_question(assignment: Assignment, key: CellKey) -> list[CellKey]:
    for notebook in assignment.notebooks:
        for question in notebook.questions:
            keys = [(notebook.name, cell.grade_id) for cell in question.marked]
            if key in keys:
                return keys
    raise Refusal("This assignment has no such question. Reload the page and try again.")


def _checked(text: str, if_empty: str) -> str:
    text = well_formed(text).replace("\0", "").replace("\r\n", "\n").strip()
    if not text:
        raise Refusal(if_empty)
    if len(text) > MAX_TEXT:
        raise Refusal(f"The text can have up to {MAX_TEXT:,} characters. Please shorten it.")
    return text
