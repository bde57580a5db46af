"""An assignment's marks as a plain CSV table."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.spreadsheet import as_text
from gradekit.model.times import spell_length
from gradekit.store.course import Course
from gradekit.store.files import write_file
from gradekit.store.standing import Standing, State, standings

_OURS = re.compile(rb"\W*student_id\W.*late_penalty")


def write_table(course: Course, assignment: Assignment, path: Path) -> Counter[State]:
    """One row a student. Only a final mark has a total. Returns how many are in each state."""
    if path.is_file() and (old := path.read_bytes()) and not _OURS.match(old):
        raise GradekitError(
            f"{path} is not a table that gradekit wrote, and would be lost. To fill in the LMS's "
            f"file, use --into {path}. Otherwise give -o another name."
        )
    several = len(assignment.notebooks) > 1
    questions = {
        f"{notebook.name}: " * several + f"{question.id} (out of {question.points:g})": [
            (notebook.name, cell.grade_id) for cell in question.marked
        ]
        for notebook in assignment.notebooks
        for question in notebook.questions
        if question.marked
    }
    text = io.StringIO()
    writer = csv.writer(text)
    who = ("student_id", "last_name", "first_name", "email")
    result = ("late_penalty", "total", "out_of", "status", "lateness", "adjustment", "group")
    writer.writerow([*who, *map(as_text, questions), *result])
    everyone, out_of = standings(course, assignment), _number(assignment.points)
    for standing in everyone:
        student, final = standing.student, standing.state is State.FINAL
        names = (student.id, student.last_name, student.first_name, student.email)
        marks = {} if standing.total is None else standing.marks
        scores = (
            [marks[key].score if key in marks and not marks[key].recheck else None for key in keys]
            for keys in questions.values()
        )
        writer.writerow(
            [
                *(as_text(name or "") for name in names),
                *("" if None in parts else _number(sum(filter(None, parts))) for parts in scores),
                _number(standing.penalty) if final else "",
                _number(standing.total or 0) if final else "",
                out_of,
                "excused" if standing.excused else standing.state,
                _lateness(standing),
                _number(standing.adjustment) if standing.adjustments else "",
                as_text(standing.group.name) if standing.group else "",
            ]
        )
    write_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # Excel needs the mark
    return Counter(standing.state for standing in everyone)


def _number(value: float) -> str:
    return f"{round(value, 4):.10g}"


def _lateness(standing: Standing) -> str:
    if standing.lateness.late_by:
        return f"late by {spell_length(standing.lateness.late_by)}"
    return "marked late by the LMS" if standing.lateness.marked_late else ""
