"""Do the work of `nbgrader autograde` and `generate_feedback`, and of formgrader's buttons.

These commands let a course choose their exporter, and make it before they touch any file. Ours
takes the whole job over at that point. Working a notebook at a time would come too late: nbgrader
would have deleted the last results, and copied the student's files, following their links.
"""

import fnmatch
from typing import Any, NoReturn

from nbconvert.exporters import Exporter
from nbgrader.converters import NbGraderException

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.grading.batch import Options
from gradekit.model.state import State
from gradekit.store.course import Course


class _Takeover(Exporter):
    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)  # type: ignore[no-untyped-call]
        self._converter = parent
        parent.convert_notebooks = self._convert_all

    def from_filename(self, *_: Any, **__: Any) -> NoReturn:
        """Reached only by an nbgrader that no longer works as described above."""
        self._refuse("gradekit does not know this nbgrader. Use gradekit's own commands.")

    def convert(self, course: Course, name: str, students: list[str]) -> None:
        raise NotImplementedError

    def _convert_all(self) -> None:
        wanted = self._converter.coursedir
        try:
            course = Course.from_config(self.config, wanted)
            names = _matching(course.assignments(), wanted.assignment_id)
            for name in names or [course.require_assignment(wanted.assignment_id)]:
                students = _matching(course.students_who_submitted(name), wanted.student_id)
                if not students:
                    self._say(f"{name}: no submission matches {wanted.student_id}.")
                    continue
                self.convert(course, name, students)
                for student in students if wanted.groupshared else ():
                    self._share(name, student)
        except (GradekitError, OSError) as error:
            self._refuse(str(error).replace("--no-sandbox", "--no-sandbox to `gradekit grade`"))

    def _share(self, name: str, student: str) -> None:
        try:
            self._converter.set_permissions(name, student)
        except PermissionError:  # another instructor's files, which that person's run shared
            self._converter.log.debug("Left the permissions of %s as they were.", student)

    def _say(self, message: str) -> None:
        self._converter.log.info("%s", "".join(c if c.isprintable() else " " for c in message))

    def _refuse(self, message: str) -> NoReturn:
        self._converter.log.error("%s", message)
        raise NbGraderException(message) from None


class Grade(_Takeover):
    def convert(self, course: Course, name: str, students: list[str]) -> None:
        summary = api.grade(course, name, Options(students, force=self._converter.force))
        self._say(f"{name}: gradekit graded {summary.graded}; {summary.unchanged} unchanged.")
        for warning in summary.warnings:
            self._say(warning)
        found = api.standings(course, summary.assignment, students)
        for standing in found:
            for flag in standing.flags:
                self._say(f"{standing.student.id}: {flag}")
        if unreadable := [s.student.id for s in found if s.state is State.UNREADABLE]:
            raise GradekitError(
                f"No mark for {', '.join(unreadable)}, though nbgrader will show one. "
                f"`gradekit status {name}` says why."
            )


class Feedback(_Takeover):
    def convert(self, course: Course, name: str, students: list[str]) -> None:
        run = api.feedback(course, name, students).pages
        self._say(f"{name}: gradekit wrote feedback for {len(run.written)}.")
        for student, why in run.skipped.items():
            self._say(f"{student}: {why}")
        if run.skipped:
            raise GradekitError(
                f"No feedback for {', '.join(run.skipped)}. Autograde, then generate it again."
            )


def _matching(names: list[str], pattern: str) -> list[str]:
    """nbgrader takes its ids as patterns for file names."""
    return [pattern] if pattern in names else fnmatch.filter(names, pattern.rstrip("/"))
