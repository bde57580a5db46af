"""What ordinary code finds in the sandbox, on this kernel and on simulated older ones."""

import contextlib
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from graders import linux_only
from support import save

from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.runner import Runner, finish
from gradekit.engine.job import Ending, EngineDown, Job, Limits, Step

pytestmark = linux_only
LIMITS = Limits(disk_mb=5)

# Each is run as the fork server starts.
PRELUDE = "from gradekit.engine.confine import landlock, private_tmp, sandbox\n"
KERNELS = {
    "this one": "import os; os.cpu_count = lambda: 128",
    "5.13": "landlock.abi_version = lambda: 1",
    "RHEL 9.7, which refuses what it reports": (
        "create = landlock._create_ruleset\n"
        "landlock._create_ruleset = lambda version: -1 if version > 5 else create(version)"
    ),
}
ROOTLESS = (  # all that an ordinary user has, while this Python may lie in root's home
    "import os\nif os.geteuid() == 0: sandbox._keep_capabilities(1 << 31)"  # CAP_SETFCAP, to map 0
)
ORDINARY = {
    "pools": "for _ in range(10):\n    with mp.Pool(2) as pool: assert pool.map(abs, [-1]) == [1]",
    "a pool for every core": "with mp.Pool() as pool: assert len(mp.active_children()) <= 4",
    "a busy pool": "with mp.Pool(1) as pool: pool.apply_async(time.sleep, [99])",
    "shared values": (
        "n, xs = mp.Value('i', 1), mp.Array('d', 2)\n"
        "def work(): n.value = xs[1] = 7\n"
        "p = mp.Process(target=work); p.start(); p.join()\n"
        "assert (n.value, xs[1]) == (7, 7)"
    ),
    "ending a program": "p = subprocess.Popen(['sleep', '99']); p.kill(); assert p.wait() == -9",
    "truncating": "open('f', 'w').write('abc'); os.truncate('f', 1); assert open('f').read() == 'a'",
    "renaming": "open('f', 'w'); os.rename('f', os.path.abspath('g')); os.rename(os.environ['HOME'] + '/../work/g', 'h')",
}


@contextlib.contextmanager
def engine_with(site, readable=()):
    """Its scratch folders, a folder on Python's path and `readable` all lie under /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        save(Path(folder, "sitecustomize.py"), PRELUDE + site)
        save(Path(folder, "installed.py"), "VALUE = 3")
        patch.setenv("PYTHONPATH", folder)
        with contextlib.closing(start_engine(sandbox=True)) as engine:
            engine.prepare([], [], readable)
            yield engine


def session(engine):
    return contextlib.closing(engine.session(Job({}, LIMITS)))


def run(opened, source):
    return finish(opened.execute(Step(source)))


def succeeds(opened, source):
    ran = run(opened, f"import multiprocessing as mp, os, subprocess, time\n{source}")
    assert ran.ending is Ending.OK, ran.error


def refusal(opened, source):
    return run(opened, source).error.names[0]


@pytest.fixture(scope="module", params=KERNELS)
def engine(request):
    with engine_with(KERNELS[request.param]) as started:
        yield started


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_code_works(engine, name):
    with session(engine) as opened:
        succeeds(opened, ORDINARY[name])


def test_a_session_cannot_signal_another(engine):
    with session(engine) as one, session(engine) as other:
        pid = run(one, "import os; os.getpid()").outputs[0]["data"]["text/plain"]
        for target in (pid, f"-{pid}"):
            assert refusal(other, f"import os; os.kill({target}, 0)") == "PermissionError"


@pytest.mark.parametrize("site", ["", ROOTLESS], ids=["this user", "in a user namespace"])
def test_each_session_has_its_own_tmp(site, tmp_path):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("this machine allows no namespaces")
    name, shared = f"/tmp/{uuid.uuid4()}", save(tmp_path / "shared" / "data.txt", "public")
    beside = save(tmp_path / "beside.txt", "private")
    with engine_with(site, [shared.parent]) as engine, session(engine) as one:
        succeeds(
            one, f"open({name!r}, 'w').write('mine')\n!grep mine {name}\nassert not _exit_code"
        )
        succeeds(one, f"import installed; assert open('{shared}').read() == 'public'")
        succeeds(one, f"assert os.getuid() == {os.getuid()}")
        assert not os.path.exists(name)
        for attempt in (f"open('{shared}', 'a')", f"open('{beside}')", "os.listdir('../..')"):
            assert refusal(one, attempt) == "PermissionError"
        with session(engine) as other:
            assert refusal(other, f"open({name!r})") == "FileNotFoundError"
            assert (
                refusal(other, f"open('{one.folder}/tmp/{Path(name).name}')") == "PermissionError"
            )
        flood = "for n in range(9): open(f'/tmp/{n}', 'wb').write(bytes(10**6))\ntime.sleep(20)"
        assert run(one, flood).ending is Ending.DISK


@pytest.mark.parametrize(
    "site",
    [
        "private_tmp._unshare = lambda: False",
        "private_tmp._mount = lambda *_: landlock.checked(-1)",
    ],
)
def test_without_namespaces_tmp_is_refused(site):
    with engine_with(site) as engine, session(engine) as opened:
        assert refusal(opened, f"open('/tmp/{uuid.uuid4()}', 'w')") == "PermissionError"
        succeeds(opened, "import installed; open('f', 'w')")


def test_a_file_system_that_ignores_its_rule_is_named(tmp_path):
    """As /mnt/c does under WSL."""
    site = (
        "import os\nallow = landlock.Ruleset.allow\n"
        "landlock.Ruleset.allow = lambda self, opened, rights: "
        f"os.readlink(f'/proc/self/fd/{{opened}}') == '{tmp_path}' or allow(self, opened, rights)"
    )
    with engine_with(site, [tmp_path]) as engine, pytest.raises(EngineDown) as refused:
        session(engine)
    assert f"Notebooks need {tmp_path}" in str(refused.value)
    assert "WSL" in str(refused.value)


def test_only_an_installed_library_that_imports_plainly_is_loaded_early(tmp_path, monkeypatch):
    (tmp_path / "solutions.py").write_text("ANSWER = 42")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    libraries = ["jinja2", "hypothesis", "solutions"]  # the second notes the working folder
    with contextlib.closing(start_engine(sandbox=True)) as engine:
        engine.prepare(libraries, [tmp_path], [])
        with Runner(engine, Job({}, Limits())) as runner:
            seen = runner.run(Step(f"import sys\n[name in sys.modules for name in {libraries}]"))
    assert seen.outputs[0]["data"]["text/plain"] == "[True, False, False]"
