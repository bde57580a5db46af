"""Moodle: the zip from Download all submissions, and the offline grading worksheet."""

import html
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

import sqlalchemy as sa

from gradekit.lms.identity.people import Person, names_agree
from gradekit.lms.intake.download import Attempt, Download, Entry, time_or_note
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Activity,
    Column,
    GradeFile,
    Name,
    Roles,
    bad_row,
    find_column,
    find_roles,
    name_columns,
    read_number,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key
from gradekit.store.schema.lms import participants

_PARTICIPANT = (
    r"(?:part[ie]cipant\w?|teilnehmer\W?\w*|deelnemer|delta[gk]\w+|uczestnik|osallistuja|účastník"
    r"|katılımcı|участник|учасник|参加者|参与者)"
)
_IDENTIFIER = re.compile(rf"{_PARTICIPANT}\s*(\d{{1,18}})", re.IGNORECASE)
# The default group, of those who are in no other, has no number.
_FILE = re.compile(
    r"(?P<name>[^/]*?)(?:_(?P<number>\d{1,18}))?_assignsubmission_[a-z]+(?:_?/|_)(?P<file>.+)"
)
_NO_GROUP = ("Not a member of any group", "Member of more than one group")
UPLOAD_ORDER = (
    "In Moodle, upload the worksheet first and the feedback zip second. The zip touches every "
    "grade, and Moodle then skips the marks in a worksheet that was downloaded before it. If "
    'the zip is already up, tick "Allow updating records that have been modified more recently".'
)
_HOW_TO_CHECK = (
    "Moodle does not say which marks it skips. To check, download the worksheet again after the "
    "upload and export into that: it should hold every mark already."
)


def read_download(entries: list[Entry]) -> Download:
    attempts: dict[tuple[str, str], Attempt] = {}
    strays = []
    for entry in entries:
        if not (found := _FILE.fullmatch(entry.name)):
            strays.append(entry)
            continue
        name, number = found["name"].replace("_", " "), found["number"]
        anonymous = re.fullmatch(rf"(.*-)?{_PARTICIPANT}\s*\d*", name, re.IGNORECASE)
        person = Person("" if anonymous else name, {Key.MOODLE: number or name})
        prefix = f"{name}_{number}_assignsubmission_file_/" if number else ""
        attempt = Attempt(person, reply_prefix=prefix, group_name=person.name)
        attempts.setdefault((name, number), attempt).entries.append(entry.named(found["file"]))
    return Download(System.MOODLE, list(attempts.values()), strays)


def add_worksheet(db: sa.Connection, download: Download) -> dict[str, datetime]:
    """Give attempts their times, and a group's to each member. Returns extensions, by number."""
    known = {row.number: row for row in db.execute(participants.select())}
    teams: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in known.values():
        for spelling in _in_file_names(row.team):
            teams[spelling][row.team].append(row)
    attempts, extended, groups = [], {}, defaultdict(list)
    for attempt in download.attempts:
        rows = _participants(attempt, known, teams.get(attempt.person.name.strip(), {}))
        if not rows:
            attempts.append(attempt)
        for row in rows:
            person = Person(row.name, {Key.MOODLE: row.number})
            own = replace(attempt, person=person, submitted_at=row.submitted_at, group_name="")
            attempts.append(own)
            if row.team:
                groups[row.team].append(person)
            if row.extended_to:
                extended[row.number] = row.extended_to
            if row.draft:
                download.notes.append(f"{person}: a draft, never submitted in Moodle")
    download.attempts, download.groups = attempts, list(groups.items())
    return extended


def _participants(
    attempt: Attempt, known: dict[str, Any], teams: dict[str, list[Any]]
) -> list[Any]:
    """A group's number can also be some participant's, whose name may be hidden."""
    own = known.get(attempt.person.keys[Key.MOODLE])
    is_own = own and names_agree(own.name, attempt.person.name)
    if teams and not (own and is_own and own.name and not own.team):
        return next(iter(teams.values())) if len(teams) == 1 else []
    return [own] if is_own else []


def _in_file_names(group: str) -> set[str]:
    """Moodle escapes a group's name for HTML, and then takes out what a file's name cannot hold."""
    forms = (group, html.escape(group, quote=False)) if group else ()
    return {re.sub(r"""[&<>"`|':\\/]""", "", form).replace("_", " ").strip() for form in forms}


def save_worksheet(db: sa.Connection, file: GradeFile) -> None:
    rows = {}
    for row, person in file.people:
        activity = file.activity[row.line]
        rows[person.keys[Key.MOODLE]] = {
            "number": person.keys[Key.MOODLE],
            "name": person.name,
            "submitted_at": activity.submitted_at,
            "extended_to": activity.extended_to,
            "draft": activity.draft,
            "team": activity.group,
        }
    db.execute(participants.update().values(team=""))
    db.execute(participants.delete().filter_by(number=sa.bindparam("number")), [*rows.values()])
    db.execute(participants.insert(), [*rows.values()])


def fits(header: Row, below: list[Row]) -> bool:
    english = all(find_column(header, name) is not None for name in ("identifier", "maximumgrade"))
    translated = below and _IDENTIFIER.fullmatch(below[0][0]) and len(header.cells) >= 6
    return english or bool(translated and header[2] and not _IDENTIFIER.fullmatch(header[0]))


@dataclass
class _Layout:
    roles: Roles
    grade: int
    maximum: int | None
    modified: int | None


def read_grades(table: TextTable, header: Row, rows: list[Row], zone: tzinfo) -> GradeFile:
    identifier = find_column(header, "identifier") or 0
    rows = [row for row in rows if re.fullmatch(r"\D*\d{1,18}", row[identifier])]
    layout = _layout(table, header, rows)
    people = []
    for row in rows:
        person, number = read_person(table, row, layout.roles), re.sub(r"\D", "", row[identifier])
        name = "" if _IDENTIFIER.match(person.name) else person.name
        people.append((row, Person(name, {**person.keys, Key.MOODLE: number})))
    most = rows[0][layout.maximum] if rows else ""
    scale = layout.maximum is None or (read_number(most) is None and not most[:1].isdigit())
    column = Column(layout.grade, header[layout.grade], most, "takes a scale, not points" * scale)
    typed = (find_column(header, name) for name in ("onlinetext", "group"))
    text_columns = [index for index in typed if index is not None] + name_columns(layout.roles)
    file = GradeFile(
        System.MOODLE,
        table,
        header,
        people,
        [column],
        text_columns,
        one_assignment=True,
        capped=True,
        upload_advice=(UPLOAD_ORDER, _HOW_TO_CHECK),
    )
    file.activity = _activity(file, layout.modified, zone)
    return file


def _layout(table: TextTable, header: Row, rows: list[Row]) -> _Layout:
    """Headings are translated, so columns that are not found by name are found by their cells."""
    roles = find_roles(header)
    roles.pop(Key.ID, None)
    if (grade := find_column(header, "grade")) is not None:
        others = (find_column(header, name) for name in ("maximumgrade", "lastmodifiedsubmission"))
        return _Layout(roles, grade, *others)
    width = range(len(header.cells))
    constant = [i for i in width[2:] if len({row[i] for row in rows}) == 1]
    numeric = [i for i in constant if re.fullmatch(r"[\d ]+[.,]\d+", rows[0][i])]
    maximum = next((i for i in numeric if i + 1 not in numeric), None)  # grades may all agree
    if maximum is None:
        raise bad_row(table, header, "no column holds a maximum grade", "Download it in English")
    grade = maximum - 1
    dated = (i for i in width[maximum:] if any(re.search(r"\d{4}", row[i]) for row in rows))
    modified = next((i for i in dated if i <= maximum + 3 and i < width[-1] - 1), None)
    if emails := [i for i in width[1:grade] if any("@" in row[i] for row in rows)]:
        roles[Key.EMAIL] = emails[-1]
    if grade > 2:  # with anonymous marking, only the status lies before the grade
        roles[Name.FULL] = 1
    return _Layout(roles, grade, maximum, modified)


def _activity(file: GradeFile, modified: int | None, zone: tzinfo) -> dict[int, Activity]:
    graded = find_column(file.header, "lastmodifiedgrade")
    status, group, unlocked, own_due = (
        find_column(file.header, name)
        for name in ("status", "group", "gradecanbechanged", "duedate")
    )
    # With overrides, the worksheet gives everyone's own due date, and the class's is among them.
    dues = {row.line: time_or_note(row[own_due], zone, who, file.notes) for row, who in file.people}
    earliest = min(filter(None, dues.values()), default=None)
    activity = {}
    for row, person in file.people:
        extended_to = None if dues[row.line] == earliest else dues[row.line]
        if extension := re.search(r"Extension granted until:? (.*?)(?: - |$)", row[status]):
            extended_to = time_or_note(extension[1], zone, person, file.notes)
        # In a translated worksheet, the grade's date is the second one after the grade.
        dates = [cell for cell in row.cells[file.columns[0].index :] if re.search(r"\d{4}", cell)]
        activity[row.line] = Activity(
            submitted_at=time_or_note(row[modified], zone, person, file.notes),
            extended_to=extended_to,
            draft=row[status].startswith("Draft"),
            group="" if row[group] in _NO_GROUP else row[group],
            touched=len(dates) > 1 if graded is None else row[graded] not in ("", "-"),
            locked=row[unlocked].lower() == "no",
        )
    return activity
