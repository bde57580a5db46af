"""Definitions of the student's that the rebuilt notebook would lose, or would run too late."""

import ast
import bisect
from collections import defaultdict
from dataclasses import replace

from gradekit.analysis.names import BINDS_UNSEEN, BUILTIN, DEFINITIONS, IMPORTS, names_in, names_of
from gradekit.analysis.syntax import parse
from gradekit.grading.repair.placed import Placed, statements_of
from gradekit.model.assignment import Cell, Role

MOST_HELPERS = 200  # statements kept from one cell, and names run earlier in one notebook


def additions(ours: Cell, edited: Placed, taken: set[str], used: set[str]) -> list[Placed]:
    """New imports and helpers that a student put into a test or locked cell, for answers to use.

    `taken` are the names that the solution has, and `used` those that the student's code needs.
    """
    kept, needed = [], set[str]()
    for statement, cell in reversed(statements_of(edited)[:MOST_HELPERS]):
        names = names_of([statement])
        if isinstance(statement, IMPORTS):
            is_kept = not names.binds & names_in(ours.graded).binds
        elif isinstance(statement, ast.Assign) and ours.role is Role.TEST:  # or it is an old test
            is_kept = any(name in used or name in needed for name in names.binds)
        else:
            is_kept = isinstance(statement, (ast.Assign, *DEFINITIONS))
        if is_kept and names.binds and not names.defines & taken:
            kept.append(cell)
            needed |= names.needs
    return kept[::-1]


def with_helpers_in_time(
    ours: tuple[Cell, ...], cells: list[Placed], notes: list[str], *, of_answers: bool = False
) -> list[Placed]:
    """Also run a statement of an added cell earlier, if a cell above it needs it.

    With `of_answers`, so is one in a later answer that sets what that answer was not asked for.
    """
    return _Hoister(ours, cells, notes, of_answers).run()


class _Hoister:
    def __init__(
        self, ours: tuple[Cell, ...], cells: list[Placed], notes: list[str], of_answers: bool
    ) -> None:
        self._ours, self._cells, self._notes, self._of_answers = ours, cells, notes, of_answers
        self._done: list[Placed] = []
        self._known = set(BUILTIN)
        self._allowance = MOST_HELPERS
        self._tests = [i for i, cell in enumerate(cells) if self._role(cell) is Role.TEST]
        self._binders = defaultdict[str, list[int]](list)
        for index, cell in enumerate(cells):
            for name in names_in(cell.source).binds if cell.is_code else ():
                self._binders[name].append(index)

    def run(self) -> list[Placed]:
        for index, cell in enumerate(self._cells):
            if cell.is_code and BINDS_UNSEEN.search(cell.source):
                return self._done + self._cells[index:]  # any name may be defined from here on
            if cell.is_code:
                names = names_in(cell.source)
                if self._role(cell) in (None, Role.ANSWER, Role.TEST):
                    for name in sorted(names.needs - names.binds - self._known):
                        if self._comes_too_late(name, index):
                            self._bring(name, index)
                self._known |= names.binds
                if cell.blank and self._of_answers:  # anyone may have a variable of that name
                    self._known |= names_in(self._ours[cell.position].source).defines
            self._done.append(cell)
        return self._done

    def _role(self, cell: Placed) -> Role | None:
        return None if cell.own else self._ours[cell.position].role

    def _binders_below(self, name: str, index: int) -> list[int]:
        return self._binders[name][bisect.bisect_right(self._binders[name], index) :]

    def _comes_too_late(self, name: str, index: int) -> bool:
        """A function can wait for a name until a test calls it. Other code needs it at once."""
        below = self._binders_below(name, index)
        if not below:
            return False
        at = bisect.bisect_left(self._tests, index)
        before_the_test = at == len(self._tests) or below[0] < self._tests[at]
        return not before_the_test or name in _needed_at_once(self._cells[index].source)

    def _may_lend(self, cell: Placed, name: str) -> bool:
        if self._of_answers and self._role(cell) is Role.ANSWER:
            return name not in names_in(self._ours[cell.position].source).defines
        return cell.own

    def _bring(self, name: str, index: int) -> None:
        """Run the statements that set `name`, from the first such cell below that has any."""
        below = self._binders_below(name, index)
        helper = next((i for i in below if self._may_lend(self._cells[i], name)), None)
        if helper is None or name in self._known or not self._allowance:
            return
        self._allowance -= 1
        self._known.add(name)
        self._notes.append(f"{name} is defined too late, and was run earlier.")
        needer = self._cells[index]
        position = needer.position if needer.own else needer.position - 1
        for statement, cell in statements_of(self._cells[helper])[:MOST_HELPERS]:
            names = names_of([statement])
            if name in names.touches:
                self._known |= names.binds
                for needed in sorted(names.needs):
                    self._bring(needed, index)
                self._done.append(replace(cell, position=position))


def _needed_at_once(source: str) -> set[str]:
    body = tree.body if (tree := parse(source)) else []
    return names_of(node for node in body if not isinstance(node, DEFINITIONS)).needs
