"""Take a download's submissions into submitted/, each under the student who sent it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory, Match, Source
from gradekit.lms.identity.people import OFFICIAL, Key, Person, fold
from gradekit.lms.identity.reassign import reassign
from gradekit.lms.intake.download import MAX_GB, Attempt, Download
from gradekit.lms.intake.filing import Filed, Filing, class_lock
from gradekit.lms.intake.upload import is_notebook
from gradekit.lms.system import System
from gradekit.lms.vendors import moodle
from gradekit.lms.vendors.recognise import open_download
from gradekit.model.times import spell_length
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.deadlines import (
    deadline,
    lateness_of_class,
    record_penalties,
    set_extension,
    time_in_folder,
)
from gradekit.store.files import MB
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import Receipt, read_receipts, save_receipts


@dataclass
class CollectReport:
    lms: System
    new: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # where the course has a class list
    by_name: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    kept: int = 0  # attempts newly set aside
    untimed: int = 0  # submissions to which the late policy cannot be applied


def collect(
    course: Course,
    assignment: str,
    path: Path | None = None,
    *,
    matches: Mapping[str, str] | None = None,
    before_due: bool = False,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> CollectReport:
    """`matches` says which student a sender is, where the download does not make it clear."""
    assignment = course.require_assignment(assignment)
    if path and course.submitted(assignment, "x").resolve().is_relative_to(path.resolve()):
        raise GradekitError(
            f"{path} holds the course's own submissions. Give the download's zip or folder, or "
            f"grade what is already there: gradekit grade {assignment}"
        )
    before_due = before_due or course.config.ExchangeCollect.get("before_duedate", False)
    with (
        class_lock(course),
        open_download(course, assignment, path) as download,
        Gradebook(course) as gradebook,
    ):
        if path and not force:
            _refuse_another_assignments(course, assignment, path, download)
        job = _Collection(course, assignment, download)
        with gradebook.writing() as db:  # committed first, so that a rerun finds the same students
            job.identify(db, matches or {})
        try:
            job.file(before_due, force, progress)
        finally:
            with gradebook.writing() as db:
                job.record(db)
    return job.report


def _refuse_another_assignments(
    course: Course, assignment: str, path: Path, download: Download
) -> None:
    """An LMS may call every download submissions.zip, and the wrong one would replace the work."""
    sent = Counter(PurePosixPath(e.name).name for a in download.attempts for e in a.entries)
    counts = {
        name: max(sent[notebook.name] for notebook in course.source(name).glob("*.ipynb"))
        for name in course.assignments()
    }
    likeliest = max(counts, key=counts.__getitem__)
    if counts[likeliest] > max(1, len(download.attempts) / 2, 2 * counts[assignment]):
        raise GradekitError(
            f"{path} mostly holds the notebook of {likeliest}, not of {assignment}, so nothing was "
            f"collected. Give the download of {assignment}, or add --force if this is it."
        )


class _Collection:
    def __init__(self, course: Course, assignment: str, download: Download) -> None:
        self._course, self._assignment, self._download = course, assignment, download
        self.report = CollectReport(download.lms)
        self.report.unplaced += [
            f"{entry.origin}: {entry.refused or 'its name does not say whose it is'}"
            for entry in download.strays
        ]
        self._attempts: dict[str, list[Attempt]] = defaultdict(list)
        self._certain: set[str] = set()
        self._filed: dict[str, Filed] = {}

    def identify(self, db: sa.Connection, told: Mapping[str, str]) -> None:
        download, report = self._download, self.report
        extended = moodle.add_worksheet(db, download) if download.lms is System.MOODLE else {}
        report.notes += dict.fromkeys(download.notes)
        self._directory = directory = Directory(self._course, db)
        senders: dict[object, list[Attempt]] = defaultdict(list)
        for attempt in download.attempts:
            senders[attempt.person.identity].append(attempt)
        people = [attempts[0].person for attempts in senders.values()]
        for handle, student in told.items():
            named = [person for person in people if fold(person.handle) == fold(handle)]
            if not named:
                raise GradekitError(
                    f"--match {handle}={student}: nobody in the download is {handle!r}. Run "
                    "without --match to see what each unplaced sender is called."
                )
            directory.enrol(named[0], directory.require(student), Source.TA)

        has_list = any(map(directory.is_listed, directory.names))
        receipts = read_receipts(db, self._assignment)
        occupied = {s for s, receipt in receipts.items() if Key.MOODLE in receipt.sender_keys}
        # Canvas keeps an attachment's number when anonymous marking ends.
        anonymous = {r.sequence: r for r in receipts.values() if r.sequence and not r.sender_name}
        matches = directory.identify(people, occupied if download.lms is System.MOODLE else ())
        before = {str(Person.stored(r.sender_name, r.sender_keys)): s for s, r in receipts.items()}
        for person, attempts, match in zip(people, senders.values(), matches, strict=True):
            if Key.MOODLE in person.keys and before.get(str(person)) in directory.names:
                match.student = match.student or before[str(person)]
            if why := self._doubt(person, attempts, match, has_list):
                files = (entry.origin for attempt in attempts for entry in attempt.entries)
                advice = f'to place it, add --match "{person.handle}=STUDENT"'
                report.unplaced += [f"{file}: {why}; {advice}" for file in files]
                continue
            student = directory.enrol(person, match.student, Source.DOWNLOAD)
            if person.name and (earlier := anonymous.get(attempts[0].sequence or 0)):
                directory.enrol(Person.stored("", earlier.sender_keys), student, Source.DOWNLOAD)
            if others := self._attempts[student]:
                report.notes.append(
                    f"{student}: is taken to be both {others[0].person} and {person}; if they are "
                    "two people, say which is which with --match"
                )
            self._attempts[student] += attempts
            if match.certain:
                self._certain.add(student)
            elif directory.is_listed(student):
                report.by_name.append(f"{person} is {student}")
            elif has_list:
                report.unlisted.append(directory.describe(student))
        report.moved = reassign(self._course, db, directory, self._assignment)
        self._receipts = read_receipts(db, self._assignment)
        self._extend(db, extended)
        self._lateness = lateness_of_class(db, self._course, self._assignment, [*self._attempts])

    def _doubt(self, person: Person, attempts: list[Attempt], match: Match, has_list: bool) -> str:
        """Why a sender can be given neither to a student nor a new place in the class."""
        if match.student:
            return ""
        from_folder = self._download.lms is System.FOLDER
        if (from_folder and match.rivals) or (
            any(map(self._directory.is_listed, match.rivals)) and not person.keys.keys() & OFFICIAL
        ):
            worksheet = " (`roster` on this assignment's worksheet settles it)"
            return f"it could be by {' or '.join(match.rivals)}" + worksheet * (
                Key.MOODLE in person.keys
            )
        if from_folder:
            entries = [entry for attempt in attempts for entry in attempt.entries]
            in_folder = any(f"{person.name}/" in entry.origin for entry in entries)
            work = any(is_notebook(e.name) or e.name.lower().endswith(".zip") for e in entries)
            if not ((in_folder and work) if has_list else (in_folder or work)):
                return f"no student is called {person.name}"
        return ""

    def _extend(self, db: sa.Connection, extended: Mapping[str, datetime]) -> None:
        """Take over the extensions that were granted in the LMS, where they are longer."""
        if not extended:
            return
        current = lateness_of_class(db, self._course, self._assignment)
        for student, attempts in self._attempts.items():
            until, due = extended.get(attempts[0].person.keys[Key.MOODLE]), current[student].due
            if until and (due is None or until > due):
                set_extension(self._course, db, self._assignment, student, until)
                self.report.notes.append(
                    f"{student}: has an extension in Moodle, which now applies"
                )

    def file(self, before_due: bool, force: bool, progress: Callable[[int, int], None]) -> None:
        course, report, size = self._course, self.report, 0
        for student, attempts in sorted(self._attempts.items()):
            existed = course.submitted(self._assignment, student).exists()
            due, receipt = self._lateness[student].due, self._receipts.get(student)
            filing = Filing(course, self._assignment, student, report.lms, receipt)
            self._filed[student] = filed = filing.file(attempts, due if before_due else None, force)
            if filed.changed:
                (report.updated if existed else report.new).append(student)
            elif existed:
                report.unchanged.append(student)
            times = [attempt.submitted_at for attempt in attempts if attempt.submitted_at]
            counted = filed.counted and filed.counted.submitted_at
            if due and counted and min(times) <= due < counted:
                filed.notes.append("an earlier attempt was on time (--before-due takes that one)")
            report.unplaced += filed.refused
            report.notes += [f"{student}: {note}" for note in filed.notes]
            report.kept += filed.kept
            progress(len(self._filed), len(self._attempts))
            if (size := size + filed.size) > MAX_GB * 1000 * MB:
                raise GradekitError(
                    f"The download unpacks to more than {MAX_GB} GB, so collecting stopped after "
                    f"{student}. Remove the largest submissions from it, and run this again."
                )

    def record(self, db: sa.Connection) -> None:
        course, name, report = self._course, self._assignment, self.report
        save_receipts(
            db, [self._receipt(s, f.counted, f) for s, f in self._filed.items() if f.counted]
        )
        if report.updated:  # the time of the attempt before must not stand for this one's
            ours = sa.select(tables.assignments.c.id).filter_by(name=name).scalar_subquery()
            which = {"assignment_id": ours, "student_id": sa.bindparam("student")}
            times = [
                {"student": student, "timestamp": time_in_folder(course.submitted(name, student))}
                for student in report.updated
            ]
            db.execute(tables.submissions.update().filter_by(**which), times)
        record_penalties(course, db, name)

        present = course.students_who_submitted(name)
        excluded = course.directories.student_id_exclude.split(",")
        absent = self._directory.names.keys() - {*present, *excluded}
        report.missing = [self._directory.describe(student) for student in sorted(absent)]
        for student, lateness in sorted(lateness_of_class(db, course, name).items()):
            if lateness.late_by:
                report.late.append(f"{student}: by {spell_length(lateness.late_by)}")
            elif lateness.marked_late:
                report.late.append(f"{student}: marked LATE, with no time, so with no penalty here")
        if course.settings.late_policy != "none" and deadline(db, name):
            report.untimed = sum(not time_in_folder(course.submitted(name, s)) for s in present)

    def _receipt(self, student: str, attempt: Attempt, filed: Filed) -> Receipt:
        return Receipt(
            assignment=self._assignment,
            student_id=student,
            lms=self.report.lms,
            sender_name=attempt.person.name,
            sender_keys={str(kind): value for kind, value in attempt.person.keys.items()},
            certain=student in self._certain,
            digest=filed.digest,
            submitted_at=attempt.submitted_at,
            sequence=attempt.sequence,
            marked_late=attempt.marked_late,
            reply_prefix=attempt.reply_prefix,
        )
