"""Who may use the site: the class, the staff, and their sessions.

The gradebook holds only digests of links and sessions, so a copy of it signs nobody in.
"""

import hashlib
import secrets
from collections.abc import Collection

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.site import SESSION_LENGTH, SiteRole, User
from gradekit.model.times import utc_now
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.site import links, sessions, staff
from gradekit.store.standing import Student

MOST_SESSIONS = 20  # of one person
LONGEST_NAME = 100


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def find_user(db: sa.Connection, person: str, *, is_staff: bool) -> User | None:
    if is_staff:
        role = db.scalar(sa.select(staff.c.role).filter_by(name=person))
        return User(SiteRole(role), person, person) if role else None
    row = db.execute(tables.students.select().filter_by(id=person)).mappings().first()
    return User(SiteRole.STUDENT, person, Student(**row).name) if row else None


class People:
    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self._course, self._gradebook = course, gradebook

    def students(self) -> list[Student]:
        excluded = self._course.excluded
        with self._gradebook.reading() as db:
            rows = db.execute(tables.students.select().order_by(tables.students.c.id)).mappings()
            return [Student(**row) for row in rows if row["id"] not in excluded]

    def names(self, students: Collection[str]) -> dict[str, str]:
        with self._gradebook.reading() as db:
            found = {student: find_user(db, student, is_staff=False) for student in students}
        return {student: user.name if user else student for student, user in found.items()}

    def staff(self) -> list[User]:
        with self._gradebook.reading() as db:
            rows = db.execute(staff.select().order_by(staff.c.role, staff.c.name))
            return [User(SiteRole(row.role), row.name, row.name) for row in rows]

    def add_staff(self, name: str, role: SiteRole | None = None) -> User:
        """With no role, a new member is a TA and a known one keeps theirs."""
        name = " ".join(name.split())
        if not name.isprintable() or not 0 < len(name) <= LONGEST_NAME:
            raise GradekitError(
                f"A member of staff needs a name of 1 to {LONGEST_NAME} characters."
            )
        with self._gradebook.writing() as db:
            known = find_user(db, name, is_staff=True)
            user = User(role or (known.role if known else SiteRole.TA), name, name)
            if user != known:
                db.execute(staff.delete().filter_by(name=name))
                db.execute(staff.insert().values(name=name, role=user.role.value))
                db.execute(sessions.delete().filter_by(is_staff=True, person=name))
        return user

    def remove_staff(self, name: str) -> None:
        self.revoke(name, is_staff=True)
        with self._gradebook.writing() as db:
            db.execute(staff.delete().filter_by(name=name))

    def revoke(self, person: str, *, is_staff: bool) -> None:
        """End a person's link and every session that they have."""
        with self._gradebook.writing() as db:
            if not find_user(db, person, is_staff=is_staff):
                kind, command = ("member of staff", "staff") if is_staff else ("student", "links")
                raise GradekitError(
                    f"There is no {kind} {person!r}. `gradekit {command}` lists them."
                )
            for table in (links, sessions):
                db.execute(table.delete().filter_by(is_staff=is_staff, person=person))


class Sessions:
    def __init__(self, gradebook: Gradebook) -> None:
        self._gradebook = gradebook

    def start(self, user: User) -> str:
        token, now = secrets.token_urlsafe(32), utc_now()
        with self._gradebook.writing() as db:
            theirs = sa.select(sessions.c.digest).filter_by(is_staff=user.is_staff, person=user.id)
            newest_first = db.scalars(theirs.order_by(sessions.c.expires.desc())).all()
            oldest = newest_first[MOST_SESSIONS - 1 :]
            db.execute(sessions.delete().where(sessions.c.digest.in_(oldest)))
            db.execute(
                sessions.insert().values(
                    digest=token_digest(token),
                    is_staff=user.is_staff,
                    person=user.id,
                    role=user.role.value,
                    name=user.name[:LONGEST_NAME],
                    expires=now + SESSION_LENGTH,
                )
            )
        return token

    def user(self, token: str, *, is_staff: bool) -> User | None:
        query = sessions.select().filter_by(digest=token_digest(token), is_staff=is_staff)
        with self._gradebook.reading() as db:
            row = db.execute(query.where(sessions.c.expires > utc_now())).first()
            if row is None:
                return None
            if is_staff:  # staff who come from an LMS are not on our list
                return User(SiteRole(row.role), row.person, row.name)
            return find_user(db, row.person, is_staff=False)

    def end(self, token: str) -> None:
        with self._gradebook.writing() as db:
            db.execute(sessions.delete().filter_by(digest=token_digest(token)))
