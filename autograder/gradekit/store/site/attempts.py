"""A student's attempts at one assignment, as folders in .gradekit/attempts/ASSIGNMENT/STUDENT/.

    site-0001/receipt.json    when it arrived, and the name, size and SHA-256 of the upload
              files/          what goes into submitted/, with timestamp.txt
              upload          the upload itself, unless it is the one file in files/
              feedback.json   what the visible tests said, with result.json and graded/
              score.json      its marks on all tests, if the assignment's terms need them

These folders are also the queue: an attempt with no feedback is still to be graded. Taking an
attempt writes nothing to the gradebook, so it never waits for a command that is writing there.
"""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from gradekit.model.assignment import Files
from gradekit.model.result import Result
from gradekit.store.course import Course
from gradekit.store.files import TIMESTAMP_FILE, work_of, write_file, write_folder
from gradekit.store.results.stored_result import dump_result, load_result
from gradekit.store.totals.timestamps import as_timestamp

_PREFIX = "site-"


@dataclass(frozen=True)
class Upload:
    filename: str
    content: bytes
    files: Files  # the notebook, or what the zip holds


@dataclass
class Feedback:
    """What a student may know of an attempt before marks are published."""

    edition: str = ""  # of the source that it was graded against
    error: str = ""  # why the file could not be read
    our_fault: bool = False
    tests: list[dict[str, Any]] = field(default_factory=list)  # the visible ones
    unanswered: list[str] = field(default_factory=list)  # titles of questions
    repairs: list[str] = field(default_factory=list)
    missing_libraries: list[str] = field(default_factory=list)


@dataclass
class Score:
    """An attempt's automatic marks, hidden tests included."""

    edition: str
    total: float | None  # None if it could not be graded
    points: float = 0.0
    questions: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Attempt:
    folder: Path
    number: int
    received: datetime  # UTC
    filename: str
    size: int
    sha256: str
    work: str  # a digest that is the same for the same work, however it was saved or zipped
    stored: int  # bytes

    @property
    def sender(self) -> str:
        return self.folder.parent.name

    @property
    def files_folder(self) -> Path:
        return self.folder / "files"

    @property
    def upload_path(self) -> Path:
        whole = self.folder / "upload"
        return whole if whole.exists() else self.files_folder / self.filename

    def feedback(self) -> Feedback | None:
        fields = _read_json(self.folder / "feedback.json")
        return Feedback(**fields) if fields else None

    def score(self) -> Score | None:
        fields = _read_json(self.folder / "score.json")
        return Score(**fields) if fields else None

    def needs_score(self, edition: str) -> bool:
        score = self.score()
        return score is None or score.edition != edition

    def graded(self) -> tuple[Result, Files] | None:
        """The result of the visible tests, and the executed notebooks, if they were kept."""
        if not self.has_graded_copy:
            return None
        notebooks = {path.name: path.read_bytes() for path in (self.folder / "graded").iterdir()}
        return load_result((self.folder / "result.json").read_text()), notebooks

    @property
    def has_graded_copy(self) -> bool:
        return (self.folder / "graded").is_dir()

    @property
    def is_slow(self) -> bool:
        return (self.folder / "slow").exists()

    @property
    def is_unreadable(self) -> bool:
        feedback = self.feedback()
        return bool(feedback and feedback.error)

    def mark_slow(self) -> None:
        (self.folder / "slow").touch()

    def save_graded(self, result: Result, notebooks: Files) -> None:
        write_file(self.folder / "result.json", dump_result(result).encode())
        write_folder(self.folder / "graded", notebooks)

    def drop_graded(self) -> None:
        shutil.rmtree(self.folder / "graded", ignore_errors=True)

    def save_feedback(self, feedback: Feedback) -> None:
        write_file(self.folder / "feedback.json", json.dumps(vars(feedback)).encode())

    def save_score(self, score: Score) -> None:
        write_file(self.folder / "score.json", json.dumps(vars(score)).encode())


class Attempts:
    def __init__(self, course: Course, assignment: str, student: str) -> None:
        self.course, self.assignment, self.student = course, assignment, student
        self.folder = course.attempts(assignment) / student
        self.submitted = course.submitted(assignment, student)

    def all(self) -> list[Attempt]:
        """Oldest first."""
        return [_read_attempt(folder) for folder in sorted(self.folder.glob(f"{_PREFIX}[0-9]*"))]

    def numbered(self, number: int) -> Attempt | None:
        folder = self._attempt_folder(number)
        return _read_attempt(folder) if 0 < number < 10_000 and folder.is_dir() else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The server, its grader and commands take turns to change a student's attempts."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield

    def add(self, upload: Upload, received: datetime, number: int) -> Attempt:
        """When this returns, the attempt is on the disk."""
        stamped = upload.files | {TIMESTAMP_FILE: as_timestamp(received)}
        files = {f"files/{name}": content for name, content in stamped.items()}
        if upload.files != {upload.filename: upload.content}:
            files["upload"] = upload.content
        receipt = {
            "received": received.isoformat(),
            "filename": upload.filename,
            "size": len(upload.content),
            "sha256": hashlib.sha256(upload.content).hexdigest(),
            "work": work_of(upload.files),
            "stored": sum(map(len, files.values())),
        }
        draft = self.folder / ".arriving"
        write_folder(draft, files | {"receipt.json": json.dumps(receipt).encode()})
        for path in (*draft.rglob("*"), draft):
            _flush(path)
        is_first = not self.all()
        folder = draft.rename(self._attempt_folder(number))
        for parent in folder.parents[: 4 if is_first else 1]:  # a first attempt may have made them
            _flush(parent)
        return _read_attempt(folder)

    def noted(self, what: str) -> int | None:
        """The attempt that was last `placed` in submitted/, or that staff `pinned`."""
        number: int | None = _read_json(self.folder / f"{what}.json")
        return number

    def note(self, what: str, number: int | None) -> None:
        if number != self.noted(what):
            write_file(self.folder / f"{what}.json", json.dumps(number).encode())

    def _attempt_folder(self, number: int) -> Path:
        return self.folder / f"{_PREFIX}{number:04}"


class TeamAttempts:
    """The attempts of those who hand in together: one student, or a group.

    Each attempt stays in its sender's folder, so that groups can be changed at any time.
    """

    def __init__(self, course: Course, assignment: str, team: Iterable[str]) -> None:
        self.course = course
        self.members = {student: Attempts(course, assignment, student) for student in sorted(team)}

    def all(self) -> list[Attempt]:
        """Oldest first."""
        made = (attempt for attempts in self.members.values() for attempt in attempts.all())
        return sorted(made, key=lambda attempt: (attempt.received, attempt.number))

    def find(self, sender: str, number: int) -> Attempt | None:
        return self.members[sender].numbered(number) if sender in self.members else None

    def noted(self, what: str) -> list[Attempt]:
        found = (own.numbered(own.noted(what) or 0) for own in self.members.values())
        return list(filter(None, found))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as locks:
            for attempts in self.members.values():  # in one order, so no two wait for each other
                locks.enter_context(attempts.locked())
            yield

    def add(self, sender: str, upload: Upload, received: datetime) -> Attempt:
        """Call it while locked."""
        number = max((attempt.number for attempt in self.all()), default=0) + 1
        made = self.members[sender].add(upload, received, number)
        self.pin(None)
        return made

    def pin(self, chosen: Attempt | None) -> None:
        for student, attempts in self.members.items():
            attempts.note("pinned", chosen.number if chosen and chosen.sender == student else None)


def attempts_of_class(course: Course, assignment: str) -> list[Attempts]:
    """For each student who has handed in on the site."""
    folders = course.attempts(assignment).glob(f"*/{_PREFIX}[0-9]*")
    return [Attempts(course, assignment, name) for name in sorted({f.parent.name for f in folders})]


def _read_attempt(folder: Path) -> Attempt:
    receipt = json.loads((folder / "receipt.json").read_bytes())
    receipt["received"] = datetime.fromisoformat(receipt["received"])
    return Attempt(folder, int(folder.name.removeprefix(_PREFIX)), **receipt)


def _read_json(path: Path) -> Any:
    """None if it is missing, or was cut short by a power failure: it can be worked out again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
