"""Explain a class's failed answers, and keep the explanations until a result changes."""

import contextlib
import logging
from collections.abc import Collection, Iterator

from gradekit.model.assignment import Assignment
from gradekit.model.explanation import Explanations
from gradekit.model.progress import Progress
from gradekit.store.course import Course
from gradekit.store.results.explanations import StoredExplanations


def explain_class(
    course: Course,
    assignment: Assignment,
    only: Collection[str] | None = None,
    progress: Progress = lambda *_: None,
) -> Explanations:
    stored = StoredExplanations(course, assignment)
    students = stored.missing(only)
    if not students or any(notebook.kernel for notebook in assignment.notebooks):
        return stored.current()
    # Most calls find nothing missing, and loading the engine takes a fifth of a second.
    from gradekit.grading.explain.class_run import explain_students

    with _never_stopping_feedback():
        try:
            explain_students(course, assignment, stored, students, progress)
        finally:
            stored.save()
    return stored.current()


@contextlib.contextmanager
def _never_stopping_feedback() -> Iterator[None]:
    """What was not stored is tried again next time."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("Some explanations are missing: %s", error)
