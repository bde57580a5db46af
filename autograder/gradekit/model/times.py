"""Dates as people type them, in the course's time zone. What comes out is UTC, without a zone."""

import itertools
import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser, tz

from gradekit.errors import GradekitError
from gradekit.store.course import Course

NEAR = timedelta(days=120)  # a date with no year must lie this close to today

_ZONE = re.compile(
    r"(?:(?<![a-z])(?P<utc>utc|gmt|z)|\s(?P<place>[a-z]+(?:/[a-z][\w+-]+)+))?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?$",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]\.?m\b", re.IGNORECASE)
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|[a-z]*day)?\b\.?", re.IGNORECASE)
_SPELLINGS = (
    (r"\b(?:12(?::00)? ?)?(?:noon|midday)\b", "12:00"),
    (r"(?<![\d.])(\d\d?)[.h]([0-5]\d)(?=$|\s|[ap]m)", r"\1:\2"),
    (r"\bo'clock\b|\b(?:the|by)\b|@", " "),
)
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes"}
_LENGTH = r"(\d{1,4}(?:\.\d+)?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?) *"


def course_zone(course: Course) -> tzinfo:
    zone: tzinfo | None = tz.gettz(course.settings.timezone or "UTC")
    if zone is None:
        raise GradekitError(
            f"{course.settings.timezone!r} is not a time zone. In nbgrader_config.py, set "
            'c.GradeKit.timezone to a name such as "Europe/London".'
        )
    return zone


def to_utc(moment: datetime, zone: tzinfo) -> datetime:
    """A time that has no zone of its own is taken to be in `zone`."""
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC).replace(tzinfo=None)


def to_local(moment: datetime, zone: tzinfo) -> datetime:
    return moment.replace(tzinfo=UTC).astimezone(zone)


def spell_date(moment: datetime, zone: tzinfo) -> str:
    local = to_local(moment, zone)
    return f"{local:%a} {local.day} {local:%b %Y %H:%M:%S %Z}"


def spell_length(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    parts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "min": seconds // 60 % 60}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or f"{seconds} s"


def read_deadline(course: Course, typed: str, after: datetime | None = None) -> datetime:
    """A date, or with `after` also a length of time such as "+2 days"."""
    zone = course_zone(course)
    if after and re.fullmatch(rf"\+? *(?:{_LENGTH})+", typed.strip().lower()):
        for amount, unit in re.findall(_LENGTH, typed.lower()):
            length = timedelta(**{_UNITS[unit[0]]: float(amount)})
            # Days keep the time of day when the clocks change.
            whole_days = unit[0] in "wd"
            after = to_utc(to_local(after, zone) + length, zone) if whole_days else after + length
        return after
    chosen = "timezone" in course.config.GradeKit or "timezone" in course.config.Exchange
    if not chosen and (time.timezone or time.daylight) and not _split_zone(typed.strip())[1]:
        raise _refuse(
            typed,
            f"could be UTC or this computer's {time.tzname[0]}, as the course has no time zone",
            'Set c.GradeKit.timezone in nbgrader_config.py to a name such as "Europe/London".',
        )
    return read_date(typed, zone, datetime.now(zone).replace(tzinfo=None))


def read_date(typed: str, zone: tzinfo, now: datetime) -> datetime:
    """A date with no time of day means the end of that day."""
    text = " ".join(typed.split())
    if re.search(r"\bmidnight\b", text, re.IGNORECASE):
        raise _refuse(typed, "could be the start or the end of that day", "Write 23:59 or 00:00.")
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text, flags=re.IGNORECASE)
    for word, days in (("today", 0), ("tomorrow", 1)):
        text = re.sub(word, f"{now + timedelta(days):%Y-%m-%d}", text, flags=re.IGNORECASE)
    text, ends_day = re.subn(r"(?<![\d:])24:00(:00)?", "00:00", text)
    try:
        text, typed_zone = _split_zone(text)
        readings = sorted(_readings(_WEEKDAY.sub("", text), typed_zone or zone, now))
    except parser.ParserError as error:  # it quotes what is left of the text, which would confuse
        raise _refuse(typed, "is not a date that can be read") from error
    except (ValueError, OverflowError) as error:
        raise _refuse(typed, f"is not a date that can be read ({error})") from error
    if weekday := _WEEKDAY.search(text):
        actual = " or ".join(f"{reading:%A %d %B %Y}" for reading in readings)
        readings = [r for r in readings if f"{r:%a}".lower() == weekday[1].lower()]
        if not readings:
            raise _refuse(typed, f"names the wrong day: that date is {actual}")
    if len(readings) > 1:
        raise _refuse(typed, "could be " + " or ".join(f"{r.day} {r:%B %Y}" for r in readings))
    moment = readings[0] + timedelta(days=ends_day)
    if not tz.datetime_exists(moment):
        raise _refuse(typed, "does not exist, as the clocks go forward then")
    if tz.datetime_ambiguous(moment):
        raise _refuse(typed, "happens twice, as the clocks go back then", "Add its UTC offset.")
    return to_utc(moment, zone)


def _split_zone(text: str) -> tuple[str, tzinfo | None]:
    """dateutil reads UTC+2 as two hours behind, and knows no place names."""
    found = _ZONE.search(text)
    assert found  # every part of the pattern is optional
    rest = text[: found.start()]
    if found["place"]:
        return (rest, zone) if (zone := tz.gettz(found["place"])) else (text, None)
    if found["sign"] and (found["utc"] or _CLOCK.search(rest)):
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return rest, timezone(-offset if found["sign"] == "-" else offset)
    return (rest, UTC) if found["utc"] else (text, None)


def _readings(text: str, zone: tzinfo, now: datetime) -> set[datetime]:
    """Every date that the text could mean."""
    names: set[str] = set()
    iso = re.search(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}", text)
    orders = [(False, True)] if iso else itertools.product((False, True), repeat=2)

    def parse(default: datetime, dayfirst: bool, yearfirst: bool) -> datetime:
        def note_zone(name: str | None, offset: int | None) -> None:
            if name or offset is not None:
                names.add(name or "that offset")

        moment: datetime = parser.parse(
            text, default=default, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=note_zone
        )
        return moment

    readings: set[datetime] = set()
    for order in orders:
        # What the text leaves out differs between the two defaults. Both are leap years.
        first = parse(datetime(2000, 1, 1), *order)
        second = parse(datetime(2004, 3, 3, 1), *order)
        if (first.month, first.day) != (second.month, second.day):
            continue
        if first.hour != second.hour:
            first = first.replace(hour=23, minute=59, second=59)
        if first.year != second.year:
            years = range(now.year - 1, now.year + 2)
            dated = (
                first.replace(year=y) for y in years if y % 4 == 0 or f"{first:%m%d}" != "0229"
            )
            readings.update(moment for moment in dated if abs(moment - now) <= NEAR)
        elif f"{first:%Y}" in text or abs(first.year - now.year) <= 1:
            readings.add(first)
    readings = {moment.replace(tzinfo=zone) for moment in readings if 1970 < moment.year < 2200}
    if not readings:
        raise ValueError("it needs a day, a month and a year of four digits")
    for name in names - {moment.tzname() for moment in readings}:
        raise ValueError(f"{name} is not the course's zone on that day; give an offset, as -05:00")
    return readings


def _refuse(typed: str, cause: str, advice: str = "") -> GradekitError:
    advice = advice or 'Write it like "2027-03-02 17:00" or "2 March 2027 5pm".'
    return GradekitError(f"{typed!r} {cause}. {advice}")
