"""Brightspace (D2L): the zip of an assignment's submissions, and the grade export."""

import re
from datetime import tzinfo

from gradekit.lms.identity.people import Person
from gradekit.lms.intake.download import Attempt, Download, Entry, time_or_note
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Column,
    GradeFile,
    find_column,
    find_roles,
    name_columns,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key

_FILE = re.compile(
    r"(?P<attempt>(?P<user>\d{1,18})-\d+ - (?P<who>[^/]+?)(?: ?- |_)"
    r"(?P<date>(?:[^\W\d_]+\.? \d\d?,? \d{4}|\d\d?\.? [^/_\d-]+\d{4}|\d{4}(?:\D\d\d?){2}\D?"
    r"|\d\d?[-.]\d\d?[-.]\d{4})[^/_\d-]{0,8}?)\s(?P<hour>\d\d?)(?:[_:.h]| h )?(?P<minute>\d\d)"
    r"(?P<half>\s?[ap]\.?\s?m\.?)?)(?P<joint>/| - |_)(?P<file>.+)",
    re.IGNORECASE,
)
_ID = re.compile(r"(?<![^\s_(])(?:[A-Za-z]{0,3}\d{5,}[A-Za-z]?|[^\s(]+@[^\s_)]+)(?![^\s_)])")
_COLUMN = re.compile(
    r"(?P<title>.*) Points Grade(?: *<(?P<about>.*)>)?",
    re.IGNORECASE | re.DOTALL,
)


def read_download(entries: list[Entry], zone: tzinfo) -> Download:
    attempts: dict[str, Attempt] = {}
    strays, notes = [], list[str]()
    for entry in entries:
        if not (found := _FILE.fullmatch(entry.name)):
            if entry.name != "index.html":  # Brightspace's own list of the files
                strays.append(entry)
            continue
        if found["attempt"] not in attempts:
            person, group = _sender(found["who"], found["user"])
            printed = "{date} {hour}:{minute} {half}".format_map(found.groupdict(""))
            attempts[found["attempt"]] = Attempt(
                person,
                submitted_at=time_or_note(printed, zone, person, notes),
                reply_prefix=found["attempt"] + found["joint"],
                group_name=group or person.name,
            )
        attempts[found["attempt"]].entries.append(entry.named(found["file"]))
    return Download(System.BRIGHTSPACE, list(attempts.values()), strays, notes)


def _sender(who: str, user: str) -> tuple[Person, str]:
    """Sites add a student number, a login or a group to the name. Returns the group too."""
    keys = {Key.BRIGHTSPACE: user}
    before, _, name = who.rpartition(" - ")
    if found := _ID.search(who):
        keys[Key.EMAIL if "@" in found[0] else Key.ID] = found[0]
        before, name = (part.strip(" -_()") for part in (who[: found.start()], who[found.end() :]))
        if not name:
            before, _, name = before.rpartition(" - ")
    last, comma, first = name.replace("_", " ").partition(", ")
    name = f"{first} {last}" if comma else last
    if re.fullmatch(r"[a-z][a-z\d._]*", before):  # a login, as when it is part of the name
        name = f"{before} {name}"
    return Person(name, keys), before


def fits(header: Row, below: list[Row]) -> bool:
    return find_column(header, "orgdefinedid|endoflineindicator") is not None


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    roles, columns = find_roles(header), []
    for index, cell in enumerate(header.cells):
        if found := _COLUMN.fullmatch(cell.strip()):
            most = re.search(r"Max[ _]?Points\W*([\d.,]*\d)", found["about"] or "", re.IGNORECASE)
            columns.append(Column(index, found["title"], most[1] if most else ""))
    people = [(row, read_person(table, row, roles, prefix="#")) for row in rows]
    return GradeFile(System.BRIGHTSPACE, table, header, people, columns, name_columns(roles))
