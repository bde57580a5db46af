"""Carry over the results of 0.1.0, as the last step of migrating a gradebook.

Its fingerprints took in every installed package, so none can be worked out again. But autograded/
holds the cells and files that were graded. A result gets today's fingerprint unless those differ
from the source or the submission as they are now.
"""

import contextlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files, Notebook, Role
from gradekit.model.ipynb import Json, mapping, read_notebook
from gradekit.model.result import Outcome, Result
from gradekit.store import gradebook as tables
from gradekit.store.assignments.renames import save_outline
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import Submission, read_source
from gradekit.store.marking.answer_digest import unreadable_digest, work_digest
from gradekit.store.results.fingerprint import Fingerprints, without_our_checks
from gradekit.store.results.stored_result import VERSION, dump_result, load_result
from gradekit.store.totals.timestamps import submitted_at

_GIVEN = (Role.LOCKED, Role.TEST, Role.TASK)


@dataclass(frozen=True)
class _GradedCell:
    position: int
    own: bool
    is_code: bool
    source: str
    attachments: Json
    grade_id: str


def carry_over(course: Course, db: sa.Connection) -> None:
    """The results of an assignment whose source cannot be read stay stale."""
    query = sa.select(tables.assignments.c.name).select_from(tables.with_results)
    query = query.where(tables.results.c.version == 1)
    for name in db.scalars(query.distinct()).all():
        try:
            assignment = load_assignment(course, name)
            current = Fingerprints(course, assignment)
        except (GradekitError, OSError):
            continue
        save_outline(db, assignment)
        rows = query.add_columns(tables.submissions.c.student_id, tables.results)
        for row in db.execute(rows.where(tables.assignments.c.name == name)).all():
            _carry_over_one(course, db, assignment, current, row)


def _carry_over_one(
    course: Course, db: sa.Connection, assignment: Assignment, current: Fingerprints, row: Any
) -> None:
    result = load_result(row.record, row.version)
    submission, fingerprint = current.read(row.student_id)
    graded = _Graded(
        assignment,
        result,
        read_source(course.autograded(assignment.name, row.student_id), course.ignore),
    )
    unchanged = (
        graded.had_this_source()
        and graded.had_these_files(submission)
        and graded.had_these_answers(submission.files)
    )
    graded.renew_digests(submission.files)
    zone = course.zone  # a mistake in this setting stops the migration, and spoils no result
    try:  # 0.1.0 took a zone such as BST for UTC
        if time := submitted_at(submission.files, zone):
            db.execute(
                tables.submissions.update().filter_by(id=row.submission_id), {"timestamp": time}
            )
    except ValueError:
        unchanged &= any("timestamp.txt" in flag for flag in result.flags)
    values = {"record": dump_result(result), "version": VERSION}
    if unchanged:
        values["fingerprint"] = fingerprint
    db.execute(tables.results.update().filter_by(submission_id=row.submission_id), values)


class _Graded:
    """What one student's folder in autograded/ shows. What it lacks counts as unchanged."""

    def __init__(self, assignment: Assignment, result: Result, folder: Files) -> None:
        self._assignment, self._result = assignment, result
        self._present, self._files = bool(folder), _beside_notebooks(folder)
        self._cells = {
            notebook.name: cells
            for notebook in assignment.notebooks
            if (cells := _graded_cells(folder.get(notebook.filename, b"")))
        }
        self._unread = {
            cell.notebook
            for cell in result.cells
            if result.error and (cell.outcome, cell.message) == (Outcome.NO_MARK, "Not graded.")
        }

    def had_this_source(self) -> bool:
        points = {key: cell.points for key, cell in self._assignment.marked_cells()}
        if points != {cell.key: cell.points for cell in self._result.cells}:
            return False
        for notebook in self._notebooks():
            if not self._same_layout(notebook):
                return False
            graded = (cell for cell in self._cells[notebook.name] if not cell.own)
            for ours, then in zip(notebook.cells, graded, strict=True):
                if ours.role in _GIVEN and not _same_test(ours.graded, then.source):
                    return False
        return True

    def had_these_files(self, submission: Submission) -> bool:
        ours, exempt = self._assignment.files, self._assignment.student_files
        theirs = _beside_notebooks(submission.files)
        working = theirs | {n: c for n, c in ours.items() if n not in exempt or n not in theirs}
        return not self._present or without_our_checks(working) == without_our_checks(self._files)

    def had_these_answers(self, files: Files) -> bool:
        """Repair may have moved lines between cells, but it made up none and lost none."""
        sent = _notebooks_in(files)
        if len(sent) > len(self._assignment.notebooks) and not self._repaired:
            expected = {notebook.filename for notebook in self._assignment.notebooks}
            sent = {name: sent[name] for name in sent.keys() & expected}
        for notebook in self._notebooks():
            graded = self._cells[notebook.name]
            if notebook.name in self._unread:
                ids = {cell.grade_id for cell in notebook.cells if cell.is_answer}
                if ids & {_grade_id(cell) for cell in sent.get(notebook.filename, [])}:
                    return False
            elif f"{notebook.filename} was not handed in." in self._result.flags:
                if notebook.filename in sent:
                    return False
            elif not any(self._came_from(notebook, graded, cells) for cells in sent.values()):
                return False
        return True

    def renew_digests(self, sent: Files) -> None:
        """So that they take in the files that the work showed when it was graded."""
        ours, exempt = self._assignment.files, self._assignment.student_files
        own = {n: c for n, c in self._files.items() if n not in ours or (n in exempt and n in sent)}
        results = {cell.key: cell for cell in self._result.cells}
        for notebook in filter(self._same_layout, self._notebooks()):
            cells = self._cells[notebook.name]
            for index, cell in enumerate(cells):
                if cell.own or not (result := results.get((notebook.name, cell.grade_id))):
                    continue
                if notebook.name in self._unread:  # the broken notebook itself was not kept
                    broken = {n: c for n, c in sent.items() if n not in _beside_notebooks({n: c})}
                    same = {n: c for n, c in sent.items() if n in ours}
                    result.answer = unreadable_digest(own | same | broken)
                else:
                    result.answer = work_digest(notebook, cells, index, own)

    @property
    def _repaired(self) -> bool:
        return bool(self._result.notes or self._result.flags)

    def _notebooks(self) -> list[Notebook]:
        return [nb for nb in self._assignment.notebooks if nb.name in self._cells]

    def _same_layout(self, notebook: Notebook) -> bool:
        then = [(c.position, c.grade_id) for c in self._cells[notebook.name] if not c.own]
        return [position for position, _ in then] == list(range(len(notebook.cells))) and all(
            cell.role is Role.PLAIN or cell.grade_id == grade_id
            for cell, (_, grade_id) in zip(notebook.cells, then, strict=True)
        )

    def _came_from(self, notebook: Notebook, graded: list[_GradedCell], sent: list[Json]) -> bool:
        given = {cell.grade_id for cell in notebook.cells if cell.role in _GIVEN}
        released = _lines(cell.released for cell in notebook.cells)
        then = [cell for cell in graded if cell.grade_id not in given]
        now = [cell for cell in sent if _grade_id(cell) not in given]
        if _lines(c.source for c in then) - _lines(c["source"] for c in sent) - released:
            return False
        if _lines(c["source"] for c in now) - _lines(c.source for c in graded) - released:
            return False
        if self._repaired:
            return True
        uses = Counter(map(_grade_id, sent))
        answers = {_grade_id(c): c for c in now if _grade_id(c) and uses[_grade_id(c)] == 1}
        return all(
            cell.source.strip() == answer["source"].strip()
            and _pictures(cell.attachments) == _pictures(answer.get("attachments"))
            for cell in then
            if (answer := answers.get(cell.grade_id)) and _lines([answer["source"]]) - released
        )


def _graded_cells(content: bytes) -> list[_GradedCell]:
    """Empty, if the notebook is missing or gradekit did not write it."""
    try:
        return [
            _GradedCell(
                cell["metadata"]["gradekit"]["position"],
                cell["metadata"]["gradekit"]["own"],
                cell["cell_type"] == "code",
                cell["source"],
                mapping(cell.get("attachments")),
                _grade_id(cell),
            )
            for cell in read_notebook("", content)["cells"]
        ]
    except (GradekitError, KeyError):
        return []


def _notebooks_in(files: Files) -> dict[str, list[Json]]:
    found = {}
    for name in (name for name in files if ".ipynb" in name.lower()):
        with contextlib.suppress(GradekitError):
            found[name] = read_notebook(name, files[name])["cells"]
    return found


def _beside_notebooks(files: Files) -> Files:
    """The files of which 0.1.0 put a copy in autograded/."""
    return {n: c for n, c in files.items() if not n.partition("/")[0].endswith(".ipynb")}


def _same_test(now: str, then: str) -> bool:
    if "AUTOTEST" not in now:
        return now == then
    # nbgrader wrote tests in place of those lines, so only the others can be compared.
    return _lines(line for line in now.splitlines() if "AUTOTEST" not in line) <= _lines([then])


def _grade_id(cell: Json) -> str:
    return str(mapping(cell["metadata"].get("nbgrader")).get("grade_id", ""))


def _lines(sources: Iterable[str]) -> set[str]:
    return {line.rstrip() for source in sources for line in source.splitlines()} - {""}


def _pictures(attachments: object) -> set[str]:
    bundles = map(mapping, mapping(attachments).values())
    return {
        "".join(map(str, data))
        for b in bundles
        for kind, data in b.items()
        if kind.startswith("image/") and isinstance(data, str | list)
    }
