"""Where versions of one notebook are run: an engine, the limits and the files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gradekit.analysis.dependencies import acts_unseen
from gradekit.engine.host.runner import Runner
from gradekit.engine.job import MB, PROBE, Ending, Engine, Job, Limits, Step, StepResult
from gradekit.grading.plan import NotebookPlan
from gradekit.grading.repair.placed import Placed
from gradekit.model.assignment import Files
from gradekit.store.files import read_submission

Outcomes = dict[int, StepResult]  # by index in the cells that were run


def state_of(runner: Runner, names: Collection[str]) -> dict[str, str]:
    """A digest of each variable. Under "" are the settings, and the cells that may change more."""
    names = sorted(filter(None, names))
    printed = runner.run(Step(f"{PROBE}.print_digests({names})", figures=False)).outputs
    digests = "".join(output.get("text", "") for output in printed).split() or [""]
    digests[0] += "".join(filter(acts_unseen, (s for s in runner.sources if PROBE not in s)))
    return dict(zip(["", *names], digests, strict=False))


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    limits: Limits
    plan: NotebookPlan
    files: Files
    assignment: str = ""
    student: str = ""
    seed: int = 0

    def runner(self, files: Files | None = None) -> Runner:
        """A new process, in a new folder that holds these files or else the workspace's."""
        files = (self.files if files is None else files) | self.plan.bytecode
        kernel = self.plan.notebook.kernel
        job = Job(files, self.limits, self.seed, kernel, self.student, self.assignment)
        return Runner(self.engine, job)

    def step(self, cell: Placed, index: int, *, figures: bool = False, whole: bool = False) -> Step:
        """For the student's process. It holds no hidden text unless `whole` is asked for."""
        source = cell.source if whole else self.plan.visible_source(cell)
        is_test = self.plan.test(cell) is not None
        return Step(source, index, is_test, figures=figures, spare=cell.own)

    def run_step(self, runner: Runner, cell: Placed, step: Step, needed: bool = True) -> StepResult:
        """An instructor's cell shows what it did before, if it starts alike or its figure is equal.

        It is then left out, unless it is `needed` for its effects.
        """
        is_known = step.figures and self.plan.is_given(cell)
        shared = self.plan.given_outputs.get(cell.position) if is_known else None
        if shared and shared.rested_on == state_of(runner, shared.rested_on):
            result = runner.run(replace(step, figures=False)) if needed else shared
            return shared if result.ending is Ending.OK else result
        known = list(self.plan.pictures.get(cell.position, ())) if is_known else []

        def picture_of(asked: str) -> str:  # one try at each, so that it cannot be searched for
            digest, picture = known.pop(0) if known else ("", "")
            return picture if asked == digest else ""

        return runner.run(replace(step, talks=bool(known)), picture_of)

    def run(
        self,
        cells: Sequence[Placed],
        only: Collection[int] | None = None,
        *,
        whole: Collection[int] = (),
        figures: Collection[int] = (),
        for_show: Collection[int] = (),
        leaves: Files | None = None,
    ) -> Outcomes:
        """Run cells in one process, as Jupyter would. `leaves` becomes the files left behind.

        `only`, `whole` (with hidden tests), `figures` (drawn) and `for_show` (no other cell needs
        them) each hold indexes of cells.
        """
        with self.runner() as runner:
            outcomes = {
                index: self.run_step(
                    runner,
                    cell,
                    self.step(cell, index, figures=index in figures, whole=index in whole),
                    needed=index not in for_show,
                )
                for index, cell in enumerate(cells)
                if self.plan.runs(cell) and (only is None or index in only)
            }
            self.collect(runner, leaves)
        return outcomes

    def collect(self, runner: Runner, leaves: Files | None) -> None:
        def read(folder: Path) -> None:
            room = self.limits.disk_mb + sum(map(len, self.files.values())) // MB + 1
            left = read_submission(folder, ["__pycache__"], room)
            assert leaves is not None
            leaves.update(self.files if left.error else left.files)

        if leaves is not None:
            runner.collect(read)

    def sources(self, cells: Sequence[Placed]) -> list[str]:
        """The code of each cell, with its hidden tests, for finding what rests on what."""
        return [cell.source if self.plan.runs(cell) else "" for cell in cells]
