"""However `grade` is stopped, nothing is lost or left running, and the next run finishes."""

import random
import shutil
import signal
import sqlite3
import time

import psutil
import pytest
from graders import RIGHT, linux_only, plain_cells
from support import eventually, filled_in, gradekit, make_course, save, standings_of, start, submit

pytestmark = linux_only
STUDENTS = 6
EXPECTED = {f"s{n:02}": 7 if n % 3 else 3 for n in range(STUDENTS)}

# Stops the grader at the Nth thing that it does to the gradebook, a file or the engine. Results are
# saved by their number and never by the clock, so a slow machine does nothing more than a fast one.
STOPPER = """
import atexit, itertools, os, resource, sys
if "ROOM" in os.environ:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(os.environ["ROOM"]), -1))
if "STOP_AT" in os.environ:
    import sqlalchemy
    from gradekit.grading import batch
    count, (at, how, saved) = itertools.count(1), map(int, os.environ["STOP_AT"].split())
    assert batch.SAVE_EVERY_SECONDS and batch.SAVE_EVERY_RESULTS
    batch.SAVE_EVERY_SECONDS, batch.SAVE_EVERY_RESULTS = 3600, saved
    def tick(*_):
        if next(count) == at:
            os.kill(os.getpid(), how)
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def after(connection, cursor, sql, *_):
        if sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "CREATE TABLE gr")):
            tick()
    sys.addaudithook(lambda event, _: event in ("os.rename", "socket.sendmsg") and tick())
    atexit.register(lambda: print("ticks", next(count)))
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("template"), plain_cells())
    for student, mark in EXPECTED.items():
        submit(
            root, student, filled_in(root, RIGHT if mark == 7 else {**RIGHT, "total": "total = 0"})
        )
    return root


@pytest.fixture
def course(template, tmp_path):
    (tmp_path / "scratch").mkdir()
    save(tmp_path / "site" / "sitecustomize.py", STOPPER)
    return shutil.copytree(template, tmp_path / "course")


def start_grading(course, *arguments, **env):
    env |= {"TMPDIR": course.parent / "scratch", "PYTHONPATH": course.parent / "site"}
    return start("gradekit", "grade", "ps1", *arguments, cwd=course, env=env)


def left_running(course):
    scratch = str(course.parent / "scratch")
    commands = (p.info["cmdline"] or [] for p in psutil.process_iter(["cmdline"]))
    return [command for command in commands if scratch in " ".join(command)]


def assert_whole(course):
    eventually(lambda: not left_running(course))
    with sqlite3.connect(course / "gradebook.db") as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for student, standing in standings_of(course).items():
        assert standing.total in (None, EXPECTED[student])


def assert_finishes(course):
    gradekit("grade", "ps1", cwd=course)
    assert {student: s.total for student, s in standings_of(course).items()} == EXPECTED
    assert all((course / "autograded" / s / "ps1/ps1.ipynb").exists() for s in EXPECTED)


def test_twenty_four_kill_points(course):
    at_the_end = STUDENTS + 1  # saving once takes the fewest steps, so every point is reached
    counted = start_grading(course, STOP_AT=f"0 0 {at_the_end}").communicate()[0]
    ticks = int(counted.rpartition("ticks")[2])
    seeded = random.Random(1)
    points = [*seeded.sample(range(1, ticks - 10), 18), *range(ticks - 8, ticks - 2)]
    for number, point in enumerate(points):
        if number % 6 == 0 or number >= 18:
            (course / "gradebook.db").unlink()
            (course / "gradebook.db-journal").unlink(missing_ok=True)
            for folder in ("autograded", ".gradekit"):
                shutil.rmtree(course / folder, ignore_errors=True)
        else:  # a regrade does less, so stop it proportionally sooner
            point = point // 2 + 1
        how = signal.SIGINT if number % 4 == 3 else signal.SIGKILL
        saved = 2 if number < 18 else at_the_end
        stopped = start_grading(course, "--force", STOP_AT=f"{point} {int(how)} {saved}")
        assert "Traceback" not in "".join(stopped.communicate())
        assert stopped.returncode != 0
        assert_whole(course)
        if number % 6 == 5:
            assert_finishes(course)


def test_kill_during_an_endless_loop_leaves_nothing(course):
    submit(
        course, "s00", filled_in(course, {"total": "open('looping', 'w')\n!sleep 600 & sleep 600"})
    )
    grading = start_grading(course)
    while not list(course.parent.glob("scratch/*/*/work/looping")):
        assert grading.poll() is None
        time.sleep(0.05)
    family = psutil.Process(grading.pid).children(recursive=True)
    grading.kill()
    grading.communicate()
    eventually(lambda: not left_running(course))
    assert [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
    assert list((course.parent / "scratch").iterdir()) == []


@pytest.mark.parametrize("room", [1_000, 50_000, 190_000])
def test_writes_that_fail_as_on_a_full_disk(course, room):
    full = start_grading(course, ROOM=room)
    said = "".join(full.communicate())
    assert (full.returncode, said[:6]) == (1, "Error:")
    assert_whole(course)
    assert_finishes(course)


def test_two_runs_and_a_marker_at_once(course):
    gradekit("grade", "ps1", cwd=course)
    runs, marks = [start_grading(course, "--force") for _ in range(2)], 0
    while any(run.poll() is None for run in runs):
        with sqlite3.connect(course / "gradebook.db", timeout=60) as db:
            db.execute(
                "UPDATE grade SET manual_score = coalesce(manual_score, 0) + 1 "
                "WHERE auto_score IS NULL"
            )
        marks += 1
        time.sleep(0.02)
    assert [run.wait() for run in runs] == [0, 0]
    assert {s: x.total - marks for s, x in standings_of(course).items()} == EXPECTED
