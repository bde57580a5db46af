"""The term's marks as a plain CSV table."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.spreadsheet import as_text
from gradekit.store.files import write_file
from gradekit.store.term import Entry, Status, TermMark

_OURS = re.compile(rb"\W*student_id\W.*term_mark")
_WHO = ("student_id", "last_name", "first_name", "email")
_SUMS = ("term_mark", "so_far", "free_late_days_used", "dropped", "missing", "awaited")


def write_term_table(marks: Sequence[TermMark], path: Path) -> None:
    """One row a student, with every mark in per cent. Only a final mark is in `term_mark`."""
    if path.is_file() and (old := path.read_bytes()) and not _OURS.match(old):
        raise GradekitError(
            f"{path} is not a table of the term that gradekit wrote, and would be lost. To fill in "
            f"the LMS's file, use --into {path}. Otherwise give -o another name."
        )
    text = io.StringIO()
    names = [as_text(entry.assignment) for mark in marks[:1] for entry in mark.entries]
    csv.writer(text).writerows([[*_WHO, *names, *_SUMS], *map(_row, marks)])
    write_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # Excel needs the mark


def missing_work(mark: TermMark) -> str:
    return "; ".join(entry.assignment for entry in mark.entries if entry.status is Status.MISSING)


def why_awaited(mark: TermMark, apart_from: str = "") -> str:
    return "; ".join(f"{e.assignment}: {e.why}" for e in mark.awaited if e.why != apart_from)


def _row(mark: TermMark) -> list[str]:
    student, entries = mark.student, mark.entries
    who = (student.id, student.last_name, student.first_name, student.email)
    return [
        *(as_text(detail or "") for detail in who),
        *map(_cell, entries),
        _percent(mark.mark),
        _percent(mark.so_far),
        str(sum(entry.free_days for entry in entries)),
        as_text("; ".join(entry.assignment for entry in entries if entry.dropped)),
        as_text(missing_work(mark)),
        as_text(why_awaited(mark)),
    ]


def _cell(entry: Entry) -> str:
    return "excused" if entry.status is Status.EXCUSED else _percent(entry.percent)


def _percent(value: float | None) -> str:
    return "" if value is None else f"{round(value, 2):g}"
