"""No LMS: a class list typed by hand, and a folder with a subfolder or a file for each student."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from gradekit.lms.identity.people import LONGEST, Person
from gradekit.lms.intake.download import Attempt, Download, Entry, unwrapped
from gradekit.lms.intake.upload import is_notebook
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Activity,
    Column,
    GradeFile,
    Name,
    find_column,
    find_roles,
    group_column,
    heading,
    name_columns,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key

_FILLER = r"copy of|copy|final|v\d+|submission|untitled\d*|(?:hw|ps|homework|assignment)[ _-]?\d+"


def read_download(entries: list[Entry], assignment: str, expected: Collection[str]) -> Download:
    notebooks = [name.removesuffix(".ipynb") for name in expected if is_notebook(name)]
    titles = sorted({assignment, *notebooks, assignment.lstrip("0123456789-_ ")} - {""}, key=len)
    spelled = (r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", t))) for t in reversed(titles))
    noise = re.compile(rf"(?<![^\W_])(?:{'|'.join(spelled)}|{_FILLER})(?![^\W_])|\(\d+\)", re.I)

    def label(entry: Entry) -> str:
        if entry.below_top:
            return entry.top
        stem = re.sub(r"(\.ipynb.*|\.\w{1,4})$", "", entry.name, flags=re.IGNORECASE)
        return noise.sub("", stem).strip(" _-.")

    def is_work(entry: Entry) -> bool:
        return is_notebook(entry.name) or entry.name.lower().endswith(".zip")

    # A folder around everything is the whole class, unless it looks like one student's own.
    while (inner := unwrapped(entries)) and (
        heading(entries[0].top) in ("submissions", "submitted", *map(heading, titles))
        or (
            len(labels := {label(entry) for entry in inner if is_work(entry)}) > 1
            and "" not in labels
        )
    ):
        entries = inner

    attempts: dict[str, Attempt] = {}
    strays = []
    # In a copy of nbgrader's submitted/, each student has a folder for each assignment.
    sorted_by_assignment = {e.top for e in entries if e.below_top.startswith(f"{assignment}/")}
    for entry in entries:
        name, who = entry.below_top or entry.name, label(entry)
        if entry.top in sorted_by_assignment and "/" in name:
            who = who if PurePosixPath(name).parts[0] == assignment else ""
            name = name.partition("/")[2]
        if who and len(who) <= LONGEST and not entry.refused:
            attempt = attempts.setdefault(
                who, Attempt(Person(who, {Key.LABEL: who}), group_name=who)
            )
            attempt.entries.append(entry.named(name))
        else:
            strays.append(entry)
    return Download(System.FOLDER, list(attempts.values()), strays)


def likeness(header: Row) -> int:
    """How much a row looks like the header of a class list."""
    return len(find_roles(header))


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    roles = find_roles(header)
    if (canvas_id := find_column(header, "canvasuserid")) is not None:  # its export of groups
        roles[Key.CANVAS] = canvas_id
        if (number := find_column(header, "userid")) is not None:
            roles[Key.NUMBER] = number
        roles.pop(Key.ID, None)
    if Name.FULL in roles and not roles.keys() & {Key.ID, Key.LOGIN, Key.NUMBER}:
        column = roles[Name.FULL]  # a column headed Student may hold ids
        one_word = all(len(row[column].split()) <= 1 for row in rows)
        if heading(header[column]) == "student" and (
            one_word or {Name.FIRST, Name.LAST} <= roles.keys()
        ):
            roles[Key.ID] = roles.pop(Name.FULL)
    people = [(row, read_person(table, row, roles)) for row in rows]
    group = group_column(header)
    activity = {row.line: Activity(group=row[group]) for row in rows}
    columns = [
        Column(index, title.strip())
        for index, title in enumerate(header.cells)
        if title.strip() and index not in roles.values()
    ]
    return GradeFile(
        System.CLASS_LIST, table, header, people, columns, name_columns(roles), activity
    )
