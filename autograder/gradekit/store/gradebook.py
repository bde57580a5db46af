"""The connection to nbgrader's gradebook, and the tables that gradekit adds to it.

We use nbgrader's table definitions but not its `Gradebook` class, which commits after every row.
Our tables have no foreign keys into nbgrader's, so its own commands work as if they were absent.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import nbgrader
import sqlalchemy as sa
from nbgrader.api import Base

from gradekit.errors import GradekitError
from gradekit.store.course import Course

FORMAT = 1
BUSY_SECONDS = 120

_NBGRADER: dict[str, sa.Table] = Base.metadata.tables
courses = _NBGRADER["course"]
students = _NBGRADER["student"]
assignments = _NBGRADER["assignment"]
notebooks = _NBGRADER["notebook"]
base_cells = _NBGRADER["base_cell"]
source_cells = _NBGRADER["source_cell"]
submissions = _NBGRADER["submitted_assignment"]
submitted_notebooks = _NBGRADER["submitted_notebook"]
grades = _NBGRADER["grade"]
comments = _NBGRADER["comment"]
CELL_TABLES = {
    "GradeCell": _NBGRADER["grade_cells"],
    "SolutionCell": _NBGRADER["solution_cells"],
    "TaskCell": _NBGRADER["task_cells"],
}

OWN_TABLES = sa.MetaData()  # a table defined on this is created when a gradebook is opened
formats = sa.Table("gradekit_format", OWN_TABLES, sa.Column("version", sa.Integer, nullable=False))
results = sa.Table(
    "gradekit_result",
    OWN_TABLES,
    sa.Column("submission_id", sa.String(32), primary_key=True),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("record", sa.Text, nullable=False),
)
retired = sa.Table(  # hand marks and comments of cells that the source no longer has
    "gradekit_retired",
    OWN_TABLES,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("submission_id", sa.String(32), nullable=False, index=True),
    sa.Column("notebook", sa.String(128), nullable=False),
    sa.Column("grade_id", sa.String(128), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("fields", sa.JSON, nullable=False),
)


class Gradebook:
    """Use as `with Gradebook(course) as gradebook, gradebook.writing() as db:`."""

    def __init__(self, course: Course) -> None:
        self.course_id: str = course.directories.course_id or "default_course"
        with self._explained("c.CourseDirectory.db_url"):
            url = sa.make_url(course.directories.db_url)
            self._sqlite = url.get_backend_name() == "sqlite"
            if self._sqlite:
                url = url.set(database=str(course.root / (url.database or "")))
            self._name = str(url.database) if self._sqlite else url.render_as_string()
            options = {"timeout": BUSY_SECONDS} if self._sqlite else {}
            self._engine = sa.create_engine(url, connect_args=options)
        self._prepare()

    def __enter__(self) -> "Gradebook":
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view."""
        with self._explained(self._name), self._engine.connect() as db:
            if self._sqlite:
                db.exec_driver_sql("BEGIN")
            else:
                db.execution_options(isolation_level="REPEATABLE READ")
            yield db

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction. Writers take turns, so what it reads stays true until it commits."""
        with self._explained(self._name), self._engine.begin() as db:
            if self._sqlite:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            elif db.dialect.name == "postgresql":
                db.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('gradekit'))")
            yield db

    def assignment_id(self, db: sa.Connection, name: str) -> str:
        """The id of an assignment's row, made if need be. Call it while writing."""
        if found := db.scalar(sa.select(assignments.c.id).where(assignments.c.name == name)):
            return str(found)
        if not db.scalar(sa.select(courses.c.id).where(courses.c.id == self.course_id)):
            db.execute(courses.insert().values(id=self.course_id))
        return insert(db, assignments, name=name, course_id=self.course_id)

    def _prepare(self) -> None:
        with self.reading() as db:
            present = set(sa.inspect(db).get_table_names())
            version = db.scalar(sa.select(formats.c.version)) if formats.name in present else None
        if version and version > FORMAT:
            raise GradekitError(f"{self._name} was written by a newer gradekit. Upgrade gradekit.")
        if present >= OWN_TABLES.tables.keys():
            return
        with self.writing() as db:
            if not sa.inspect(db).get_table_names():
                _create_as_nbgrader_does(db)
            OWN_TABLES.create_all(db)
            if not db.scalar(sa.select(formats.c.version)):
                db.execute(formats.insert().values(version=FORMAT))

    @staticmethod
    @contextlib.contextmanager
    def _explained(name: str) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.ArgumentError, ModuleNotFoundError) as error:
            raise GradekitError(
                f"The gradebook ({name}) cannot be used: {getattr(error, 'orig', error)}\n"
                "What was saved before is intact. Check the disk space, the permissions and "
                "db_url (a gradebook from an old nbgrader needs `nbgrader db upgrade`, and "
                "PostgreSQL needs the `postgres` extra), then run the command again."
            ) from error


def insert(db: sa.Connection, table: sa.Table, **values: object) -> str:
    """Add a row, and return its id."""
    return str(db.execute(table.insert(), values).inserted_primary_key[0])  # type: ignore[index]


def _create_as_nbgrader_does(db: sa.Connection) -> None:
    from alembic.script import ScriptDirectory  # slow to import, and needed once a course

    Base.metadata.create_all(db)
    migrations = ScriptDirectory(str(Path(nbgrader.__file__).parent / "alembic"))
    column = sa.Column("version_num", sa.String(32), nullable=False)
    versions = sa.Table("alembic_version", sa.MetaData(), column)
    versions.create(db)
    db.execute(versions.insert().values(version_num=migrations.get_current_head()))
