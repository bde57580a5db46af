"""Read an assignment from the instructor's source, through nbgrader's own preprocessors."""

import contextlib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors
from nbgrader.nbgraderformat import MetadataValidator

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Cell, Notebook, Role, find_questions
from gradekit.model.cell_flags import checksum_of, role_of
from gradekit.model.ipynb import read_notebook
from gradekit.store.assignments.text_source import STAMP, current_notebook, text_sources
from gradekit.store.course import Course
from gradekit.store.files import read_source

_QUIET = logging.getLogger(__name__)  # nbgrader logs whole cells; our errors name them instead
_QUIET.disabled = True


def load_assignment(course: Course, name: str, *, autotests: bool = False) -> Assignment:
    """With `autotests`, nbgrader expands AUTOTEST lines, which makes it run the solution."""
    name = require_source(course, name)
    masters = {p: read_master(course, p, autotests=autotests) for p in notebook_paths(course, name)}
    return assignment_from(course, name, masters)


def assignment_from(course: Course, name: str, masters: Mapping[Path, Any]) -> Assignment:
    """`masters` come from `read_master`, and are used up."""
    files = read_source(course.source(name), course.ignore)
    exempt = course.config.Autograde.get("exclude_overwriting", {}).get(name, [])
    return Assignment(
        name,
        tuple(_notebook(course, path, master) for path, master in masters.items()),
        {file: content for file, content in files.items() if not file.endswith(".ipynb")},
        frozenset(Path(file).as_posix() for file in exempt),
    )


def require_source(course: Course, name: str) -> str:
    """As `Course.require_assignment`, but the assignment may be only text so far."""
    short = Path(name).name
    if short and text_sources(course, short):
        return short
    return course.require_assignment(name)


def notebook_paths(course: Course, name: str) -> list[Path]:
    """With those that are yet to be made from text."""
    saved = course.source(name).glob("[!.]*.ipynb")
    kept = (path for path in saved if path.is_file() and not any(map(path.match, course.ignore)))
    return sorted({*kept, *text_sources(course, name)}, key=lambda path: path.name)


def with_autotests(course: Course, assignment: Assignment) -> Assignment:
    """The assignment as it is to be run."""
    marker = preprocessor(course, preprocessors.InstantiateTests).autotest_delimiter
    cells = (cell for notebook in assignment.notebooks for cell in notebook.cells)
    if any(cell.is_code and marker in cell.source for cell in cells):
        return load_assignment(course, assignment.name, autotests=True)
    return assignment


def read_master(course: Course, path: Path, *, autotests: bool = False) -> Any:
    """The instructor's notebook with its header and footer, and current nbgrader metadata."""
    text = text_sources(course, path.parent.name).get(path)
    master = nbformat.from_dict(current_notebook(path, text))
    for saved in (STAMP, "widgets"):  # the state of a widget can show an answer
        master.metadata.pop(saved, None)
    around = preprocessor(course, preprocessors.IncludeHeaderFooter)
    if around.enabled:
        header, footer = (_cells_of(course, file) for file in (around.header, around.footer))
        master.cells = [*header, *master.cells, *footer]
    with _naming(str(path)):
        resources = {"metadata": {"path": str(path.parent)}}
        preprocessor(course, preprocessors.LockCells)(master, resources)
        if autotests:
            _autotester(course, path.parent)(master, resources)
        validator = MetadataValidator()
        validator.log = _QUIET
        validator.upgrade_notebook_metadata(master)
    return master


def _cells_of(course: Course, file: str) -> list[Any]:
    if not file:
        return []
    if not (path := course.root / file).is_file():
        raise GradekitError(f"{path} is missing. Restore it, or correct c.IncludeHeaderFooter.")
    return list(nbformat.from_dict(read_notebook(str(path), path.read_bytes())["cells"]))


def _autotester(course: Course, folder: Path) -> Any:
    """nbgrader would look for the course's templates in the working directory."""
    step = preprocessor(course, preprocessors.InstantiateTests)
    if not (folder / step.autotest_filename).exists():
        step.autotest_filename = str(course.root / step.autotest_filename)
    return step


def preprocessor(course: Course, kind: Any, **options: Any) -> Any:
    return kind(config=course.config, log=_QUIET, **options)


def cell_label(path: Path, position: int, cell: Any) -> str:
    grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
    return f"{path}, cell {position + 1}" + (f" ({grade_id})" if grade_id else "")


def _notebook(course: Course, path: Path, master: Any) -> Notebook:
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
            if not math.isfinite(points := float(nbgrader.get("points") or 0)):
                raise ValueError(f"its points must be a number, and not {points}")
            if role is not Role.PLAIN:
                nbgrader.update(checksum=checksum_of(cell), cell_type=cell.cell_type)
            clear_tests.preprocess_cell(cell, resources, position)
            clear_scheme.preprocess_cell(cell, resources, position)
            cells.append(
                Cell(
                    role=role,
                    cell_type=cell.cell_type,
                    grade_id="" if role is Role.PLAIN else nbgrader["grade_id"],
                    cell_id=cell.get("id", ""),
                    points=points,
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


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # nbgrader's preprocessors raise many kinds, bare Exception too
        cause = f"its metadata lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        raise GradekitError(
            f"{place}: {cause or 'nbgrader cannot process it'}. Correct it in the source notebook."
        ) from error
