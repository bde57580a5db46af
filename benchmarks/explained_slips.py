"""How often the line of a slip in one of this course's assignments is named.

    python benchmarks/explained_slips.py ASSIGNMENT FILE.toml [STEP]

Run it in the course's folder. The file is like those in tests/answers: each wrong answer has its
`cell` and `code`, and may have the `line` of its slip. With STEP, only every STEP-th is tried.
"""

import contextlib
import statistics
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path

from gradekit.authoring.verifying.answers import typed_in
from gradekit.engine.host.choose import start_engine
from gradekit.grading.explain.explainer import Explainer
from gradekit.grading.pipeline import grade_submission
from gradekit.grading.prepare import prepare
from gradekit.model.ipynb import write_notebook
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import Submission


def files_with(notebook, slip):
    answers = {(notebook.name, c.grade_id): c.source for c in notebook.cells if c.is_answer}
    answers[notebook.name, slip["cell"]] = slip["code"]
    return {notebook.filename: write_notebook(typed_in(notebook, answers), notebook.metadata)}


def main():
    name, path, step = sys.argv[1], Path(sys.argv[2]), int((sys.argv[3:] or [1])[0])
    slips = tomllib.loads(path.read_text())["wrong"][::step]
    course, counts, seconds = Course.open(Path.cwd()), Counter(), []
    with contextlib.closing(start_engine(sandbox=True)) as engine:
        plan = prepare(engine, course, load_assignment(course, name))
        explainer = Explainer(engine, plan, "full", {})
        for slip in slips:
            files = files_with(plan.assignment.notebooks[0], slip)
            result = grade_submission(engine, plan, Submission(files)).result
            if not (failed := [cell for cell in result.cells if cell.outcome == "failed"]):
                counts["passed the tests"] += 1
                continue
            start = time.monotonic()
            told = explainer.explain(files, result, "").get(failed[0].key)
            seconds.append(time.monotonic() - start)
            counts["failed"] += 1
            counts[f"kind {told.kind}" if told else "unexplained"] += 1
            counts["explained, or a known mistake"] += bool(told or failed[0].recognised)
            if told and told.line and "line" in slip:
                counts["its line" if told.line == slip["line"] else "another line"] += 1
            print(f"## {slip['cell']}: {slip.get('what', slip.get('name'))}, {slip.get('line')}")
            print(f"{slip['code'].rstrip()}\n>> {seconds[-1]:.1f} s: {told and told.text}\n")
    print(f"{name}: {dict(sorted(counts.items()))}, median {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
