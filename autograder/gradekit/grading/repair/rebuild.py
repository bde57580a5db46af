"""Rebuild a submission around the instructor's current source.

Cells run in the source's order. Tests and locked cells come from the source, answers from the
student, and the student's own cells stay beside the cells that they followed.
"""

import ast
import itertools
from collections import defaultdict
from dataclasses import dataclass, field, replace

from gradekit.analysis.names import BINDS_UNSEEN, BUILTIN, DEFINITIONS, IMPORTS, names_in, names_of
from gradekit.analysis.syntax import parse, statements
from gradekit.grading.repair.align import Alignment, similar, squeezed, untouched, wanted_names
from gradekit.grading.repair.submitted_cell import Theirs
from gradekit.model.assignment import Cell, Notebook, Role
from gradekit.model.ipynb import Json

_WORDS_OF_AN_ANSWER = 12  # fewer are taken for a note
_PROMPT_ENDING = 20  # characters
_PLAINLY_OURS = 3  # cells alike, after which answers need not be parsed for more evidence
_MOST_HELPERS = 200
_RELATED = 50  # per cent alike: an edit or an older version, rather than another cell


@dataclass(frozen=True)
class Placed:
    """A cell of the rebuilt notebook."""

    position: int  # of the source cell that it is, or that it follows
    cell_type: str
    source: str
    own: bool = False  # added by the student
    blank: bool = False  # an untouched answer
    attachments: Json = field(default_factory=dict)

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"


@dataclass
class Repaired:
    cells: list[Placed]
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    likeness: float = 1.0  # the share of the source that was recognised; 0 for another notebook

    def answers(self, notebook: Notebook) -> list[str]:
        given = (c for c in self.cells if not c.own and not c.blank)
        return [c.source for c in given if notebook.cells[c.position].is_answer]


def as_written(notebook: Notebook, *, solved: bool) -> list[Placed]:
    """The instructor's solution, or the release with nothing filled in."""
    cells = []
    for position, cell in enumerate(notebook.cells):
        editable = cell.is_answer or cell.role is Role.PLAIN
        source = (cell.source if solved else cell.released) if editable else cell.graded
        blank = cell.is_answer and not solved
        cells.append(Placed(position, cell.cell_type, source, False, blank, cell.attachments))
    return cells


def repair(notebook: Notebook, submitted: Json) -> Repaired:
    return _Rebuilder(Alignment(notebook, submitted["cells"])).rebuild()


class _Rebuilder:
    def __init__(self, alignment: Alignment) -> None:
        self._align, self._ours, self._theirs = alignment, alignment.ours, alignment.theirs
        self._notes, self._flags = alignment.notes, alignment.guesses

    def rebuild(self) -> Repaired:
        align = self._align
        extras = self._own_cells()
        cells = extras[-1]
        for position, blank in enumerate(as_written(align.notebook, solved=False)):
            ours, theirs = self._ours[position], [self._theirs[i] for i in align.found[position]]
            if ours.is_answer:
                cells += self._answer(blank, ours, theirs)
            elif ours.role is not Role.PLAIN:
                cells += self._locked(blank, ours, theirs)
            elif theirs:
                if ours.is_code:
                    theirs = [replace(cell, cell_type="code", source=cell.code) for cell in theirs]
                cells += [
                    _placed(position, cell, own=n > 0) for n, cell in enumerate(_distinct(theirs))
                ]
            else:
                cells.append(blank)
            cells += extras[position]
        if missing := [
            align.name(p) for p, c in enumerate(self._ours) if c.is_code and self._lost(p)
        ]:
            self._notes.append(f"Missing, and restored from the source: {', '.join(missing)}.")
        if len(align.anchors()) < len(align.recognised):
            self._notes.append("Some cells had been moved, and ran in the source's order.")
        if any(c.grade_id for c in self._ours) and not any(c.grade_id for c in self._theirs):
            self._notes.append("The notebook has no nbgrader metadata, and was matched without it.")
        if any(cell.own and cell.is_code for cell in cells):
            cells = self._with_helpers_in_time(cells)
        return Repaired(cells, self._notes, self._flags, self._likeness())

    def _lost(self, position: int) -> bool:
        return not self._align.found[position] and position not in self._align.borrowed

    def _answer(self, blank: Placed, ours: Cell, theirs: list[Theirs]) -> list[Placed]:
        position, name = blank.position, ours.grade_id
        if position in self._align.borrowed:
            return [Placed(position, "code", self._borrowed(position))]
        written = _distinct([cell for cell in theirs if not untouched(ours, cell)])
        if ours.is_code and any(cell.is_code for cell in written):
            written = [cell for cell in written if cell.is_code]  # the rest were switched off
        if any(cell.cell_type != ours.cell_type for cell in written):
            self._notes.append(f"{name} had been changed to another type of cell.")
        if not written:
            return [self._unanswered(blank, ours)]
        if not ours.is_code:
            attached = {name: file for cell in written for name, file in cell.attachments.items()}
            text = "\n\n".join(cell.source for cell in written)
            return [Placed(position, ours.cell_type, text, attachments=attached)]
        if len(written) > 1:
            wanted = wanted_names(self._align.notebook, position)
            redone = [names_in(c.code).defines - names_in(c.code).needs for c in written]
            if any(sum(wanted_name in names for names in redone) > 1 for wanted_name in wanted):
                self._flags.append(
                    f"{name} has {len(written)} different versions; the last counts."
                )
        return [Placed(position, "code", cell.code, own=n > 0) for n, cell in enumerate(written)]

    def _borrowed(self, position: int) -> str:
        index = self._align.borrowed[position]
        host, text = self._align.owner[index], self._theirs[index].code
        if self._ours[host].role in (Role.LOCKED, Role.TEST):
            given = statements(self._ours[host].released)
            return "\n".join(line for line in statements(text) if line not in given)
        return "# Answered in an earlier cell." if host < position else text

    def _unanswered(self, blank: Placed, ours: Cell) -> Placed:
        """Do not score a written answer 0 while the student's text may be it."""
        if ours.role is not Role.WRITTEN:
            return blank
        above = blank.position - 1
        for index in (
            self._align.found[above] if above >= 0 and not self._ours[above].is_code else ()
        ):
            ending = self._ours[above].released.strip()[-_PROMPT_ENDING:]
            _, found, added = self._theirs[index].source.rpartition(ending or "\0")
            if found and added.strip(" \n*_") and not self._ours[above].is_answer:
                self._notes.append(f"{ours.grade_id} was typed into the question above it.")
                return Placed(blank.position, ours.cell_type, added.strip())
        lost, asked_at = self._lost(blank.position), min(self._align.found[blank.position] or [0])
        stray = (self._theirs[i] for i in self._align.spare() if i > asked_at or lost)
        if any(
            cell.cell_type == ours.cell_type
            and (lost or (not cell.is_code and len(cell.source.split()) >= _WORDS_OF_AN_ANSWER))
            and not self._align.is_copied_prose(cell)
            for cell in stray
        ):
            self._flags.append(f"{ours.grade_id} is empty: look for it among the student's cells.")
            return replace(blank, blank=False)
        return blank

    def _locked(self, restored: Placed, ours: Cell, theirs: list[Theirs]) -> list[Placed]:
        edited = [cell for cell in theirs if not untouched(ours, cell)] if ours.is_code else []
        if not edited or squeezed("".join(f"{c.source}\n" for c in theirs)) == squeezed(
            ours.released
        ):
            return [restored]
        self._notes.append(f"{ours.grade_id} was edited or is out of date, and was restored.")
        added = [line for cell in edited for line in self._additions(ours, cell)][:_MOST_HELPERS]
        own = [Placed(restored.position, "code", line, own=True) for line in added]
        if ours.role is Role.TEST:
            return [*(replace(cell, position=cell.position - 1) for cell in own), restored]
        return [restored, *own]

    def _additions(self, ours: Cell, edited: Theirs) -> list[str]:
        """New imports and helpers that a student put into a locked cell, which answers may use."""
        taken = BUILTIN.union(
            *(
                names_in(cell.source).binds
                for cell in self._ours
                if cell.is_code and not cell.is_answer
            )
        )
        asked = set[str]().union(*(names_in(c.source).defines for c in self._ours if c.is_answer))
        kept = []
        for statement in (parse(edited.source) or ast.Module([], [])).body:
            binds = names_of([statement]).binds
            setting = isinstance(statement, ast.Assign) and ours.role is Role.LOCKED
            is_import = isinstance(statement, IMPORTS) and not binds & names_in(ours.graded).binds
            is_new = not binds & (taken | asked) and (setting or isinstance(statement, DEFINITIONS))
            if binds and (is_import or is_new):
                kept.append(ast.unparse(statement))
        return kept

    def _own_cells(self) -> dict[int, list[Placed]]:
        """The student's own cells, by the position of the source cell that each is to follow."""
        align, extras = self._align, defaultdict[int, list[Placed]](list)
        anchors, spare = dict(align.anchors()), set(align.spare())
        copies = {squeezed(c.released) for c in self._ours if c.is_answer or c.role is Role.TEST}
        unmoved = beside = -1
        for index, cell in enumerate(self._theirs):
            if index in align.owner:
                beside = align.owner[index]
                unmoved = beside if index in anchors else unmoved
            if index not in spare or squeezed(cell.source) in copies or align.is_copied_prose(cell):
                continue
            if cell.was_test and cell.cell_type == "code":
                self._notes.append(f"The test {cell.grade_id} is no longer in the source.")
                continue
            after = beside if beside != unmoved and self._goes_with(cell, beside) else unmoved
            while after + 1 < len(self._ours) and self._restored_set_up(after + 1):
                after += 1
            extras[after].append(_placed(after, cell, own=True))
        return extras

    def _goes_with(self, cell: Theirs, position: int) -> bool:
        """Whether a cell carries on from the moved answer above it."""
        above = (names_in(self._theirs[index].code) for index in self._align.found[position])
        names = names_in(cell.source)
        return self._ours[position].is_answer and any(a.defines & names.needs for a in above)

    def _restored_set_up(self, position: int) -> bool:
        return self._lost(position) and self._ours[position].role in (Role.PLAIN, Role.LOCKED)

    def _with_helpers_in_time(self, cells: list[Placed]) -> list[Placed]:
        """Also run a student's own statement earlier, if an answer or test needs it."""
        done: list[Placed] = []
        known = set(BUILTIN)
        own = [(index, c.source) for index, c in enumerate(cells) if c.own and c.is_code]

        def bring(needs: set[str], after: int, position: int) -> None:
            for index, source in own[:_MOST_HELPERS]:
                helpful = index > after and (needs - known) & names_in(source).binds
                for line in statements(source)[:_MOST_HELPERS] if helpful else ():
                    if wanted := (needs - known) & names_in(line).binds:
                        known.update(names_in(line).binds)
                        bring(names_in(line).needs, after, position)
                        done.append(Placed(position, "code", line, own=True))
                        self._notes.append(
                            f"{min(wanted)} is defined too late, and was run earlier."
                        )

        for index, cell in enumerate(cells):
            if cell.is_code and BINDS_UNSEEN.search(cell.source):
                return done + cells[index:]  # from here on, any name may be defined already
            if cell.is_code:
                names = names_in(cell.source)
                if not cell.own and self._ours[cell.position].role in (Role.ANSWER, Role.TEST):
                    coming = itertools.takewhile(lambda c: not self._is_test(c), cells[index:])
                    soon = names.binds.union(
                        *(names_in(c.source).binds for c in coming if c.is_code)
                    )
                    bring(names.needs - soon, index, cell.position - 1)
                known |= names.binds
            done.append(cell)
        return done

    def _is_test(self, cell: Placed) -> bool:
        return not cell.own and self._ours[cell.position].role is Role.TEST

    def _likeness(self) -> float:
        align = self._align
        ids = {cell.grade_id for cell in self._ours}
        against = sum(bool(cell.grade_id) and cell.grade_id not in ids for cell in self._theirs)
        agreeing = 0
        for position in align.recognised:
            ours, theirs = self._ours[position], self._theirs[align.found[position][0]]
            if theirs.source == ours.released or similar(theirs.source, ours.released, _RELATED):
                agreeing += 1
            elif not ours.is_answer:
                against += 1
            elif agreeing > _PLAINLY_OURS:
                agreeing += 1
            elif ours.is_code and names_in(theirs.code).defines & wanted_names(
                align.notebook, position
            ):
                agreeing += 2
        agreeing += 2 * len(align.borrowed)
        share = len(align.recognised) / max(1, len(self._ours))
        has_work = any(self._ours[p].is_answer or self._ours[p].is_marked for p in align.recognised)
        if (against > 1 and against > 3 * agreeing) or (not has_work and share < 0.5):
            return 0.0
        return (agreeing + share) / max(1, len(self._ours))


def _placed(position: int, cell: Theirs, *, own: bool) -> Placed:
    return Placed(position, cell.cell_type, cell.source, own, attachments=cell.attachments)


def _distinct(cells: list[Theirs]) -> list[Theirs]:
    return list({cell.source.strip(): cell for cell in cells}.values())
