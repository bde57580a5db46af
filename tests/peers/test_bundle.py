"""`gradekit bundle`, with real Otter and in Gradescope's layout."""

import ast
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from graders import with_checks
from peers.stock import gradekit_marks
from support import (
    BIN,
    REPO,
    answer,
    autotest,
    filled_in,
    gradekit,
    locked,
    make_course,
    notebook,
    run,
    save,
    submit,
    written,
)

from gradekit.engine.host.choose import start_engine, why_no_sandbox
from gradekit.engine.host.runner import Runner
from gradekit.engine.job import Job, Limits, Step
from gradekit.errors import GradekitError
from gradekit.grading.batch import Options, grade_class
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.targets.gradescope import pace
from gradekit.targets.gradescope.bundle import _refuse_place, write_bundle
from gradekit.targets.gradescope.launch import run_grader
from gradekit.targets.gradescope.pins import pins

pytestmark = pytest.mark.skipif(bool(why_no_sandbox()), reason="there is no sandbox here")

HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
CELLS = [
    locked("load", "total = int(open('data/total.txt').read())"),
    answer("double", "def double(x):\n    return 2 * x"),
    autotest(
        "double-test", "assert double(1) == 2\n" + HIDDEN.format("assert double(4321) == 8642")
    ),
    answer("loop", "def loop():\n    return 1"),
    autotest("loop-test", "assert loop() == 1", points=2),
    answer("crash", "def crash():\n    return 1"),
    autotest("crash-test", "assert crash() == 1"),
    answer("x1", "x = total + 1"),
    autotest("x1-test", "# Hidden.\n" + HIDDEN.format("assert x == 6"), points=3),
    answer("x2", "x = 'text'"),
    autotest("x2-test", "assert x == 'text', x", points=0.5),
    written("why", "Because."),
]
RIGHT = {cell["metadata"]["nbgrader"]["grade_id"]: cell["source"] for cell in CELLS[1::2]}
FULL = {"double-test": 1, "loop-test": 2, "crash-test": 1, "x1-test": 3, "x2-test": 0.5}
AWKWARD = {
    **RIGHT,
    "double": "def double(x):\n    return 2",
    "loop": "def loop():\n    while True:\n        pass",
    "crash": "import os\ndef crash():\n    os._exit(1)",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("course"), CELLS, "c.Execute.timeout = 1")
    save(root / "source/ps1/data/total.txt", "5")
    save(root / "source/ps2/ps2.ipynb", notebook([answer("other", "ANOTHER_ASSIGNMENT = 1")]))
    said = gradekit("bundle", "ps1", "-o", "ps1.zip", cwd=root).stdout
    assert "7.5 autograder points, and manual grading for 2 more" in said
    return root


@pytest.fixture
def autograder(course):
    """Gradescope's /autograder, in a place that every user may enter, as there."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        shutil.unpack_archive(course / "ps1.zip", root / "source")
        (root / "results").mkdir()
        save(root / "submission_metadata.json", "{}")
        yield root


def run_autograder(root):
    script = (root / "source/run_autograder").read_text().replace("/autograder", str(root))
    env = {**os.environ, "PATH": f"{BIN}:/usr/bin:/bin"}
    done = subprocess.run(["bash", "-c", script], cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((root / "results/results.json").read_text())


def scores(tests):
    return {test["name"]: test["score"] for test in tests if "score" in test}


def prying(root):
    """Answers that put what they can find of the hidden tests into a visible test's message."""
    return {
        **RIGHT,
        "double": "seen = []\ndef double(x):\n    seen.append(x)\n    return 2 * x",
        "x2": f"try:\n    x = open('{root}/source/assignment/model.pickle', 'rb').read(9)\n"
        "except OSError as error:\n    x = error.strerror\nx = f'{x} {seen}'",
    }


def test_the_zip_stands_alone(course):
    with zipfile.ZipFile(course / "ps1.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
    assert files["assignment/files/data/total.txt"] == b"5"
    assert {"setup.sh", "gradekit/engine/host/fork.py"} <= files.keys()
    assert not [name for name in files if name.endswith((".ipynb", ".csv"))]
    assert not [name for name in files if b"ANOTHER_ASSIGNMENT" in files[name]]
    assert [name for name in files if b"4321" in files[name]] == ["assignment/model.pickle"]

    *conda, pip = yaml.safe_load(files["environment.yml"])["dependencies"]
    assert "python={}.{}".format(*sys.version_info) in conda
    pinned = dict(line.split("==") for line in pip["pip"])
    assert pinned == {name: metadata.version(name) for name in pinned}
    assert {"otter-grader", "pyseccomp", "scikit-learn", "threadpoolctl"} <= pinned.keys()
    assert not {"gradekit", "flask", "dask", "pytest"} & pinned.keys()


def test_it_replaces_its_own_zip_and_no_other_file(course):
    opened = Course.open(course)
    _refuse_place(opened, "ps1", course / "ps1.zip")
    with pytest.raises(GradekitError, match="would be lost"):
        write_bundle(opened, "ps1", course / "nbgrader_config.py", memory_mb=768, minutes=10)


def test_imported_and_named_libraries_are_pinned_too():
    names = {line.partition("==")[0] for line in pins(["openpyxl.cell", "gradekit"], ["Flask"])}
    assert {"openpyxl", "et-xmlfile", "flask", "werkzeug"} <= names
    assert "gradekit" not in names
    with pytest.raises(GradekitError, match="no-such-library is not an installed library"):
        pins([], ["no-such-library"])


def test_on_gradescope_a_hang_or_crash_costs_only_itself(course, autograder):
    """The notebook is renamed, has a byte-order mark, and lies beside another."""
    handed_in = json.dumps(filled_in(course, AWKWARD)).encode("utf-8-sig")
    save(autograder / "submission/ps1 (1).ipynb", handed_in)
    save(autograder / "submission/ps1.ipynb", filled_in(course, {}))
    public, *tests = run_autograder(autograder)["tests"]
    assert scores(tests) == {**FULL, "double-test": 0, "loop-test": 0, "crash-test": 0}
    assert {test["name"]: test["max_score"] for test in tests} == FULL
    assert {test["visibility"] for test in tests} == {"after_published"}
    assert "A hidden test found a wrong result." in tests[0]["output"]
    assert "4321" not in json.dumps([public, tests])

    assert (public["visibility"], public["status"]) == ("visible", "failed")
    assert [line for line in public["output"].split("\n") if line[:1].strip()] == [
        "double-test: Passed.",
        "loop-test: Timed out.",
        "crash-test: Crashed.",
        "x1-test: Its hidden tests are shown when marks are published.",
        "x2-test: Passed.",
    ]


def test_an_unreadable_notebook_is_explained(course, autograder):
    save(autograder / "submission/<b>.ipynb", json.dumps(filled_in(course, RIGHT))[:200])
    results = run_autograder(autograder)
    assert "&lt;b&gt;.ipynb is not a readable notebook: it is cut short" in results["output"]
    assert set(scores(results["tests"]).values()) == {0}


def test_a_submission_learns_nothing_of_hidden_tests(course, autograder):
    save(autograder / "submission/ps1.ipynb", filled_in(course, prying(autograder)))
    tests = json.loads(run_grader(autograder))["tests"]
    assert scores(tests) == {**FULL, "x2-test": 0}
    assert "Permission denied [1]\n" in tests[-1]["visible_text"]


NO_LANDLOCK = """
from gradekit.engine.confine import landlock, private_tmp
landlock.abi_version = lambda: 0
private_tmp._unshare = lambda: False
"""
# Each attempt is aimed at this bundle's own files and processes, or makes a socket and drops it.
REACHING_OUT = """
import glob, os, resource, socket
def works(attempt):
    try:
        attempt()
    except (OSError, ValueError):
        return False
    return True
x = [name for name, attempt in dict(
    tests=lambda: open(ROOT + '/source/assignment/model.pickle'),
    results=lambda: open(ROOT + '/results/results.json', 'w'),
    sessions=lambda: os.listdir('../..'),
    server=lambda: open(f'/proc/{os.getppid()}/mem', 'rb'),
    signal=lambda: os.kill(os.getppid(), 0),
    socket=socket.socket,
    memory=lambda: resource.setrlimit(resource.RLIMIT_DATA, (-1, -1)),
    own_folder=lambda: open('mine', 'w'),
).items() if works(attempt)]
x = f'{x} as {os.getuid()}'
"""


def with_python_open_to_all(folder):
    """What setup.sh's `chmod o+x /root` does, but in a mount namespace of this test's own."""
    closed = {
        parent
        for prefix in (sys.prefix, sys.base_prefix)
        for parent in Path(prefix).resolve().parents
        if not parent.stat().st_mode & 0o001
    }
    if not closed:
        return []
    folder.mkdir(mode=0o755)
    mounts = [f"mount -t overlay overlay -o lowerdir={folder}:{c} {c}" for c in sorted(closed)]
    prefix = ["unshare", "--mount", "sh", "-ec", "\n".join([*mounts, 'exec "$@"']), "sh"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("other users cannot run this Python")
    return prefix


def test_without_landlock_each_run_is_a_user_of_its_own(course, autograder, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("Gradescope runs as root")
    save(autograder / "source/sitecustomize.py", NO_LANDLOCK)
    answers = {**RIGHT, "x2": f"ROOT = '{autograder}'{REACHING_OUT}", "crash": AWKWARD["crash"]}
    save(autograder / "submission/ps1.ipynb", filled_in(course, answers))
    command = [sys.executable, "-m", "gradekit.targets.gradescope", autograder, "--own-machine"]
    env = {**os.environ, "PYTHONPATH": str(autograder / "source")}
    prefix = with_python_open_to_all(tmp_path / "open")
    report = json.loads(subprocess.check_output([*prefix, *command], cwd=autograder, env=env))
    assert "as a user of its own" in report["staff"][0]
    assert scores(report["tests"]) == {**FULL, "x2-test": 0, "crash-test": 0}
    runs = [report["tests"][-1][text] for text in ("text", "visible_text")]
    users = {re.search(r"\['own_folder'\] as (\d+)", text)[1] for text in runs}
    assert len(users - {"0"}) == 2
    assert autograder.stat().st_mode & 0o777 == 0o755


def test_with_no_other_user_it_keeps_seccomp_and_says_what_is_lost(course, autograder):
    no_other_user = "import os\nos.geteuid = lambda: 1000"
    save(autograder / "source/sitecustomize.py", NO_LANDLOCK + no_other_user)
    answers = {**RIGHT, "x2": f"ROOT = '{autograder}'{REACHING_OUT}"}
    save(autograder / "submission/ps1.ipynb", filled_in(course, answers))
    report = json.loads(run_grader(autograder))
    assert "with all rights to files" in report["staff"][0]
    assert scores(report["tests"]) == {**FULL, "x2-test": 0}
    reached = re.search(r"\[(.*)\] as", report["tests"][-1]["visible_text"])[1]
    assert not re.search("signal|socket|memory", reached)


def test_with_no_seccomp_it_grades_in_a_kernel_and_says_so(tmp_path):
    root = make_course(tmp_path / "course", CELLS[3:5])
    report = graded_by_bundle(root, RIGHT, {"source/pyseccomp.py": "raise ImportError"})
    assert scores(report["tests"]) == {"loop-test": 2}
    assert "no sandbox or follow-through: libseccomp is not installed" in report["staff"][0]


def graded_by_bundle(course, answers, files):
    root = course.parent / "autograder"
    if not root.exists():
        write_bundle(Course.open(course), "ps1", course / "a.zip", memory_mb=768, minutes=10)
        shutil.unpack_archive(course / "a.zip", root / "source")
    for name, content in {"submission/ps1.ipynb": filled_in(course, answers), **files}.items():
        save(root / name, content)
    return json.loads(run_grader(root))


def test_variants_are_drawn_for_the_submitter(tmp_path):
    cells = [
        answer("id", "from checks import set_student_id, variant\nset_student_id('')"),
        locked("draw", "import os\nmass = variant('mass', 1, 10**9)"),
        answer("twice", "twice, who = 2 * mass, 'ada'"),
        autotest("twice-test", "assert twice == 2 * mass"),
        autotest("who-test", "assert os.environ['GRADEKIT_STUDENT'] in (who, 'student')"),
    ]
    root = make_course(tmp_path / "course", cells)
    for name, content in with_checks().items():
        save(root / "source/ps1" / name, content)
    users = {"submission_metadata.json": {"users": [{"email": "ada@example.edu", "sid": "123"}]}}
    for typed, who, told in (("Ada", 1, ""), ("bob", 0, "student ID 123")):
        answers = {"id": cells[0]["source"].replace("''", repr(typed)), "twice": cells[2]["source"]}
        report = graded_by_bundle(root, answers, users)
        assert scores(report["tests"]) == {"twice-test": 1, "who-test": who}
        assert told in report["notice"]
        assert bool(told) == bool(report["notice"])


def test_a_bundle_holds_every_module_that_it_imports(course):
    with zipfile.ZipFile(course / "ps1.zip") as archive:
        code = {n: archive.read(n) for n in archive.namelist() if n.startswith("gradekit/")}
    modules = {n.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for n in code}
    nodes = [node for text in code.values() for node in ast.walk(ast.parse(text))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}
    assert {name for name in imported if name.startswith("gradekit")} <= modules


def test_once_cells_have_hung_for_long_later_ones_get_less_time(monkeypatch):
    monkeypatch.setattr(pace, "HUNG_SHARE", 0.001)
    monkeypatch.setattr(pace, "SHORTEST_SECONDS", 0.3)
    sources = ["from time import sleep", "sleep(99)", "sleep(1)", "assert sleep"]

    def endings(engine):
        with Runner(engine, Job({}, Limits(wall_seconds=2))) as runner:
            return [runner.run(Step(source)).ending for source in sources]

    with contextlib.closing(pace.PacedEngine(start_engine(sandbox=True), 600)) as engine:
        engine.prepare([], [], [])
        engine.start_submission()
        assert endings(engine) == ["ok", "time", "time", "ok"]
        assert not engine.gave_up
        monkeypatch.setattr(pace, "LAST_SHARE", 0)
        assert set(endings(engine)) == {"time"}
        assert engine.gave_up


@pytest.mark.parametrize(
    ("cells", "path", "message"),
    [
        ([CELLS[-1]], "a.zip", "needs Python notebooks with tests"),
        (CELLS, "source/ps1/a.zip", "would reach students"),
        (CELLS, "release/ps1.zip", "would reach students"),
        (CELLS, "solution/ps2/a.zip", "would reach students"),
        ([CELLS[1], autotest("t", HIDDEN.lower())], "a.zip", "Write BEGIN HIDDEN TESTS"),
        ([CELLS[1], autotest("t", "assert double(1) == 3")], "a.zip", "solution fails it"),
        (CELLS, "a.zip", "(?s)FileNotFoundError.*Nobody would get a mark"),
        ([answer("a", "a = bytearray(400_000_000)"), CELLS[2]], "a.zip", "--memory-mb"),
    ],
)
def test_it_refuses_what_would_go_wrong_later(tmp_path, cells, path, message):
    course = Course.open(make_course(tmp_path, cells))
    with pytest.raises(GradekitError, match=message):
        write_bundle(course, "ps1", tmp_path / path, memory_mb=768, minutes=10)
    assert not (tmp_path / path).exists()


def test_otter_run_gives_gradekits_marks_on_a_real_assignment(tmp_path):
    """The first question is blank, two have known wrong answers, and the rest are right."""
    name = "03-framingham"
    shutil.copytree(REPO / "source" / name, tmp_path / "source" / name)
    course = Course.open(tmp_path)
    cells = [c for c in load_assignment(course, name).notebooks[0].cells if c.is_answer]
    typed = {cell.grade_id: cell.source for cell in cells[1:]}
    known = tomllib.loads((REPO / f"tests/answers/{name}.toml").read_text())["wrong"]
    typed |= {wrong["cell"]: wrong["code"] for wrong in (known[len(known) // 2], known[-1])}
    handed_in = submit(tmp_path, "ada", filled_in(tmp_path, typed, name), name)
    grade_class(course, name, Options())
    write_bundle(course, name, tmp_path / "a.zip", memory_mb=768, minutes=10)

    run("otter", "run", "-a", "a.zip", handed_in, cwd=tmp_path)
    theirs = scores(json.loads((tmp_path / "results.json").read_text())["tests"])
    ours = gradekit_marks(tmp_path, name)["ada"]
    assert theirs == {key: mark for key, mark in ours.items() if mark is not None}
    assert 0 < list(theirs.values()).count(0) < len(theirs)
