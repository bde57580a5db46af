"""A simulated class with work of every kind to mark, and its markers' pages."""

import contextlib
import functools
import shutil
import threading

from small_class import CELLS, CONFIG, MARKUP, RIGHT, SQUARES, nbgrader_gradebook, opened
from support import (
    REPO,
    filled_in,
    make_course,
    markdown,
    save,
    standings_of,
    submit,
    task,
    written,
)
from werkzeug.serving import make_server

from gradekit import api
from gradekit.grading.batch import Options, grade_class
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.groups import set_groups
from gradekit.web.marking.app import create_app

TEST, QUADRUPLE, WHY, LIMITS, POSTER = range(5)  # cells, as the page numbers them
IDS = ["test-double", "test-quadruple", "why", "limits", "poster"]
WORDS = "Since b<se and so z>0, a fee of $50 is small beside $50,000."
HEBREW = "השיפוע של sigmoid גדול מאוד"
LONG = "\n\n".join(f"Paragraph {n} goes on." for n in range(120))
ANSWERS = {
    "ada": {**RIGHT, "why": r"Its slope is $\frac{dy}{dx} = 2$.", "limits": WORDS},
    "ben": {**SQUARES, "why": "It is straight.", "limits": HEBREW},
    "cai": {**SQUARES, "double": "def double(n):\n    return n**2", "why": "It is straight."},
    "dee": {},
    "eve": {**RIGHT, "why": f"My answer. {MARKUP}", "limits": LONG},
    "gil": {**RIGHT, "double": "def double(x):\n    return 4"},  # in a group with hue
}
PEOPLE = {
    "ada": ("Adá", "Sørensen", "a.sorensen@example.edu"),
    "ben": ("Ben", "O'Neill", None),
    "dee": ("Joanna", "Dee", None),
    "hue": ("Hue", "Tran", None),
    "ann": ("Ann", "Lee", None),  # has handed in nothing
}


def write_source(root, limits_points=3, cells=CELLS):
    scheme = "- 1 mark: names a limit\n- 1.5 marks: gives a reason\n- -0.5 marks: has no units"
    limits = f"=== BEGIN MARK SCHEME ===\n{scheme}\n=== END MARK SCHEME ==="
    more = [
        markdown("## Where does the straight line stop being a good description?"),
        written("limits", f"=== BEGIN SOLUTION ===\n{limits}\n=== END SOLUTION ===", limits_points),
        task("poster", "## Make a poster that explains doubling to a school class"),
    ]
    return make_course(root, [*cells, *more], CONFIG)


def grade(root, force=False):
    grade_class(opened(root)[0], "ps1", Options(force=force), lambda *_: None)


@functools.cache
def _graded(folder):
    root = write_source(folder / "marking-team")
    shutil.copy(REPO / "autograder/gradekit/student/checks.py", root / "source/ps1")
    for student, answers in ANSWERS.items():
        submit(root, student, filled_in(root, answers))
    shutil.copytree(root / "submitted/gil", root / "submitted/hue")
    submit(root, "fay", '{"cells": [')
    save(root / "submitted/ada/ps1/timestamp.txt", "2026-03-02 12:00:00 UTC")
    grade(root)
    with nbgrader_gradebook(root) as gradebook:
        for student, (first, last, email) in PEOPLE.items():
            gradebook.update_or_create_student(
                student, first_name=first, last_name=last, email=email
            )
    course = opened(root)[0]
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        set_groups(course, db, "ps1", {"Team 1": ["gil", "hue"]})
    return root


def team_class(tmp_path_factory):
    """A fresh copy. The class is graded once a test run."""
    root = tmp_path_factory.mktemp("team") / "course"
    return shutil.copytree(_graded(tmp_path_factory.getbasetemp()), root)


@contextlib.contextmanager
def marking_app(root, marker):
    course = opened(root)[0]
    with api.marking(course) as marking:
        yield create_app(marking, "ps1", marker, "token", "ticket")


@contextlib.contextmanager
def serving(app):
    """Yields the address of an application, which a thread of this process serves."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


def hand_marks(root, cell):
    """{student: score} of those who have a hand mark for this cell."""
    marks = {name: s.marks.get(("ps1", IDS[cell])) for name, s in standings_of(root).items()}
    return {name: mark.manual for name, mark in marks.items() if mark and mark.manual is not None}
