"""The declared tables and the migrated ones are the same, and nbgrader's are left alone."""

import sqlite3
import subprocess
import sys
from pathlib import Path

import nbgrader
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from nbgrader.api import Base
from support import answer, make_course

from gradekit.errors import GradekitError
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema import METADATA, migrate


@pytest.fixture
def course(tmp_path):
    return Course.open(make_course(tmp_path, [answer("x", "x = 1")]))


def as_first_released(course):
    """With the fewest tables that 0.1.0 could leave."""
    engine = sa.create_engine(course.directories.db_url, poolclass=sa.NullPool)
    with engine.begin() as db:
        Base.metadata.create_all(db)
        db.exec_driver_sql("CREATE TABLE gradekit_format (version INTEGER NOT NULL)")
        db.exec_driver_sql("INSERT INTO gradekit_format VALUES (1)")


def differences(db):
    def ours(name, kind, _):
        return kind != "table" or (name.startswith("gradekit_") and name != migrate.VERSION_TABLE)

    found = compare_metadata(MigrationContext.configure(db, opts={"include_name": ours}), METADATA)
    keys = sa.inspect(db).get_pk_constraint
    return found + [
        name
        for name, table in METADATA.tables.items()
        if not found and keys(name)["constrained_columns"] != table.primary_key.columns.keys()
    ]


def test_migrated_and_declared_schemas_are_equal(course):
    as_first_released(course)
    for _ in range(2):
        with Gradebook(course) as gradebook, gradebook.reading() as db:
            assert differences(db) == []
            assert migrate.revision_of(db) == migrate.HEAD
    assert ScriptDirectory(str(Path(migrate.__file__).parent)).get_current_head() == migrate.HEAD
    (backup,) = (course.state / "backups").iterdir()
    assert sqlite3.connect(backup).execute("SELECT * FROM gradekit_format").fetchall() == [(1,)]


def test_a_failed_migration_changes_nothing(course):
    as_first_released(course)
    book = sqlite3.connect(course.root / "gradebook.db")
    book.execute("CREATE TABLE gradekit_excusal (x)")
    before = list(book.iterdump())
    with pytest.raises(GradekitError, match="intact"):
        Gradebook(course)
    assert list(book.iterdump()) == before


def test_a_new_gradebook_is_current_for_both_tools_and_a_newer_one_is_refused(course):
    theirs = ScriptDirectory(str(Path(nbgrader.__file__).parent / "alembic")).get_current_head()
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        assert differences(db) == []
        assert db.scalar(sa.text("SELECT version_num FROM alembic_version")) == theirs
        db.execute(sa.text(f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(GradekitError, match="newer gradekit"):
        Gradebook(course)


def test_a_new_gradebook_has_every_table_without_alembic_or_any_other_room(course):
    script = """
import sys
sys.modules["rfc3987_syntax"] = sys.modules["alembic"] = None
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
Gradebook(Course.open())
"""
    subprocess.run([sys.executable, "-c", script], cwd=course.root, check=True)
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        assert differences(db) == []
