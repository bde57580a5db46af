"""Create a gradebook's tables, or back it up and migrate it.

Alembic is slow to import, so only a migration that is due loads it.
"""

import contextlib
import re
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import nbgrader
import sqlalchemy as sa
from nbgrader.api import Base

from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.schema import METADATA
from gradekit.store.schema.grading import formats

HEAD = "0005"
VERSION_TABLE = "gradekit_alembic_version"  # nbgrader's own is alembic_version
FORMAT = 2


def revision_of(db: sa.Connection) -> str | None:
    if not sa.inspect(db).has_table(VERSION_TABLE):
        return None
    revision: str | None = db.scalar(_version_table(VERSION_TABLE).select())
    return revision


def bring_up_to_date(course: Course, db: sa.Connection, name: str) -> bool:
    """Whether it migrated. Call it while writing, so that that happens whole, and only once."""
    revision, present = revision_of(db), sa.inspect(db).get_table_names()
    if revision == HEAD:
        return False
    if revision and revision > HEAD:
        raise GradekitError(f"{name} was written by a newer gradekit. Upgrade gradekit.")
    if formats.name in present:
        _back_up(course, db)
        _upgrade(db, revision)
        return True
    if not present:
        Base.metadata.create_all(db, checkfirst=False)
        _stamp(db, "alembic_version", _nbgrader_head())
    METADATA.create_all(db, checkfirst=False)
    db.execute(formats.insert().values(version=FORMAT))
    _stamp(db, VERSION_TABLE, HEAD)
    return False


def _upgrade(db: sa.Connection, revision: str | None) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(Path(__file__).parent))
    context = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE})
    with Operations.context(context):
        for script in reversed(list(scripts.iterate_revisions(HEAD, revision))):
            script.module.upgrade()
    context.stamp(scripts, HEAD)


def _back_up(course: Course, db: sa.Connection) -> None:
    """Into an SQLite file that only its owner can read, whatever the database."""
    path = course.state / "backups" / f"gradebook-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if db.dialect.name == "sqlite":  # a connection that is writing cannot be copied from
        with (
            contextlib.closing(sqlite3.connect(str(db.engine.url.database))) as source,
            contextlib.closing(sqlite3.connect(path)) as target,
        ):
            source.backup(target)
    else:
        _copy_tables(db, path)


def _copy_tables(db: sa.Connection, path: Path) -> None:
    found = sa.MetaData()
    found.reflect(
        db,
        only=lambda name, _: (
            name in Base.metadata.tables or name.startswith(("gradekit_", "alembic_"))
        ),
    )
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    with engine.begin() as backup:
        for table in found.tables.values():
            columns = (
                sa.Column(c.name, c.type.as_generic(), primary_key=c.primary_key) for c in table.c
            )
            copy = sa.Table(table.name, sa.MetaData(), *columns)
            copy.create(backup)
            for rows in db.execute(table.select()).mappings().partitions(1000):
                backup.execute(copy.insert(), [dict(row) for row in rows])


def _version_table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def _stamp(db: sa.Connection, name: str, revision: str) -> None:
    table = _version_table(name)
    table.create(db)
    db.execute(table.insert().values(version_num=revision))


def _nbgrader_head() -> str:
    """The one revision of nbgrader's that no other follows."""
    folder = Path(nbgrader.__file__).parent / "alembic" / "versions"
    scripts = "\n".join(path.read_text("utf-8") for path in folder.glob("*.py"))
    revisions, followed = (
        set(re.findall(rf"^{name} = ['\"](\w+)", scripts, re.MULTILINE))
        for name in ("revision", "down_revision")
    )
    (head,) = revisions - followed
    return str(head)
