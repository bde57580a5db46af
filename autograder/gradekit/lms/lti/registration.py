"""The LMS that a course trusts, which of its courses is ours, and the key that we sign with."""

import importlib.util
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.files import PRIVATE, write_file
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema import lti as tables
from gradekit.store.schema.site import sessions

STAFF_PREFIX = "lti:"  # before the LMS's id, it names a member of staff on the site
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Platform:
    issuer: str
    client_id: str
    deployment_ids: list[str]
    login_url: str
    token_url: str
    keys_url: str
    audience: str = ""  # of requests for a token, where that is not `token_url`

    @classmethod
    def moodle(cls, address: str, client_id: str, deployment_ids: list[str]) -> "Platform":
        address = address.rstrip("/")
        urls = [f"{address}/mod/lti/{page}.php" for page in ("auth", "token", "certs")]
        return cls(address, client_id, deployment_ids, *urls)


@dataclass(frozen=True)
class Context:
    """A course in the LMS, and the services that its launches have offered."""

    id: str
    title: str = ""
    connected: bool = False
    members_url: str = ""
    columns_url: str = ""
    scopes: list[str] = field(default_factory=list)


def require_installed() -> None:
    if importlib.util.find_spec("pylti1p3") is None:
        raise GradekitError(
            "LTI needs gradekit's `lti` extra. In gradekit's folder, run: pip install \".[lti]\""
        )


def register(course: Course, platform: Platform) -> None:
    """Replaces the earlier registration. What we knew of another LMS is forgotten."""
    for url in (platform.login_url, platform.token_url, platform.keys_url):
        _require_safe(url)
    _make_key(course)
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        if (earlier := read_platform(db)) and earlier.issuer != platform.issuer:
            _forget_the_lms(db)
        db.execute(tables.platforms.delete())
        db.execute(tables.platforms.insert(), asdict(platform))


def unregister(course: Course) -> None:
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        _forget_the_lms(db)


def _forget_the_lms(db: sa.Connection) -> None:
    _sign_its_people_out(db)
    for table in (tables.platforms, tables.contexts, tables.users, tables.columns, tables.scores):
        db.execute(table.delete())


def _sign_its_people_out(db: sa.Connection) -> None:
    """Staff from an LMS are on no list of ours, so nothing else could end their sessions."""
    person = sessions.c.person
    is_staff = sessions.c.is_staff & person.startswith(STAFF_PREFIX)
    is_student = ~sessions.c.is_staff & person.in_(sa.select(tables.users.c.student_id))
    db.execute(sessions.delete().where(is_staff | is_student))


def connect(course: Course, context_id: str) -> Context:
    """From now on, only people in this one of the LMS's courses can sign in."""
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        require_platform(db)
        context = read_contexts(db).get(context_id)
        if context is None:
            raise GradekitError(
                f"Nobody has opened gradekit from a course with the id {context_id!r}. Open it "
                "once from the LMS as an instructor: the page that appears gives the id."
            )
        if not context.connected:
            _sign_its_people_out(db)
            db.execute(tables.contexts.update().values(connected=False))
            db.execute(tables.columns.delete())
            save_context(db, replace(context, connected=True))
    return context


def read_platform(db: sa.Connection) -> Platform | None:
    row = db.execute(tables.platforms.select()).mappings().first()
    return Platform(**row) if row else None


def require_platform(db: sa.Connection) -> Platform:
    if platform := read_platform(db):
        return platform
    raise GradekitError("No LMS is registered for this course. Run `gradekit lti register`.")


def read_contexts(db: sa.Connection) -> dict[str, Context]:
    return {row["id"]: Context(**row) for row in db.execute(tables.contexts.select()).mappings()}


def require_context(db: sa.Connection) -> Context:
    for context in read_contexts(db).values():
        if context.connected:
            return context
    raise GradekitError(
        "No course in the LMS is connected yet. Open gradekit once from the LMS as an instructor, "
        "and run the `gradekit lti connect` command that it shows."
    )


def save_context(db: sa.Connection, context: Context) -> None:
    db.execute(tables.contexts.delete().filter_by(id=context.id))
    db.execute(tables.contexts.insert(), asdict(context))


def read_key(course: Course) -> str:
    """Our private key, as PEM."""
    if not _key_path(course).exists():
        raise GradekitError(f"{_key_path(course)} is missing. Run `gradekit lti register` again.")
    return _key_path(course).read_text("ascii")


def _key_path(course: Course) -> Path:
    return course.state / "lti-key.pem"


def _make_key(course: Course) -> None:
    require_installed()
    from jwcrypto.jwk import JWK  # type: ignore[import-untyped]

    if not (path := _key_path(course)).exists():
        key = JWK.generate(kty="RSA", size=2048).export_to_pem(private_key=True, password=None)
        write_file(path, key, PRIVATE)


def _require_safe(url: str) -> None:
    try:
        parts = urlsplit(url)
        safe = parts.hostname and parts.scheme == "https"
        if safe or (parts.scheme == "http" and parts.hostname in _LOOPBACK):
            return
    except ValueError:
        pass
    raise GradekitError(f"{url!r} is not an https:// address. Copy it again from the LMS.")
