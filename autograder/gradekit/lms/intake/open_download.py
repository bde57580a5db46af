"""Tell which system a download came from, and read it accordingly."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.groups import Groups
from gradekit.lms.intake.download import READ_ERRORS, Download, Entry, open_entries, unwrapped
from gradekit.lms.intake.upload import is_notebook
from gradekit.lms.system import System
from gradekit.lms.vendors import (
    blackboard,
    brightspace,
    canvas,
    exchange,
    github,
    gradescope,
    moodle,
    plain,
)
from gradekit.model.person_keys import Key
from gradekit.store.course import Course
from gradekit.store.files import MB

WRAPPED_MB = 200


@contextlib.contextmanager
def open_download(
    course: Course, assignment: str, path: Path | None, directory: Directory, groups: Groups
) -> Iterator[Download]:
    """With no path, the course's nbgrader exchange. Who is known settles how names are read."""
    if inbound := exchange.find_inbound(course, path):
        yield exchange.read_download(course, assignment, inbound)
        return
    assert path is not None
    expected = {file.name for file in course.source(assignment).iterdir()}
    with contextlib.ExitStack() as stack:
        everything = stack.enter_context(open_entries(path))
        entries = _without_clutter(everything)
        download = _from_lms(course, entries, expected, directory)
        if not download and len(entries) == 1 and entries[0].name.lower().endswith(".zip"):
            download = _from_lms(course, _inside(entries[0], stack), expected, directory)
        download = download or _from_github(path, everything, assignment, directory, groups)
        yield download or plain.read_download(entries, assignment, expected)


def _from_lms(
    course: Course, entries: list[Entry] | None, expected: set[str], directory: Directory
) -> Download | None:
    """The LMS that explains most of the files. No file's name alone can sway the choice."""

    def name_of(canvas_id: str) -> str | None:
        return directory.names.get(directory.holder(Key.CANVAS, canvas_id) or "")

    while entries:
        downloads = (
            blackboard.read_download(entries, course.zone),
            moodle.read_download(entries),
            brightspace.read_download(entries, course.zone),
            canvas.read_download(entries, expected, name_of),
        )
        best = min(downloads, key=lambda download: len(download.strays))
        if not best.attempts:
            best = gradescope.read_download(entries)
        odd, everything = ({entry.top for entry in group} for group in (best.strays, entries))
        # Canvas's names are the least distinctive, so they must be most of what is there.
        if best.attempts and (best.lms is not System.CANVAS or 3 * len(odd) <= 2 * len(everything)):
            return best
        entries = unwrapped(entries)
    return None


def _from_github(
    path: Path, entries: list[Entry], assignment: str, directory: Directory, groups: Groups
) -> Download | None:
    def is_known(name: str) -> bool:
        return bool(directory.holder(Key.GITHUB, name) or groups.find(name))

    folder = path.resolve()
    entries = [entry for entry in entries if not entry.is_clutter or "/.git" in entry.name]
    while (inner := unwrapped(entries)) and any(e.below_top and e.top[0] != "." for e in inner):
        if any(e.top == ".git" or (is_notebook(e.name) and not e.below_top) for e in inner):
            break  # it is the only student's clone
        folder, entries = folder / entries[0].top, inner
    download = github.read_download(entries, folder.name.removesuffix(".zip"), assignment, is_known)
    for attempt in download.attempts if download and path.is_dir() else ():
        attempt.clone = folder / attempt.person.name
    return download


def _without_clutter(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.is_clutter]


def _inside(entry: Entry, stack: contextlib.ExitStack) -> list[Entry]:
    """The LMS's zip may have been zipped again, or be alone in a folder."""
    with contextlib.suppress(GradekitError, *READ_ERRORS):
        if not entry.refused and entry.size < WRAPPED_MB * MB:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "download.zip")
            copy.write_bytes(entry.read())
            return _without_clutter(stack.enter_context(open_entries(copy)))
    return []
