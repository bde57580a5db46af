"""The nbgrader exchange, where each attempt is a folder: STUDENT+ASSIGNMENT+TIME[+RANDOM]."""

import contextlib
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import Person
from gradekit.lms.intake.download import LINK, Attempt, Download, Entry, folder_entries
from gradekit.lms.system import System
from gradekit.model.person_keys import Key
from gradekit.store.course import Course
from gradekit.store.files import TIMESTAMP_FILE
from gradekit.store.totals.timestamps import submitted_at


def find_inbound(course: Course, path: Path | None) -> Path | None:
    """The folder of attempts: the course's own, or the one at or under a path, if there is one."""
    course_id = course.directories.course_id
    if path is not None:
        places = (path / course_id / "inbound", path / "inbound", path)
        named = (place for place in places if place.is_dir())
        return next((place for place in named if any(place.glob("*+*+????-??-??*"))), None)
    inbound: Path = course.exchange / course_id / "inbound"
    if not course_id or not inbound.is_dir():
        raise GradekitError(
            f"There is no nbgrader exchange for this course at {inbound}. Give the LMS's zip or a "
            "folder to collect from, or set c.Exchange.root and c.CourseDirectory.course_id."
        )
    return inbound


def read_download(course: Course, assignment: str, inbound: Path) -> Download:
    download = Download(System.EXCHANGE, [])
    for folder in sorted(inbound.iterdir()):
        student, found, rest = folder.name.rpartition(f"+{assignment}+")
        if not found:
            continue
        time = None
        with contextlib.suppress(ValueError):
            time = submitted_at({TIMESTAMP_FILE: rest.partition("+")[0].encode()}, course.zone)
        if folder.is_symlink() or not (student.isprintable() and student and time):
            why = LINK if folder.is_symlink() else "its name gives no student and time"
            download.strays.append(Entry(folder.name, folder.name, 0, bytes, why))
            continue
        entries = [e.named(e.below_top) for e in folder_entries(folder, f"{folder.name}/")]
        download.attempts.append(Attempt(Person("", {Key.ID: student}), entries, time))
        with contextlib.suppress(KeyError, NotImplementedError):  # no such account, or Windows
            owner = folder.owner()
            if owner != student and course.config.ExchangeCollect.get("check_owner", True):
                download.notes.append(f"{student}: handed in from the account {owner}")
    return download
