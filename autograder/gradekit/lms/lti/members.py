"""The people in the LMS's course: their roles, and which student of ours each learner is."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gradekit.lms.identity.directory import Directory, Source
from gradekit.lms.identity.people import LONGEST, Person
from gradekit.model.person_keys import Key
from gradekit.model.site import SiteRole
from gradekit.store.course import Course
from gradekit.store.schema.lti import users

_MEMBERSHIP = "http://purl.imsglobal.org/vocab/lis/v2/membership"
_STAFF = ""  # in place of a student's id
_TEST_USER = "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"


@dataclass(frozen=True)
class Member:
    user_id: str
    person: Person
    role: SiteRole | None
    is_test_user: bool = False

    def __str__(self) -> str:
        return f"{self.person.name or self.person.handle or 'Unnamed'} (LMS user {self.user_id})"


def read_member(user_id: str, details: Mapping[str, Any], roles: Sequence[str]) -> Member:
    """`details` has the names that Names and Roles gives them."""

    def text(name: str) -> str:
        return " ".join(str(details.get(name) or "").split())[:LONGEST]

    given = {Key.LOGIN: "ext_user_username", Key.NUMBER: "lis_person_sourcedid", Key.EMAIL: "email"}
    keys = {kind: text(name) for kind, name in given.items() if text(name)}
    first, last = text("given_name"), text("family_name")
    person = Person(f"{first} {last}", keys, last) if first and last else Person(text("name"), keys)
    return Member(user_id, person, _role(roles), _TEST_USER in roles)


def _role(roles: Iterable[str]) -> SiteRole | None:
    """Only roles in the course count, and not those in the institution."""
    names = {role.removeprefix(_MEMBERSHIP).lstrip("#/") for role in roles}
    if any(
        name.startswith(("Instructor#TeachingAssistant", "Instructor#Grader")) for name in names
    ):
        return SiteRole.TA  # who is also sent as an Instructor
    if names & {"TeachingAssistant", "Instructor"}:
        return SiteRole.TA if "TeachingAssistant" in names else SiteRole.INSTRUCTOR
    return SiteRole.STUDENT if "Learner" in names else None


@dataclass
class Linking:
    students: dict[str, str] = field(default_factory=dict)  # by the LMS's user id
    added: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)


def link_learners(
    course: Course, db: sa.Connection, learners: Sequence[Member], *, whole_class: bool
) -> Linking:
    """Tie each to a student for good, or to a new one. A tie lets them read that student's pages.

    People can edit their own name and student number in some systems. So a name never makes a tie,
    and a number does only when the `whole_class` shows that nobody else claims it.
    """
    linking = Linking(read_links(db))
    new = [member for member in learners if member.user_id not in linking.students]
    if not new:
        return linking
    directory, taken = Directory(course, db), set(linking.students.values())
    by_keys = [_students_by_key(directory, member.person) for member in new]
    by_name = directory.identify([member.person for member in new])
    claims = Counter(student for found in by_keys for student in set(found.values()))
    for member, found, alike in zip(new, by_keys, by_name, strict=True):
        claimed = set(found.values())
        rivals = claimed or {s for s in (alike.student, *alike.rivals) if s} - taken - claims.keys()
        sure = len(claimed) == 1 and (whole_class or found.keys() != {Key.NUMBER})
        if not rivals:
            person = member.person
            if not person.keys and not person.name:  # the LMS shares nothing about its users
                person = Person("", {Key.LABEL: f"lms-{member.user_id}"[:LONGEST]})
            student = directory.enrol(person, None, Source.LIST)
            linking.added.append(directory.describe(student))
        elif not sure or (student := min(claimed)) in taken or claims[student] > 1:
            linking.unclear.append(f"{member} could be {' or '.join(sorted(rivals))}")
            continue
        save_link(db, member.user_id, student)
        linking.students[member.user_id] = student
        taken.add(student)
    return linking


def _students_by_key(directory: Directory, person: Person) -> dict[Key, str]:
    """Whom each of a person's ids points to, taken alone."""
    found = {}
    for kind, value in person.keys.items():
        name = "" if kind is Key.EMAIL else person.name
        if student := directory.by_key(Person(name, {kind: value})).student:
            found[kind] = student
    return found


def read_links(db: sa.Connection) -> dict[str, str]:
    rows = db.execute(users.select().where(users.c.student_id != _STAFF))
    return {row.user_id: row.student_id for row in rows}


def read_staff(db: sa.Connection) -> set[str]:
    """Users who have launched as staff, though Moodle's class list may call them learners."""
    return set(db.scalars(sa.select(users.c.user_id).filter_by(student_id=_STAFF)))


def note_staff(db: sa.Connection, user_id: str) -> None:
    if not db.execute(users.select().filter_by(user_id=user_id)).first():
        db.execute(users.insert().values(user_id=user_id, student_id=_STAFF))


def save_link(db: sa.Connection, user_id: str, student: str) -> None:
    db.execute(users.delete().where((users.c.user_id == user_id) | (users.c.student_id == student)))
    db.execute(users.insert().values(user_id=user_id, student_id=student))
