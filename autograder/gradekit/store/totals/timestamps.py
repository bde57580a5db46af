"""When a submission was made. As in nbgrader, a time in timestamp.txt with no zone is UTC."""

import contextlib
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from gradekit.model.times import MAX_LENGTH, read_time
from gradekit.store.files import TIMESTAMP_FILE


def as_timestamp(time: datetime) -> bytes:
    return f"{time:%Y-%m-%d %H:%M:%S.%f} UTC".encode()


def submitted_at(files: Mapping[str, bytes], home: tzinfo = UTC) -> datetime | None:
    """Raises ValueError if the file holds no clear time. `home` is the course's zone."""
    written = files.get(TIMESTAMP_FILE, b"")[:MAX_LENGTH].decode("utf-8-sig").strip()
    return read_time(written, UTC, home) if written else None


def time_in_folder(folder: Path, home: tzinfo = UTC) -> datetime | None:
    """When the submission in a folder was made, if it says so clearly."""
    path = folder / TIMESTAMP_FILE
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return submitted_at({TIMESTAMP_FILE: file.read(MAX_LENGTH)}, home)
    return None
