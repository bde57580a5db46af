"""The cells of a rebuilt notebook, and statements taken out of a student's cell."""

import ast
from collections import Counter
from dataclasses import dataclass, field

from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.model.assignment import Notebook, Role
from gradekit.model.ipynb import Json


@dataclass(frozen=True)
class Placed:
    """A cell of the rebuilt notebook."""

    position: int  # of the source cell that it is, or that it follows
    cell_type: str
    source: str
    own: bool = False  # added by the student
    blank: bool = False  # an untouched answer
    attachments: Json = field(default_factory=dict)
    lines: tuple[int, ...] = ()  # the number that each line had in the student's cell, if another

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"

    def line_as_written(self, line: int) -> int:
        """Both numbers count from 1, and count any blank lines at the top."""
        return self.lines[line - 1] if 0 < line <= len(self.lines) else line


def as_written(notebook: Notebook, *, solved: bool) -> list[Placed]:
    """The instructor's solution, or the release with nothing filled in."""
    cells = []
    for position, cell in enumerate(notebook.cells):
        editable = cell.is_answer or cell.role is Role.PLAIN
        source = (cell.source if solved else cell.released) if editable else cell.graded
        blank = cell.is_answer and not solved
        cells.append(Placed(position, cell.cell_type, source, False, blank, cell.attachments))
    return cells


def statements_of(cell: Placed) -> list[tuple[ast.stmt, Placed]]:
    """Each top-level statement, with an own cell that holds it alone."""
    tree = parse(cell.source)
    if tree is None:
        return []
    lines = without_leading_blanks(cell.source).split("\n")
    skipped = cell.source.count("\n") + 1 - len(lines)
    spans = [_span(statement) for statement in tree.body]
    sharing = Counter(line for span in spans for line in {span[0], span[-1]})
    found = []
    for statement, span in zip(tree.body, spans, strict=True):
        text = "\n".join(lines[span.start - 1 : span.stop - 1])
        if sharing[span[0]] > 1 or sharing[span[-1]] > 1:  # they are joined by semicolons
            text = _unparsed(statement)
        numbers = tuple(cell.line_as_written(skipped + line) for line in span)
        found.append((statement, Placed(cell.position, "code", text, own=True, lines=numbers)))
    return found


def _span(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _unparsed(statement: ast.stmt) -> str:
    try:
        return ast.unparse(statement)
    except (RecursionError, ValueError):
        return ""
