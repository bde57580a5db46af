"""What grade files and class lists share: a header, a row for each person, columns for marks."""

import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import LONGEST, Person, words
from gradekit.lms.system import System
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key


class Name(Enum):
    FIRST = auto()
    LAST = auto()
    FULL = auto()


Roles = dict[Key | Name, int]  # the column that holds each of a person's ids and names

_HEADINGS: dict[Key | Name, str] = {  # without case, accents or spaces; the likeliest first
    Key.ID: "id|studentid|userid|sid|uid|identifier|studentidentifier",
    Key.LOGIN: "(sis)?login(id|name)?|username|netid|user|benutzername|nomdutilisateur",
    Key.NUMBER: "sisuserid|orgdefinedid|(student|id|matric(ulation)?|registration|roll|candidate)"
    "(number|no|nr|num)|(university|campus)id|matrikel(nummer|nr)|matricule|matricula",
    Key.EMAIL: "(student|university)?e?mail(address|adresse)?|courriel|correo(electronico)?",
    Name.FIRST: "(student)?(first|given|fore)names?|first|vorname|prenom|nombre",
    Name.LAST: "(student)?(last|family|sur)name|last|nachname|nom(defamille)?|apellidos?",
    Name.FULL: "(student|full|display)?name|student",
}
_SUFFIX = re.compile(r"(jr|sr|ii|iii|iv)\.?", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """One that could take an assignment's marks."""

    index: int
    title: str
    maximum: str = ""  # as written
    problem: str = ""  # why it cannot


@dataclass(frozen=True)
class Activity:
    """What a grade file says of one person's submission. Times are UTC."""

    submitted_at: datetime | None = None
    extended_to: datetime | None = None
    draft: bool = False
    group: str = ""
    locked: bool = False
    touched: bool = False  # a marker has saved something in the LMS, perhaps with no grade
    profile_name: str = ""  # which they chose themselves


@dataclass
class GradeFile:
    lms: System
    table: TextTable
    header: Row
    people: list[tuple[Row, Person]]
    columns: list[Column]
    text_columns: list[int]  # what students can type into, and the LMS does not read back
    activity: dict[int, Activity] = field(default_factory=dict)  # by line
    one_assignment: bool = False
    notes: list[str] = field(default_factory=list)
    capped: bool = False  # the LMS ignores a mark above the maximum
    upload_advice: tuple[str, ...] = ()  # for whoever uploads new marks in it


def heading(cell: str) -> str:
    return "".join(words(cell))


def find_column(header: Row, pattern: str) -> int | None:
    return next((i for i, c in enumerate(header.cells) if re.fullmatch(pattern, heading(c))), None)


def group_column(header: Row) -> int | None:
    """One such as "Project team" counts only if no other could be meant."""
    word = "(group|team|gruppe|groupe|grupo)"
    for pattern in (f"{word}(name|number|no)?", f"{word}(id|code)"):
        if (found := find_column(header, pattern)) is not None:
            return found
    titles = map(heading, header.cells)
    likely = [i for i, text in enumerate(titles) if re.fullmatch(f".+{word}(name|number)?", text)]
    return likely[0] if len(likely) == 1 else None


def find_roles(header: Row) -> Roles:
    headings, roles = [heading(cell) for cell in header.cells], {}
    for role, pattern in _HEADINGS.items():
        found = [i for i, text in enumerate(headings) if re.fullmatch(pattern, text)]
        if found:  # "Student ID" says more than an "ID" beside it, which may just count rows
            roles[role] = max(found, key=lambda i: len(headings[i]))
    if (
        Name.FULL in roles
        and (Name.FIRST in roles) != (Name.LAST in roles)
        and headings[roles[Name.FULL]] == "name"
    ):
        roles[Name.LAST if Name.FIRST in roles else Name.FIRST] = roles.pop(Name.FULL)
    return roles


def name_columns(roles: Roles) -> list[int]:
    return [roles[role] for role in (Name.FIRST, Name.LAST, Name.FULL) if role in roles]


def read_person(table: TextTable, row: Row, roles: Roles, prefix: str = "") -> Person:
    """`prefix` is what the LMS puts before each id."""
    keys = {}
    for kind in Key:
        value = re.sub(r"""^(?:'|="(.*)"$)""", r"\1", row[roles.get(kind)]).removeprefix(prefix)
        if re.fullmatch(r"\d[.,]\d+E\+\d+", value, re.IGNORECASE):
            raise bad_row(
                table, row, f"a spreadsheet has rounded an id to {value}", "Format ids as text"
            )
        if len(value) > LONGEST or not value.isprintable():
            raise bad_row(table, row, f"{value[:40]!r} is not an id", "Check its quotation marks")
        absent = value.lower() in ("", "-", "n/a", "#n/a") or (
            kind is Key.EMAIL and "@" not in value
        )
        if not absent:
            keys[kind] = re.sub(r"^(\d+)\.0$", r"\1", value)
    first, last, whole = (
        _tidy(row[roles.get(role)]) for role in (Name.FIRST, Name.LAST, Name.FULL)
    )
    if whole and not (first and last):
        last, _, first = (part.strip() for part in whole.rpartition(","))
        if not last or _SUFFIX.fullmatch(first):
            return Person(whole, keys)
    return Person(f"{first} {last}".strip(), keys, last)


def _tidy(name: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", unicodedata.normalize("NFC", name)).strip()


def read_number(text: str) -> float | None:
    """With either decimal mark. None for other text, and for 1,000, which could be 1 or 1000."""
    text = re.sub(r"[\s'’]", "", text)
    found = re.fullmatch(r"(-?\d{1,3}(?:[.,]\d{3})+(?=[.,])|-?\d+)(?:[.,](\d+))?", text)
    if not found or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    return float(f"{re.sub('[.,]', '', found[1])}.{found[2] or 0}")


def bad_row(table: TextTable, row: Row, cause: str, advice: str) -> GradekitError:
    return GradekitError(f"{table.path}, line {row.line}: {cause}. {advice}, and run this again.")
