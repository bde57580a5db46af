"""Excuse work, adjust a total and look at groups, for students named as a TA types them."""

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory
from gradekit.model.assignment import Assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.adjustments import check_adjustment, set_adjustment, set_excused
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.group_work import Group, read_groups
from gradekit.store.totals.groups import set_groups


def excuse(course: Course, assignment: str, who: str, reason: str | None) -> str:
    """With None, the assignment counts again. Returns the student's id and name."""
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        directory = Directory(course, db)
        set_excused(course, db, assignment, student := directory.require(who), reason)
    return directory.describe(student)


def adjust(
    course: Course,
    assignment: Assignment,
    who: str,
    points: float,
    reason: str,
    marker: str,
    scope: Scope,
) -> list[str]:
    """Returns the ids of the students whom it reaches."""
    check_adjustment(assignment, points)
    name = assignment.name
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        student = Directory(course, db).require(who)
        group = read_groups(course, db, name, [student]).get(student)
        if scope is Scope.MEMBER and not (group and student in group.members):
            raise GradekitError(f"{student} is in no group for {name}. Leave out --member.")
        set_adjustment(course, db, name, student, points, reason, marker, scope)
    return list(group.members) if group and scope is Scope.SUBMISSION else [student]


def list_groups(course: Course, assignment: str) -> list[Group]:
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        return sorted(set(read_groups(course, db, assignment).values()), key=lambda g: g.name)


def clear_groups(course: Course, assignment: str) -> None:
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        set_groups(course, db, assignment, {})
