"""Read and write times. What is read comes out as UTC, without a zone, or is refused."""

import itertools
import re
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil import parser, tz

from gradekit.errors import GradekitError
from gradekit.model.month_names import in_numbers
from gradekit.model.time_zones import in_named_zone, split_zone

NEAR = timedelta(days=120)  # a date with no year must lie this close to today
MAX_LENGTH = 200

_ISO = re.compile(r"(?:19[89]|2[01]\d)\d-\d\d-\d\d[T ][0-2]\d:\d\d(?::\d\d(?:\.\d+)?)?")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|[a-z]*day)?\b\.?", re.IGNORECASE)
_SPELLINGS = (
    (r"\b(?:12(?::00)? ?)?(?:noon|midday)\b", "12:00"),
    (r"(?<![\d.:])(\d\d?)[.h]([0-5]\d)(?=$|\s|[ap]m)", r"\1:\2"),
    (r"\bo'clock\b|\b(?:the|by)\b|@", " "),
)
_SPAN = re.compile(r"(?<![T:\d])(\d\d?)(?:[:.]\d\d| ?[ap]m){1,2} ?-(\d\d?)\b", re.IGNORECASE)
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes"}
_LENGTH = r"(\d{1,4}(?:\.\d+)?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?) *"


class UnclearTime(GradekitError, ValueError):
    """The text gives no time, or could give more than one."""

    def __init__(self, text: str, cause: str, advice: str = "") -> None:
        advice = advice or 'Write it like "2027-03-02 17:00" or "2 March 2027 5pm".'
        super().__init__(f"{text[:MAX_LENGTH]!r} {cause}. {advice}")


def to_utc(moment: datetime, zone: tzinfo) -> datetime:
    """A time that has no zone of its own is taken to be in `zone`."""
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC).replace(tzinfo=None)


def to_local(moment: datetime, zone: tzinfo) -> datetime:
    return moment.replace(tzinfo=UTC).astimezone(zone)


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def spell_date(moment: datetime, zone: tzinfo) -> str:
    local = to_local(moment, zone)
    return f"{local:%a} {local.day} {local:%b %Y %H:%M:%S %Z}"


def spell_length(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    parts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "min": seconds // 60 % 60}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or f"{seconds} s"


def add_length(typed: str, start: datetime, zone: tzinfo) -> datetime | None:
    """The time that is "+2 days", say, after `start`. None if the text is no length of time."""
    if not re.fullmatch(rf"\+? *(?:{_LENGTH})+", typed.strip().lower()):
        return None
    for amount, unit in re.findall(_LENGTH, typed.lower()):
        length = timedelta(**{_UNITS[unit[0]]: float(amount)})
        whole_days = unit[0] in "wd"  # they keep the time of day when the clocks change
        start = to_utc(to_local(start, zone) + length, zone) if whole_days else start + length
    return start


def read_date(typed: str, zone: tzinfo, now: datetime) -> datetime:
    """A deadline as a person types it. With no time of day, it means the end of that day."""
    if re.search(r"\bmidnight\b", typed, re.IGNORECASE):
        raise UnclearTime(
            typed, "could be the start or the end of that day", "Write 23:59 or 00:00."
        )
    if (hours := _SPAN.search(typed)) and int(hours[1]) < int(hours[2]):
        raise UnclearTime(typed, "could be a span of time", "Give one time, and a zone as UTC-5.")
    for word, days in (("today", 0), ("tomorrow", 1)):
        typed = re.sub(word, f"{now + timedelta(days):%Y-%m-%d}", typed, flags=re.IGNORECASE)
    return _read(typed, zone, zone, now)


def read_time(text: str, zone: tzinfo, home: tzinfo | None = None) -> datetime:
    """A time from a file or an LMS, which is in `zone` unless it says otherwise.

    `home` is the course's zone, if that is another one. It settles a name such as CST.
    """
    return _read(text, zone, home or zone, None)


def _read(written: str, zone: tzinfo, home: tzinfo, now: datetime | None) -> datetime:
    if len(written) > MAX_LENGTH:
        raise UnclearTime(written, "is too long to be a date")
    text, given, name = split_zone(" ".join(written.split()))
    try:
        clock, other_name = _only_reading(written, text, now)
        moment = clock.replace(tzinfo=given or zone)
        if other_name and (name or given):
            raise ValueError("it names two time zones")
        if other_name or (name and not given):  # an offset says more than a name beside it
            moment = in_named_zone(clock, other_name or name, home)
    except UnclearTime:
        raise
    except parser.ParserError as error:  # it quotes what is left of the text, which would confuse
        raise UnclearTime(written, "is not a date that can be read") from error
    except (ValueError, ArithmeticError) as error:
        raise UnclearTime(written, f"is not a date that can be read ({error})") from error
    if not tz.datetime_exists(moment):
        raise UnclearTime(written, "does not exist, as the clocks go forward then")
    if tz.datetime_ambiguous(moment):
        raise UnclearTime(
            written, "happens twice, as the clocks go back then", "Add its UTC offset."
        )
    return to_utc(moment, zone)


def _only_reading(written: str, text: str, now: datetime | None) -> tuple[datetime, str]:
    """The date and time on the clock, and any unknown word that stands where a zone would."""
    if now is None and not _ISO.fullmatch(text) and not _WEEKDAY.search(text):
        text = in_numbers(text)
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text, flags=re.IGNORECASE)
    text, ends_day = re.subn(r"(?<![\d:])24:00(:00)?", "00:00", text)
    if _ISO.fullmatch(text):  # as programs write it, and a hundred times quicker to read
        return datetime.fromisoformat(text) + timedelta(days=ends_day), ""
    readings, name = _readings(_WEEKDAY.sub("", text), now)
    if weekday := _WEEKDAY.search(text):
        actual = " or ".join(f"{reading:%A %d %B %Y}" for reading in readings)
        readings = [r for r in readings if f"{r:%a}".lower() == weekday[1].lower()]
        if not readings:
            raise UnclearTime(written, f"names the wrong day: that date is {actual}")
    if len(readings) > 1:
        dates = " or ".join(f"{reading.day} {reading:%B %Y}" for reading in readings)
        raise UnclearTime(written, f"could have its day or its month first, and so be {dates}")
    return readings[0] + timedelta(days=ends_day), name


def _readings(text: str, now: datetime | None) -> tuple[list[datetime], str]:
    """Every date that the text could mean. Only with `now` may it leave out the year."""
    names = [""]

    def note_zone(name: str | None, offset: int | None) -> None:
        if name or offset is not None:
            names.append(name or "that offset")

    year_first = re.search(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}", text)
    orders = [(False, True)] if year_first else itertools.product((False, True), repeat=2)
    readings: set[datetime] = set()
    for dayfirst, yearfirst in orders:
        # What the text leaves out differs between the two defaults. Both are leap years.
        first, second = (
            parser.parse(text, default=d, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=note_zone)
            for d in (datetime(2000, 1, 1), datetime(2004, 3, 3, 1))
        )
        if (first.month, first.day) != (second.month, second.day):
            continue
        if now and first.hour != second.hour:
            first = first.replace(hour=23, minute=59, second=59)
        if first.year != second.year:
            readings.update(_in_nearby_years(first, now) if now else ())
        elif f"{first:%Y}" in text or abs(first.year - (now or utc_now()).year) <= 1:
            readings.add(first)
    if not (plausible := sorted(moment for moment in readings if 1970 < moment.year < 2200)):
        raise ValueError("it needs a day, a month and a year of four digits")
    return plausible, names[-1]


def _in_nearby_years(moment: datetime, now: datetime) -> list[datetime]:
    years = range(now.year - 1, now.year + 2)
    dated = (moment.replace(year=y) for y in years if y % 4 == 0 or f"{moment:%m%d}" != "0229")
    return [moment for moment in dated if abs(moment - now) <= NEAR]
