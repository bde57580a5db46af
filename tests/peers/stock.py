"""What the tests beside this file ask of stock nbgrader and of the machine."""

import os

import pytest
from nbgrader.api import Gradebook
from support import standings_of


def require(found, what):
    """A user's machine may lack a program. CI may not."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def nbgrader_marks(root, name="ps1", url=None):
    """{student: {grade_id: automatic mark}}, through nbgrader's own API."""
    with Gradebook(url or f"sqlite:///{root}/gradebook.db") as book:
        return {
            submission.student.id: {
                grade.name: grade.auto_score
                for notebook in submission.notebooks
                for grade in notebook.grades
            }
            for submission in book.assignment_submissions(name)
        }


def gradekit_marks(root, name="ps1"):
    return {
        student: {grade_id: mark.auto for (_, grade_id), mark in standing.marks.items()}
        for student, standing in standings_of(root, name).items()
    }
