"""Whatever one cell does, the cells before it stand and the cells after it run."""

import contextlib
import subprocess
import sys

import nbformat
import psutil
import pytest
from graders import ENGINES, linux_only

from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.runner import SPARE_RESTARTS, Runner
from gradekit.engine.job import Ending, Job, Limits, Step

QUICK = Limits(wall_seconds=0.4, cpu_seconds=5, memory_mb=200, output_mb=2, disk_mb=5, processes=12)
ROOMY = Limits(20, 20, 200, 2, 5, 12)

SWALLOWS = "while True:\n    try:\n        while True:\n            abs(1)\n    except BaseException:\n        pass"
ON_BOTH = {
    "loop": ("while True: pass", Ending.TIME),
    "loop that swallows interrupts": (SWALLOWS, Ending.TIME),
    "os._exit": ("import os\nos._exit(0)", Ending.CRASH),
    "memory hog": ("hog = []\nfor _ in range(150):\n    hog.append(b'x' * 10**7)", Ending.MEMORY),
    "one long line": ("print('x' * 10**7)", Ending.OUTPUT),
    "input": ("input()", Ending.ERROR),
    "exit": ("exit()", Ending.ERROR),
    "syntax error": ("def f(:", Ending.ERROR),
}
IN_THE_SANDBOX = {
    "loop in C": ("sum(range(10**12))", Ending.TIME),
    "sleep": ("import time\ntime.sleep(60)", Ending.TIME),
    "stops itself": ("import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)", Ending.TIME),
    "shell command that hangs": ("!sleep 60", Ending.TIME),
    "segmentation fault": ("import ctypes\nctypes.string_at(0)", Ending.CRASH),
    "exit under a live child": (
        "import os, time\nif os.fork() == 0: time.sleep(30)\nos._exit(1)",
        Ending.CRASH,
    ),
    "closes the grader's socket": ("import os\nos.closerange(0, 100)", Ending.CRASH),
    "junk on the socket": ("import os\nos.write(3, b'[' * 100000 + b'\\n')", Ending.CRASH),
    "one huge array": ("import numpy\nnumpy.ones(10**9)", Ending.MEMORY),
    "shared memory": (
        "import mmap, time\nm = mmap.mmap(-1, 5 * 10**8)\nfor _ in range(500): m.write(b'x' * 10**6)\ntime.sleep(20)",
        Ending.MEMORY,
    ),
    "endless printing": ("while True: print('x' * 1000)", Ending.OUTPUT),
    "flood below Python": ("import os\nwhile True: os.write(1, b'x' * 10000)", Ending.OUTPUT),
    "flood of displays": ("while True: display('x' * 10000)", Ending.OUTPUT),
    "one large file": ("open('f', 'wb').write(bytes(10**7))", Ending.DISK),
    "many files": ("for n in range(20000): open(f'f{n}', 'w').close()", Ending.DISK),
    "deleted files": (
        "import tempfile, time\nkept = [tempfile.TemporaryFile() for _ in range(9)]\nfor f in kept: f.write(bytes(10**6))\ntime.sleep(20)",
        Ending.DISK,
    ),
    "many processes": (
        "import os, time\nfor _ in range(6): os.fork()\ntime.sleep(20)",
        Ending.PROCESSES,
    ),
    "many threads": (
        "import threading, time\nfor _ in range(15): threading.Thread(target=time.sleep, args=(20,)).start()\ntime.sleep(20)",
        Ending.PROCESSES,
    ),
    "recursion": ("def f(): f()\nf()", Ending.ERROR),
}
ORDINARY = {
    "magics": ("%matplotlib inline\n%time x = 2\n%timeit -n1 -r1 x\nx", "2"),
    "shell": (
        "words = !echo one\n!echo two > file\n%cd .\nwords[0] + open('file').read()",
        r"'onetwo\n'",
    ),
    "await": ("import asyncio\nawait asyncio.sleep(0, 5)", "5"),
    "threads": (
        "from concurrent.futures import ThreadPoolExecutor as T\nsum(T(4).map(abs, range(5)))",
        "10",
    ),
    "processes": (
        "import multiprocessing\nwith multiprocessing.Pool(2) as p: r = p.map(abs, [-1])\nr",
        "[1]",
    ),
    "n_jobs": (
        "import joblib\njoblib.Parallel(n_jobs=-1)(joblib.delayed(abs)(-n) for n in (1, 2))",
        "[1, 2]",
    ),
    "temporary files": (
        "import tempfile, shutil, pathlib\nd = pathlib.Path(tempfile.mkdtemp())\n(d / 'a').touch()\nshutil.copy2(d / 'a', 'b')\nshutil.move('b', d)\nlen(list(d.iterdir()))",
        "2",
    ),
    "sqlite": (
        "import sqlite3\ndb = sqlite3.connect('d.db')\ndb.execute('create table t(a)')\ndb.commit()\n1",
        "1",
    ),
    "pip install": ("%pip install no-such-package\n_exit_code != 0", "True"),
    "python itself": (
        "import subprocess, sys\nsubprocess.check_output([sys.executable, '-c', 'print(7)'])",
        r"b'7\n'",
    ),
    "nbgrader's variable": ("import os\nos.environ['NBGRADER_EXECUTION']", "'autograde'"),
}


@contextlib.contextmanager
def started(sandbox):
    with contextlib.closing(start_engine(sandbox=sandbox)) as engine:
        engine.prepare(["matplotlib.pyplot", "pandas"] if sandbox else [], [], [])
        yield engine


@pytest.fixture(scope="module")
def fork():
    if sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    with started(True) as engine:
        yield engine


def cells(engine, *sources, limits=ROOMY):
    return run(engine, [Step(source, key) for key, source in enumerate(sources)], limits)


def run(engine, steps, limits):
    with Runner(engine, Job({}, limits)) as runner:
        return [runner.run(step) for step in steps]


def value(ran):
    assert ran.ending is Ending.OK, ran
    return next(
        o["data"]["text/plain"] for o in ran.outputs if o["output_type"] == "execute_result"
    )


def assert_contained(engine, source, ending):
    before = "state = [1]\nopen('note', 'w').write('kept')"
    after = "state, open('note').read()"
    limits = QUICK if ending is Ending.TIME else ROOMY
    _, bad, later = cells(engine, before, source, after, limits=limits)
    assert bad.ending is ending
    assert len(str(bad.outputs)) < 3_000_000
    assert value(later) == "([1], 'kept')"


@pytest.mark.parametrize("name", [*ON_BOTH, *IN_THE_SANDBOX])
def test_fork_engine_contains(fork, name):
    assert_contained(fork, *{**ON_BOTH, **IN_THE_SANDBOX}[name])
    [server] = [p for p in psutil.Process().children() if fork.folder in p.cmdline()]
    assert server.children(recursive=True) == []


@pytest.mark.parametrize("name", ON_BOTH)
def test_kernel_engine_contains(name):
    with started(False) as engine:
        assert_contained(engine, *ON_BOTH[name])


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_work_runs_in_the_sandbox(fork, name):
    source, expected = ORDINARY[name]
    assert value(cells(fork, source)[0]) == expected


def test_statements_above_a_crash_keep_their_effect(fork):
    *_, later = cells(fork, "import os\na = 1\nos._exit(1)\nb = 2\nc = 3", "a, 'b' in dir()")
    assert value(later) == "(1, False)"


def test_added_cells_cannot_crash_for_ever(fork):
    crashes = [Step("import os; os._exit(1)", spare=True)] * (SPARE_RESTARTS + 5)
    *spare, last = run(fork, [*crashes, Step("3")], ROOMY)
    assert [ran.ending for ran in spare[-5:]] == [Ending.SKIPPED] * 5
    assert value(last) == "3"


@linux_only
def test_waiting_for_a_busy_machine_is_not_counted(fork):
    core = f"import os, time\nos.sched_setaffinity(0, {{{psutil.Process().cpu_affinity()[0]}}})\n"
    hog = [sys.executable, "-c", core + "end = time.time() + 20\nwhile time.time() < end: pass"]
    hogs = [subprocess.Popen(hog, start_new_session=True) for _ in range(6)]
    try:
        work = "start = time.process_time()\nwhile time.process_time() < start + 0.25: pass\n1"
        assert value(cells(fork, core, work, limits=QUICK)[1]) == "1"
    finally:
        for process in hogs:
            process.kill()
            process.wait()


@pytest.mark.parametrize("sandbox", ENGINES)
def test_unseeded_randomness_repeats(sandbox):
    draw = "import random, numpy.random as r\nrandom.seed()\nrandom.random(), random.Random().random(), r.rand(), r.default_rng().random(), hash('a')"
    with started(sandbox) as engine:
        assert value(cells(engine, draw)[0]) == value(cells(engine, draw)[0])


AS_IN_JUPYTER = {
    "h = display(0, display_id=True)\nfor n in range(300): h.update(n)\nprint('end')": "299end\n",
    "for n in range(20000): print(f'\\rstep {n}', end='')\nprint('\\nend')": "step 19999\nend\n",
    "print('a\\r\\nb', end='\\r')": "a\r\nb\r",
    "%autosave 60\n%clear\n%load_ext autoreload\n1": "1",
    "import asyncio\ntask = asyncio.create_task(asyncio.sleep(0))\n1": "1",
    "import pandas\npandas.options.display.max_columns": "20",
    "import ipywidgets\nprint('kept')\nipywidgets.Output().clear_output()": "kept\n",
}


def shown(ran):
    return "".join(o.get("text") or o["data"]["text/plain"] for o in ran.outputs)


@pytest.mark.parametrize("source", AS_IN_JUPYTER)
def test_a_cell_shows_what_it_does_in_jupyter(fork, source):
    assert shown(cells(fork, source)[0]) == AS_IN_JUPYTER[source]


@pytest.mark.parametrize("chatter", ["print('x' * 400)", "print(1); print(2, file=sys.stderr)"])
def test_a_talkative_cell_keeps_its_displays_and_last_lines(fork, chatter):
    (ran,) = cells(fork, f"import sys\nfor _ in range(300): {chatter}\ndisplay(7)\nprint('end')")
    assert "7\n[Further output was cut.]\n" in shown(ran) and shown(ran).endswith("\nend\n")
    assert len(shown(ran)) < 53_000 and len(ran.outputs) < 205


def test_outputs_are_valid_and_plots_are_whole(fork):
    from base64 import b64decode
    from io import BytesIO

    from PIL import Image

    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2], label='a')\n"
    odd = "display({'text/html': 5, 'x': 'y', 'text/plain': '\\ud800'}, raw=True)\nprint('\\ud800')"
    rans = cells(fork, plot + "plt.show()", plot + "plt.legend(bbox_to_anchor=(2, 1));", odd)
    widths = [
        Image.open(BytesIO(b64decode(r.outputs[0]["data"]["image/png"]))).width for r in rans[:2]
    ]
    assert widths[0] == 640 < widths[1]
    for ran in rans:
        nbformat.validate(
            nbformat.from_dict({**nbformat.v4.new_code_cell(), "outputs": ran.outputs}),
            "code_cell",
            4,
            5,
        )


def test_kernel_path_imports_nothing_that_is_only_for_linux():
    blocked = ["resource", "fcntl", "termios", "pyseccomp"]
    blocked += [
        f"gradekit.engine.{name}"
        for name in (
            "host.fork",
            "confine.sandbox",
            "confine.landlock",
            "confine.seccomp",
            "guest.server",
        )
    ]
    script = f"""
import builtins
real = builtins.__import__
def guarded(name, globals=None, *args, **options):
    assert name not in {blocked} or not (globals or {{}}).get("__name__", "").startswith("gradekit"), name
    return real(name, globals, *args, **options)
builtins.__import__ = guarded
import sys
sys.modules["rfc3987_syntax"] = None
import gradekit.cli, gradekit.grading.batch, gradekit.engine.guest.probe, gradekit.engine.guest.warmup
from gradekit.engine.host import choose
sys.platform, linux = "darwin", sys.platform
assert choose.why_no_sandbox()
sys.platform = linux
choose.start_engine(sandbox=False)
assert not [name for name in {blocked[3:]} if name in sys.modules]
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@linux_only
def test_steps_that_are_each_too_short_to_be_measured_still_meet_the_limits(fork):
    with Runner(fork, Job({}, ROOMY)) as runner:
        steps = (
            Step(f"import time\ntime.sleep(0.01)\nopen('{n}', 'w').write('x' * 10**6)")
            for n in range(40)
        )
        assert any(runner.run(step).ending is Ending.DISK for step in steps)
