"""Put the real EQLS survey into assignment 05, in place of the synthetic stand-in.

    python data/import_eqls.py ~/Downloads/7724csv.zip

Takes the UK Data Service's CSV download of study 7724: the zip, the unpacked folder, eqls_2011.csv
or eqls_2007and2011.csv. Keeps the UK respondents of wave 3 and the columns listed in eqls.md.
"""

from __future__ import annotations

import argparse
import csv
import io
import itertools
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

DATA = Path(__file__).resolve().parent
EXTRACT, STAND_IN = "eqls_uk_2011.csv", "eqls_synthetic.csv"
TABLE_NAMES = ("eqls_2011.csv", "eqls_2007and2011.csv")
COUNTRY, UK = "Y11_Country", 27
WAVE, WAVE_2011 = "Wave", 3
HEALTH, FAIR = "Y11_Q42", 3
UK_RESPONDENTS = 2252
RANGES = {
    HEALTH: (1, 5),
    "Y11_Deprindex": (0, 6),
    "Y11_Accommproblems": (0, 6),
    "Y11_Incomequartiles_percapita": (1, 4),
    "DV_Q7": (0, math.inf),
    "Y11_EmploymentStatus": (1, 7),
    "Y11_ISCEDsimple": (1, 8),
    "Y11_SocExIndex": (1, 5),
    "Y11_MWIndex": (0, 100),
    "Y11_Agecategory": (1, 5),
    "Y11_HH2a": (1, 2),
    "Y11_HHsize": (1, 4),
    "Y11_Q32": (0, 5),
    "Y11_Q31": (1, 4),
}
GAPS = {"", ".", "-", "na", "n/a", "nan", "null", "#n/a", "#null!"}
MAX_BYTES = 200_000_000
MAX_LINES_ABOVE_HEADER = 50
MIN_IN_EACH_CLASS = 10  # the notebook splits the people, then cross-validates
USE_THE_DOWNLOAD = f"Give the UK Data Service's CSV zip of study 7724, or its {TABLE_NAMES[0]}."

Person = dict[str, float | None]


class UnusableFile(Exception):
    """Says what is wrong with the file, and what to do."""


def find_table(paths: Sequence[str]) -> str:
    for name in TABLE_NAMES:
        for path in paths:
            if PurePosixPath(path).name.lower() == name:
                return path
    raise UnusableFile(f"it holds neither {' nor '.join(TABLE_NAMES)}. {USE_THE_DOWNLOAD}")


def table_bytes(path: Path) -> bytes:
    if path.is_dir():
        path = Path(find_table(sorted(file.as_posix() for file in path.rglob("*"))))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UnusableFile("it is a spreadsheet. Save it as CSV UTF-8, and give that file.")
    if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        try:
            with (
                zipfile.ZipFile(path) as zipped,
                zipped.open(find_table(zipped.namelist())) as file,
            ):
                return file.read(MAX_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UnusableFile(f"the zip cannot be opened ({error}). Download it again.") from error
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its names in lower case."""
    known = {name.lower() for name in (COUNTRY, *RANGES)}
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER + 1), 1):
        unquoted = line.lower().replace('"', "")
        for separator in ",;\t|":
            names = ["_".join(name.split()) for name in unquoted.split(separator)]
            if known.intersection(names):
                return number, separator, names
    raise UnusableFile(
        f"it is not an EQLS table in CSV UTF-8: no header names columns such as {COUNTRY} and "
        f"{HEALTH}. {USE_THE_DOWNLOAD}"
    )


def check_columns(header: list[str]) -> None:
    if missing := [name for name in (COUNTRY, *RANGES) if name.lower() not in header]:
        raise UnusableFile(f"columns are missing: {', '.join(missing)}. {USE_THE_DOWNLOAD}")
    if repeated := [name for name in (COUNTRY, WAVE, *RANGES) if header.count(name.lower()) > 1]:
        raise UnusableFile(f"columns are repeated: {', '.join(repeated)}. Keep one of each.")


def number(cell: str) -> float | None:
    """None for a gap, and NaN for anything else that is not a number."""
    if cell.strip().lower() in GAPS:
        return None
    try:
        return float(cell.replace(",", "."))  # no code reaches 1,000, so a comma is a decimal mark
    except ValueError:
        return math.nan


def read_person(cells: dict[str, str], line: int) -> Person:
    person: Person = {}
    for name, (low, high) in RANGES.items():
        value = person[name] = number(cells[name.lower()])
        if value is not None and not (math.isfinite(value) and low <= value <= high):
            allowed = f"from {low} " + (f"to {high}" if math.isfinite(high) else "up")
            raise UnusableFile(
                f"line {line} has {cells[name.lower()][:40]!r} for {name}, which should be a "
                f"number {allowed}, or empty. Correct it, or give the file as it was downloaded."
            )
    return person


def read_uk_people(content: bytes) -> list[Person]:
    if len(content) > MAX_BYTES:
        raise UnusableFile(f"the table is over {MAX_BYTES // 10**6} MB. {USE_THE_DOWNLOAD}")
    # Only ASCII names and numbers are kept, so a stray byte elsewhere does no harm.
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace", newline="")
    header_line, separator, header = find_header(lines)
    check_columns(header)
    width = max(place for place, name in enumerate(header, 1) if name)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    people = []
    for row in rows:
        cells, line = dict(zip(header, row, strict=False)), header_line + rows.line_num
        if number(cells.get(COUNTRY.lower(), "")) != UK:
            continue
        if len(row) < width or "".join(row[len(header) :]).strip():
            raise UnusableFile(
                f"line {line} has {len(row)} cells, but the header has {len(header)}. "
                "The file is cut short or damaged: download it again."
            )
        if WAVE.lower() not in cells or number(cells[WAVE.lower()]) == WAVE_2011:
            people.append(read_person(cells, line))
    if WAVE.lower() not in header and len(people) > UK_RESPONDENTS:
        raise UnusableFile(
            f"the column {WAVE} is missing, and {len(people):,} UK rows are too many to be from "
            f"2011 alone. {USE_THE_DOWNLOAD}"
        )
    return people


def check_enough(people: list[Person]) -> None:
    if not people:
        raise UnusableFile(
            f"it has no UK rows from 2011 ({COUNTRY} = {UK} and {WAVE} = {WAVE_2011}, as numbers). "
            f"{USE_THE_DOWNLOAD}"
        )
    good = [code <= FAIR for person in people if (code := person[HEALTH]) is not None]
    if min(good.count(True), good.count(False)) < MIN_IN_EACH_CLASS:
        raise UnusableFile(
            f"its UK rows have {good.count(True)} people in good health and {good.count(False)} in "
            f"bad, and the assignment needs {MIN_IN_EACH_CLASS} of each. {USE_THE_DOWNLOAD}"
        )


def install(people: list[Person], assignment: Path) -> None:
    """Write the extract, and give it to the assignment as the stand-in was: by link or by copy."""
    rows = [["" if value is None else f"{value:.10g}" for value in p.values()] for p in people]
    content = "".join(",".join(row) + "\n" for row in [list(RANGES), *rows]).encode()
    (DATA / EXTRACT).write_bytes(content)
    target, stand_in = assignment / EXTRACT, assignment / STAND_IN
    linked = stand_in.is_symlink() or target.is_symlink()
    target.unlink(missing_ok=True)
    if linked:
        target.symlink_to(os.path.relpath(DATA / EXTRACT, assignment.resolve()))
    else:
        target.write_bytes(content)
    stand_in.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("download", type=Path, help="the zip, its unpacked folder or either CSV")
    parser.add_argument(
        "--assignment",
        type=Path,
        default=DATA.parent / "source" / "05-imputation",
        metavar="FOLDER",
        help="the assignment's source folder (default: source/05-imputation)",
    )
    args = parser.parse_args()
    if not args.assignment.is_dir():
        sys.exit(f"There is no folder {args.assignment}. Name the right one with --assignment.")
    try:
        people = read_uk_people(table_bytes(args.download))
        check_enough(people)
        install(people, args.assignment)
    except UnusableFile as error:
        sys.exit(f"Cannot import {args.download}: {error} Nothing was changed.")
    except csv.Error as error:
        sys.exit(
            f"Cannot import {args.download}: it is not valid CSV ({error}). {USE_THE_DOWNLOAD}"
        )
    except OSError as error:
        sys.exit(f"{error.filename or args.download}: {error.strerror}. Check it and try again.")
    print(f"Imported {len(people):,} UK respondents into {DATA / EXTRACT}")
    if len(people) != UK_RESPONDENTS:
        print(f"Warning: the published survey has {UK_RESPONDENTS:,}. Is this the whole file?")
    print(f"{args.assignment.name} now uses them. Next: gradekit build {args.assignment.name}")


if __name__ == "__main__":
    main()
