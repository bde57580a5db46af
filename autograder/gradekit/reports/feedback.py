"""Feedback pages from the gradebook, as strings or as files in feedback/."""

import contextlib
import functools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files
from gradekit.model.explanation import Explanations
from gradekit.model.lateness import Lateness
from gradekit.model.progress import Progress
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.student_page import PageMaker, Work
from gradekit.store.course import Course
from gradekit.store.files import BOOKKEEPING, digest, write_file
from gradekit.store.marking.reasons import reasons
from gradekit.store.results.explanations import explanations_of
from gradekit.store.standing import Standing, State, Student, standings
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.group_work import Group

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
    """One student's pages, by notebook. Explanations default to those worked out so far."""
    if explanations is None:
        explanations = explanations_of(course, assignment, [student])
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
    progress: Progress = lambda *_: None,
    explanations: Explanations | None = None,
) -> FeedbackRun:
    """Write the pages of everyone with a current result, and take away those that are outdated."""
    graded, run = _GradedClass(course, assignment, only, explanations), FeedbackRun()
    with _written_pages(course, assignment.name) as written:
        for done, (student, standing) in enumerate(graded.standings.items(), start=1):
            folder, current = course.feedback(assignment.name, student), set[str]()
            try:
                current = _write_pages(graded, standing, folder, written)
            except GradekitError as error:
                if only or standing.state is not State.MISSING:
                    run.skipped[student] = str(error)
            else:
                run.written[student] = standing.state
                _copy_release_files(course.submitted(assignment.name, student), folder)
            superseded = {nb.name for nb in assignment.notebooks} if standing.result else set()
            _remove_outdated(folder, current, superseded)
            progress(done, len(graded.standings))
    return run


@contextlib.contextmanager
def _written_pages(course: Course, name: str) -> Iterator[dict[str, Any]]:
    """By student, what their pages were made from, and each page's size and time."""
    path, written = course.state / "feedback" / f"{name}.json", {}
    with contextlib.suppress(OSError, ValueError):
        written = json.loads(path.read_bytes())
    yield written
    write_file(path, json.dumps(written).encode())


def _write_pages(
    graded: "_GradedClass", standing: Standing, folder: Path, written: dict[str, Any]
) -> set[str]:
    """Returns their names. Pages that would come out the same are left as they are."""

    def stamps(names: Iterable[str]) -> dict[str, list[int]]:
        found = ((name, (folder / name).stat()) for name in names if (folder / name).is_file())
        return {name: [status.st_size, status.st_mtime_ns] for name, status in found}

    basis = graded.basis(standing)
    made_from, pages = written.get(standing.student.id, ("", {}))
    if made_from != basis or stamps(pages) != pages:
        pages = {f"{name}.html": page for name, page in graded.pages(standing).items()}
        for name, page in pages.items():
            write_file(folder / name, page.encode())
        written[standing.student.id] = basis, stamps(pages)
    return set(pages)


def _copy_release_files(submitted: Path, folder: Path) -> None:
    for name in BOOKKEEPING:  # `nbgrader release_feedback` reads them
        if (kept := read_inside(submitted, name)) and kept != read_inside(folder, name):
            write_file(folder / name, kept)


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

    def basis(self, standing: Standing) -> str:
        """A digest of all that a student's pages are made from."""
        who, name = standing.submitter, self._assignment.name
        told = [self._explanations.get((who, key)) for key in standing.marks]
        runs = (self._course.autograded(name, who) / n.filename for n in self._assignment.notebooks)
        paths = (self._course.submitted(name, who), *runs)
        changed = [path.exists() and path.stat().st_ctime_ns for path in paths]
        own = ascii((standing, told, self._reasons.get(who), changed))
        return digest({self._shared_basis: own.encode()})

    @functools.cached_property
    def _shared_basis(self) -> str:
        code = sorted(Path(__file__).parent.rglob("*.*"))
        ours = [path.stat().st_mtime_ns for path in code if path.suffix != ".pyc"]
        settings = self._course.settings.trait_values(config=True)
        shared = ascii((self._assignment.notebooks, settings, ours))
        return digest({**self._assignment.files, "": shared.encode()})

    @functools.cached_property
    def _maker(self) -> PageMaker:
        return PageMaker(self._course, self._assignment)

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
