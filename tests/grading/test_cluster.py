"""A real Dask scheduler and real workers, on loopback."""

import json

import pytest
from graders import RIGHT, linux_only, plain_cells
from support import eventually, filled_in, gradekit, make_course, save, standings_of, start, submit

pytestmark = linux_only


def dask(*arguments, folder, site=""):
    save(folder / "site" / "sitecustomize.py", site)
    env = {"TMPDIR": folder, "PYTHONPATH": folder / "site"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return start("dask", *arguments, *local, cwd=folder, env=env)


def worker(address, folder, site=""):
    return dask("worker", address, "--nthreads", "1", "--no-nanny", folder=folder, site=site)


@pytest.fixture
def address(tmp_path):
    file = tmp_path / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", file, folder=tmp_path / "scheduler"):
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]


@pytest.fixture
def course(tmp_path):
    root = make_course(tmp_path / "course", plain_cells(), "c.GradeKit.follow_through = True")
    slow = "import time\nopen('running', 'w')\ntime.sleep(0.3)\n"
    for n in range(12):
        square = [RIGHT["square"], "square = abs", "import os\nos._exit(1)"][n % 3]
        submit(
            root,
            f"s{n}",
            filled_in(root, {**RIGHT, "square": square, "total": slow + RIGHT["total"]}),
        )
    return root


def test_marks_equal_local_ones_though_a_worker_is_killed(course, address, tmp_path):
    gradekit("grade", "ps1", cwd=course)
    local = {student: s.result for student, s in standings_of(course).items()}
    with worker(address, tmp_path / "doomed") as doomed, worker(address, tmp_path / "survivor"):
        grading = start("gradekit", "grade", "ps1", "--force", "--scheduler", address, cwd=course)
        eventually(lambda: list(tmp_path.glob("doomed/*/*/work/running")))
        doomed.kill()
        assert "Graded 12" in grading.communicate(timeout=200)[0]
        assert not list(tmp_path.glob("survivor/gradekit-*"))
    assert {student: s.result for student, s in standings_of(course).items()} == local


@pytest.mark.parametrize("fault", ["numpy-1.0", "no sandbox"])
def test_unfit_worker_is_refused(course, address, tmp_path, fault):
    site = "from gradekit.engine.confine import landlock\nlandlock.abi_version = lambda: 0"
    if fault != "no sandbox":
        site = ""
        save(tmp_path / "unfit/site/numpy-1.0.dist-info/METADATA", "Name: other\nVersion: 1.0")
    with worker(address, tmp_path / "unfit", site):
        done = gradekit("grade", "ps1", "--scheduler", address, cwd=course, check=False)
    assert done.returncode == 1
    assert "refused" in done.stderr
    assert fault in done.stderr
    assert not (course / "autograded").exists()
