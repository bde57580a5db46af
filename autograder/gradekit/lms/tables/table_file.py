"""A CSV, tab-separated or Excel file as rows of text, which can be written back byte for byte."""

import contextlib
import csv
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from gradekit.errors import GradekitError
from gradekit.store.files import MB, as_csv

MAX_MB = 20
MAX_ROWS = 50_000
MAX_CELLS = 3_000_000
SEPARATORS = ",;\t|"
BOM = "\ufeff"


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]
    raw: str

    def __getitem__(self, column: int | None) -> str:
        inside = column is not None and column < len(self.cells)
        return self.cells[column or 0].strip() if inside else ""

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.cells))


@dataclass(frozen=True)
class TextTable:
    path: Path
    text: str  # with any byte-order mark
    encoding: str
    separator: str

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(MAX_MB * MB)  # Moodle puts whole essays in a cell
        lines, copy = itertools.tee(io.StringIO(self.text.removeprefix(BOM), newline=""))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        done = total = 0
        for count, cells in enumerate(reader):
            if count > MAX_ROWS or (total := total + len(cells)) > MAX_CELLS:
                raise _too_large(self.path)
            yield Row(done + 1, cells, "".join(itertools.islice(copy, reader.line_num - done)))
            done = reader.line_num

    def rewritten(self, changes: Mapping[int, Mapping[int, str]]) -> bytes:
        """The file with some cells replaced, given by line and then by column."""
        rows = (self._edit(row, changes.get(row.line, {})) for row in self.rows())
        return (BOM * self.text.startswith(BOM) + "".join(rows)).encode(self.encoding)

    def _edit(self, row: Row, changes: Mapping[int, str]) -> str:
        if not changes:
            return row.raw
        body, separator = row.raw.rstrip("\r\n"), re.escape(self.separator)
        field = rf'((?: *"(?:[^"]|"")*+")?[^{separator}]*){separator}'
        fields = re.findall(field, body + self.separator)
        all_quoted = all(old.startswith('"') for old in fields if old)
        fields += [""] * (max(changes) + 1 - len(fields))
        for column, new in changes.items():
            quote = all_quoted or re.search(rf'["\r\n{separator}]', fields[column] + new)
            fields[column] = '"' + new.replace('"', '""') + '"' if quote else new
        return self.separator.join(fields) + row.raw[len(body) :]


def readings(path: Path) -> list[TextTable]:
    """The ways to read a file: one for each separator, or for each sheet of a workbook."""
    if path.stat().st_size > MAX_MB * MB:
        raise _too_large(path)
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return [TextTable(path, BOM + text, "utf_8", ",") for text in _workbook(path, content)]
    if not content.strip():
        raise GradekitError(f"{path} is empty. Download or save it again.")
    found = UnicodeDammit(content, user_encodings=[json.detect_encoding(content), "cp1252"])
    encoding, marked = str(found.original_encoding), len(found.markup) < len(content)
    garbled = found.contains_replacement_characters or (marked and "utf" not in encoding)
    if garbled or content.startswith((b"\xd0\xcf\x11\xe0", b"%PDF")):
        raise GradekitError(f"{path} is damaged or is not a text table. Save it as .xlsx or CSV.")
    return [
        TextTable(path, BOM * marked + str(found.unicode_markup), encoding, s) for s in SEPARATORS
    ]


def _workbook(path: Path, content: bytes) -> list[str]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > 5 * MAX_MB * MB:
                raise _too_large(path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not use
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            with contextlib.closing(book):
                shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                return [_sheet_text(path, sheet) for sheet in shown]
    except GradekitError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise GradekitError(
            f"{path} is not a readable Excel workbook ({error}). Save it as .xlsx or as CSV. "
            "A zip of submissions goes to `gradekit collect`."
        ) from error


def _sheet_text(path: Path, sheet: Any) -> str:
    rows, cells = [], 0
    sheet.reset_dimensions()  # some programs state the wrong size
    for count, row in enumerate(sheet.iter_rows()):
        values = [_shown(cell) for cell in row]
        if (cells := cells + len(row) + 1) > MAX_CELLS or (count > MAX_ROWS and any(values)):
            raise _too_large(path)
        if count <= MAX_ROWS:
            rows.append(values)
    return as_csv(rows)


def _shown(cell: Any) -> str:
    """Excel may hold an id as a number, and its leading zeros in the cell's format."""
    value = cell.value
    if isinstance(value, int | float) and float(value).is_integer():
        digits = cell.number_format or ""
        return str(int(value)).zfill(len(digits) if set(digits) == {"0"} else 0)
    return "" if value is None else str(value)


def _too_large(path: Path) -> GradekitError:
    return GradekitError(
        f"{path} is over the limit for a table: {MAX_MB} MB, {MAX_ROWS:,} rows or {MAX_CELLS:,} "
        "cells. Remove the rows and columns that are not needed."
    )
