"""Find out how each test can be judged, by trying it on the solution and on the blank release.

A test is judged outside unless that gives another result than running it beside the answers does.
"""

import contextlib
import functools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import statements
from gradekit.engine.guest.judging.folder import CODE
from gradekit.engine.guest.judging.judge import GUARDS
from gradekit.engine.host.choose import start_engine
from gradekit.engine.host.libraries import without_local
from gradekit.engine.job import MB, Ending, StepResult
from gradekit.grading.judge.examination import MOST_MESSAGES, MOST_SIZE, examine
from gradekit.grading.judge.scoring import (
    LastValue,
    complains,
    earned,
    last_value,
    printed,
    reported_failures,
    said,
)
from gradekit.grading.judge.surroundings import obstacle_in
from gradekit.grading.plan import Fault, KnownCheck
from gradekit.grading.prepare.guards import guarded_names, looks_for_shared_memory
from gradekit.grading.repair.placed import as_written
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files

_PLOTS = re.compile(r"matplotlib|pyplot|\b(plt|sns|fig\w*|ax\w*)\b|figure")
# What a test would find in the judge's process, and wrongly take for the student's.
_LOOKS_AT_THE_PROCESS = {
    "it measures the processor's time": r"\b(process_time|thread_time|getrusage)",
    "it looks at which libraries were loaded": r"\bin sys\.modules",
    "it reads the notebook's history": r"\b(In|_ih)\[|\bin (In|_ih)\b",
}
_BEYOND_THE_SOURCE = re.compile(
    r"No module named '(?!(task_)?checks')"  # a library that this machine lacks
    r"|['\"]\.\.[/'\"]"  # a file outside the assignment's folder
    r"|NotImplementedError"  # a source that holds no solution
)
_DRAWS = re.compile(r"rand|rng|generator", re.IGNORECASE)
_FILES = re.compile(r"\b(os|glob|open|Path|read_\w+|load\w*)\b")


class Rehearsal:
    """Fills in the plan of its workspace. `modules` gains the libraries that load on first use."""

    def __init__(self, workspace: Workspace, modules: list[str]) -> None:
        self._workspace, self._plan, self._modules = workspace, workspace.plan, modules
        self._cells = self._plan.notebook.cells
        self._solution = as_written(self._plan.notebook, solved=True)
        self._outcomes: Outcomes = {}
        self._only_in_sandbox: list[int] = []  # the tests that fail for no other reason
        self.leaves: Files = {}  # the files after the solution has run

    def learn(self) -> None:
        while True:
            self.leaves = {}
            self._outcomes = examine(
                self._workspace, self._solution, leaves=self.leaves, learning=True
            )
            self._load_late_imports()
            for position in self._plan.tests:
                self._record(position)
            if any([self._give_up_files(), self._give_up_names(), self._move_unfit_inside()]):
                continue
            guesses = (self._run_every_cell, self._share_more, self._move_failing_inside)
            if not any(adjust() for adjust in (*guesses, self._try_the_blank)):
                break
        self._find_what_cannot_run()
        self._find_trusted_random_data()
        for position, test in self._plan.tests.items():
            differing = self._outcomes[position].observed.differing
            guarded = guarded_names(self._plan, position).difference(differing)
            test.permitted += [GUARDS + name for name in sorted(guarded)]

    def faults(self) -> Iterator[Fault]:
        for position, test in self._plan.tests.items():
            cell, result = self._cells[position], self._outcomes[position]
            place = f"{self._plan.notebook.filename}, {cell.grade_id}: the instructor's solution"
            if test.cannot_run or (score := earned(cell, test, result)) is None:
                cause = test.cannot_run or _how_it_ended(result)
                is_beyond = position in self._only_in_sandbox or _BEYOND_THE_SOURCE.search(cause)
                yield Fault(f"{place} fails it here ({cause}).", bool(is_beyond))
            elif score < cell.points:
                yield Fault(f"{place} gets {score:g} of {cell.points:g}, the cell's last value.")

    @functools.cached_property
    def _plainly(self) -> Outcomes:
        """The solution and its whole tests in one process, as nbgrader runs them."""
        return self._workspace.run(self._solution, whole=range(len(self._solution)))

    def _load_late_imports(self) -> None:
        reports = (self._outcomes.pop(key) for key in (-1, -2) if key in self._outcomes)
        loaded = [name for report in reports for name in printed(report).split()]
        if late := [n for n in without_local(loaded, self.leaves) if n not in self._modules]:
            self._modules += late
            self._workspace.engine.warm(late)

    def _record(self, position: int) -> None:
        test, cell = self._plan.tests[position], self._cells[position]
        result = self._outcomes[position]
        observed, value = result.observed, last_value(result)
        test.theirs = sorted({*test.theirs, *observed.theirs})
        test.permitted, test.usual_empty_results = observed.uses, observed.empty_results
        test.checks = [KnownCheck(*check) for check in observed.checks]
        test.gives_score = value is not None and (
            value.verdict is True or math.isclose(value.number or 0, cell.points or -1)
        )
        is_no_score = value and (value.from_numpy or not 0 <= (value.number or 0) <= cell.points)
        test.usual_number = value.number if value and is_no_score else None
        test.usual_text = said(result)
        test.usual_failures = reported_failures(cell, result)
        test.usually_complains = complains(result)
        words = (text for check in test.checks for text in (check.goal, check.hint))
        self._plan.authors_words = self._plan.authors_words.union(words)

    def _failing(self) -> list[int]:
        """The tests that end otherwise than they do in one process."""
        return [
            position
            for position in self._plan.tests
            if not self._is_plain_pass(position)
            and self._verdict(position, self._outcomes) != self._verdict(position, self._plainly)
        ]

    def _is_plain_pass(self, position: int) -> bool:
        ending, failures, value, complaint = self._verdict(position, self._outcomes)
        full = value is None or value.verdict or value.number == self._cells[position].points
        own_words = complaint and "except" in self._cells[position].graded
        return ending is Ending.OK and not failures and bool(full) and not own_words

    def _verdict(
        self, position: int, outcomes: Outcomes
    ) -> tuple[Ending, int, LastValue | None, bool]:
        result = outcomes[position]
        failures = reported_failures(self._cells[position], result)
        complaint = "except" in self._cells[position].graded and complains(result)
        return result.ending, failures, last_value(result), complaint

    def _give_up_files(self) -> bool:
        """A file that the solution changes is the student's, as a name would be."""
        plan = self._plan
        moved = {name for result in self._outcomes.values() for name in result.observed.files}
        changed = {n for n, content in plan.own_files.items() if self.leaves.get(n) != content}
        if theirs := (moved | changed) & plan.own_files.keys():
            plan.own_files = {n: c for n, c in plan.own_files.items() if n not in theirs}
            plan.shares_files |= any(not name.endswith(CODE) for name in theirs)
        return bool(theirs)

    def _give_up_names(self) -> bool:
        """What the solution changes while a test runs is the student's, if the test reads it."""
        code = (names_in(cell.source) for cell in self._solution if self._plan.runs(cell))
        kept, adjusted = {name for names in code for name in names.kept_by_functions}, False
        for position, test in self._plan.tests.items():
            changed = set(self._outcomes[position].observed.changed)
            sets = names_in(self._cells[position].graded).binds
            if test.inside_because:
                continue
            if both := sorted(changed & sets & kept):
                test.inside_because = f"it sets {both[0]}, which the answer changes"
            elif theirs := changed.intersection(test.uses) - sets - set(test.theirs):
                test.theirs += sorted(theirs)
            else:
                continue
            adjusted = True
        return adjusted

    def _run_every_cell(self) -> bool:
        """A failing test may need a cell that seemed only to show something."""
        ran_all = all(
            p in self._outcomes for p, c in enumerate(self._solution) if self._plan.runs(c)
        )
        if ran_all or not self._plan.skips_displays or not self._failing():
            return False
        self._plan.skips_displays = False
        return True

    def _share_more(self) -> bool:
        """What a failing test may lack: data that the answers change or read, files or pyplot."""
        plan, changed = self._plan, False
        for position in self._failing():
            test, result = plan.tests[position], self._outcomes[position]
            clues = f"{self._cells[position].graded} {result.error} {' '.join(test.uses)}"
            if test.inside_because or result.observed.inside_because:
                continue
            if not test.inputs and (inputs := self._globals_set_for_the_answers(position)):
                test.inputs = inputs
            elif differing := set(result.observed.differing) - set(test.theirs):
                test.theirs += sorted(differing)
            elif not plan.shares_files and (obstacle_in(result) or _FILES.search(clues)):
                plan.shares_files = True
            elif not test.shares_pyplot and _PLOTS.search(clues):
                test.shares_pyplot = True
            else:
                continue
            changed = True
        return changed

    def _globals_set_for_the_answers(self, position: int) -> list[str]:
        above = [c for c in self._solution[:position] if self._plan.runs(c)]
        parts = (names_in(s) for c in above if not self._plan.test(c) for s in statements(c.source))
        read = {name for names in parts if names.functions for name in names.needs}
        return sorted(read & names_in(self._cells[position].graded).defines)

    def _move_unfit_inside(self) -> bool:
        tests = self._plan.tests
        reasons = {p: self._unfit(p) for p, test in tests.items() if not test.inside_because}
        for position, why in reasons.items():
            tests[position].inside_because = why
        return any(reasons.values())

    def _move_failing_inside(self) -> bool:
        tests, sources = self._plan.tests, self._workspace.sources(self._solution)
        outside = [position for position, test in tests.items() if not test.inside_because]
        reasons, failing = dict[int, str](), self._failing()
        for position in failing:
            earlier = supporting(sources, [position]) - {position}
            if position in outside and not earlier.intersection(failing, outside):
                how = _how_it_ended(self._outcomes[position])
                reasons.setdefault(position, f"the solution does not pass it from outside ({how})")
            elif position not in outside:
                hidden = [p for p in outside if p < position and tests[p].hidden_from]
                for other in earlier.intersection(hidden) or hidden:
                    reasons.setdefault(other, "a test that runs there uses what this one sets")
        for position, why in reasons.items():
            tests[position].inside_because = why
        return bool(reasons)

    def _unfit(self, position: int) -> str:
        """Why the judge would not test a wrong answer fairly, though the solution may pass."""
        result = self._outcomes[position]
        observed = result.observed
        if observed.inside_because:
            return observed.inside_because
        code = self._cells[position].graded
        for why, pattern in _LOOKS_AT_THE_PROCESS.items():
            if re.search(pattern, code):
                return why
        if looks_for_shared_memory(self._plan, position):
            return "it asks whether a variable of the student's shares memory with another"
        if observed.ran_a_file and self._plan.shares_files:
            return "it runs or unpickles a file that the student may have made"
        if observed.messages > MOST_MESSAGES:
            return f"it calls the answer more than {MOST_MESSAGES:,} times"
        sizes = (self._outcomes[p].observed.size for p in self._plan.tests if p < position)
        earlier = [observed.size, *(size for size in sizes if size <= MOST_SIZE)]
        if observed.size > MB and sum(earlier) > MOST_SIZE:
            return f"the values that the tests look at come to over {MOST_SIZE // MB} MB"
        if result.ending is not Ending.OK and self._plainly[position].ending is not Ending.OK:
            return "the solution fails it, so nothing could be learnt of it"
        return ""

    def _try_the_blank(self) -> bool:
        """A test that passes the blank only from outside is not reaching the answers."""
        plan, blank = self._plan, as_written(self._plan.notebook, solved=False)
        passing = self._passing(examine(self._workspace, blank))
        plainly = self._workspace.run(blank, whole=range(len(blank))) if passing else {}
        truly = self._passing(plainly)
        moved = False
        for position, test in plan.tests.items():
            test.passes_blank = position in passing and position in truly
            if position in passing - truly and not test.inside_because:
                if self._passes_only_for_want_of_a_name(position, plainly):
                    test.passes_blank = True
                else:
                    test.inside_because, moved = "from outside it passes the blank release", True
        return moved

    def _passes_only_for_want_of_a_name(self, position: int, plainly: Outcomes) -> bool:
        """The blank stopped before a given cell's last statements, which the judge did run."""
        error = plainly[position].error
        missing = re.fullmatch(r"name '(\w+)' is not defined", error.message) if error else None
        answers = "\n".join(cell.source for cell in self._cells if cell.is_answer)
        return missing is not None and not re.search(rf"\b{missing[1]}\b", answers)

    def _passing(self, outcomes: Outcomes) -> set[int]:
        return {
            position
            for position, test in self._plan.tests.items()
            if position in outcomes
            and earned(self._cells[position], test, outcomes[position])
            == self._cells[position].points
        }

    def _find_trusted_random_data(self) -> None:
        """Given data that is the student's only because something else drew numbers before it."""
        answers = (names_in(c.source) for c in self._cells if c.is_answer and c.is_code)
        answered = {name for names in answers for name in names.touches - names.imports.keys()}
        drawn, theirs = set[str](), set[str]()
        for test in self._plan.tests.values():
            for names in (names_in(s) for s in test.set_up if _DRAWS.search(s)):
                drawn |= set() if names.needs & answered else names.defines - answered
            theirs.update(test.theirs)
            test.trusts_random_data = sorted(drawn & theirs & set(test.uses))

    def _find_what_cannot_run(self) -> None:
        """A test that the solution fails for want of something here can fail nobody."""
        obstacle, failed = "", []
        for position, result in self._outcomes.items():
            obstacle = obstacle or obstacle_in(result)
            if (test := self._plan.tests.get(position)) and result.ending is not Ending.OK:
                if obstacle and result.error and "AssertionError" not in result.error.names:
                    test.cannot_run = obstacle
                else:
                    failed.append(position)
        if failed and self._workspace.engine.sandboxed:
            with contextlib.closing(start_engine(sandbox=False)) as engine:
                engine.prepare(self._modules, (), ())
                workspace = replace(self._workspace, engine=engine)
                free = workspace.run(self._solution, whole=range(len(self._solution)))
            self._only_in_sandbox = [p for p in failed if free[p].ending is Ending.OK]
            for position in self._only_in_sandbox:
                how = _how_it_ended(self._outcomes[position])
                self._plan.tests[position].cannot_run = f"only in the sandbox, {how}"


def _how_it_ended(result: StepResult) -> str:
    if result.ending is Ending.ERROR and result.error:
        first_line = result.error.message.strip().partition("\n")[0]
        return f"{result.error.names[0]}: {first_line}".strip(": ")[:300]
    if result.ending is Ending.OK:
        return "it gives another result"
    return "it crashed" if result.ending is Ending.CRASH else f"it hit the {result.ending} limit"
