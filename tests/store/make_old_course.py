"""Makes course-0.1.0.zip: a simulated class, graded and marked by the first release.

Run it with the Python of a checkout of that release (e4cd73d), which it imports:

    PYTHONPATH=OLD/tests OLD/.venv/bin/python make_old_course.py
"""

import json
import tempfile
import zipfile
from pathlib import Path

from nbgrader.api import Gradebook as StockGradebook
from support import (
    answer,
    autotest,
    filled_in,
    gradekit,
    make_course,
    markdown,
    save,
    submit,
    task,
    written,
)

from gradekit.course.course import Course
from gradekit.course.gradebook import Gradebook
from gradekit.course.source import load_assignment
from gradekit.course.standing import standings
from gradekit.marking.changes import Marker
from gradekit.marking.flags import read_flag
from gradekit.marking.sheet import Sheet, version_of

CONFIG = "c.GradeKit.late_policy = 'percent'\nc.GradeKit.timezone = 'Europe/London'"
CELLS = [
    markdown("## Doubling\n\nSet `x` to twice `start`, which is in start.txt."),
    answer("x", "### BEGIN SOLUTION\nx = 2 * int(open('start.txt').read())\n### END SOLUTION"),
    autotest("x-test", "import numpy\nassert numpy.isclose(x, 4)", 4),
    markdown("## Explain\n\nWhy is it even?"),
    written("why", "It is twice a whole number.", 3),
    task("sketch", "## Sketch\n\nHand in a sketch.", 2),
]
WORK = {
    "ada": {"x": "x = 4", "why": "It is doubled."},
    "bö": {"x": "x = 5", "why": "See ![my working](answer.png)"},
    "cy": {"x": "y = 2\nx = y + y", "why": "Two halves."},
    "di": {"x": "x = 4", "why": "Twice."},
    "gone": {"x": "x = 4", "why": "Even."},
}


def hand_in(root):
    for student, answers in WORK.items():
        notebook = filled_in(root, answers)
        if student == "di":  # to be repaired
            notebook["cells"][1]["metadata"] = {}
            del notebook["cells"][2]
        submit(root, student, notebook, filename="mine.ipynb" if student == "di" else None)
        day = 4 if student in ("cy", "di") else 1
        submit(root, student, f"2026-03-0{day} 09:00:00 UTC", filename="timestamp.txt")
    submit(root, "bö", "a picture", filename="answer.png")
    submit(root, "pdf", "%PDF of the work", filename="work.pdf")


def mark(root):
    course = Course.open(root)
    assignment = load_assignment(course, "ps1")
    test, why, sketch = (Sheet("ps1", "ps1", cell) for _, cell in assignment.marked_cells())
    with Gradebook(course) as gradebook:
        marker = Marker("simulated marker", course, gradebook, "ps1")

        def give(sheet, students, score, note="", items=slice(0)):
            with gradebook.reading() as db:
                seen, rubric = version_of(sheet.read(db, students)), sheet.rubric(db)
            marker.mark(sheet, students, seen, rubric[items], score, note)

        marker.set_item(why, None, (2, "Names the factor of two."))
        give(why, list(WORK), None, items=slice(-1, None))
        give(why, ["pdf"], 3, "Read from the PDF.")
        give(sketch, [*WORK, "pdf"], 1.5)
        give(test, ["bö"], 1, "The method is right.")
        give(test, ["pdf"], 4, "Read from the PDF.")
        with gradebook.reading() as db:
            flag = read_flag(db, "ps1", "pdf")
        marker.flag("pdf", flag.version, False)
    with StockGradebook(course.directories.db_url) as book:
        book.find_grade("why", "ps1", "ps1", "ada").extra_credit = 0.5
        book.db.commit()
    found = standings(course, assignment)
    return {s.student.id: [s.state, s.total, s.penalty, s.flags] for s in found}


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = make_course(Path(folder), CELLS, CONFIG)
        save(root / "source/ps1/start.txt", "2")
        hand_in(root)
        gradekit("due", "ps1", "2026-03-02 12:00", cwd=root)
        gradekit("extend", "ps1", "cy", "+1 day", cwd=root)
        gradekit("grade", "ps1", cwd=root)
        (root / "submitted/gone").rename(root / "withdrawn")
        save(root / "expected.json", json.dumps(mark(root)))
        target = Path(__file__).with_name("course-0.1.0.zip")
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(root.rglob("*.*")):
                if path.is_file() and path.suffix != ".lock":
                    archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    main()
