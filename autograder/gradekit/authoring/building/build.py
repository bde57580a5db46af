"""Build an assignment: examine it, and write its release and its solutions."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.authoring.building import texts
from gradekit.authoring.building.draft import draft_release, own_engine, try_solution
from gradekit.authoring.building.handout import zipped
from gradekit.authoring.building.single_file import single_file
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files
from gradekit.model.ipynb import read_notebook
from gradekit.store.assignments.register import register, set_aside
from gradekit.store.course import Course
from gradekit.store.files import digest, read_source, write_file, write_folder
from gradekit.store.gradebook import Gradebook

_NOT_BUILT = "was not built, and its last release is untouched"


@dataclass
class Built:
    assignment: Assignment
    archive: Path
    warnings: list[str]
    written: list[Path] = field(default_factory=list)  # the folders that had to change
    weakly_judged: list[str] = field(default_factory=list)


def build(course: Course, name: str, *, single: Path | None = None) -> Built:
    """Nothing is written unless everything is in order. `single` is where to put a single file."""
    draft = draft_release(course, name)
    assignment, name = draft.assignment, draft.assignment.name
    alone = single_file(course, assignment, draft.release, single) if single else b""
    with own_engine(assignment) as engine:
        plan = try_solution(course, engine, draft)
    draft.refuse_problems(_NOT_BUILT)
    warnings = [*texts.update_notebooks(course, name), *draft.warnings]
    with Gradebook(course) as gradebook:
        warnings += set_aside(register(gradebook, assignment))

    built = Built(assignment, course.release(name).with_name(f"{name}.zip"), warnings)
    folders = {course.release(name): draft.release, course.solution(name): draft.solutions}
    for folder, files in folders.items():
        if _differences(course, folder, files, outputs=files is draft.release):
            built.warnings += _replace(course, folder, files)
            built.written.append(folder)
    write_file(built.archive, zipped(name, draft.release))
    if single:
        write_file(single, alone)
    built.weakly_judged = plan.weakly_judged() if plan else []
    return built


def stale_files(course: Course, name: str) -> list[str]:
    """What `build` would change. Outputs are left out, as they differ between machines."""
    draft = draft_release(course, name)
    draft.refuse_problems(_NOT_BUILT)
    name = draft.assignment.name
    return [
        *texts.stale_notebooks(course, name),
        *_differences(course, course.release(name), draft.release, outputs=True),
        *_differences(course, course.solution(name), draft.solutions, outputs=False),
    ]


def _replace(course: Course, folder: Path, files: Files) -> list[str]:
    """What `build` did not write is the user's own, so the folder is copied away first."""
    place = Path(folder.parent.name, folder.name)
    record, old = course.state / "built" / place, read_source(folder, course.ignore)
    told = []
    if old and not (record.is_file() and record.read_text() == digest(old)):
        write_folder(kept := course.state / "replaced" / f"{place}-{digest(old)[:8]}", old)
        told.append(
            f"{os.path.relpath(folder)} may have held changes of yours, so a copy of it is in "
            f"{os.path.relpath(kept)}."
        )
    write_folder(folder, files)
    write_file(record, digest(read_source(folder, course.ignore)).encode())
    return told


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
