"""An assignment as plain data: its notebooks, their cells and their questions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from gradekit.model.ipynb import Json

Files = dict[str, bytes]  # relative path with forward slashes -> content
CellKey = tuple[str, str]  # the notebook's name and the cell's grade_id


class Role(StrEnum):
    PLAIN = "plain"  # the student may change it
    LOCKED = "locked"
    ANSWER = "answer"  # code, marked by the tests after it
    TEST = "test"
    WRITTEN = "written"  # an answer in Markdown or code, marked by hand
    TASK = "task"  # locked instructions for work that is marked by hand


@dataclass(frozen=True)
class Cell:
    role: Role
    cell_type: str
    grade_id: str
    cell_id: str
    points: float
    source: str  # as the instructor wrote it. Staff only.
    graded: str  # without solutions, with hidden tests and mark scheme. Staff only.
    released: str  # as students got it
    mark_scheme: str = ""
    metadata: Json = field(default_factory=dict)
    attachments: Json = field(default_factory=dict)

    @property
    def is_answer(self) -> bool:
        return self.role in (Role.ANSWER, Role.WRITTEN)

    @property
    def is_marked(self) -> bool:
        return self.role in (Role.TEST, Role.WRITTEN, Role.TASK)

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"

    @property
    def has_hidden_code(self) -> bool:
        return self.is_code and not self.is_answer and self.graded != self.released


@dataclass(frozen=True)
class Question:
    """Answer cells and the tests after them, or one cell that is marked by hand."""

    id: str  # the grade_id of its first answer, test or task
    title: str
    span: range  # positions in Notebook.cells, from its prompt to the next question's
    cells: tuple[Cell, ...]

    @property
    def answers(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.is_answer]

    @property
    def marked(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.is_marked]

    @property
    def points(self) -> float:
        return sum(cell.points for cell in self.marked)


@dataclass(frozen=True)
class Notebook:
    name: str  # without .ipynb
    metadata: Json
    cells: tuple[Cell, ...]
    questions: tuple[Question, ...]

    @property
    def filename(self) -> str:
        return f"{self.name}.ipynb"

    @property
    def kernel(self) -> str:
        """The name of the Jupyter kernel that it needs, or "" for Python."""
        spec = self.metadata.get("kernelspec", {})
        return "" if "python" in spec.get("language", "python").lower() else str(spec["name"])

    def question_at(self, position: int) -> Question | None:
        return next((question for question in self.questions if position in question.span), None)


@dataclass(frozen=True)
class Assignment:
    name: str
    notebooks: tuple[Notebook, ...]
    files: Files  # data and helpers: everything but notebooks
    student_files: frozenset[str]  # those of which the student's copy is the one to use

    @property
    def points(self) -> float:
        return sum(cell.points for _, cell in self.marked_cells())

    @property
    def has_hidden_code(self) -> bool:
        return any(cell.has_hidden_code for notebook in self.notebooks for cell in notebook.cells)

    def marked_cells(self) -> Iterator[tuple[CellKey, Cell]]:
        for notebook in self.notebooks:
            yield from (((notebook.name, c.grade_id), c) for c in notebook.cells if c.is_marked)


def as_released(assignment: Assignment) -> Assignment:
    """The assignment with no hidden tests."""
    notebooks = []
    for notebook in assignment.notebooks:
        cells = tuple(
            replace(c, source=c.released, graded=c.released) if c.has_hidden_code else c
            for c in notebook.cells
        )
        notebooks.append(replace(notebook, cells=cells, questions=find_questions(cells)))
    return replace(assignment, notebooks=tuple(notebooks))


_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(.+?)[ \t#]*$", re.MULTILINE)
FENCED_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_MARKS = re.compile(r"\s*[(\[][\d.]+ (marks?|points?|pts?)[)\]]\s*$", re.IGNORECASE)


def find_questions(cells: Sequence[Cell]) -> tuple[Question, ...]:
    groups: list[list[int]] = []
    for position, cell in enumerate(cells):
        if cell.role in (Role.PLAIN, Role.LOCKED):
            continue
        previous = cells[groups[-1][-1]].role if groups else None
        tests_go_on = cell.role is Role.TEST and previous is Role.TEST
        if tests_go_on or (previous is Role.ANSWER and cell.role in (Role.ANSWER, Role.TEST)):
            groups[-1].append(position)
        else:
            groups.append([position])

    starts, titles, earliest = [], [], 0
    for group in groups:
        start, title = _prompt(cells, earliest, group[0])
        starts.append(start)
        titles.append(title or cells[group[0]].grade_id)
        earliest = group[-1] + 1
    spans = map(range, starts, [*starts[1:], len(cells)])
    return tuple(
        Question(cells[group[0]].grade_id, title, span, tuple(cells[span.start : span.stop]))
        for group, title, span in zip(groups, titles, spans, strict=True)
    )


def _prompt(cells: Sequence[Cell], earliest: int, first: int) -> tuple[int, str]:
    """Where a question starts, and its title: the last heading above its first cell."""
    start = first
    for position in range(first, earliest - 1, -1):
        cell = cells[position]
        if cell.cell_type != "markdown":
            continue
        if headings := _HEADING.findall(FENCED_CODE.sub("", cell.released)):
            return position, _MARKS.sub("", headings[-1])
        if position == start - 1:
            start = position
    return start, ""
