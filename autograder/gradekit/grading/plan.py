"""A prepared assignment: all that grading a submission needs, as plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradekit.engine.host.runner import run
from gradekit.engine.job import Engine, Job, Limits, Ran, Step
from gradekit.grading.repair.rebuild import Placed
from gradekit.grading.sealing import Seal
from gradekit.model.assignment import Assignment, Files, Notebook, Role
from gradekit.store.files import read_submission
from gradekit.student.checks import Expectation


@dataclass(frozen=True)
class SealedCheck:
    site: int  # which `check` of the cell; one in a loop runs several times
    hidden: bool
    want: Expectation


@dataclass
class TestPlan:
    seal: Seal
    hidden_from: int | None
    meanings: dict[str, str]  # names that it uses, and what they must refer to
    checks: list[SealedCheck] = field(default_factory=list)
    gives_score: bool = False  # the solution's last value shows that it is a score or a verdict
    own_tricks: list[str] = field(default_factory=list)  # replacements that the test makes itself
    cannot_run: str = ""  # why the solution cannot pass it on this machine

    @property
    def is_sealed(self) -> bool:
        return bool(self.seal.hidden)


@dataclass
class NotebookPlan:
    notebook: Notebook
    tests: dict[int, TestPlan]  # by position
    given: dict[int, Step]  # locked cells that the guards need to know of, by position
    bytecode: Files = field(default_factory=dict)  # of helper modules, so no run compiles them

    def step(self, cell: Placed, key: int) -> Step:
        if cell.own:
            return Step(cell.source, key, spare=True)
        given = self.given.get(cell.position) or Step(cell.source)
        if test := self.tests.get(cell.position):
            return Step(
                test.seal.sent,
                key,
                guarded=True,
                vetted=not test.is_sealed or bool(test.seal.weakness),
                meanings=test.meanings,
                helpers=given.helpers,
                figures=not test.is_sealed,
            )
        return replace(given, source=cell.source, key=key)

    def role(self, cell: Placed) -> Role | None:
        """None for a cell that the student added."""
        return None if cell.own else self.notebook.cells[cell.position].role

    def runs(self, cell: Placed) -> bool:
        """As in Jupyter, the instructor can tag a cell to be skipped. A test always runs."""
        given = self.role(cell) not in (None, Role.TEST)
        tags = self.notebook.cells[cell.position].metadata.get("tags", ()) if given else ()
        return cell.is_code and "skip-execution" not in tags

    def is_students(self, cell: Placed) -> bool:
        return self.role(cell) in (None, Role.PLAIN, Role.ANSWER, Role.WRITTEN)


@dataclass
class Plan:
    assignment: Assignment
    limits: Limits
    follow_through: bool
    modules: list[str]  # to load before forking
    notebooks: list[NotebookPlan] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about the tests, for the instructor

    def faults(self) -> list[str]:
        """Tests that the solution fails, or that would mark students wrongly."""
        return self.warnings + [
            f"{notebook.notebook.filename}, {notebook.notebook.cells[position].grade_id}: "
            f"{test.seal.weakness}."
            for notebook in self.notebooks
            for position, test in sorted(notebook.tests.items())
            if test.seal.fault
        ]

    def weakly_judged(self) -> list[str]:
        """Sentences that name each test whose verdict a student could forge, and say why."""
        cells: dict[str, list[str]] = {}
        for notebook in self.notebooks:
            for position, test in sorted(notebook.tests.items()):
                if test.seal.weakness:
                    grade_id = notebook.notebook.cells[position].grade_id
                    cells.setdefault(test.seal.weakness, []).append(grade_id)
        return [f"Not sealed, because {why}: {', '.join(ids)}" for why, ids in cells.items()]


@dataclass
class Bench:
    """Runs versions of one notebook on the same files."""

    engine: Engine
    limits: Limits
    plan: NotebookPlan
    files: Files

    def run(
        self,
        cells: Sequence[Placed],
        adjust: Callable[[Placed, Step], Step | None] = lambda _, step: step,
        *,
        seed: int = 0,
        leaves: Files | None = None,
    ) -> dict[int, Ran]:
        """Outcomes by index in `cells`. `leaves` becomes the files that the run leaves."""
        code = ((index, cell) for index, cell in enumerate(cells) if self.plan.runs(cell))
        steps = [step for i, cell in code if (step := adjust(cell, self.plan.step(cell, i)))]

        def collect(folder: Path) -> None:
            room = self.limits.disk_mb + sum(map(len, self.files.values())) // 1_000_000 + 1
            left = read_submission(folder, ["__pycache__"], room)
            if leaves is not None and not left.error:
                leaves.clear()
                leaves.update(left.files)

        job = Job(
            steps, self.files | self.plan.bytecode, self.limits, seed, self.plan.notebook.kernel
        )
        outcomes = run(self.engine, job, None if leaves is None else collect)
        return {step.key: ran for step, ran in zip(steps, outcomes, strict=True)}


def unseen(_: Placed, step: Step) -> Step:
    """For a run whose figures nobody will look at."""
    return replace(step, figures=False)
