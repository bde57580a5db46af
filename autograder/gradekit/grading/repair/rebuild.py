"""Rebuild a submission around the instructor's current source, in two readings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from gradekit.analysis.names import names_in
from gradekit.grading.repair.align import Alignment
from gradekit.grading.repair.expected import similar
from gradekit.grading.repair.handed_in import HandedIn
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.grading.repair.source_order import SourceOrder
from gradekit.model.assignment import Notebook
from gradekit.model.ipynb import Json, mapping

_PLAINLY_OURS = 3  # cells alike, after which answers need not be parsed for more evidence
_RELATED = 50  # per cent alike: an edit or an older version, rather than another cell


@dataclass
class Repaired:
    cells: list[Placed]  # in the source's order
    notes: list[str]
    flags: list[str]
    likeness: float  # the share of the source that was recognised; 0 for another notebook
    ran_cleanly: frozenset[str]  # the code that the student's own saved run shows no error for
    _second: Callable[[], list[Placed]] = field(repr=False, compare=False)

    @cached_property
    def as_handed_in(self) -> list[Placed]:
        """In the student's order, so positions may go back. Full marks never need it."""
        return self._second()

    @property
    def reads_two_ways(self) -> bool:
        """Whether the two readings run different code, and so may earn different marks."""
        return _code_of(self.cells) != _code_of(self.as_handed_in)

    def answers(self, notebook: Notebook) -> list[str]:
        given = (c for c in self.cells if not c.own and not c.blank)
        return [c.source for c in given if notebook.cells[c.position].is_answer]


def repair(notebook: Notebook, submitted: Json) -> Repaired:
    alignment = Alignment(notebook, submitted["cells"])
    first = SourceOrder(alignment, as_written(notebook, solved=False))
    return Repaired(
        first.cells(),
        alignment.notes,
        alignment.guesses,
        _likeness(alignment),
        frozenset(cell["source"] for cell in submitted["cells"] if _ran_cleanly(cell)),
        lambda: HandedIn(alignment, first.rebuilt).cells(),
    )


def _ran_cleanly(cell: Json) -> bool:
    outputs = cell.get("outputs")
    if not cell.get("execution_count") or not isinstance(outputs, list):
        return False
    return all(mapping(output).get("output_type") != "error" for output in outputs)


def _code_of(cells: list[Placed]) -> list[tuple[int | None, str]]:
    code = (cell for cell in cells if cell.is_code and cell.source.strip())
    return [(None if cell.own else cell.position, cell.source) for cell in code]


def _likeness(alignment: Alignment) -> float:
    ours, recognised = alignment.ours, alignment.recognised
    agreeing, against = _evidence(alignment)
    share = len(recognised) / max(1, len(ours))
    has_work = any(ours[p].is_answer or ours[p].is_marked for p in recognised)
    if (against > 1 and against > 3 * agreeing) or (not has_work and share < 0.5):
        return 0.0
    return (agreeing + share) / max(1, len(ours))


def _evidence(alignment: Alignment) -> tuple[int, int]:
    """How much speaks for the submission being this notebook, and how much against."""
    ids = {"", *(cell.grade_id for cell in alignment.ours)}
    agreeing, against = 0, sum(cell.grade_id not in ids for cell in alignment.theirs)
    for position in alignment.recognised:
        ours, theirs = alignment.ours[position], alignment.theirs[alignment.found[position][0]]
        plainly = theirs.source == ours.released or (ours.is_answer and agreeing > _PLAINLY_OURS)
        if plainly or similar(theirs.source, ours.released, _RELATED):
            agreeing += 1
        elif not ours.is_answer:
            against += 1
        elif ours.is_code and names_in(theirs.code).defines & alignment.expected.wanted[position]:
            agreeing += 2
    return agreeing + 2 * len(alignment.borrowed), against
