"""Choose the column of a grade file that takes an assignment's marks, and write numbers its way."""

import re
from collections.abc import Collection

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import fold, words
from gradekit.lms.tables.grade_file import Column, GradeFile, read_number

_SURE = 4
_GENERIC = re.compile(r"( (assignment|homework|hw|lab|week|notebook|exercise|\d+))*")


def choose_column(
    file: GradeFile, assignment: str, others: Collection[str], typed: str | None
) -> tuple[Column, bool]:
    """The column, and whether its title really names the assignment."""
    found, sure = file.columns, True
    if typed:
        named = [c for c in found if fold(typed) in (fold(c.title), fold(file.header[c.index]))]
        found = named or [c for c in found if _terms(typed) in _terms(file.header[c.index])]
    elif not file.one_assignment:
        ours = _terms(assignment)
        theirs = [terms for terms in map(_terms, others) if terms not in ours]
        free = [c for c in found if not any(terms in _terms(c.title) for terms in theirs)]
        scores = [_likeness(ours, _terms(c.title), alone=len(found) == 1) for c in free]
        best = max(scores, default=0)
        found = [c for c, score in zip(free, scores, strict=True) if score == best > 0]
        sure = best >= _SURE
    if len(found) != 1:
        cause = f"{len(found)} columns fit" if found else "no column fits"
        raise GradekitError(f"{file.table.path}: {cause} {typed or assignment}. {choices(file)}")
    if found[0].problem:
        raise GradekitError(
            f"{file.table.path}: the column {found[0].title!r} {found[0].problem}. "
            f"Change that in {file.lms}, and download the file again."
        )
    return found[0], sure


def choices(file: GradeFile) -> str:
    if not file.columns:
        return "It has no column for marks. Add one, or download it again once the LMS has one."
    titles = "".join(f"\n  {file.header[column.index]}" for column in file.columns)
    return f'Choose one with --column "TITLE":{titles}'


def decimal_mark(file: GradeFile) -> str:
    """As the file's own numbers have it, or else as usually goes with its separator."""
    maxima = [column.maximum for column in file.columns]
    cells = (row[column.index] for column in file.columns for row, _ in file.people)
    for group in (maxima, cells):
        for text in group:
            if (mark := re.search(r"([.,])\d+$", text)) and read_number(text) is not None:
                return mark[1]
    return "," if file.table.separator == ";" else "."


def _terms(title: str) -> str:
    """Words and numbers between spaces, so that 03-framingham is in "Lab 3: Framingham"."""
    terms = re.findall(r"\d+|[^\d ]+", " ".join(words(title)))
    return f" {' '.join(term.lstrip('0') or '0' for term in terms)} "


def _likeness(ours: str, title: str, alone: bool) -> int:
    if title == ours:
        return _SURE + 1
    if title.endswith(ours) and _GENERIC.fullmatch(title.removesuffix(ours)):
        return _SURE
    if ours in title:
        return 3  # but it could be a resit or a draft
    numbers, theirs = (set(re.findall(r"\d+", terms)) for terms in (ours, title))
    if (letters := set(ours.split()) - numbers) and letters <= set(title.split()):
        return 2 if theirs <= numbers else 0  # with another number, it is another of the series
    return int(alone)
