"""Work out which of a student's cells is which of the instructor's.

The evidence, strongest first: nbgrader's id, the cell's own id, its text, the names that it
defines, and its place between cells that are already known.
"""

import ast
import bisect
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import parse
from gradekit.grading.repair.anchors import Anchors
from gradekit.grading.repair.expected import Expected, similar, squeezed, untouched
from gradekit.grading.repair.submitted_cell import SubmittedCell, rejoined
from gradekit.model.assignment import Notebook, Role
from gradekit.model.ipynb import Json

_NEARBY = 50  # unmatched cells on each side of its place, among which an edited cell is sought


class Alignment:
    """An index counts the submitted cells (`theirs`), and a position the source's (`ours`)."""

    def __init__(self, notebook: Notebook, cells: list[Json]) -> None:
        self.ours, self.expected = notebook.cells, Expected(notebook.cells)
        self.notes: list[str] = []
        self.guesses: list[str] = []
        read = [SubmittedCell.read(cell) for cell in cells]
        self._by_grade_id = {c.grade_id: p for p, c in enumerate(self.ours) if c.grade_id}
        self._by_cell_id = self._telling_cell_ids(read)
        self.theirs = rejoined(self._without_empty_extras(read), self.identity)
        self.notes += [
            f"{cell.grade_id or 'A cell'} was split, and was joined again."
            for cell in self.theirs
            if cell.pieces
        ]
        self.owner: dict[int, int] = {}  # index -> position
        self.found: list[list[int]] = [[] for _ in self.ours]  # position -> indexes
        self.borrowed: dict[int, int] = {}  # position -> index of the cell that the answer is in
        self.second_goes: dict[int, list[int]] = {}  # position -> versions in a pasted copy

        self._match_ids()
        self.anchors = self._find_anchors()
        if self._has_spare() and not all(self.found):
            self._match_same_text()
            self._match_similar_text()
        self._match_names()
        self.recognised = [position for position, indexes in enumerate(self.found) if indexes]
        if self._has_spare():
            self._match_places()

    def identity(self, cell: SubmittedCell) -> int | None:
        """The position that a cell's ids point to."""
        return self._by_grade_id.get(cell.grade_id, self._by_cell_id.get(cell.cell_id))

    def name(self, position: int) -> str:
        return self.ours[position].grade_id or f"Cell {position + 1}"

    def cells_at(self, position: int) -> list[SubmittedCell]:
        return [self.theirs[index] for index in self.found[position]]

    def edited(self, position: int) -> list[int]:
        ours = self.ours[position]
        return [i for i in self.found[position] if not untouched(ours, self.theirs[i])]

    def is_lost(self, position: int) -> bool:
        return not self.found[position] and position not in self.borrowed

    def spare(self, among: range | None = None) -> Iterator[int]:
        """The indexes that have no match."""
        indexes = range(len(self.theirs)) if among is None else among
        return (index for index in indexes if index not in self.owner)

    def answers_afresh(self, position: int, cell: SubmittedCell) -> set[str]:
        """The names of an answer that a cell sets without building on them."""
        names = names_in(cell.code)
        return (names.defines - names.needs) & self.expected.wanted.get(position, set())

    def _has_spare(self) -> bool:
        return len(self.owner) < len(self.theirs)

    def _assign(self, index: int, position: int) -> None:
        self.owner[index] = position
        bisect.insort(self.found[position], index)

    def _find_anchors(self) -> Anchors:
        """Once a cell is seen in its place, later copies of it say nothing about the order."""
        matches = sorted(self.owner.items())
        positions = [-1, *(position for _, position in matches), len(self.ours)]
        telling, settled = [], set()
        for at, (index, position) in enumerate(matches):
            copied = len(self.found[position]) > 1 and self.ours[position].is_answer
            spare_stub = copied and untouched(self.ours[position], self.theirs[index])
            if position not in settled:
                telling.append((index, position))
            if positions[at] <= position <= positions[at + 2] and not spare_stub:
                settled.add(position)
        return Anchors(telling, (len(self.theirs), len(self.ours)))

    # By id

    def _telling_cell_ids(self, cells: list[SubmittedCell]) -> dict[str, int]:
        """Some tools number the cells afresh, and such ids match ours only by chance."""
        ids = {c.cell_id: p for p, c in enumerate(self.ours) if c.cell_id.strip("0123456789")}
        pairs = [(self.ours[ids[c.cell_id]], c) for c in cells if c.cell_id in ids]
        alike = [
            ours.released == cell.source or bool(similar(ours.released, cell.source))
            for ours, cell in pairs
            if not ours.is_answer
        ]
        return ids if 2 * sum(alike) >= len(alike) else {}

    def _without_empty_extras(self, cells: list[SubmittedCell]) -> list[SubmittedCell]:
        """An empty cell matters only as the last trace of a source cell."""
        seen = {None, *(self.identity(cell) for cell in cells if not cell.is_empty)}
        kept = []
        for cell in cells:
            if not cell.is_empty or self.identity(cell) not in seen:
                kept.append(cell)
                seen.add(self.identity(cell))
        return kept

    def _match_ids(self) -> None:
        claims = defaultdict(list)
        for index, cell in enumerate(self.theirs):
            if (position := self.identity(cell)) is not None:
                claims[position].append(index)
        for position, indexes in sorted(claims.items(), reverse=True):  # a test before its answer
            if len(indexes) > 1:
                self.notes.append(f"{self.name(position)} was duplicated or split.")
                choose = self._parts_of_answer if self.ours[position].is_answer else self._copies
                indexes = choose(position, indexes) or indexes[:1]
            for index in indexes:
                self._assign(index, position)

    def _copies(self, position: int, indexes: list[int]) -> list[int]:
        """Of the cells with a given cell's ids, those that were not put to another use."""
        ours, text = self.ours[position], self.expected.texts[position]
        texts = {index: squeezed(self.theirs[index].code) for index in indexes}
        likeness = {index: similar(texts[index], text) for index in indexes}
        related = [index for index in indexes if likeness[index] or texts[index] in text]
        if ours.role is Role.PLAIN:
            return [index for index in related if index == related[0] or texts[index] == text]
        if ours.role is Role.TEST:
            closest = max(indexes, key=likeness.__getitem__)
            return [index for index in related if index == closest or texts[index] in text]
        return related

    def _parts_of_answer(self, position: int, indexes: list[int]) -> list[int]:
        """Of the cells with an answer's ids, those that belong above its test."""
        ours = self.ours[position]
        if not ours.is_code:
            return indexes
        parts = [index for index in indexes if not self._answers_another(position, index)]
        written = [index for index in parts if not untouched(ours, self.theirs[index])]
        test = self.expected.next_test.get(position)
        if not written or test is None:
            return parts
        first, tests = self.theirs[written[0]], [i for i in self.found[test] if i > written[0]]
        again = [
            index
            for index in written
            if tests and tests[0] < index < tests[-1] and self.theirs[index].source != first.source
            if self.answers_afresh(position, self.theirs[index])
            & self.answers_afresh(position, first)
        ]
        if again:
            self.second_goes[position] = again
        return sorted(set(parts) - set(again))

    def _answers_another(self, position: int, index: int) -> bool:
        defined = names_in(self.theirs[index].code).defines
        asked = any(name in self.expected.askers for name in defined)
        return asked and not defined & self.expected.wanted[position]

    # By text

    def _missing(self) -> list[int]:
        return [position for position, indexes in enumerate(self.found) if not indexes]

    def _match_same_text(self) -> None:
        """A text that the source has once places the texts that it repeats."""
        texts, holders = self.expected.texts, defaultdict[str, list[int]](list)
        for index in self.spare():
            holders[squeezed(self.theirs[index].source)].append(index)
        uses = Counter(texts)
        for position in self._missing():
            if uses[texts[position]] == 1 and holders[texts[position]]:
                self._assign(holders[texts[position]].pop(0), position)
        self.anchors = self._find_anchors()
        for anywhere in (False, True):
            for position in self._missing():
                indexes, window = holders[texts[position]], self.anchors.window(position)
                at = 0 if anywhere else bisect.bisect_left(indexes, window.start)
                fits = at < len(indexes) and (anywhere or indexes[at] in window)
                if fits and not self.ours[position].is_answer:  # every stub looks the same
                    self.anchors.add(indexes[at], position)
                    self._assign(indexes.pop(at), position)

    def _match_similar_text(self) -> None:
        spare, scores = list(self.spare()), []
        for position in self._missing():
            ours = self.ours[position]
            for index in () if ours.is_answer else self._nearby(position, spare):
                cell = self.theirs[index]
                score = cell.cell_type == ours.cell_type and similar(cell.source, ours.released)
                if score and not self._answers_something(cell, position):
                    scores.append((-score, position, index))
        for _, position, index in sorted(scores):
            if index not in self.owner and not self.found[position]:
                self._assign(index, position)
        self.anchors = self._find_anchors()

    def _nearby(self, position: int, spare: list[int]) -> list[int]:
        (start, first), (stop, last) = self.anchors.around(position)
        likely = start + (stop - start) * (position - first) / (last - first)
        at = bisect.bisect_left(spare, likely)
        return spare[max(0, at - _NEARBY) : at + _NEARBY]

    def _answers_something(self, cell: SubmittedCell, instead_of: int) -> bool:
        if not cell.is_code:
            return False
        new = names_in(cell.source).defines - names_in(self.ours[instead_of].released).defines
        return any(name in self.expected.askers for name in new)

    # By the names that a cell defines

    @cached_property
    def _definers(self) -> dict[str, list[int]]:
        """The cells of the student's writing that define each name."""
        definers = defaultdict(list)
        for index, cell in enumerate(self.theirs):
            if index not in self.owner or not untouched(self.ours[self.owner[index]], cell):
                for name in names_in(cell.code).defines:
                    definers[name].append(index)
        return definers

    def _defining(self, names: set[str], among: range) -> list[int]:
        found = set()
        for indexes in (self._definers[name] for name in names):
            start, stop = (bisect.bisect_left(indexes, end) for end in (among.start, among.stop))
            found.update(indexes[start:stop])
        return sorted(found)

    def _match_names(self) -> None:
        sought = list(filter(self._has_no_code, self.expected.code_answers))
        for position in sought:
            names = self.expected.wanted[position]
            if near := self._spare_defining(position, names, self.anchors.window(position)):
                self._adopt(position, near[:1])
        for position in sought:
            if not self.edited(position):
                self._seek_anywhere(position)

    def _has_no_code(self, position: int) -> bool:
        return not any(self.theirs[index].is_code for index in self.edited(position))

    def _spare_defining(self, position: int, names: set[str], among: range) -> list[int]:
        """Beside an answer cell that is still in its place, Markdown is only prose."""
        in_place = any(index in self.anchors.window(position) for index in self.found[position])
        return [
            index
            for index in self._defining(names, among)
            if index not in self.owner and (self.theirs[index].is_code or not in_place)
            if squeezed(self.theirs[index].source) not in self.expected.stubs_and_tests
        ]

    def _seek_anywhere(self, position: int) -> None:
        names = {n for n in self.expected.wanted[position] if self.expected.askers[n] == 1}
        everywhere = range(len(self.theirs))
        if indexes := self._spare_defining(position, names, everywhere):
            if self.found[position] and not self._has_def(indexes[0], names):
                self.guesses.append(
                    f"{self.name(position)} is blank; another cell was taken for it."
                )
            self._adopt(position, indexes)
            return
        for index in self._defining(names, everywhere):
            if self.owner.get(index, position) != position:
                self._borrow(position, names, index)

    def _adopt(
        self, position: int, indexes: list[int], by: str = "the names that it defines"
    ) -> None:
        self.notes.append(f"{self.name(position)} was found by {by}.")
        for index in indexes:
            self._assign(index, position)
            self.anchors.add(index, position)

    def _has_def(self, index: int, names: set[str]) -> bool:
        """Anyone may have a variable of that name, but a function of it is the answer."""
        text = self.theirs[index].code
        return any(re.search(rf"(?m)^(def|class) +{name}\b", text) for name in names)

    def _borrow(self, position: int, names: set[str], index: int) -> None:
        """Take an answer from inside a cell that is something else too."""
        cell, host = self.theirs[index], self.ours[self.owner[index]]
        answer, place = self.name(position), self.name(self.owner[index])
        if not host.is_code:
            if self._has_def(index, names) and cell.code != host.released:
                self.guesses.append(f"{answer} may be in the text of {place}.")
            return
        added = (names & names_in(cell.code).defines) - names_in(host.graded).defines
        if self.found[position]:
            added -= names_in(host.source).defines
        moved_in = cell.grade_id != host.grade_id and host.is_answer
        if added and (not self.found[position] or moved_in or self._has_def(index, added)):
            self.borrowed[position] = index
            self.notes.append(f"{answer} was found inside {place}.")

    # By place

    def _match_places(self) -> None:
        for position, ours in enumerate(self.ours):
            if not ours.is_answer or position in self.borrowed or self.edited(position):
                continue
            near = self.spare(self.anchors.window(position))
            if ours.role is Role.WRITTEN:
                self._place_written(position, near)
            elif not self.found[position]:
                # The student's own cells run in their place anyway, so no mark rests on this.
                code = (index for index in near if self.theirs[index].is_code)
                if first := list(itertools.islice(code, 1)):
                    self._adopt(position, first, "its place")

    def _place_written(self, position: int, window: Iterator[int]) -> None:
        near = [
            index
            for index in itertools.islice(window, _NEARBY)
            if not self.expected.is_copied_prose(self.theirs[index])
        ]
        fitting = [i for i in near if self.theirs[i].is_code == self.ours[position].is_code]
        fitting = fitting or [i for i in near if not does_something(self.theirs[i].source)]
        if not fitting:
            return
        (_, first), (_, last) = self.anchors.around(position)
        rivals = any(self.ours[p].role is Role.WRITTEN for p in range(position + 1, last))
        lost_question = not all(self.found[first + 1 : position])
        self._adopt(position, fitting[:1] if rivals else fitting, "its place")
        if rivals or (lost_question and len(fitting) > 1):
            self.guesses.append(
                f"{self.name(position)}: check that the right text was taken for it."
            )


def does_something(source: str) -> bool:
    """Prose typed into a code cell is comments, a string, or not code at all."""
    tree = parse(source)
    return tree is not None and not all(
        isinstance(node, ast.Expr) and isinstance(node.value, (ast.Constant, ast.Name))
        for node in tree.body
    )
