"""How many of real students' wrong programs get a specific explanation, and how long that takes.

    python benchmarks/explanations.py REFACTORY COURSE [--skip N] [--count N] [--visible N]

REFACTORY is a checkout of github.com/githubhuyang/refactory, with its data.zip unpacked. Each of
its questions becomes a plain nbgrader assignment in the folder COURSE, with no hint in it. The
programs are shuffled in a fixed order, so `--skip` gives samples that do not overlap. Every
explanation is written beside its program in COURSE/explained.txt, to be read.
"""

import argparse
import os
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gradekit.grading.batch import Options, grade_class
from gradekit.grading.explain.whole_class import explain_class
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.results.explanations import StoredExplanations

CLASSMATES = 3  # with a right answer, in each class
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


def cell(source, grade_id, **flags):
    usual = {"grade": False, "solution": False, "locked": False, "task": False, "schema_version": 3}
    return new_code_cell(source, metadata={"nbgrader": usual | flags | {"grade_id": grade_id}})


def asserts_of(question, visible):
    """The first few calls of each function are visible, and the rest are hidden."""
    shown, hidden, calls = [], [], Counter()
    for path in sorted(question.glob("ans/input_*")):
        call = path.read_text().strip()
        expected = path.with_name(path.name.replace("input", "output")).read_text().strip()
        calls[name := call.partition("(")[0]] += 1
        (shown if calls[name] <= visible else hidden).append(f"assert {call} == {expected}")
    return shown, hidden


def save_notebook(path, question, answer, tests):
    given = "".join(file.read_text() for file in question.glob("code/global.py"))
    cells = [
        new_markdown_cell((question / "description.txt").read_text()),
        cell(given, "given", locked=True),
        cell(answer, "answer", solution=True),
        cell("\n".join(tests), "test", grade=True, locked=True, points=1),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata=KERNEL), path)


def make_assignment(root, question, wrong, visible):
    shown, hidden = asserts_of(question, visible)
    solution = next(question.glob("code/reference/*.py")).read_text()
    save_notebook(
        root / "source" / question.name / "work.ipynb",
        question,
        f"### BEGIN SOLUTION\n{solution}\n### END SOLUTION",
        [*shown, "### BEGIN HIDDEN TESTS", *hidden, "### END HIDDEN TESTS"],
    )
    for program in [*wrong, *sorted(question.glob("code/correct/*.py"))[:CLASSMATES]]:
        path = root / "submitted" / program.stem / question.name / "work.ipynb"
        save_notebook(path, question, program.read_text(), shown)


def cpu_seconds():
    return sum(os.times()[:4])


def explain(course, name, programs, counts, report):
    grade_class(course, name, Options())
    assignment = load_assignment(course, name)
    failed = set(StoredExplanations(course, assignment).missing(None))
    wall, cpu = time.monotonic(), cpu_seconds()
    found = {student: told for (student, _), told in explain_class(course, assignment).items()}
    print(f"{name}: {time.monotonic() - wall:.1f} s, and {cpu_seconds() - cpu:.1f} s of CPU")
    for program in (program for program in programs if program.stem in failed):
        told = found.get(program.stem)
        counts[str(told.kind) if told else "nothing"] += 1
        lines = enumerate(program.read_text().split("\n"), 1)
        code = "\n".join(f"{number:2} {line}" for number, line in lines if line.strip())
        print(f"## {program.stem}\n{code}\n>> {told.text if told else 'Nothing.'}\n", file=report)
    report.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("refactory", type=Path)
    parser.add_argument("course", type=Path)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--visible", type=int, default=2, help="asserts for each function")
    options = parser.parse_args()
    programs = sorted(options.refactory.glob("data/question_*/code/wrong/*.py"))
    random.Random(0).shuffle(programs)
    programs, root, counts = programs[options.skip :][: options.count], options.course, Counter()
    root.mkdir(exist_ok=True)
    (root / "nbgrader_config.py").write_text("c = get_config()\nc.Execute.timeout = 2\n")
    course = Course.open(root)
    shutil.rmtree(course.state / "explanations", ignore_errors=True)
    with (root / "explained.txt").open("w") as report:
        for question in sorted({program.parents[2] for program in programs}):
            wrong = [program for program in programs if program.parents[2] == question]
            if not (root / "source" / question.name).exists():
                make_assignment(root, question, wrong, options.visible)
            explain(course, question.name, wrong, counts, report)
    print(f"Of {len(programs)} programs, {counts.total()} were attempted and failed.")
    for kind, count in counts.most_common():
        print(f"{kind}: {count} ({count / counts.total():.1%})")


if __name__ == "__main__":
    main()
