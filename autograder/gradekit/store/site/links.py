"""Personal links. Each is made from the course's key and a salt, so it can be shown again."""

import csv
import hmac
import io
import os
import secrets
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.spreadsheet import as_text
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.site import links
from gradekit.store.site.people import User, class_list, find_user, token_digest
from gradekit.store.site.settings import site_address, site_folder

LINK_PATH = "/link"
TOKEN_LENGTH = 40  # hexadecimal digits: 160 bits
_COLUMNS = ("student_id", "email", "link")


def course_key(course: Course) -> bytes:
    """Call it while writing to the gradebook, so that two commands cannot each make one."""
    path = site_folder(course) / "key"
    if not path.exists():
        _write_private(path, secrets.token_hex(32).encode())
    return path.read_bytes()


def links_of(
    course: Course, gradebook: Gradebook, people: Sequence[str], *, is_staff: bool, url: str = ""
) -> dict[str, str]:
    """Each person's link, the same every time until it is revoked."""
    with gradebook.writing() as db:
        key, tokens = course_key(course), defaultdict(str)
        for row in db.execute(links.select().filter_by(is_staff=is_staff)).all():
            if token_digest(token := _token(key, row.salt)) == row.digest:
                tokens[row.person] = token
        for person in (person for person in people if not tokens[person]):
            tokens[person] = _token(key, salt := secrets.token_hex(16))
            digest = token_digest(tokens[person])
            values = {"digest": digest, "is_staff": is_staff, "person": person, "salt": salt}
            db.execute(links.insert(), values)
    address = url or site_address(course)
    return {person: f"{address}{LINK_PATH}/{tokens[person]}" for person in people}


def link_user(gradebook: Gradebook, token: str) -> User | None:
    with gradebook.reading() as db:
        row = db.execute(links.select().filter_by(digest=token_digest(token))).first()
        return find_user(db, row.person, is_staff=row.is_staff) if row else None


def links_table(course: Course, gradebook: Gradebook, url: str = "") -> tuple[bytes, int]:
    """A CSV for a mail merge, and the number of students in it."""
    with gradebook.reading() as db:
        students = class_list(db, course)
    if not students:
        raise GradekitError(
            "The course has no students yet. Read in a class list first: gradekit roster FILE"
        )
    found = links_of(course, gradebook, [s.id for s in students], is_staff=False, url=url)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows((as_text(s.id), as_text(s.email or ""), found[s.id]) for s in students)
    return text.getvalue().encode(), len(students)


def write_links(course: Course, gradebook: Gradebook, path: Path, url: str = "") -> int:
    header = ",".join(_COLUMNS).encode()
    if path.is_file() and (old := path.read_bytes()) and header not in old[:100]:
        raise GradekitError(f"{path} is not a table of links, and would be lost. Name a new file.")
    table, count = links_table(course, gradebook, url)
    _write_private(path, table)
    return count


def _token(key: bytes, salt: str) -> str:
    return hmac.new(key, salt.encode(), "sha256").hexdigest()[:TOKEN_LENGTH]


def _write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step, with one that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    draft.replace(path)
