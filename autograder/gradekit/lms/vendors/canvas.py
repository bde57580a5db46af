"""Canvas: the zip from Download Submissions, and the gradebook's CSV."""

import re
from collections.abc import Collection

from gradekit.lms.identity.people import Key, Person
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

TEST_STUDENT = "teststudent", "studenttest"

_FILE = re.compile(
    r"(?P<prefix>(?:(?P<anon_late>LATE_)?(?P<anon>anon_[A-Za-z0-9]{5})"
    r"|(?P<name>[^/]*?)_(?P<late>(?:LATE|late)_)?(?P<user>[1-9]\d{0,17}))_"
    r"(?:(?P<attachment>\d{1,18})_|(?=(?:text|link)\.html$)))(?P<file>[^/]+)"
)
_COPY = re.compile(r"-(?:\d{1,2}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.\w+$)")
_ASSIGNMENT = re.compile(r"(.*) \(\d+\)", re.DOTALL)


def read_download(entries: list[Entry], expected: Collection[str]) -> Download:
    """`expected` names the assignment's own files, to which Canvas adds -1 on resubmission."""
    attempts: dict[str, Attempt] = {}
    strays = []
    for entry in entries:
        if not (found := _FILE.fullmatch(entry.name)):
            strays.append(entry)
            continue
        user, name = found["user"] or found["anon"], found["name"] or ""
        keys = {Key.CANVAS: user}
        attempt = attempts.setdefault(user, Attempt(Person(name, keys)))
        if attempt.person.name != name:  # not user ids, then, but dates or the like
            return Download(System.CANVAS, [], entries)
        attempt.entries.append(entry.named(found["file"]))
        attempt.marked_late |= bool(found["late"] or found["anon_late"])
        if found["attachment"]:
            attempt.sequence = max(attempt.sequence or 0, int(found["attachment"]))
            if is_notebook(entry.name) or not attempt.reply_prefix:
                attempt.reply_prefix = found["prefix"]
    for attempt in attempts.values():
        names = {entry.name for entry in attempt.entries}
        for position, entry in enumerate(attempt.entries):
            original = _COPY.sub("", entry.name)
            if original not in names and entry.name not in expected and original in expected:
                attempt.entries[position] = entry.named(original)
                names.add(original)
    return Download(System.CANVAS, list(attempts.values()), strays)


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
