"""Faults in a notebook's own cells: its markers, its metadata and the points in its headings."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgrader.nbgraderformat import MetadataValidator

from gradekit.authoring.building.markers import Markers
from gradekit.model.assignment import FENCED_CODE, Notebook
from gradekit.store.assignments.source import cell_label

_HEADING = re.compile(r"^ {0,3}(#{1,6}[ \t]|\*\*).*", re.MULTILINE)
_POINTS = re.compile(r"[(\[]\s*(\d+(?:\.\d+)?) ?(?:marks?|points?|pts?)\.?\s*[)\]]", re.IGNORECASE)
_BELOW_HEADINGS = 7  # the level of a bold line such as **Question 1 (2 marks)**


def set_faults_aside(markers: Markers, path: Path, master: Any) -> list[str]:
    """Returns the faults. The notebook is left fit to be looked at further, but not released."""
    problems, ids, validator = [], set[str](), MetadataValidator()
    for position, cell in enumerate(master.cells):
        label = cell_label(path, position, cell)
        if fault := markers.fault(cell):
            problems.append(f"{label}, {fault}")
            cell.source = markers.unmarked(cell.source)
        nbgrader = cell.metadata.get("nbgrader", {})
        nbgrader.pop("cell_type", None)  # set afresh, with the checksum
        try:
            validator.validate_cell(cell)
        except Exception as error:  # jsonschema's, or nbgrader's own
            cause = str(error).partition("\n")[0]
            problems.append(
                f"{label}: nbgrader refuses its metadata ({cause}). Set the cell's type again in "
                "nbgrader's toolbar."
            )
            del cell.metadata["nbgrader"]
            cell.source = markers.unmarked(cell.source)
            continue
        if any(map(nbgrader.get, ("grade", "solution", "locked", "task"))):
            if nbgrader.get("grade_id") in ids:
                problems.append(f"{label}: an earlier cell has the same id. Give each its own.")
                nbgrader["grade_id"] = f"{nbgrader.get('grade_id')}-{position + 1}"
            ids.add(nbgrader.get("grade_id"))
    return problems


def markers_left(markers: Markers, path: Path, release: Any) -> Iterator[str]:
    """What the preprocessors left behind, as they may if the course has changed them."""
    for position, cell in enumerate(release.cells):
        if marker := markers.first_in(cell.source):
            yield (
                f"{cell_label(path, position, cell)}: {marker} would be released. Restore "
                "nbgrader's preprocessor for it in nbgrader_config.py."
            )


def stale_headings(path: Path, notebook: Notebook) -> Iterator[str]:
    """A heading may give the points of its whole section, or of the part before a subheading."""
    headings = [
        (position, match[1].count("#") or _BELOW_HEADINGS, match[0])
        for position, cell in enumerate(notebook.cells)
        if cell.cell_type == "markdown"
        for match in _HEADING.finditer(FENCED_CODE.sub("", cell.released))
    ]
    for index, (start, level, text) in enumerate(headings):
        if not (stated := _POINTS.search(text)):
            continue
        later = [*headings[index + 1 :], (len(notebook.cells), 0, "")]
        ends = (
            next(p for p, depth, _ in later if depth <= level and depth < _BELOW_HEADINGS),
            next(p for p, depth, _ in later if depth < _BELOW_HEADINGS),
            next(p for p, depth, line in later if not depth or _POINTS.search(line)),
            len(notebook.cells),  # a title, at the level of the headings after it
        )
        sums = [sum(c.points for c in notebook.cells[start:end] if c.is_marked) for end in ends]
        if not any(math.isclose(total, float(stated[1]), abs_tol=0.005) for total in sums):
            actual = sums[2] if level == _BELOW_HEADINGS else sums[0]
            yield (
                f"{path}, cell {start + 1}: the heading {text.strip('#* ')[:80]!r} says "
                f"{stated[1]}, but the cells under it are worth {actual:g}. Correct one of them."
            )
