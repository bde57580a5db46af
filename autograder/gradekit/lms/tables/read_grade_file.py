"""Tell which system a grade file or class list came from, and read it accordingly."""

import functools
import itertools
from collections.abc import Callable
from datetime import UTC, tzinfo
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.tables.grade_file import GradeFile, bad_row
from gradekit.lms.tables.table_file import Row, TextTable, readings
from gradekit.lms.vendors import (
    blackboard,
    brightspace,
    canvas,
    github,
    moodle,
    plain,
)

HEADER_WITHIN = 30  # rows from the top

_Reader = Callable[[TextTable, Row, list[Row]], GradeFile]


def read_grade_file(path: Path, zone: tzinfo = UTC) -> GradeFile:
    """`zone` is for the times in Moodle's worksheet."""
    readers: dict[Callable[[Row, list[Row]], bool], _Reader] = {
        moodle.fits: functools.partial(moodle.read_grades, zone=zone),
        brightspace.fits: brightspace.read_grades,
        blackboard.fits: blackboard.read_grades,
        canvas.fits: canvas.read_grades,
        github.fits: github.read_grades,
    }
    candidates = []
    for table in readings(path):
        top = list(itertools.islice((row for row in table.rows() if not row.blank), HEADER_WITHIN))
        for position, header in enumerate(top):
            for fits, reader in readers.items():
                if len(header.cells) > 1 and fits(header, top[position + 1 :]):
                    candidates.append(((1, plain.likeness(header)), reader, table, header))
            if likeness := plain.likeness(header):
                candidates.append(((0, likeness), plain.read_grades, table, header))
    if not candidates:
        raise GradekitError(
            f"{path} has no header row that names a column of students. Give the LMS's grade "
            "file, or add a header such as: id,first_name,last_name,email"
        )
    _, read, table, header = max(candidates, key=lambda candidate: candidate[0])
    rows = _rows_below(table, header)
    file: GradeFile | None = read(table, header, rows) if rows else None
    if not file or not file.people:
        raise GradekitError(f"{path} has a header but no students. Download or save it again.")
    return file


def _rows_below(table: TextTable, header: Row) -> list[Row]:
    rows = []
    for row in table.rows():
        if row.line <= header.line or row.blank or row.cells == header.cells:
            continue
        if row.raw.lstrip().startswith("# ") or (row.raw.startswith("#") and len(row.cells) == 1):
            continue
        if any(map(str.strip, row.cells[len(header.cells) :])):
            cause = f"it has {len(row.cells)} cells, but the header has {len(header.cells)}"
            raise bad_row(table, row, cause, f"Put quotes around any cell with {table.separator!r}")
        if row.raw.count('"') % 2 and any("\n" in cell or "\r" in cell for cell in row.cells):
            raise bad_row(table, row, "a quotation mark is never closed", "Close or remove it")
        rows.append(row)
    return rows
