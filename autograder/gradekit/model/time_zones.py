"""The time zone that a piece of text names. Each function raises ValueError if that is unclear."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import tz

# Hours ahead of UTC, as the tz database has them. Where the course's own zone uses one of these
# names for another offset, as Manila does with PST, the course's meaning comes first.
_OFFSETS = {
    "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "NST": -3.5, "NDT": -2.5, "ADT": -3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6,
    "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
    "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "IDT": 3, "PKT": 5, "WIB": 7, "HKT": 8, "JST": 9,
    "KST": 9, "CHST": 10, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13,
}  # fmt: skip
_SHARED = ("CST", "IST", "AST", "SST")  # each is in common use for several zones

_PLACE = re.compile(r"(?<![\w/])[a-z]+(?:/[a-z][\w+-]+)+", re.IGNORECASE)
_OFFSET = re.compile(
    r"(?:\b(?:utc|gmt)|(?P<clock>\d:\d\d \d{4}(?= )"  # an offset follows one of these
    r"|(?:\d:\d\d(?:[.,]\d+)?|T\d{4,6}|\d(?= ?[ap]))(?: ?[ap]\.?m\.?)?)) ?"
    r"(?P<sign>[+−-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![\d:/-])(?: \([a-z ]+\))?",
    re.IGNORECASE,
)
_UTC = re.compile(r"(?<![a-z])\(?(?:utc|gmt|z)\b\)?", re.IGNORECASE)
_NAME = re.compile(rf"(?<![a-z])\(?({'|'.join([*_OFFSETS, *_SHARED])})\b\)?", re.IGNORECASE)


def split_zone(text: str) -> tuple[str, tzinfo | None, str]:
    """The rest of the text, the zone that it gives by offset or place, and any abbreviation.

    dateutil reads UTC+2 as two hours behind, knows no place names, and ignores most abbreviations.
    """
    name, zone = "", None
    if (found := _PLACE.search(text)) and (zone := tz.gettz(found[0])):
        text = _without(found)
    if found := _OFFSET.search(text):
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        zone = timezone(offset if found["sign"] == "+" else -offset)
        text = _without(found, found["clock"] or "")
    elif not (zone or _NAME.search(text)) and (found := _UTC.search(text)):
        text, zone = _without(found), UTC
    if found := _NAME.search(text):
        text, name = _without(found), found[1].upper()
    return text, zone, name


def in_named_zone(clock: datetime, name: str, home: tzinfo) -> datetime:
    """A time with no zone, placed by an abbreviation. `home` is the course's zone."""
    for fold in (0, 1):  # the name tells apart the two times when the clocks go back
        local = clock.replace(tzinfo=home, fold=fold)
        if (local.tzname() or "").upper() == name:
            return clock.replace(tzinfo=timezone(local.utcoffset() or timedelta(0)))
    if name in (datetime(clock.year, month, 1, tzinfo=home).tzname() for month in (1, 7)):
        raise ValueError(f"{name} is not the course's zone on that day; give an offset, as -05:00")
    if name not in _OFFSETS:
        raise ValueError(f"{name} is not the name of just one zone; give an offset, as -05:00")
    return clock.replace(tzinfo=timezone(timedelta(hours=_OFFSETS[name])))


def _without(found: re.Match[str], kept: str = "") -> str:
    return f"{found.string[: found.start()]}{kept} {found.string[found.end() :]}".strip()
