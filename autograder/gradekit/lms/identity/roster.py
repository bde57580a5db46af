"""Bring the gradebook's students up to date from a grade file or a class list."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradekit.lms.identity.directory import Directory, Match, Source
from gradekit.lms.identity.groups import save_listed_groups
from gradekit.lms.identity.people import Person, names_agree, words
from gradekit.lms.identity.reassign import reassign
from gradekit.lms.intake.filing import class_lock
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import Activity, GradeFile, bad_row
from gradekit.lms.tables.read_grade_file import read_grade_file
from gradekit.lms.tables.table_file import Row
from gradekit.lms.vendors import moodle
from gradekit.model.person_keys import OFFICIAL, Key
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook

_OWN_FIRST = (Key.CANVAS, Key.MOODLE, *OFFICIAL)  # the key that tells a file's rows apart
_FOOTER = re.compile(r"(totals?|sum|average|mean|median|count)$|.* ", re.IGNORECASE)


@dataclass
class RosterReport:
    lms: System
    added: list[str] = field(default_factory=list)
    known: int = 0
    by_name: list[str] = field(default_factory=list)
    namesakes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # in the gradebook, but not in this file
    moved: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_roster(course: Course, path: Path) -> RosterReport:
    """All of the file is taken, or none. Nobody is removed."""
    file = read_grade_file(path, course.zone)
    report = RosterReport(file.lms, notes=file.notes)
    rows = _distinct_people(file, report.skipped)
    with class_lock(course), Gradebook(course) as gradebook, gradebook.writing() as db:
        directory = Directory(course, db)
        seen = _enrol(file, rows, directory, report)
        report.known = len(seen) - len(report.added)
        if file.lms is System.MOODLE:
            moodle.save_worksheet(db, file)
        else:
            named = {s: file.activity.get(row.line, Activity()).group for s, row in seen.items()}
            save_listed_groups(db, {student: name for student, name in named.items() if name})
        report.moved = reassign(course, db, directory)
        groups = {tuple(sorted(directory.namesakes(directory.names[s]))) for s in seen}
        report.namesakes = sorted(
            f"{directory.names[group[0]]}: {', '.join(group)}" for group in groups if len(group) > 1
        )
        report.absent = [directory.describe(s) for s in sorted(directory.names.keys() - seen)]
    return report


def _enrol(
    file: GradeFile, rows: list[tuple[Row, Person]], directory: Directory, report: RosterReport
) -> dict[str, Row]:
    # A student may have linked their GitHub account to the wrong row, so it identifies nobody.
    people = [
        replace(p, keys={k: v for k, v in p.keys.items() if k is not Key.GITHUB}) for _, p in rows
    ]
    seen: dict[str, Row] = {}
    for (row, person), match in zip(rows, directory.identify(people), strict=True):
        _refuse_clash(file, row, person, match, directory, seen)
        if any(map(directory.is_listed, match.rivals)) and not person.keys.keys() & OFFICIAL:
            report.skipped.append(f"line {row.line}: {person} could be {' or '.join(match.rivals)}")
            continue
        anonymous = not person.name and person.keys.keys() == {Key.MOODLE}
        by_id = any(directory.holder(*key) == match.student for key in person.identity)
        if not (person.name or directory.names.get(match.student or "")):
            person = replace(person, name=file.activity.get(row.line, Activity()).profile_name)
        student = directory.enrol(
            person, match.student, Source.DOWNLOAD if anonymous else Source.LIST
        )
        seen[student] = row
        if not match.student:
            report.added.append(directory.describe(student))
        elif not (match.certain or by_id or person.keys.keys() & {Key.CANVAS, Key.MOODLE}):
            report.by_name.append(f"{person} is {student}")
    return seen


def _refuse_clash(
    file: GradeFile,
    row: Row,
    person: Person,
    match: Match,
    directory: Directory,
    seen: dict[str, Row],
) -> None:
    if match.student in seen:
        cause = f"this row and line {seen[match.student].line} are both {match.student}"
        raise bad_row(file.table, row, cause, "Correct one of them")
    holder = directory.holder(Key.ID, person.keys.get(Key.ID, ""))
    if holder and not match.student:
        cause = f"the id of {person} already belongs to {directory.describe(holder)}"
        advice = f"Correct it, or rename them with `nbgrader db student add {holder}`"
        raise bad_row(file.table, row, cause, advice)


def _distinct_people(file: GradeFile, skipped: list[str]) -> list[tuple[Row, Person]]:
    """One row a person, each with only the keys that nobody else in the file has."""
    keyed = file.lms is not System.GITHUB and any(person.keys for _, person in file.people)
    firsts: dict[object, tuple[Row, Person]] = {}
    for row, person in file.people:
        footer = not person.name and len(file.header.cells) > 1 and _FOOTER.match(person.handle)
        if footer or (keyed and not person.keys) or not words(str(person)):
            skipped.append(f"line {row.line}: no id in {row.raw.strip()[:60]!r}")
            continue
        own = (key for kind in _OWN_FIRST for key in person.identity if key[0] == kind)
        first_row, first = firsts.setdefault(next(own, row.line), (row, person))
        ours, theirs = dict(person.identity), dict(first.identity)
        differ = any(ours[kind] != theirs[kind] for kind in ours.keys() & theirs.keys())
        if differ or not names_agree(first.name, person.name):
            cause = f"{person} has the id of {first} on line {first_row.line}, but other details"
            raise bad_row(file.table, row, cause, "Give each person one id of their own")
    users = defaultdict(list)
    for _, person in firsts.values():
        for key in person.identity:
            users[key].append(person)
    for (kind, _), sharing in users.items():
        for person in sharing if len(sharing) > 1 else ():
            del person.keys[Key(kind)]
    return list(firsts.values())
