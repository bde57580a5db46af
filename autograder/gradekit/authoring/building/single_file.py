"""A release as one notebook that runs alone, as Colab needs."""

import json
from pathlib import Path

import nbformat

from gradekit.authoring.building import outline
from gradekit.authoring.building.handout import zipped
from gradekit.authoring.building.release import as_saved
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files
from gradekit.model.ipynb import read_notebook
from gradekit.model.packed_files import unpacking_code
from gradekit.store.course import Course
from gradekit.store.files import MB

MAX_PACKED_MB = 5
_FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}, "editable": False}


def single_file(course: Course, assignment: Assignment, release: Files, target: Path) -> bytes:
    """`target` names the notebook, if the assignment has several."""
    if target.suffix != ".ipynb" or target.is_dir():
        raise GradekitError(f"{target} cannot be the single file. Give a name that ends in .ipynb.")
    owned = (course.source("any").parent, course.release(assignment.name))
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in owned):
        raise GradekitError(f"{target} is in the source or the release. Choose another folder.")
    if target.exists() and not _is_untouched_release(target):
        raise GradekitError(
            f"{target} holds work that `build` did not write, which would be lost. Give "
            "--single-file another name."
        )
    names = [notebook.filename for notebook in assignment.notebooks]
    if len(names) > 1 and target.name not in names:
        raise GradekitError(
            f"{assignment.name} has several notebooks. Make a single file for each, under its own "
            f"name: {', '.join(names)}."
        )
    notebook = json.loads(release[target.name if len(names) > 1 else names[0]])
    if assignment.files:
        cells = notebook["cells"]
        first = next((n for n, cell in enumerate(cells) if cell["cell_type"] == "code"), len(cells))
        cell = {"cell_type": "code", "source": _unpacking(assignment), "metadata": _FOLDED}
        named = {"id": "gradekit-files"} if notebook.get("nbformat_minor", 0) >= 5 else {}
        cells.insert(first, cell | named | {"outputs": [], "execution_count": None})
    return as_saved(nbformat.from_dict(notebook))


def _is_untouched_release(path: Path) -> bool:
    try:
        saved = read_notebook(str(path), path.read_bytes())  # which empties the unpacking cell
        released = {entry["text"] for entry in saved["metadata"][outline.KEY]["cells"]}
    except (GradekitError, KeyError):
        return False
    return {cell["source"] for cell in saved["cells"]} <= {"", *released}


def _unpacking(assignment: Assignment) -> str:
    if any(notebook.kernel for notebook in assignment.notebooks):
        raise GradekitError(f"{assignment.name} is not in Python, so it cannot unpack its files.")
    archive = zipped("", assignment.files)
    if len(archive) > MAX_PACKED_MB * MB:
        largest = max(assignment.files, key=lambda name: len(assignment.files[name]))
        raise GradekitError(
            f"The files of {assignment.name} take {len(archive) / MB:.1f} MB when packed, and a "
            f"single file may hold {MAX_PACKED_MB} MB. Make {largest} smaller, or hand out the zip."
        )
    return unpacking_code(archive)
