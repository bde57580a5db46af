"""Turn what a student handed in into the files of a submission, within limits."""

import io
import zipfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from gradekit.lms.identity.people import fold
from gradekit.lms.intake.download import PATH_BYTES, READ_ERRORS, Entry, leaves_folder, zip_entries
from gradekit.model.assignment import Files
from gradekit.store.files import BOOKKEEPING, MAX_DEPTH, MAX_FILES, MB, SECRET_FILE, TIMESTAMP_FILE

MAX_NESTING = 3
NAME_BYTES = 240


class Unusable(Exception):
    """The attempt cannot be taken whole, so none of it is."""


def is_notebook(name: str) -> bool:
    return name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt"))  # browsers add these


def is_script(name: str) -> bool:
    return name.lower().endswith((".py", ".py.txt"))


def may_be_work(name: str) -> bool:
    return is_notebook(name) or is_script(name) or name.lower().endswith(".zip")


@dataclass
class Upload:
    files: Files = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    size: int = 0  # of all that was read, zips included

    @property
    def has_notebook(self) -> bool:
        return any(map(is_notebook, self.files))

    def has_work(self, titles: Collection[str]) -> bool:
        """A notebook, or a Python file that is named after one of the assignment's."""
        scripts = (name for name in self.files if is_script(name))
        return self.has_notebook or any(fold(t) in fold(name) for name in scripts for t in titles)


def unpack(entries: list[Entry], limit_mb: int, *, from_exchange: bool = False) -> Upload:
    upload = Upload()
    files = _Reader(upload, limit_mb).read(entries, depth=0)
    secret = files.pop(SECRET_FILE, None) if from_exchange else None
    if from_exchange:
        files.pop(TIMESTAMP_FILE, None)  # the exchange's name for the attempt gives it
    upload.files = _merged(_flattened(files).items(), upload.notes, BOOKKEEPING)
    if secret is not None:
        upload.files[SECRET_FILE] = secret
    return upload


class _Reader:
    def __init__(self, upload: Upload, limit_mb: int) -> None:
        self._upload, self._limit_mb, self._count = upload, limit_mb, 0

    def read(self, entries: Iterable[Entry], depth: int) -> Files:
        wanted = [entry for entry in entries if not entry.is_clutter and self._allowed(entry)]
        self._upload.size += sum(entry.size for entry in wanted)
        self._count += len(wanted)
        if self._upload.size > self._limit_mb * MB or self._count > MAX_FILES:
            raise Unusable(
                f"it unpacks to more than {self._limit_mb} MB (c.GradeKit.submission_mb) or "
                f"{MAX_FILES:,} files"
            )
        plain, unzipped = [], []
        for entry in wanted:
            try:
                content = entry.read()
            except READ_ERRORS as error:
                raise Unusable(f"{entry.origin} is damaged ({error}); download it again") from error
            if inner := self._unzip(entry, content, depth):
                unzipped.append((PurePosixPath(entry.name), inner))
            else:
                plain.append((entry.name, content))
        for path, inner in unzipped:
            # Each zip stays whole: in its own folder if its files would replace others.
            taken = {fold(name) for name, _ in plain}
            clash = any(fold(str(path.parent / name)) in taken for name in inner)
            folder = path.parent / (path.stem.strip(".") or "zip") if clash else path.parent
            plain += [(str(folder / name), content) for name, content in inner.items()]
        return _merged(plain, self._upload.notes)

    def _unzip(self, entry: Entry, content: bytes, depth: int) -> Files:
        """A zip with no notebook in it may be data that the notebook opens, so it stays a zip."""
        if not entry.name.lower().endswith(".zip"):
            return {}
        # Count the entries' signatures first, as listing millions would fill the memory.
        if depth >= MAX_NESTING or content.count(b"PK\x01\x02") > 10 * MAX_FILES:
            self._upload.notes.append(f"{entry.name} is nested too deeply or too full to open")
            return {}
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
        except READ_ERRORS:
            self._upload.notes.append(f"{entry.name} is damaged or is not a zip")
            return {}
        inside = [e for e in zip_entries(archive, f"{entry.origin}/") if not e.is_clutter]
        if not any(is_notebook(e.name) or e.name.lower().endswith(".zip") for e in inside):
            return {}
        files = self.read(inside, depth + 1)
        return _flattened(files) if any(map(is_notebook, files)) else {}

    def _allowed(self, entry: Entry) -> bool:
        why = entry.refused
        if leaves_folder(entry.name) or entry.name in ("", "."):  # once the LMS's prefix is gone
            why = why or "its path leaves the folder"
        if entry.name.count("/") >= MAX_DEPTH or len(entry.name.encode()) > PATH_BYTES:
            why = why or "its path is too long"
        if why:
            self._upload.refused.append(f"{entry.origin}: {why}")
        return not why


def _flattened(files: Files) -> Files:
    """Without the folders that are around everything."""
    while len({name.partition("/")[0] for name in files}) == 1 and all("/" in n for n in files):
        files = {name.partition("/")[2]: content for name, content in files.items()}
    return files


def _merged(
    files: Iterable[tuple[str, bytes]], notes: list[str], reserved: tuple[str, ...] = ()
) -> Files:
    """Give each file a name that any file system can hold beside the others."""
    merged: Files = {}
    taken: dict[str, str | None] = dict.fromkeys(reserved)  # folded path -> a folder's spelling
    tried: dict[str, int] = {}
    for name, content in files:
        path, parts = "", [part for part in name.split("/") if part not in ("", ".")]
        for remaining, part in zip(range(len(parts) - 1, -1, -1), parts, strict=True):
            part = part.encode()[-NAME_BYTES:].decode(errors="ignore")
            wish = fold(path + part)
            if remaining and (folder := taken.get(wish)):
                path = folder
                continue
            stem, dot, suffix = part.partition(".")
            while fold(path + part) in taken:
                tried[wish] = tried.get(wish, 1) + 1
                part = f"{stem} ({tried[wish]}){dot}{suffix}"
            if wish in reserved:
                notes.append(f"the student's own {wish} is not trusted, and is kept as {part}")
            taken[fold(path + part)] = f"{path}{part}/" if remaining else None
            if remaining:
                taken[wish] = f"{path}{part}/" if wish not in reserved else None
            path += part + "/" * bool(remaining)
        merged[path] = content
    return merged
