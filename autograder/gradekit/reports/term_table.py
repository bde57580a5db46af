"""The term's marks as a plain table."""

from collections.abc import Sequence
from pathlib import Path

from gradekit.model.spreadsheet import as_text
from gradekit.reports.table import figure, who_is, write_rows
from gradekit.store.term import Status, TermMark

_SUMS = ("term_mark", "so_far", "free_late_days_used", "dropped", "missing", "awaited")


def write_term_table(marks: Sequence[TermMark], path: Path) -> None:
    """One row a student, with every mark in per cent. Only a final mark is in `term_mark`."""
    assignments = [entry.assignment for mark in marks[:1] for entry in mark.entries]
    write_rows(path, "a table of the term", assignments, _SUMS, map(_row, marks))


def missing_work(mark: TermMark) -> str:
    return "; ".join(entry.assignment for entry in mark.entries if entry.status is Status.MISSING)


def why_awaited(mark: TermMark, apart_from: str = "") -> str:
    return "; ".join(f"{e.assignment}: {e.why}" for e in mark.awaited if e.why != apart_from)


def _row(mark: TermMark) -> list[str]:
    entries = mark.entries
    return [
        *who_is(mark.student),
        *("excused" if e.status is Status.EXCUSED else figure(e.percent, 2) for e in entries),
        figure(mark.mark, 2),
        figure(mark.so_far, 2),
        str(sum(entry.free_days for entry in entries)),
        as_text("; ".join(entry.assignment for entry in entries if entry.dropped)),
        as_text(missing_work(mark)),
        as_text(why_awaited(mark)),
    ]
