"""Write results into the gradebook, around the hand marks that are already there.

Two of nbgrader's own columns say what needs a person, so formgrader shows and clears them too:
`needs_manual_grade` on a hand mark means that it must be checked again, and `flagged` on a
notebook means that the result's flags have not been dealt with.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from nbgrader.api import new_uuid

from gradekit.model.assignment import CellKey
from gradekit.model.result import CellResult, Result
from gradekit.store import gradebook as tables
from gradekit.store.assignments.register import HAND_FIELDS, Rows
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.stored_result import VERSION, dump_result, load_result

NO_RESPONSE = "No response."  # nbgrader's wording

Row = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    student: str
    fingerprint: str
    submitted_at: datetime | None  # UTC
    result: Result
    unanswered: frozenset[CellKey]
    retry: bool = False  # it is current, but a fault of ours spoilt it, so `grade` tries again


def fingerprints(gradebook: Gradebook, assignment: str) -> dict[str, str]:
    """The fingerprint of each student's stored result."""
    query = (
        sa.select(tables.submissions.c.student_id, tables.results.c.fingerprint)
        .select_from(tables.with_results)
        .where(tables.assignments.c.name == assignment)
    )
    with gradebook.reading() as db:
        return {student: fingerprint for student, fingerprint in db.execute(query)}  # noqa: C416


def record(gradebook: Gradebook, rows: Rows, entries: Sequence[Entry]) -> dict[str, Result]:
    """Save some results in one transaction. Returns those that they replace, by student."""
    replaced = {}
    with gradebook.writing() as db:
        batch = _Batch(db, rows, [entry.student for entry in entries])
        for entry in entries:
            if previous := batch.add(entry):
                replaced[entry.student] = previous
        batch.write()
    return replaced


class _Batch:
    """Reads all the rows that some students have, and writes changes a table at a time."""

    def __init__(self, db: sa.Connection, rows: Rows, students: list[str]) -> None:
        self._db, self._rows = db, rows
        self._new: dict[sa.Table, list[Row]] = defaultdict(list)
        self._changed: dict[sa.Table, list[Row]] = defaultdict(list)
        self._students = {row["id"] for row in self._having(tables.students.c.id, students)}
        self._submissions = {
            row["student_id"]: row["id"]
            for row in self._having(tables.submissions.c.student_id, students)
            if row["assignment_id"] == rows.assignment
        }
        ids = list(self._submissions.values())
        stored = self._having(tables.results.c.submission_id, ids)
        self._results = {
            row["submission_id"]: load_result(row["record"], row["version"]) for row in stored
        }
        db.execute(tables.results.delete().where(tables.results.c.submission_id.in_(ids)))
        self._retired = {
            (row["submission_id"], (row["notebook"], row["grade_id"]), row["kind"]): row
            for row in self._having(tables.retired.c.submission_id, ids)
        }
        notebooks = self._having(tables.submitted_notebooks.c.assignment_id, ids)
        self._notebooks = {(row["assignment_id"], row["notebook_id"]): row for row in notebooks}
        self._marking = {
            (table, row["notebook_id"], row["cell_id"]): row
            for table in HAND_FIELDS
            for row in self._having(table.c.notebook_id, [row["id"] for row in notebooks])
        }

    def add(self, entry: Entry) -> Result | None:
        if entry.student not in self._students:
            self._new[tables.students].append({"id": entry.student})
        submission = self._put(
            tables.submissions,
            self._submissions.get(entry.student),
            assignment_id=self._rows.assignment,
            student_id=entry.student,
            timestamp=entry.submitted_at,
        )
        result, previous = entry.result, self._results.get(submission)
        self._new[tables.results].append(
            {
                "submission_id": submission,
                "fingerprint": entry.fingerprint,
                "record": dump_result(result),
                "version": VERSION,
                "retry": entry.retry,
            }
        )
        notebooks = self._put_notebooks(submission, result, previous)
        earlier = {cell.key: cell for cell in previous.cells} if previous else {}
        for cell in result.cells:
            old = self._hand_marking(tables.grades, submission, notebooks, cell.key)
            if old.get("manual_score") is None:
                needs_marker = cell.score is None
            else:
                needs_marker = old.get("needs_manual_grade", True) or _outdates_hand_mark(
                    old["manual_score"], cell, earlier.get(cell.key)
                )
            fields = {**old, "auto_score": cell.score, "needs_manual_grade": needs_marker}
            self._put_marking(tables.grades, fields)
        for key in self._rows.commented:
            old = self._hand_marking(tables.comments, submission, notebooks, key)
            automatic = NO_RESPONSE if key in entry.unanswered else None
            self._put_marking(tables.comments, {**old, "auto_comment": automatic})
        return previous

    def write(self) -> None:
        order = (tables.students, tables.submissions, tables.submitted_notebooks, *HAND_FIELDS)
        for table in (*order, tables.results):
            if self._new[table]:
                self._db.execute(table.insert(), self._new[table])
            if self._changed[table]:
                update = table.update().where(table.c.id == sa.bindparam("row"))
                self._db.execute(update, self._changed[table])

    def _put_notebooks(self, submission: str, result: Result, old: Result | None) -> dict[str, str]:
        ids = {}
        for name, notebook_id in self._rows.notebooks.items():
            row = self._notebooks.get((submission, notebook_id), {})
            flagged = bool(row.get("flagged"))
            if _concerns(result) != _concerns(old):
                flagged = bool(result.flags)
            ids[name] = self._put(
                tables.submitted_notebooks,
                row.get("id"),
                assignment_id=submission,
                notebook_id=notebook_id,
                flagged=flagged,
            )
        return ids

    def _hand_marking(
        self, table: sa.Table, submission: str, notebooks: dict[str, str], key: CellKey
    ) -> Row:
        """A cell's row, or a new one with whatever hand marking was retired under its name."""
        cell_id = (self._rows.graded if table is tables.grades else self._rows.commented)[key]
        if row := self._marking.get((table, notebooks[key[0]], cell_id)):
            return row
        fields = dict.fromkeys(HAND_FIELDS[table])
        if kept := self._retired.get((submission, key, table.name)):
            fields = kept["fields"]
            self._db.execute(tables.retired.delete().where(tables.retired.c.id == kept["id"]))
        return {"notebook_id": notebooks[key[0]], "cell_id": cell_id, **fields}

    def _put_marking(self, table: sa.Table, fields: Row) -> None:
        row_id = fields.pop("id", None)
        if row_id:  # formgrader takes no turn, so never write back the hand marks that we read
            fields = {name: fields[name] for name in fields if name not in HAND_FIELDS[table]}
        self._put(table, row_id, **fields)

    def _put(self, table: sa.Table, row_id: str | None, **fields: object) -> str:
        if row_id:
            self._changed[table].append({"row": row_id, **fields})
            return row_id
        self._new[table].append({"id": (made := str(new_uuid())), **fields})
        return made

    def _having(self, column: sa.Column[Any], values: list[str]) -> list[Row]:
        found = self._db.execute(column.table.select().where(column.in_(values)))
        return [dict(row) for row in found.mappings()]


def _outdates_hand_mark(given: float, now: CellResult, before: CellResult | None) -> bool:
    """It was given for other work or other points, or in place of another automatic mark."""
    if before is None:
        return False
    overridden_anew = now.score not in (before.score, given)
    return overridden_anew or (now.answer, now.points) != (before.answer, before.points)


def _concerns(result: Result | None) -> tuple[list[str], list[str]] | None:
    """Flags that were dealt with stay so, until they or the answers change."""
    if result is None or not result.flags:
        return None
    return result.flags, sorted({cell.answer for cell in result.cells})
