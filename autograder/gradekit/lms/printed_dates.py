"""Dates as an LMS prints them for people: with the month in words, in the user's language."""

import functools
import re
from datetime import datetime

from gradekit.lms.identity.people import words

LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs ca tr ru uk el hu ro cy"
_CLOCK = re.compile(r"(?<!\d)(\d\d?)[:.h](\d\d)(?::(\d\d))?(?!\d) *(?:([ap])\.? ?m\b)?", re.I)


def printed_date(text: str) -> datetime | None:
    """Local, without a zone. None unless there is just one way to read it."""
    text = " ".join(text[:200].split())
    clocks = list(_CLOCK.finditer(text))
    if not clocks:
        return None
    clock = clocks[-1]
    hour, before = int(clock[1]), text[: clock.start()]
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].lower() == "p")
    numbers = [int(number) for number in re.findall(r"\d+", before)]
    if len(numbers) == 2:
        day, year = sorted(numbers)
        months = [month for word in words(before) if (month := _month(word))]
        month = months[-1] if months else 0  # a weekday comes first, and may look like a month
    elif len(numbers) == 3 and numbers[0] > 31 and not re.search("[上下午오]", before):
        year, month, day = numbers
    else:
        return None
    try:
        moment = datetime(year, month, day, hour, int(clock[2]), int(clock[3] or 0))
    except (ValueError, OverflowError):
        return None
    return moment if 1970 < year < 2200 else None


@functools.cache
def _month(word: str) -> int | None:
    return next(filter(None, (_months(language).get(word) for language in LANGUAGES.split())), None)


@functools.cache
def _months(language: str) -> dict[str, int]:
    from babel.dates import get_month_names  # slow to import

    return {
        max(words(name), key=len): number
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, language).items()
    }
