"""Work out which of a student's cells is which of the instructor's.

The evidence, strongest first: nbgrader's id, the cell's own id, its text, the names that it
defines, and its place between cells that are already known.
"""

import ast
import bisect
import re
from collections import Counter, defaultdict

from rapidfuzz import fuzz

from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import parse
from gradekit.grading.repair.submitted_cell import Theirs, rejoined
from gradekit.model.assignment import Cell, Notebook, Role
from gradekit.model.ipynb import Json

SIMILAR = 75  # per cent
_COMPARED = 4_000  # characters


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
        read = [Theirs.read(cell) for cell in cells]
        self._by_cell_id = self._telling_cell_ids(read)
        self.theirs = rejoined(read, self._identity, self.notes)
        self.owner: dict[int, int] = {}  # their index -> our position
        self.found: dict[int, list[int]] = defaultdict(list)  # our position -> their indexes
        self.borrowed: dict[int, int] = {}  # an answer that lies inside another cell

        self._match_ids()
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

    def _telling_cell_ids(self, cells: list[Theirs]) -> dict[str, int]:
        """Some tools number the cells afresh, and such ids match ours only by chance."""
        ids = {c.cell_id: p for p, c in enumerate(self.ours) if c.cell_id.strip("0123456789")}
        pairs = [(self.ours[ids[c.cell_id]], c) for c in cells if c.cell_id in ids]
        alike = [
            ours.released == cell.source or bool(similar(ours.released, cell.source))
            for ours, cell in pairs
            if not ours.is_answer
        ]
        return ids if 2 * sum(alike) >= len(alike) else {}

    def _identity(self, cell: Theirs) -> int | None:
        return self._by_grade_id.get(cell.grade_id, self._by_cell_id.get(cell.cell_id))

    def _assign(self, index: int, position: int) -> None:
        self.owner[index] = position
        bisect.insort(self.found[position], index)

    def _missing(self) -> list[int]:
        return [position for position in range(len(self.ours)) if not self.found[position]]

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
        if not any(map(self._has_no_code, self._code_answers())):
            return
        wanted = {p: wanted_names(self.notebook, p) for p in self._code_answers()}
        askers = Counter(name for names in wanted.values() for name in names)
        for anywhere in (False, True):
            for position in filter(self._has_no_code, wanted):
                names = {n for n in wanted[position] if askers[n] == 1 or not anywhere}
                near = self.spare() if anywhere else self._window(position)
                if defining := [i for i in near if self._defines(i, position) & names]:
                    self._adopt(position, defining, names, sure=not anywhere)
                elif anywhere and self.unanswered(position):
                    self._borrow(position, names)

    def _has_no_code(self, position: int) -> bool:
        cells = (self.theirs[index] for index in self.found[position])
        return all(not cell.is_code or untouched(self.ours[position], cell) for cell in cells)

    def _defines(self, index: int, position: int) -> set[str]:
        cell = self.theirs[index]
        if not cell.is_code and self.found[position]:
            return set()  # beside an answer cell that is still there, Markdown is only prose
        return names_in(cell.code).defines

    def _adopt(self, position: int, indexes: list[int], names: set[str], sure: bool) -> None:
        if not self.unanswered(position) and not sure:
            return  # its cell was retyped, and nothing beside it takes its place
        if not sure and self.found[position] and not self._has_def(indexes[0], names):
            self.guesses.append(f"{self.name(position)} is blank; another cell was taken for it.")
        self.notes.append(f"{self.name(position)} was found by the names that it defines.")
        for index in indexes[:1] if sure else indexes:
            self._assign(index, position)

    def _has_def(self, index: int, names: set[str]) -> bool:
        """Anyone may have a variable of that name, but a function of it is the answer."""
        text = self.theirs[index].code
        return any(re.search(rf"(?m)^(def|class) +{name}\b", text) for name in names)

    def _borrow(self, position: int, names: set[str]) -> None:
        for index, other in sorted(self.owner.items()):
            host, text = self.ours[other], self.theirs[index].code
            if other == position or untouched(host, self.theirs[index]):
                continue
            added = names & names_in(text).defines - names_in(host.graded).defines
            added -= names_in(host.source).defines if self.found[position] else set()
            if not host.is_code and self._has_def(index, names) and text != host.released:
                self.guesses.append(
                    f"{self.name(position)} may be in the text of {self.name(other)}."
                )
            elif host.is_code and added:
                moved_in = self.theirs[index].grade_id != host.grade_id and host.is_answer
                if not self.found[position] or moved_in or self._has_def(index, added):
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
