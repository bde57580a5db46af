"""What a released notebook says about itself, so that `check` can repair it as grading will."""

import ast
from collections.abc import Iterable
from dataclasses import fields

from gradekit.course.assignment import Cell, Notebook, Role, find_questions
from gradekit.course.ipynb import Json
from gradekit.course.settings import GradeKit
from gradekit.engine.job import Limits
from gradekit.engine.syntax import parse

KEY = "gradekit"  # in the notebook's metadata


def outline(cells: Iterable[tuple[Role, Json]], files: Iterable[str], settings: GradeKit) -> Json:
    """It is made from the released cells alone, so it can give nothing away."""
    return {
        "cells": [entry(role, cell) for role, cell in cells],
        "files": sorted(files),
        "limits": {limit.name: getattr(settings, limit.name) for limit in fields(Limits)},
    }


def entry(role: Role, cell: Json) -> Json:
    nbgrader = {} if role is Role.PLAIN else cell["metadata"]["nbgrader"]
    return {
        "role": role.value,
        "type": cell["cell_type"],
        "name": nbgrader.get("grade_id", ""),
        "cell": cell.get("id", ""),
        "marks": nbgrader.get("points") or 0,
        "text": cell["source"],
    }


def outlined(name: str, metadata: Json, entries: Iterable[Json]) -> Notebook:
    cells = []
    for e in entries:
        kind, grade_id, cell_id, text = (str(e[key]) for key in ("type", "name", "cell", "text"))
        cells.append(
            Cell(Role(e["role"]), kind, grade_id, cell_id, float(e["marks"]), text, text, text)
        )
    return Notebook(name, metadata, tuple(cells), find_questions(cells))


def imported(sources: Iterable[str]) -> list[str]:
    """The modules that some code imports, at any depth."""
    found = []
    for tree in filter(None, map(parse, sources)):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.append(node.module)
    return list(dict.fromkeys(found))
