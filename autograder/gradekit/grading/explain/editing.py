"""Search for small edits to a student's own code that make a question's tests pass."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gradekit.analysis.edits.repairs import Edit, Repairs, Size
from gradekit.analysis.names import names_in
from gradekit.grading.explain.experiments import Experiments, Table
from gradekit.grading.repair.placed import Placed

# The most edits that are tried for one answer, by the words that show what one trial costs.
_TRIALS = (
    (re.compile(r"\b(plt|ax|axes|GridSearchCV|cross_val\w*)\b"), 64),
    (re.compile(r"\.fit\w*\(|\bminimize\("), 96),
    (re.compile(r"\b(pd|df|data|i?loc)\b"), 400),
    (re.compile(""), 1600),
)
_CONFIRMATIONS = 2


def passing_edits(
    on: Experiments, table: Table, classmates: Sequence[Sequence[Placed]]
) -> tuple[int, Sequence[Edit]] | None:
    """The index of a cell, and one or two edits to it that grading would pass."""
    plan, first_test = on.workspace.plan, on.tests[0]
    in_question = (i for i in sorted(on.needed) if on.cells[i].position in on.question.span)
    work = [index for index in in_question if index < first_test]
    above = (names_in(cell.source).binds for cell in on.cells[:first_test] if cell.is_code)
    given, right = set[str]().union(*above), _right_code(on, classmates)
    repairs = {index: Repairs(on.cells[index].source, right, given) for index in work}
    # Above the first answer may lie cells of ours, which name what an earlier solution set.
    from_the_answer = {index: on.cells[index] for index in work if index >= on.answers[0]}
    theirs = [i for i, c in from_the_answer.items() if plan.is_students(c) and not plan.is_given(c)]
    code = "\n".join(on.cells[index].source for index in work)
    most = next(count for words, count in _TRIALS if words.search(code)) // max(1, len(theirs))
    tries = [(index, edits) for index in theirs for edits in repairs[index].likeliest(most)]
    if not table:  # with only the tests to go by, two edits too often pass by chance
        tries = [(index, edits) for index, edits in tries if len(edits) == 1]
    if not tries:
        return None
    trials = [
        [repairs[index].code(edits if index == edited else ()) for index in work]
        for edited, edits in [(-1, ()), *tries]
    ]
    passing = on.search(work, trials, table)
    # A larger edit that leaves some results wrong may only have fitted itself to the tests.
    trusted = [n for n in passing if passing[n] or [e.size for e in tries[n][1]] == [Size.SLIP]]
    for number in sorted(trusted, key=lambda number: not passing[number])[:_CONFIRMATIONS]:
        index, edits = tries[number]
        cells = list(on.cells)
        cells[index] = replace(cells[index], source=repairs[index].code(edits))
        if replace(on, cells=cells).passes():
            return index, edits
    return None


def _right_code(on: Experiments, classmates: Sequence[Sequence[Placed]]) -> list[str]:
    plan, question = on.workspace.plan, on.question
    found = ["\n".join(cell.source for cell in question.answers if cell.is_code)]
    for cells in classmates:
        answers = (c for c in cells if c.position in question.span and plan.is_students(c))
        found.append("\n".join(cell.source for cell in answers if cell.is_code))
    return found
