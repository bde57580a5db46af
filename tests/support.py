"""Small real courses for tests, and the real commands to run on them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from warm_start import Process

REPO = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def environment(extra=None):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, **{name: str(v) for name, v in (extra or {}).items()}}


def start(program, *args, cwd, env=None, input=""):
    """Start an installed command, and return at once. Leaving a `with` block kills it."""
    return Process([str(BIN / program), *map(str, args)], cwd, environment(env), input)


def run(program, *args, cwd, check=True, env=None, input="", cold=False, **options):
    """Run an installed command. `check` demands success, and no run may end in a traceback.

    With `cold`, or any option of `subprocess.run`, it starts in a new Python as a user's does.
    """
    if cold or options or sys.platform != "linux":
        command = [str(BIN / program), *map(str, args)]
        options |= {"capture_output": True, "text": True, "timeout": 500, "input": input}
        done = subprocess.run(command, cwd=cwd, env=environment(env), **options)
    else:
        with start(program, *args, cwd=cwd, env=env, input=input) as process:
            done = subprocess.CompletedProcess(process.args, process.wait(), *process.communicate())
    done.output = done.stdout + done.stderr
    assert not check or done.returncode == 0, done.output
    assert program != "gradekit" or "Traceback (most recent" not in done.stderr, done.output
    return done


def eventually(condition):
    """Wait until `condition()` gives something true, and return it."""
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def gradekit(*args, cwd, **options):
    return run("gradekit", *args, cwd=cwd, **options)


def nbgrader(*args, cwd, **options):
    return run("nbgrader", *args, cwd=cwd, **options)


def code(source):
    return {**markdown(source), "cell_type": "code", "outputs": [], "execution_count": None}


def markdown(source):
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _flagged(cell, grade_id, **flags):
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    cell["metadata"]["nbgrader"] = {**plain, "grade_id": grade_id, "schema_version": 3, **flags}
    return cell


def locked(grade_id, source):
    return _flagged(code(source), grade_id, locked=True)


def answer(grade_id, source):
    return _flagged(code(source), grade_id, solution=True)


def autotest(grade_id, source, points=1):
    return _flagged(code(source), grade_id, grade=True, locked=True, points=points)


def written(grade_id, source, points=2):
    return _flagged(markdown(source), grade_id, grade=True, solution=True, points=points)


def task(grade_id, source, points=2):
    return _flagged(markdown(source), grade_id, task=True, locked=True, points=points)


def notebook(cells):
    cells = [{"id": f"cell-{i}", **cell} for i, cell in enumerate(cells)]
    return {"cells": cells, "metadata": {"kernelspec": KERNEL}, "nbformat": 4, "nbformat_minor": 5}


def save(path, content):
    """Write a notebook, text or bytes, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def make_course(root, cells, config="", name="ps1"):
    """A course with one assignment of one notebook, both called `name`."""
    save(root / "nbgrader_config.py", f"c = get_config()\n{config}\n")
    save(root / "source" / name / f"{name}.ipynb", notebook(cells))
    return root


def filled_in(root, answers, name="ps1"):
    """The release of a course's notebook, with {grade_id: text} typed into it."""
    from gradekit.store.assignments.source import load_assignment
    from gradekit.store.course import Course

    cells = []
    for cell in load_assignment(Course.open(root), name).notebooks[0].cells:
        made = (code if cell.is_code else markdown)(answers.get(cell.grade_id, cell.released))
        cells.append(
            {**made, "id": cell.cell_id, "metadata": json.loads(json.dumps(cell.metadata))}
        )
    return notebook(cells)


def submit(root, student, content, name="ps1", filename=None):
    return save(root / "submitted" / student / name / (filename or f"{name}.ipynb"), content)


def standings_of(root, name="ps1"):
    """{student: Standing}, as every report reads it."""
    from gradekit.store.assignments.source import load_assignment
    from gradekit.store.course import Course
    from gradekit.store.standing import standings

    course = Course.open(root)
    return {s.student.id: s for s in standings(course, load_assignment(course, name))}


def feedback_page(course, assignment, student, name):
    """The page that `feedback` writes for one student and notebook."""
    from gradekit.reports.feedback import write_feedback

    assert write_feedback(course, assignment, [student]).skipped == {}
    return (course.feedback(assignment.name, student) / f"{name}.html").read_text("utf-8")
