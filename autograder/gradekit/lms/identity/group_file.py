"""Set an assignment's groups from a file with a row for each student."""

from collections import defaultdict
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import Key
from gradekit.lms.tables.grade_file import Activity, bad_row
from gradekit.lms.vendors.recognise import read_grade_file
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.groups import set_groups


def import_groups(course: Course, assignment: str, path: Path) -> list[str]:
    """All of the file is taken, or none. Returns notes for the user."""
    file, groups, notes = read_grade_file(path, course.zone), defaultdict(list), []
    group_of: dict[str, str] = {}
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        directory = Directory(course, db)
        for row, person in file.people:
            if not (name := file.activity.get(row.line, Activity()).group):
                notes.append(f"line {row.line}: {person} is in no group")
                continue
            try:
                student = directory.by_key(person).student or directory.require(
                    person.keys.get(Key.ID) or person.name or person.handle
                )
            except GradekitError as error:
                raise GradekitError(f"{path}, line {row.line}: {error}") from error
            if group_of.setdefault(student, name) != name:
                cause = f"{student} is in both {group_of[student]!r} and {name!r}"
                raise bad_row(file.table, row, cause, "Put each student in one group")
            groups[name].append(student)
        if not groups:
            raise GradekitError(
                f"{path} puts nobody in a group. Give it a row for each student, under a header "
                "such as: group,student"
            )
        set_groups(course, db, assignment, groups)
    return notes
