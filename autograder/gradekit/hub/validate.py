"""`nbgrader validate` runs a notebook with all its user's rights, so keep it to their own."""

from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.store.course import Course


def refuse_submissions(config_file: str) -> None:
    """nbgrader changes to a notebook's folder before it runs any cell."""
    here, course = Path.cwd(), Course.open(Path(config_file).parent)
    for name in course.assignments():
        for student in course.students_who_submitted(name):
            folders = course.submitted(name, student), course.autograded(name, student)
            if any(here.is_relative_to(folder.resolve()) for folder in folders):
                raise GradekitError(
                    f"{here} holds a student's work, which nbgrader would run with no sandbox. "
                    f"Use: gradekit grade {name} --student {student}"
                )
