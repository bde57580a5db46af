"""A student's executed notebook, laid against the source, with only what the student may see."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Cell, Notebook, Question, Role
from gradekit.model.ipynb import Json, mapping, read_notebook
from gradekit.model.result import Outcome, Result
from gradekit.reports import markup
from gradekit.reports.markup import Author
from gradekit.reports.outputs import render_outputs


@dataclass(frozen=True)
class Block:
    """One cell, ready for a page."""

    kind: str  # "given" by the instructor, an "answer", a "blank" one, or the student's "own" cell
    cell: Cell | None  # None for a cell that the student added
    is_code: bool
    html: Markup
    outputs: Markup
    typed: str = ""  # the student's text, before rendering


def read_inside(folder: Path, name: str) -> bytes | None:
    """A file of a submission, unless it is missing, too large, outside it or behind a link."""
    try:
        path = folder.parent.resolve() / folder.name / name
        inside = not Path(name).is_absolute() and path.resolve() == path
        readable = inside and path.is_file() and path.stat().st_size <= markup.MAX_IMAGES
        return path.read_bytes() if readable else None
    except (OSError, ValueError, RuntimeError):  # a name that no file can have, or a loop of links
        return None


class NotebookView:
    """Renders the instructor's part of a notebook once, and each student's on demand."""

    def __init__(self, assignment: Assignment, notebook: Notebook) -> None:
        self._assignment, self.notebook = assignment, notebook
        self.instructor = Author(trusted=True, read_file=assignment.files.get)
        opens = {question.span.start: question for question in notebook.questions}
        self.lead_ins: dict[str, Markup] = {}  # the text above a question's title, by its id
        self._given = []
        for position, cell in enumerate(notebook.cells):
            source = cell.released
            if question := opens.get(position):
                above, source = _around_title(cell, question.title)
                self.lead_ins[question.id] = self.instructor.markdown(above, cell.attachments)
            self._given.append(
                self._source(self.instructor, cell.cell_type, source, cell.attachments)
            )
        self.titles = {question.id: self._title(question) for question in notebook.questions}

    def unreadable(self, result: Result) -> bool:
        """If so, the graded copy is only a blank stand-in, and is not to be shown as theirs."""
        outcomes = {cell.outcome for cell in result.cells if cell.notebook == self.notebook.name}
        return bool(result.error) and outcomes <= {Outcome.NO_MARK}

    def executed_cells(self, content: bytes) -> list[Json]:
        """They hold staff-only text, so students get them through `blocks`."""
        try:
            cells: list[Json] = read_notebook(self.notebook.filename, content)["cells"]
        except GradekitError:
            cells = []
        named = {
            _place(cell).get("position"): mapping(cell["metadata"].get("nbgrader")).get("grade_id")
            for cell in cells
            if not _place(cell).get("own")
        }
        expected = enumerate(self.notebook.cells)
        if (
            not cells
            or None in named
            or any(c.grade_id and named.get(i) != c.grade_id for i, c in expected)
        ):
            raise GradekitError(
                f"The graded copy of {self.notebook.filename} is missing, or does not match the "
                f"source. Run `gradekit grade {self._assignment.name} --force`."
            )
        return cells

    def given(self, position: int) -> Block:
        cell = self.notebook.cells[position]
        return Block("given", cell, cell.is_code, self._given[position], Markup())

    def blocks(self, author: Author, cells: list[Json], span: range) -> Iterator[Block]:
        """The student's version of these source cells, with any that they added after each."""
        for executed in cells:
            place = _place(executed)
            if place["position"] in span:
                cell = None if place.get("own") else self.notebook.cells[place["position"]]
                if cell or executed["source"].strip():
                    yield self._block(author, executed, cell)

    def staff_blocks(self, author: Author, cells: list[Json]) -> Iterator[Block]:
        """Every cell as it was run, with hidden tests and their outputs. Not for students."""
        for executed in cells:
            place = _place(executed)
            cell = None if place.get("own") else self.notebook.cells[place["position"]]
            if cell and not cell.is_answer and executed["source"] in (cell.released, cell.graded):
                yield self._whole(author, executed, "given", cell)
            else:
                yield self._whole(author, executed, "answer" if cell else "own", cell)

    def student(self, read: Callable[[str], bytes | None]) -> Author:
        """The author of a submission whose files `read` gives."""
        files = self._assignment.files
        return Author(macros=self.instructor.macros, read_file=lambda n: read(n) or files.get(n))

    def _whole(self, author: Author, executed: Json, kind: str, cell: Cell | None) -> Block:
        """A cell just as it was run, with its outputs."""
        cell_type, source = executed["cell_type"], executed["source"]
        html = self._source(author, cell_type, source, executed.get("attachments"))
        return Block(
            kind, cell, cell_type == "code", html, render_outputs(executed, author), source
        )

    def _block(self, author: Author, executed: Json, cell: Cell | None) -> Block:
        place = _place(executed)
        if cell is None:
            return self._whole(author, executed, "own", None)
        if cell.is_answer and place.get("blank"):
            return Block("blank", cell, cell.is_code, Markup(), Markup())
        restored = executed["source"] in (cell.released, cell.graded)
        if cell.is_answer and not (restored and cell.graded != cell.released):
            return self._whole(author, executed, "answer", cell)
        if cell.role is Role.PLAIN and not restored:
            return self._whole(author, executed, "own", cell)
        # Wherever hidden code ran, its outputs and tracebacks could give it away.
        secret = cell.role is Role.TEST or cell.graded != cell.released
        outputs = Markup() if secret else render_outputs(executed, author)
        return Block("given", cell, cell.is_code, self._given[place["position"]], outputs)

    def _source(self, author: Author, cell_type: str, source: str, attachments: object) -> Markup:
        if cell_type == "markdown":
            return author.markdown(source, attachments)
        is_python = cell_type == "code" and not self.notebook.kernel
        return markup.python(source) if is_python else markup.plain(source, "code")

    def _title(self, question: Question) -> Markup:
        if question.title == question.id:  # it has no heading, and an id is not Markdown
            return Markup.escape(question.id)
        return Author(macros=self.instructor.macros).markdown(question.title, inline=True)


def _place(executed: Json) -> Json:
    return mapping(executed["metadata"].get("gradekit"))


def _around_title(cell: Cell, title: str) -> tuple[str, str]:
    """The text above and below a question's heading, which pages set apart."""
    headings = re.finditer(rf"(?m)^ {{0,3}}#+[ \t]+{re.escape(title)}.*$", cell.released)
    if cell.cell_type == "markdown" and (found := list(headings)):
        return cell.released[: found[-1].start()], cell.released[found[-1].end() :]
    return "", cell.released
