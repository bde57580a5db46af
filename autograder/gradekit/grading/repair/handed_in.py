"""The second reading of a submission, in which its cells run as the student left them.

No code is dropped, moved or joined. Tests and locked cells still come from the source. Each
source cell is there once, and any further copy of it is a cell of the student's own.
"""

import bisect
from collections import defaultdict
from dataclasses import replace

from gradekit.analysis.names import names_in
from gradekit.grading.repair.align import Alignment, does_something
from gradekit.grading.repair.expected import similar, untouched
from gradekit.grading.repair.placed import Placed
from gradekit.grading.repair.source_order import is_only_split
from gradekit.grading.repair.submitted_cell import SubmittedCell
from gradekit.model.assignment import Role


class HandedIn:
    """`rebuilt` holds what the first reading made of each source cell."""

    def __init__(self, alignment: Alignment, rebuilt: list[list[Placed]]) -> None:
        self._align, self._ours, self._theirs = alignment, alignment.ours, alignment.theirs
        self._rebuilt = rebuilt
        self._cells: list[Placed] = []
        self._defined, self._read = set[str](), 0  # by the student, in that many of the cells
        self._index_of: dict[int, int] = {}  # position -> the submitted cell that stands for it
        answered_at = -1
        for position, indexes in enumerate(alignment.found):
            if indexes:
                self._index_of[position] = self._choose(position, answered_at)
            if self._ours[position].role is Role.ANSWER:
                follows_answer = position > 0 and self._ours[position - 1].role is Role.ANSWER
                answered_at = max(
                    self._last_version(position), answered_at if follows_answer else -1
                )

    def cells(self) -> list[Placed]:
        position_of = {index: position for position, index in self._index_of.items()}
        missing = self._places_for_missing(position_of)
        cells, above = self._cells, -1
        for index in range(len(self._theirs) + 1):
            for above in missing.get(index, ()):
                cells.append(self._restored(above))
            if index in position_of:
                above = position_of[index]
                cells += self._source_cell(above, self._theirs[index])
            elif index < len(self._theirs) and self._is_own(index):
                cell = self._theirs[index]
                cells += [piece.placed(above, own=True) for piece in cell.pieces or [cell]]
        return cells

    def _choose(self, position: int, answered_at: int) -> int:
        """Of several copies, the answer that was written, or the test that was run on it."""
        indexes, ours = self._align.found[position], self._ours[position]
        if len(indexes) == 1:
            return indexes[0]
        if ours.is_answer:
            edited = self._align.edited(position)
            return min(edited or indexes, key=lambda index: not self._theirs[index].is_code)
        if ours.role is Role.TEST:
            return next((index for index in indexes if index > answered_at), indexes[-1])
        if ours.role is Role.PLAIN:
            return indexes[0]
        return max(indexes, key=lambda index: similar(self._theirs[index].source, ours.released))

    def _last_version(self, position: int) -> int:
        """The index at which the last new part of an answer was written."""
        align = self._align
        indexes = sorted([*align.edited(position), *align.second_goes.get(position, ())])
        firsts = {self._theirs[index].source: index for index in reversed(indexes)}
        return max([*firsts.values(), align.borrowed.get(position, -1)])

    def _is_own(self, index: int) -> bool:
        cell, position = self._theirs[index], self._align.owner.get(index)
        if position is None:
            return not self._align.expected.is_copied_prose(cell)
        if self._ours[position].role in (Role.LOCKED, Role.TEST):
            return cell.is_code and not is_only_split(self._align, position)
        return cell.is_code

    def _source_cell(self, position: int, cell: SubmittedCell) -> list[Placed]:
        ours, rebuilt = self._ours[position], self._rebuilt[position]
        if ours.role in (Role.LOCKED, Role.TEST, Role.TASK):
            return [kept for kept in rebuilt if not (kept.own and self._undoes(kept))]
        if not ours.is_code:
            if cell.is_code and not rebuilt[0].is_code and does_something(cell.source):
                return [*rebuilt, cell.placed(position, own=True)]
            return rebuilt
        if not cell.is_code:  # it was switched off
            return [self._emptied(position), cell.placed(position, own=True)]
        as_released = rebuilt[0].blank and not cell.is_empty and untouched(ours, cell)
        if as_released or (rebuilt[0].source == cell.source and not cell.pieces):
            return rebuilt[:1]
        first, *rest = cell.pieces or [cell]
        placed = replace(first.placed(position), blank=rebuilt[0].blank)
        return [placed, *(piece.placed(position, own=True) for piece in rest)]

    def _emptied(self, position: int) -> Placed:
        return Placed(position, "code", "", blank=self._rebuilt[position][0].blank)

    def _restored(self, position: int) -> Placed:
        """A stub, or a cell that the student was free to delete, must not undo their work."""
        ours, restored = self._ours[position], self._rebuilt[position][0]
        if ours.is_code and (
            ours.is_answer or (ours.role is Role.PLAIN and self._undoes(restored))
        ):
            return self._emptied(position)
        return restored

    def _undoes(self, cell: Placed) -> bool:
        """Whether a cell sets a name that the student has defined so far."""
        for above in self._cells[self._read :]:
            if above.is_code and (above.own or self._ours[above.position].is_answer):
                self._defined |= names_in(above.source).defines
        self._read = len(self._cells)
        return not self._defined.isdisjoint(names_in(cell.source).touches)

    def _places_for_missing(self, position_of: dict[int, int]) -> dict[int, list[int]]:
        """The source cells to put in before each index.

        Set-up goes straight after the cell above it, unless the cell below it comes sooner. A test
        goes after the student's own cells there, which may be part of the answer.
        """
        places = defaultdict[int, list[int]](list)
        present, end, at = sorted(self._index_of), len(self._theirs), 0
        for position, ours in enumerate(self._ours):
            if position in self._index_of:
                at = self._index_of[position] + 1
            elif ours.role in (Role.PLAIN, Role.LOCKED):
                below = bisect.bisect(present, position)
                latest = self._index_of[present[below]] if below < len(present) else end
                places[min(at, latest)].append(position)
            else:
                at = max(at, self._align.borrowed.get(position, -1) + 1)
                while ours.role is Role.TEST and at < end and at not in position_of:
                    at += 1
                places[at].append(position)
        return places
