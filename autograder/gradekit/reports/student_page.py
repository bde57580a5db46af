"""A student's page for each notebook, as a string, from plain data."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from markupsafe import Markup

from gradekit.analysis.syntax import statements
from gradekit.model.assignment import Assignment, CellKey, Files, Question, Role
from gradekit.model.explanation import Explanation, Explanations, Kind
from gradekit.model.ipynb import Json
from gradekit.model.result import Outcome, Result
from gradekit.model.times import spell_date
from gradekit.reports import markup, wording
from gradekit.reports.notebook_view import Block, NotebookView
from gradekit.reports.pages import render
from gradekit.reports.wording import Verdict
from gradekit.store.course import Course
from gradekit.store.standing import Mark, Standing, Student


@dataclass(frozen=True)
class Work:
    """All that is known of one student's graded work."""

    standing: Standing
    result: Result
    notebooks: Files  # executed, by file name
    read_file: Callable[[str], bytes | None]  # from the submission, for pictures in answers
    explanations: Explanations
    reasons: Mapping[tuple[CellKey, float], str] = field(default_factory=dict)  # for overrides
    preview: bool = False  # only the visible tests have run


@dataclass(frozen=True)
class _Part:
    """A cell on the page, with its mark and what is said about it."""

    block: Block
    comment: Markup
    mark: Mark | None = None
    verdict: Verdict | None = None
    overridden: bool = False  # a marker changed what a test gave
    diagnosed: bool = False  # the test's own message and hint still hold
    explanation: Explanation | None = None


@dataclass(frozen=True)
class _Section:
    lead_in: Markup
    title: Markup
    points: float
    score: float | None  # None while any of it awaits a mark
    verdict: Verdict
    parts: list[_Part]


class PageMaker:
    """Renders the instructor's text once, for all the pages of an assignment."""

    def __init__(self, course: Course, assignment: Assignment) -> None:
        self._course, self._assignment = course, assignment
        self._views = [NotebookView(assignment, nb) for nb in assignment.notebooks]

    def preview(
        self, student: str, result: Result, notebooks: Files, files: Files
    ) -> dict[str, str]:
        """The pages for a run of the visible tests alone. They give no marks."""
        marks = {cell.key: Mark(cell, cell.score, None, None, False) for cell in result.cells}
        standing = Standing(Student(student), result=result, marks=marks)
        return self.pages(Work(standing, result, notebooks, files.get, {}, preview=True))

    def pages(self, work: Work) -> dict[str, str]:
        """By the name of each notebook."""
        standing, settings = work.standing, self._course.settings
        # A hand mark that must be checked again was given to another answer, so it is left out.
        settled = [mark for mark in standing.marks.values() if not mark.awaited]
        summary = {
            "assignment": self._assignment,
            "standing": standing,
            "preview": work.preview,
            "cause": wording.why_ungraded(work.result.error),
            "earned": sum(mark.score or 0 for mark in settled),
            "penalty": standing.penalty_on(settings, settled),
            "total": standing.total_of(settings, settled),
            "late_rule": standing.lateness.rule(settings),
            "date": functools.partial(spell_date, zone=self._course.zone),
            "awaited": sum(m.result.points for m in standing.marks.values() if m.awaited),
        }
        return {view.notebook.name: _Page(view, work).render(summary) for view in self._views}


class _Page:
    def __init__(self, view: NotebookView, work: Work) -> None:
        self._view, self._work, self._name = view, work, view.notebook.name
        self._marks = {
            grade_id: mark
            for (notebook, grade_id), mark in work.standing.marks.items()
            if notebook == self._name
        }
        self._author = view.student(work.read_file)
        self._cells: list[Json] = []
        if not view.unreadable(work.result):
            self._cells = view.executed_cells(work.notebooks.get(view.notebook.filename, b""))
        self._lines_to_mark: dict[str, set[int]] = defaultdict(set)
        for mark in self._marks.values():
            if (explanation := self._explanation(mark)) and explanation.line:
                self._lines_to_mark[explanation.cell].add(explanation.line)

    def render(self, summary: Mapping[str, object]) -> str:
        notebook = self._view.notebook
        anything_to_show = self._cells or any(m.score is not None for m in self._marks.values())
        questions = notebook.questions if anything_to_show else ()
        opening = range(-1, questions[0].span.start if questions else len(notebook.cells))
        return render(
            "feedback.html",
            notebook=notebook,
            unreadable=not self._cells,
            opening=list(self._parts(opening)) if self._cells else [],
            sections=[self._section(question) for question in questions],
            **summary,
        )

    def _section(self, question: Question) -> _Section:
        parts = list(self._parts(question.span))
        for number, part in enumerate(parts):  # a question's failed tests share one explanation
            if part.explanation in (earlier.explanation for earlier in parts[:number]):
                parts[number] = replace(part, explanation=None)
        marks = [part.mark for part in parts if part.mark]
        score = None if any(m.awaited for m in marks) else sum(m.score or 0 for m in marks)
        if self._work.preview:
            verdict = wording.worst([part.verdict for part in parts if part.verdict])
        else:
            verdict = wording.verdict_on_question(marks, question.points)
        lead_in, title = self._view.lead_ins[question.id], self._view.titles[question.id]
        return _Section(lead_in, title, question.points, score, verdict, parts)

    def _parts(self, span: range) -> Iterator[_Part]:
        view = self._view
        if self._cells:
            return map(self._part, view.blocks(self._author, self._cells, span))
        # An unreadable file can still be given marks by hand.
        return (self._part(view.given(i)) for i in span if view.notebook.cells[i].is_marked)

    def _part(self, block: Block) -> _Part:
        if block.cell is None:
            return _Part(block, Markup())
        cell, mark = block.cell, self._marks.get(block.cell.grade_id)
        if block.kind == "answer" and block.is_code and cell.grade_id in self._lines_to_mark:
            lines = self._lines_to_mark[cell.grade_id]
            block = replace(block, html=markup.python(block.typed, lines))
        comment = self._comment((self._name, cell.grade_id), cell.role, mark)
        if mark is None:
            return _Part(block, comment)
        if self._work.preview:
            verdict = wording.verdict_on_trial(mark.result, bool(statements(cell.released)))
        else:
            verdict = wording.verdict_on_mark(mark)
        by_hand = wording.is_changed_by_hand(mark)
        overridden = by_hand and cell.role is Role.TEST and mark.auto is not None
        diagnosed = _diagnosis_holds(mark)
        return _Part(block, comment, mark, verdict, overridden, diagnosed, self._explanation(mark))

    def _comment(self, key: CellKey, role: Role, mark: Mark | None) -> Markup:
        if mark and mark.recheck:  # it was written about an earlier answer
            return Markup()
        if mark and mark.manual is not None and role is Role.TEST:
            words = self._work.reasons.get((key, mark.manual), "")
        else:
            words = self._work.standing.comments.get(key, "")
        return self._author.comment(words) if words else Markup()

    def _explanation(self, mark: Mark) -> Explanation | None:
        found = self._work.explanations.get((self._work.standing.submitter, mark.result.key))
        wanted = _diagnosis_holds(mark) and not mark.result.outcome.passed
        return found if found and wanted and found.kind is not Kind.HINT else None


def _diagnosis_holds(mark: Mark) -> bool:
    """Beside a marker's own mark, a test's message stays only if both found the answer wrong."""
    result = mark.result
    if result.outcome in (Outcome.NOT_ATTEMPTED, Outcome.NO_MARK) and mark.manual is not None:
        return False
    if not wording.is_changed_by_hand(mark):
        return True
    return not result.outcome.passed and (mark.score or 0) < result.points
