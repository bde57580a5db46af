"""Grade the solution with some answers changed: wholly, as `grade` does, or one question fast."""

from collections.abc import Mapping
from dataclasses import replace

from gradekit.analysis.dependencies import supporting
from gradekit.authoring.building.solution import workspaces
from gradekit.authoring.verifying.answers import typed_in
from gradekit.engine.job import Engine
from gradekit.grading.explain.messages import result_of
from gradekit.grading.judge.verdicts import judged
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.plan import Plan
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.model.assignment import CellKey, Question, Role
from gradekit.model.ipynb import write_notebook
from gradekit.model.result import CellResult
from gradekit.store.files import Submission

SLOWER = 20  # times the solution's slowest cell, after which a mutant counts as never ending
AT_LEAST_SECONDS = 1.0
OTHER_SEED = 2


class Trials:
    def __init__(self, engine: Engine, plan: Plan, solution: Mapping[CellKey, str]) -> None:
        self._engine, self._plan, self._solution = engine, plan, solution
        self._workspaces = {w.plan.notebook.name: w for w in workspaces(engine, plan)}
        self._can_focus: dict[CellKey, bool] = {}

    def graded(self, changes: Mapping[CellKey, str], student: str = "") -> list[CellResult]:
        """How each test ends, by the very path that a student's file takes."""
        answers = {**self._solution, **changes}
        files = {
            notebook.filename: write_notebook(typed_in(notebook, answers), notebook.metadata)
            for notebook in self._plan.assignment.notebooks
        }
        cells = grade_submission(self._engine, self._plan, Submission(files), student).result.cells
        marked = self._plan.assignment.marked_cells()
        tests = {key for key, cell in marked if cell.role is Role.TEST}
        return [cell for cell in cells if cell.key in tests]

    def reseeded(self) -> list[CellResult]:
        """The solution with other random numbers. Its times set the limit for the quick runs."""
        results: list[CellResult] = []
        for name, workspace in self._workspaces.items():
            cells = as_written(workspace.plan.notebook, solved=True)
            run = judged(replace(workspace, seed=OTHER_SEED), cells)
            results += (result_of(run, index) for index in run.tests)
            slowest = max((step.seconds for step in run.judged.values()), default=0)
            seconds = min(max(SLOWER * slowest, AT_LEAST_SECONDS), workspace.limits.wall_seconds)
            limits = replace(workspace.limits, wall_seconds=seconds)
            self._workspaces[name] = replace(workspace, limits=limits)
        return results

    def question(self, key: CellKey) -> Question:
        questions = self._workspaces[key[0]].plan.notebook.questions
        return next(q for q in questions if any(cell.grade_id == key[1] for cell in q.answers))

    def focused(self, key: CellKey, code: str) -> list[CellResult]:
        """The tests of the answer's own question, after only the cells that they need.

        Empty if the solution cannot pass them that way, as when a cell acts through a file.
        """
        if key not in self._can_focus:
            self._can_focus[key] = not lost(self._focused(key, self._solution[key]))
        return self._focused(key, code) if self._can_focus[key] else []

    def surely_passes(self, key: CellKey, code: str) -> bool:
        """Whether the judge passes every test below it. No student's page is drawn."""
        if len(self._workspaces) > 1:  # the next notebook would need the files that this leaves
            return False
        workspace, cells = self._workspaces[key[0]], self._cells_with(key, code)
        above = {p for p in workspace.plan.tests if p < self.question(key).span.start}
        wanted = [position for position in range(len(cells)) if position not in above]
        run = judged(workspace, cells, supporting(workspace.sources(cells), wanted))
        return all(map(run.passed, run.tests))

    def _cells_with(self, key: CellKey, code: str) -> list[Placed]:
        notebook = self._workspaces[key[0]].plan.notebook
        return [
            replace(placed, source=code) if cell.grade_id == key[1] else placed
            for placed, cell in zip(as_written(notebook, solved=True), notebook.cells, strict=True)
        ]

    def _focused(self, key: CellKey, code: str) -> list[CellResult]:
        workspace, question = self._workspaces[key[0]], self.question(key)
        notebook, cells = workspace.plan.notebook, self._cells_with(key, code)
        work = [p for p in question.span if notebook.cells[p].role in (Role.ANSWER, Role.TEST)]
        run = judged(workspace, cells, supporting(workspace.sources(cells), work))
        return [result_of(run, index) for index in run.tests if index in question.span]


def lost(results: list[CellResult]) -> list[CellResult]:
    return [result for result in results if (result.score or 0) < result.points]
