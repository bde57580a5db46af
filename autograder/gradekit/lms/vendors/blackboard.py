"""Blackboard Learn (Original): the assignment file download, and the Grade Centre's file."""

import contextlib
import itertools
import re
from collections import defaultdict
from datetime import datetime, tzinfo

from gradekit.lms.identity.people import Person
from gradekit.lms.intake.download import READ_ERRORS, Attempt, Download, Entry, time_or_note
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Column,
    GradeFile,
    Name,
    find_column,
    find_roles,
    name_columns,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key
from gradekit.store.files import MB

_FILE = re.compile(
    r"(?P<who>[^/]+?_[^/]+?)_(?:attempt|poging|intento|tentativ[aeo]|versuch)_"
    r"(?P<stamp>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>[^/]+))",
    re.IGNORECASE,
)
_COLUMN = re.compile(r"(?P<title>.*?)(?: *\[(?P<about>[^\[\]]*)\])? *\|\d+", re.DOTALL)
_ZONE = re.compile(r"(?<= )(?:[A-Z]{3,5}(?:[+-][\d:]+)?|[A-Z]\w+/[\w/]+)$")


def read_download(entries: list[Entry], zone: tzinfo) -> Download:
    groups: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    strays = []
    for entry in entries:
        found = _FILE.fullmatch(entry.name)
        if found and _time(found["stamp"]):
            groups[found["who"], found["stamp"]][found["file"] or ""] = entry
        else:
            strays.append(entry)
    receipts = {key: _text(files[""]) for key, files in groups.items() if "" in files}
    people = {}
    for (who, _), receipt in receipts.items():
        named = re.match(r"[^:\n]*: *(.*) \(([^()\n]+)\) *\r?$", receipt, re.MULTILINE)
        if named and who.lower().endswith(f"_{named[2].lower()}"):
            people[who] = Person(named[1], {Key.LOGIN: named[2]})
    # Titles and usernames can both hold underscores. With no receipt, the title is what all share.
    titles = [who[: -len(person.handle)] for who, person in people.items()]
    parts = zip(*(text.split("_")[:-1] for text in titles or dict(groups.keys())), strict=False)
    title = "".join(f"{part[0]}_" for part in itertools.takewhile(lambda p: len({*p}) == 1, parts))

    attempts, notes = [], list[str]()
    for (who, stamp), files in groups.items():
        if who not in people and not (title and who.startswith(title)):
            strays += files.values()
            continue
        person = people.get(who) or Person("", {Key.LOGIN: who.removeprefix(title)})
        receipt = receipts.get((who, stamp), "")
        pairs = re.findall(r"^\t[^:\n]+: (.+?)\r?\n\t[^:\n]+: (.+?)\r?$", receipt, re.MULTILINE)
        originals = {stored: re.split(r"[/\\]", original)[-1] for original, stored in pairs}
        sent = [e.named(originals.get(e.name) or name) for name, e in files.items() if name]
        attempt = Attempt(person, sent or [files[""].named("typed-into-blackboard.txt")])
        attempt.submitted_at = time_or_note(_when(stamp, receipt), zone, person, notes)
        attempts.append(attempt)
    return Download(System.BLACKBOARD, attempts, strays, notes)


def _time(stamp: str) -> datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.strptime(stamp, "%Y-%m-%d-%H-%M-%S") if stamp[0] == "2" else None
    return None


def _text(receipt: Entry) -> str:
    with contextlib.suppress(*READ_ERRORS):
        if not receipt.refused and receipt.size < MB:
            return receipt.read().decode("utf-8-sig", "replace")
    return ""


def _when(stamp: str, receipt: str) -> str:
    """The receipt's third line ends with the zone. Later lines are the student's to write."""
    zone = _ZONE.search("".join(receipt.splitlines()[2:3]).strip())
    return f"{_time(stamp)} {zone[0] if zone else ''}"


def fits(header: Row, below: list[Row]) -> bool:
    own = all(find_column(header, name) is not None for name in ("username", "lastaccess"))
    return own or any(_COLUMN.fullmatch(cell.strip()) for cell in header.cells[1:])


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    roles = find_roles(header)
    if Key.ID in roles:
        roles[Key.NUMBER] = roles.pop(Key.ID)
    if Key.LOGIN not in roles:  # translated, but in the same order
        roles = {Name.LAST: 0, Name.FIRST: 1, Key.LOGIN: 2, Key.NUMBER: 3}
    columns = []
    for index, cell in enumerate(header.cells):
        if found := _COLUMN.fullmatch(cell.strip()):
            about = re.search(r": *(?:up to )?([\d.,]+) *(.*)", found["about"] or "", re.IGNORECASE)
            most, shown = about.groups() if about else ("", "")
            other = re.fullmatch("letter|percentage|text|complete/incomplete", shown.lower())
            problem = f"is shown as {shown}; set its primary display to Score" if other else ""
            columns.append(Column(index, found["title"], most, problem))
    people = [(row, read_person(table, row, roles)) for row in rows]
    people = [(row, one) for row, one in people if not one.handle.endswith("_previewuser")]
    return GradeFile(System.BLACKBOARD, table, header, people, columns, name_columns(roles))
