"""The confined runs behind an explanation: the solution's table, a comparison, and the edits."""

import ast
import functools
import json
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import parse
from gradekit.engine.job import Limits
from gradekit.grading.explain.shipped import values
from gradekit.grading.judge.examination import examine
from gradekit.grading.judge.scoring import printed
from gradekit.grading.judge.verdicts import judged
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.prepare.draft import bytecode
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files, Question, Role

# Counts of steps end a search long before this, unless one call of a library never returns.
_CPU_SECONDS, _WALL_SECONDS = 30.0, 240.0
_SHIPPED = "gradekit.grading.explain.shipped"
_BESIDE_THE_STUDENT = ("values", "counting", "drawings", "trying", "sifting", "searching")
_IN_THE_JUDGE = (*_BESIDE_THE_STUDENT, "patterns", "comparing")
_BESIDE_THE_SOLUTION = (*_BESIDE_THE_STUDENT, "varying", "leeway", "tabulating")
_LENIENT = ("check", "close", "array", "list(", "tuple(", "sorted(")  # about lists and tuples
Table = list[dict[str, Any]]  # the fields of each `values.Row`


@functools.cache
def _shipped(names: tuple[str, ...]) -> Files:
    """The modules, with their bytecode."""
    sources = {name: (resources.files(_SHIPPED) / f"{name}.py").read_bytes() for name in names}
    files = {
        f"gradekit_{name}.py": source.replace(f"{_SHIPPED}.".encode(), b"gradekit_")
        for name, source in sources.items()
    }
    return files | bytecode(files)


@dataclass(frozen=True)
class Experiments:
    """On one question, with the cells of one version of the notebook."""

    workspace: Workspace
    question: Question
    cells: Sequence[Placed]

    @functools.cached_property
    def run(self) -> NotebookRun:
        return NotebookRun(self.workspace.plan, self.workspace.limits, self.cells)

    @functools.cached_property
    def answers(self) -> list[int]:
        return self.run.cells_of(self.question, Role.ANSWER)

    @functools.cached_property
    def tests(self) -> list[int]:
        return self.run.cells_of(self.question, Role.TEST)

    @functools.cached_property
    def needed(self) -> set[int]:
        """With what the solution rests on, as the slip may be that the answer does not use it."""
        theirs, work = self.workspace.sources(self.cells), [*self.answers, *self.tests]
        ours = list(theirs)
        for index in self.answers:
            ours[index] = self.workspace.plan.notebook.cells[self.cells[index].position].source
        return supporting(theirs, work) | supporting(ours, work)

    @functools.cached_property
    def _outside(self) -> list[int]:
        plans = self.workspace.plan.tests
        return [i for i in self.tests if not plans[self.cells[i].position].inside_because]

    def passes(self) -> bool:
        """Judged just as grading would."""
        run = judged(self.workspace, self.cells, self.needed)
        return all(map(run.passed, self.tests))

    @property
    def _strict_types(self) -> bool:
        return not any(word in cell.graded for cell in self.question.marked for word in _LENIENT)

    def compare(self, table: Table, *, timed_out: bool = False) -> tuple[dict[str, Any], Outcomes]:
        """What differs from the table, and how each cell ended. No hidden test takes part."""
        plan = self.workspace.plan
        cells = [replace(cell, source=plan.visible_source(cell)) for cell in self.cells]
        tests = [_as_python(cells[index].source) for index in self._outside]
        task = [row for row in table if row["may_show"]], tests, self._strict_types, timed_out
        program = "import gradekit_comparing\ngradekit_comparing.study()"
        found, outcomes = self._in_the_judge(cells, program, task)
        return found or {}, outcomes

    def search(
        self, work: dict[int, bytes], changes: list[Any], pairs: list[Any], table: Table
    ) -> tuple[list[tuple[list[int], float, list[str]]], int | None]:
        """Each `sifting.Candidate` that passes, and a `Change` that mends a part of the result.

        `work` holds the code of some cells. The trials share one process, so one that passes must
        be confirmed.
        """
        cells = [replace(c, source="") if i in work else c for i, c in enumerate(self.cells)]
        task = self.trial_tests, changes, pairs, list(work.values()), table, self._strict_types
        program = "import gradekit_searching\ngradekit_searching.search()"
        passing, first_step = self._in_the_judge(cells, program, task)[0] or ([], None)
        return passing, first_step

    @property
    def trial_tests(self) -> list[tuple[str, str, float]]:
        return [self._as_trial(self.cells[index]) for index in self._outside]

    def _as_trial(self, test: Placed) -> tuple[str, str, float]:
        plan, body = self.workspace.plan, (parse(test.source) or ast.Module([], [])).body
        scores = plan.tests[test.position].gives_score and body and isinstance(body[-1], ast.Expr)
        score = ast.unparse(body.pop()) if scores else ""
        return ast.unparse(ast.Module(body, [])), score, plan.notebook.cells[test.position].points

    def _in_the_judge(self, cells: list[Placed], program: str, task: Any) -> tuple[Any, Outcomes]:
        """Run a program of ours in place of the question's last test. It prints JSON."""
        if not self._outside:
            return None, {}
        plan, last = self.workspace.plan, self._outside[-1]
        tests = [plan.tests[cells[index].position] for index in self._outside]
        permitted = [use for test in tests for use in test.permitted]
        pyplot = any(test.shares_pyplot for test in tests)
        merged = replace(tests[-1], permitted=permitted, shares_pyplot=pyplot, uses=[])
        plan = replace(
            plan,
            tests={p: replace(test, hidden_from=None) for p, test in plan.tests.items()}
            | {cells[last].position: merged},
            own_files=plan.own_files | _shipped(_IN_THE_JUDGE) | {values.FILE: pickle.dumps(task)},
            scripts={},
            skips_displays=False,
        )
        workspace = replace(
            self.workspace,
            plan=plan,
            files=self.workspace.files | _shipped(_BESIDE_THE_STUDENT),
            limits=_ample(self.workspace.limits),
        )
        cells[last] = replace(cells[last], source=program)
        outcomes = examine(workspace, cells, self.needed - set(self.tests) | {last})
        lines = printed(outcomes[last]).splitlines()
        finished = outcomes.pop(last).error is None and lines
        return (json.loads(lines[0]) if finished else None), outcomes


def solutions_table(workspace: Workspace, question: Question) -> Table:
    """Small inputs with the solution's results. Only the instructor's code runs for it."""
    plan = workspace.plan
    solution = Experiments(workspace, question, as_written(plan.notebook, solved=True))
    defined = names_in(code := "\n".join(c.source for c in question.answers if c.is_code))
    tested = {name for i in solution.tests for name in plan.tests[i].uses} & defined.defines
    functions, variables = sorted(tested & defined.functions), sorted(tested - defined.functions)
    answers = (cell for cell in plan.notebook.cells if cell.is_answer and cell.is_code)
    secrets = sorted(set[str]().union(*(names_in(cell.source).defines for cell in answers)))
    last_answer = max(solution.answers)
    examples = [p for p in question.span if p > last_answer and plan.runs(solution.cells[p])]
    steps = [
        *(solution.cells[i].source for i in sorted(solution.needed) if i <= last_answer),
        "import gradekit_tabulating",
        f"_gradekit_calls = gradekit_tabulating.Recorder({functions!r}, {secrets!r})",
        *(plan.visible_source(solution.cells[position]) for position in examples),
        "_gradekit_calls.hide()",
        *(solution.cells[index].source for index in solution.tests),
        f"_gradekit_calls.write({variables!r}, {solution.trial_tests!r}, {_as_python(code)!r})",
    ]
    leaves: Files = {}
    cells = [Placed(-1, "code", step, own=True) for step in steps]
    files = workspace.files | _shipped(_BESIDE_THE_SOLUTION)
    replace(workspace, files=files, limits=_ample(workspace.limits)).run(cells, leaves=leaves)
    table: Table = pickle.loads(leaves[values.FILE]) if values.FILE in leaves else []
    return table


def _ample(limits: Limits) -> Limits:
    return replace(limits, wall_seconds=_WALL_SECONDS, cpu_seconds=_CPU_SECONDS)


def _as_python(source: str) -> str:
    return ast.unparse(parse(source) or ast.Module([], []))
