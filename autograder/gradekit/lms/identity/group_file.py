"""Set an assignment's groups from a file with a row for each student, or for each group."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import Person, fold
from gradekit.lms.tables.grade_file import Activity, group_column, heading
from gradekit.lms.tables.read_grade_file import HEADER_WITHIN, read_grade_file
from gradekit.lms.tables.table_file import Row, readings
from gradekit.model.person_keys import Key
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.groups import set_groups

_ONE_MEMBER = re.compile(r"(group|team)?(member\d*|(student|partner)\d+)")
_ALL_MEMBERS = re.compile(r"(group|team)?(members|students)")

_Membership = tuple[Row, str, Person]  # the group's name is empty for someone who is in none


def import_groups(course: Course, assignment: str, path: Path) -> list[str]:
    """All of the file is taken, or none. Returns notes for the user."""
    memberships, groups, notes = list(_read(course, path)), defaultdict(list), []
    spelled: dict[str, str] = {}
    group_of: dict[str, str] = {}
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        directory = Directory(course, db)
        for row, typed, person in memberships:
            if not typed:
                notes.append(f"line {row.line}: {person} is in no group")
                continue
            name = spelled.setdefault(fold(typed), typed)
            try:
                student = directory.by_key(person).student or directory.require(
                    person.keys.get(Key.ID) or person.name or person.handle
                )
            except GradekitError as error:
                raise GradekitError(f"{path}, line {row.line}: {error}") from error
            if group_of.setdefault(student, name) != name:
                raise GradekitError(
                    f"{path}, line {row.line}: {student} is in both {group_of[student]!r} and "
                    f"{name!r}. Put each student in one group, and run this again."
                )
            groups[name].append(student)
        if not groups:
            raise GradekitError(
                f"{path} puts nobody in a group. Give it a row for each student, under a header "
                "such as: group,student"
            )
        set_groups(course, db, assignment, groups)
    return notes


def _read(course: Course, path: Path) -> Iterator[_Membership]:
    has_groups = False
    for table in readings(path):
        rows = (row for row in table.rows() if not row.blank)
        for header in itertools.islice(rows, HEADER_WITHIN):
            if (group := group_column(header)) is None:
                continue
            has_groups = True
            titles = map(heading, header.cells)
            if any(_ONE_MEMBER.fullmatch(t) or _ALL_MEMBERS.fullmatch(t) for t in titles):
                yield from ((r, r[group], Person(m)) for r in rows for m in _members(header, r))
                return
    if has_groups:
        file = read_grade_file(path, course.zone)
        yield from ((r, file.activity.get(r.line, Activity()).group, p) for r, p in file.people)


def _members(header: Row, row: Row) -> Iterator[str]:
    """A column of all the members may run on into the cells after it, which have no title."""
    title = ""
    for index in range(len(row.cells)):
        title = heading(header[index]) or title
        if _ALL_MEMBERS.fullmatch(title):
            between = ";" if ";" in row[index] else "[,\n]"  # a name may be written "Lee, Ada"
            yield from filter(None, map(str.strip, re.split(between, row[index])))
        elif _ONE_MEMBER.fullmatch(title) and row[index]:
            yield row[index]
