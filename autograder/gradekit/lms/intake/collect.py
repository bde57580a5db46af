"""Take a download's submissions into submitted/, each under the student who sent it."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.groups import Groups
from gradekit.lms.identity.roster import import_roster
from gradekit.lms.intake.download import MAX_GB, Attempt, Download
from gradekit.lms.intake.filing import Filed, Filing, class_lock
from gradekit.lms.intake.open_download import open_download
from gradekit.lms.intake.report import CollectReport
from gradekit.lms.intake.senders import Senders
from gradekit.lms.system import System
from gradekit.lms.vendors import github, moodle
from gradekit.model.person_keys import Key
from gradekit.model.progress import Progress
from gradekit.model.times import spell_date, spell_length
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import Receipt, read_receipts, save_receipts
from gradekit.store.totals.deadlines import lateness_of_class, set_extension
from gradekit.store.totals.group_work import read_groups
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.schedule import deadline
from gradekit.store.totals.timestamps import time_in_folder


def collect(
    course: Course,
    assignment: str,
    path: Path | None = None,
    *,
    roster: Path | None = None,
    matches: Sequence[tuple[str, str]] = (),
    before_due: bool = False,
    force: bool = False,
    progress: Progress = lambda done, total: None,
) -> CollectReport:
    """`roster` is a class list to read first. `matches` says which student a sender is."""
    if path and course.submitted(assignment, "x").resolve().is_relative_to(path.resolve()):
        raise GradekitError(
            f"{path} holds the course's own submissions. Give the download's zip or folder, or "
            f"grade what is already there: gradekit grade {assignment}"
        )
    before_due = before_due or course.config.ExchangeCollect.get("before_duedate", False)
    listed = import_roster(course, roster) if roster else None
    with class_lock(course), Gradebook(course) as gradebook, contextlib.ExitStack() as stack:
        with gradebook.reading() as db:
            known = Directory(course, db), Groups(course, db, assignment)
        download = stack.enter_context(open_download(course, assignment, path, *known))
        if listed:
            download.notes += [f"{roster}, {line}" for line in listed.skipped] + listed.notes
        if path and not force:
            _refuse_another_assignments(course, assignment, path, download)
        job = _Collection(course, assignment, download)
        with gradebook.writing() as db:  # committed first, so that a rerun finds the same students
            job.identify(db, matches)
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
        self._filed: dict[str, Filed] = {}

    def identify(self, db: sa.Connection, told: Sequence[tuple[str, str]]) -> None:
        course, name, download = self._course, self._assignment, self._download
        extended = moodle.add_worksheet(db, download) if download.lms is System.MOODLE else {}
        self.report.notes += dict.fromkeys(download.notes)
        senders = Senders(course, db, name, download, self.report)
        senders.identify(told)
        self._directory, self._attempts = senders.directory, senders.attempts
        self._certain, self._receipts = senders.certain, read_receipts(db, name)
        self._extend(db, extended)
        self._lateness = lateness_of_class(db, course, name, [*self._attempts])

    def _with_commit_date(self, student: str, attempt: Attempt, due: datetime | None) -> Attempt:
        """A commit's date proves nothing, but one after the deadline is worth a look."""
        dated = github.last_commit(attempt.clone) if due and attempt.clone else None
        if not (due and dated and dated > due):
            return attempt
        when = spell_date(dated, self._course.zone)
        self.report.notes.append(f"{student}: the last commit is dated {when}, after the deadline")
        return replace(attempt, marked_late=True)

    def _extend(self, db: sa.Connection, extended: Mapping[str, datetime]) -> None:
        """Take over the extensions that were granted in the LMS, where they are longer."""
        if not extended:
            return
        current = lateness_of_class(db, self._course, self._assignment)
        for student, attempts in self._attempts.items():
            until = extended.get(attempts[0].person.keys.get(Key.MOODLE, ""))
            due = current[student].due
            if until and (due is None or until > due):
                set_extension(self._course, db, self._assignment, student, until)
                self.report.notes.append(
                    f"{student}: has an extension in Moodle, which now applies"
                )

    def file(self, before_due: bool, force: bool, progress: Progress) -> None:
        course, report, size = self._course, self.report, 0
        for student, attempts in sorted(self._attempts.items()):
            folder = course.submitted(self._assignment, student)
            existed = folder.exists()
            due, receipt = self._lateness[student].due, self._receipts.get(student)
            attempts = [self._with_commit_date(student, attempt, due) for attempt in attempts]
            filing = Filing(course, self._assignment, student, report.lms, receipt)
            self._filed[student] = filed = filing.file(attempts, due if before_due else None, force)
            if filed.changed:
                (report.updated if existed else report.new).append(student)
            elif existed:
                report.unchanged.append(student)
            times = [attempt.submitted_at for attempt in attempts if attempt.submitted_at]
            counted = filed.counted and time_in_folder(folder, course.zone)
            if due and counted and times and min(times) <= due < counted:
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
                {
                    "student": student,
                    "timestamp": time_in_folder(course.submitted(name, student), course.zone),
                }
                for student in report.updated
            ]
            db.execute(tables.submissions.update().filter_by(**which), times)
        record_penalties(course, db, name)

        present = course.students_who_submitted(name)
        in_groups = [s for s, group in read_groups(course, db, name).items() if group.submitter]
        absent = self._directory.names.keys() - {*present, *course.excluded, *in_groups}
        report.missing = [self._directory.describe(student) for student in sorted(absent)]
        for student, lateness in sorted(lateness_of_class(db, course, name).items()):
            if lateness.late_by:
                report.late.append(f"{student}: by {spell_length(lateness.late_by)}")
            elif lateness.marked_late:
                report.late.append(f"{student}: marked LATE, with no time, so with no penalty here")
        if course.settings.late_policy != "none" and deadline(db, name):
            report.untimed = sum(
                not time_in_folder(course.submitted(name, s), course.zone) for s in present
            )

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
