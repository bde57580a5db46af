"""Personal links. Each is made from the course's key and a salt, so it can be shown again."""

import functools
import hmac
import secrets
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.site import LINK_PATH, User
from gradekit.model.spreadsheet import as_text
from gradekit.store.course import Course
from gradekit.store.files import PRIVATE, as_csv, refuse_to_replace, write_file
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.site import links
from gradekit.store.site.people import People, find_user, token_digest
from gradekit.store.site.settings import checked_address, site_address, site_folder

TOKEN_LENGTH = 40  # hexadecimal digits: 160 bits


class Links:
    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self._course, self._gradebook = course, gradebook

    def signature(self, purpose: str) -> str:
        return hmac.new(self._key, purpose.encode(errors="replace"), "sha256").hexdigest()

    def address(self, url: str = "") -> str:
        """What links start with: `url`, or else the site's own address."""
        return checked_address(url) if url else site_address(self._course)

    def of(self, people: Sequence[str], *, is_staff: bool, url: str = "") -> dict[str, str]:
        """Each person's link, the same every time until it is revoked."""
        key, tokens, address = self._key, defaultdict(str), self.address(url)
        with self._gradebook.writing() as db:
            for row in db.execute(links.select().filter_by(is_staff=is_staff)).all():
                if token_digest(token := _token(key, row.salt)) == row.digest:
                    tokens[row.person] = token
            for person in (person for person in people if not tokens[person]):
                tokens[person] = _token(key, salt := secrets.token_hex(16))
                digest = token_digest(tokens[person])
                values = {"digest": digest, "is_staff": is_staff, "person": person, "salt": salt}
                db.execute(links.insert(), values)
        return {person: f"{address}{LINK_PATH}/{tokens[person]}" for person in people}

    def owner(self, token: str) -> User | None:
        with self._gradebook.reading() as db:
            row = db.execute(links.select().filter_by(digest=token_digest(token))).first()
            return find_user(db, row.person, is_staff=row.is_staff) if row else None

    def table(self, url: str = "") -> tuple[bytes, int]:
        """A CSV for a mail merge, and the number of students in it."""
        if not (students := People(self._course, self._gradebook).students()):
            raise GradekitError(
                "The course has no students yet. Read in a class list first: gradekit roster FILE"
            )
        found = self.of([student.id for student in students], is_staff=False, url=url)
        rows = [(as_text(s.id), as_text(s.email or ""), found[s.id]) for s in students]
        return as_csv([("student_id", "email", "link"), *rows]).encode(), len(students)

    def write_table(self, path: Path, url: str = "") -> int:
        refuse_to_replace(path, rb"\W*student_id\W+email\W+link", "a table of links")
        table, count = self.table(url)
        write_file(path, table, PRIVATE)
        return count

    @functools.cached_property
    def _key(self) -> bytes:
        path = site_folder(self._course) / "key"
        with self._gradebook.writing():  # so that two commands cannot each make one
            if not path.exists():
                write_file(path, secrets.token_hex(32).encode(), PRIVATE)
        return path.read_bytes()


def _token(key: bytes, salt: str) -> str:
    return hmac.new(key, salt.encode(), "sha256").hexdigest()[:TOKEN_LENGTH]
