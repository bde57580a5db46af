"""Fill one assignment's final marks into the LMS's own grade file."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import OFFICIAL, Key, Person, fold, names_agree, spellings
from gradekit.lms.tables.grade_file import Activity, Column, GradeFile, read_number
from gradekit.lms.tables.mark_column import choices, choose_column, decimal_mark
from gradekit.lms.vendors.recognise import read_grade_file
from gradekit.model.assignment import Assignment
from gradekit.model.spreadsheet import as_text
from gradekit.model.times import course_zone, to_utc
from gradekit.store.course import Course
from gradekit.store.deadlines import Lateness, record_penalties
from gradekit.store.files import write_file
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import Receipt, read_receipts
from gradekit.store.standing import Standing, State, standings

_EXCUSED = re.compile(r"ex|excused|exempt(ed)?|n/a", re.IGNORECASE)
_HELD = {
    State.UNGRADED: "not graded yet: run `gradekit grade`",
    State.STALE: "changed since grading: run `gradekit grade`",
    State.UNREADABLE: "could not be graded: see `gradekit status`",
    State.UNMARKED: "hand marking is unfinished: run `gradekit mark`",
}


@dataclass
class ExportReport:
    lms: str
    column: str
    maximum: float | None  # None if the file does not say, and so marks are not scaled
    filled: int = 0
    nothing: list[str] = field(default_factory=list)  # submitted nothing
    held: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    no_row: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def export_into(
    course: Course,
    assignment: Assignment,
    source: Path,
    target: Path,
    *,
    column_title: str | None = None,
    out_of: float | None = None,
) -> ExportReport:
    if target.exists() and target.samefile(source):
        raise GradekitError(f"{target} is the LMS's file, which is kept. Give -o another name.")
    file = read_grade_file(source)
    column, sure = choose_column(file, assignment.name, course.assignments(), column_title)
    report = ExportReport(file.lms, column.title, _maximum(file, column, assignment, out_of))
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        record_penalties(course, db, assignment.name)  # the late policy may have changed
        receipts = read_receipts(db, assignment.name)
        owners = _owners(file, Directory(course, db), receipts)
    everyone = {standing.student.id: standing for standing in standings(course, assignment)}

    changes: dict[int, dict[int, str]] = defaultdict(dict)
    for row in file.sheet.rows():
        for index in file.text_columns if row.line > file.header.line else ():
            if as_text(row[index]) != row[index]:
                changes[row.line][index] = as_text(row[index])
    mark, scale = decimal_mark(file), (report.maximum or assignment.points) / assignment.points
    for (row, person), owner in zip(file.people, owners, strict=True):
        standing, old = everyone.get(owner or ""), row[column.index]
        if standing is None or standing.state is State.MISSING:
            report.nothing.append(str(person))
            continue
        activity = file.activity.get(row.line, Activity())
        if why := _reason_to_hold(course, standing, old, activity):
            report.held.append(f"{person}: {why}")
            continue
        value = round((standing.total or 0) * scale, 2)
        if file.capped and report.maximum and not 0 <= value <= report.maximum:
            report.notes.append(
                f"{person}: {value:g} is outside what {file.lms} takes, so is capped"
            )
            value = min(max(value, 0), report.maximum)
        new = f"{value:.2f}".replace(".", mark)
        if read_number(old) != value:
            changes[row.line][column.index] = new
            if old and old != "-" and not re.match("needs |in progress", old, re.IGNORECASE):
                report.replaced.append(f"{person}: {old} becomes {new}")
        report.filled += 1
        report.notes += [f"{person}: {note}" for note in _caveats(standing)]

    if report.replaced and not sure:
        raise GradekitError(
            f"{source}: {column.title!r} already holds other marks, and its title does not say "
            f"that it is {assignment.name}. {choices(file)}"
        )
    placed = set(owners)
    report.no_row = [
        f"{student} ({standing.student.name})"
        for student, standing in everyone.items()
        if standing.state is not State.MISSING and student not in placed
    ]
    write_file(target, file.sheet.rewritten(changes))
    return report


def _maximum(
    file: GradeFile, column: Column, assignment: Assignment, out_of: float | None
) -> float | None:
    if not assignment.points:
        raise GradekitError(f"{assignment.name} has no points to export. Give its tests some.")
    maximum = read_number(column.maximum) if out_of is None else out_of
    if (column.maximum or out_of is not None) and not 0 < (maximum or 0) < 1e9:
        raise GradekitError(
            f"{file.sheet.path}: marks cannot be scaled to {column.title!r} out of "
            f"{column.maximum if out_of is None else out_of}. Give its maximum with --out-of."
        )
    return maximum


def _owners(
    file: GradeFile, directory: Directory, receipts: dict[str, Receipt]
) -> list[str | None]:
    """Whose marks each row takes. The LMS's own id on the submission outweighs all else."""
    people = [person for _, person in file.people]
    senders = {s: Person(r.sender_name, r.sender_keys) for s, r in receipts.items()}
    sent = {key: student for student, sender in senders.items() for key in sender.identity}
    numbers = {(Key.MOODLE, p.keys[Key.MOODLE]) for p in people if Key.MOODLE in p.keys}
    if numbers and any(kind == Key.MOODLE for kind, _ in sent) and not numbers & sent.keys():
        raise GradekitError(
            f"{file.sheet.path} has none of the participant numbers that were collected. Download "
            "the worksheet of this assignment. If it was done in groups, give that to "
            "`gradekit roster`, and collect again."
        )
    shared = Counter(form for person in people for form in spellings(person.name))
    owners: list[str | None] = []
    for person, match in zip(people, directory.identify(people), strict=True):
        kind = Key.MOODLE if Key.MOODLE in person.keys else Key.CANVAS
        owner = sent.get((kind, fold(person.keys.get(kind, ""))))
        if owner and (kind is Key.CANVAS or names_agree(person.name, senders[owner].name)):
            owners.append(owner)
            continue
        sender = senders.get(match.student or "")
        if sender and match.student:
            elsewhere = kind in person.keys and sender.keys.get(kind, "anon").isdigit()
            guessed = not receipts[match.student].certain and not sender.keys.keys() & OFFICIAL
            elsewhere |= directory.by_key(sender).student not in (None, match.student)
            if elsewhere or (guessed and any(shared[form] > 1 for form in spellings(sender.name))):
                match.student = None
        owners.append(match.student)
    return owners


def _reason_to_hold(course: Course, standing: Standing, cell: str, activity: Activity) -> str:
    if _EXCUSED.fullmatch(cell):
        return f"excused or not assigned ({cell})"
    if activity.locked:
        return "the grade is locked in the LMS"
    if standing.state is not State.FINAL:
        return _HELD[standing.state]
    if activity.submitted_at:
        time, due = to_utc(activity.submitted_at, course_zone(course)), standing.lateness.due
        if standing.submitted_at and time > standing.submitted_at + timedelta(minutes=1):
            return (
                "changed in the LMS since collecting: download again, then `roster` and `collect`"
            )
        if (
            due
            and not standing.submitted_at
            and Lateness(due, time - due).penalty(course.settings, 1)
        ):
            return "late by this file's time: give it to `gradekit roster`, then collect and grade"
    return ""


def _caveats(standing: Standing) -> list[str]:
    notes = [f"flagged: {flag}" for flag in standing.flags[:1]]
    if standing.penalty:
        notes.append(f"lost {standing.penalty:.4g} of {standing.earned:g} points for lateness")
    if standing.lateness.marked_late:
        notes.append("marked LATE, with no time, so no penalty was taken here")
    return notes
