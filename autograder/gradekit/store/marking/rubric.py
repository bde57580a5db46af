"""Rubric items: reusable comments with points, first taken from the mark scheme."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gradekit.model.assignment import Cell


@dataclass(frozen=True)
class RubricItem:
    id: str
    points: float
    text: str


_BULLET = re.compile(r"(?:[-*+•]|\d+[.)]|\(?[a-z]\))\s+")
_AMOUNT = r"(?P<sign>[-+−]?)(?P<amount>\d*[.,]?\d+(?:/[1-9]\d*)?|\d?½)"
_UNIT = r"\s*(?:marks?|points?|pts?)\b\.?"
_POINTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"^\**[(\[]?{_AMOUNT}{_UNIT}[)\]]?[*:,\s]*(?:[-–—]\s|for\s)?",  # 1 mark: text
        rf"^[(\[]?{_AMOUNT}(?:[)\]]:?|:)\s",  # [1] text
        rf"^(?=[-+−]){_AMOUNT}\s(?:for\s)?",  # +1 for text
        rf"[(\[]{_AMOUNT}(?:{_UNIT})?[)\]](?<!\w\(\d\))(?<!\w\[\d\])\.?$",  # text (1), but not f(1)
        rf"(?:[:,–—]|\s-)?\s\(?{_AMOUNT}{_UNIT}\)?$",  # text: 1 mark
    )
]


def seed(cell: Cell) -> list[RubricItem]:
    """An item for each line of the scheme that is a bullet or names its points."""
    lines = _entries(cell.mark_scheme, cell.is_code)
    found = [
        (points, text)
        for bulleted, (points, text) in ((b, _split_points(line)) for b, line in lines)
        if text and (bulleted or points is not None) and text.lower() != "total"
    ]
    share = cell.points / len(found) if found and all(p is None for p, _ in found) else 0.0
    items = [(share if points is None else points, text) for points, text in found]
    if not any(points > 0 for points, _ in items):
        partly = [] if items else [(cell.points / 2, "Partly right")]
        items = [(cell.points, "Right"), *partly, *items]
    return [
        RubricItem(f"seed-{i}", points, text[0].upper() + text[1:] if _is_word(text) else text)
        for i, (points, text) in enumerate(items, start=1)
    ]


def full_marks(cell: Cell) -> RubricItem:
    """An item that every rubric has, for when its own items do not add up to the points."""
    return RubricItem("full", cell.points, "Full marks")


def score_of(items: Sequence[RubricItem], most: float) -> float | None:
    """Credit counts up to the question's points, and deductions come off that."""
    credit = min(sum(item.points for item in items if item.points > 0), most)
    deductions = sum(item.points for item in items if item.points < 0)
    return max(0.0, round(credit + deductions, 6)) if items else None


def comment_of(items: Sequence[RubricItem], note: str, *, with_points: bool) -> str:
    """What the student reads."""
    lines = [
        f"{item.text} ({'+' if item.points > 0 else '−'}{round(abs(item.points), 2):g})"
        if with_points and item.points
        else item.text
        for item in items
    ]
    return "\n".join(filter(None, [*lines, note]))


def _entries(scheme: str, in_code: bool) -> list[tuple[bool, str]]:
    """The scheme's lines, each with whether it is a bullet. A wrapped bullet is joined up."""
    entries: list[tuple[bool, str]] = []
    open_bullet = False
    for line in scheme.splitlines():
        line = line.strip().lstrip("#" if in_code else "").strip()
        if bullet := _BULLET.match(line):
            entries.append((True, line[bullet.end() :]))
        elif (
            line and open_bullet and not _POINTS[0].search(line) and not re.match("(?i)total", line)
        ):
            entries[-1] = (True, f"{entries[-1][1]} {line}")
            continue
        elif line:
            entries.append((False, line))
        open_bullet = bool(bullet)
    return entries


def _split_points(line: str) -> tuple[float | None, str]:
    for pattern in _POINTS:
        if found := pattern.search(line):
            top, _, bottom = found["amount"].replace("½", ".5").replace(",", ".").partition("/")
            points = float(top) / float(bottom or 1) * (-1 if found["sign"] in ("-", "−") else 1)
            return points, pattern.sub("", line, count=1).strip()
    return None, line


def _is_word(text: str) -> bool:
    """Whether it starts with a word that may take a capital, unlike `p` or `np.exp`."""
    return bool(re.match(r"[a-z]{3,} ", text))
