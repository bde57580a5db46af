"""Work out where a failed answer went wrong, from the solution. It never changes a mark.

An edit is tried against the hidden tests, so only its line and fixed words come from that run.
Values and messages come from a run that has neither a hidden input nor a solution in it.
"""

import ast
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gradekit.analysis.edits.repairs import Edit, Repairs
from gradekit.analysis.names import BUILTIN, names_in
from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.engine.job import Engine
from gradekit.grading.explain.errors import in_plain_words
from gradekit.grading.explain.experiments import Experiments, solutions_table
from gradekit.grading.judge.follow_through import suspects, with_solutions
from gradekit.grading.plan import NotebookPlan, Plan
from gradekit.grading.repair.locate import locate
from gradekit.grading.repair.placed import Placed
from gradekit.grading.submitted_files import students_files, working_files
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import CellKey, Files, Question, Role
from gradekit.model.explanation import Explanation, Kind
from gradekit.model.result import CellResult, Outcome, Result

TRIALS, TRIALS_OF_A_PLOT = 320, 32  # edits tried for one answer
LEVELS = {"off": (), "errors": (Kind.ERROR,), "values": (Kind.ERROR, Kind.EXAMPLE, Kind.VALUES)}
_CONFIRMATIONS = 2
_EXPLAINED = (Outcome.FAILED, Outcome.TIMED_OUT)
_PLOTS = re.compile(r"\b(plt|ax|axes|plotted|GridSearchCV|cross_val\w*)\b")
_HIDDEN_ERROR = re.compile(r"stopped with (\w+).*\nIn your code, line (\d+): (.*)")
Made = TypeVar("Made")
RightAnswers = Mapping[CellKey, Sequence[Sequence[Placed]]]  # classmates' notebooks, by question


@dataclass(frozen=True)
class Finding:
    kind: Kind
    text: str
    index: int | None = None  # of the cell, and the line in it
    line: int | None = None
    group: str = ""


class Explainer:
    """Safe to use from several threads. Equal answers are worked out once."""

    def __init__(
        self, engine: Engine, plan: Plan, level: str, right: RightAnswers | None = None
    ) -> None:
        """With no `right` answers, marks are not yet published, so no asked-for value is hinted."""
        self._engine, self._plan, self._right = engine, plan, right
        self._kinds: Sequence[Kind] = LEVELS.get(level, tuple(Kind))
        self._made: dict[Hashable, Any] = {}
        self._turns: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def explain(self, files: Files, result: Result, student: str) -> dict[CellKey, Explanation]:
        """By failed test."""
        failed = {c.key: c for c in result.cells if c.outcome in _EXPLAINED and self._kinds}
        found = locate(self._plan.assignment, files) if failed else {}
        files = working_files(self._plan, students_files(files, found), found)
        explained: dict[CellKey, Explanation] = {}
        for plan in self._plan.notebooks if failed else ():
            if not (repaired := found[plan.notebook.name].repaired) or plan.notebook.kernel:
                continue
            name, limits = self._plan.assignment.name, self._plan.limits
            workspace = Workspace(self._engine, limits, plan, files, name, student)
            wrong = [q for q in plan.notebook.questions if _lost(plan, q, result.cells)]
            for question in wrong:
                tests = [failed[key] for key in _keys(plan, question) if key in failed]
                on = Experiments(workspace, question, repaired.cells)
                if tests and (explanation := self._of_question(on, wrong, tests[0])):
                    explained |= {test.key: explanation for test in tests}
        return explained

    def _of_question(
        self, on: Experiments, wrong: list[Question], test: CellResult
    ) -> Explanation | None:
        if not (answers := on.run.cells_of(on.question, Role.ANSWER)):
            return None
        earlier = [q for q in suspects(on.workspace, on.run, on.question) if q in wrong]
        if earlier:
            on = Experiments(
                on.workspace, on.question, with_solutions(on.run, earlier, on.question)
            )
            answers = on.run.cells_of(on.question, Role.ANSWER)
        code = [_with_lines(on.cells[index]) for index in sorted(on.needed - set(on.tests))]
        own_modules = [c for n, c in on.workspace.files.items() if n.endswith(".py")]
        key = (test.key, test.message, self._variant(on), *code, *own_modules)
        return self._once(key, lambda: _composed(on, answers, self._findings(on, earlier, test)))

    def _findings(
        self, on: Experiments, earlier: list[Question], test: CellResult
    ) -> list[Finding]:
        if earlier and on.passes():
            titles = " and ".join(question.title for question in earlier)
            said = f"This answer passes once your answer to {titles} is right, so look there."
            return [Finding(Kind.ERROR, said, group="an earlier answer")]
        found = [] if earlier else self._by_comparing(on)
        if not any(finding.kind is Kind.ERROR for finding in found):
            found += _hidden_error(on, test)
        if Kind.LINE in self._kinds:
            found = self._by_editing(on) + found
        return [finding for finding in found if finding.kind in self._kinds]

    def _by_comparing(self, on: Experiments) -> list[Finding]:
        key = (on.workspace.plan.notebook.name, on.question.id, self._variant(on))
        seen, outcomes = on.compare(self._once(key, lambda: self._table(on)))
        found = []
        errors = (outcomes[i].error for i in on.run.cells_of(on.question, Role.ANSWER) if outcomes)
        if broken := next(filter(None, errors), None):
            return _error(on, broken.names[0], broken.message, broken.frames)
        if example := seen.get("example"):
            name, inputs, got, want, error = example
            did = f"gives `{got}`" if not error else "stops with an error"
            did = "does not finish" if error and error[0] == "TooManySteps" else did
            said = f"For `{inputs}`, your `{name}` {did}; it should give `{want}`."
            found.append(Finding(Kind.EXAMPLE, said))
        elif sides := seen.get("sides"):
            said = f"The visible test that fails compares `{sides[0]}` with `{sides[1]}`."
            found.append(Finding(Kind.EXAMPLE, said.replace("…", "")))
        if relation := seen.get("relation"):
            found.append(Finding(Kind.VALUES, relation[0], group=relation[1]))
        error = example[-1] if example else seen.get("error")
        return found + (_error(on, *error) if error else [])

    def _table(self, on: Experiments) -> list[Any]:
        """Without inputs on which right answers disagree, as the question must leave those open."""
        workspace = replace(on.workspace, files=self._plan.files)
        table = solutions_table(workspace, on.question, variables=self._right is not None)
        for cells in self._classmates(on) if table and not self._plan.draws_variants else ():
            seen, _ = Experiments(workspace, on.question, cells).compare(table)
            if len(disputed := seen.get("disagrees", ())) < len(table):
                table = [row for number, row in enumerate(table) if number not in disputed]
        return table

    def _by_editing(self, on: Experiments) -> list[Finding]:
        plan, first_test = on.workspace.plan, on.tests[0]
        in_question = (i for i in sorted(on.needed) if on.cells[i].position in on.question.span)
        work = [index for index in in_question if index < first_test]
        above = (names_in(cell.source).binds for cell in on.cells[:first_test] if cell.is_code)
        given, right = set[str]().union(*above), self._right_code(on)
        repairs = {index: Repairs(on.cells[index].source, right, given) for index in work}
        theirs = [
            i for i in work if plan.is_students(on.cells[i]) and not plan.is_given(on.cells[i])
        ]
        slow = any(_PLOTS.search(cell.source) for cell in on.question.cells if cell.is_code)
        most = (TRIALS_OF_A_PLOT if slow else TRIALS) // max(1, len(theirs))
        tries = [(index, edits) for index in theirs for edits in repairs[index].likeliest(most)]
        for _ in range(_CONFIRMATIONS):
            trials = [[repairs[i].code(e if i == at else ()) for i in work] for at, e in tries]
            if not tries or (number := on.first_that_passes(work, trials)) is None:
                break
            index, edits = tries[number]
            edited = list(on.cells)
            edited[index] = replace(edited[index], source=repairs[index].code(edits))
            if Experiments(on.workspace, on.question, edited).passes():
                return _lines(on, index, edits)
            tries = tries[number + 1 :]
        return []

    def _right_code(self, on: Experiments) -> list[str]:
        theirs = (
            [c.source for c in cells if c.is_code and c.position in on.question.span]
            for cells in self._classmates(on)
        )
        ours = [cell.source for cell in on.question.answers if cell.is_code]
        tests = {cell.graded for cell in on.question.marked}
        return ["\n".join(s for s in sources if s not in tests) for sources in (ours, *theirs)]

    def _classmates(self, on: Experiments) -> Sequence[Sequence[Placed]]:
        return (self._right or {}).get((on.workspace.plan.notebook.name, on.question.id), ())

    def _variant(self, on: Experiments) -> str:
        return on.workspace.student if self._plan.draws_variants else ""

    def _once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        with self._turns[key]:
            if key not in self._made:
                self._made[key] = make()
            made: Made = self._made[key]
            return made


def _keys(plan: NotebookPlan, question: Question) -> list[CellKey]:
    return [(plan.notebook.name, c.grade_id) for c in question.marked if c.role is Role.TEST]


def _lost(plan: NotebookPlan, question: Question, results: list[CellResult]) -> bool:
    keys = _keys(plan, question)
    return any(result.key in keys and not result.outcome.passed for result in results)


def _with_lines(cell: Placed) -> Hashable:
    """The same for two cells that differ only in comments and spacing within lines."""
    if (tree := parse(cell.source)) is None:
        return cell.source
    lines = [getattr(node, "lineno", 0) for node in ast.walk(tree)]
    return ast.dump(tree), *lines, _blank_lines_above(cell), cell.lines


def _blank_lines_above(cell: Placed) -> int:
    return cell.source.count("\n") - without_leading_blanks(cell.source).count("\n")


def _place(on: Experiments, index: int, line: int) -> str:
    number = on.cells[index].line_as_written(line)
    answers = on.run.cells_of(on.question, Role.ANSWER)
    if index in answers:
        return f"Line {number}" + (
            f" of answer cell {answers.index(index) + 1}" * (len(answers) > 1)
        )
    return f"Line {number} of another cell of yours"


def _lines(on: Experiments, index: int, edits: Sequence[Edit]) -> list[Finding]:
    said = [f"{_place(on, index, edit.line)}: look at {edit.what}" for edit in edits]
    text = " ".join(part if part.endswith("?") else f"{part}." for part in dict.fromkeys(said))
    proof = "One small change there" if len(edits) == 1 else "Two small changes, together,"
    text += f" {proof} {'makes' if len(edits) == 1 else 'make'} the tests pass."
    return [Finding(Kind.LINE, text, index, edits[0].line)]


def _error(
    on: Experiments, name: str, message: str, frames: Sequence[Sequence[int]]
) -> list[Finding]:
    plan = on.workspace.plan
    code = [plan.visible_source(c) for c in on.cells if c.is_code and not plan.test(c)]
    known = {name for source in code for name in names_in(source).binds} | BUILTIN
    theirs = [on.cells[index].source for index in on.run.cells_of(on.question, Role.ANSWER)]
    known |= set(re.findall(r"\b[A-Za-z_]\w*\b(?=\s*[=,):])", "\n".join(theirs)))
    said = in_plain_words(name, message, known) or f"Python stops with {name}: {message[:200]}"
    places = [(k, n) for k, n in frames if 0 <= k < len(on.cells) and plan.is_students(on.cells[k])]
    if not places or name == "TooManySteps":
        return [Finding(Kind.ERROR, said, group=name.replace("TooManySteps", "an endless loop"))]
    index, line = places[-1]
    line += _blank_lines_above(on.cells[index])
    return [Finding(Kind.ERROR, f"{_place(on, index, line)}: {said}", index, line)]


def _hidden_error(on: Experiments, test: CellResult) -> list[Finding]:
    """Of an error in a hidden test, grading has told its type and its line, and nothing more."""
    told = _HIDDEN_ERROR.search(test.message)
    said = in_plain_words(told[1], "", ()) if told else ""
    for index in on.run.cells_of(on.question, Role.ANSWER) if told and said else ():
        for line, text in enumerate(on.cells[index].source.split("\n"), 1):
            if told and (on.cells[index].line_as_written(line), text.strip()) == (
                int(told[2]),
                told[3],
            ):
                return [Finding(Kind.ERROR, f"{_place(on, index, line)}: {said}", index, line)]
    return []


def _composed(on: Experiments, answers: list[int], found: list[Finding]) -> Explanation | None:
    if not found:
        return None
    placed = next((f for f in found if f.index in answers and f.line), None)
    cell = on.cells[placed.index if placed and placed.index is not None else answers[-1]]
    return Explanation(
        text="\n".join(finding.text for finding in found),
        kind=found[0].kind,
        cell=on.workspace.plan.notebook.cells[cell.position].grade_id,
        line=cell.line_as_written(placed.line) if placed and placed.line else None,
        group=next((finding.group for finding in found if finding.group), ""),
    )
