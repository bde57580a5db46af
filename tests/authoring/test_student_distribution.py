"""What students install holds no solution, and works without the libraries that staff need."""

import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from support import REPO, make_course, save

from gradekit.authoring.building.draft import draft_release
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.scaffold import new_assignment
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course

PROJECT = tomllib.loads((REPO / "autograder/pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    builder = WheelBuilder(str(REPO / "autograder"))
    [path] = builder.build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        yield archive


def python_with(wheel, folder, requirements):
    """A new environment with the wheel, and links to just the libraries that it asks for."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [site] = folder.glob("lib/*/site-packages")
    wheel.extractall(site)
    waiting, seen = list(requirements), set()
    while waiting:
        wanted = Requirement(waiting.pop())
        if wanted.name in seen or (wanted.marker and not wanted.marker.evaluate({"extra": ""})):
            continue
        seen.add(wanted.name)
        installed = metadata.distribution(wanted.name)
        waiting += installed.requires or ()
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    return folder / "bin/python"


def test_it_holds_no_line_of_a_solution_or_a_hidden_test(wheel):
    course = Course.open(REPO)
    markers, assignments = Markers(course), course.assignments()
    notebooks = [nb for name in assignments for nb in load_assignment(course, name).notebooks]
    secrets = {
        line.strip()
        for notebook in notebooks
        for cell in notebook.cells
        for _, line, inside in markers.lines(cell.source)
        if inside and len(line.strip()) > 30
    }
    held = "\n".join(wheel.read(name).decode() for name in wheel.namelist())
    assert len(secrets) > 100
    assert [line for line in secrets if line in held] == []
    code = [name for name in wheel.namelist() if ".dist-info/" not in name]
    assert all(name.endswith((".py", "py.typed")) and "starter" not in name for name in code)


def test_it_keeps_step_with_the_whole_project():
    whole = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    assert PROJECT["version"] == whole["version"]
    assert {*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["hub"]} < {
        *whole["dependencies"]
    }


def test_the_self_check_runs_with_only_its_own_dependencies(wheel, tmp_path):
    python = python_with(wheel, tmp_path / "env", PROJECT["dependencies"])
    save(tmp_path / "course/nbgrader_config.py", "")
    new_assignment(course := Course.open(tmp_path / "course"), "a")
    for name, content in draft_release(course, "a").release.items():
        save(tmp_path / "work" / name, content)
    notebook = json.loads((tmp_path / "work/a.ipynb").read_text())
    [cell] = (cell for cell in notebook["cells"] if cell["id"] == "kinetic-energy")
    cell["source"] = "def kinetic_energy(m, v):\n    return m * v**2"
    save(tmp_path / "work/a.ipynb", notebook)
    module, _, function = PROJECT["scripts"]["gradekit"].partition(":")
    start = f"import gradekit.student.checks, {module}; {module}.{function}()"
    command = [python, "-c", start, "check", "a.ipynb"]
    done = subprocess.run(command, cwd=tmp_path / "work", capture_output=True, text=True)
    assert "Is the factor of 1/2 missing?" in done.stdout, done.stderr
    assert not list(tmp_path.glob("env/lib/*/site-packages/nbgrader"))


def test_the_hubs_validate_hook_works(wheel, tmp_path):
    wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["hub"]]
    python = python_with(wheel, tmp_path / "env", wanted)
    root = make_course(tmp_path / "course", [])
    folder = shutil.copytree(root / "source/ps1", root / "submitted/ada/ps1")
    start = (
        "import sys; from gradekit.hub import validate; validate.refuse_submissions(sys.argv[1])"
    )
    command = [python, "-c", start, root / "nbgrader_config.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "holds a student's work" in done.stderr
