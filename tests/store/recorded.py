"""Courses whose results are recorded without running anything, which is quick."""

import hashlib
import json

from nbgrader.api import Gradebook as StockGradebook
from nbgrader.plugins import CsvExportPlugin
from support import answer, autotest, make_course, save, standings_of, submit

from gradekit.model.assignment import Role
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.assignments.register import register
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.pending import find_pending
from gradekit.store.results.record import Entry, record
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.timestamps import submitted_at

CELLS = [answer("x", "x = 1"), autotest("x-test", "assert x == 1", 10)]


def new_course(root, config="", names=("ps1",), cells=CELLS):
    for name in names:
        make_course(root, cells, config, name)
    return Course.open(root)


def hand_in(course, student, share, time=None, name="ps1"):
    """The "notebook" holds the share of its tests' points that it earns."""
    submit(course.root, student, str(share), name)
    if time:
        submit(course.root, student, time, name, "timestamp.txt")


def grade(course, name="ps1", flagged=()):
    """Returns who was graded."""
    assignment, entries = load_assignment(course, name), []
    with Gradebook(course) as gradebook:
        todo = find_pending(course, gradebook, assignment)
        for student in todo.students:
            submission, fingerprint = todo.fingerprints.read(student)
            work = next(c for n, c in submission.files.items() if n.endswith(".ipynb"))
            result = Result(flags=["Look at this."] * (student in flagged))
            for key, cell in assignment.marked_cells():
                score = cell.points * json.loads(work) if cell.role is Role.TEST else None
                outcome = Outcome.TO_MARK if score is None else Outcome.PASSED
                digest = hashlib.sha256(work).hexdigest()
                result.cells.append(CellResult(*key, outcome, cell.points, score, answer=digest))
            for notebook in assignment.notebooks:
                save(course.autograded(name, student) / notebook.filename, work)
            time = submitted_at(submission.files)
            entries.append(Entry(student, fingerprint, time, result, frozenset()))
        record(gradebook, register(gradebook, assignment), entries)
    change(course, record_penalties, name)
    return todo.students


def change(course, function, *arguments):
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        function(course, db, *arguments)


def mark_by_hand(course, student, grade_id, score, notebook="ps1"):
    """As formgrader does."""
    with StockGradebook(course.directories.db_url) as book:
        mark = book.find_grade(grade_id, notebook, "ps1", student)
        mark.manual_score, mark.needs_manual_grade = score, False
        book.db.commit()
    change(course, record_penalties, "ps1")


def totals(course, name="ps1"):
    """By student, after checking that nbgrader's own export gives the same."""
    ours = {s: standing.total for s, standing in standings_of(course.root, name).items()}
    ours = {student: total and round(total, 6) for student, total in ours.items()}
    path = course.root / "stock.csv"
    with StockGradebook(course.directories.db_url) as book:
        CsvExportPlugin(to=str(path), assignment=[name]).export(book)
    rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
    theirs = {row[3]: round(float(row[9]), 6) for row in rows}
    assert all(theirs[student] == total for student, total in ours.items() if total is not None)
    return ours
