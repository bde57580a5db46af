"""A gradebook on a real PostgreSQL server, shared by gradekit and stock nbgrader."""

import csv
import os
import shutil
import subprocess
import tempfile
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import pytest
from nbgrader.api import Gradebook as NbgraderGradebook
from peers.stock import nbgrader_marks, require
from support import (
    answer,
    autotest,
    feedback_page,
    filled_in,
    gradekit,
    make_course,
    nbgrader,
    notebook,
    save,
    submit,
    written,
)

from gradekit.grading.batch import Options, grade_class
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking.changes import give_mark
from gradekit.store.totals.deadlines import set_deadline, set_extension

CELLS = [answer("x", "x = 2"), autotest("even", "assert x % 2 == 0", 2), written("why", "Because.")]


@pytest.fixture
def url():
    require(find_spec("psycopg"), "psycopg")
    debians = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    path = os.pathsep.join([*debians, os.environ["PATH"]])
    pg_ctl = require(shutil.which("pg_ctl", path=path), "PostgreSQL")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def control(action, options=""):
            command = [pg_ctl, action, "-D", "data", "-l", "log", "-o", options]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        control("initdb", "--username=ta --auth=trust --no-sync --encoding=UTF8 --locale=C")
        control("start", f"-c listen_addresses='' -c fsync=off -k {folder}")
        try:
            yield f"postgresql+psycopg://ta@/postgres?host={folder}"
        finally:
            control("stop")


def totals(path, column):
    with path.open(encoding="utf-8-sig") as file:
        return {row["student_id"]: float(row[column]) for row in csv.DictReader(file)}


def test_grading_marking_regrading_and_export(tmp_path, url):
    config = f"c.CourseDirectory.db_url = {url!r}\nc.GradeKit.late_policy = 'percent'"
    root = make_course(tmp_path, CELLS, config)
    for student, x in (("ada", 2), ("bö", 4), ("cy", 2)):
        folder = submit(root, student, filled_in(root, {"x": f"x = {x}", "why": "So."})).parent
        save(folder / "timestamp.txt", "2026-03-02 12:00:00 UTC")
    gradekit("grade", "ps1", cwd=root)
    course = Course.open(root)
    set_deadline(course, "ps1", datetime(2026, 3, 2))

    with Gradebook(course) as gradebook, gradebook.writing() as db:
        for student in ("ada", "bö"):
            set_extension(course, db, "ps1", student, datetime(2026, 3, 3))
    marked = load_assignment(course, "ps1"), ("ps1", "why"), ["ada", "cy"]
    give_mark(course, *marked, marker="Tam", score=2, comment="Clear ✓")
    with NbgraderGradebook(url) as book:
        grade = book.find_grade("why", "ps1", "ps1", "bö")
        grade.manual_score, grade.needs_manual_grade = 0.5, False
        book.db.commit()

    stricter = [CELLS[0], autotest("two", "assert x == 2", 3), CELLS[2]]
    save(root / "source/ps1/ps1.ipynb", notebook(stricter))
    assert grade_class(course, "ps1", Options()).moved["bö"] == (2, 0)
    assert grade_class(course, "ps1", Options()).unchanged == 3
    assert "Clear ✓" in feedback_page(course, load_assignment(course, "ps1"), "ada", "ps1")
    gradekit("export", "ps1", "-o", "ours.csv", cwd=root)
    nbgrader("export", "--to", "theirs.csv", cwd=root)
    expected = {"ada": 5, "bö": 0.5, "cy": 4.5}
    assert totals(root / "ours.csv", "total") == totals(root / "theirs.csv", "score") == expected

    nbgrader("generate_assignment", "ps1", cwd=root)
    submit(root, "di", filled_in(root, {"x": "x = 2"}))
    nbgrader("autograde", "ps1", "--student", "di", cwd=root)
    assert nbgrader_marks(root, url=url)["di"] == {"two": 3, "why": 0}
    assert not (root / "gradebook.db").exists()
