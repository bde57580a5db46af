"""A real Dask scheduler and real workers, on loopback, with the settings that the docs give."""

import json
import re
import subprocess

import pytest
from graders import RIGHT, linux_only, plain_cells
from support import (
    REPO,
    environment,
    eventually,
    filled_in,
    gradekit,
    make_course,
    save,
    standings_of,
    start,
    submit,
)

from gradekit.errors import GradekitError
from gradekit.grading.cluster import require_private

pytestmark = linux_only
STUDENTS = 6


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """The environment of someone who has the key."""
    home = tmp_path_factory.mktemp("home")
    script = re.search(r"```sh\n(.*?)```", (REPO / "docs/cluster.md").read_text(), re.DOTALL)[1]
    subprocess.run(["bash", "-ec", script], env=environment({"HOME": home}), check=True)
    return {"DASK_CONFIG": home / "dask-key/dask.yaml"}


def dask(*arguments, folder, env, site=""):
    save(folder / "site" / "sitecustomize.py", site)
    env = {**env, "TMPDIR": folder, "PYTHONPATH": folder / "site"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return start("dask", *arguments, *local, cwd=folder, env=env)


@pytest.fixture(scope="module")
def address(tmp_path_factory, keyed):
    file = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
    options = ["--protocol", "tls", "--port", "0", "--scheduler-file", file]
    with dask("scheduler", *options, folder=file.parent, env=keyed):
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]


@pytest.fixture
def worker(address, keyed):
    options = ["worker", address, "--nthreads", "1", "--no-nanny"]
    return lambda folder, site="": dask(*options, folder=folder, env=keyed, site=site)


def pretend_installed(folder, library):
    save(folder / f"site/{library}.dist-info/METADATA", "Name: other\nVersion: 1.0")


@pytest.fixture
def course(tmp_path):
    root = make_course(tmp_path / "course", plain_cells(), "c.GradeKit.follow_through = True")
    for n in range(STUDENTS):
        square = [RIGHT["square"], "square = abs", "import os\nos._exit(1)"][n % 3]
        submit(root, f"s{n}", filled_in(root, {**RIGHT, "square": square}))
    return root


# A worker leaves a file as it starts a session. The doomed one then stops for good.
TELLTALE = """
import pathlib, sys, time
def starting(event, _):
    if event == "socket.sendmsg" and sys._getframe(1).f_code.co_name == "send_fds":
        pathlib.Path("graded").touch()
        time.sleep(600 * (pathlib.Path.cwd().name == "doomed"))
sys.addaudithook(starting)
"""


def test_marks_equal_local_ones_though_a_worker_is_killed(course, address, worker, keyed, tmp_path):
    """The survivor also has another version of a library, which only one student uses."""
    total = "import yaml\ntotal = 20 * hasattr(yaml, 'safe_load')"
    submit(course, "s3", filled_in(course, {**RIGHT, "total": total}))
    pretend_installed(tmp_path / "survivor", "pyyaml-0.1")
    save(tmp_path / "survivor/site/pyyaml-0.1.dist-info/top_level.txt", "yaml")
    broken = "import sys, yaml\nif sys.argv == ['-c', *sys.argv[1:]]: del yaml.safe_load"
    gradekit("grade", "ps1", cwd=course)
    local = {student: s.result for student, s in standings_of(course).items()}
    assert local["s3"].score == 7

    command = ["grade", "ps1", "--force", "--scheduler", address]
    with (
        worker(tmp_path / "doomed", TELLTALE) as doomed,
        start("gradekit", *command, cwd=course, env=keyed) as grading,
    ):
        eventually(lambda: (tmp_path / "doomed/graded").exists() or grading.poll() is not None)
        assert grading.poll() is None, grading.communicate()
        with worker(tmp_path / "survivor", TELLTALE + broken):
            doomed.kill()
            assert f"Graded {STUDENTS}" in "".join(grading.communicate())
            assert (tmp_path / "survivor/graded").exists()
            assert not list(tmp_path.glob("survivor/gradekit-*"))
    assert {student: s.result for student, s in standings_of(course).items()} == local


@pytest.mark.parametrize("fault", ["numpy-1.0", "no sandbox"])
def test_unfit_worker_is_refused(course, address, worker, keyed, tmp_path, fault):
    site = "from gradekit.engine.confine import landlock\nlandlock.abi_version = lambda: 0"
    if fault != "no sandbox":
        site = ""
        pretend_installed(tmp_path / "unfit", fault)
    with worker(tmp_path / "unfit", site):
        done = gradekit("grade", "ps1", "--scheduler", address, cwd=course, env=keyed, check=False)
    assert done.returncode == 1
    assert "refused" in done.stderr
    assert fault in done.stderr
    assert not (course / "autograded").exists()


def test_without_the_key_it_says_what_is_missing(course, address):
    done = gradekit("grade", "ps1", "--scheduler", address, cwd=course, check=False)
    assert (done.returncode, "certificate" in done.stderr) == (1, True)


def test_only_tls_and_this_machine_are_private():
    """Only the text is looked at: nothing is connected to."""
    for private in ("tls://node:1", "tcp://127.0.0.1:1", "localhost:1", "tcp://[::1]:1"):
        require_private(private)
    for exposed in ("tcp://node:1", "192.0.2.1:1", "tcp://0.0.0.0:1", "tcp://[", ""):
        with pytest.raises(GradekitError, match="anyone on the network"):
            require_private(exposed)
