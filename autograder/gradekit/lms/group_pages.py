"""Feedback that an LMS will give to a whole group, and that therefore holds nothing personal."""

import contextlib
import functools
from collections.abc import Mapping

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.model.explanation import Explanations
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.student_page import PageMaker, Work
from gradekit.store import hand_marks
from gradekit.store.adjustments import Scope
from gradekit.store.course import Course
from gradekit.store.standing import Standing, State, Student, standings


def group_pages(
    course: Course, assignment: Assignment, titles: Mapping[str, str], explanations: Explanations
) -> dict[str, dict[str, str]]:
    """`titles` gives one member of each group, with its name. Returns their pages by notebook."""
    if not titles:
        return {}
    maker, reasons = (
        PageMaker(course, assignment),
        hand_marks.reasons(course, assignment.name, None),
    )
    pages = {}
    for member in standings(course, assignment, titles):
        if member.result is None or member.state is State.STALE:
            continue
        title = titles[member.student.id]
        # Lateness is left out too, because an extension is one member's private matter.
        shared = Standing(
            Student(title),
            member.state,
            member.result,
            member.marks,
            member.comments,
            adjustments=[a for a in member.adjustments if a.scope is Scope.SUBMISSION],
        )
        executed = course.autograded(assignment.name, member.submitter)
        paths = [executed / notebook.filename for notebook in assignment.notebooks]
        notebooks = {path.name: path.read_bytes() for path in paths if path.is_file()}
        if all(member.graded_with(name, content) for name, content in notebooks.items()):
            read = functools.partial(
                read_inside, course.submitted(assignment.name, member.submitter)
            )
            own_reasons = reasons.get(member.submitter, {})
            found = {key: explanations.get((member.submitter, key)) for key in member.marks}
            explained = {(title, key): one for key, one in found.items() if one}
            work = Work(shared, member.result, notebooks, read, explained, own_reasons)
            with contextlib.suppress(GradekitError):  # `feedback` lists who has no page, and why
                pages[member.student.id] = maker.pages(work)
    return pages
