"""Read an assignment from the instructor's source, through nbgrader's own preprocessors."""

import contextlib
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors, utils
from nbgrader.nbgraderformat import MetadataValidator

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Cell, Notebook, Role, find_questions
from gradekit.model.ipynb import read_notebook
from gradekit.store.course import Course
from gradekit.store.files import read_source

_QUIET = logging.getLogger(__name__)  # nbgrader logs whole cells; our errors name them instead
_QUIET.disabled = True


def load_assignment(course: Course, name: str, *, autotests: bool = False) -> Assignment:
    """With `autotests`, nbgrader expands AUTOTEST lines, which makes it run the solution."""
    name = course.require_assignment(name)
    folder = course.source(name)
    files = read_source(folder, course.ignore)
    paths = [folder / file for file in files if re.fullmatch(r"[^./][^/]*\.ipynb", file)]
    exempt = course.config.Autograde.get("exclude_overwriting", {}).get(name, [])
    return Assignment(
        name,
        tuple(_notebook(course, path, autotests) for path in paths),
        {file: content for file, content in files.items() if not file.endswith(".ipynb")},
        frozenset(Path(file).as_posix() for file in exempt),
    )


def with_autotests(course: Course, assignment: Assignment) -> Assignment:
    """The assignment as it is to be run."""
    marker = preprocessor(course, preprocessors.InstantiateTests).autotest_delimiter
    cells = (cell for notebook in assignment.notebooks for cell in notebook.cells)
    if any(cell.is_code and marker in cell.source for cell in cells):
        return load_assignment(course, assignment.name, autotests=True)
    return assignment


def read_master(course: Course, path: Path, *, autotests: bool = False) -> Any:
    """The instructor's notebook with its header and footer, and current nbgrader metadata."""
    raw = read_notebook(str(path), path.read_bytes())
    master = nbformat.from_dict(raw)
    with contextlib.chdir(course.root), _naming(str(path)):
        own = len(master.cells)
        steps = [preprocessors.IncludeHeaderFooter, preprocessors.LockCells]
        for step in [*steps, preprocessors.InstantiateTests] if autotests else steps:
            preprocessor(course, step)(master, {"metadata": {"path": str(path.parent)}})
        validator = MetadataValidator()
        validator.log = _QUIET
        validator.upgrade_notebook_metadata(master)
    if len(master.cells) > own:  # nbformat may have made up random ids for the added cells
        kept = {cell.get("id") for cell in raw["cells"]}
        for cell in master.cells:
            if cell.get("id") not in kept:
                cell.pop("id", None)
    return master


def preprocessor(course: Course, kind: Any, **options: Any) -> Any:
    return kind(config=course.config, log=_QUIET, **options)


def cell_label(path: Path, position: int, cell: Any) -> str:
    grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
    return f"{path}, cell {position + 1}" + (f" ({grade_id})" if grade_id else "")


def _notebook(course: Course, path: Path, autotests: bool) -> Notebook:
    master = read_master(course, path, autotests=autotests)
    # A marker in the wrong kind of cell is for `build` to refuse: by now it has been released.
    clear_solutions, clear_tests, clear_scheme = (
        preprocessor(course, kind, enforce_metadata=False)
        for kind in (
            preprocessors.ClearSolutions,
            preprocessors.ClearHiddenTests,
            preprocessors.ClearMarkScheme,
        )
    )
    scheme = re.compile(
        f"{re.escape(clear_scheme.begin_mark_scheme_delimeter)}[^\n]*\n(.*?)"
        f"^[^\n]*{re.escape(clear_scheme.end_mark_scheme_delimeter)}",
        re.DOTALL | re.MULTILINE,
    )
    resources = {"language": master.metadata.get("kernelspec", {}).get("language", "python")}
    cells = []
    for position, cell in enumerate(master.cells):
        with _naming(cell_label(path, position, cell)):
            source, role = cell.source, role_of(cell)
            clear_solutions.preprocess_cell(cell, resources, position)
            graded, nbgrader = cell.source, cell.metadata.get("nbgrader", {})
            if role is not Role.PLAIN:
                nbgrader.update(checksum=utils.compute_checksum(cell), cell_type=cell.cell_type)
            clear_tests.preprocess_cell(cell, resources, position)
            clear_scheme.preprocess_cell(cell, resources, position)
            cells.append(
                Cell(
                    role=role,
                    cell_type=cell.cell_type,
                    grade_id="" if role is Role.PLAIN else nbgrader["grade_id"],
                    cell_id=cell.get("id", ""),
                    points=float(nbgrader.get("points") or 0),
                    source=source,
                    graded=graded,
                    released=cell.source,
                    mark_scheme="\n".join(scheme.findall(source)).strip(),
                    metadata=cell.metadata,
                    attachments=cell.get("attachments", {}),
                )
            )
    for grade_id, uses in Counter(cell.grade_id for cell in cells if cell.grade_id).items():
        if uses > 1:
            raise GradekitError(
                f"{path}: {uses} cells have the id {grade_id!r}. Give each its own."
            )
    master.metadata.pop("celltoolbar", None)
    return Notebook(path.stem, master.metadata, tuple(cells), find_questions(cells))


def role_of(cell: Any) -> Role:
    if utils.is_task(cell):
        return Role.TASK
    if utils.is_solution(cell):
        return Role.WRITTEN if utils.is_grade(cell) else Role.ANSWER
    if utils.is_grade(cell):
        return Role.TEST if cell.cell_type == "code" else Role.WRITTEN
    return Role.LOCKED if utils.is_locked(cell) else Role.PLAIN


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # nbgrader's preprocessors raise many kinds, bare Exception too
        cause = f"its metadata lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        raise GradekitError(
            f"{place}: {cause or 'nbgrader cannot process it'}. Correct it in the source notebook."
        ) from error
