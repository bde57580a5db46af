"""When two ways of writing a student's id are the same id."""

from __future__ import annotations

import unicodedata


def comparable_id(student: str) -> str:
    return unicodedata.normalize("NFKC", student).strip().casefold()
