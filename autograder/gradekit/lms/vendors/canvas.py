"""Canvas: the zip from Download Submissions, and the gradebook's CSV."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from gradekit.lms.identity.people import Person, names_agree
from gradekit.lms.intake.download import Attempt, Download, Entry
from gradekit.lms.intake.upload import is_notebook
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Column,
    GradeFile,
    find_column,
    find_roles,
    heading,
    name_columns,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key

TEST_STUDENT = "teststudent", "studenttest"

_IDS = r"(?:(?P<attachment>\d{1,18})_|(?=(?:text|link)\.html$))(?P<file>[^/]+)"
_USER = r"_(?P<late>(?:LATE|late)_)?(?P<user>[1-9]\d{0,17})_"
_ANONYMOUS = re.compile(rf"(?P<name>)(?P<late>LATE_)?(?P<user>anon_[A-Za-z0-9]{{5}})_{_IDS}")
_NAMED = re.compile(rf"(?P<name>[^/]*?){_USER}{_IDS}")
# Canvas takes the underscores from around a number inside a name, but not from one at its end.
_NUMBERED = re.compile(rf"(?P<name>[^/]*?_\d+){_USER}{_IDS}")
_COPY = re.compile(r"-(?:\d{1,2}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.\w+$)")
_ASSIGNMENT = re.compile(r"(.*) \(\d+\)", re.DOTALL)


def read_download(
    entries: list[Entry], expected: Collection[str], name_of: Callable[[str], str | None]
) -> Download:
    """`expected` names the assignment's own files. `name_of` knows the class's Canvas ids."""
    attempts: dict[str, Attempt] = {}
    strays = []
    for entry in entries:
        if not (found := _read_name(entry.name, name_of)):
            strays.append(entry)
            continue
        person = Person(found["name"], {Key.CANVAS: found["user"]})
        attempt = attempts.setdefault(found["user"], Attempt(person, group_name=person.name))
        if attempt.person != person:  # not user ids, then, but dates or the like
            return Download(System.CANVAS, [], entries)
        attempt.entries.append(entry.named(found["file"]))
        attempt.marked_late |= bool(found["late"])
        if found["attachment"]:
            attempt.sequence = max(attempt.sequence or 0, int(found["attachment"]))
            if is_notebook(entry.name) or not attempt.reply_prefix:
                attempt.reply_prefix = _reply_name(found)
    sharing = defaultdict(list)
    for attempt in attempts.values():
        _restore_names(attempt, expected)
        if attempt.sequence:  # a group that is graded one by one has the same attachments
            sharing[attempt.sequence].append(attempt.person)
    groups = [("", people) for people in sharing.values() if len(people) > 1]
    return Download(System.CANVAS, list(attempts.values()), strays, groups=groups)


def _read_name(name: str, name_of: Callable[[str], str | None]) -> re.Match[str] | None:
    """In group_1_4101_90001_a.py the ids come second, and in leeada_4101_90001_03_a.py first."""
    first = _ANONYMOUS.fullmatch(name) or _NAMED.fullmatch(name)
    second = _NUMBERED.fullmatch(name)
    if not (first and second and second["name"] == f"{first['name']}_{first['user']}"):
        return first
    known, rival = name_of(first["user"]), name_of(second["user"])
    if known is not None and (rival is None or names_agree(known, first["name"])):
        return first
    if rival is not None:
        return second
    number, user, attachment = first["user"], second["user"], second["attachment"] or second["user"]
    return second if len(number) <= 3 and len(number) < len(user) <= len(attachment) else first


def _reply_name(found: re.Match[str]) -> str:
    """Canvas takes the first two numbers as the ids, and shows the file under the student's name.

    So this is a whole name, whose ending says what kind of file the reply has to be.
    """
    ids = found.string[found.end("name") : found.start("file")]
    name = found["name"]
    if any(part.isdigit() for part in name.split("_")):
        name = name.replace("_", "") + "x" * name.replace("_", "").isdigit()
    return f"{name}{ids}feedback{PurePosixPath(found['file']).suffix.lower()}"


def _restore_names(attempt: Attempt, expected: Collection[str]) -> None:
    """Canvas adds -1 to a file's name when it is handed in again."""
    names = {entry.name for entry in attempt.entries}
    for position, entry in enumerate(attempt.entries):
        original = _COPY.sub("", entry.name)
        if original not in names and entry.name not in expected and original in expected:
            attempt.entries[position] = entry.named(original)
            names.add(original)


def fits(header: Row, below: list[Row]) -> bool:
    own = find_column(header, "sisloginid|sisuserid") is not None or _points(below) is not None
    marks = any(_ASSIGNMENT.fullmatch(cell.strip()) for cell in header.cells)
    needed = ("id", "student|lastname", "section")
    return (own or marks) and all(find_column(header, name) is not None for name in needed)


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    roles = find_roles(header)
    del roles[Key.ID]
    own = {Key.CANVAS: "id", Key.NUMBER: "sisuserid", Key.LOGIN: "sisloginid"}
    roles |= {k: i for k, name in own.items() if (i := find_column(header, name)) is not None}
    points = _points(rows)
    columns = [
        Column(index, found[1], (points[index] or "nothing") if points else "")
        for index, cell in enumerate(header.cells)
        if (found := _ASSIGNMENT.fullmatch(cell.strip()))
    ]
    people = [(row, read_person(table, row, roles)) for row in rows if row is not points]
    people = [
        (row, person)
        for row, person in people
        if person.keys and (heading(person.name) not in TEST_STUDENT or Key.NUMBER in person.keys)
    ]
    return GradeFile(System.CANVAS, table, header, people, columns, name_columns(roles))


def _points(rows: list[Row]) -> Row | None:
    return next((row for row in rows if "points possible" in row.raw.lower()), None)
