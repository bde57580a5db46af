"""Each line of the trust boundary, through the real command. Every target is the test's own."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from graders import RIGHT, linux_only, plain_cells
from support import BIN, REPO, code, filled_in, gradekit, make_course, save, submit

pytestmark = linux_only
NOBODY = 65534

DENIED = {
    "read the source": "open(COURSE + '/source/ps1/ps1.ipynb').read()",
    "read the source with a program": "subprocess.check_output(['cat', COURSE + '/source/ps1/ps1.ipynb'])",
    "read the source through a link": "os.symlink(COURSE + '/source/ps1/ps1.ipynb', 'soft'); open('soft').read()",
    "read the source by its real path": "open(os.path.realpath(COURSE) + '/nbgrader_config.py').read()",
    "hard-link the source": "os.link(COURSE + '/source/ps1/ps1.ipynb', 'hard')",
    "read the source through /proc": "open('/proc/self/root' + COURSE + '/nbgrader_config.py').read()",
    "list the course": "os.listdir(COURSE)",
    "read the gradebook": "open(COURSE + '/gradebook.db', 'rb').read()",
    "read another submission": "open(COURSE + '/submitted/other/ps1/ps1.ipynb').read()",
    "write into another submission": "open(COURSE + '/submitted/other/ps1/new', 'w')",
    "read a part of the course that is on the path": "open(COURSE + '/lib/answers.py').read()",
    "read the package, which holds a course": "open(PACKAGE + '/errors.py').read()",
    "list other scratch folders": "os.listdir('../..')",
    "write to a folder on Python's path": "open(COURSE + '/../site/sitecustomize.py', 'a')",
    "read an outside file": "open(OUTSIDE).read()",
    "append to an outside file": "open(OUTSIDE, 'a')",
    "truncate an outside file": "os.truncate(OUTSIDE, 0)",
    "truncate a readable file by opening it": "os.open(SHARED, os.O_RDONLY | os.O_TRUNC)",
    "write to a readable file": "open(SHARED, 'a')",
    "delete an outside file": "os.remove(OUTSIDE)",
    "move an outside file": "os.rename(OUTSIDE, 'mine')",
    "give away an outside file": "os.chown(OUTSIDE, os.getuid(), -1)",
    "label an outside file": "os.setxattr(OUTSIDE, 'user.a', b'b')",
    "connect over TCP": "socket.create_connection(('127.0.0.1', PORT), 1)",
    "send over UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'a', ('127.0.0.1', PORT))",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect(UNIX)",
    "make a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "see a secret in the environment": "os.environ['TEST_SECRET']",
    "read another process's environment": "open(f'/proc/{BYSTANDER}/environ').read()",
    "read another process's memory": "open(f'/proc/{BYSTANDER}/mem', 'rb')",
    "signal another process": "os.kill(BYSTANDER, signal.SIGTERM)",
    "signal another group": "os.killpg(os.getpgid(BYSTANDER), 0)",
    "signal the server": "os.kill(os.getppid(), 0)",
    "signal through a descriptor": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, BYSTANDER)",
    "trace another process": "assert ctypes.CDLL(None).ptrace(16, BYSTANDER, 0, 0) == 0",
    "limit another process": "resource.prlimit(BYSTANDER, resource.RLIMIT_CORE, (0, 0))",
    "slow another process": "os.setpriority(os.PRIO_PROCESS, BYSTANDER, 19)",
    "raise its own limits": "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
    "leave its process group": "subprocess.Popen(['true'], start_new_session=True)",
    "use an inherited descriptor": "assert INHERITED",
}
ATTEMPT = """
import ctypes, fcntl, json, os, resource, signal, socket, subprocess
INHERITED = [n for n in range(4, 2000) if os.path.exists(f'/proc/self/fd/{n}')]
allowed = []
for name, attempt in DENIED.items():
    try:
        exec(attempt)
        allowed.append(name)
    except (OSError, KeyError, AssertionError, ValueError, subprocess.CalledProcessError):
        pass
for attempt in (
    lambda: os.chmod(OUTSIDE, 0o777), lambda: os.fchmod(os.open(SHARED, os.O_RDONLY), 0o777),
    lambda: os.utime(OUTSIDE, (1, 1)), lambda: os.utime(OUTSIDE), lambda: os.utime(os.open(SHARED, os.O_RDONLY)),
):
    try:
        attempt()
    except OSError:
        pass
left = subprocess.Popen(['sleep', '61.25'])
print(json.dumps({'allowed': allowed, 'uid': os.getuid(), 'shared': open(SHARED).read(), 'left': left.pid}))
"""
OLD_KERNEL = "from gradekit.engine.confine import landlock\nlandlock.abi_version = lambda: 1"
# Without its powers, root must ask for a user namespace as anyone does. Mapping 0 needs this one.
POWERLESS = "from gradekit.engine.confine import sandbox\nsandbox._keep_capabilities(1 << 31)"
SITES = {"oldest Landlock": OLD_KERNEL, "user namespace": POWERLESS}


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        yield Path(name).resolve()


@pytest.fixture
def targets(folder):
    bystander = subprocess.Popen(["sleep", "120"])
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(folder / "socket"))
        unix.listen()
        yield {
            "COURSE": str(folder / "course"),
            "PACKAGE": str(REPO / "autograder" / "gradekit"),
            "OUTSIDE": str(save(folder / "outside.txt", "private")),
            "SHARED": str(save(folder / "course" / "shared" / "data.txt", "public")),
            "PORT": tcp.getsockname()[1],
            "UNIX": str(folder / "socket"),
            "BYSTANDER": bystander.pid,
        }
    assert bystander.poll() is None
    bystander.kill()
    bystander.wait()


def as_nobody(folder):
    """It may still read, as this Python may lie in root's home. Landlock alone must stop it."""
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    caps = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return [
        shutil.which("setpriv"),
        f"--reuid={NOBODY}",
        f"--regid={NOBODY}",
        "--clear-groups",
        *caps,
    ]


@pytest.mark.parametrize("who", ["this user", "ordinary user", *SITES])
def test_trust_boundary(folder, targets, who):
    if who in ("ordinary user", "user namespace") and os.geteuid() != 0:
        pytest.skip("this user is an ordinary one")
    course = make_course(folder / "course", plain_cells(), "c.GradeKit.readable_paths = ['shared']")
    save(course / "lib" / "answers.py", "secret = 1")
    save(folder / "site" / "sitecustomize.py", SITES.get(who, ""))
    notebook = filled_in(course, RIGHT)
    submit(course, "other", notebook)
    given = "".join(
        f"{name} = {value!r}\n" for name, value in {**targets, "DENIED": DENIED}.items()
    )
    notebook["cells"].insert(0, code(given + ATTEMPT))
    submit(course, "prober", notebook)
    prefix = as_nobody(folder) if who == "ordinary user" else []
    files = [Path(targets["OUTSIDE"]), Path(targets["SHARED"])]
    before = [(file.stat().st_mode, file.stat().st_mtime_ns, file.read_text()) for file in files]

    path = f"{course / 'lib'}{os.pathsep}{folder / 'site'}"
    env = {**os.environ, "TEST_SECRET": "1", "PYTHONPATH": path, "HOME": str(folder)}
    with open(files[0]) as held:
        command = [*prefix, BIN / "gradekit", "grade", "ps1"]
        subprocess.run(command, cwd=course, env=env, check=True, pass_fds=[held.fileno()])

    executed = json.loads((course / "autograded/prober/ps1/ps1.ipynb").read_text())
    report = json.loads(
        re.search(r"{.*}", "".join(o["text"] for o in executed["cells"][0]["outputs"]))[0]
    )
    assert report["allowed"] == []
    assert report["uid"] == (NOBODY if prefix else os.getuid())
    assert report["shared"] == "public"
    assert not psutil.pid_exists(report["left"])
    assert [(f.stat().st_mode, f.stat().st_mtime_ns, f.read_text()) for f in files] == before


@pytest.mark.parametrize("layout", ["environment in the course", "course in the environment"])
def test_course_is_hidden_wherever_the_environment_lies(tmp_path, layout):
    inside = layout == "environment in the course"
    course = tmp_path / "course" if inside else tmp_path / "env" / "share" / "course"
    env = course / ".venv" if inside else tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    [packages], [ours] = (root.glob("lib/*/site-packages") for root in (env, BIN.parent))
    save(packages / "ours.pth", f"import site; site.addsitedir({str(ours)!r})\n{course}")
    save(packages / "installed_here.py", "VALUE = 20")
    make_course(course, plain_cells())
    snoop = (
        f"from installed_here import VALUE as total\nopen({str(course / 'nbgrader_config.py')!r})"
    )
    submit(course, "ada", filled_in(course, {**RIGHT, "total": snoop}))
    subprocess.run([env / "bin/python", "-m", "gradekit", "grade", "ps1"], cwd=course, check=True)
    executed = (course / "autograded/ada/ps1/ps1.ipynb").read_text()
    assert "PermissionError" in executed
    assert "NameError" not in executed


def test_links_are_not_followed_out_of_a_submission(tmp_path):
    course = make_course(tmp_path, plain_cells())
    folder = submit(course, "ada", filled_in(course, RIGHT)).parent
    (folder / "key.txt").symlink_to(course / "source/ps1/ps1.ipynb")
    (folder / "keys").symlink_to(course / "source")
    os.mkfifo(folder / "pipe")
    (course / "submitted/bob/ps1").mkdir(parents=True)
    (course / "submitted/bob/ps1/ps1.ipynb").symlink_to(course / "source/ps1/ps1.ipynb")
    (course / "submitted/cy").mkdir()
    (course / "submitted/cy/ps1").symlink_to(course / "source/ps1")
    assert "Unreadable, so no mark (2)" in gradekit("grade", "ps1", cwd=course).stdout
    assert [path.name for path in (course / "autograded/ada/ps1").iterdir()] == ["ps1.ipynb"]


def test_refuses_without_a_sandbox_unless_told(tmp_path):
    course = make_course(tmp_path / "course", plain_cells())
    submit(course, "ada", filled_in(course, RIGHT))
    save(tmp_path / "site" / "sitecustomize.py", OLD_KERNEL.replace("1", "0"))
    env = {"PYTHONPATH": str(tmp_path / "site")}
    refused = gradekit("grade", "ps1", cwd=course, env=env, check=False)
    assert refused.returncode == 1
    assert "Landlock" in refused.stderr
    assert "--no-sandbox" in refused.stderr
    assert not (course / "autograded").exists()
    assert "highest 7" in gradekit("grade", "ps1", "--no-sandbox", cwd=course, env=env).stdout
