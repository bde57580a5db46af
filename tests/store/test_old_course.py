"""A course that 0.1.0 graded and marked (see make_old_course.py) opens whole."""

import json
import shutil
import sqlite3
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from nbgrader.api import Base
from peers.test_postgresql import url  # noqa: F401
from store.recorded import change, totals
from store.test_schema import differences
from support import save, standings_of

from gradekit.grading.batch import Options, grade_class
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.pending import find_pending
from gradekit.store.schema.versions import r0001_first_release
from gradekit.store.totals.adjustments import set_adjustment
from gradekit.store.totals.groups import set_groups

SUBMITTED = {"ada", "bö", "cy", "di", "pdf"}


@pytest.fixture
def root(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("course-0.1.0.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def summary(root):
    found = standings_of(root)
    return {name: [s.state, s.total, s.penalty, s.flags] for name, s in found.items()}


def expected(root):
    stored = json.loads((root / "expected.json").read_text())
    return {n: [s, pytest.approx(t), pytest.approx(p), f] for n, (s, t, p, f) in stored.items()}


def pending(root):
    course = Course.open(root)
    with Gradebook(course) as gradebook:
        return set(find_pending(course, gradebook, load_assignment(course, "ps1")).students)


def edit(path, old, new):
    assert old in path.read_text()
    save(path, path.read_text().replace(old, new))


def grade(root, **options):
    return grade_class(
        Course.open(root), "ps1", Options(sandbox=sys.platform == "linux", **options)
    )


def test_it_opens_with_the_same_marks_and_needs_no_grading(root):
    def by_hand():
        book = sqlite3.connect(root / "gradebook.db")
        columns = "grade_id, student, ticked, direct, note, marker, at, score"
        queries = ("SELECT items FROM gradekit_rubric", f"SELECT {columns} FROM gradekit_hand_mark")
        return [sorted(book.execute(query), key=repr) for query in queries]

    before = by_hand()
    assert summary(root) == expected(root)
    assert {state for state, *_ in summary(root).values()} == {"final"}
    assert by_hand() == before and all(before)
    assert standings_of(root)["cy"].lateness.due == datetime(2026, 3, 3, 12)
    assert pending(root) == set()
    assert len(list((root / ".gradekit/backups").iterdir())) == 1


@pytest.mark.parametrize(
    ("path", "old", "new", "stale"),
    [
        ("submitted/ada/ps1/ps1.ipynb", "x = 4", "x = 3", {"ada"}),
        ("submitted/ada/ps1/ps1.ipynb", "It is doubled.", "", {"ada"}),
        ("submitted/ada/ps1/ps1.ipynb", '"cells"', '"cut', {"ada"}),
        ("submitted/cy/ps1/ps1.ipynb", "y = 2\\nx = y + y", "x = y + y\\ny = 2", {"cy"}),
        ("submitted/di/ps1/mine.ipynb", "x = 4", "x = 3", {"di"}),
        ("submitted/bö/ps1/answer.png", "a picture", "another", {"bö"}),
        ("submitted/pdf/ps1/work.pdf", "the work", "other work", {"pdf"}),
        ("submitted/ada/ps1/timestamp.txt", "03-01", "03-09", {"ada"}),
        ("source/ps1/ps1.ipynb", "(x, 4)", "(x, 5)", SUBMITTED),
        ("source/ps1/ps1.ipynb", '"points": 3', '"points": 2', SUBMITTED | {"gone"}),
        ("source/ps1/start.txt", "2", "3", SUBMITTED),
    ],
)
def test_what_had_changed_before_the_upgrade_is_stale(root, path, old, new, stale):
    edit(root / path, old, new)
    assert {name for name, (state, *_) in summary(root).items() if state != "final"} == stale
    assert pending(root) == stale - {"gone"}


def test_it_is_backed_up_and_migrated_on_postgresql(root, url):  # noqa: F811
    local, server = (
        sa.create_engine(u, poolclass=sa.NullPool) for u in (f"sqlite:///{root}/gradebook.db", url)
    )
    with local.connect() as old, server.begin() as db:
        with Operations.context(MigrationContext.configure(db)):
            r0001_first_release.upgrade()
        Base.metadata.create_all(db)
        (there := sa.MetaData()).reflect(db)
        for table in there.sorted_tables:
            if sa.inspect(old).has_table(table.name):
                columns = (sa.column(column.name, column.type.as_generic()) for column in table.c)
                for row in old.execute(sa.table(table.name, *columns).select()).mappings():
                    db.execute(table.insert(), dict(row))
    (root / "gradebook.db").unlink()
    settings = (root / "nbgrader_config.py").read_text()
    save(root / "nbgrader_config.py", f"{settings}c.CourseDirectory.db_url = {url!r}")
    with ThreadPoolExecutor(2) as pool:  # only one of them migrates
        assert list(pool.map(summary, [root, root])) == [expected(root)] * 2
    course = Course.open(root)
    change(course, set_groups, "ps1", {"Pair": ["ada", "new"]})
    change(course, set_adjustment, "ps1", "new", 1, "A bonus.", "Tam")
    assert totals(course)["new"] == 9
    with server.connect() as db:
        assert differences(db) == []

    (backup,) = (root / ".gradekit/backups").iterdir()
    backup.rename(root / "gradebook.db")
    save(root / "nbgrader_config.py", settings)
    assert summary(root) == expected(root)


def test_marks_stay_final_without_the_executed_notebooks(root):
    shutil.rmtree(root / "autograded")
    assert summary(root) == expected(root)


def test_grading_again_puts_no_hand_mark_back_in_the_queue(root):
    assert grade(root, force=True).graded == len(SUBMITTED)
    assert {n: row[:3] for n, row in summary(root).items()} == {
        n: row[:3] for n, row in expected(root).items()
    }


def test_but_a_file_that_was_replaced_does(root):
    save(root / "submitted/bö/ps1/answer.png", "replaced before the upgrade")
    standings_of(root)
    save(root / "submitted/pdf/ps1/work.pdf", "replaced after it")
    assert grade(root).graded == 2
    waiting = {
        n: [i for (_, i), m in s.marks.items() if m.recheck] for n, s in standings_of(root).items()
    }
    assert {name: ids for name, ids in waiting.items() if ids} == {
        "bö": ["why", "sketch"],
        "pdf": ["x-test", "why", "sketch"],
    }
    assert standings_of(root)["pdf"].state == "needs marking"


def test_hand_marks_follow_new_names(root):
    standings_of(root)
    for old in ("x", "x-test", "why", "sketch"):
        edit(root / "source/ps1/ps1.ipynb", f'"grade_id": "{old}"', f'"grade_id": "q-{old}"')
    (root / "source/ps1/ps1.ipynb").rename(root / "source/ps1/lab.ipynb")
    assert summary(root)["gone"][:2] == ["stale", None]
    assert not [warning for warning in grade(root).warnings if "no longer" in warning]
    assert {n: row[:3] for n, row in summary(root).items()} == {
        n: row[:3] for n, row in expected(root).items()
    }
    book = sqlite3.connect(root / "gradebook.db")
    assert book.execute("SELECT notebook, grade_id FROM gradekit_rubric").fetchall() == [
        ("lab", "q-why")
    ]
