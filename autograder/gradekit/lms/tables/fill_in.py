"""Write marks into one column of an LMS's grade file, and leave the rest of it as it was."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import Person
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import Activity, GradeFile, read_number
from gradekit.lms.tables.mark_column import choices, choose_column, decimal_mark
from gradekit.lms.tables.table_file import Row
from gradekit.model.spreadsheet import as_text
from gradekit.store.files import write_file

_EXCUSED = re.compile(r"ex|excused|exempt(ed)?|n/a", re.IGNORECASE)
# Moodle takes 0 to equal a grade that was saved blank, and skips it. It rounds this to 0.
_ALMOST_ZERO = "0.000001"
_NO_MARK_YET = re.compile(r"-?$|needs |in progress", re.IGNORECASE)


@dataclass
class ExportReport:
    lms: System
    column: str
    maximum: float | None  # None if the file does not say, and so marks are not scaled
    filled: int = 0
    already_there: int = 0  # of those filled, how many the file already held
    nothing: list[str] = field(default_factory=list)  # submitted nothing
    held: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    no_row: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class ColumnFiller:
    """Fills the column that is called `typed`, or else the one whose title is most like `title`."""

    def __init__(
        self,
        file: GradeFile,
        title: str,
        points: float,
        other_titles: Collection[str],
        typed: str | None,
        out_of: float | None,
    ) -> None:
        self._file, self._title = file, title
        self._column, self._sure = choose_column(file, title, other_titles, typed)
        self.report = ExportReport(file.lms, self._column.title, self._maximum(out_of))
        self._scale = (self.report.maximum or points) / points
        self._decimal_mark = decimal_mark(file)
        self._changes: dict[int, dict[int, str]] = defaultdict(dict)

    def refusal(self, row: Row) -> str:
        """Why the LMS's cell must stay as it is, whatever the mark."""
        if _EXCUSED.fullmatch(cell := row[self._column.index]):
            return f"excused or not assigned ({cell})"
        if self._file.activity.get(row.line, Activity()).locked:
            return "the grade is locked in the LMS"
        return ""

    def fill(self, row: Row, person: Person, mark: float) -> None:
        report, old = self.report, row[self._column.index]
        value = round(mark * self._scale, 2)
        if self._file.capped and report.maximum and not 0 <= value <= report.maximum:
            report.notes.append(
                f"{person}: {value:g} is outside what {report.lms} takes, so is capped"
            )
            value = min(max(value, 0), report.maximum)
        report.filled += 1
        if read_number(old) == value:
            report.already_there += 1
            return
        touched = self._file.activity.get(row.line, Activity()).touched
        new = _ALMOST_ZERO if touched and not (value or old) else f"{value:.2f}"
        new = new.replace(".", self._decimal_mark)
        self._changes[row.line][self._column.index] = new
        if not _NO_MARK_YET.match(old):
            report.replaced.append(f"{person}: {old} becomes {new}")

    def write(self, target: Path) -> ExportReport:
        file = self._file
        if target.exists() and target.samefile(file.table.path):
            raise GradekitError(f"{target} is the LMS's file, which is kept. Give -o another name.")
        if self.report.replaced and not self._sure:
            raise GradekitError(
                f"{file.table.path}: {self._column.title!r} already holds other marks, and its "
                f"title does not say that it is {self._title}. {choices(file)}"
            )
        for row in file.table.rows():
            for index in file.text_columns if row.line > file.header.line else ():
                if as_text(row[index]) != row[index]:
                    self._changes[row.line][index] = as_text(row[index])
        write_file(target, file.table.rewritten(self._changes))
        if self.report.filled > self.report.already_there:
            self.report.notes += file.upload_advice
        return self.report

    def _maximum(self, out_of: float | None) -> float | None:
        column = self._column
        maximum = read_number(column.maximum) if out_of is None else out_of
        if (column.maximum or out_of is not None) and not 0 < (maximum or 0) < 1e9:
            raise GradekitError(
                f"{self._file.table.path}: marks cannot be scaled to {column.title!r} out of "
                f"{column.maximum if out_of is None else out_of}. Give its maximum with --out-of."
            )
        return maximum
