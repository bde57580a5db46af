"""Put one student's attempts in their places: one in submitted/, and the others kept aside."""

import contextlib
import functools
import itertools
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import filelock

from gradekit.errors import GradekitError
from gradekit.lms.intake.download import Attempt
from gradekit.lms.intake.upload import Unusable, Upload, is_script, unpack
from gradekit.lms.system import System
from gradekit.model.assignment import Files
from gradekit.model.times import spell_date
from gradekit.store.course import Course
from gradekit.store.files import (
    TIMESTAMP_FILE,
    digest,
    read_submission,
    work_of,
    write_file,
    write_folder,
)
from gradekit.store.receipts import Receipt
from gradekit.store.totals.timestamps import as_timestamp, time_in_folder

DIGEST_SHOWN = 12


@contextlib.contextmanager
def class_lock(course: Course) -> Iterator[None]:
    course.state.mkdir(exist_ok=True)
    try:
        with filelock.FileLock(course.state / "collect.lock", timeout=0):
            yield
    except filelock.Timeout as error:
        raise GradekitError(
            "Another `gradekit collect` or `roster` is running in this course. Wait for it to end."
        ) from error


@dataclass
class Filed:
    """What became of one student's attempts."""

    counted: Attempt | None = None  # None if what was there stays
    digest: str = ""
    changed: bool = False
    kept: int = 0
    size: int = 0
    refused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Filing:
    course: Course
    assignment: str
    student: str
    lms: System
    receipt: Receipt | None

    def file(self, attempts: list[Attempt], before: datetime | None, force: bool) -> Filed:
        """The latest attempt with a notebook counts, or the latest such one up to `before`."""
        filed = Filed()
        attempts = sorted(attempts, key=lambda attempt: attempt.submitted_at or datetime.min)[::-1]
        if before:
            attempts.sort(key=lambda attempt: (attempt.submitted_at or before) > before)
        try:
            chosen, upload = self._choose(attempts, filed)
        except Unusable as why:
            filed.refused.append(f"the attempt by {self.student}: {why}")
            return filed
        filed.refused += upload.refused
        filed.size += upload.size
        if upload.files:
            self._place(chosen, upload, filed, force, any_time=before is not None)
        else:
            filed.refused.append(f"the attempt by {self.student}: it has no usable file")
        for attempt in attempts:
            try:
                if attempt is not chosen:
                    self._keep(attempt, other := self._unpack(attempt), filed)
                    filed.refused += other.refused
                    filed.size += other.size
            except Unusable as why:
                filed.refused.append(f"another attempt by {self.student}: {why}")
        if filed.kept and not force:
            self._date_from_first_sending(filed)
        return filed

    @property
    def _folder(self) -> Path:
        return self.course.submitted(self.assignment, self.student)

    @property
    def _aside(self) -> Path:
        return self.course.attempts(self.assignment) / self.student

    def _unpack(self, attempt: Attempt) -> Upload:
        limit = self.course.settings.submission_mb
        return unpack(attempt.entries, limit, from_exchange=self.lms is System.EXCHANGE)

    @functools.cached_property
    def _titles(self) -> list[str]:
        return [path.stem for path in self.course.source(self.assignment).glob("*.ipynb")]

    def _choose(self, attempts: list[Attempt], filed: Filed) -> tuple[Attempt, Upload]:
        first = self._unpack(attempts[0])
        if len(attempts) > 1 and not all(attempt.submitted_at for attempt in attempts):
            filed.notes.append("several attempts, and no times to tell which is the latest")
        for attempt in [] if first.has_work(self._titles) else attempts[1:]:
            if (upload := self._unpack(attempt)).has_work(self._titles):
                filed.notes.append("the latest attempt has no notebook, so an earlier one counts")
                return attempt, upload
        return attempts[0], first

    def _place(
        self, attempt: Attempt, upload: Upload, filed: Filed, force: bool, any_time: bool
    ) -> None:
        folder, receipt, new = self._folder, self.receipt, digest(upload.files)
        old, had_work = "", False
        if folder.exists():
            names = Upload({path.name: b"" for path in folder.rglob("*")})
            had_work = names.has_work(self._titles)
            old = receipt.digest if receipt and not force else digest(self._files_in(folder))
            stays = "" if new == old else self._why_it_stays(attempt, new, any_time)
            if had_work and not upload.has_work(self._titles) and new != old:
                stays = "the new attempt has no notebook, so the one collected before still counts"
            if stays and not force:
                filed.notes.append(f"{stays} (--force replaces it)")
                self._keep(attempt, upload, filed)
                return
        filed.counted = attempt if force else self._as_counted(attempt, upload, new == old)
        filed.digest = new
        filed.notes += upload.notes
        if not upload.has_notebook and not (new == old and had_work):
            scripts = ", ".join(filter(is_script, upload.files))
            only = f"no notebook, only {', '.join(list(upload.files)[:5])}"
            filed.notes.append(f"handed in as a Python file, {scripts}" if scripts else only)
        time = attempt.submitted_at
        same_time = receipt is not None and time == receipt.submitted_at
        if new != old:
            if time and same_time and self.lms is System.MOODLE:
                filed.notes.append("the files are new but their time is not; is the worksheet old?")
            self._replace(_with_time(upload.files, attempt), receipt.digest if receipt else old)
            filed.changed, filed.kept = True, filed.kept + bool(old)
        elif time and (force or not same_time):
            self._sent_again(time, filed, force)

    def _as_counted(self, attempt: Attempt, upload: Upload, same_files: bool) -> Attempt:
        """The receipt has the latest sending, but is marked late only if every sending was."""
        receipt = self.receipt
        if not (receipt and receipt.lms == self.lms and self._folder.exists()):
            return attempt
        if not same_files and work_of(upload.files) != work_of(self._files_in(self._folder)):
            return attempt
        return replace(
            attempt,
            marked_late=attempt.marked_late and receipt.marked_late,
            submitted_at=max(
                filter(None, (attempt.submitted_at, receipt.submitted_at)), default=None
            ),
            sequence=max(filter(None, (attempt.sequence, receipt.sequence)), default=None),
        )

    def _sent_again(self, time: datetime, filed: Filed, force: bool) -> None:
        first = self._time_of(self._folder)
        if first and first < time and not force and len(self._work_by_time()[first]) == 1:
            filed.notes.append(self._sent_before(first))
        elif first != time:
            write_file(self._folder / TIMESTAMP_FILE, as_timestamp(time))
            filed.changed = True

    def _date_from_first_sending(self, filed: Filed) -> None:
        """Work that was on time stays on time when it is sent again."""
        if not (time := self._time_of(self._folder)):
            return
        work = work_of(self._files_in(self._folder))
        # Two pieces of work with one time were dated from an old worksheet, which proves nothing.
        first = min((t for t, sent in self._work_by_time().items() if sent == {work}), default=time)
        if first < time:
            write_file(self._folder / TIMESTAMP_FILE, as_timestamp(first))
            filed.changed = True
            filed.notes.append(self._sent_before(first))

    def _sent_before(self, first: datetime) -> str:
        when = spell_date(first, self.course.zone)
        return (
            f"the same work was sent before, so its time stays {when} (--force takes the new one)"
        )

    def _work_by_time(self) -> dict[datetime, set[str]]:
        found = defaultdict(set)
        for folder in (self._folder, *self._aside.glob("*")):
            if time := self._time_of(folder):
                found[time].add(work_of(self._files_in(folder)))
        return found

    def _time_of(self, folder: Path) -> datetime | None:
        return time_in_folder(folder, self.course.zone)

    def _why_it_stays(self, attempt: Attempt, new: str, any_time: bool) -> str:
        older = "this download is older than what was collected before, which stays"
        receipt, time = self.receipt, self._time_of(self._folder)
        if receipt and receipt.lms == self.lms:
            time = receipt.submitted_at or time
            if attempt.sequence and receipt.sequence and attempt.sequence != receipt.sequence:
                return older if attempt.sequence < receipt.sequence else ""
        if attempt.submitted_at and time and attempt.submitted_at != time:
            return older if attempt.submitted_at < time and not any_time else ""
        seen = any(self._aside.glob(f"*-{new[:DIGEST_SHOWN]}*"))
        return older if seen and not any_time else ""

    def _files_in(self, folder: Path) -> Files:
        limit = self.course.settings.submission_mb
        files = read_submission(folder, self.course.ignore, limit).files
        return {name: files[name] for name in files.keys() - {TIMESTAMP_FILE}}

    def _replace(self, files: Files, old: str) -> None:
        """The folder is set aside as it is, with any repairs that a TA made."""
        if self._folder.exists():
            name = _label(self._time_of(self._folder), old)
            names = itertools.chain([name], (f"{name}-{count}" for count in itertools.count(2)))
            target = next(self._aside / name for name in names if not (self._aside / name).exists())
            shutil.copytree(self._folder, target, symlinks=True)
        write_folder(self._folder, files)

    def _keep(self, attempt: Attempt, upload: Upload, filed: Filed) -> None:
        target = self._aside / _label(attempt.submitted_at, digest(upload.files))
        if upload.files and not target.exists():
            write_folder(target, _with_time(upload.files, attempt))
            filed.kept += 1


def _label(time: datetime | None, files: str) -> str:
    return (f"{time:%Y-%m-%d-%H%M%S}" if time else "undated") + f"-{files[:DIGEST_SHOWN]}"


def _with_time(files: Files, attempt: Attempt) -> Files:
    if attempt.submitted_at is None:
        return files
    return {**files, TIMESTAMP_FILE: as_timestamp(attempt.submitted_at)}
