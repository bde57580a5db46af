"""What a released notebook says about itself, so that `check` can repair it as grading will."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import nbformat

from gradekit.engine.job import Limits
from gradekit.errors import GradekitError
from gradekit.model.assignment import Cell, Notebook, Role, find_questions
from gradekit.model.cell_flags import checksum_of, role_of
from gradekit.model.ipynb import Json
from gradekit.model.settings import GradeKit

KEY = "gradekit"  # in the notebook's metadata


@dataclass
class Outline:
    notebook: Notebook  # as it was released
    files: list[str] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    beyond_repair: list[Cell] = field(default_factory=list)  # changed, and the original is unknown


def outline(release: Any, files: Iterable[str], settings: GradeKit) -> Json:
    """It is made from the released cells alone, so it can give nothing away."""
    return {
        "cells": [_entry(cell) for cell in release.cells],
        "files": sorted(files),
        "limits": {limit.name: getattr(settings, limit.name) for limit in fields(Limits)},
    }


def read_outline(path: Path, submitted: Json) -> Outline:
    """Editors may drop a notebook's metadata, and nbgrader's own releases have none of ours."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        stored = submitted["metadata"][KEY]
        limits = Limits(**{limit.name: stored["limits"][limit.name] for limit in fields(Limits)})
        cells = [_cell(entry) for entry in stored["cells"]]
        return Outline(_notebook(path, submitted, cells), list(stored["files"]), limits)
    with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
        found = _from_checksums(path, submitted)
        if found.notebook.questions:
            return found
    raise GradekitError(
        f"{path} has no record of its questions: it is not an assignment, or an editor removed "
        "its metadata. Copy your answers into a fresh download, and check that."
    )


def _entry(cell: Any) -> Json:
    role = role_of(cell)
    nbgrader = {} if role is Role.PLAIN else cell.metadata.nbgrader
    return {
        "role": role.value,
        "type": cell.cell_type,
        "name": nbgrader.get("grade_id", ""),
        "cell": cell.get("id", ""),
        "marks": nbgrader.get("points") or 0,
        "text": cell.source,
    }


def _cell(entry: Json) -> Cell:
    kind, grade_id, cell_id, text = (str(entry[key]) for key in ("type", "name", "cell", "text"))
    points = float(entry["marks"])
    return Cell(Role(entry["role"]), kind, grade_id, cell_id, points, text, text, text)


def _notebook(path: Path, submitted: Json, cells: list[Cell]) -> Notebook:
    return Notebook(path.stem, submitted["metadata"], tuple(cells), find_questions(cells))


def _from_checksums(path: Path, submitted: Json) -> Outline:
    cells: dict[str, Cell] = {}
    changed = []
    for node in nbformat.from_dict(submitted["cells"]):
        if "nbgrader" not in node.metadata and node.cell_type == "code":
            continue  # it may be the student's own
        nbgrader = node.metadata.get("nbgrader", {})
        node.cell_type = nbgrader.get("cell_type", node.cell_type)
        cell = _cell(entry := _entry(node))
        intact = not cell.grade_id or nbgrader.get("checksum") == checksum_of(node)
        if cell.is_answer and not intact:
            cell = _cell({**entry, "text": ""})  # whatever the stub was, this is not it
        elif not intact and "checksum" in nbgrader and cell.grade_id not in cells:
            changed.append(cell)
        cells.setdefault(cell.grade_id or f" {len(cells)}", cell)
    return Outline(_notebook(path, submitted, list(cells.values())), beyond_repair=changed)
