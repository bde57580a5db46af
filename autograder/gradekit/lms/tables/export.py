"""Fill final marks into the LMS's own grade file."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import Person, fold, names_agree, spellings
from gradekit.lms.tables.fill_in import ColumnFiller, ExportReport
from gradekit.lms.tables.grade_file import Activity, GradeFile
from gradekit.lms.tables.read_grade_file import read_grade_file
from gradekit.model.assignment import Assignment
from gradekit.model.lateness import Lateness
from gradekit.model.person_keys import OFFICIAL, Key
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import Receipt, read_receipts
from gradekit.store.standing import Standing, State, standings
from gradekit.store.totals.nbgrader_columns import record_penalties

_HELD = {
    State.UNGRADED: "not graded yet: run `gradekit grade`",
    State.STALE: "changed since grading: run `gradekit grade`",
    State.UNREADABLE: "could not be graded: see `gradekit status`",
    State.UNMARKED: "hand marking is unfinished: run `gradekit mark`",
}


def export_into(
    course: Course,
    assignment: Assignment,
    source: Path,
    target: Path,
    *,
    column_title: str | None = None,
    out_of: float | None = None,
) -> ExportReport:
    """Write one assignment's final marks."""
    name, file = assignment.name, read_grade_file(source, course.zone)
    if not assignment.points:
        raise GradekitError(f"{name} has no points to export. Give its tests some.")
    filler = ColumnFiller(file, name, assignment.points, course.assignments(), column_title, out_of)
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        record_penalties(course, db, name)  # the late policy may have changed
        receipts = read_receipts(db, name)
        owners = _owners(file, Directory(course, db), receipts)
    submitted = {
        s.student.id: s for s in standings(course, assignment) if s.state is not State.MISSING
    }

    report = filler.report
    for (row, person), owner in zip(file.people, owners, strict=True):
        activity = file.activity.get(row.line, Activity())
        if not owner or not (standing := submitted.get(owner)):
            report.nothing.append(str(person))
        elif (
            why := filler.refusal(row)
            or reason_to_hold(standing)
            or _newer_activity(course, standing, receipts.get(owner), activity)
        ):
            report.held.append(f"{person}: {why}")
        else:
            filler.fill(row, person, standing.total or 0)
            report.notes += [f"{person}: {note}" for note in caveats(standing)]
    unplaced = sorted(submitted.keys() - set(owners))
    report.no_row = [f"{student} ({submitted[student].student.name})" for student in unplaced]
    return filler.write(target)


def export_marks(
    course: Course,
    marks: Mapping[str, float | None],
    source: Path,
    target: Path,
    *,
    title: str,
    column_title: str | None = None,
    out_of: float | None = None,
) -> ExportReport:
    """Write any marks, by student and in per cent. For None, the cell stays as it was."""
    file = read_grade_file(source, course.zone)
    filler = ColumnFiller(file, title, 100, course.assignments(), column_title, out_of)
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        directory = Directory(course, db)
    owners = [match.student for match in directory.identify([who for _, who in file.people])]

    report = filler.report
    for (row, person), owner in zip(file.people, owners, strict=True):
        if not owner or owner not in marks:
            report.nothing.append(str(person))
        elif (mark := marks[owner]) is None or filler.refusal(row):
            report.held.append(f"{person}: {filler.refusal(row) or 'the mark is not final'}")
        else:
            filler.fill(row, person, mark)
    report.no_row = [directory.describe(student) for student in sorted(marks.keys() - set(owners))]
    return filler.write(target)


def reason_to_hold(standing: Standing) -> str:
    """Why a student who submitted has no mark that may go to the LMS."""
    if standing.excused:
        return "excused"
    return "" if standing.state is State.FINAL else _HELD[standing.state]


def _owners(
    file: GradeFile, directory: Directory, receipts: dict[str, Receipt]
) -> list[str | None]:
    """Whose marks each row takes. The LMS's own id on the submission outweighs all else."""
    people = [person for _, person in file.people]
    senders = {s: Person.stored(r.sender_name, r.sender_keys) for s, r in receipts.items()}
    sent = {key: student for student, sender in senders.items() for key in sender.identity}
    numbers = {(Key.MOODLE, p.keys[Key.MOODLE]) for p in people if Key.MOODLE in p.keys}
    if numbers and any(kind == Key.MOODLE for kind, _ in sent) and not numbers & sent.keys():
        raise GradekitError(
            f"{file.table.path} has none of the participant numbers that were collected. Download "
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


def _newer_activity(
    course: Course, standing: Standing, receipt: Receipt | None, activity: Activity
) -> str:
    """What the grade file knows of a submission that we did not know when we collected it."""
    if not activity.submitted_at:
        return ""
    time, due = activity.submitted_at, standing.lateness.due
    known = [seen for seen in (standing.submitted_at, receipt and receipt.submitted_at) if seen]
    if known and time > max(known) + timedelta(minutes=1):
        return "changed in the LMS since collecting: download again, then `roster` and `collect`"
    if due and not known and Lateness(due, time - due).penalty(course.settings, 1):
        return "late by this file's time: give it to `gradekit roster`, then collect and grade"
    return ""


def caveats(standing: Standing) -> list[str]:
    notes = [f"flagged: {flag}" for flag in standing.flags[:1]]
    if standing.penalty:
        notes.append(f"lost {standing.penalty:.4g} of {standing.earned:g} points for lateness")
    if standing.lateness.marked_late:
        notes.append("marked LATE, with no time, so no penalty was taken here")
    return notes
