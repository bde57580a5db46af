"""Run a notebook's tests in a judge, against a second process that runs the student's cells.

That process is sent the tests' inputs and nothing else of them. It has met hidden inputs, so no
text from it may reach the student.
"""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import BUILTIN, DEFINITIONS, IMPORTS, names_in, names_of
from gradekit.analysis.syntax import parse
from gradekit.engine.guest.judging.folder import CODE
from gradekit.engine.job import MB, PROBE, VALUES_MB, Brief, Conversation, Ending, Step, StepResult
from gradekit.grading.judge.script import OffScript, advance, following, impersonal, recording
from gradekit.grading.plan import Script, TestPlan
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files

MOST_MESSAGES = 20_000  # in one test of the solution; each takes about a fifth of a millisecond
MOST_SIZE = VALUES_MB * MB // 4  # over a notebook, which leaves room for answers unlike ours
_CLASS = re.compile(r"(?m)^class ")
_MAY_FAIL_QUIETLY = re.compile(r"unittest|doctest|pytest|except")


def examine(
    workspace: Workspace,
    cells: Sequence[Placed],
    only: Collection[int] | None = None,
    *,
    theirs: Collection[str] = (),
    figures: Collection[int] = (),
    leaves: Files | None = None,
    learning: bool = False,
) -> Outcomes:
    """How each cell ended. `theirs` are more names to take from the student, and not the judge.

    With `learning` the cells are the solution's, and the judge notes what they need.
    """
    plan = workspace.plan
    chosen = [i for i, c in enumerate(cells) if plan.runs(c) and (only is None or i in only)]
    tests = {index: test for index in chosen if (test := plan.test(cells[index]))}
    inside = [index for index, test in tests.items() if test.inside_because]
    if inside and len(inside) == len(tests):
        return workspace.run(cells, chosen, whole=chosen, figures=figures, leaves=leaves)
    if leaves is None and not figures:
        chosen = [index for index in chosen if index <= max(tests, default=-1)]
    examination = _Examination(workspace, cells, theirs, learning)
    needed = _without_displays(workspace, cells, chosen) if not figures else chosen
    try:
        outcomes = examination.run(needed, figures, leaves, plan.scripts)
    except OffScript:
        outcomes = examination.run(needed, figures, leaves, {})
    if _lacked_something(outcomes, [cells[index] for index in set(chosen) - set(needed)]):
        outcomes = examination.run(chosen, figures, leaves, {})
    if any(tests[index].hidden_from for index in inside):
        # In a process of its own, so that its text cannot help with another test.
        copy = workspace.run(cells, [i for i in chosen if i <= max(inside)], whole=inside)
        outcomes |= {index: copy[index] for index in inside}
    return outcomes


def record_scripts(workspace: Workspace) -> dict[int, Script]:
    solution = as_written(workspace.plan.notebook, solved=True)
    examination = _Examination(workspace, solution, (), learning=False)
    code = [index for index, cell in enumerate(solution) if workspace.plan.runs(cell)]
    examination.run(_without_displays(workspace, solution, code), (), None, None)
    return examination.recorded


def _without_displays(workspace: Workspace, cells: Sequence[Placed], code: list[int]) -> list[int]:
    """Leave out the instructor's cells that only show something."""
    plan = workspace.plan
    if not plan.skips_displays or plan.shares_files:
        return code
    work = [i for i in code if not plan.is_given(cells[i]) or "random" in cells[i].source]
    return sorted(supporting(workspace.sources(cells), work).intersection(code))


def _lacked_something(outcomes: Outcomes, skipped: list[Placed]) -> bool:
    """Code can reach a name, or a file, in ways that reading it does not show."""
    errors = [result.error for result in outcomes.values() if result.error]
    if skipped and any("FileNotFoundError" in error.names for error in errors):
        return True
    said = " ".join(error.message for error in errors)
    return any(f"'{name}'" in said for cell in skipped for name in names_in(cell.source).binds)


def _judges_files(workspace: Workspace) -> Files:
    """Nothing of the student's that Python would run."""
    plan = workspace.plan
    theirs = workspace.files.items() if plan.shares_files else ()
    return {n: c for n, c in theirs if not n.lower().endswith(CODE)} | plan.own_files


class _Examination:
    def __init__(
        self, workspace: Workspace, cells: Sequence[Placed], theirs: Collection[str], learning: bool
    ) -> None:
        self._workspace, self._plan, self._cells = workspace, workspace.plan, cells
        self._theirs, self._learning = list(theirs), learning
        code = (c.source for c in cells if c.is_code and not self._plan.test(c))
        self._mentioned = set(re.findall(r"\w+", "\n".join(code)))
        self.recorded: dict[int, Script] = {}

    def run(
        self,
        indexes: list[int],
        figures: Collection[int],
        leaves: Files | None,
        scripts: dict[int, Script] | None,
    ) -> Outcomes:
        """With no `scripts`, they are recorded."""
        workspace = self._workspace
        self._not_set_up = sorted(self._plan.tests, reverse=True)
        self._code_so_far: list[str] = []
        self._left_undone: list[str] = []  # the imports and functions of a test that failed
        self._is_recording = scripts is None
        self._scripts = list(reversed((scripts or {}).items())) if not workspace.seed else []
        with workspace.runner() as student, workspace.runner(_judges_files(workspace)) as judge:
            self._student, self._judge = student, judge
            if self._plan.shares_files:
                student.run(Step(f"{PROBE}.watch_files()"))
            outcomes = {index: self._run_cell(index, index in figures) for index in indexes}
            if self._learning:
                for key, runner in ((-1, student), (-2, judge)):
                    outcomes[key] = runner.run(Step(f"{PROBE}.print_imports()"))
            workspace.collect(student, leaves)
        return outcomes

    def _run_cell(self, index: int, figures: bool) -> StepResult:
        cell = self._cells[index]
        test, step = self._plan.test(cell), self._workspace.step(cell, index, figures=figures)
        if test is None or test.inside_because:
            self._code_so_far += [] if test else [step.source]
            return self._workspace.run_step(self._student, cell, step)
        brief = self._brief(cell, test, self._set_up_judge(cell.position))
        if definitions := _definitions(step.source, self._mentioned):
            self._student.run(Step("\n".join(definitions), index))
        judging = Step(cell.source, index, is_test=True, talks=True, brief=brief, figures=False)
        answering = replace(judging, source=f"{PROBE}.answer_the_judge()", brief=None)
        judge, student = self._judging(cell.position, judging), self._student.converse(answering)
        result = _relay(judge, student, gives_up=self._learning)
        if result.ending is not Ending.OK:
            # Or else later tests would fail for want of these, or be given the student's.
            self._left_undone += [d for d in _definitions(cell.source) if not _CLASS.search(d)]
        return result

    def _judging(self, position: int, step: Step) -> Conversation:
        """A script holds only while every test so far has followed its own."""
        if self._is_recording:
            return recording(self._judge, step, self.recorded)
        if self._scripts and not self._judge.has_started:
            scripted, script = self._scripts.pop()
            if (scripted, script.step) == (position, impersonal(step)):
                return following(self._judge, step, script)
        return self._judge.converse(step)

    def _set_up_judge(self, position: int) -> list[str]:
        """Run the instructor's cells above a test. Returns the names that cells have set."""
        just_set, rounds = [], list[tuple[list[str], list[str]]]()
        while self._not_set_up and self._not_set_up[-1] <= position:
            test = self._plan.tests[above := self._not_set_up.pop()]
            statements, self._left_undone = self._left_undone + test.set_up, []
            if test.inside_because:  # later tests may use its imports and helpers
                statements = statements + _definitions(self._plan.notebook.cells[above].graded)
            forgotten = test.theirs if above < position else []  # or else its brief has them
            if statements or (forgotten and not rounds):
                rounds.append((statements, []))
            if forgotten:
                rounds[-1][1].extend(forgotten)
            just_set += test.just_set
        for statements, forgotten in rounds:
            touching = [(text, sorted(names_in(text).touches)) for text in statements]
            step = Step(f"{PROBE}.judge.set_up({touching!r}, {forgotten!r})", figures=False)
            waits = self._scripts and not self._judge.has_started
            self._judge.assume(step, []) if waits else self._judge.run(step)
        return just_set

    def _brief(self, cell: Placed, test: TestPlan, just_set: list[str]) -> Brief:
        plan, visible = self._plan, names_in(self._plan.visible_source(cell))
        shared = (visible.defines - visible.functions) & self._mentioned - BUILTIN
        is_wrapped = cell.source.lstrip().startswith("%%")  # then its lines cannot be told apart
        return Brief(
            theirs=[*test.theirs, *(name for name in self._theirs if name in test.uses)],
            permitted=None if self._learning else test.permitted,
            just_set=just_set,
            uses=test.uses,
            shared=[] if is_wrapped and test.hidden_from else sorted(shared),
            inputs=test.inputs,
            hidden_from=test.hidden_from or Brief.hidden_from,
            shares_pyplot=test.shares_pyplot,
            shares_files=plan.shares_files,
            protected=list(plan.own_files) if plan.shares_files and not self._learning else [],
            may_fail_quietly=test.gives_score or bool(_MAY_FAIL_QUIETLY.search(cell.source)),
            student_code=list(self._code_so_far),
        )


def _definitions(source: str, wanted: Collection[str] | None = None) -> list[str]:
    """A cell's imports, functions and classes, or only those that bind a wanted name."""
    if wanted is not None and not (names_in(source).binds & {*wanted, "*"}):
        return []
    return [
        ast.unparse(statement)
        for statement in (parse(source) or ast.Module([], [])).body
        if isinstance(statement, (*IMPORTS, *DEFINITIONS))
        and (wanted is None or names_of([statement]).binds & {*wanted, "*"})
    ]


def _relay(judging: Conversation, answering: Conversation, *, gives_up: bool) -> StepResult:
    """Pass messages to and fro until the test ends. The result is the judge's."""
    reply, request = advance(answering, None), advance(judging, None)
    messages = size = 0
    while isinstance(request, str):
        is_open = not (gives_up and (messages > MOST_MESSAGES or size > MOST_SIZE))
        if is_open and isinstance(reply, str):
            reply = advance(answering, request)
        answer = reply if is_open and isinstance(reply, str) else ""
        messages, size = messages + 1, size + len(request) + len(answer)
        request = advance(judging, answer)
    result = request
    result.observed.messages, result.observed.size = messages, size
    if isinstance(reply, StepResult):  # the student's process stopped first
        result.ending = Ending.CRASH if reply.finished else reply.ending
        result.error, result.cause = reply.error, reply.cause
        result.observed.broken = reply.finished  # it could not put a value into a message
    elif result.observed.broken:
        result.ending = Ending.CRASH
    while isinstance(reply, str):
        reply = advance(answering, "")
    result.seconds += reply.seconds
    return result
