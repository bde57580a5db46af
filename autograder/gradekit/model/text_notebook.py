"""A source notebook as jupytext text, with short markers in place of nbgrader's metadata."""

import difflib
import hashlib
import re
from collections.abc import Sequence
from typing import Any

import nbformat

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping

FORMATS = {".py": "py:percent", ".md": "md"}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_FLAGS = ("grade", "solution", "locked", "task")
_MARKERS = {
    "locked": {"locked"},
    "answer": {"solution"},
    "test": {"grade", "locked"},
    "written": {"grade", "solution"},
    "task": {"task", "locked"},
}
_WITH_POINTS = ("test", "written", "task")
_CELL_LINE = r"^[ \t]*(?:#?[ \t]*%%|```|~~~|<!--|# \+)"
_MARKED_LINE = re.compile(
    rf"""(?m){_CELL_LINE}.*(?:\b(?:{"|".join(_MARKERS)}) ?=|\bgrade_id\b).*"""
)
_CAN_BE_SET = ("deletable", "editable", "trusted")  # by nbgrader, or by Jupyter


def has_markers(text: str) -> bool:
    return bool(_MARKED_LINE.search(text))


def from_text(name: str, text: str) -> Json:
    """The same text always gives the same notebook."""
    import jupytext

    try:
        notebook = jupytext.reads(text, fmt=name.rpartition(".")[2])
    except Exception as error:  # from YAML, MyST or jupytext itself
        raise GradekitError(f"{name} cannot be read as jupytext: {error}. Correct it.") from error
    problems, taken = [], set[str]()
    for number, cell in enumerate(notebook.cells, 1):
        try:
            _expand_marker(cell, taken)
        except ValueError as error:
            start = cell.source.strip().partition("\n")[0][:40]
            problems.append(f"{name}, cell {number} ({start!r}): {error}")
    if problems:
        raise GradekitError("\n  ".join(problems))
    notebook.metadata.pop("jupytext", None)  # or an editor would pair a copy inside the folder
    notebook.metadata.setdefault("kernelspec", KERNEL)
    return {**notebook, "nbformat_minor": 5}


def to_text(notebook: Json, suffix: str) -> str:
    import jupytext

    cells = []
    for cell in notebook["cells"]:
        kept = {key: value for key, value in cell["metadata"].items() if key not in _CAN_BE_SET}
        kept.pop("nbgrader", None)
        cells.append({**cell, "metadata": marker_of(cell) | kept})
    kernel = notebook["metadata"].get("kernelspec", KERNEL)
    options = {"notebook_metadata_filter": "-all" if kernel == KERNEL else "kernelspec,-jupytext"}
    metadata = {"kernelspec": kernel, "jupytext": options}
    content = nbformat.from_dict({**notebook, "cells": cells, "metadata": metadata})
    return str(jupytext.writes(content, fmt=FORMATS[suffix]))


def marker_of(cell: Json) -> Json:
    nbgrader = mapping(cell["metadata"].get("nbgrader"))
    flags = {flag for flag in _FLAGS if nbgrader.get(flag)}
    if not flags:
        return {}
    marker = next(
        marker
        for marker in ("task", "written", "test", "answer", "locked")
        if (_MARKERS[marker] - {"locked"}) <= flags
    )
    points = {"points": nbgrader.get("points", 0)} if marker in _WITH_POINTS else {}
    return {marker: nbgrader.get("grade_id", ""), **points}


def nbgrader_metadata(marker: str, grade_id: str, points: float | None = None) -> Json:
    flags = {flag: flag in _MARKERS[marker] for flag in _FLAGS}
    marks = {} if points is None else {"points": points}
    return {**flags, **marks, "grade_id": grade_id, "schema_version": 3}


def cells_digest(cells: Sequence[Json]) -> str:
    """Of what an author writes, so that running or merely saving a notebook does not change it."""
    written = [
        (
            cell["cell_type"],
            cell["source"].strip(),
            marker_of(cell),
            list(cell["metadata"].get("tags", ())),
            sorted(cell.get("attachments") or ()),
        )
        for cell in cells
        if cell["source"].strip() or marker_of(cell)
    ]
    return hashlib.sha256(repr(written).encode()).hexdigest()[:16]


def _expand_marker(cell: Any, taken: set[str]) -> None:
    """A marker that is passed over could release a solution, so a doubtful one is refused."""
    metadata = cell.metadata
    if metadata.get("title") == "locked":  # jupytext takes a bare word for a title
        metadata[metadata.pop("title")] = None
    for key in ("lines_to_next_cell", "lines_to_end_of_cell_marker", "cell_marker", "region_name"):
        metadata.pop(key, None)
    _refuse_slips(cell)
    made_up = "cell-" + hashlib.sha256(cell.source.encode()).hexdigest()[:8]
    while made_up in taken:
        made_up += "x"
    markers = [marker for marker in _MARKERS if marker in metadata]
    if len(markers) + ("nbgrader" in metadata) > 1:
        raise ValueError("it has more than one marker. Keep one.")
    for marker in markers:
        grade_id = metadata.pop(marker) or (made_up if marker == "locked" else "")
        if not isinstance(grade_id, str) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", grade_id):
            raise ValueError(f'give it an id of letters, digits, - and _, as in {marker}="q1".')
        metadata.nbgrader = nbgrader_metadata(marker, grade_id, _points(marker, metadata))
    if "points" in metadata:
        raise ValueError("only a cell marked test, written or task can have points.")
    grade_id = str(mapping(metadata.get("nbgrader")).get("grade_id", ""))
    cell.id = grade_id if 0 < len(grade_id) <= 64 and grade_id not in taken else made_up
    taken.add(cell.id)


def _points(marker: str, metadata: Json) -> float | None:
    if marker not in _WITH_POINTS:
        return None
    points = metadata.pop("points", None)
    if isinstance(points, bool) or not isinstance(points, int | float):
        raise ValueError(f'give its points as a number, as in {marker}="q1" points=2.')
    return points


def _refuse_slips(cell: Any) -> None:
    example = 'Write a marker as in answer="q1" or test="q1-test" points=2.'
    if unread := cell.metadata.get("incorrectly_encoded_metadata"):
        raise ValueError(f"{unread!r} cannot be read. {example}")
    first_word = str(cell.metadata.get("title", "")).partition(" ")[0]
    if first_word in _MARKERS:
        raise ValueError(f"{cell.metadata['title']!r} is not a marker. {example}")
    for key in cell.metadata.keys() - {*_MARKERS, "tags"}:
        if meant := difflib.get_close_matches(key.lower(), _MARKERS, 1, 0.7):
            raise ValueError(f"{key} is not a marker. Did you mean {meant[0]}?")
    if swallowed := _MARKED_LINE.search(cell.source):
        raise ValueError(
            f"{swallowed[0].strip()!r} does not start a cell. Check its spelling, and close any "
            "string, code block or region above it."
        )
