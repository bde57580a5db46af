"""How many test cells of other people's courses are judged outside the student's process.

    python benchmarks/judged.py COURSE [COURSE ...]

Each COURSE is an nbgrader course folder, which is only read. A test that its own solution fails in
plain execution, as for want of a library, is counted apart.
"""

import contextlib
import sys
from collections import Counter
from pathlib import Path

from gradekit.engine.host.choose import start_engine
from gradekit.errors import GradekitError
from gradekit.grading.prepare import prepare
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course


def tests_of(course, name):
    assignment = load_assignment(course, name, autotests=True)
    if any(notebook.kernel for notebook in assignment.notebooks):
        raise GradekitError("it is not in Python")
    with contextlib.closing(start_engine(sandbox=True)) as engine:
        plan = prepare(engine, course, assignment)
    for notebook in plan.notebooks:
        for position, test in notebook.tests.items():
            yield notebook.notebook.cells[position].grade_id, test


def main():
    counts = Counter()
    for folder in map(Path, sys.argv[1:]):
        course = Course.open(folder)
        for name in course.assignments():
            try:
                tests = list(tests_of(course, name))
            except GradekitError as error:
                print(f"{folder.name}/{name}: {error}")
                continue
            for grade_id, test in tests:
                why = test.inside_because
                broken = test.cannot_run or why.startswith("the solution fails it")
                counts["failed by the solution" if broken else "inside" if why else "outside"] += 1
                if why and not broken:
                    print(f"{folder.name}/{name}, {grade_id}: {why}")
            print(f"After {folder.name}/{name}: {dict(counts)}", flush=True)
    outside, runnable = counts["outside"], counts["outside"] + counts["inside"]
    print(f"Judged outside: {outside} of {runnable} ({outside / max(runnable, 1):.1%})")


if __name__ == "__main__":
    main()
