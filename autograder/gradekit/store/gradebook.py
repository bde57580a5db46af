"""The connection to nbgrader's gradebook.

We use nbgrader's table definitions but not its `Gradebook` class, which commits after every row.
"""

import contextlib
from collections.abc import Collection, Iterator

import sqlalchemy as sa
from nbgrader.api import Base

from gradekit.errors import GradekitError
from gradekit.store import schema
from gradekit.store.course import Course
from gradekit.store.schema import migrate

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

results = schema.grading.results
retired = schema.grading.retired
with_results = submissions.join(assignments).join(
    results, results.c.submission_id == submissions.c.id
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
        self._prepare(course)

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

    def _prepare(self, course: Course) -> None:
        with self.reading() as db:
            revision = migrate.revision_of(db)
        if revision != migrate.HEAD:
            with self.writing() as db:
                if migrate.bring_up_to_date(course, db, self._name):
                    from gradekit.store.results import old_results  # it imports this module

                    old_results.carry_over(course, db)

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


def among(table: sa.Table, students: Collection[str] | None) -> sa.ColumnElement[bool]:
    return sa.true() if students is None else table.c.student_id.in_(students)


def insert(db: sa.Connection, table: sa.Table, **values: object) -> str:
    """Add a row, and return its id."""
    return str(db.execute(table.insert(), values).inserted_primary_key[0])  # type: ignore[index]
