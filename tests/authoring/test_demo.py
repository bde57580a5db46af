"""`init`, the simulated class and `demo`, in the checkout and installed away from it."""

import csv
import shutil
import site
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest
from support import REPO, save

from gradekit.authoring.scaffold import init_course, new_assignment
from gradekit.authoring.simulate import AWKWARD, simulate
from gradekit.demo import ASSIGNMENT, run_demo
from gradekit.errors import GradekitError
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import read_source


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def marks(folder):
    with open(folder / "exports/03-framingham.csv", encoding="utf-8-sig") as file:
        return {row["student_id"].partition("-")[2]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    init_course(root := tmp_path_factory.mktemp("course"))
    return root


@pytest.fixture(scope="module")
def unpacked_sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    call(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=REPO)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(path for path in folder.iterdir() if path.is_dir())


@pytest.fixture(scope="module")
def wheel(unpacked_sdist, tmp_path_factory):
    out = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", out, cwd=unpacked_sdist)
    return next(out.glob("*.whl"))


def installed(requirement, folder):
    """The command, in a bare environment that borrows this one's libraries."""
    venv.create(folder / "venv", symlinks=True)
    [packages] = folder.glob("venv/lib/python*/site-packages")
    save(packages / "borrowed.pth", "\n".join(site.getsitepackages()))
    python = folder / "venv/bin/python"
    quick = ("--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--no-cache-dir")
    call(python, "-m", "pip", "install", "--ignore-installed", *quick, requirement, cwd=folder)
    where = call(python, "-c", "import gradekit; print(gradekit.__file__)", cwd=folder)
    assert where.startswith(str(packages))
    return folder / "venv/bin/gradekit"


def test_init_copies_the_course_as_plain_files(started):
    for folder in ("source", "tests/answers", "data"):
        assert read_source(started / folder, ()) == read_source(
            REPO / folder, ["__pycache__", ".*"]
        )
    assert not any(path.is_symlink() for path in started.rglob("*"))
    assert Course.open(started).settings.follow_through
    assert "/*" in (started / ".gitignore").read_text().splitlines()


def test_init_and_demo_leave_other_peoples_files_alone(tmp_path):
    save(tmp_path / "nbgrader_config.py", "# mine")
    with pytest.raises(GradekitError, match=r"nbgrader_config\.py already exists"):
        init_course(tmp_path)
    with pytest.raises(GradekitError, match="not the folder of an earlier demo"):
        run_demo(tmp_path, 3, print, print)
    assert read_source(tmp_path, ()) == {"nbgrader_config.py": b"# mine"}


def test_simulated_classes_are_distinct_and_seeded(started):
    course = Course.open(started)
    assignment = load_assignment(course, "04-polynomial")
    students = simulate(course, assignment, 40)
    assert len({content for s in students for content in s.files.values()}) == 40
    assert {student.kind for student in students} == {"right", "wrong"}
    assert students[:10] == simulate(course, assignment, 10)
    assert students[:10] != simulate(course, assignment, 10, seed=1)
    assert [s.kind for s in simulate(course, assignment, 30, awkward=True)[-9:]] == list(AWKWARD)


def test_demo_works_with_no_sandbox(tmp_path, monkeypatch):
    """On the small template, as every kernel would load the real assignment's libraries anew."""

    def small_course(folder):
        save(folder / "nbgrader_config.py", "")
        new_assignment(Course.open(folder), ASSIGNMENT)

    monkeypatch.setattr("gradekit.api.init", small_course)
    for module in ("gradekit.demo", "gradekit.engine.host.choose"):
        monkeypatch.setattr(f"{module}.why_no_sandbox", lambda: "the sandbox needs Linux")
    said = []
    [standing] = run_demo(tmp_path, 1, said.append, lambda *_: None).standings
    assert "with no sandbox" in said[1]
    cells = load_assignment(Course.open(tmp_path), "03-framingham").marked_cells()
    automatic = sum(cell.points for _, cell in cells if cell.role == "test")
    assert (standing.state, standing.result.score) == ("final", automatic)


def test_demo_works_from_a_wheel_and_replaces_an_earlier_one(wheel, started, tmp_path, monkeypatch):
    save(tmp_path / "jupyter/nbgrader_config.py", "c.GradeKit.explanations = 'off'")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "jupyter"))
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert sum(name.endswith("/framingham.csv") for name in names) == 1
    assert all(name.startswith("gradekit") for name in names)

    demo = tmp_path / "gradekit-demo"
    save(demo / ".gradekit-demo", "")
    save(demo / "submitted/old/03-framingham/03-framingham.ipynb", "")
    said = call(installed(wheel, tmp_path), "demo", "--students", "9", cwd=tmp_path)
    opened = said.partition("Open these:\n")[2].partition("\n\n")[0]
    paths = [line.rpartition(": ")[2] for line in opened.splitlines()]
    assert len(paths) == 4
    assert all((tmp_path / path).is_file() for path in paths)
    rows = marks(demo)
    assert not (demo / "submitted/old").exists()
    assert (rows["blank"]["total"], rows["truncated"]["status"]) == ("0", "unreadable")
    assert rows["renamed"]["fit-logistic (out of 4)"] == "4"
    for folder in ("source", "tests", "data", "docs"):
        assert read_source(demo / folder, ()) == read_source(started / folder, ())


def test_a_git_url_installs_the_same_files_as_the_wheel(unpacked_sdist, wheel, tmp_path):
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Everything")):
        call(*git, *step, cwd=unpacked_sdist)
    command = installed(f"git+{unpacked_sdist.as_uri()}", tmp_path)
    assert "demo" in call(command, "--help", cwd=tmp_path)
    [package] = tmp_path.glob("venv/lib/python*/site-packages/gradekit")
    shutil.unpack_archive(wheel, tmp_path / "wheel", "zip")
    assert read_source(package, ["__pycache__"]) == read_source(tmp_path / "wheel/gradekit", ())
