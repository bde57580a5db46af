"""With a plain config, stock nbgrader releases and grades our assignments."""

import shutil

from peers.stock import nbgrader_marks
from support import REPO, filled_in, nbgrader, save, submit

from gradekit.model.assignment import Role
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course

CONFIG = """
c.Execute.timeout = 300  # the machine may be busy
# Nobody looks at the pictures or the tracebacks.
c.Execute.extra_arguments = ["--InlineBackend.figure_formats=[]"]
c.Execute.extra_arguments += ["--InteractiveShell.xmode=Minimal"]
"""


def test_the_solution_gets_full_marks_and_the_blank_none(tmp_path):
    shutil.copytree(REPO / "source", tmp_path / "source")
    save(tmp_path / "nbgrader_config.py", CONFIG)
    nbgrader("generate_assignment", "*", cwd=tmp_path)
    course = Course.open(tmp_path)
    cells = {n: load_assignment(course, n).notebooks[0].cells for n in course.assignments()}
    assert len(cells) == 5
    for name in cells:
        shutil.copytree(course.release(name), course.submitted(name, "blank"))
        solved = {cell.grade_id: cell.source for cell in cells[name] if cell.is_answer}
        submit(tmp_path, "solution", filled_in(tmp_path, solved, name), name)
    nbgrader("autograde", "*", cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"})

    for name in cells:
        marked = [cell for cell in cells[name] if cell.is_marked]
        assert nbgrader_marks(tmp_path, name) == {
            "solution": {c.grade_id: c.points if c.role is Role.TEST else None for c in marked},
            "blank": {c.grade_id: None if c.role is Role.TASK else 0 for c in marked},
        }
