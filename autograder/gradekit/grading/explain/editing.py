"""Search for small edits to a student's own code that make a question's tests pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gradekit.analysis.edits.additions import FACTOR, TERM
from gradekit.analysis.edits.answer import Edit, Size
from gradekit.analysis.edits.changes import TOO_MUCH
from gradekit.analysis.edits.repairs import Repairs
from gradekit.analysis.edits.statements import OTHER_DATA
from gradekit.analysis.edits.vocabulary import FROM_OUTSIDE, NEVER_USED
from gradekit.analysis.names import names_in
from gradekit.grading.explain.experiments import Experiments, Table
from gradekit.grading.repair.placed import Placed

_CONFIRMATIONS, _MOST_RIVALS = 2, 2
Located = tuple[int, Edit]  # with the index of its cell
Place = tuple[int, int]  # the index of a cell, and a line in it
Hints = dict[Place, str]  # each completes "look at ..."


@dataclass(frozen=True)
class Repair:
    edits: list[Located]  # one or two
    passes: bool  # or else it only mends a part of the result
    rivals: Hints = field(default_factory=dict)  # where an edit does as well
    sources: Sequence[Place] = ()  # of values that it adds to or drops, and that may be wrong


class _Passing(NamedTuple):
    edits: list[Located]
    mended: float  # the share of the wrong results that it puts right
    sound: set[str]  # the variables that then hold values of the solution's
    twin: Located | None = None  # the same edit, made on another line

    @property
    def standing(self) -> tuple[float, ...]:
        """The less, the better it is borne out."""
        return -self.mended, len(self.edits), -len(self.sound)

    @property
    def sizes(self) -> list[Size]:
        return [edit.size for _, edit in self.edits]


def find_repair(
    on: Experiments, table: Table, classmates: Sequence[Sequence[Placed]]
) -> Repair | None:
    first_test = on.tests[0]
    in_question = (i for i in sorted(on.needed) if on.cells[i].position in on.question.span)
    above = (names_in(cell.source).binds for cell in on.cells[:first_test] if cell.is_code)
    given, right = set[str]().union(*above), _right_code(on, classmates)
    work = {i: Repairs(on.cells[i].source, right, given) for i in in_question if i < first_test}
    passing, first_step = _passing(on, work, table)
    passing = [form for repair in passing for form in _at_either_line(repair, work)]
    for best in passing[:_CONFIRMATIONS]:
        if _with_edits(on, work, best.edits).passes():
            rivals = _twins(best, work) | _hints(_rivals(best, passing, work), work)
            rivals = {at: rivals[at] for at in sorted(rivals.keys() - _places(best.edits))}
            if len(rivals) > _MOST_RIVALS:
                return None  # there is no telling which is the slip
            sources = sorted(_sources(best, work) - rivals.keys())
            return Repair(_pinpointed(best.edits, work), True, rivals, sources)
    return Repair(_pinpointed([first_step], work), passes=False) if first_step else None


def _pinpointed(edits: list[Located], work: dict[int, Repairs]) -> list[Located]:
    return [(i, edit._replace(what=work[i].pinpointed(edit))) for i, edit in edits]


def _hints(edits: list[Located], work: dict[int, Repairs]) -> Hints:
    """The first on each line. That line may well be right, so no fault is named in it."""
    in_turn = reversed(_pinpointed(edits, work))
    return {(i, edit.line): re.sub(r"`: [^`]*$", "`", edit.what) for i, edit in in_turn}


def _at_either_line(repair: _Passing, work: dict[int, Repairs]) -> list[_Passing]:
    """What is added to a variable could as well be added where it is set, so both are named."""
    index, edit = repair.edits[0]
    if len(repair.edits) > 1 or not (moved := work[index].at_its_source(edit)):
        return [repair]
    earlier = repair._replace(edits=[(index, moved[1])], twin=(index, edit))
    repair = repair._replace(twin=(index, moved[1]))
    # A factor belongs where a formula is put together, but a count is wrong where it is made.
    belongs_earlier = re.search(rb"[-+] 1\W*$", edit.text) or work[index].is_whole(edit)
    return (
        [earlier, repair] if belongs_earlier and moved[0] not in repair.sound else [repair, earlier]
    )


def _twins(best: _Passing, work: dict[int, Repairs]) -> Hints:
    later = {
        (i, line): f"how `{work[i].variable_set_by(edit)}` is used"
        for i, edit in best.edits
        if (line := work[i].line_that_could_add(edit))
    }
    return later | _hints([best.twin] if best.twin else [], work)


def _rivals(best: _Passing, passing: list[_Passing], work: dict[int, Repairs]) -> list[Located]:
    """Any variable can be made right by cutting or pasting, so that clears no other line."""
    is_pasted = max(best.sizes) > Size.STEP
    compared = slice(2 if is_pasted or _cuts(best.edits, work) else None)
    equals = (p for p in passing if p.standing[compared] == best.standing[compared])
    small = (p.edits for p in equals if max(p.sizes) <= max(Size.STEP, *best.sizes))
    if _only_inserts(best.edits, work):  # a missing step often fits at several places
        small = (edits for edits in small if not _only_inserts(edits, work))
    own = _places(best.edits)
    # To pass over what the best one's line works out is to blame that line too.
    others = (edits for edits in small if own.isdisjoint(_dropped(edits, work, set())))
    return [located for edits in others for located in edits]


def _cuts(edits: list[Located], work: dict[int, Repairs]) -> bool:
    return any(work[index].is_cut_by(edit) for index, edit in edits)


def _only_inserts(edits: list[Located], work: dict[int, Repairs]) -> bool:
    return all(work[index].is_added_to_by(edit) for index, edit in edits)


def _sources(best: _Passing, work: dict[int, Repairs]) -> set[Place]:
    """An edit that adds to a value, or drops it, may be making up for a slip in that value."""
    added_to = {
        (index, line)
        for index, edit in best.edits
        if edit.size is Size.STEP
        for line in work[index].lines_that_set(edit.builds_on - best.sound)
    }
    return (added_to | _dropped(best.edits, work, best.sound)) - _places(best.edits)


def _dropped(edits: list[Located], work: dict[int, Repairs], sound: set[str]) -> set[Place]:
    """The lines whose work they throw away, unless it is `sound`."""
    return {(i, n) for i, edit in edits for n in work[i].lines_that_set(edit.overrides - sound)}


def _places(edits: list[Located]) -> set[Place]:
    return set(map(_place, edits))


def _place(located: Located) -> Place:
    return located[0], located[1].line


def _passing(
    on: Experiments, work: dict[int, Repairs], table: Table
) -> tuple[list[_Passing], Located | None]:
    """The repairs with the best first, and an edit that puts a part of the result right.

    An edit on one line may only make up for a slip on another. The one that is at the slip puts
    the variables in between right too, so more of them hold values that the solution has.
    """
    edits, pairs = _to_try(on, work, table)
    if not edits:
        return [], None
    places = {index: place for place, index in enumerate(work)}
    changes = [(places[index], *_as_change(work[index], edit)) for index, edit in edits]
    passing, step = on.search(
        {index: its.text for index, its in work.items()}, changes, pairs, table
    )
    found = [
        _Passing(sorted((edits[n] for n in trial), key=_place), mended, set(sound))
        for trial, mended, sound in passing
    ]
    found = list(filter(_is_credible, found))
    # A piece of the solution has one of the solution's values wherever it is put.
    if any(max(repair.sizes) is Size.SLIP and repair.mended == 1 for repair in found):
        found = [repair for repair in found if max(repair.sizes) <= Size.STEP]
    found.sort(key=lambda repair: (repair.standing, _bulk(repair, work)))
    return found, None if step is None else edits[step]


def _is_credible(repair: _Passing) -> bool:
    """One that leaves some results wrong may only have fitted itself to the tests."""
    uses_other_data = repair.edits[0][1].what.endswith((FROM_OUTSIDE, NEVER_USED, OTHER_DATA))
    is_one_slip = repair.sizes == [Size.SLIP]
    return repair.mended == 1 or (is_one_slip and (repair.mended > 0 or uses_other_data))


def _bulk(repair: _Passing, work: dict[int, Repairs]) -> tuple[float, ...]:
    """Of repairs that are equally borne out, the least says most exactly where the slip is."""
    length = sum(work[index].length_of(edit) for index, edit in repair.edits)
    wraps_a_variable = any(work[index].at_its_source(edit) for index, edit in repair.edits)
    nearness = sum(work[index].nearness([edit]) for index, edit in repair.edits)
    is_one_slip = repair.sizes == [Size.SLIP]
    return sum(repair.sizes), -nearness if is_one_slip else length, not wraps_a_variable, -nearness


def _to_try(
    on: Experiments, work: dict[int, Repairs], table: Table
) -> tuple[list[Located], list[tuple[int, int]]]:
    """The edits in order, and pairs of their numbers."""
    plan = on.workspace.plan
    # Above the first answer may lie cells of ours, which name what an earlier solution set.
    cells = {index: on.cells[index] for index in work if index >= on.answers[0]}
    theirs = [i for i, cell in cells.items() if plan.is_students(cell) and not plan.is_given(cell)]
    in_turn = ((n, i, edit) for i in theirs for n, edit in enumerate(work[i].likeliest()))
    is_open = any(row["is_open"] for row in table)
    edits = [(i, edit) for _, i, edit in sorted(in_turn) if not (is_open and _may_only_tune(edit))]
    if table and not any(_is_a_quantity(row["result"]) for row in table):
        # A list times zero is empty, but no factor was missing.
        edits = [(i, edit) for i, edit in edits if not edit.what.endswith((FACTOR, TERM))]
    numbers = {located: number for number, located in enumerate(edits)}
    return edits, [
        (numbers[index, one], numbers[index, other])
        for index in theirs
        for one, other in work[index].likeliest_pairs()
        if not is_open
    ]


def _is_a_quantity(result: object) -> bool:
    if isinstance(result, (list, tuple)):
        return any(not isinstance(item, int) and _is_a_quantity(item) for item in result)
    return not isinstance(result, (bool, str))


def _as_change(repairs: Repairs, edit: Edit) -> tuple[object, ...]:
    """The fields of a `sifting.Change` that follow its cell."""
    is_nearer = edit.size is Size.SLIP and not edit.builds_on and repairs.brings_nearer(edit)
    variable, is_cut = repairs.variable_set_by(edit), repairs.is_cut_by(edit)
    return *edit[:4], int(edit.size), edit.overrides, variable, is_nearer, is_cut


def _may_only_tune(edit: Edit) -> bool:
    """Where many results are right, another number or one step fewer may pass and mend no slip."""
    is_another_value = re.fullmatch("the (value|name|sign of) `[^`]*`", edit.what)
    return edit.size > Size.SLIP or bool(is_another_value) or edit.what.endswith(TOO_MUCH)


def _with_edits(on: Experiments, work: dict[int, Repairs], edits: list[Located]) -> Experiments:
    cells = list(on.cells)
    for index in {index for index, _ in edits}:
        code = work[index].code([edit for cell, edit in edits if cell == index])
        cells[index] = replace(cells[index], source=code)
    return replace(on, cells=cells)


def _right_code(on: Experiments, classmates: Sequence[Sequence[Placed]]) -> list[str]:
    plan, question = on.workspace.plan, on.question
    found = ["\n".join(cell.source for cell in question.answers if cell.is_code)]
    for cells in classmates:
        answers = (c for c in cells if c.position in question.span and plan.is_students(c))
        found.append("\n".join(cell.source for cell in answers if cell.is_code))
    return found
