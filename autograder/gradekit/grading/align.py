"""Work out which of a student's cells is which of the instructor's.

The evidence, strongest first: nbgrader's id, the cell's own id, its text, the names that it
defines, and its place between cells that are already known.
"""

import ast
import bisect
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from rapidfuzz import fuzz

from gradekit.course.assignment import Cell, Notebook, Role
from gradekit.course.ipynb import Json, mapping
from gradekit.engine.syntax import parse, without_leading_blanks
from gradekit.grading.names import DEFINITIONS, names_in

SIMILAR = 75  # per cent
_FENCE = re.compile(r"^\s*(```|~~~).*$\n?", re.MULTILINE)
_COMPARED = 4_000  # characters
_MOST_PIECES = 50


@dataclass(frozen=True)
class Theirs:
    """A cell of the submission."""

    cell_type: str
    source: str
    grade_id: str = ""
    cell_id: str = ""
    was_test: bool = False
    attachments: Json = field(default_factory=dict)

    @classmethod
    def read(cls, cell: Json) -> "Theirs":
        metadata = cell["metadata"]
        nbgrader = mapping(metadata.get("nbgrader"))
        return cls(
            cell["cell_type"],
            cell["source"],
            str(nbgrader.get("grade_id") or ""),
            str(cell.get("id") or metadata.get("id") or metadata.get("cell_id") or ""),
            bool(nbgrader.get("grade")) and not nbgrader.get("solution"),
            mapping(cell.get("attachments")),
        )

    @property
    def code(self) -> str:
        """Its text as code, even if it was turned into Markdown."""
        return self.source if self.cell_type == "code" else _FENCE.sub("", self.source)


def squeezed(text: str) -> str:
    return " ".join(text.split())


def similar(one: str, other: str, at_least: int = SIMILAR) -> float:
    return fuzz.ratio(one[:_COMPARED], other[:_COMPARED], score_cutoff=at_least)


def untouched(cell: Cell, theirs: Theirs) -> bool:
    return theirs.source == cell.released or squeezed(theirs.source) in (
        "",
        squeezed(cell.released),
    )


def wanted_names(notebook: Notebook, position: int) -> set[str]:
    """What an answer must define: those of the solution's names that later cells use."""
    defined = names_in(notebook.cells[position].source).defines
    later = (names_in(c.graded).needs for c in notebook.cells[position + 1 :] if c.is_code)
    return (defined & set[str]().union(*later)) or defined


class Alignment:
    def __init__(self, notebook: Notebook, cells: list[Json]) -> None:
        self.notebook, self.ours = notebook, notebook.cells
        self.notes: list[str] = []
        self.guesses: list[str] = []
        self._by_grade_id = {c.grade_id: p for p, c in enumerate(self.ours) if c.grade_id}
        # Tools that strip notebooks number the cells, and such ids say nothing.
        self._by_cell_id = {
            c.cell_id: p for p, c in enumerate(self.ours) if c.cell_id.strip("0123456789")
        }
        self.theirs = self._rejoined([Theirs.read(cell) for cell in cells])
        self.owner: dict[int, int] = {}  # their index -> our position
        self.found: dict[int, list[int]] = defaultdict(list)  # our position -> their indexes
        self.borrowed: dict[int, int] = {}  # an answer that lies inside another answer's cell

        self._match_ids()
        if len(self.owner) < len(self.theirs) or self._missing():
            self._match_text()
            self._match_names()
        self.recognised = {position for position, indexes in self.found.items() if indexes}
        if len(self.owner) < len(self.theirs):
            self._match_places()

    def anchors(self) -> list[tuple[int, int]]:
        """The longest run of (their index, our position) that is in order: cells not moved."""
        runs: list[tuple[tuple[int, int], ...]] = []
        for index, position in sorted(self.owner.items()):
            length = bisect.bisect_left(runs, position, key=lambda run: run[-1][1])
            if length == len(runs) or runs[length][-1][1] > position:
                runs[length : length + 1] = [
                    (*(runs[length - 1] if length else ()), (index, position))
                ]
        return list(runs[-1]) if runs else []

    def unanswered(self, position: int) -> bool:
        return all(untouched(self.ours[position], self.theirs[i]) for i in self.found[position])

    def spare(self) -> list[int]:
        """Their cells that have text and no match."""
        return [i for i, c in enumerate(self.theirs) if i not in self.owner and c.source.strip()]

    def _identity(self, cell: Theirs) -> int | None:
        return self._by_grade_id.get(cell.grade_id, self._by_cell_id.get(cell.cell_id))

    def _assign(self, index: int, position: int) -> None:
        self.owner[index] = position
        bisect.insort(self.found[position], index)

    def _missing(self) -> list[int]:
        return [position for position in range(len(self.ours)) if not self.found[position]]

    def _rejoined(self, cells: list[Theirs]) -> list[Theirs]:
        """Put code that was split in mid-statement, or mid-function, back into one cell."""
        whole, start = [], 0
        while start < len(cells):
            best = joined = cells[start]
            taken = 1
            for count, piece in enumerate(cells[start + 1 : start + _MOST_PIECES], 2):
                identities = {self._identity(joined), self._identity(piece)} - {None}
                if {joined.cell_type, piece.cell_type} != {"code"} or len(identities) > 1:
                    break
                goes_on = re.match(
                    r"\s|(else|elif|except|finally)\b", without_leading_blanks(piece.source)
                )
                if not goes_on and parse(joined.source):
                    break
                named = joined if self._identity(joined) is not None else piece
                joined = replace(named, source=f"{joined.source}\n{piece.source}")
                if parse(joined.source):
                    best, taken = joined, count
            if taken > 1:
                self.notes.append(f"{best.grade_id or 'A cell'} was split, and was joined again.")
            whole.append(best)
            start += taken
        return whole

    def _match_ids(self) -> None:
        claims = defaultdict(list)
        for index, cell in enumerate(self.theirs):
            if (position := self._identity(cell)) is not None:
                claims[position].append(index)
        for position, indexes in claims.items():
            if len(indexes) > 1:
                self.notes.append(f"{self.name(position)} was duplicated or split.")
                indexes = [i for i in indexes if not self._reused(position, i)] or indexes[:1]
            for index in indexes:
                self._assign(index, position)

    def _reused(self, position: int, index: int) -> bool:
        """Whether a copy of a cell, ids and all, now holds something else."""
        ours, text = self.ours[position], self.theirs[index].code
        if not ours.is_answer:
            return squeezed(text) not in squeezed(ours.released) and not similar(
                text, ours.released
            )
        defined = names_in(text).defines
        if not ours.is_code or defined & wanted_names(self.notebook, position):
            return False
        return any(defined & wanted_names(self.notebook, p) for p in self._code_answers())

    def _match_text(self) -> None:
        texts = Counter(squeezed(cell.released) for cell in self.ours)
        scores = []
        for position in self._missing():
            ours = self.ours[position]
            text = squeezed(ours.released)
            if ours.is_answer and texts[text] > 1:  # every stub looks the same
                continue
            for index in self.spare():
                cell = self.theirs[index]
                alike = not ours.is_answer and cell.cell_type == ours.cell_type
                score = (
                    101
                    if squeezed(cell.source) == text
                    else alike and similar(cell.source, ours.released)
                )
                if score > 100 or (score and not self._answers_something(cell, ours)):
                    scores.append((-score, position, index))
        for _, position, index in sorted(scores):
            if index not in self.owner and not self.found[position]:
                self._assign(index, position)

    def _answers_something(self, cell: Theirs, instead_of: Cell) -> bool:
        if not instead_of.is_code:
            return False
        new = names_in(cell.source).defines - names_in(instead_of.released).defines
        return any(new & wanted_names(self.notebook, p) for p in self._code_answers())

    def _code_answers(self) -> list[int]:
        return [p for p, cell in enumerate(self.ours) if cell.is_answer and cell.is_code]

    def _match_names(self) -> None:
        wanted = {p: wanted_names(self.notebook, p) for p in self._code_answers()}
        askers = Counter(name for names in wanted.values() for name in names)
        for anywhere in (False, True):
            for position in filter(self.unanswered, wanted):
                names = {n for n in wanted[position] if askers[n] == 1 or not anywhere}
                near = self.spare() if anywhere else self._window(position)
                defining = [i for i in near if self._defines(i, position) & names]
                if anywhere and not defining and not self.found[position]:
                    self._borrow(position, names)
                if defining:
                    self._adopt(position, defining, sure=not anywhere)

    def _defines(self, index: int, position: int) -> set[str]:
        cell = self.theirs[index]
        if cell.cell_type != "code" and self.found[position]:
            return set()  # beside an answer cell that is still there, Markdown is only prose
        return names_in(cell.code).defines

    def _adopt(self, position: int, indexes: list[int], sure: bool) -> None:
        tree = parse(self.theirs[indexes[0]].code)
        by_name = tree is not None and any(isinstance(node, DEFINITIONS) for node in tree.body)
        if not sure and not by_name and self.found[position]:
            self.guesses.append(
                f"{self.name(position)} is blank; a cell elsewhere was taken for it."
            )
        self.notes.append(f"{self.name(position)} was found by the names that it defines.")
        for index in indexes[:1] if sure else indexes:
            self._assign(index, position)

    def _borrow(self, position: int, names: set[str]) -> None:
        for index, other in self.owner.items():
            if self.ours[other].is_answer and names_in(self.theirs[index].code).defines & names:
                self.borrowed[position] = index
                self.notes.append(f"{self.name(position)} was found inside {self.name(other)}.")

    def _bounds(self, position: int) -> tuple[tuple[int, int], tuple[int, int]]:
        anchors = [(-1, -1), *self.anchors(), (len(self.theirs), len(self.ours))]
        before = [anchor for anchor in anchors if anchor[1] < position]
        return before[-1], next(anchor for anchor in anchors if anchor[1] > position)

    def _window(self, position: int) -> list[int]:
        (start, _), (stop, _) = self._bounds(position)
        return [index for index in self.spare() if start < index < stop]

    def _match_places(self) -> None:
        for position, ours in enumerate(self.ours):
            if ours.is_answer and position not in self.borrowed and self.unanswered(position):
                if ours.role is Role.WRITTEN:
                    self._place_written(position)
                elif not self.found[position]:
                    self._place_code(position)

    def _place_code(self, position: int) -> None:
        # The student's own cells run in their place anyway, so no mark rests on this choice.
        near = [self.theirs[i].cell_type == "code" and i for i in self._window(position)]
        if (index := next((i for i in near if i is not False), None)) is not None:
            self._assign(index, position)
            self.notes.append(f"{self.name(position)} was found by its place.")

    def _place_written(self, position: int) -> None:
        ours = self.ours[position]
        near = [i for i in self._window(position) if not self.is_copied_prose(self.theirs[i])]
        fitting = [i for i in near if (self.theirs[i].cell_type == "code") == ours.is_code]
        fitting = fitting or [i for i in near if not _does_something(self.theirs[i].source)]
        (_, first), (_, last) = self._bounds(position)
        rivals = [p for p in range(position + 1, last) if self.ours[p].role is Role.WRITTEN]
        for index in fitting[:1] if rivals else fitting:
            self._assign(index, position)
        if fitting:
            self.notes.append(f"{self.name(position)} was found by its place.")
        lost_question = any(not self.found[p] for p in range(first + 1, position))
        if fitting and (rivals or (lost_question and len(fitting) > 1)):
            self.guesses.append(
                f"{self.name(position)}: check that the right text was taken for it."
            )

    def is_copied_prose(self, cell: Theirs) -> bool:
        """A copy or a piece of the instructor's text, or Colab's badge."""
        if cell.cell_type == "code":
            return False
        text = squeezed(cell.source)
        prose = (c.released for c in self.ours if not c.is_code and not c.is_answer)
        is_piece = any(
            text == (p := squeezed(whole)) or (len(text) > 30 and text in p) for whole in prose
        )
        return is_piece or cell.cell_id == "view-in-github"

    def name(self, position: int) -> str:
        return self.ours[position].grade_id or f"Cell {position + 1}"


def _does_something(source: str) -> bool:
    """Prose typed into a code cell is comments, a string, or not code at all."""
    tree = parse(source)
    return tree is not None and not all(
        isinstance(node, ast.Expr) and isinstance(node.value, (ast.Constant, ast.Name))
        for node in tree.body
    )
