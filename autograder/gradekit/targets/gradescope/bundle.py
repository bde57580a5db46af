"""Make an autograder zip for Gradescope, through Otter, from an assignment's source."""

import contextlib
import json
import pickle
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import gradekit
from gradekit.authoring.building.draft import draft_release, own_engine
from gradekit.authoring.building.handout import zipped
from gradekit.engine.job import Ending
from gradekit.errors import GradekitError
from gradekit.grading.plan import Plan
from gradekit.grading.prepare import prepare
from gradekit.model.assignment import Files, Role
from gradekit.store.course import Course
from gradekit.store.files import refuse_to_replace, write_file
from gradekit.store.results.fingerprint import MARKING_SETTINGS
from gradekit.store.results.libraries import imported_by
from gradekit.targets.gradescope import ASSIGNMENT, DATA, MODEL, PLACEHOLDER, launch
from gradekit.targets.gradescope.grader import Model
from gradekit.targets.gradescope.pace import PacedEngine
from gradekit.targets.gradescope.pins import pins

GRADER_MB = 420  # the grader and the warmed libraries; a notebook gets the rest
_CODE = (
    *("__init__.py", "errors.py", "student/**/*.py", "model/**/*.py", "analysis/**/*.py"),
    *("store/**/*.py", "engine/**/*.py", "grading/**/*.py", "targets/**/*.py"),
)
_OTTER_CONFIG = {
    "plugins": ["gradekit.targets.gradescope.plugin.GradeWithGradekit"],
    "show_hidden": True,  # that is, once marks are published
    "show_all_public": True,
    "logo": False,
}
_PLACEHOLDER_TEXT = f"# Otter needs a file here. The tests are in {MODEL}, run by its plug-in.\n"
_MORE_SETUP = b"""
# For gradekit: the sandbox's library and, failing Landlock, a Python that any user can run.
apt-get install -y libseccomp2
chmod o+x /root
"""


@dataclass(frozen=True)
class Bundled:
    automatic_points: float
    hand_points: float
    notebook_mb: int
    warnings: list[str]


def write_bundle(
    course: Course,
    name: str,
    path: Path,
    *,
    memory_mb: int,
    minutes: float,
    libraries: Sequence[str] = (),
) -> Bundled:
    """`memory_mb` and `minutes` are what the assignment is given on Gradescope."""
    draft = draft_release(course, name)
    draft.refuse_problems("was not bundled")  # a misspelt marker would show a hidden test
    assignment, name = draft.assignment, draft.assignment.name
    tests = [cell for _, cell in assignment.marked_cells() if cell.role is Role.TEST]
    if not tests or any(notebook.kernel for notebook in assignment.notebooks):
        raise GradekitError(f"{name} cannot be bundled: that needs Python notebooks with tests.")
    _refuse_place(course, name, path)
    settings = {key: getattr(course.settings, key) for key in (*MARKING_SETTINGS, "submission_mb")}
    settings["memory_mb"] = min(course.settings.memory_mb, memory_mb - GRADER_MB)
    model = Model(assignment, settings, course.ignore, minutes)
    plan = _rehearse(model, course)

    code = _grading_code()
    imported = imported_by(code.values()) - {"distributed"}  # only a cluster needs Dask
    files = _from_otter(pins([*plan.modules, *imported], libraries)) | code
    files["setup.sh"] += _MORE_SETUP
    files["run_otter.py"] = Path(launch.__file__).read_bytes()
    files[MODEL] = pickle.dumps(replace(model, assignment=replace(model.assignment, files={})))
    files |= {f"{DATA}/{file}": content for file, content in assignment.files.items()}
    write_file(path, zipped("", files))
    points = sum(cell.points for cell in tests)
    return Bundled(points, assignment.points - points, settings["memory_mb"], plan.warnings)


def _refuse_place(course: Course, name: str, path: Path) -> None:
    """The students' zip lies beside the release, and other assignments go to students too."""
    folders = (course.source(name), course.release(name), course.solution(name))
    shared = [f if f.parent == course.root else f.parent for f in folders]
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in shared):
        raise GradekitError(
            f"{path} would hold the solutions, and would reach students from there. Give -o "
            "another folder."
        )
    refuse_to_replace(path, rb"(?s)PK.{28}" + ASSIGNMENT.encode(), "an autograder zip")


def _grading_code() -> Files:
    """This room and those that grading stands on. They import nothing else of gradekit."""
    package = Path(gradekit.__file__).parent
    paths = {path for pattern in _CODE for path in package.glob(pattern)}
    paths.discard(Path(__file__))  # the one file that needs the authoring room
    return {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in paths}


def _rehearse(model: Model, course: Course) -> Plan:
    """Run the solution as the bundle will, so that a fault shows now and not to students."""
    name = model.assignment.name
    with own_engine(model.assignment) as own:
        engine = PacedEngine(own, 60 * model.minutes)
        plan = prepare(engine, model.course(course.root), model.assignment)
    if Ending.MEMORY in engine.endings:
        raise GradekitError(
            f"The solution of {name} needs more than the {plan.limits.memory_mb} MB that it "
            "would get. Give the assignment more memory on Gradescope, and pass it as --memory-mb."
        )
    if any(test.cannot_run for notebook in plan.notebooks for test in notebook.tests.values()):
        raise GradekitError(
            "\n".join(plan.warnings) + "\nNobody would get a mark. A bundle has no network, and "
            f"only the files in {course.source(name)}. Correct the source, and bundle it again."
        )
    if broken := [fault.sentence for fault in plan.faults if not fault.may_be_sound]:
        raise GradekitError("\n  ".join([f"{name} was not bundled.", *broken]))
    return plan


def _from_otter(requirements: list[str]) -> Files:
    try:
        from otter.generate import main as generate
    except ImportError as error:
        raise GradekitError(
            'This needs Otter. In gradekit\'s folder, run: pip install ".[otter]"'
        ) from error

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path(PLACEHOLDER).write_text(_PLACEHOLDER_TEXT)
        Path("requirements.txt").write_text("\n".join(requirements))
        Path("otter_config.json").write_text(json.dumps(_OTTER_CONFIG))
        generate(
            tests_dir=".",
            output_path="otter.zip",
            files=[PLACEHOLDER],  # what Otter "grades" when no notebook lies at the top
            overwrite_requirements=True,
            python_version="{}.{}".format(*sys.version_info),
        )
        with zipfile.ZipFile("otter.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}
