"""Grade the solution with some answers changed: wholly, as `grade` does, or one question fast."""

from collections.abc import Mapping
from dataclasses import replace

from gradekit.analysis.names import Names, names_in, needed_by
from gradekit.authoring.building.solution import benches
from gradekit.authoring.verifying.answers import typed_in
from gradekit.engine.job import Engine, Step
from gradekit.grading.explain import Run
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.plan import Bench, Plan, unseen
from gradekit.grading.repair.rebuild import Placed, as_written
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
        self._benches = {bench.plan.notebook.name: bench for bench in benches(engine, plan)}
        self._can_focus: dict[CellKey, bool] = {}

    def graded(self, changes: Mapping[CellKey, str]) -> list[CellResult]:
        """How each test ends, by the very path that a student's file takes."""
        answers = {**self._solution, **changes}
        files = {
            notebook.filename: write_notebook(typed_in(notebook, answers), notebook.metadata)
            for notebook in self._plan.assignment.notebooks
        }
        cells = grade_submission(self._engine, self._plan, Submission(files)).result.cells
        marked = self._plan.assignment.marked_cells()
        tests = {key for key, cell in marked if cell.role is Role.TEST}
        return [cell for cell in cells if cell.key in tests]

    def reseeded(self) -> list[CellResult]:
        """The solution with other random numbers. Its times set the limit for the quick runs."""
        results: list[CellResult] = []
        for name, bench in self._benches.items():
            cells = as_written(bench.plan.notebook, solved=True)
            run = Run(bench.plan, bench.limits, cells, bench.run(cells, unseen, seed=OTHER_SEED))
            results += map(run.result, bench.plan.tests)
            slowest = max((ran.seconds for ran in run.outcomes.values()), default=0)
            seconds = min(max(SLOWER * slowest, AT_LEAST_SECONDS), bench.limits.wall_seconds)
            self._benches[name] = replace(bench, limits=replace(bench.limits, wall_seconds=seconds))
        return results

    def question(self, key: CellKey) -> Question:
        questions = self._benches[key[0]].plan.notebook.questions
        return next(q for q in questions if any(cell.grade_id == key[1] for cell in q.answers))

    def focused(self, key: CellKey, code: str) -> list[CellResult]:
        """The tests of the answer's own question, after only the cells that they need.

        Empty if the solution cannot pass them that way, as when a cell acts through a file.
        """
        if key not in self._can_focus:
            self._can_focus[key] = not lost(self._focused(key, self._solution[key]))
        return self._focused(key, code) if self._can_focus[key] else []

    def _focused(self, key: CellKey, code: str) -> list[CellResult]:
        bench, question = self._benches[key[0]], self.question(key)
        tests = sorted(position for position in bench.plan.tests if position in question.span)
        if not tests:
            return []
        notebook = bench.plan.notebook
        cells = [
            replace(placed, source=code) if cell.grade_id == key[1] else placed
            for placed, cell in zip(as_written(notebook, solved=True), notebook.cells, strict=True)
        ]
        needed = _needed(bench, cells[: tests[-1] + 1], question)

        def only_needed(cell: Placed, step: Step) -> Step | None:
            return unseen(cell, step) if cell.position in needed else None

        run = Run(bench.plan, bench.limits, cells, bench.run(cells, only_needed))
        return [run.result(position) for position in tests]


def lost(results: list[CellResult]) -> list[CellResult]:
    return [result for result in results if (result.score or 0) < result.points]


def _needed(bench: Bench, cells: list[Placed], question: Question) -> set[int]:
    code = {c.position: names_in(bench.plan.step(c, 0).source) for c in cells if c.is_code}
    roles = {position: bench.plan.role(cells[position]) for position in code}
    own = {p for p in code if p in question.span and roles[p] in (Role.ANSWER, Role.TEST)}
    # A call such as plt.show() does not make a cell a source of `plt`.
    modules = set[str]().union(*(names.imports for names in code.values()))
    others = {
        position: Names(names.binds, names.changes - modules, names.needs)
        for position, names in code.items()
        if position not in own and roles[position] is not Role.TEST
    }
    wanted = needed_by(set[str]().union(*(code[p].needs for p in own)), list(others.values()))
    return own | {p for p, names in others.items() if names.touches & (wanted | {"*"})}
