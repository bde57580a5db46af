"""Marks for an error carried forward: a right answer that fails because of an earlier one.

The question is judged again with the instructor's answers in place of earlier ones. That process
holds solutions, so no text from it reaches the student.
"""

import ast
import functools
from collections.abc import Sequence
from dataclasses import replace

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import DEFINITIONS, IMPORTS, names_in, names_of
from gradekit.analysis.syntax import parse, statements
from gradekit.grading.explain.messages import result_of
from gradekit.grading.judge.verdicts import judged
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Question, Role
from gradekit.model.result import CellResult, Outcome


def follow_through(workspace: Workspace, run: NotebookRun, results: dict[int, CellResult]) -> None:
    """Update `results`, which holds the tests' results by position."""
    lost = [
        question
        for question in run.plan.notebook.questions
        if any(p in results and not results[p].outcome.passed for p in question.span)
        and run.cells_of(question, Role.ANSWER)
    ]
    retrials = _Retrials(workspace, run, lost)
    for question in lost:
        if not _SecondChance(retrials, question).take(results):
            retrials.wrong.append(question)


class _Retrials:
    """Runs with the instructor's answers. Each serves all the questions that would ask for it."""

    def __init__(self, workspace: Workspace, run: NotebookRun, lost: list[Question]) -> None:
        self._workspace, self.run = workspace, run
        self.wrong: list[Question] = []  # so far, and not by an error carried forward
        self._attempted = [
            (question, suspects(workspace, run, question))
            for question in lost
            if not any(run.cells[index].blank for index in run.cells_of(question, Role.ANSWER))
        ]
        self._done: list[tuple[Question, list[Question], NotebookRun]] = []

    def suspects_of(self, question: Question) -> list[Question]:
        return next((earlier for asked, earlier in self._attempted if asked is question), [])

    def with_solutions(self, causes: list[Question], question: Question) -> NotebookRun:
        for asked, swapped, again in self._done:
            if asked is question and swapped == causes:
                return again
        unrelated = [other for other in self.wrong if other not in self.suspects_of(question)]
        swapped, served = [*causes, *unrelated], [(question, causes)]
        for later, earlier in self._attempted:
            its_causes = [other for other in earlier if other in swapped]
            would_ask = its_causes == earlier or all(other in self.wrong for other in its_causes)
            if later.span.start > question.span.start and its_causes and would_ask:
                served.append((later, its_causes))
        questions = [asked for asked, _ in served]
        again = self.judged(with_solutions(self.run, swapped, *questions), questions)
        self._done += [(asked, its_causes, again) for asked, its_causes in served]
        return again

    def judged(self, cells: Sequence[Placed], questions: list[Question]) -> NotebookRun:
        """The questions' tests, after only the cells that they may need."""
        work = [i for asked in questions for i in _work(replace(self.run, cells=cells), asked)]
        own = [i for i, cell in enumerate(cells[: max(work)]) if cell.own and cell.is_code]
        needed = supporting(self._workspace.sources(cells), [*work, *own])
        return replace(judged(self._workspace, cells, needed), quotable=self.run.cells)


class _SecondChance:
    def __init__(self, retrials: _Retrials, question: Question) -> None:
        self._retrials, self._run, self._question = retrials, retrials.run, question

    def take(self, results: dict[int, CellResult]) -> bool:
        """Whether the question got its marks."""
        candidates, wrong = self._retrials.suspects_of(self._question), self._retrials.wrong
        if not candidates:
            return False
        known = [earlier for earlier in candidates if earlier in wrong]
        # An answer that passed may still be to blame, as by giving a list for an array.
        again = self._with_solutions(causes := known or candidates)
        if not _passes(again, self._question) and known and known != candidates:
            again = self._with_solutions(causes := candidates)
        if not _passes(again, self._question):
            if known:
                self._explain_by_its_own_error(again, results)
            return False
        if self._passes_unanswered():
            return False
        self._award(self._fewest(causes), results)
        return True

    def _fewest(self, causes: list[Question]) -> list[Question]:
        for cause in causes:
            rest = [other for other in causes if other is not cause]
            if rest and _passes(self._with_solutions(rest), self._question):
                causes = rest
        return causes

    def _with_solutions(self, earlier: list[Question]) -> NotebookRun:
        return self._retrials.with_solutions(earlier, self._question)

    def _passes_unanswered(self) -> bool:
        """Whether the instructor's earlier answers alone would pass it."""
        question, notebook = self._question, self._run.plan.notebook
        above = (names_in(c.source).binds for c in notebook.cells[: question.span.start])
        new = _set_afresh(question).difference(*above)
        if any(names_in(cell.graded).needs & new for cell in question.marked):
            return False
        cells = [
            replace(cell, source="")
            if cell.position in question.span and notebook.cells[cell.position].is_answer
            else cell
            for cell in as_written(notebook, solved=True)
        ]
        return _passes(self._retrials.judged(cells, [question]), question)

    def _award(self, causes: list[Question], results: dict[int, CellResult]) -> None:
        message = (
            f"This failed only because of your answer to {_titles(causes)}. "
            "It passes with ours in its place, so it has its marks."
        )
        for position in self._question.span:
            if (old := results.get(position)) and not old.outcome.passed:
                outcome = Outcome.FOLLOW_THROUGH
                results[position] = CellResult(
                    *old.key, outcome, old.points, old.points, message=message
                )

    def _explain_by_its_own_error(self, again: NotebookRun, results: dict[int, CellResult]) -> None:
        """What the first run said may have been about the earlier mistake."""
        for index in again.cells_of(self._question, Role.TEST):
            old = results[position := again.cells[index].position]
            if old.outcome.passed or old.outcome is Outcome.NO_MARK:
                continue
            if again.passed(index):
                told = "This fails because of an earlier answer. Another test of this question "
                told += "fails by its own mistake, so the marks are not carried forward."
                results[position] = replace(old, goal="", message=told, hint="", recognised=False)
            elif (own := result_of(again, index)).behaviour != old.behaviour:
                told = f"With your earlier answers put right, this still fails.\n{own.message}"
                results[position] = replace(own, score=old.score, message=told)


def suspects(workspace: Workspace, run: NotebookRun, question: Question) -> list[Question]:
    """The earlier answers that a question may rest on, and that differ from the instructor's."""
    theirs, ours = workspace.sources(run.cells), run.plan.notebook.cells
    solved = [
        ours[cell.position].source if _is_answer(run, cell) else source
        for cell, source in zip(run.cells, theirs, strict=True)
    ]
    work = _work(run, question)
    # A blank or broken answer defines nothing, so its solution shows what it should have.
    either = [solved[i] if i not in work else source for i, source in enumerate(theirs)]
    needed = supporting(theirs, work) | supporting(either, work)
    return [
        earlier
        for earlier in run.plan.notebook.questions
        if earlier.span.start < question.span.start
        and needed.intersection(answers := run.cells_of(earlier, Role.ANSWER))
        and (
            any(_differ(theirs[index], solved[index]) for index in answers)
            or any(cell.own and _overrides(cell, earlier) for cell in run.cells)
        )
    ]


@functools.lru_cache(maxsize=1024)
def _differ(theirs: str, ours: str) -> bool:
    """By more than comments and layout. Equal code has equal names, which are quicker to get."""
    return names_in(theirs) != names_in(ours) or statements(theirs) != statements(ours)


def _passes(run: NotebookRun, question: Question) -> bool:
    return all(map(run.passed, run.cells_of(question, Role.TEST)))


def _work(run: NotebookRun, question: Question) -> list[int]:
    return [*run.cells_of(question, Role.ANSWER), *run.cells_of(question, Role.TEST)]


def _is_answer(run: NotebookRun, cell: Placed) -> bool:
    return run.plan.role(cell) is Role.ANSWER


def _titles(questions: list[Question]) -> str:
    return " and ".join(question.title for question in questions)


def with_solutions(run: NotebookRun, earlier: list[Question], *asked: Question) -> list[Placed]:
    """The student's cells, with the instructor's answers to the earlier questions."""
    ours = run.plan.notebook.cells
    instructors = {name for c in ours if c.is_code for name in names_in(c.source).defines}
    swapped = {index for question in earlier for index in run.cells_of(question, Role.ANSWER)}
    solved = {name for q in earlier for c in q.answers for name in names_in(c.source).defines}
    to_set = {run.cells_of(q, Role.ANSWER)[0]: solved & _set_afresh(q) for q in asked}
    cells: list[Placed] = []
    for index, cell in enumerate(run.cells):
        added, kept = [], [cell]
        if index in swapped:
            added = _helpers(cell.source, instructors)
            kept = [Placed(cell.position, "code", ours[cell.position].source)]
        elif cell.own and any(_overrides(cell, question) for question in earlier):
            added, kept = _helpers(cell.source, instructors), []
        elif index in to_set:  # what it must work out itself is not handed to it
            added = [f"globals().pop({n!r}, None);" for n in sorted(to_set[index])]
        cells += [*(Placed(cell.position - 1, "code", line, own=True) for line in added), *kept]
    return cells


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
