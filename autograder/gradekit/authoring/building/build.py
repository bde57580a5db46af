"""Build an assignment: lint it, run its solution, and write its release and its solutions."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.authoring.building import lint, texts
from gradekit.authoring.building.handout import handout, zipped
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.building.release import as_saved, generated_from, release_notebook
from gradekit.authoring.building.solution import run_solutions, solution_notebook
from gradekit.engine.host.choose import start_engine_for_own_code
from gradekit.engine.job import Engine, EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.prepare import prepare
from gradekit.model.assignment import Assignment, Files
from gradekit.model.ipynb import read_notebook
from gradekit.store.course import Course
from gradekit.store.files import read_source, write_file, write_folder
from gradekit.store.gradebook import Gradebook
from gradekit.store.register import register, set_aside
from gradekit.store.source import load_assignment, require_source


@dataclass
class Built:
    assignment: Assignment
    archive: Path
    warnings: list[str]
    written: list[Path] = field(default_factory=list)  # the folders that had to change
    weakly_judged: list[str] = field(default_factory=list)


def build(course: Course, name: str) -> Built:
    """Nothing is written unless everything is in order."""
    name = require_source(course, name)
    notes = texts.update_notebooks(course, name)
    assignment = _linted(course, name)
    with own_engine(assignment) as engine:
        release = _release(course, assignment)
        plan = prepare(engine, course, assignment)
        _refuse(course, name, plan.faults())
        executed, problems = run_solutions(course, engine, plan)
        _refuse(course, name, problems[:1])  # the rest usually follow from the first
    with Gradebook(course) as gradebook:
        rows = register(gradebook, assignment)

    built = Built(assignment, course.release(name).with_name(f"{name}.zip"), set_aside(rows))
    built.warnings += notes
    solutions = _beside_solutions(assignment) | executed
    for folder, files in {course.release(name): release, course.solution(name): solutions}.items():
        if _differences(course, folder, files, outputs=files is release):
            write_folder(folder, files)
            built.written.append(folder)
    write_file(built.archive, zipped(name, release))
    built.weakly_judged = plan.weakly_judged()
    return built


def stale_files(course: Course, name: str) -> list[str]:
    """What `build` would change. Outputs are left out, as they differ between machines."""
    assignment, markers = _linted(course, name), Markers(course)
    name = assignment.name
    solutions = _beside_solutions(assignment) | {
        notebook.filename: as_saved(solution_notebook(markers, assignment, notebook))
        for notebook in assignment.notebooks
    }
    return [
        *texts.stale_notebooks(course, name),
        *_differences(course, course.release(name), _release(course, assignment), outputs=True),
        *_differences(course, course.solution(name), solutions, outputs=False),
    ]


@contextlib.contextmanager
def own_engine(assignment: Assignment) -> Iterator[Engine]:
    python = not any(notebook.kernel for notebook in assignment.notebooks)
    with contextlib.closing(start_engine_for_own_code(python=python)) as engine:
        try:
            yield engine
        except EngineDown as error:
            raise GradekitError(f"{assignment.name} could not be run. {error}") from error


def _linted(course: Course, name: str) -> Assignment:
    name = require_source(course, name)
    _refuse(course, name, lint.lint_notebooks(course, name))
    assignment = load_assignment(course, name, autotests=True)
    _refuse(course, name, lint.lint_files(course, assignment))
    return assignment


def _release(course: Course, assignment: Assignment) -> Files:
    files = handout(assignment) | assignment.files
    for notebook in assignment.notebooks:
        path = course.source(assignment.name) / notebook.filename
        released = release_notebook(course, assignment, path)
        _refuse(course, assignment.name, lint.lint_release(course, path, released))
        files[notebook.filename] = as_saved(released)
    return files


def _beside_solutions(assignment: Assignment) -> Files:
    note = (
        f"<!-- {generated_from(assignment)} Edits here will be lost. -->\n\n"
        f"# Solutions to {assignment.name}\n\n"
        "To hand out after the deadline. They hold no hidden tests and no mark schemes.\n"
    )
    has_readme = "readme.md" in map(str.lower, assignment.files)
    return assignment.files | ({} if has_readme else {"README.md": note.encode()})


def _refuse(course: Course, name: str, problems: list[str]) -> None:
    if problems:
        listed = "".join(f"\n  {p}" for p in problems).replace(f"{course.root}{os.sep}", "")
        raise GradekitError(f"{name} was not built, and its last release is untouched.{listed}")


def _differences(course: Course, folder: Path, wanted: Files, *, outputs: bool) -> list[str]:
    def essence(name: str, content: bytes) -> object:
        if name.endswith(".ipynb"):
            with contextlib.suppress(GradekitError):
                notebook = read_notebook(name, content)
                for cell in () if outputs else notebook["cells"]:
                    cell.pop("outputs", None)
                return notebook
        return content

    present, found = read_source(folder, course.ignore), []
    for name in sorted(present.keys() | wanted.keys()):
        if name not in present or name not in wanted:
            found.append(f"{folder / name} is {'missing' if name in wanted else 'left over'}")
        elif essence(name, present[name]) != essence(name, wanted[name]):
            found.append(f"{folder / name} is out of date")
    return [line.removeprefix(f"{course.root}{os.sep}") for line in found]
