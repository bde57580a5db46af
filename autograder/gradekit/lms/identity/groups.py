"""The groups that a download may name, and those that it turns out to hold."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from gradekit.lms.identity.people import fold, words
from gradekit.store.course import Course
from gradekit.store.schema.lms import listed_groups
from gradekit.store.schema.term import group_members
from gradekit.store.totals.groups import set_groups


def save_listed_groups(db: sa.Connection, group_of: Mapping[str, str]) -> None:
    if rows := [{"student_id": student, "name": name} for student, name in group_of.items()]:
        db.execute(listed_groups.delete())
        db.execute(listed_groups.insert(), rows)


class Groups:
    """An assignment's groups, with those of the latest class list behind them."""

    def __init__(self, course: Course, db: sa.Connection, assignment: str) -> None:
        self._course, self._db, self._assignment = course, db, assignment
        rows = db.execute(group_members.select().filter_by(assignment=assignment))
        self._stored = {row.student_id: row.group_name for row in rows}
        self._group_of = dict(self._stored)
        listed = {row.student_id: row.name for row in db.execute(listed_groups.select())}
        self._known = _members(listed) | _members(self._stored)
        self._spelled: dict[str, list[str]] = defaultdict(list)
        for name in self._known:
            self._spelled[spelling(name)].append(name)

    def find(self, name: str) -> tuple[str, list[str]] | None:
        """The group that a file's name means, though it has lost spaces and punctuation."""
        alike = self._spelled.get(spelling(name), []) if name else []
        alike = [known for known in alike if fold(known) == fold(name)] or alike
        return (alike[0], self._known[alike[0]]) if len(alike) == 1 else None

    def forget_unnamed(self, senders: Collection[str]) -> None:
        """A group that only an earlier download showed lasts until a member sends work again."""
        for name, members in _members(self._group_of).items():
            if name == _unnamed(members) and any(member in senders for member in members):
                for member in members:
                    del self._group_of[member]

    def add(self, name: str, members: Collection[str]) -> None:
        """With no name, students who are together in a group already stay in that one."""
        current = {self._group_of.get(member) for member in members}
        if not name and len(current) == 1 and None not in current:
            return
        name = name or _unnamed(members)
        if name in self._known:
            self._group_of = {s: group for s, group in self._group_of.items() if group != name}
        for member in members:
            self._group_of.pop(member, None)
        if len(members) > 1:
            self._group_of |= dict.fromkeys(members, name)

    def save(self) -> None:
        if self._group_of != self._stored:
            set_groups(self._course, self._db, self._assignment, _members(self._group_of))


def _members(group_of: Mapping[str, str]) -> dict[str, list[str]]:
    members = defaultdict(list)
    for student, name in sorted(group_of.items()):
        members[name].append(student)
    return dict(members)


def _unnamed(members: Collection[str]) -> str:
    return " & ".join(sorted(members))


def spelling(name: str) -> str:
    """Moodle's file names have `amp;` where a group's name has `&`."""
    return "".join(words(name.replace("amp;", ""))) or name
