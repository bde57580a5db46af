"""A small simulated class, graded by the real command, for tests of the pages."""

import functools
import html
import re
import shutil

from nbgrader.api import Gradebook
from support import (
    answer,
    autotest,
    code,
    filled_in,
    gradekit,
    locked,
    make_course,
    markdown,
    save,
    submit,
    written,
)

from gradekit.reports.class_report import write_report
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.student import shipped_files

SECRETS = ["hidden_input", "31337", "62674", "hidden_total", "model wording", "names the slope"]
CELLS = [
    markdown("# Doubling"),
    locked("setup", "from checks import check"),
    markdown("## Double it (2 marks)\n\nReturn $y = 2x$."),
    answer("double", "def double(x):\n### BEGIN SOLUTION\n    return 2 * x\n### END SOLUTION"),
    autotest(
        "test-double",
        """check(double(2), 4, "doubles two")
### BEGIN HIDDEN TESTS
hidden_input = 31337
check(double(hidden_input), 62674, "doubles any number",
      mistakes={"Did you square it?": 31337**2})
### END HIDDEN TESTS""",
        points=2,
    ),
    locked(
        "picture",
        "import matplotlib.pyplot as plt\n"
        "plt.figure(figsize=(2, 1)).add_subplot(title='A line').plot([0, double(1)]);",
    ),
    markdown("## Quadruple it"),
    answer(
        "quadruple",
        "def quadruple(x):\n### BEGIN SOLUTION\n    return double(double(x))\n### END SOLUTION",
    ),
    autotest(
        "test-quadruple",
        "### BEGIN HIDDEN TESTS\nhidden_total = 12\nprint('hidden_total', hidden_total)\n"
        "assert quadruple(3) == hidden_total\n### END HIDDEN TESTS",
    ),
    markdown("## Why a line?\n\nExplain the shape of $y(x)$."),
    written(
        "why",
        "=== BEGIN SOLUTION ===\nThe model wording.\n\n=== BEGIN MARK SCHEME ===\n"
        "- 1 mark: names the slope\n- 1 mark: mentions the origin\n"
        "=== END MARK SCHEME ===\n=== END SOLUTION ===",
    ),
]
CONFIG = """
c.GradeKit.follow_through = True
c.GradeKit.late_policy = "percent"
c.GradeKit.late_percent_per_day = 25
"""
RIGHT = {
    "double": "def double(x):\n    return x + x",
    "quadruple": "def quadruple(x):\n    return double(double(x))",
}
SQUARES = {**RIGHT, "double": "def double(x):\n    return x * x"}
MARKUP = (
    "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"
    "<iframe src='frame.html'></iframe><link rel=stylesheet href='sheet.css'>"
    "<style>body { display: none }</style><b id='total' class='total'>bold claim</b>"
)
DISPLAYS = f"""from IPython.display import HTML, SVG, Javascript, Latex, Markdown, display
markup = {MARKUP!r}
display(HTML(markup), HTML(markup.partition('</script>')[2]), Markdown(markup), Latex(markup))
display(Javascript("document.title = 'ran'"))
display(SVG('<svg xmlns="http://www.w3.org/2000/svg"><script>document.title="ran"</script></svg>'))
print(markup)"""
ANSWERS = {
    "ada": {**RIGHT, "why": r"Its slope is $\frac{dy}{dx} = 2$."},
    "ben": {**SQUARES, "why": "It is straight."},
    "cai": {**SQUARES, "why": "It is straight."},
    "dee": {},
    "eve": {**RIGHT, "why": f"My answer. {MARKUP}"},
}


@functools.cache
def _graded(folder):
    root = make_course(folder / "small-class", CELLS, CONFIG)
    save(root / "source/ps1/checks.py", shipped_files()["checks.py"])
    for student, answers in ANSWERS.items():
        notebook = filled_in(root, answers)
        if student == "eve":
            notebook["cells"].append({**code(DISPLAYS), "id": "added"})
        submit(root, student, notebook)
    submit(root, "fay", '{"cells": [')
    save(root / "submitted/ada/ps1/timestamp.txt", "2026-03-02 12:00:00 UTC")
    save(root / "submitted/ada/ps1/submission_secret.txt", "a-secret")
    gradekit("grade", "ps1", cwd=root)
    return root


def small_class(tmp_path_factory):
    """A fresh copy. The class is graded once a test run."""
    root = tmp_path_factory.mktemp("class") / "course"
    return shutil.copytree(_graded(tmp_path_factory.getbasetemp()), root)


def opened(root, name="ps1"):
    course = Course.open(root)
    return course, load_assignment(course, name)


def report_page(course, assignment):
    write_report(course, assignment, path := course.root / "report.html")
    return path.read_text()


def words(page):
    """The text of a page, or of a piece of one."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[-1])).split())


def nbgrader_gradebook(root):
    return Gradebook(f"sqlite:///{root / 'gradebook.db'}")


def mark_as_formgrader(root, student, score, comment=None, cell="why"):
    """What formgrader's handlers do, through nbgrader's own API."""
    with nbgrader_gradebook(root) as gradebook:
        grade = gradebook.find_grade(cell, "ps1", "ps1", student)
        grade.manual_score, grade.needs_manual_grade = score, False
        if comment:
            gradebook.find_comment(cell, "ps1", "ps1", student).manual_comment = comment
        gradebook.db.commit()
