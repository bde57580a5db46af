"""Bring the class list from the LMS, and send published marks to it."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.lti.members import link_learners, read_links, read_staff, save_link
from gradekit.lms.lti.registration import require_context, require_platform
from gradekit.lms.lti.services import Services, Unavailable
from gradekit.lms.tables.export import caveats, reason_to_hold
from gradekit.model.assignment import Assignment
from gradekit.model.site import SiteRole
from gradekit.model.times import utc_now
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.lti import columns, scores
from gradekit.store.site.offers import personal_offers, read_offer
from gradekit.store.standing import State, standings

AT_ONCE = 4
GIVE_UP_AFTER = 8  # marks in a row for which the LMS was unavailable


@dataclass
class SyncReport:
    learners: int
    added: list[str]
    unclear: list[str]
    absent: list[str]  # in the gradebook, but not in the LMS's course


@dataclass
class SendReport:
    sent: int = 0
    unchanged: int = 0
    failed: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sync_class(course: Course, matches: Sequence[tuple[str, str]] = ()) -> SyncReport:
    """`matches` says which student an LMS user is. Nobody is removed."""
    with Gradebook(course) as gradebook:
        members = _services(course, gradebook).members()
        learners = {
            m.user_id: m for m in members if m.role is SiteRole.STUDENT and not m.is_test_user
        }
        with gradebook.writing() as db:
            for user_id in read_staff(db):
                learners.pop(user_id, None)
            for user_id, student in matches:
                if user_id not in learners:
                    raise GradekitError(
                        f"--match {user_id}={student}: the LMS has no student {user_id!r}. Run "
                        "without --match to see the LMS's id for each unclear student."
                    )
                save_link(db, user_id, Directory(course, db).require(student))
            linking = link_learners(course, db, list(learners.values()), whole_class=True)
            directory = Directory(course, db)
    absent = sorted(directory.names.keys() - {linking.students.get(user) for user in learners})
    return SyncReport(
        len(learners), linking.added, linking.unclear, [*map(directory.describe, absent)]
    )


def send_marks(course: Course, assignment_name: str, *, again: bool = False) -> SendReport:
    """Send each final mark that the LMS does not have from us yet, or with `again` all of them."""
    assignment, report = load_assignment(course, assignment_name), SendReport()
    name, points = assignment.name, assignment.points
    with Gradebook(course) as gradebook:
        services = _services(course, gradebook)
        marks = _published_marks(course, gradebook, assignment, report)
        with gradebook.reading() as db:
            linked = db.scalar(sa.select(columns.c.url).filter_by(assignment=name))
            rows = db.execute(scores.select().filter_by(assignment=name, failure=""))
            delivered = {} if again else {row.student_id: row.delivery for row in rows}
        sender = _Sender(services, services.column(name, points, linked), points)
        users = _users(course, gradebook, set(marks), report)
        deliveries = {s: f"{marks[s]}/{points} {users.get(s)} {sender.column}" for s in marks}
        waiting = [student for student in marks if delivered.get(student) != deliveries[student]]
        report.unchanged = len(marks) - len(waiting)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            failures = pool.map(lambda s: sender.send(users.get(s), marks[s]), waiting)
            for student, failure in zip(waiting, failures, strict=True):
                _record(gradebook, name, student, deliveries[student], failure)
                if failure:
                    report.failed.append(f"{student}: {failure}")
        report.sent = len(waiting) - len(report.failed)
    return report


def _published_marks(
    course: Course, gradebook: Gradebook, assignment: Assignment, report: SendReport
) -> dict[str, float]:
    """The final marks that their students can already see on the course site."""
    name, offer = assignment.name, read_offer(gradebook, assignment.name)
    if not offer.published:
        raise GradekitError(
            f"{name} is not published, and students can see what is sent to the LMS. "
            f"`gradekit publish {name}` publishes the marks and sends them."
        )
    if not assignment.points:
        raise GradekitError(f"{name} has no points to send. Give its tests some.")
    submitted = [s for s in standings(course, assignment) if s.state is not State.MISSING]
    marks = {}
    with gradebook.reading() as db:
        terms = personal_offers(db, course, offer, [s.student.id for s in submitted], utc_now())
    for standing in submitted:
        student = standing.student.id
        if why := reason_to_hold(standing):
            report.held.append(f"{student}: {why}")
        elif not terms[student].sees_marks:
            report.held.append(f"{student}: can still submit, under an extension")
        else:
            marks[student] = round(max(standing.total or 0, 0), 4)
            report.notes += [f"{student}: {note}" for note in caveats(standing)]
    return marks


def _services(course: Course, gradebook: Gradebook) -> Services:
    with gradebook.reading() as db:
        return Services(course, require_platform(db), require_context(db))


def _users(
    course: Course, gradebook: Gradebook, wanted: set[str], report: SendReport
) -> dict[str, str]:
    """The LMS's id for each student. Those who never opened the site need the class list."""

    def known() -> dict[str, str]:
        with gradebook.reading() as db:
            return {student: user_id for user_id, student in read_links(db).items()}

    if wanted - known().keys():
        try:
            sync_class(course)
        except GradekitError as error:
            report.notes.append(f"The class list could not be fetched. {error}")
    return known()


class _Sender:
    def __init__(self, services: Services, column: str, points: float) -> None:
        self._services, self.column, self._points = services, column, points
        self._unavailable, self._lock = 0, threading.Lock()

    def send(self, user_id: str | None, mark: float) -> str:
        """Returns why it failed, or nothing."""
        if user_id is None:
            return "No user in the LMS is known to be this student. See `gradekit lti sync`."
        if self._unavailable >= GIVE_UP_AFTER:
            return "It was not tried, because the LMS kept failing."
        try:
            self._services.send(self.column, user_id, mark, self._points)
        except GradekitError as error:
            with self._lock:
                self._unavailable += isinstance(error, Unavailable)
            return str(error)
        self._unavailable = 0
        return ""


def _record(gradebook: Gradebook, name: str, student: str, delivery: str, failure: str) -> None:
    row = {"assignment": name, "student_id": student}
    with gradebook.writing() as db:
        db.execute(scores.delete().filter_by(**row))
        db.execute(scores.insert().values(**row, delivery=delivery, failure=failure))
