"""A zip or a folder as a list of files, none of which is read until it is wanted."""

import contextlib
import functools
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import Person
from gradekit.lms.system import System
from gradekit.model.times import UnclearTime, read_time
from gradekit.store.files import MAX_DEPTH, MB

MAX_ENTRIES = 200_000
MAX_GB = 20
PATH_BYTES = 900
LINK = "it is a link or a device"
READ_ERRORS = (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error)

_CLUTTER = re.compile(
    r"(^|/)(__MACOSX|\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|\.ipynb_checkpoints|__pycache__"
    r"|\.virtual_documents|\.git|\.venv)(/|$)"
)


@dataclass(frozen=True, slots=True)
class Entry:
    origin: str  # its full name in the download, for messages
    name: str  # what is left of that, with forward slashes
    size: int
    read: Callable[[], bytes]
    refused: str = ""  # why it must not be read

    @property
    def top(self) -> str:
        return self.name.partition("/")[0]

    @property
    def below_top(self) -> str:
        return self.name.partition("/")[2]

    @property
    def is_clutter(self) -> bool:
        return bool(_CLUTTER.search(self.name))

    def named(self, name: str) -> "Entry":
        return replace(self, name=_tidy(name))


@dataclass
class Attempt:
    """What one person handed in at one time."""

    person: Person
    entries: list[Entry] = field(default_factory=list)
    submitted_at: datetime | None = None  # UTC
    sequence: int | None = None
    marked_late: bool = False
    reply_prefix: str = ""
    group_name: str = ""  # a name on the files that may be a group's
    clone: Path | None = None  # the Git repository that they lie in


@dataclass
class Download:
    lms: System
    attempts: list[Attempt]
    strays: list[Entry] = field(default_factory=list)  # which name nobody
    notes: list[str] = field(default_factory=list)
    # Those whose members the download gives, each with its name, if it has one.
    groups: list[tuple[str, list[Person]]] = field(default_factory=list)


def time_or_note(text: str, zone: tzinfo, person: Person, notes: list[str]) -> datetime | None:
    """A time that the LMS printed. One that is unclear is never guessed."""
    try:
        return read_time(text, zone) if re.search(r"\d", text) else None
    except UnclearTime as error:
        notes.append(f"{person}: a time from the LMS is left out. {error}")
        return None


@contextlib.contextmanager
def open_entries(path: Path) -> Iterator[list[Entry]]:
    if path.is_dir():
        yield _within_limits(path, folder_entries(path))
        return
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except READ_ERRORS as error:
            raise GradekitError(
                f"{path} is not a zip, or is cut short ({error}). Download it again, or give a "
                "folder with a subfolder for each student."
            ) from error
        yield _within_limits(path, zip_entries(archive))


def zip_entries(archive: zipfile.ZipFile, prefix: str = "") -> Iterator[Entry]:
    for info in archive.infolist():
        origin = info.filename[: PATH_BYTES + 1]  # still too long, but quick to search
        if not info.flag_bits & 0x800:  # macOS and some servers write UTF-8 without saying so
            with contextlib.suppress(UnicodeError):
                origin = origin.encode("cp437").decode()
        if not origin.endswith(("/", "\\")):
            name = _tidy(origin.replace("\\", "/"))
            read = functools.partial(_read_member, archive, info)
            yield Entry(prefix + origin, name, info.file_size, read, _refusal(origin, info))


def folder_entries(folder: Path, prefix: str = "") -> Iterator[Entry]:
    """No link is followed."""
    try:
        with os.scandir(folder) as listing:
            found = sorted(listing, key=lambda item: item.name)
    except OSError as error:
        yield Entry(prefix, prefix, 0, bytes, f"it cannot be read ({error.strerror})")
        return
    for item in found:
        name, path = prefix + item.name, Path(item.path)
        if item.is_file(follow_symlinks=False):
            size = item.stat(follow_symlinks=False).st_size
            yield Entry(name, _tidy(name), size, functools.partial(_read_file, path, size))
        elif not item.is_dir(follow_symlinks=False):
            yield Entry(name, _tidy(name), 0, bytes, LINK)
        elif _CLUTTER.search(name) or name.count("/") > MAX_DEPTH:
            yield Entry(name, _tidy(name), 0, bytes, "its folders are nested too deeply")
        else:
            yield from folder_entries(path, f"{name}/")


def unwrapped(entries: list[Entry]) -> list[Entry] | None:
    """What is inside, if everything is inside one folder."""
    if len({entry.top for entry in entries}) == 1 and all(entry.below_top for entry in entries):
        return [entry.named(entry.below_top) for entry in entries]
    return None


def _tidy(name: str) -> str:
    printable = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name))
    return "/".join(part for part in printable.split("/") if part not in ("", "."))


def leaves_folder(name: str) -> bool:
    return bool(re.search(r"^[/\\]|(^|[/\\])([A-Za-z]:|\.\.)([/\\]|$)", name))


def _refusal(name: str, info: zipfile.ZipInfo) -> str:
    if leaves_folder(name):
        return "its path leaves the folder"
    if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFIFO):
        return LINK  # a pipe is what `zip` records for data that was piped to it
    if len(info.filename) > PATH_BYTES:
        return "its path is too long"
    if info.flag_bits & 1:
        return "it needs a password"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "it is not compressed the usual way; unzip it by hand"  # others expand without bound
    return ""


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    with archive.open(info) as member:
        return member.read(info.file_size + 1)  # with no size, it would inflate all it is given


def _read_file(path: Path, size: int) -> bytes:
    """A student can still change a file in the exchange, after we have listed it."""
    flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, usual: os.open(name, usual | flags)) as file:
        return file.read(size) or b""


def _within_limits(path: Path, entries: Iterator[Entry]) -> list[Entry]:
    found, size = [], 0
    for entry in entries:
        found.append(entry)
        if len(found) > MAX_ENTRIES or (size := size + entry.size) > MAX_GB * 1000 * MB:
            raise GradekitError(
                f"{path} holds more than {MAX_ENTRIES:,} files or {MAX_GB} GB, counting up to "
                f"{entry.origin}. Nothing was collected. Remove what is not needed, or split it."
            )
    return found
