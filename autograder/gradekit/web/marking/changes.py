"""Moved to store/marking/."""

from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import changes
from gradekit.store.source import load_assignment


def Marker(name: str, course: Course, gradebook: Gradebook, assignment: str) -> changes.Marker:
    return changes.Marker(name, course, gradebook, load_assignment(course, assignment))
