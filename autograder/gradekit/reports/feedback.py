"""Feedback pages from the gradebook, as strings or as files in feedback/."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files
from gradekit.model.explanation import Explanations
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.student_page import PageMaker, Work
from gradekit.store import hand_marks
from gradekit.store.course import Course
from gradekit.store.deadlines import TIMESTAMP_FILE
from gradekit.store.files import write_file
from gradekit.store.standing import Standing, State, standings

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


def feedback_pages(
    course: Course, assignment: Assignment, student: str, explanations: Explanations | None = None
) -> dict[str, str]:
    """One student's pages, by the name of each notebook."""
    graded = _GradedClass(course, assignment, [student], explanations)
    return graded.pages(graded.standings[student])


def write_feedback(
    course: Course,
    assignment: Assignment,
    only: Collection[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    explanations: Explanations | None = None,
) -> FeedbackRun:
    """Write the pages of everyone with a current result, and take away those that are outdated."""
    graded, run = _GradedClass(course, assignment, only, explanations), FeedbackRun()
    for done, (student, standing) in enumerate(graded.standings.items(), start=1):
        folder, files = course.feedback(assignment.name, student), {}
        try:
            files = {f"{name}.html": page.encode() for name, page in graded.pages(standing).items()}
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
        superseded = {nb.name for nb in assignment.notebooks} if standing.result else set()
        _remove_outdated(folder, set(files), superseded)
        if progress:
            progress(done, len(graded.standings))
    return run


def _remove_outdated(folder: Path, current: set[str], superseded: set[str]) -> None:
    """Files that someone else put there stay, unless they are pages that our result supersedes."""
    for path in folder.glob("*.html"):
        if path.name not in current and (path.stem in superseded or _OURS in path.read_bytes()):
            path.unlink()


class _GradedClass:
    """Reads what the pages need from the gradebook and the course's folders."""

    def __init__(
        self,
        course: Course,
        assignment: Assignment,
        only: Collection[str] | None,
        explanations: Explanations | None,
    ) -> None:
        self._course, self._assignment, self._explanations = course, assignment, explanations or {}
        self.standings = {s.student.id: s for s in standings(course, assignment, only)}
        for student in sorted(set(only or ()) - self.standings.keys()):
            raise GradekitError(
                f"There is no student {student!r}. `gradekit status {assignment.name}` lists them."
            )
        self._reasons = hand_marks.reasons(course, assignment.name, only)
        self._maker = PageMaker(course, assignment)

    def pages(self, standing: Standing) -> dict[str, str]:
        if standing.state in _NO_PAGE or standing.result is None:
            raise GradekitError(_NO_PAGE[standing.state])
        submitted = self._course.submitted(self._assignment.name, standing.student.id)
        work = Work(
            standing,
            standing.result,
            self._executed_notebooks(standing),
            functools.partial(read_inside, submitted),
            self._explanations,
            self._reasons.get(standing.student.id, {}),
        )
        return self._maker.pages(work)

    def _executed_notebooks(self, standing: Standing) -> Files:
        folder = self._course.autograded(self._assignment.name, standing.student.id)
        paths = [folder / notebook.filename for notebook in self._assignment.notebooks]
        return {path.name: path.read_bytes() for path in paths if path.is_file()}
