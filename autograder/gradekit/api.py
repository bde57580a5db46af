"""Each thing that gradekit does, as one function. docs/api.md has an example.

The command line, the pages and the hub's plug-ins call these. Each takes a `Course` and the name of
an assignment, returns plain data, and raises `GradekitError` for what the user can put right. Rooms
are imported on use, so that a command loads only what it needs.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradekit.model.progress import Progress
from gradekit.model.site import Terms

if TYPE_CHECKING:
    from collections import Counter

    from gradekit.authoring.building.build import Built
    from gradekit.authoring.otter.convert import Imported
    from gradekit.authoring.verifying.verify import Verdict
    from gradekit.grading.batch import Options, Summary
    from gradekit.grading.live.lifecycle import Publication
    from gradekit.lms.identity.roster import RosterReport
    from gradekit.lms.intake.report import CollectReport
    from gradekit.lms.schedule import DeadlineReport
    from gradekit.lms.tables.fill_in import ExportReport
    from gradekit.model.assignment import Assignment
    from gradekit.model.explanation import Explanations
    from gradekit.model.state import State
    from gradekit.reports.feedback import FeedbackRun
    from gradekit.similarity.search import Similarity
    from gradekit.site.lti import Lti
    from gradekit.site.marking.requests import Marking
    from gradekit.site.state import Site
    from gradekit.store.course import Course
    from gradekit.store.site.offers import Offer
    from gradekit.store.standing import Standing
    from gradekit.store.term import TermMark
    from gradekit.store.totals.group_work import Group
    from gradekit.targets.gradescope.bundle import Bundled


def _quietly(*_: object) -> None:
    """The progress of a caller that shows none."""


def open_course(folder: Path | str = ".") -> Course:
    from gradekit.store.course import Course

    return Course.open(Path(folder))


def assignment(course: Course, name: str) -> Assignment:
    """Its notebooks, questions and points, as the source now has them."""
    from gradekit.store.assignments.source import load_assignment

    return load_assignment(course, name)


# Writing assignments


def init(folder: Path) -> list[str]:
    """Make a course with the five assignments. Returns their names."""
    from gradekit.authoring.scaffold import init_course

    return init_course(folder)


def new(course: Course, name: str, suffix: str = ".ipynb") -> list[Path]:
    """Start an assignment from the template, as `.ipynb`, `.py` or `.md`."""
    from gradekit.authoring.scaffold import new_assignment

    return new_assignment(course, name, suffix)


def import_otter(course: Course, master: Path, name: str) -> Imported:
    from gradekit.authoring.otter import convert

    return convert.import_otter(course, master, name)


def to_text(course: Course, name: str, suffix: str = ".py") -> list[Path]:
    from gradekit.authoring.building.texts import convert_to_text

    return convert_to_text(course, name, suffix)


def source_names(course: Course, name: str | None = None) -> list[str]:
    """That assignment, or else all of them. They may be only text so far."""
    from gradekit.store.assignments import source, text_source

    return [source.require_source(course, name)] if name else text_source.assignment_names(course)


def move_out_texts(course: Course, name: str | None = None) -> Iterable[str]:
    """Move text sources out of the folders that are released, and say which moved."""
    from gradekit.authoring.building import texts

    return texts.move_out_texts(course, name)


def build(course: Course, name: str, *, single_file: Path | None = None) -> Built:
    """Write the release, its zip and the solutions."""
    from gradekit.authoring.building import build as building

    return building.build(course, name, single=single_file)


def stale_files(course: Course, name: str) -> list[str]:
    """What `build` would change."""
    from gradekit.authoring.building import build as building

    return building.stale_files(course, name)


def verify(
    course: Course,
    name: str,
    *,
    mutants: bool = True,
    force: bool = False,
    progress: Progress = _quietly,
) -> Verdict:
    """Test an assignment's tests."""
    from gradekit.authoring.verifying import verify as verifying

    return verifying.verify(course, name, mutants=mutants, force=force, progress=progress)


def bundle(
    course: Course,
    name: str,
    path: Path,
    *,
    memory_mb: int = 768,
    minutes: float = 10,
    libraries: Sequence[str] = (),
) -> Bundled:
    """Write an autograder for Gradescope."""
    from gradekit.targets.gradescope.bundle import write_bundle

    return write_bundle(
        course, name, path, memory_mb=memory_mb, minutes=minutes, libraries=libraries
    )


# The class and its work


def roster(course: Course, file: Path) -> RosterReport:
    from gradekit.lms.identity.roster import import_roster

    return import_roster(course, file)


def collect(
    course: Course,
    name: str,
    download: Path | None = None,
    *,
    roster: Path | None = None,
    matches: Sequence[tuple[str, str]] = (),
    before_due: bool = False,
    force: bool = False,
    progress: Progress = _quietly,
) -> CollectReport:
    """Bring in a zip or a folder, or with neither the nbgrader exchange."""
    from gradekit.lms.intake import collect as collecting

    return collecting.collect(
        course,
        course.require_assignment(name),
        download,
        roster=roster,
        matches=matches,
        before_due=before_due,
        force=force,
        progress=progress,
    )


def due(course: Course, name: str, when: str = "") -> DeadlineReport:
    """Set the deadline from a time as a person types it. With none, only report it."""
    from gradekit.lms.schedule import change_deadline

    return change_deadline(course, course.require_assignment(name), when)


def extend(course: Course, name: str, student: str, when: str = "") -> str:
    from gradekit.lms.schedule import change_extension

    return change_extension(course, course.require_assignment(name), student, when)


def groups(
    course: Course, name: str, file: Path | None = None, *, clear: bool = False
) -> tuple[list[Group], list[str]]:
    """Set the groups from a file, or clear them. Returns the groups, and notes on the file."""
    from gradekit.lms.grants import clear_groups, list_groups
    from gradekit.lms.identity.group_file import import_groups

    name = course.require_assignment(name)
    if clear:
        clear_groups(course, name)
    notes = import_groups(course, name, file) if file else []
    if file or clear:
        from gradekit.grading.live.lifecycle import settle_class

        settle_class(course, name)  # a group shares its attempts on the site
    return list(list_groups(course, name)), notes


def excuse(course: Course, name: str, student: str, reason: str | None = "") -> str:
    """Leave an assignment out of a student's term, or with None count it again. Returns the id."""
    from gradekit.lms import grants

    return grants.excuse(course, course.require_assignment(name), student, reason)


def adjust(
    course: Course,
    name: str,
    student: str,
    points: float,
    *,
    reason: str,
    marker: str,
    member: bool = False,
) -> list[str]:
    """Give a bonus or a penalty to a submission, or to one member of its group."""
    from gradekit.lms import grants
    from gradekit.store.totals.granted import Scope

    scope = Scope.MEMBER if member else Scope.SUBMISSION
    return grants.adjust(course, assignment(course, name), student, points, reason, marker, scope)


# Marks


def warm_up(name: str, *, force: bool = False) -> None:
    """Start the sandbox for a `grade` in the working folder, while the course is being opened."""
    from gradekit.store.results.recent import probably_changed

    if force or probably_changed(Path(), Path(name).name):
        from gradekit.engine.host.choose import start_early

        start_early(Path("source", Path(name).name).glob("*.ipynb"))


def grade(
    course: Course,
    name: str,
    options: Options | None = None,
    progress: Progress = _quietly,
    waiting: Callable[[], None] = _quietly,
) -> Summary:
    """Grade what is new or changed. `waiting` is called if another run has to end first."""
    from gradekit.grading.batch import Options, grade_class
    from gradekit.grading.live.lifecycle import settle_class

    settle_class(course, course.require_assignment(name), progress)
    return grade_class(course, name, options or Options(), progress, waiting)


def standings(
    course: Course,
    loaded: Assignment,
    students: Collection[str] | None = None,
    *,
    just_graded: bool = False,
) -> list[Standing]:
    """Each student's marks, flags and lateness. `loaded` comes from `assignment`."""
    from gradekit.store import standing

    return standing.standings(course, loaded, students, just_graded=just_graded)


def explain(
    course: Course,
    loaded: Assignment,
    students: Collection[str] | None = None,
    progress: Progress = _quietly,
) -> Explanations:
    """Where each failed answer went wrong. Only what is not yet known is worked out."""
    from gradekit.grading.explain.whole_class import explain_class

    return explain_class(course, loaded, students, progress)


@dataclass(frozen=True)
class Feedback:
    pages: FeedbackRun
    archive: Path | None  # for the LMS that the work came from
    advice: Sequence[str]  # on uploading it


def feedback(
    course: Course,
    name: str,
    students: Collection[str] | None = None,
    progress: Progress = _quietly,
) -> Feedback:
    """Write each student's page."""
    from gradekit.lms.feedback_zip import upload_advice, write_feedback_zip
    from gradekit.reports.feedback import write_feedback

    loaded = assignment(course, name)
    explanations = explain(course, loaded, students, progress)
    pages = write_feedback(course, loaded, students, progress, explanations)
    archive = write_feedback_zip(course, loaded.name, explanations)
    return Feedback(pages, archive, upload_advice(course, loaded.name) if archive else ())


def feedback_pages(course: Course, loaded: Assignment, student: str) -> dict[str, str]:
    """One student's pages, by notebook. It runs no code, so it has the explanations made so far."""
    from gradekit.reports import feedback as pages

    return pages.feedback_pages(course, loaded, student)


def report(course: Course, name: str, path: Path, progress: Progress = _quietly) -> Counter[State]:
    """Write the class report. Returns how many students are in each state."""
    from gradekit.reports.class_report import write_report

    loaded = assignment(course, name)
    return write_report(course, loaded, path, explain(course, loaded, None, progress))


def export(course: Course, name: str, path: Path, progress: Progress = _quietly) -> Counter[State]:
    """Write the marks as a table, or to a .json file with their explanations."""
    from gradekit.reports.json_export import write_json
    from gradekit.reports.table import write_table

    loaded = assignment(course, name)
    if path.suffix.lower() == ".json":
        return write_json(course, loaded, path, explain(course, loaded, None, progress))
    return write_table(course, loaded, path)


def export_into(
    course: Course,
    name: str | None,
    lms_file: Path,
    path: Path,
    *,
    column: str | None = None,
    out_of: float | None = None,
) -> ExportReport:
    """Fill final marks into a copy of the LMS's grade file. With no name, those of the term."""
    from gradekit.lms.tables import export as tables

    options: dict[str, Any] = {"column_title": column, "out_of": out_of}
    if name is not None:
        return tables.export_into(course, assignment(course, name), lms_file, path, **options)
    marks = {mark.student.id: mark.mark for mark in term(course)}
    return tables.export_marks(course, marks, lms_file, path, title="Term mark", **options)


def term(course: Course) -> list[TermMark]:
    """Each student's mark for the course."""
    from gradekit.store.term import term_marks

    return term_marks(course)


def export_term(marks: Sequence[TermMark], path: Path) -> None:
    """Write the marks that `term` gave as a table."""
    from gradekit.reports.term_table import write_term_table

    write_term_table(marks, path)


def similar(
    course: Course,
    name: str,
    against: Sequence[Path] = (),
    top: int | None = None,
    progress: Progress = _quietly,
) -> Similarity:
    """Pairs of submissions that are more alike than chance explains, or the `top` ones."""
    from gradekit.similarity.search import find_similar

    return find_similar(course, assignment(course, name), against, top, progress)


# The course site


def open_assignment(course: Course, name: str, terms: Terms | None = None) -> tuple[Offer, Offer]:
    """Let students download and submit. Returns what was on offer before, and what is now."""
    from gradekit.grading.live import lifecycle

    if not course.has_release(name := course.require_assignment(name)):
        build(course, name)
    return lifecycle.open_assignment(course, assignment(course, name), terms or Terms())


def close_assignment(
    course: Course, name: str, progress: Progress = _quietly
) -> tuple[int, list[str]]:
    """Returns how many students handed in on the site, and those whose extension it cuts short."""
    from gradekit.grading.live import lifecycle

    cut_short = lifecycle.close_assignment(course, name := course.require_assignment(name))
    return lifecycle.settle_class(course, name, progress), cut_short


def publish(course: Course, name: str, progress: Progress = _quietly) -> Publication:
    """Grade and explain whatever is new, show students their marks, and send them to the LMS."""
    from gradekit.grading.live import lifecycle

    published = lifecycle.publish(course, course.require_assignment(name), progress)
    explain(course, published.graded.assignment, None, progress)
    published.sent_to_lms = lti(course).on_publish(published.graded.assignment.name)
    return published


def withdraw(course: Course, name: str) -> None:
    """Hide published marks again."""
    from gradekit.grading.live import lifecycle

    lifecycle.withdraw(course, course.require_assignment(name))


def answers_left_out(course: Course, name: str) -> list[str]:
    """Who answers a question in their last attempt that the attempt which counts leaves blank."""
    from gradekit.grading.live import counting

    return counting.answers_left_out(course, name)


@contextlib.contextmanager
def site(course: Course) -> Iterator[Site]:
    """The site's people and their links, and all that its pages show and do."""
    from gradekit.site.state import Site
    from gradekit.store.gradebook import Gradebook

    with Gradebook(course) as gradebook:
        yield Site(course, gradebook)


@contextlib.contextmanager
def marking(course: Course) -> Iterator[Marking]:
    """All that the marking page shows and does."""
    from gradekit.site.marking.requests import Marking
    from gradekit.store.gradebook import Gradebook

    with Gradebook(course) as gradebook:
        yield Marking(course, gradebook)


def lti(course: Course) -> Lti:
    """The connection to an LMS, with a method for each `gradekit lti` command."""
    from gradekit.site.lti import Lti

    return Lti(course)
