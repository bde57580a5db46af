"""Other honest ways to read a submission that has lost marks. If one gives more, staff are told."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from gradekit.analysis.names import names_in, names_of
from gradekit.analysis.syntax import parse, statements
from gradekit.engine.job import Error, StepResult
from gradekit.grading.judge.surroundings import in_brief, obstacle_in
from gradekit.grading.judge.verdicts import judged
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.repair.helpers import with_helpers_in_time
from gradekit.grading.repair.placed import Placed
from gradekit.grading.repair.rebuild import Repaired
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Role
from gradekit.model.result import CellResult, Outcome

_STUB = re.compile(r"(?m)^([ \t]*)raise NotImplementedError(\(.*?\))?[ \t;]*(#.*)?$")
_NO_KEYBOARD = ("EOFError", "StdinNotImplementedError")


@dataclass(frozen=True)
class Reading:
    cells: Sequence[Placed]
    how: str  # completes "It passes ..."
    theirs: Sequence[str] = ()  # given names to take from the student
    counts: bool = True  # or it is only pointed out
    is_doubtful: bool = True  # or it needs no person


def reconsider(
    workspace: Workspace, run: NotebookRun, repaired: Repaired, results: dict[int, CellResult]
) -> tuple[list[str], list[str]]:
    """Update `results`, which holds the tests' results by position. Returns notes and flags."""
    notes, flags = list[str](), list[str]()
    for reading in _readings(run, repaired):
        if all(result.outcome.passed for result in results.values()):
            break
        gains = _gains(judged(workspace, reading.cells, theirs=reading.theirs), results)
        if not gains:
            continue
        names = ", ".join(results[position].grade_id for position in gains)
        verdict = "The marks were given." if reading.counts else "The marks were not given."
        (flags if reading.is_doubtful else notes).append(f"{names} passed {reading.how}. {verdict}")
        for position, score in gains.items() if reading.counts else ():
            old = results[position]
            outcome = Outcome.PASSED if score == old.points else Outcome.FAILED
            told = f"This earns its marks {reading.how}."
            results[position] = CellResult(*old.key, outcome, old.points, score, message=told)
    return notes, flags


def _gains(run: NotebookRun, results: dict[int, CellResult]) -> dict[int, float]:
    """A question takes this reading only if it loses nothing by it."""
    scores = {run.cells[index].position: run.score(index) or 0.0 for index in run.tests}
    gains: dict[int, float] = {}
    for question in run.plan.notebook.questions:
        changes = {p: scores[p] - (results[p].score or 0) for p in question.span if p in scores}
        if all(change >= 0 for change in changes.values()):
            gains |= {position: scores[position] for position in changes if changes[position]}
    return gains


def _readings(run: NotebookRun, repaired: Repaired) -> Iterator[Reading]:
    failed = [index for index in run.tests if not run.passed(index)]
    if not failed:
        return
    if repaired.reads_two_ways:
        yield Reading(repaired.as_handed_in, "when the cells run just as they were handed in")
    yield from _with_later_code(run, failed)
    yield from _past_obstacles(run)
    yield from _past_stray_lines(run)
    if differing := {name for i in failed for name in run.judged[i].observed.differing}:
        yield from _with_students_data(run, sorted(differing))


def _with_later_code(run: NotebookRun, failed: list[int]) -> Iterator[Reading]:
    """At home, a student can run a cell and then go back up to a test."""
    ours, cells = run.plan.notebook.cells, list(run.cells)
    if any(result.error and "NameError" in result.error.names for result in run.judged.values()):
        in_time = with_helpers_in_time(ours, cells, [], of_answers=True)
        if in_time != cells:
            yield Reading(in_time, "when what it needs from a later answer is run first")
    for index in reversed(failed):
        test = run.cells[index]
        below = takewhile(lambda cell: cell.own, run.cells[index + 1 :])
        answers = names_in(test.source).needs.intersection(run.plan.tests[test.position].theirs)
        cells[index:index] = [
            replace(cell, position=test.position - 1)
            for cell in below
            if cell.is_code and (names := names_in(cell.source)).defines & answers - names.needs
        ]
    if len(cells) > len(run.cells):
        yield Reading(cells, "with the answer that was written again below the test", counts=False)


def _past_obstacles(run: NotebookRun) -> Iterator[Reading]:
    """Without a leftover stub, and going on past a statement that our surroundings stopped."""
    cells, stubs, obstacles = list(run.cells), False, []
    for index, cell in enumerate(cells):
        if not cell.is_code or not run.plan.is_students(cell):
            continue
        if _has_work_beside_a_stub(run, cell):
            cell, stubs = replace(cell, source=_STUB.sub(r"\1pass", cell.source)), True
        if obstacle := obstacle_in(run.shown.get(index)) or _wants_typing(run.shown.get(index)):
            obstacles.append(obstacle)
            cell = replace(cell, source=_statement_by_statement(cell.source))
        cells[index] = cell
    if stubs:
        yield Reading(cells, "once the leftover `raise NotImplementedError()` is taken out")
    elif obstacles:
        how = f"when a line that cannot run in the grader is passed over ({obstacles[0]})"
        yield Reading(cells, how, is_doubtful=False)


def _past_stray_lines(run: NotebookRun) -> Iterator[Reading]:
    """No list of obstacles is complete, so a person hears of any line that stops right work."""
    errors = {
        index: result.error
        for index, result in run.shown.items()
        if result.error and not obstacle_in(result) and not _wants_typing(result)
    }
    stray = [index for index in errors if _stopped_other_work(run, index, errors[index])]
    if stray:
        cells = [
            replace(cell, source=_statement_by_statement(cell.source)) if index in stray else cell
            for index, cell in enumerate(run.cells)
        ]
        how = f"when a line that stops with an error is passed over ({in_brief(errors[stray[0]])})"
        yield Reading(cells, how, counts=False)


def _stopped_other_work(run: NotebookRun, index: int, error: Error) -> bool:
    """Whether a later statement of the cell sets something, without what the failed one sets."""
    cell = run.cells[index]
    tree = parse(cell.source) if run.plan.is_students(cell) else None
    if tree is None or not error.frames or "NotImplementedError" in error.names:
        return False
    line = error.frames[0][1]
    lacking = names_of(s for s in tree.body if s.lineno <= line <= (s.end_lineno or 0)).binds
    later = (names_of([statement]) for statement in tree.body if statement.lineno > line)
    return any(names.touches and not names.needs & lacking for names in later)


def _wants_typing(result: StepResult | None) -> str:
    asks = result and result.error and result.error.names[0] in _NO_KEYBOARD
    return "nobody is there to answer input()" if asks else ""


def _has_work_beside_a_stub(run: NotebookRun, cell: Placed) -> bool:
    if cell.blank or not _STUB.search(cell.source):
        return False
    given = "" if cell.own else run.plan.notebook.cells[cell.position].released
    return statements(cell.source) != statements(given)


def _statement_by_statement(source: str) -> str:
    guarded = "try:\n{}\nexcept Exception:\n    pass"
    parts = (textwrap.indent(part, "    ") for part in statements(source))
    return "\n".join(map(guarded.format, parts)) or source


def _with_students_data(run: NotebookRun, names: list[str]) -> Iterator[Reading]:
    """A test uses the instructor's data, and the student's answer may rest on their own version.

    Changing a helper, or what a locked cell set, would be an easy way to pass, so that is left to
    a person.
    """
    code = [cell for cell in run.cells if cell.is_code]
    locked = {n for c in code if run.plan.role(c) is Role.LOCKED for n in names_in(c.source).binds}
    touched = {n for c in code if run.plan.is_students(c) for n in names_in(c.source).touches}
    helpers = {
        n for c in run.plan.notebook.cells if c.is_code for n in names_in(c.source).functions
    }
    how = f"if the test uses the student's {', '.join(names)} in place of the instructor's"
    yield Reading(run.cells, how, names, counts=(locked & touched | helpers).isdisjoint(names))
