"""What the source leads us to expect of a submission: its texts, and the names that it asks for.

Each table is worked out when it is first needed. An undamaged notebook needs none of them.
"""

from collections import Counter
from functools import cached_property

from rapidfuzz import fuzz

from gradekit.analysis.names import BUILTIN, names_in
from gradekit.grading.repair.submitted_cell import SubmittedCell
from gradekit.model.assignment import Cell, Role

SIMILAR = 75  # per cent
_COMPARED = 4_000  # characters
_SHORTEST_PIECE = 30  # characters; less may match the instructor's text by chance


def squeezed(text: str) -> str:
    return " ".join(text.split())


def similar(one: str, other: str, at_least: int = SIMILAR) -> float:
    return fuzz.ratio(one[:_COMPARED], other[:_COMPARED], score_cutoff=at_least)


def untouched(cell: Cell, submitted: SubmittedCell) -> bool:
    """As it was released, or emptied."""
    if submitted.source == cell.released:
        return True
    words = submitted.source.split()
    return not words or words == cell.released.split()


class Expected:
    def __init__(self, cells: tuple[Cell, ...]) -> None:
        self._cells = cells

    @cached_property
    def code_answers(self) -> list[int]:
        return [p for p, cell in enumerate(self._cells) if cell.is_answer and cell.is_code]

    @cached_property
    def wanted(self) -> dict[int, set[str]]:
        """What each code answer must define: those of the solution's names that later cells use."""
        wanted, used_later = {}, set[str]()
        for position, cell in reversed(list(enumerate(self._cells))):
            if cell.is_code and cell.is_answer:
                defined = names_in(cell.source).defines
                wanted[position] = (defined & used_later) or defined
            if cell.is_code:
                used_later |= names_in(cell.graded).needs
        return wanted

    @cached_property
    def askers(self) -> Counter[str]:
        """How many answers must define each name."""
        return Counter(name for names in self.wanted.values() for name in names)

    @cached_property
    def taken(self) -> set[str]:
        """Names that have a meaning in the solution."""
        code = [(cell, names_in(cell.source)) for cell in self._cells if cell.is_code]
        return set(BUILTIN).union(*(n.defines if c.is_answer else n.binds for c, n in code))

    @cached_property
    def next_test(self) -> dict[int, int]:
        """The position of the first test at or below each position."""
        found: dict[int, int] = {}
        for position, cell in reversed(list(enumerate(self._cells))):
            if cell.role is Role.TEST or position + 1 in found:
                found[position] = position if cell.role is Role.TEST else found[position + 1]
        return found

    @cached_property
    def texts(self) -> list[str]:
        return [squeezed(cell.released) for cell in self._cells]

    @cached_property
    def stubs_and_tests(self) -> set[str]:
        pairs = zip(self._cells, self.texts, strict=True)
        return {text for cell, text in pairs if cell.is_answer or cell.role is Role.TEST}

    @cached_property
    def _prose(self) -> str:
        pairs = zip(self._cells, self.texts, strict=True)
        return "".join(f"\n{text}\n" for c, text in pairs if not c.is_code and not c.is_answer)

    def is_copied_prose(self, cell: SubmittedCell) -> bool:
        """A copy or a piece of the instructor's text, or Colab's badge."""
        if cell.is_code:
            return False
        text = squeezed(cell.source)
        sought = text if len(text) > _SHORTEST_PIECE else f"\n{text}\n"
        return sought in self._prose or cell.cell_id == "view-in-github"
