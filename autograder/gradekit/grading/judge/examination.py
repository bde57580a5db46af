"""Run a notebook's tests in a judge, against a second process that runs the student's cells.

That process is sent the tests' inputs and nothing else of them. It has met hidden inputs, so no
text from it may reach the student.
"""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from gradekit.analysis.names import BUILTIN, DEFINITIONS, IMPORTS, names_in, names_of
from gradekit.analysis.syntax import parse
from gradekit.engine.guest.judging.folder import CODE
from gradekit.engine.host.runner import Runner
from gradekit.engine.job import PROBE, Brief, Conversation, Ending, Step, StepResult
from gradekit.grading.plan import TestPlan
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Outcomes, Workspace
from gradekit.model.assignment import Files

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
    hidden_inside = [index for index in inside if tests[index].hidden_from]
    if inside and len(inside) == len(tests) and not theirs:
        return workspace.run(cells, chosen, whole=chosen, figures=figures, leaves=leaves)
    if leaves is None and not figures:
        chosen = [index for index in chosen if index <= max(tests, default=-1)]
    with workspace.runner() as student, workspace.runner(_judges_files(workspace)) as judge:
        examination = _Examination(workspace, cells, student, judge, theirs, learning)
        outcomes = {index: examination.run(index, index in figures) for index in chosen}
        if learning:
            for key, runner in ((-1, student), (-2, judge)):
                outcomes[key] = runner.run(Step(f"{PROBE}.print_imports()"))
        workspace.collect(student, leaves)
    if hidden_inside:  # in a process of its own, so that its text cannot help with another test
        copy = workspace.run(cells, [i for i in chosen if i <= max(inside)], whole=inside)
        outcomes |= {index: copy[index] for index in inside}
    return outcomes


def _judges_files(workspace: Workspace) -> Files:
    """Nothing of the student's that Python would run."""
    plan = workspace.plan
    theirs = workspace.files.items() if plan.shares_files else ()
    return {n: c for n, c in theirs if not n.lower().endswith(CODE)} | plan.own_files


class _Examination:
    def __init__(
        self,
        workspace: Workspace,
        cells: Sequence[Placed],
        student: Runner,
        judge: Runner,
        theirs: Collection[str],
        learning: bool,
    ) -> None:
        self._workspace, self._plan, self._cells = workspace, workspace.plan, cells
        self._student, self._judge = student, judge
        self._theirs, self._learning = list(theirs), learning
        self._not_set_up = sorted(self._plan.tests, reverse=True)
        self._code_so_far: list[str] = []
        code = (c.source for c in cells if c.is_code and not self._plan.test(c))
        self._mentioned = set(re.findall(r"\w+", "\n".join(code)))
        if self._plan.shares_files:
            student.run(Step(f"{PROBE}.watch_files()"))

    def run(self, index: int, figures: bool) -> StepResult:
        cell = self._cells[index]
        test, step = self._plan.test(cell), self._workspace.step(cell, index, figures=figures)
        if test is None or test.inside_because:
            self._code_so_far += [] if test else [step.source]
            return self._student.run(step)
        just_set = self._set_up_judge(cell.position)
        if definitions := _definitions(step.source, self._mentioned):
            self._student.run(Step("\n".join(definitions), index))
        brief = self._brief(cell, test, just_set)
        judging = Step(cell.source, index, is_test=True, talks=True, brief=brief, figures=False)
        answering = replace(judging, source=f"{PROBE}.answer_the_judge()", brief=None)
        return _relay(self._judge.converse(judging), self._student.converse(answering))

    def _set_up_judge(self, position: int) -> list[str]:
        """Run the instructor's cells above a test. Returns the names that cells have set."""
        just_set = []
        while self._not_set_up and self._not_set_up[-1] <= position:
            test = self._plan.tests[above := self._not_set_up.pop()]
            statements = test.set_up
            if test.inside_because:  # later tests may use its imports and helpers
                statements = statements + _definitions(self._plan.notebook.cells[above].graded)
            forgotten = test.theirs if above < position else []  # or else its brief has them
            if statements or forgotten:
                source = f"{PROBE}.judge.set_up({statements!r}, {forgotten!r})"
                self._judge.run(Step(source, figures=False))
            just_set += test.just_set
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
            hidden_from=test.hidden_from or Brief.hidden_from,
            shares_pyplot=test.shares_pyplot,
            shares_files=plan.shares_files,
            protected=list(plan.own_files) if plan.shares_files and not self._learning else [],
            may_fail_quietly=test.gives_score or bool(_MAY_FAIL_QUIETLY.search(cell.source)),
            student_code=list(self._code_so_far) if "check" in cell.source else [],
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


def _relay(judging: Conversation, answering: Conversation) -> StepResult:
    """Pass messages to and fro until the test ends. The result is the judge's."""
    reply, request = _advance(answering, None), _advance(judging, None)
    messages = size = 0
    while isinstance(request, str):
        if isinstance(reply, str):
            reply = _advance(answering, request)
        answer = reply if isinstance(reply, str) else ""
        messages, size = messages + 1, size + len(request) + len(answer)
        request = _advance(judging, answer)
    result = request
    result.observed.messages, result.observed.size = messages, size
    if isinstance(reply, StepResult):  # the student's process stopped first
        result.ending = Ending.CRASH if reply.finished else reply.ending
        result.error, result.cause = reply.error, reply.cause
    elif result.observed.broken:
        result.ending = Ending.CRASH
    while isinstance(reply, str):
        reply = _advance(answering, "")
    result.seconds += reply.seconds
    return result


def _advance(conversation: Conversation, answer: str | None) -> str | StepResult:
    try:
        return next(conversation) if answer is None else conversation.send(answer)
    except StopIteration as ended:
        result: StepResult = ended.value
        return result
