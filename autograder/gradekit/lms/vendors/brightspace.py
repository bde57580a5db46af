"""Brightspace (D2L): the zip of an assignment's submissions, and the grade export."""

import re
from datetime import tzinfo

from gradekit.lms.identity.people import Key, Person
from gradekit.lms.intake.download import Attempt, Download, Entry
from gradekit.lms.printed_dates import printed_date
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
from gradekit.model.times import to_utc

_FILE = re.compile(
    r"(?P<attempt>(?P<user>\d{1,18})-\d+ - (?P<name>[^/]+?) ?- "
    r"(?P<date>(?:(?! - )[^/])*?\d{4}(?:(?! - )[^/])*?)\s(?P<hour>\d\d?)[_:.h]?(?P<minute>\d\d)"
    r"(?P<half>\s?[ap]\.?\s?m\.?)?)(?P<joint>/| - )(?P<file>.+)",
    re.IGNORECASE,
)
_COLUMN = re.compile(
    r"(?P<title>.*) Points Grade(?: *<(?P<about>.*)>)?",
    re.IGNORECASE | re.DOTALL,
)


def read_download(entries: list[Entry], zone: tzinfo) -> Download:
    attempts: dict[str, Attempt] = {}
    strays = []
    for entry in entries:
        if not (found := _FILE.fullmatch(entry.name)):
            if entry.name != "index.html":  # Brightspace's own list of the files
                strays.append(entry)
            continue
        if found["attempt"] not in attempts:
            time = printed_date("{date} {hour}:{minute} {half}".format_map(found.groupdict("")))
            attempts[found["attempt"]] = Attempt(
                Person(found["name"], {Key.BRIGHTSPACE: found["user"]}),
                submitted_at=time and to_utc(time, zone),
                reply_prefix=found["attempt"] + found["joint"],
            )
        attempts[found["attempt"]].entries.append(entry.named(found["file"]))
    return Download(System.BRIGHTSPACE, list(attempts.values()), strays)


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
