"""An assignment's marks as a plain table, with a row for each student."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from gradekit.model.assignment import Assignment, CellKey
from gradekit.model.spreadsheet import as_text
from gradekit.model.times import spell_length
from gradekit.store.course import Course
from gradekit.store.files import as_csv, refuse_to_replace, write_file
from gradekit.store.standing import Standing, State, Student, standings

_WHO = ("student_id", "last_name", "first_name", "email")
_RESULT = ("late_penalty", "total", "out_of", "status", "lateness", "adjustment", "group")


def write_table(course: Course, assignment: Assignment, path: Path) -> Counter[State]:
    """Only a final mark has a total. Returns how many students are in each state."""
    several = len(assignment.notebooks) > 1
    questions = {
        f"{notebook.name}: " * several + f"{question.id} (out of {question.points:g})": [
            (notebook.name, cell.grade_id) for cell in question.marked
        ]
        for notebook in assignment.notebooks
        for question in notebook.questions
        if question.marked
    }
    everyone = standings(course, assignment)
    rows = (_row(standing, questions.values(), assignment.points) for standing in everyone)
    write_rows(path, "a table of marks", questions, _RESULT, rows)
    return Counter(standing.state for standing in everyone)


def write_rows(
    path: Path, what: str, parts: Iterable[str], sums: Sequence[str], rows: Iterable[list[str]]
) -> None:
    """The columns say who each student is, and then give the `parts` of a mark and its `sums`."""
    advice = f" To fill in the LMS's file, use --into {path}."
    refuse_to_replace(path, rb"\W*student_id\W.*" + sums[0].encode(), what, advice)
    header = [*_WHO, *map(as_text, parts), *sums]
    text = as_csv([header, *rows], "\t" if path.suffix.lower() == ".tsv" else ",")
    write_file(path, text.encode("utf-8-sig", "replace"))  # Excel needs the mark


def _row(standing: Standing, questions: Iterable[list[CellKey]], points: float) -> list[str]:
    final = standing.state is State.FINAL
    return [
        *who_is(standing.student),
        *(figure(_score(standing, cells)) for cells in questions),
        figure(standing.penalty if final else None),
        figure(standing.total if final else None),
        figure(points),
        "excused" if standing.excused else standing.state,
        _lateness(standing),
        figure(standing.adjustment if standing.adjustments else None),
        as_text(standing.group.name) if standing.group else "",
    ]


def who_is(student: Student) -> list[str]:
    details = (student.id, student.last_name, student.first_name, student.email)
    return [as_text(detail or "") for detail in details]


def _score(standing: Standing, cells: list[CellKey]) -> float | None:
    """None unless every one of them has a current mark."""
    if standing.total is None or any(standing.marks[cell].awaited for cell in cells):
        return None
    return sum(standing.marks[cell].score or 0 for cell in cells)


def figure(value: float | None, places: int = 4) -> str:
    return "" if value is None else f"{round(value, places):.10g}"


def _lateness(standing: Standing) -> str:
    if standing.lateness.late_by:
        return f"late by {spell_length(standing.lateness.late_by)}"
    return "marked late by the LMS" if standing.lateness.marked_late else ""
