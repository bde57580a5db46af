"""Search for small edits to a student's own code that make a question's tests pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gradekit.analysis.edits.repairs import Edit, Repairs, Size
from gradekit.analysis.edits.vocabulary import FROM_OUTSIDE
from gradekit.analysis.names import names_in
from gradekit.grading.explain.experiments import Experiments, Table
from gradekit.grading.repair.placed import Placed

_CONFIRMATIONS = 2
Located = tuple[int, Edit]  # with the index of its cell


@dataclass(frozen=True)
class Repair:
    edits: list[Located]  # one or two, which grading would pass
    other_lines: list[tuple[int, int]]  # where one edit does as well: the cell, and the line


def find_repair(
    on: Experiments, table: Table, classmates: Sequence[Sequence[Placed]]
) -> Repair | None:
    first_test = on.tests[0]
    in_question = (i for i in sorted(on.needed) if on.cells[i].position in on.question.span)
    above = (names_in(cell.source).binds for cell in on.cells[:first_test] if cell.is_code)
    given, right = set[str]().union(*above), _right_code(on, classmates)
    work = {i: Repairs(on.cells[i].source, right, given) for i in in_question if i < first_test}
    passing = _passing(on, work, table)
    for edits, standing in passing[:_CONFIRMATIONS]:
        if _with_edits(on, work, edits).passes():
            rivals = (other[0] for other, its in passing if its == standing and len(other) == 1)
            rivals = (rival for rival in rivals if rival[1].size <= Size.STEP)
            lines = {(index, edit.line) for index, edit in rivals}
            return Repair(edits, sorted(lines - {(index, edit.line) for index, edit in edits}))
    return None


def _passing(
    on: Experiments, work: dict[int, Repairs], table: Table
) -> list[tuple[list[Located], tuple[float, ...]]]:
    """Repairs with their standing, and the best first.

    An edit on one line may only make up for a slip on another. The one that is at the slip puts
    the variables in between right too, so more of them hold values that the solution has.
    """
    plan = on.workspace.plan
    # Above the first answer may lie cells of ours, which name what an earlier solution set.
    cells = {index: on.cells[index] for index in work if index >= on.answers[0]}
    theirs = [i for i, cell in cells.items() if plan.is_students(cell) and not plan.is_given(cell)]
    in_turn = ((n, i, edit) for i in theirs for n, edit in enumerate(work[i].likeliest()))
    is_open = any(row["is_open"] for row in table)
    edits = [(i, edit) for _, i, edit in sorted(in_turn) if not (is_open and _may_only_tune(edit))]
    numbers = {located: number for number, located in enumerate(edits)}
    pairs = [
        (numbers[index, one], numbers[index, other])
        for index in theirs
        for one, other in work[index].likeliest_pairs()
        if not is_open
    ]
    places = {index: place for place, index in enumerate(work)}
    changes = [
        (places[i], *e[:4], int(e.size), e.overrides, work[i].variable_set_by(e)) for i, e in edits
    ]
    texts = {index: repairs.text for index, repairs in work.items()}
    found = []
    for trial, mended, sound in on.search(texts, changes, pairs, table) if edits else ():
        made = sorted((edits[number] for number in trial), key=lambda e: (e[0], e[1].line))
        sizes = [edit.size for _, edit in made]
        # One that leaves some results wrong may only have fitted itself to the tests.
        is_plainly_a_slip = sizes == [Size.SLIP] and (mended or FROM_OUTSIDE in made[0][1].what)
        if mended == 1 or is_plainly_a_slip:
            nearness = sum(work[index].nearness([edit]) for index, edit in made)
            length = sum(work[index].length_of(edit) for index, edit in made)
            found.append(((-mended, len(made), -sound), sum(sizes), length, -nearness, made))
    return [(made, standing) for standing, *_, made in sorted(found)]


def _may_only_tune(edit: Edit) -> bool:
    """Where many results are right, another number, name or method may pass with no slip mended."""
    return edit.size > Size.SLIP or bool(
        re.fullmatch("the (value|name|sign of) `[^`]*`", edit.what)
    )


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
