"""Moodle: the zip from Download all submissions, and the offline grading worksheet."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, tzinfo

import sqlalchemy as sa

from gradekit.lms.identity.people import Key, Person, names_agree
from gradekit.lms.intake.download import Attempt, Download, Entry
from gradekit.lms.printed_dates import printed_date
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Activity,
    Column,
    GradeFile,
    Name,
    bad_row,
    find_column,
    find_roles,
    name_columns,
    read_number,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.times import to_utc
from gradekit.store.gradebook import OWN_TABLES

# The zip has no times and no members of groups, so `roster` keeps what the worksheet says.
participants = sa.Table(
    "gradekit_moodle_participant",
    OWN_TABLES,
    sa.Column("number", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("submitted_at", sa.DateTime),
    sa.Column("extended_to", sa.DateTime),
    sa.Column("draft", sa.Boolean, nullable=False),
    sa.Column("team", sa.Text, nullable=False),  # only from the latest worksheet
)

_PARTICIPANT = (
    r"(?:part[ie]cipant\w?|teilnehmer\W?\w*|deelnemer|delta[gk]\w+|uczestnik|osallistuja|účastník"
    r"|katılımcı|участник|учасник|参加者|参与者)"
)
_IDENTIFIER = re.compile(rf"{_PARTICIPANT}\s*(\d{{1,18}})", re.IGNORECASE)
_FILE = re.compile(
    r"(?P<name>[^/]*?)_(?P<number>\d{1,18})_assignsubmission_[a-z]+(?:_?/|_)(?P<file>.+)"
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
        person = Person("" if anonymous else name, {Key.MOODLE: number})
        prefix = f"{name}_{number}_assignsubmission_file_/"
        attempt = attempts.setdefault((name, number), Attempt(person, reply_prefix=prefix))
        attempt.entries.append(entry.named(found["file"]))
    return Download(System.MOODLE, list(attempts.values()), strays)


def add_worksheet(db: sa.Connection, download: Download) -> dict[str, datetime]:
    """Give attempts their times, and a group's to each member. Returns extensions, by number."""
    known = {row.number: row for row in db.execute(participants.select())}
    teams = defaultdict(list)
    for row in known.values():
        teams[row.team.replace("_", " ")].append(row)
    attempts, extended = [], {}
    for attempt in download.attempts:
        name, own = attempt.person.name, known.get(attempt.person.keys[Key.MOODLE])
        rows = [own] if own and names_agree(own.name, name) else teams.get(name or "\0", [])
        for row in rows:
            person = Person(row.name, {Key.MOODLE: row.number})
            attempts.append(replace(attempt, person=person, submitted_at=row.submitted_at))
            if row.extended_to:
                extended[row.number] = row.extended_to
            if row.draft:
                download.notes.append(f"{person}: a draft, never submitted in Moodle")
        if not rows:
            attempts.append(attempt)
    download.attempts = attempts
    return extended


def save_worksheet(db: sa.Connection, file: GradeFile, zone: tzinfo) -> None:
    rows = {}
    for row, person in file.people:
        activity = file.activity[row.line]
        rows[person.keys[Key.MOODLE]] = {
            "number": person.keys[Key.MOODLE],
            "name": person.name,
            "submitted_at": activity.submitted_at and to_utc(activity.submitted_at, zone),
            "extended_to": activity.extended_to and to_utc(activity.extended_to, zone),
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


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    """Headings are translated, so a column that is not found by name is found by its cells."""
    identifier = find_column(header, "identifier") or 0
    rows = [row for row in rows if row[identifier] or row[1]]
    width = range(len(header.cells))
    roles = find_roles(header)
    roles.pop(Key.ID, None)
    grade, maximum = find_column(header, "grade"), find_column(header, "maximumgrade")
    modified = find_column(header, "lastmodifiedsubmission")
    if grade is None:
        constant = [i for i in width[2:] if len({row[i] for row in rows}) == 1]
        numeric = [i for i in constant if re.fullmatch(r"[\d ]+[.,]\d+", rows[0][i])]
        maximum = next((i for i in numeric if i + 1 not in numeric), None)  # grades may all agree
        if maximum is None:
            raise bad_row(
                table, header, "no column holds a maximum grade", "Download it in English"
            )
        grade = maximum - 1
        dated = (i for i in width[maximum:] if any(re.search(r"\d{4}", row[i]) for row in rows))
        modified = next((i for i in dated if i <= maximum + 3 and i < width[-1] - 1), None)
        if emails := [i for i in width[1:grade] if any("@" in row[i] for row in rows)]:
            roles[Key.EMAIL] = emails[-1]
        if grade > 2:  # with anonymous marking, only the status lies before the grade
            roles[Name.FULL] = 1

    status, group, unlocked = (
        find_column(header, name) for name in ("status", "group", "gradecanbechanged")
    )
    # With overrides, the worksheet gives everyone's own due date, and the class's is among them.
    own_due = find_column(header, "duedate")
    dues = {row.line: printed_date(row[own_due]) for row in rows}
    earliest = min(filter(None, dues.values()), default=None)
    people, activity = [], {}
    for row in rows:
        if not (number := re.fullmatch(r"\D*(\d{1,18})", row[identifier])):
            continue
        person = read_person(table, row, roles)
        name = "" if _IDENTIFIER.match(person.name) else person.name
        people.append((row, Person(name, {**person.keys, Key.MOODLE: number[1]})))
        extension = re.search(r"Extension granted until:? (.*?)(?: - |$)", row[status])
        override = None if dues[row.line] == earliest else dues[row.line]
        activity[row.line] = Activity(
            submitted_at=printed_date(row[modified]),
            extended_to=printed_date(extension[1]) if extension else override,
            draft=row[status].startswith("Draft"),
            group="" if row[group] == "Default group" else row[group],
            locked=row[unlocked].lower() == "no",
        )
    most = people[0][0][maximum] if people else ""
    scale = maximum is None or (read_number(most) is None and not most[:1].isdigit())
    column = Column(grade, header[grade], most, "takes a scale, not points" * scale)
    typed = [index for index in (find_column(header, "onlinetext"), group) if index is not None]
    typed += name_columns(roles)
    return GradeFile(
        System.MOODLE,
        table,
        header,
        people,
        [column],
        typed,
        activity,
        one_assignment=True,
        capped=True,
    )
