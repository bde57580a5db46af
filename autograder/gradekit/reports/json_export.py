"""An assignment's marks and explanations as JSON, for other programs to read."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.explanation import Explanation, Explanations, Kind
from gradekit.model.ipynb import Json
from gradekit.model.result import CellResult
from gradekit.store.course import Course
from gradekit.store.files import refuse_to_replace, write_file
from gradekit.store.standing import Mark, Standing, State, standings


def write_json(
    course: Course, assignment: Assignment, path: Path, explanations: Explanations | None = None
) -> Counter[State]:
    """One entry a student. Only a final mark has a total. Returns how many are in each state."""
    refuse_to_replace(path, rb'\s*\[\s*(\]|\{\s*"student_id")', "a file of marks")
    everyone = standings(course, assignment)
    answer_cells = {
        (notebook.name, cell.grade_id): (question.answers or [cell])[-1].grade_id
        for notebook in assignment.notebooks
        for question in notebook.questions
        for cell in question.marked
    }
    entries = [_student(s, assignment.points, answer_cells, explanations or {}) for s in everyone]
    write_file(path, json.dumps(entries, indent=1).encode() + b"\n")
    return Counter(standing.state for standing in everyone)


def _student(
    standing: Standing, out_of: float, answer_cells: dict[CellKey, str], explanations: Explanations
) -> Json:
    marks = {} if standing.state is State.STALE else standing.marks
    return {
        "student_id": standing.student.id,
        "status": standing.state,
        "total": _rounded(standing.total) if standing.state is State.FINAL else None,
        "total_so_far": _rounded(standing.total),
        "out_of": _rounded(out_of),
        "late_penalty": None if standing.total is None else _rounded(standing.penalty),
        "adjustment": _rounded(standing.adjustment),
        "group": standing.group.name if standing.group else None,
        "excused": standing.excused,
        "cells": [
            _cell(marks[key], answer_cell, explanations.get((standing.submitter, key)))
            for key, answer_cell in answer_cells.items()
            if key in marks
        ],
    }


def _cell(mark: Mark, answer_cell: str, explanation: Explanation | None) -> Json:
    told = _with_hint_first(mark.result, answer_cell, explanation)
    fields = ("text", "kind", "cell", "line")
    return {
        "id": mark.result.grade_id,
        "notebook": mark.result.notebook,
        "outcome": mark.result.outcome,
        "score": None if mark.awaited else _rounded(mark.score),
        "points": mark.result.points,
        "message": mark.result.message,
        "explanation": {name: getattr(told, name) for name in fields} if told else None,
    }


def _with_hint_first(
    result: CellResult, answer_cell: str, explanation: Explanation | None
) -> Explanation | None:
    if result.outcome.passed:
        return None
    if not result.recognised or (explanation and explanation.kind is Kind.HINT):
        return explanation
    if explanation is None:
        return Explanation(result.hint, Kind.HINT, answer_cell)
    return replace(explanation, text=f"{result.hint}\n{explanation.text}")


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
