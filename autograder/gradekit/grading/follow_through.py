"""Marks for an error carried forward: a right answer that fails because an earlier one is wrong.

The question is run again with the instructor's answers in place of the earlier wrong ones. That
process holds solutions, so all that is kept of it is whether the whole question passed.
"""

import ast
import re
from dataclasses import replace

from gradekit.analysis.names import (
    BUILTIN,
    DEFINITIONS,
    IMPORTS,
    Names,
    names_in,
    names_of,
    needed_by,
)
from gradekit.analysis.syntax import parse
from gradekit.engine.job import Step
from gradekit.grading.explain import Run
from gradekit.grading.plan import Bench, unseen
from gradekit.grading.repair.rebuild import Placed, as_written
from gradekit.model.assignment import Question, Role
from gradekit.model.result import CellResult, Outcome

# Ways to affect later cells that no variable's name shows.
_UNTRACEABLE = re.compile(
    r"\b(open|global|exec|seed\w*|seterr|set_option|save\w*|to_(csv|json|pickle))\b"
    r"|import \*|(?m:^\s*[%!])"
)


_DEFINED = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)


def follow_through(bench: Bench, run: Run, results: dict[int, CellResult]) -> None:
    """Update `results`, which holds the tests' results by position."""
    failing = [
        question
        for question in run.plan.notebook.questions
        if run.answers_to(question)
        and any(not results[p].outcome.passed for p in question.span if p in results)
    ]
    tried: dict[str, tuple[list[Question], bool]] = {}
    still_wrong: list[Question] = []
    for number, question in enumerate(failing):
        causes = _causes(run, question, still_wrong)
        if causes and tried.get(question.id, ([],))[0] != causes:
            # One run serves all the later questions that these same answers may have spoilt.
            alike = [q for q in failing[number:] if _causes(run, q, still_wrong) == causes]
            passing = _passing(bench, _with_solutions(run, causes, alike), alike)
            tried |= {q.id: (causes, q in passing) for q in alike}
        if causes and tried[question.id][1] and not _passes_unanswered(bench, question):
            _award(question, causes, results)
        else:
            still_wrong.append(question)


def _causes(run: Run, question: Question, wrong: list[Question]) -> list[Question]:
    """The earlier wrong answers that could have made this one fail."""
    if not wrong or any(run.cells[index].blank for index in run.answers_to(question)):
        return []
    needed = _needs(run, [question]) - _imported(run)
    causes = []
    for earlier in wrong:
        sources = [run.cells[index].source for index in run.answers_to(earlier)]
        sources += [cell.source for cell in earlier.answers]
        if any(names_in(s).touches & needed or _UNTRACEABLE.search(s) for s in sources):
            causes.append(earlier)
    return causes


def _imported(run: Run) -> set[str]:
    """What the instructor's own cells import: calling into these changes no one's answer."""
    given = (
        c for c in run.plan.notebook.cells if c.is_code and c.role in (Role.LOCKED, Role.PLAIN)
    )
    return set[str]().union(*(names_in(cell.source).imports for cell in given))


def _needs(run: Run, questions: list[Question]) -> set[str]:
    """The names that these questions' answers and tests rest on."""
    end, modules = max(p for p in questions[-1].span if p in run.plan.tests), _imported(run)
    needs, earlier = set[str](), []
    for cell in run.cells:
        if cell.is_code and cell.position <= end:
            names = names_in(run.plan.step(cell, 0).source)
            if _is_work(run, cell) and any(cell.position in q.span for q in questions):
                needs |= names.needs
            earlier.append(Names(names.binds - modules, names.changes - modules, names.needs))
    return needed_by(needs, earlier)


def _is_work(run: Run, cell: Placed) -> bool:
    return run.plan.role(cell) in (Role.ANSWER, Role.TEST)


def _with_solutions(run: Run, wrong: list[Question], asked: list[Question]) -> Run:
    ours = run.plan.notebook.cells
    instructors = set[str]().union(*(names_in(c.source).defines for c in ours if c.is_code))
    swapped = {index for question in wrong for index in run.answers_to(question)}
    solved = set[str]().union(*(names_in(c.source).defines for q in wrong for c in q.answers))
    first_answers = {run.answers_to(question)[0]: question for question in asked}
    cells: list[Placed] = []
    for index, cell in enumerate(run.cells):
        added = []
        if index in swapped:
            added = _helpers(cell.source, instructors)
            cells += [Placed(cell.position - 1, "code", line, own=True) for line in added]
            cells.append(Placed(cell.position, "code", ours[cell.position].source))
        elif cell.own and any(_overrides(cell, question) for question in wrong):
            cells += [replace(cell, source=line) for line in _helpers(cell.source, instructors)]
        else:
            if index in first_answers:  # what it must work out itself is not handed to it
                forget = sorted(solved & _set_afresh(first_answers[index]))
                added = [f"globals().pop({name!r}, None);" for name in forget]
            cells += [*(Placed(cell.position - 1, "code", line, own=True) for line in added), cell]
    return replace(run, cells=cells, outcomes={})


def _overrides(cell: Placed, question: Question) -> bool:
    """Whether a student's own cell holds another go at a question's answer."""
    defined = names_in(cell.source).defines if cell.is_code else set()
    return cell.position in question.span and bool(defined & _set_afresh(question))


def _set_afresh(question: Question) -> set[str]:
    names = names_in("\n".join(cell.source for cell in question.answers))
    return names.defines - names.needs


def _helpers(source: str, instructors: set[str]) -> list[str]:
    """The imports, functions and constants of a wrong answer, which later answers may use."""
    return [
        ast.unparse(statement)
        for statement in (parse(source) or ast.Module([], [])).body
        if isinstance(statement, (*IMPORTS, *DEFINITIONS, ast.Assign))
        and not names_of([statement]).changes
        and not names_of([statement]).defines & instructors
    ]


def _passing(bench: Bench, run: Run, questions: list[Question]) -> list[Question]:
    tests = {
        index: question
        for index, cell in enumerate(run.cells)
        for question in questions
        if cell.position in question.span and run.plan.role(cell) is Role.TEST
    }
    needed, modules = _needs(run, questions), _imported(run)
    code = [run.plan.step(cell, 0).source for cell in run.cells if cell.is_code]
    functions = {name for source in code for name in _DEFINED.findall(source)}
    data = needed - modules - functions - BUILTIN
    definitions = [names_in(source) for source in code if _DEFINED.search(source)]

    def only_what_matters(cell: Placed, step: Step) -> Step | None:
        if step.key > max(tests):
            return None
        if step.key not in tests and not run.plan.is_students(cell):
            names = names_in(step.source)
            may_change = needed_by(names.needs - modules, definitions) & data
            if not names.binds & needed and not may_change and not _UNTRACEABLE.search(step.source):
                return None
        return unseen(cell, step)

    run.outcomes = bench.run(run.cells, only_what_matters)
    failed = [question for index, question in tests.items() if not run.passed(index)]
    return [question for question in questions if question not in failed]


def _passes_unanswered(bench: Bench, question: Question) -> bool:
    """Whether the instructor's earlier answers alone would pass it."""
    ours = bench.plan.notebook.cells
    earlier = (names_in(cell.source).binds for cell in ours[: question.span.start] if cell.is_code)
    new = (
        set[str]()
        .union(*(names_in(cell.source).defines for cell in question.answers))
        .difference(*earlier)
    )
    if any(names_in(cell.graded).needs & new for cell in question.marked):
        return False
    cells = [
        replace(cell, source="")
        if cell.position in question.span and ours[cell.position].is_answer
        else cell
        for cell in as_written(bench.plan.notebook, solved=True)
    ]
    return bool(_passing(bench, Run(bench.plan, bench.limits, cells, {}), [question]))


def _award(question: Question, causes: list[Question], results: dict[int, CellResult]) -> None:
    earlier = " and ".join(cause.title for cause in causes)
    for position in question.span:
        result = results.get(position)
        if result and not result.outcome.passed:
            results[position] = replace(
                result,
                outcome=Outcome.FOLLOW_THROUGH,
                score=result.points,
                goal="",
                message=f"This failed only because of your answer to {earlier}. "
                "It passes once that is right, so it has its marks.",
                hint="",
                recognised=False,
            )
