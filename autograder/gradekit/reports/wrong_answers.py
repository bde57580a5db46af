"""Group a class's wrong answers by what they do, and not by how they are typed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from gradekit.model.assignment import Assignment, CellKey, Question
from gradekit.model.explanation import Explanations
from gradekit.model.result import CellResult, Outcome
from gradekit.store.standing import Standing

_WRONG = (Outcome.FAILED, Outcome.TIMED_OUT, Outcome.OUT_OF_MEMORY, Outcome.CRASHED)


class Basis(StrEnum):
    """What the answers in a group have in common, from the most telling to the least."""

    HINT = "the same recognised mistake"
    EXPLANATION = "the same slip"
    BEHAVIOUR = "the same wrong results"
    MESSAGE = "the same message"


@dataclass(frozen=True)
class Mistake:
    basis: Basis
    label: str  # plain text, in which `backticks` set code
    behaviour: str = ""

    @property
    def id(self) -> str:
        """The same on every run, so that a page can name a group in a request."""
        described = ascii((self.basis.name, self.label, self.behaviour))
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    @property
    def is_named(self) -> bool:
        return self.basis in (Basis.HINT, Basis.EXPLANATION)


@dataclass(frozen=True)
class Group:
    mistake: Mistake
    students: tuple[str, ...]


@dataclass(frozen=True)
class QuestionGroup(Group):
    notebook: str
    question: Question


def groups_for_test(
    key: CellKey, everyone: Iterable[Standing], explanations: Explanations
) -> list[Group]:
    """The largest first. Each student whose current result fails this test is in exactly one."""
    return _grouped(
        (standing.student.id, mistake)
        for standing in everyone
        for mistake in _mistakes(standing, [key], explanations)
    )


def groups_by_question(
    assignment: Assignment, everyone: Sequence[Standing], explanations: Explanations
) -> list[QuestionGroup]:
    """The largest first. One mistake counts once for a student, however many tests it fails."""
    found = []
    for notebook in assignment.notebooks:
        for question in notebook.questions:
            keys = [(notebook.name, cell.grade_id) for cell in question.marked]
            groups = _grouped(
                (standing.student.id, mistake)
                for standing in everyone
                for mistake in _most_telling(list(_mistakes(standing, keys, explanations)))
            )
            found += [QuestionGroup(g.mistake, g.students, notebook.name, question) for g in groups]
    return sorted(found, key=lambda group: -len(group.students))


def _most_telling(mistakes: list[Mistake]) -> set[Mistake]:
    return {mistake for mistake in mistakes if mistake.is_named} or set(mistakes[:1])


def _grouped(made: Iterable[tuple[str, Mistake]]) -> list[Group]:
    students = defaultdict(list)
    for student, mistake in made:
        students[mistake].append(student)
    groups = [Group(mistake, tuple(sorted(ids))) for mistake, ids in students.items()]
    return sorted(groups, key=lambda g: (-len(g.students), g.mistake.label, g.mistake.id))


def _mistakes(
    standing: Standing, keys: Sequence[CellKey], explanations: Explanations
) -> Iterator[Mistake]:
    if standing.total is None:  # the result is missing or out of date
        return
    for key in keys:
        if (mark := standing.marks.get(key)) and mark.result.outcome in _WRONG:
            explanation = explanations.get((standing.submitter, key))
            yield _mistake(mark.result, explanation.group if explanation else "")


def _mistake(result: CellResult, slip: str) -> Mistake:
    if result.recognised:
        return Mistake(Basis.HINT, result.hint)
    if slip:
        return Mistake(Basis.EXPLANATION, slip)
    # Later lines of a message quote the student's code, which is how the answer was typed.
    said = result.message.partition("\n")[0] or f"{result.outcome.capitalize()}."
    label = f"“{result.goal}”: {said}" if result.goal else said
    return Mistake(Basis.BEHAVIOUR if result.behaviour else Basis.MESSAGE, label, result.behaviour)
