"""Test an assignment's tests: with its solution, a blank, its known answers and mutants."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gradekit.authoring.building.draft import draft_release, own_engine, try_solution
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.verifying.answers import Answers, Known, read_answers, solutions
from gradekit.authoring.verifying.memory import Memory
from gradekit.authoring.verifying.mutants import Mutant, mutants_of
from gradekit.authoring.verifying.trials import Trials, lost
from gradekit.engine.job import Engine
from gradekit.grading.batch import cores
from gradekit.grading.plan import Plan
from gradekit.grading.prepare.shortcuts import WORTH_IT_FROM, add_shortcuts
from gradekit.model.assignment import Assignment, CellKey, Role
from gradekit.model.progress import Progress
from gradekit.model.result import CellResult, Outcome
from gradekit.store.course import Course

PER_CENT_CAUGHT = 95
TRIAL_STUDENTS = [f"trial-{number}" for number in range(1, 6)]


@dataclass
class Verdict:
    assignment: Assignment
    answers: Answers
    failures: list[str] = field(default_factory=list)
    tried_answers: bool = False  # not if the solution itself fails
    mutants: int | None = None  # how many, if they were tried
    survivors: list[str] = field(default_factory=list)  # that are listed as equivalent
    missed: int = 0  # all the mutants that keep full marks
    warnings: list[str] = field(default_factory=list)
    unchanged: bool = False  # since it was last verified, so nothing was tried


def verify(
    course: Course,
    name: str,
    *,
    mutants: bool = True,
    force: bool = False,
    progress: Progress = lambda *_: None,
) -> Verdict:
    """It starts with all that `build` examines, so what is verified can be built."""
    draft, markers = draft_release(course, name), Markers(course)
    assignment = draft.assignment
    answers = read_answers(course, assignment)
    verdict = Verdict(assignment, answers, draft.problems, warnings=draft.warnings)
    memory = Memory(course, assignment, answers.path)
    if not (force or verdict.failures) and memory.has_passed(mutants=mutants):
        verdict.unchanged = True
        return verdict
    memory.forget()
    if not any(cell.role is Role.TEST for _, cell in assignment.marked_cells()):
        verdict.failures.append("It has no test cells, so there is nothing to verify. Add one.")
    changed = list(_mutants(markers, assignment)) if mutants else None
    total = 3 + len(answers.right) + len(answers.wrong) + len(changed or ())
    progress(0, total)
    with own_engine(assignment) as engine:
        plan = try_solution(course, engine, draft)
        if plan is None:
            verdict.failures.append("The solution cannot be run here. Install its kernel.")
        elif not verdict.failures:
            _try_answers(
                verdict, engine, plan, markers, changed, lambda left: progress(total - left, total)
            )
    if not verdict.failures:
        memory.remember(mutants=mutants)
    return verdict


def _try_answers(
    verdict: Verdict,
    engine: Engine,
    plan: Plan,
    markers: Markers,
    mutants: list[tuple[CellKey, Mutant]] | None,
    report_left: Callable[[int], None],
) -> None:
    if len(verdict.answers.right) + len(verdict.answers.wrong) >= WORTH_IT_FROM:
        add_shortcuts(engine, plan)
    trials = Trials(engine, plan, solutions(markers, plan.assignment))
    pool = ThreadPoolExecutor(cores())
    try:
        verdict.failures += _solution_twice(trials, pool)
        if plan.draws_variants and not verdict.failures:
            verdict.failures += filter(None, pool.map(partial(_variant, trials), TRIAL_STUDENTS))
        if verdict.failures:
            return
        complaints = [
            pool.submit(_blank, trials, plan.assignment),
            *(pool.submit(_right, trials, known) for known in verdict.answers.right),
            *(pool.submit(_wrong, trials, known) for known in verdict.answers.wrong),
        ]
        survival = {pool.submit(_survives, trials, *mutant): mutant for mutant in mutants or ()}
        waiting: list[Future[Any]] = [*complaints, *survival]
        for done, future in enumerate(as_completed(waiting), 1):
            future.result()
            report_left(len(waiting) - done)
    finally:
        pool.shutdown(cancel_futures=True)
    verdict.failures += filter(None, (future.result() for future in complaints))
    verdict.tried_answers = True
    if mutants is not None:
        verdict.mutants = len(mutants)
        _judge_survivors(
            verdict, [mutant for future, mutant in survival.items() if future.result()]
        )


def _solution_twice(trials: Trials, pool: ThreadPoolExecutor) -> list[str]:
    again = pool.submit(trials.reseeded)
    if failed := lost(trials.graded({})):
        return [f"The solution, handed in, loses marks on {_account(failed)}"]
    return [
        f"The solution passes {result.grade_id} once, but not with other random numbers. Seed "
        "the test's inputs, or widen its tolerance."
        for result in lost(again.result())
    ]


def _variant(trials: Trials, student: str) -> str:
    if failed := lost(trials.graded({}, student)):
        return f"With the numbers of {student!r}, the solution loses marks on {_account(failed)}"
    return ""


def _blank(trials: Trials, assignment: Assignment) -> str:
    stubs = {
        (notebook.name, cell.grade_id): cell.released
        for notebook in assignment.notebooks
        for cell in notebook.cells
        if cell.is_answer
    }
    earned = ", ".join(result.grade_id for result in trials.graded(stubs) if result.score)
    return earned and f"The blank release earns marks on {earned}. Make those tests use the answer."


def _right(trials: Trials, known: Known) -> str:
    if trials.surely_passes(known.key, known.code):
        return ""
    results = trials.graded({known.key: known.code})
    # Follow-through would hide a later test that such an answer breaks.
    failed = [result for result in results if result.outcome is not Outcome.PASSED]
    return f"{_named('right', known)} loses marks on {_account(failed)}" if failed else ""


def _wrong(trials: Trials, known: Known) -> str:
    def has_hint(failed: list[CellResult]) -> bool:
        told = (_bare(f"{result.hint} {result.message}").lower() for result in failed)
        return any(_bare(known.hint).lower() in text for text in told)

    if known.hint and has_hint(lost(trials.focused(known.key, known.code))):
        return ""
    own = {(known.key[0], cell.grade_id) for cell in trials.question(known.key).marked}
    failed = [r for r in lost(trials.graded({known.key: known.code})) if r.key in own]
    if not failed:
        return f"{_named('wrong', known)} keeps full marks on its question. Add a test for it."
    if not has_hint(failed):
        return f"{_named('wrong', known)} should get {known.hint!r}, but gets {_account(failed)}"
    return ""


def _mutants(markers: Markers, assignment: Assignment) -> Iterator[tuple[CellKey, Mutant]]:
    for notebook in assignment.notebooks:
        for cell in notebook.cells:
            if cell.role is Role.ANSWER and cell.is_code and not notebook.kernel:
                key = notebook.name, cell.grade_id
                yield from ((key, mutant) for mutant in mutants_of(markers, cell.source))


def _survives(trials: Trials, key: CellKey, mutant: Mutant) -> bool:
    caught = lost(trials.focused(key, mutant.code)) or lost(trials.graded({key: mutant.code}))
    return not caught


def _judge_survivors(verdict: Verdict, survivors: Sequence[tuple[CellKey, Mutant]]) -> None:
    path, total = os.path.relpath(verdict.answers.path), verdict.mutants or 0
    listed = {(known.key, _bare(known.line)): known for known in verdict.answers.equivalent}
    for key, mutant in survivors:
        described = f"{key[1]}, line {mutant.number}: {mutant.line}"
        if (key, _bare(mutant.line)) in listed:
            verdict.survivors.append(described)
        else:
            verdict.failures.append(f"A mutant keeps full marks. {described}")
    if len(verdict.survivors) < len(survivors):
        verdict.failures.append(
            f"Add a test for each such mutant, or list it as [[equivalent]] in {path}."
        )
    alive = {(key, _bare(mutant.line)) for key, mutant in survivors}
    verdict.failures += [
        f"{path}: no surviving mutant of {known.key[1]} reads {known.line!r}. Delete that entry."
        for place, known in listed.items()
        if place not in alive
    ]
    verdict.missed = len(survivors)
    # One is always allowed, or a short assignment could not have any equivalent mutant.
    if verdict.missed > 1 and 100 * (total - verdict.missed) < PER_CENT_CAUGHT * total:
        verdict.failures.append(
            f"Under {PER_CENT_CAUGHT}% of the mutants are caught. Add tests, or take arbitrary "
            "constants out of the solution."
        )


def _bare(text: str) -> str:
    """Spacing and the style of quotes do not matter."""
    return "".join(text.split()).replace('"', "'")


def _named(kind: str, known: Known) -> str:
    return f"The {kind} answer {known.name!r} ({known.key[1]})"


def _account(failed: list[CellResult]) -> str:
    told = (f"{r.grade_id}: {r.goal} {r.message} {r.hint}".split() for r in failed[:3])
    return " | ".join(" ".join(words) for words in told)
