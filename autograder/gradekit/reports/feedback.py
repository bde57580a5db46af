"""Feedback pages from the gradebook, as strings or as files in feedback/."""

import contextlib
import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files
from gradekit.model.explanation import Explanations
from gradekit.model.lateness import Lateness
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.student_page import PageMaker, Work
from gradekit.store.course import Course
from gradekit.store.files import TIMESTAMP_FILE, write_file
from gradekit.store.marking.reasons import reasons
from gradekit.store.standing import Standing, State, Student, standings
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.group_work import Group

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


def group_pages(
    course: Course,
    assignment: Assignment,
    members: Mapping[str, str],
    explanations: Explanations | None = None,
) -> dict[str, dict[str, str]]:
    """Pages that a whole group may read, for these members (each with their group's name).

    They hold nothing about one member: no name, deadline, penalty or adjustment of their own.
    """
    if not members:
        return {}
    graded, pages = _GradedClass(course, assignment, None, explanations), {}
    for student in members.keys() & graded.standings.keys():
        own = graded.standings[student]
        shared = replace(
            own,
            student=Student(members[student]),
            group=Group(members[student], (), own.submitter),
            lateness=Lateness(),
            adjustments=[given for given in own.adjustments if given.scope is Scope.SUBMISSION],
            excused=False,
        )
        with contextlib.suppress(GradekitError):
            pages[student] = graded.pages(shared)
    return pages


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
        submitters = only and {standing.submitter for standing in self.standings.values()}
        self._reasons = reasons(course, assignment.name, submitters)
        self._maker = PageMaker(course, assignment)

    def pages(self, standing: Standing) -> dict[str, str]:
        if standing.state in _NO_PAGE or standing.result is None:
            raise GradekitError(_NO_PAGE[standing.state])
        submitted = self._course.submitted(self._assignment.name, standing.submitter)
        work = Work(
            standing,
            standing.result,
            self._executed_notebooks(standing),
            functools.partial(read_inside, submitted),
            self._explanations,
            self._reasons.get(standing.submitter, {}),
        )
        return self._maker.pages(work)

    def _executed_notebooks(self, standing: Standing) -> Files:
        """A run may have replaced them since the result was read, so these bytes are checked."""
        folder = self._course.autograded(self._assignment.name, standing.submitter)
        paths = [folder / notebook.filename for notebook in self._assignment.notebooks]
        found = {}
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                found[path.name] = path.read_bytes()
        if not all(standing.graded_with(name, content) for name, content in found.items()):
            raise GradekitError("It is being graded again, or its grading was interrupted.")
        return found
