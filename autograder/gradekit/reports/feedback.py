"""A self-contained page for each student and notebook."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Question, Role
from gradekit.model.ipynb import Json
from gradekit.model.result import Outcome
from gradekit.reports.markup import Author
from gradekit.reports.notebook_view import Block, NotebookView, read_inside
from gradekit.reports.pages import render
from gradekit.store import hand_marks
from gradekit.store.course import Course
from gradekit.store.deadlines import TIMESTAMP_FILE
from gradekit.store.files import write_file
from gradekit.store.standing import Mark, Standing, State, standings

RELEASE_FILES = (TIMESTAMP_FILE, "submission_secret.txt")  # `nbgrader release_feedback` reads them
_OURS = b'<meta name="generator" content="gradekit">'
_NO_PAGE = {
    State.MISSING: "Nothing was submitted.",
    State.UNGRADED: "It is not graded yet.",
    State.STALE: "The submission, tests or settings changed after it was graded.",
}


@dataclass
class FeedbackRun:
    written: dict[str, State] = field(default_factory=dict)  # by student
    skipped: dict[str, str] = field(default_factory=dict)  # by student, why


def write_feedback(
    course: Course,
    assignment: Assignment,
    only: Collection[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> FeedbackRun:
    """Write the pages of everyone with a current result, and take away those that are outdated."""
    pages, run = _Pages(course, assignment, only), FeedbackRun()
    for done, (student, standing) in enumerate(pages.standings.items(), start=1):
        folder, files = course.feedback(assignment.name, student), {}
        try:
            files = {f"{name}.html": pages.page(student, name).encode() for name in pages.views}
        except GradekitError as error:
            if only or standing.state is not State.MISSING:
                run.skipped[student] = str(error)
        else:
            run.written[student] = standing.state
            submitted = course.submitted(assignment.name, student)
            files |= {
                name: kept for name in RELEASE_FILES if (kept := read_inside(submitted, name))
            }
        for name, content in files.items():
            write_file(folder / name, content)
        superseded = set(pages.views) if standing.result else set()
        _remove_outdated(folder, set(files), superseded)
        if progress:
            progress(done, len(pages.standings))
    return run


def _remove_outdated(folder: Path, current: set[str], superseded: set[str]) -> None:
    """Files that someone else put there stay, unless they are pages that our result supersedes."""
    for path in folder.glob("*.html"):
        if path.name not in current and (path.stem in superseded or _OURS in path.read_bytes()):
            path.unlink()


@dataclass(frozen=True)
class _Verdict:
    label: str
    tone: str  # a style: good, part, bad, wait or none


@dataclass(frozen=True)
class _Part:
    """A cell on the page, with its mark and what a marker said about it."""

    block: Block
    mark: Mark | None
    verdict: _Verdict | None
    comment: Markup


@dataclass(frozen=True)
class _Section:
    lead_in: Markup
    title: Markup
    points: float
    score: float | None  # None while any of it awaits a mark
    verdict: _Verdict
    parts: list[_Part]


class _Pages:
    def __init__(self, course: Course, assignment: Assignment, only: Collection[str] | None):
        self._course, self._assignment = course, assignment
        self.standings = {s.student.id: s for s in standings(course, assignment, only)}
        for student in sorted(set(only or ()) - self.standings.keys()):
            raise GradekitError(
                f"There is no student {student!r}. `gradekit status {assignment.name}` lists them."
            )
        self._reasons = hand_marks.reasons(course, assignment.name, only)
        self.views = {nb.name: NotebookView(course, assignment, nb) for nb in assignment.notebooks}

    def page(self, student: str, notebook: str) -> str:
        standing, view = self.standings[student], self.views[notebook]
        if standing.state in _NO_PAGE or standing.result is None:
            raise GradekitError(_NO_PAGE[standing.state])
        marks = [mark for (name, _), mark in standing.marks.items() if name == notebook]
        unread = view.unreadable(standing.result)
        cells = [] if unread else view.read(student)
        questions = view.notebook.questions
        if unread and all(mark.score is None for mark in marks):
            questions = ()
        opening = range(-1, questions[0].span.start if questions else len(view.notebook.cells))
        # A hand mark that must be checked again was given to another answer, so it is left out.
        settled = [mark for mark in standing.marks.values() if not mark.awaited]
        earned = sum(mark.score or 0 for mark in settled)
        return render(
            "feedback.html",
            assignment=self._assignment,
            notebook=view.notebook,
            standing=standing,
            earned=earned,
            total=earned - standing.penalty_on(self._course.settings, settled),
            awaited=sum(m.result.points for m in standing.marks.values() if m.awaited),
            opening=list(self._parts(standing, view, cells, opening)) if cells else [],
            sections=[self._section(standing, view, cells, question) for question in questions],
        )

    def _section(
        self, standing: Standing, view: NotebookView, cells: list[Json], question: Question
    ) -> _Section:
        parts = list(self._parts(standing, view, cells, question.span))
        marks = [part.mark for part in parts if part.mark]
        score = (
            None if any(mark.awaited for mark in marks) else sum(mark.score or 0 for mark in marks)
        )
        verdict = _overall(marks, score, question.points)
        lead_in, title = view.lead_ins[question.id], view.titles[question.id]
        return _Section(lead_in, title, question.points, score, verdict, parts)

    def _parts(
        self, standing: Standing, view: NotebookView, cells: list[Json], span: range
    ) -> Iterator[_Part]:
        student = standing.student.id
        if cells:
            blocks = list(view.blocks(student, cells, span))
        else:  # an unreadable file can still be given marks by hand
            blocks = [view.given(i) for i in span if view.notebook.cells[i].is_marked]
        for block in blocks:
            key = (view.notebook.name, block.cell.grade_id if block.cell else "")
            mark, comment = standing.marks.get(key), standing.comments.get(key, "")
            if mark and mark.manual is not None and block.cell and block.cell.role is Role.TEST:
                comment = self._reasons.get(student, {}).get((key, mark.manual), "")
            if mark and mark.recheck:  # it was written about an earlier answer
                comment = ""
            said = Author(macros=view.instructor.macros).comment(comment) if comment else Markup()
            yield _Part(block, mark, _verdict(mark) if mark else None, said)


def _tone(score: float, points: float) -> str:
    return "good" if round(score - points, 6) >= 0 else "part" if score > 0 else "bad"


def _verdict(mark: Mark) -> _Verdict:
    outcome, tone = mark.result.outcome, _tone(mark.score or 0, mark.result.points)
    if mark.awaited:
        return _Verdict("No mark yet" if outcome is Outcome.NO_MARK else "Awaiting marking", "wait")
    if mark.manual is not None:
        return _Verdict("Marked by hand", tone)
    if outcome is Outcome.NOT_ATTEMPTED:
        return _Verdict("Not attempted", "none")
    if outcome is Outcome.FAILED and mark.auto:
        return _Verdict("Partly right", "part")
    return _Verdict(outcome.capitalize(), tone if outcome.passed else "bad")


def _overall(marks: list[Mark], score: float | None, points: float) -> _Verdict:
    verdicts = [_verdict(mark) for mark in marks]
    tones = {verdict.tone for verdict in verdicts}
    if score is None:
        return next(verdict for verdict in verdicts if verdict.tone == "wait")
    if tones <= {"none"}:
        return verdicts[0] if verdicts else _Verdict("Not marked", "none")
    if not points:
        return _Verdict("Passed", "good") if tones == {"good"} else _Verdict("Failed", "bad")
    tone = _tone(score, points)
    if tone == "good" and any(m.result.outcome is Outcome.FOLLOW_THROUGH for m in marks):
        return _Verdict("Follow-through", tone)
    return _Verdict({"good": "Full marks", "part": "Partly right", "bad": "No marks"}[tone], tone)
