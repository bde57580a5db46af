"""Work out where a failed answer went wrong, from the solution. It never changes a mark.

An edit is tried against the hidden tests, so only its line and fixed words come from that run.
Values and messages come from a run that has neither a hidden input nor a solution in it.
"""

import ast
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import repeat
from typing import Any, TypeVar

from gradekit.analysis.syntax import parse
from gradekit.engine.job import Engine, EngineDown
from gradekit.grading.explain import findings
from gradekit.grading.explain.editing import find_repair
from gradekit.grading.explain.experiments import Experiments, Table, solutions_table
from gradekit.grading.explain.findings import Finding
from gradekit.grading.judge.follow_through import suspects, with_solutions
from gradekit.grading.plan import NotebookPlan, Plan
from gradekit.grading.repair.locate import locate
from gradekit.grading.repair.placed import Placed
from gradekit.grading.submitted_files import students_files, working_files
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import CellKey, Files, Question, Role
from gradekit.model.explanation import Explanation, Kind
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.results.explanations import MAY_BE_EXPLAINED

LEVELS = {"off": (), "errors": (Kind.ERROR,), "values": (Kind.ERROR, Kind.EXAMPLE, Kind.VALUES)}
_AT_ONCE = 2  # questions
Made = TypeVar("Made")
RightAnswers = Mapping[CellKey, Sequence[Sequence[Placed]]]  # classmates' notebooks, by question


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
        """By failed test. One that cannot be worked out is left out. It may raise EngineDown."""
        failed = {c.key: c for c in result.cells if c.outcome in MAY_BE_EXPLAINED and self._kinds}
        if not failed:
            return {}
        found = locate(self._plan.assignment, files)
        files = working_files(self._plan, students_files(files, found), found)
        explained: dict[CellKey, Explanation] = {}
        for plan in self._plan.notebooks:
            if not (repaired := found[plan.notebook.name].repaired) or plan.notebook.kernel:
                continue
            name, limits = self._plan.assignment.name, self._plan.limits
            workspace = Workspace(self._engine, limits, plan, files, name, student)
            wrong = [q for q in plan.notebook.questions if _lost(plan, q, result.cells)]
            work = [Experiments(workspace, question, repaired.cells) for question in wrong]
            # A whole class keeps every core busy, but one student who is waiting does not.
            with ThreadPoolExecutor(_AT_ONCE if self._right is None else 1) as pool:
                for told in pool.map(self._of_tests, work, repeat(wrong), repeat(failed)):
                    explained |= told
        return explained

    def _of_tests(
        self, on: Experiments, wrong: list[Question], failed: dict[CellKey, CellResult]
    ) -> dict[CellKey, Explanation]:
        tests = [failed[key] for key in _keys(on.workspace.plan, on.question) if key in failed]
        told = _or_else(None, self._of_question, on, wrong, tests[0]) if tests else None
        return {test.key: told for test in tests if told}

    def _of_question(
        self, on: Experiments, wrong: list[Question], test: CellResult
    ) -> Explanation | None:
        if not on.answers:
            return None
        if earlier := [q for q in suspects(on.workspace, on.run, on.question) if q in wrong]:
            on = replace(on, cells=with_solutions(on.run, earlier, on.question))
        code = [_with_lines(on.cells[index]) for index in sorted(on.needed - set(on.tests))]
        notebooks = (".ipynb", ".html", ".pdf")
        files = [file for file in on.workspace.files.items() if not file[0].endswith(notebooks)]
        key = (test.key, test.message, self._variant(on), *code, hash(tuple(files)))
        return self._once(key, lambda: findings.composed(on, self._findings(on, earlier, test)))

    def _findings(
        self, on: Experiments, earlier: list[Question], test: CellResult
    ) -> list[Finding]:
        """With `earlier` questions the cells hold solutions, so nothing that they give is told."""
        if earlier and on.passes():
            return [findings.earlier_answers(earlier)]
        key = (on.workspace.plan.notebook.name, on.question.id, self._variant(on))
        table: Table = self._once(key, lambda: _or_else(Table(), self._table, on))
        found = [] if earlier else _or_else(list[Finding](), self._by_comparing, on, table, test)
        if not any(finding.kind is Kind.ERROR for finding in found):
            found += findings.of_hidden_error(on, test, after_an_example=bool(found))
        if Kind.LINE in self._kinds:
            right = self._classmates(on)
            if repair := _or_else(None, find_repair, on, table, right):
                found.insert(0, findings.of_repair(on, repair))
        return [finding for finding in found if finding.kind in self._kinds]

    def _by_comparing(self, on: Experiments, table: Table, test: CellResult) -> list[Finding]:
        if self._right is None:
            table = [row for row in table if row["inputs"] is not None]
        timed_out = test.outcome is Outcome.TIMED_OUT
        return findings.of_comparison(on, *on.compare(table, timed_out=timed_out), timed_out)

    def _table(self, on: Experiments) -> Table:
        """Without inputs on which right answers disagree, as the question must leave those open."""
        workspace = replace(on.workspace, files=self._plan.files)
        table = solutions_table(workspace, on.question)
        for cells in self._classmates(on) if table and not self._plan.draws_variants else ():
            shown = [row for row in table if row["may_show"]]
            seen, _ = Experiments(workspace, on.question, cells).compare(shown)
            disputed = {id(shown[number]) for number in seen.get("disagrees", ())}
            if len(disputed) < len(shown) or all(row["inputs"] is None for row in shown):
                table = [row for row in table if id(row) not in disputed]
        return table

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


def _or_else(fallback: Made, step: Callable[..., Made], *arguments: Any) -> Made:
    """Feedback must go out, so a step that fails on some odd answer only tells less."""
    try:
        return step(*arguments)
    except EngineDown:
        raise
    except Exception:
        logging.getLogger(__name__).debug("An explanation was left out.", exc_info=True)
        return fallback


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
    return ast.dump(tree), *lines, findings.blank_lines_above(cell), cell.lines
