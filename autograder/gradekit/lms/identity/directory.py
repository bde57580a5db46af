"""Who is who: the students, and every id by which an outside system knows each."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import LONGEST, Person, fold, names_agree, shape, spellings, words
from gradekit.model.person_keys import OFFICIAL, Key
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.schema.lms import identities

LONGEST_ID = 60  # so that it fits a folder's name in any script
_CHANGEABLE = (Key.MOODLE, Key.LABEL, Key.GITHUB)  # one person can have several of these
_NO_KEY = "none"  # a kind that matches nothing, and records where a student came from


class Source(StrEnum):
    """Who tied a key to a student."""

    LIST = "list"
    DOWNLOAD = "download"
    TA = "ta"


@dataclass
class Match:
    student: str | None = None
    certain: bool = False  # by more than a name
    rivals: list[str] = field(default_factory=list)  # who it might be, if it is not clear


class Directory:
    """Read whole, so that matching a class costs no queries. Changes are written at once."""

    def __init__(self, course: Course, db: sa.Connection) -> None:
        self._db = db
        self.names: dict[str, str] = {}
        self._keys: dict[str, dict[tuple[str, str], Source]] = defaultdict(dict)
        self._owner: dict[tuple[str, str], str] = {}
        self._ids: dict[str, str] = {}
        self._named: dict[str, set[str]] = defaultdict(set)
        self._rows = {row.id: row._asdict() for row in db.execute(tables.students.select())}
        folders = (course.students_who_submitted(name) for name in course.assignments())
        for student in sorted({*self._rows, *itertools.chain(*folders)}):
            self._index(student)
        for row in db.execute(identities.select()):
            if row.student_id in self._rows:
                self._tie(row.student_id, (row.kind, row.value), Source(row.source))
        # Students that nbgrader or a hand-made folder brought in have only their row to go by.
        self._unsaved = self.names.keys() - self._keys.keys()
        for student in sorted(self._unsaved):
            known = self._rows.get(student, {})
            given = {Key.ID: student, Key.EMAIL: known.get("email")}
            if (known.get("lms_user_id") or "").isdigit():
                given[Key.CANVAS] = known["lms_user_id"]
            for kind, value in given.items():
                if value and (kind, fold(value)) not in self._owner:
                    self._tie(student, (kind, fold(value)), Source.LIST)

    def is_listed(self, student: str) -> bool:
        """On a class list, and not just seen in a download."""
        return Source.LIST in self._keys[student].values()

    def superseded(self) -> set[str]:
        """Stand-ins, all of whose keys have since been tied to other students."""
        return {student for student in self.names if not self._keys[student]} - self._unsaved

    def describe(self, student: str) -> str:
        name = self.names.get(student)
        return f"{student} ({name})" if name and name != student else student

    def require(self, typed: str) -> str:
        """The student that a user means by an id, login, number, email address or name."""
        if typed in self.names:
            return typed
        found = sorted(self._called(typed))
        if len(found) == 1:
            return found[0]
        if found:
            raise GradekitError(f"{typed!r} could be {' or '.join(found)}. Give one of those ids.")
        close = difflib.get_close_matches(typed, self.names, n=1)
        advice = f"Did you mean {self.describe(close[0])}?" if close else "Run `gradekit roster`."
        raise GradekitError(f"There is no student {typed!r}. {advice}")

    def identify(self, people: Sequence[Person], occupied: Collection[str] = ()) -> list[Match]:
        """Match the different people of one file: by key, or else by a name that nobody shares.

        An `occupied` student is known to be in the file's assignment under another key.
        """
        matches = [self.by_key(person) for person in people]
        taken = {match.student for match in matches}
        likely = []
        for person, match in zip(people, matches, strict=True):
            found = set() if match.student and self.is_listed(match.student) else self._like(person)
            if match.student:  # so far only seen in downloads, but a class list may have come since
                found = set(filter(self.is_listed, found))
            likely.append(found if Key.LABEL in person.keys else found - taken)
        claims = Counter(itertools.chain(*likely))
        for match, found in zip(matches, likely, strict=True):
            only = min(found) if len(found) == 1 else None
            if only and claims[only] == 1 and only not in taken and only not in occupied:
                match.student, match.certain = only, False
            elif not match.student:
                match.rivals = sorted(found)
        return matches

    def by_key(self, person: Person) -> Match:
        found = []
        for rank, kind in enumerate(Key):
            if kind not in person.keys:
                continue
            value = fold(person.keys[kind])
            across = kind in OFFICIAL or kind is Key.LABEL
            for theirs in dict.fromkeys((kind, *OFFICIAL, Key.LABEL) if across else (kind,)):
                student = self._owner.get((theirs, value))
                if student and self._believable(person, kind, student, (theirs, value)):
                    source = self._keys[student][theirs, value]
                    order = (source is not Source.TA, source is Source.DOWNLOAD, theirs is not kind)
                    found.append((*order, rank, student))
        if found:
            _, guessed, _, _, student = min(found)
            return Match(student, certain=not guessed)
        if label := person.keys.get(Key.LABEL):
            return Match(self._ids.get(fold(label)), certain=fold(label) in self._ids)
        return Match()

    def holder(self, kind: str, value: str) -> str | None:
        return self._owner.get((kind, fold(value)))

    def namesakes(self, name: str) -> set[str]:
        return set().union(*(self._named.get(form, ()) for form in spellings(name)))

    def enrol(self, person: Person, student: str | None, source: Source) -> str:
        """Tie a person's keys to a student, or to a new one. Only a class list changes names."""
        student = student or self._new_id(person)
        row = self._rows.get(student)
        details: dict[str, str] = {}
        if row is None or source is Source.LIST:
            if " " in person.name or Key.LABEL not in person.keys:
                details["first_name"], details["last_name"] = person.first_and_last()
            details["email"] = person.keys.get(Key.EMAIL, "")[:LONGEST]
            details = {column: value for column, value in details.items() if value}
            if "last_name" in details:
                details.setdefault("first_name", "")
        if row is None:
            self._db.execute(tables.students.insert(), {"id": student, **details})
        elif details.items() - row.items():
            self._db.execute(tables.students.update().filter_by(id=student), details)
        self._rows[student] = {**(row or {}), **details}
        self._index(student)

        changed = dict(self._keys[student]) if student in self._unsaved else {}
        self._unsaved.discard(student)
        for key in person.identity:
            held = self._keys[self._owner[key]][key] if key in self._owner else None
            same = self._owner.get(key) == student and held in (source, Source.TA)
            if not same and (source is not Source.DOWNLOAD or held in (None, Source.DOWNLOAD)):
                changed[key] = source
        if not changed and not self._keys[student]:  # a name alone, or a number that is another's
            changed[_NO_KEY, fold(student)] = source
        for (kind, value), why in changed.items():
            self._tie(student, (kind, value), why)
            row = {"kind": kind, "value": value, "student_id": student, "source": why}
            self._db.execute(_UNTIE, row)
            self._db.execute(identities.insert(), row)
        return student

    def remove(self, student: str) -> None:
        self._db.execute(identities.delete().where(identities.c.student_id == student))
        self._db.execute(tables.students.delete().where(tables.students.c.id == student))
        for key in self._keys.pop(student, {}):
            del self._owner[key]
        for form in spellings(self.names.pop(student)):
            self._named[form].discard(student)

    def _believable(self, person: Person, kind: Key, student: str, key: tuple[str, str]) -> bool:
        """Whether a key in common shows one person, and not a number that two systems both use."""
        source, name = self._keys[student][key], self.names[student]
        if source is Source.TA or kind is Key.GITHUB or Key.LABEL in (kind, key[0]):
            return True
        if kind not in OFFICIAL and (kind is Key.MOODLE or source is Source.DOWNLOAD):
            fits = kind is not Key.MOODLE or names_agree(person.name, name)
            return fits and not self._differ(person, student)
        if names_agree(person.name, name):
            return True
        if Key.ID in (kind, key[0]) and set(words(person.name)) & set(words(name)):
            return True
        ours = {theirs for theirs in self._keys[student] if theirs[0] != Key.MOODLE}
        clash = any(k not in ours and k[0] in dict(ours) for k in person.identity)
        return kind == key[0] and kind is not Key.ID and not clash

    def _differ(self, person: Person, student: str) -> bool:
        """Both have an id of one sort, and it is not the same id."""
        theirs = [key for key in person.identity if key[0] not in _CHANGEABLE]
        ours = [key for key in self._keys[student] if key[0] not in _CHANGEABLE]
        pairs = [
            (one[1], other[1])
            for one, other in itertools.product(theirs, ours)
            if one[0] == other[0]
            or (one[0] in OFFICIAL and other[0] in OFFICIAL and shape(one[1]) == shape(other[1]))
        ]
        # A spreadsheet may have dropped the leading zeros.
        return bool(pairs) and not any(one.lstrip("0") == other.lstrip("0") for one, other in pairs)

    def _like(self, person: Person) -> set[str]:
        """The students that a person could be, going by less than a key."""
        if Key.GITHUB in person.keys:  # anyone can take any username
            return set()
        if label := person.keys.get(Key.LABEL):
            cuts = itertools.islice(re.finditer(r"[\s_-]+", label), 10)
            halves = (
                self._called(label[: c.start()]) & self._called(label[c.end() :]) for c in cuts
            )
            return self._called(label) or set().union(*halves)
        first = person.name.partition(" ")[0]  # some sites put the login before the name
        hints = [
            person.keys.get(Key.EMAIL, "").partition("@")[0],
            person.keys.get(Key.CANVAS, ""),
            first if Key.BRIGHTSPACE in person.keys and not first.istitle() else "",
        ]
        hinted = {self.holder(kind, hint) for hint in hints for kind in (*OFFICIAL, Key.LABEL)}
        hinted |= {self._ids.get(fold(person.keys.get(kind, ""))) for kind in (Key.ID, Key.LOGIN)}
        agreeing = {s for s in hinted if s and names_agree(person.name, self.names[s])}
        return {s for s in agreeing or self.namesakes(person.name) if not self._differ(person, s)}

    def _called(self, text: str) -> set[str]:
        found = {self._ids.get(fold(text)), *(self.holder(kind, text) for kind in OFFICIAL)}
        return {student for student in found if student} or self.namesakes(text)

    def _new_id(self, person: Person) -> str:
        keys, slug = person.keys, "-".join(words(person.name))
        wishes = [keys.get(kind, "") for kind in (Key.ID, Key.LOGIN, Key.NUMBER, Key.LABEL)]
        email = keys.get(Key.EMAIL, "").lower()
        wishes += [email.partition("@")[0], email, slug]
        wishes += [f"{slug or 'participant'}-{value}" for value in keys.values()]
        safe = (re.sub(r"[^\w.@' -]+", "_", unicodedata.normalize("NFC", w)) for w in wishes)
        usable = [wish for wish in (w[:LONGEST_ID].strip(". -") for w in safe) if wish]
        numbered = (f"{[*usable, 'student'][0]}-{count}" for count in itertools.count(2))
        return next(w for w in itertools.chain(usable, numbered) if fold(w) not in self._ids)

    def _index(self, student: str) -> None:
        row = self._rows.get(student, {})
        for form in spellings(self.names.get(student, "")):
            self._named[form].discard(student)
        self.names[student] = " ".join(filter(None, (row.get("first_name"), row.get("last_name"))))
        self._ids.setdefault(fold(student), student)
        for form in spellings(self.names[student]):
            self._named[form].add(student)

    def _tie(self, student: str, key: tuple[str, str], source: Source) -> None:
        if key in self._owner:
            del self._keys[self._owner[key]][key]
        self._owner[key], self._keys[student][key] = student, source


_UNTIE = identities.delete().where(
    identities.c.kind == sa.bindparam("kind"), identities.c.value == sa.bindparam("value")
)
