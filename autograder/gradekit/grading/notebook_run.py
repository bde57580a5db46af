"""One version of a notebook, and how its cells ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gradekit.analysis.syntax import without_leading_blanks
from gradekit.engine.job import Error, Limits
from gradekit.grading.judge.scoring import earned
from gradekit.grading.plan import NotebookPlan
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Outcomes
from gradekit.model.assignment import Question, Role


@dataclass
class NotebookRun:
    plan: NotebookPlan
    limits: Limits
    cells: Sequence[Placed]
    judged: Outcomes = field(default_factory=dict)  # met hidden tests: no student may see its text
    shown: Outcomes = field(default_factory=dict)  # from a process that met none
    quotable: Sequence[Placed] | None = None  # the student's cells, if others hold solutions

    @property
    def tests(self) -> list[int]:
        """The indexes of the tests that were judged."""
        return [index for index in self.judged if self.plan.test(self.cells[index])]

    def score(self, index: int) -> float | None:
        """None for a test that failed outright."""
        position = self.cells[index].position
        cell = self.plan.notebook.cells[position]
        return earned(cell, self.plan.tests[position], self.judged[index])

    def passed(self, index: int) -> bool:
        return self.score(index) == self.plan.notebook.cells[self.cells[index].position].points

    def cells_of(self, question: Question, role: Role) -> list[int]:
        return [
            index
            for index, cell in enumerate(self.cells)
            if cell.position in question.span and self.plan.role(cell) is role
        ]

    def students_lines(self, error: Error) -> list[str]:
        """Where an error arose, quoted from the notebook and not from what the process sent."""
        found = []
        for key, number in error.frames:
            if 0 <= key < len(self.cells) and self._may_quote(cell := self.cells[key]):
                blanks = cell.source.count("\n") - without_leading_blanks(cell.source).count("\n")
                if text := line_of(cell.source, number):
                    found.append(f"line {cell.line_as_written(number + blanks)}: {text}")
        return list(dict.fromkeys(found))

    def _may_quote(self, cell: Placed) -> bool:
        return self.plan.is_students(cell) and (self.quotable is None or cell in self.quotable)


def line_of(source: str, number: int) -> str:
    """Counted as IPython's tracebacks count."""
    lines = without_leading_blanks(source).split("\n")
    return lines[number - 1].strip()[:200] if 0 < number <= len(lines) else ""
