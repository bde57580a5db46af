"""Prepare an assignment for grading: seal its tests, and learn from a run of its solution."""

import contextlib
import math
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

from gradekit.engine.guest.rewriting import PROBE
from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.libraries import libraries_of, without_local
from gradekit.engine.job import Ending, Engine, Limits, Ran, Step
from gradekit.grading.judge import last_value, mismatches, score_of
from gradekit.grading.meanings import Meanings, asserts, bytecode
from gradekit.grading.plan import Bench, NotebookPlan, Plan, SealedCheck, TestPlan, unseen
from gradekit.grading.repair.rebuild import Placed, as_written
from gradekit.grading.sealing import first_hidden_line, seal_tests
from gradekit.model.assignment import Assignment, Files, Notebook, Role
from gradekit.model.ipynb import write_notebook
from gradekit.store.course import Course
from gradekit.student import checks

CHECKS_FILE = "checks.py"
_ASK_FOR_IMPORTS = f"{PROBE}.report_imports()"
_CHECKS_SIGNATURE = b'"""gradekit checks:'
_NOT_THE_CODES_FAULT = {
    *("ImportError", "PermissionError", "FileNotFoundError", "URLError", "ConnectionError"),
}


def prepare(
    engine: Engine, course: Course, assignment: Assignment, extras: Collection[str] = ()
) -> Plan:
    """An engine is prepared once, so use a new one for each assignment."""
    limits = Limits(**{f.name: getattr(course.settings, f.name) for f in fields(Limits)})
    code = (c.source for notebook in assignment.notebooks for c in notebook.cells if c.is_code)
    modules = [*libraries_of(code, assignment.files), *extras]
    plan = Plan(assignment, limits, course.settings.follow_through, modules)
    engine.prepare(plan.modules, course.private_paths(), course.readable_paths())
    files = dict(assignment.files)
    for notebook in assignment.notebooks:
        leaves = dict(files) if notebook is not assignment.notebooks[-1] else None
        plan.notebooks.append(_prepare_notebook(engine, plan, notebook, files, leaves))
        files = leaves or files
    return plan


def _prepare_notebook(
    engine: Engine, plan: Plan, notebook: Notebook, files: Files, leaves: Files | None
) -> NotebookPlan:
    solution = as_written(notebook, solved=True)
    ours = plan.assignment.files.get(CHECKS_FILE, b"").startswith(_CHECKS_SIGNATURE)
    drafted = _draft(notebook, ours, ())
    drafted.bytecode = bytecode(plan.assignment.files)
    itself = [
        {"cell_type": c.cell_type, "metadata": c.metadata, "source": c.source}
        for c in notebook.cells
    ]
    files = files | {
        notebook.filename: write_notebook(itself, notebook.metadata)
    }  # tests may read it
    bench = Bench(engine, plan.limits, drafted, files)

    def recording(cell: Placed, step: Step) -> Step:
        if cell.own:
            return replace(step, guarded=True)
        test = drafted.tests.get(cell.position)
        return unseen(cell, replace(step, source=test.seal.recording) if test else step)

    # A second run, sealed and seeded otherwise, shows whether the recorded values can be met.
    with ThreadPoolExecutor(1) as pool:
        any_sealed = any(test.is_sealed for test in drafted.tests.values())
        second = pool.submit(bench.run, solution, unseen, seed=1) if any_sealed else None
        asking = [] if notebook.kernel else [Placed(-1, "code", _ASK_FOR_IMPORTS, own=True)]
        reference = bench.run([*solution, *asking], recording, leaves=leaves)
    for _, loaded in reference.pop(len(solution)).values if asking else ():
        late = without_local(loaded, files)  # libraries import parts of themselves on first use
        plan.modules += late
        engine.warm(late)
    repeated = second.result() if second else {}
    _learn(drafted, reference)
    unrepeatable = [
        position
        for position, test in drafted.tests.items()
        if test.is_sealed
        and _passes(test, reference[position])
        and not _passes(test, repeated[position])
    ]
    final = drafted
    if unrepeatable:
        final = replace(_draft(notebook, ours, unrepeatable), bytecode=drafted.bytecode)
    _learn(final, reference)
    _blame_the_sandbox(replace(bench, plan=final), reference, plan.modules)
    plan.warnings += _warnings(final, reference)
    return final


def _draft(notebook: Notebook, ours: bool, unrepeatable: Collection[int]) -> NotebookPlan:
    plan, meanings = NotebookPlan(notebook, {}, {}), Meanings(notebook)
    for position, seal in sorted(seal_tests(notebook, ours, unrepeatable).items()):
        meant = meanings.of(seal.sent, position, sealed=bool(seal.hidden))
        plan.tests[position] = TestPlan(seal, first_hidden_line(notebook.cells[position]), meant)
    for position, cell in enumerate(notebook.cells):
        helpers = meanings.helpers.get(position, [])
        if cell.role in (Role.LOCKED, Role.TEST) and (helpers or asserts(cell.graded)):
            meant = meanings.of(cell.graded, position, sealed=False)
            plan.given[position] = Step("", vetted=True, meanings=meant, helpers=helpers)
    return plan


def _blame_the_sandbox(bench: Bench, reference: dict[int, Ran], modules: list[str]) -> None:
    """A test that the solution passes in an ordinary kernel, and not here, can fail nobody."""
    tests = bench.plan.tests
    failed = [p for p in tests if reference[p].ending is not Ending.OK and not tests[p].cannot_run]
    if failed and bench.engine.sandboxed:
        with contextlib.closing(start_engine(sandbox=False)) as engine:
            engine.prepare(modules, (), ())
            solution = as_written(bench.plan.notebook, solved=True)
            outside = replace(bench, engine=engine).run(solution, unseen)
        for position in (p for p in failed if outside[p].ending is Ending.OK):
            tests[
                position
            ].cannot_run = f"only in the sandbox, {_how_it_ended(reference[position])}"


def _learn(plan: NotebookPlan, reference: dict[int, Ran]) -> None:
    obstacle = ""
    for position, ran in reference.items():
        if ran.error and _NOT_THE_CODES_FAULT.intersection(ran.error.names):
            obstacle = obstacle or f"{ran.error.names[0]}: {ran.error.message}"
        test = plan.tests.get(position)
        if test is None:
            continue
        complete = all(len(value) == 3 for value in ran.values)
        if test.is_sealed and complete:
            test.checks = [
                SealedCheck(site, test.seal.hidden[site], checks.Expectation(**want))
                for site, _, want in ran.values
            ]
        value, points = last_value(ran), plan.notebook.cells[position].points
        test.gives_score = value is not None and (
            value.verdict is True or math.isclose(value.number or 0, points or -1)
        )
        test.own_tricks = ran.tricks
        if not complete:
            test.cannot_run = "its values are too large to record (8 MB for a cell)"
        elif obstacle and ran.error and "AssertionError" not in ran.error.names:
            test.cannot_run = obstacle
        elif test.is_sealed and ran.ending is not Ending.OK:
            test.cannot_run = _how_it_ended(ran)


def _passes(test: TestPlan, ran: Ran) -> bool:
    whole = ran.ending is Ending.OK and len(ran.values) == len(test.checks)
    return whole and not test.cannot_run and not mismatches(test, ran)


def _how_it_ended(ran: Ran) -> str:
    if ran.ending is Ending.ERROR and ran.error:
        return f"{ran.error.names[0]}: {ran.error.message}".strip(": ")
    return f"it hit the {ran.ending} limit" if ran.ending is not Ending.CRASH else "it crashed"


def _warnings(plan: NotebookPlan, reference: dict[int, Ran]) -> list[str]:
    found = []
    for position, test in plan.tests.items():
        cell, ran = plan.notebook.cells[position], reference[position]
        place = f"{plan.notebook.filename}, {cell.grade_id}: the instructor's solution"
        if test.cannot_run or ran.ending is not Ending.OK:
            found.append(f"{place} fails it here ({test.cannot_run or _how_it_ended(ran)}).")
        elif test.is_sealed and (wrong := mismatches(test, ran)):
            found.append(f"{place} fails it ({wrong[0].check.want.goal}: {wrong[0].how.detail})")
        elif (score := score_of(test, cell.points, ran)) < cell.points:
            found.append(f"{place} gets {score:g} of {cell.points:g}, the cell's last value.")
    return found
