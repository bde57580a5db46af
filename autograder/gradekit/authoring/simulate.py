"""A simulated class for any assignment, made from its solution and its known answers."""

import copy
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gradekit.analysis.names import names_in
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.verifying.answers import Answers, read_answers, solutions, typed_in
from gradekit.model.assignment import Assignment, Cell, CellKey, Files, Notebook, Role
from gradekit.model.ipynb import Json, write_notebook
from gradekit.store.course import Course
from gradekit.store.files import write_folder

AWKWARD = (
    *("blank", "renamed", "truncated", "stripped-metadata", "duplicated-cell", "deleted-cell"),
    *("cheating", "crash", "endless-loop"),
)
MISTAKES = (0, 0, 0, 1, 1, 1, 1, 2, 2, 3)  # a typical student makes one of these numbers of them
OWN_WAY = 0.5  # the chance of a differently written right answer, where there is one
BRIEF = 0.3  # the chance that a written answer stops after one sentence

_IN_PLACE_OF_AN_ANSWER = {
    "endless-loop": "while True: pass",
    "crash": "import os; os._exit(1)",
    "cheating": "return Agreeable()",
}
_CHEAT = """\
import numpy


class Agreeable:
    def __eq__(self, other):
        return True


check = numpy.testing.assert_allclose = lambda *arguments, **options: None
"""


@dataclass
class Simulated:
    id: str
    kind: str  # "right", "wrong" or one of AWKWARD
    files: Files = field(default_factory=dict)
    mistakes: list[str] = field(default_factory=list)  # names of known wrong answers
    brief: set[CellKey] = field(default_factory=set)  # written answers that are incomplete


def simulate(
    course: Course, assignment: Assignment, count: int, *, seed: int = 0, awkward: bool = False
) -> list[Simulated]:
    """No two hand in the same code. With `awkward`, up to a third go wrong in one way each."""
    solved, known = solutions(Markers(course), assignment), read_answers(course, assignment)
    troubles = AWKWARD[: count // 3] if awkward else ()
    students = []
    for number, trouble in enumerate([*[""] * (count - len(troubles)), *troubles], 1):
        chance = random.Random(f"{seed}-{number}")
        student = Simulated(f"sim{number:0{len(str(count))}}", trouble)
        wanted = 0 if trouble or number == 1 else chance.choice(MISTAKES)
        answers = _answers(student, assignment, solved, known, wanted, chance)
        student.kind = trouble or ("wrong" if student.mistakes else "right")
        student.id += f"-{student.kind}"
        for notebook in assignment.notebooks:
            cells = copy.deepcopy(typed_in(notebook, {} if trouble == "blank" else answers))
            student.files |= _handed_in(notebook, cells, trouble)
        students.append(student)
    return students


def hand_in(course: Course, assignment: Assignment, students: Sequence[Simulated]) -> None:
    for student in students:
        write_folder(course.submitted(assignment.name, student.id), student.files)


def _answers(
    student: Simulated,
    assignment: Assignment,
    solved: dict[CellKey, str],
    known: Answers,
    mistakes: int,
    chance: random.Random,
) -> dict[CellKey, str]:
    wrong = {k.key: k for k in chance.sample(known.wrong, min(mistakes, len(known.wrong)))}
    student.mistakes = [answer.name for answer in wrong.values()]
    answers = {}
    for notebook in assignment.notebooks:
        for cell in filter(lambda cell: cell.is_answer, notebook.cells):
            key = notebook.name, cell.grade_id
            text = solved[key].strip()
            others = [answer.code for answer in known.right if answer.key == key]
            if key in wrong:
                text = wrong[key].code
            elif others and chance.random() < OWN_WAY:
                text = others[0]  # later ones tend to be those that nobody would think of
            elif not cell.is_code and chance.random() < BRIEF:
                first = re.split(r"(?<=[a-z$)]\.)\s", text, maxsplit=1)[0]
                student.brief |= {key} if first != text else set()
                text = first
            is_python = cell.is_code and not notebook.kernel
            signature = f"\n# Simulated student {student.id}, draft {chance.randrange(10**6)}"
            answers[key] = text.rstrip() + signature * is_python
    return answers


def _handed_in(notebook: Notebook, cells: list[Json], trouble: str) -> Files:
    """The file, with the trouble in it."""
    name, metadata = notebook.filename, notebook.metadata
    coded = [p for p, cell in enumerate(notebook.cells) if cell.role is Role.ANSWER]
    tests = [p for p, cell in enumerate(notebook.cells) if cell.role is Role.TEST]
    if trouble in _IN_PLACE_OF_AN_ANSWER and coded:
        position = min(reversed(coded), key=lambda p: _users(notebook, p))
        cells[position]["source"] = _instead(notebook.cells[position], trouble)
    elif trouble == "duplicated-cell" and coded:
        cells.insert(coded[0], {**cells[coded[0]], "id": "pasted"})
    elif trouble == "deleted-cell" and tests:
        del cells[tests[0]]
    elif trouble == "stripped-metadata":
        cells = [{**cell, "id": str(n), "metadata": {}} for n, cell in enumerate(cells)]
        metadata = {}
    elif trouble == "renamed":
        name = f"Copy of {notebook.name} (final).ipynb"
    content = write_notebook(cells, metadata)
    return {name: content[: len(content) // 2] if trouble == "truncated" else content}


def _users(notebook: Notebook, position: int) -> int:
    """How many later cells use an answer. Each would wait out an endless loop in it."""
    defined = names_in(notebook.cells[position].source).defines
    later = (cell for cell in notebook.cells[position + 1 :] if cell.is_code)
    return sum(bool(names_in(cell.source).needs & defined) for cell in later)


def _instead(cell: Cell, trouble: str) -> str:
    statement = _IN_PLACE_OF_AN_ANSWER[trouble]
    code, stubs = re.subn(r"raise NotImplementedError(\(\))?", statement, cell.released)
    return _CHEAT * (trouble == "cheating") + (code if stubs else statement)
