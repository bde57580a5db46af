"""Dates that an LMS prints in the user's language, respelt for the parser in times.py."""

import functools
import re
import unicodedata

LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs ca tr ru uk el hu ro cy"
_CLOCK = re.compile(
    r"(?<!\d)(?P<clock>\d\d?[:.h]\d\d(?::\d\d)?) *(?:(?P<half>[ap])\.? ?m\b|uhr|uur|h\w{0,4})?\W*$",
    re.IGNORECASE,
)
_HALF_OF_DAY = re.compile("[上下午오]")  # in Chinese, Japanese and Korean it comes before the clock


def in_numbers(text: str) -> str:
    """As "2026-11-02 21:05". The text is unchanged unless there is just one way to read it."""
    found = _CLOCK.search(text)
    if not found or _HALF_OF_DAY.search(text):
        return text
    date = text[: found.start()]
    numbers = [int(number) for number in re.findall(r"\d+", date)]
    months = (
        [month for word in _words(date) if (month := _month(word))] if len(numbers) == 2 else []
    )
    if months and max(numbers) > 999:
        day, year = sorted(numbers)
        month = months[-1]  # a weekday comes first, and may look like a month
    elif len(numbers) == 3 and numbers[0] > 999:
        year, month, day = numbers
    else:
        return text
    half = f" {found['half']}m" if found["half"] else ""
    return f"{year}-{month:02}-{day:02} {re.sub('[.hH]', ':', found['clock'])}{half}"


def _words(text: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+", "".join(letters).casefold())


@functools.lru_cache(maxsize=1000)
def _month(word: str) -> int | None:
    return next(filter(None, (_months(language).get(word) for language in LANGUAGES.split())), None)


@functools.cache
def _months(language: str) -> dict[str, int]:
    from babel.dates import get_month_names  # slow to import

    return {
        max(_words(name), key=len): number
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, language).items()
    }
