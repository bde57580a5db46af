"""Folders as plain data, and writes that are whole or not at all."""

import contextlib
import csv
import fnmatch
import functools
import hashlib
import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.assignment import Files
from gradekit.model.ipynb import read_notebook

MAX_FILES = 10_000
MAX_DEPTH = 30
MB = 1_000_000
PRIVATE = 0o600
TIMESTAMP_FILE = "timestamp.txt"
SECRET_FILE = "submission_secret.txt"  # nbgrader's exchange returns feedback by it
BOOKKEEPING = (TIMESTAMP_FILE, SECRET_FILE)  # beside a student's work, but no part of it


@dataclass
class Submission:
    files: Files = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # links and devices
    error: str = ""  # why it cannot be read


def read_source(folder: Path, ignore: Sequence[str]) -> Files:
    """The instructor's files. Their links are trusted, and followed."""
    files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _ignored(name, ignore)]
        for path in (Path(parent, name) for name in names if not _ignored(name, ignore)):
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return dict(sorted(files.items()))


def read_submission(folder: Path, ignore: Sequence[str], limit_mb: int) -> Submission:
    """A student's files. No link is followed, and sizes are checked before anything is read."""
    if folder.is_symlink():
        return Submission(error="The submission is a link. Put the student's files in its place.")
    found: dict[str, str] = {}
    skipped, size, entries = [], 0, 0
    pending = [(str(folder), "")]
    try:
        while pending:
            parent, prefix = pending.pop()
            for entry in os.scandir(parent):
                if _ignored(entry.name, ignore):
                    continue
                entries += 1
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
                elif entry.is_file(follow_symlinks=False):
                    found[prefix + entry.name] = entry.path
                    size += entry.stat().st_size
                else:
                    skipped.append(prefix + entry.name)
                if size > limit_mb * MB or entries > MAX_FILES or prefix.count("/") > MAX_DEPTH:
                    return Submission(
                        error=f"The submission is over the limit of {limit_mb} MB, {MAX_FILES} "
                        f"files or {MAX_DEPTH} levels of folders. Remove what it does not need, "
                        "or raise c.GradeKit.submission_mb."
                    )
        files = {name: Path(found[name]).read_bytes() for name in sorted(found)}
    except OSError as error:
        return Submission(error=f"{error.filename} cannot be read: {error.strerror}.")
    return Submission(files, sorted(skipped))


def digest(files: Mapping[str, bytes]) -> str:
    total = hashlib.sha256()
    for name, content in sorted(files.items()):
        total.update(os.fsencode(name) + b"\0%d\0" % len(content))
        total.update(content)
    return total.hexdigest()


def work_of(files: Mapping[str, bytes]) -> str:
    """A digest that is the same for the same work, whenever it was sent, saved or run."""
    work = {name: files[name] for name in files.keys() - BOOKKEEPING}
    for name in [name for name in work if name.endswith(".ipynb")]:
        with contextlib.suppress(GradekitError):  # an unreadable notebook is a file like any other
            cells = read_notebook(name, work[name])["cells"]
            written = [(c["cell_type"], c["source"], c.get("attachments") or {}) for c in cells]
            work[name] = json.dumps(written, sort_keys=True).encode()
    return digest(work)


def as_csv(rows: Iterable[Iterable[str]], separator: str = ",") -> str:
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def refuse_to_replace(path: Path, ours: bytes, what: str, advice: str = "") -> None:
    """Unless the file is new, or starts with the pattern `ours`, as one of our own would."""
    if path.is_file() and (old := path.read_bytes()) and not re.match(ours, old):
        raise GradekitError(
            f"{path} is not {what} that gradekit wrote, and would be lost. Give -o another name."
            f"{advice}"
        )


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step. With the mode `PRIVATE`, only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with open(draft, "xb", opener=functools.partial(os.open, mode=mode)) as file:
            file.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace a folder. The old one stays until the new one is complete."""
    draft, old = (folder.with_name(f".{folder.name}.{suffix}") for suffix in ("part", "old"))
    for leftover in (draft, old):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        for name, content in files.items():
            if "/" in name:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    if folder.exists():
        folder.rename(old)
    draft.rename(folder)
    shutil.rmtree(old, ignore_errors=True)


def _ignored(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
