"""One submission: its flags, regrade requests, files and every mark, beside its notebooks."""

import itertools
import os
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json
from gradekit.site.marking.open_assignment import OpenAssignment, shared_mark
from gradekit.store.files import BOOKKEEPING
from gradekit.store.marking import regrades
from gradekit.store.marking.cell_marks import MarkedCell
from gradekit.store.marking.flags import read_flag
from gradekit.store.marking.history import mark_history
from gradekit.store.marking.regrades import RegradeRequest
from gradekit.store.standing import State, standings
from gradekit.store.totals.granted import Scope

MOST_FILES = 50


def submission(opened: OpenAssignment, student: str, *, names: bool) -> Json:
    name = opened.assignment.name
    with opened.gradebook.reading() as db:
        if student not in opened.queues(db).graded:
            raise GradekitError(
                f"This work has no result that counts. Run `gradekit grade {name}`."
            )
        flag = read_flag(db, name, student)
        marks = [mark for cell in opened.cells if (mark := _mark(opened, db, cell, student))]
        people = opened.names(db, [student]) if names else []
        requests = regrades.requests_of(db, name, opened.members(student))
        changes = mark_history(db, name, student)
    (standing,) = standings(opened.course, opened.assignment, [student])
    result = flag.result
    whole = next((a for a in standing.adjustments if a.scope is Scope.SUBMISSION), None)
    return {
        "raised": flag.raised,
        "version": flag.version,
        "flags": list(dict.fromkeys(filter(None, [result.error, *result.flags, *standing.flags]))),
        "notes": result.notes,
        "stale": standing.state is State.STALE,
        "total": standing.total if standing.state is State.FINAL else None,
        "points": opened.assignment.points,
        "penalty": standing.penalty,
        "adjustment": whole and {**vars(whole), "at": _iso(whole.at)},
        "people": len(opened.members(student)),
        "marks": marks,
        "names": people,
        "files": [shown_name(opened, student, path) for path in files(opened, student)],
        "requests": [_request(opened, request) for request in requests],
        "history": [{**vars(c), "what": c.what, "at": _iso(c.at)} for c in changes],
        "html": opened.html.notebooks(student, result),
    }


def notebooks(opened: OpenAssignment, student: str) -> Markup:
    with opened.gradebook.reading() as db:
        result = read_flag(db, opened.assignment.name, student).result
    return opened.html.notebooks(student, result)


def regrade_queue(opened: OpenAssignment) -> list[Json]:
    """The open requests and then the closed ones, each in the order in which they were made."""
    with opened.gradebook.reading() as db:
        opened.reread_groups(db)
        requests = regrades.requests_of(db, opened.assignment.name)
    return [
        {**_request(opened, request), "alias": opened.alias(opened.submitter(request.student))}
        for request in sorted(requests, key=lambda request: not request.is_open)
    ]


def files(opened: OpenAssignment, student: str) -> list[Path]:
    """What was handed in, from the top folder down. No link is followed."""
    folder = opened.course.submitted(opened.assignment.name, student)
    if folder.is_symlink():
        return []
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in sorted(names))
    plain = (p for p in paths if not p.is_symlink() and p.is_file())
    return list(itertools.islice((p for p in plain if p.name not in BOOKKEEPING), MOST_FILES))


def shown_name(opened: OpenAssignment, student: str, path: Path) -> str:
    name = path.relative_to(opened.course.submitted(opened.assignment.name, student)).as_posix()
    return "".join(letter if letter.isprintable() else "_" for letter in name)


def _mark(opened: OpenAssignment, db: sa.Connection, cell: MarkedCell, student: str) -> Json | None:
    if not (rows := cell.read(db, [student])):
        return None
    return {
        **opened.describe(cell),
        **shared_mark(rows),
        "test": cell.is_test,
        "score": rows[student].score,
        "result": vars(rows[student].result),
    }


def _request(opened: OpenAssignment, request: RegradeRequest) -> Json:
    cell = next((cell for cell in opened.cells if cell.key == request.key), None)
    question = opened.html.question(cell).marked if cell else []
    return {
        "id": request.id,
        "title": opened.html.title(cell) if cell else Markup.escape(request.key[1]),
        "cells": [
            number
            for number, each in enumerate(opened.cells)
            if each.notebook == request.key[0] and each.cell in question
        ],
        "text": request.text,
        "asked_at": _iso(request.asked_at),
        "open": request.is_open,
        "reply": request.reply,
        "marker": request.replied_by,
        "at": _iso(request.replied_at),
    }


def _iso(moment: datetime | None) -> str:
    return f"{moment.isoformat()}Z" if moment else ""
