"""The first reading of a submission, in which cells run in the source's order.

Tests and locked cells come from the source, answers from the student, and the student's own
cells stay beside the cells that they followed.
"""

import ast
import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property

from gradekit.analysis.names import names_in
from gradekit.grading.repair.align import Alignment
from gradekit.grading.repair.expected import squeezed
from gradekit.grading.repair.helpers import additions, with_helpers_in_time
from gradekit.grading.repair.placed import Placed, statements_of
from gradekit.grading.repair.submitted_cell import SubmittedCell
from gradekit.model.assignment import Role

_WORDS_OF_AN_ANSWER = 12  # fewer are taken for a note
_PROMPT_ENDING = 20  # characters


class SourceOrder:
    """`release` is the notebook with nothing filled in. Notes and flags go to the alignment."""

    def __init__(self, alignment: Alignment, release: list[Placed]) -> None:
        self._align, self._ours, self._theirs = alignment, alignment.ours, alignment.theirs
        self._notes, self._flags = alignment.notes, alignment.guesses
        self._anchors = alignment.anchors.positions()
        # Each source cell, with whatever of the student's was taken out of it or joined to it.
        self.rebuilt = [self._rebuild(cell) for cell in release]

    def cells(self) -> list[Placed]:
        added = self._own_cells()
        cells = added[-1]
        for position, rebuilt in enumerate(self.rebuilt):
            cells += rebuilt
            cells += added.get(position, ())
        self._note_damage()
        if any(cell.own and cell.is_code for cell in cells):
            return with_helpers_in_time(self._ours, cells, self._notes)
        return cells

    def _note_damage(self) -> None:
        align = self._align
        has_text = [p for p, cell in enumerate(self._ours) if cell.released.strip()]
        if missing := [p for p in has_text if self._ours[p].is_code and align.is_lost(p)]:
            names = ", ".join(map(align.name, missing))
            self._notes.append(f"Missing, and restored from the source: {names}.")
        if set(align.recognised).intersection(has_text) - set(self._anchors.values()):
            self._notes.append("Some cells had been moved, and ran in the source's order.")
        if any(c.grade_id for c in self._ours) and not any(c.grade_id for c in self._theirs):
            self._notes.append("The notebook has no nbgrader metadata, and was matched without it.")

    def _rebuild(self, released: Placed) -> list[Placed]:
        position, ours = released.position, self._ours[released.position]
        if ours.is_answer:
            return self._answer(released)
        if ours.role is not Role.PLAIN:
            return self._locked(released)
        if not self._align.found[position]:
            return [released]
        cell = self._theirs[self._align.found[position][0]]
        return [cell.as_code(position) if ours.is_code else cell.placed(position)]

    # Answers

    def _answer(self, blank: Placed) -> list[Placed]:
        position, ours = blank.position, self._ours[blank.position]
        if position in self._align.borrowed:
            return [self._borrowed(position)]
        edited = (self._theirs[index] for index in self._align.edited(position))
        written = list({cell.source.strip(): cell for cell in edited}.values())
        if ours.is_code and any(cell.is_code for cell in written):
            written = [cell for cell in written if cell.is_code]  # the rest were switched off
        if any(cell.cell_type != ours.cell_type for cell in written):
            self._notes.append(f"{ours.grade_id} had been changed to another type of cell.")
        if not written:
            return [self._unwritten(blank) if ours.role is Role.WRITTEN else blank]
        if not ours.is_code:
            attached = {name: file for cell in written for name, file in cell.attachments.items()}
            text = "\n\n".join(cell.source for cell in written)
            return [Placed(position, ours.cell_type, text, attachments=attached)]
        self._flag_versions(position, written)
        return [cell.as_code(position, own=n > 0) for n, cell in enumerate(written)]

    def _flag_versions(self, position: int, written: list[SubmittedCell]) -> None:
        cells = [*written, *(self._theirs[i] for i in self._align.second_goes.get(position, ()))]
        if len(cells) == 1:
            return
        times = Counter(name for c in cells for name in self._align.answers_afresh(position, c))
        if (versions := max(times.values(), default=0)) > 1:
            self._flags.append(
                f"{self._align.name(position)} has {versions} different versions. "
                "Check that the right one was marked."
            )

    def _borrowed(self, position: int) -> Placed:
        index = self._align.borrowed[position]
        host, whole = self._align.owner[index], self._theirs[index].as_code(position)
        if self._ours[host].role in (Role.LOCKED, Role.TEST):
            released = Placed(host, "code", self._ours[host].released)
            given = {ast.dump(statement) for statement, _ in statements_of(released)}
            new = [cell for node, cell in statements_of(whole) if ast.dump(node) not in given]
            lines = tuple(line for cell in new for line in cell.lines)
            return Placed(position, "code", "\n".join(cell.source for cell in new), lines=lines)
        return (
            Placed(position, "code", "# Answered in an earlier cell.") if host < position else whole
        )

    def _unwritten(self, blank: Placed) -> Placed:
        """Do not score a written answer 0 while the student's text may be it."""
        position, name = blank.position, self._align.name(blank.position)
        if typed := self._typed_into_question(position - 1):
            self._notes.append(f"{name} was typed into the question above it.")
            return Placed(position, blank.cell_type, typed)
        last, last_long = self._last_stray_text.get(blank.cell_type, (-1, -1))
        asked_at = min(self._align.found[position], default=None)
        if last >= 0 if asked_at is None else last_long > asked_at:
            self._flags.append(f"{name} is empty: look for it among the student's cells.")
            return replace(blank, blank=False)
        return blank

    def _typed_into_question(self, position: int) -> str:
        if position < 0 or self._ours[position].is_code or self._ours[position].is_answer:
            return ""
        ending = self._ours[position].released.strip()[-_PROMPT_ENDING:]
        for cell in self._align.cells_at(position):
            _, found, added = cell.source.rpartition(ending or "\0")
            if found and added.strip(" \n*_"):
                return added.strip()
        return ""

    @cached_property
    def _last_stray_text(self) -> dict[str, tuple[int, int]]:
        """By type: the index of the last unmatched cell, and of the last that could be an essay."""
        found: dict[str, tuple[int, int]] = {}
        for index in self._align.spare():
            cell = self._theirs[index]
            if not self._is_our_text(cell):
                is_long = not cell.is_code and len(cell.source.split()) >= _WORDS_OF_AN_ANSWER
                _, last_long = found.get(cell.cell_type, (-1, -1))
                found[cell.cell_type] = index, index if is_long else last_long
        return found

    # Tests and locked cells

    def _locked(self, restored: Placed) -> list[Placed]:
        position, ours = restored.position, self._ours[restored.position]
        if not ours.is_code or not (edited := self._align.edited(position)):
            return [restored]
        if is_only_split(self._align, position):
            return [restored]
        self._notes.append(f"{ours.grade_id} was edited or is out of date, and was restored.")
        follows = position - 1 if ours.role is Role.TEST else position
        cells = (self._theirs[index].placed(follows) for index in edited)
        taken = self._align.expected.taken
        added = [new for cell in cells for new in additions(ours, cell, taken, self._used)]
        return [*added, restored] if ours.role is Role.TEST else [restored, *added]

    @cached_property
    def _used(self) -> set[str]:
        """The names that the student's answers and own cells need."""
        owner = self._align.owner
        written = (
            cell
            for index, cell in enumerate(self._theirs)
            if cell.is_code and (index not in owner or self._ours[owner[index]].is_answer)
        )
        return set[str]().union(*(names_in(cell.source).needs for cell in written))

    # The student's own cells

    def _own_cells(self) -> defaultdict[int, list[Placed]]:
        """By the position of the source cell that each is to follow. Neighbours stay together."""
        owner, added = self._align.owner, defaultdict[int, list[Placed]](list)
        unmoved = above = -1
        for is_matched, indexes in itertools.groupby(range(len(self._theirs)), owner.__contains__):
            if is_matched:
                for index in indexes:
                    above, unmoved = owner[index], self._anchors.get(index, unmoved)
                continue
            cells = [self._theirs[index] for index in indexes if self._is_kept(self._theirs[index])]
            after = above if above != unmoved and self._carry_on(cells, above) else unmoved
            while after + 1 < len(self._ours) and self._is_restored_set_up(after + 1):
                after += 1
            added[after] += [cell.placed(after, own=True) for cell in cells]
        return added

    def _is_kept(self, cell: SubmittedCell) -> bool:
        if self._is_our_text(cell):
            return False
        if cell.was_test and cell.is_code and self._align.identity(cell) is None:
            self._notes.append(f"The test {cell.grade_id} is no longer in the source.")
            return False
        return True

    def _is_our_text(self, cell: SubmittedCell) -> bool:
        expected = self._align.expected
        return squeezed(cell.source) in expected.stubs_and_tests or expected.is_copied_prose(cell)

    def _carry_on(self, cells: list[SubmittedCell], position: int) -> bool:
        """Whether these cells carry on from the moved answer above them."""
        if not self._ours[position].is_answer:
            return False
        above = (names_in(self._theirs[index].code) for index in self._align.edited(position))
        defined = set[str]().union(*(names.defines for names in above))
        return any(defined & names_in(cell.source).needs for cell in cells)

    def _is_restored_set_up(self, position: int) -> bool:
        is_set_up = self._ours[position].role in (Role.PLAIN, Role.LOCKED)
        return is_set_up and self._align.is_lost(position)


def is_only_split(alignment: Alignment, position: int) -> bool:
    """Whether the cells found for a given cell add up to just its text."""
    words = [word for cell in alignment.cells_at(position) for word in cell.source.split()]
    return words == alignment.ours[position].released.split()
