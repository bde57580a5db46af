"""Dates as an LMS prints them for people: with the month in words, in the user's language."""

from datetime import UTC, datetime

from gradekit.model.times import UnclearTime, read_time


def printed_date(text: str) -> datetime | None:
    """Local, without a zone. None unless there is just one way to read it."""
    try:
        return read_time(text, UTC)
    except UnclearTime:
        return None
