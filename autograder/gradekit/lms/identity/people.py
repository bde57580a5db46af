"""A person as one outside file names them, and the ways to compare two such namings."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from gradekit.model.person_keys import Key

LONGEST = 128  # of nbgrader's columns for names


@dataclass(frozen=True)
class Person:
    name: str = ""
    keys: dict[Key, str] = field(default_factory=dict)
    last_name: str = ""  # where the file gives it apart; `name` ends with it

    @classmethod
    def stored(cls, name: str, keys: Mapping[str, str]) -> "Person":
        """As a receipt records a sender."""
        return cls(name, {Key(kind): value for kind, value in keys.items()})

    @property
    def handle(self) -> str:
        """What a TA types to say who this is."""
        return next((self.keys[kind] for kind in Key if kind in self.keys), self.name)

    @property
    def identity(self) -> tuple[tuple[str, str], ...]:
        return tuple(sorted((kind, fold(value)) for kind, value in self.keys.items()))

    def first_and_last(self) -> tuple[str, str]:
        last = self.last_name or self.name.rpartition(" ")[2]
        return self.name.removesuffix(last).strip()[:LONGEST], last[:LONGEST]

    def __str__(self) -> str:
        return self.handle if self.name in ("", self.handle) else f"{self.name} ({self.handle})"


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


@functools.lru_cache(maxsize=20_000)
def words(name: str) -> tuple[str, ...]:
    """Without case, accents or punctuation, all of which file names lose."""
    letters = unicodedata.normalize("NFKD", name[: 2 * LONGEST].casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return tuple(re.findall(r"[^\W_]+", plain))


def spellings(name: str) -> set[str]:
    """The name run together, with the surname at either end."""
    parts = words(name)
    return {"".join(parts[cut:] + parts[:cut]) for cut in range(len(parts))}


def names_agree(one: str, other: str) -> bool:
    """One is missing or is part of the other, as with a middle name or a group's prefix."""
    short, long = sorted((one, other), key=lambda name: len("".join(words(name))))
    whole = "".join(words(long))
    return (
        set(words(short)) <= set(words(long))
        or bool(spellings(short) & spellings(long))
        or (len(words(long)) > 1 and any(whole.endswith(form) for form in spellings(short)))
    )


def shape(value: str) -> str:
    """Ids of different shapes come from different systems, so one person can have both."""
    if "@" in value:
        return "email"
    return "number" if 2 * sum(map(str.isdigit, value)) > len(value) else "login"
