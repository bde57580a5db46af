"""Time whole gradekit commands beside nbgrader's. Run it on an idle Linux machine.

    python benchmarks/run.py [fit] [course] [scale] [questions] [COURSE/source/ASSIGNMENT ...]

It prints the tables of docs/performance.md. With `fit` and `course` it redraws that page's plot.
A path is an assignment of any nbgrader course, which is only read.
"""

import compileall
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import workload
from matplotlib.figure import Figure
from stock import Stock
from timing import best_of_three, timed

import gradekit
from gradekit.authoring.simulate import hand_in, simulate
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course

REPO = Path(__file__).parents[1]
SMALL_CLASS, CLASS, LARGE_CLASS, QUESTIONS = 40, 200, 2000, 15
WITH_FEEDBACK = ("pandas and scikit-learn, two plots", "03-framingham")

tables = {}
ratios = {}


def row(table, **columns):
    tables.setdefault(table, []).append(columns)
    print(table, columns, file=sys.stderr)


def against(seconds, stock_seconds):
    return f"{seconds:.1f} s ({stock_seconds / seconds:.1f}x)"


def compare_grading(label, course, name):
    """Returns the stock course, graded."""
    stock = Stock(course, name)
    one, two = stock.autograde(), stock.autograde_in_two_processes()
    ours = timed(course, "gradekit", "grade", name)
    ratios[label] = one / ours.seconds, two / ours.seconds
    row(
        "Grading 200",
        Assignment=label,
        gradekit=f"{ours.seconds:.1f} s",
        nbgrader=f"{one:.0f} s",
        Ratio=f"{ratios[label][0]:.1f}x",
        **{"Two nbgraders": f"{two:.0f} s", "Ratio to two": f"{ratios[label][1]:.1f}x"},
    )
    if label in WITH_FEEDBACK:
        compare_with_feedback(label, course, name, ours.seconds, one + stock.feedback())
    alone = timed(course, "gradekit", "grade", name, "--force", *stock.first_student())
    compare_with_cells(label, course, name, (ours.cpu - alone.cpu) / (CLASS - 1))
    return stock


def compare_with_feedback(label, course, name, grading, both):
    columns = {}
    for level, head in (("off", "Explanations off"), ("full", "Explanations on")):
        with (course / "nbgrader_config.py").open("a") as settings:
            print(f"\nc.GradeKit.explanations = {level!r}", file=settings)
        pages = timed(course, "gradekit", "feedback", name)
        columns[head] = against(grading + pages.seconds, both)
    row("Grading and feedback", Assignment=label, nbgrader=f"{both:.0f} s", **columns)


def compare_with_cells(label, course, name, each):
    bare = [sys.executable, REPO / "benchmarks/bare.py", course / f"source/{name}/{name}.ipynb"]
    figures = {"gradekit": each, "Bare cells": float(subprocess.check_output(bare))}
    row("CPU for each", Assignment=label, **{k: f"{1000 * v:.0f} ms" for k, v in figures.items()})


def compare(label, ours, stock):
    times = {"gradekit": f"{ours:.2f} s", "nbgrader": f"{stock:.2f} s"}
    row("Other commands", Work=label, **times, Ratio=f"{stock / ours:.1f}x")


def fit_course(folder, plots, size):
    workload.write_source(folder, plots)
    timed(folder, "nbgrader", "generate_assignment", workload.NAME)
    workload.write_class(folder, plots, size)
    return folder


def section_fit(scratch):
    name = workload.NAME
    for label, plots in (("no plots", False), ("two plots", True)):
        course = fit_course(scratch / f"fit-{plots}", plots, CLASS)
        stock = compare_grading(f"pandas and scikit-learn, {label}", course, name)

    one_student = ("--force", *stock.first_student())
    for label, extra in (("`grade`, nothing changed", ()), ("`grade --student`", one_student)):
        ours = best_of_three(course, "gradekit", "grade", name, *extra)
        compare(label, ours, best_of_three(stock.folder, "nbgrader", "autograde", name, *extra))
    compare(
        "`--help`", *(best_of_three(course, tool, "--help") for tool in ("gradekit", "nbgrader"))
    )


def section_course(scratch):
    root = scratch / "course"
    timed(scratch, "gradekit", "init", root)
    course = Course.open(root)
    for name in course.assignments():
        assignment = load_assignment(course, name)
        hand_in(course, assignment, simulate(course, assignment, CLASS, seed=7))
        stock = compare_grading(name, root, name)
        if name == "03-framingham":
            compare_authoring(course, name, stock)


def compare_authoring(course, name, stock):
    for made in (course.release(name), course.solution(name)):
        shutil.rmtree(made, ignore_errors=True)
    steps = (("generate_assignment", name, "--force"), ("generate_solution", name))
    theirs = sum(timed(stock.folder, "nbgrader", *step).seconds for step in steps)
    compare(f"`build {name}`", timed(course.root, "gradekit", "build", name).seconds, theirs)

    notebook = course.release(name) / f"{name}.ipynb"
    notebook.write_text(answered(notebook, course.root / "source" / name / notebook.name))
    ours = timed(notebook.parent, "gradekit", "check", notebook).seconds
    compare(f"`check`, {name}", ours, timed(stock.folder, "nbgrader", "validate", notebook).seconds)


def answered(release, source, signature="", blank=lambda: False):
    """The release, with the source's answers typed into it."""

    def answer_id(cell):
        details = cell["metadata"].get("nbgrader", {})
        return details.get("solution") and cell["cell_type"] == "code" and details["grade_id"]

    notebook = json.loads(release.read_text())
    solved = {answer_id(c): "".join(c["source"]) for c in json.loads(source.read_text())["cells"]}
    for cell in filter(answer_id, notebook["cells"]):
        if not blank():
            cell["source"] = solved[answer_id(cell)] + signature
    return json.dumps(notebook)


def section_public(scratch, source):
    """Every answer has a line of its own, and one in ten is left blank."""
    name, seeded = source.name, random.Random(1)
    course = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copytree(source, course / "source" / name)
    (course / "nbgrader_config.py").touch()
    stock = Stock(course, name)
    for number in range(CLASS):
        folder = shutil.copytree(stock.release, course / f"submitted/student-{number:04}" / name)
        for notebook in folder.glob("*.ipynb"):
            own = f"\n_student = {number}"
            text = answered(notebook, source / notebook.name, own, lambda: seeded.random() < 0.1)
            notebook.write_text(text)
    theirs, ours = stock.autograde(), timed(course, "gradekit", "grade", name).seconds
    label = f"{source.parents[1].name}, {name}"
    row("Public", Assignment=label, nbgrader=f"{theirs:.0f} s", gradekit=against(ours, theirs))


def section_scale(scratch):
    timings = {}
    for size in (CLASS, LARGE_CLASS):
        course = fit_course(scratch / f"scale-{size}", True, size)
        download = shutil.make_archive(course / "download", "zip", course / "submitted")
        shutil.rmtree(course / "submitted")
        for command in ("collect", "grade", "status", "feedback", "report", "export"):
            extra = [download] if command == "collect" else []
            timings[command, size] = timed(course, "gradekit", command, workload.NAME, *extra)
        shutil.rmtree(course)
    for command in dict.fromkeys(command for command, _ in timings):
        small, large = timings[command, CLASS], timings[command, LARGE_CLASS]
        times = {"200": f"{small.seconds:.1f} s", "2,000": f"{large.seconds:.1f} s"}
        growth, memory = f"{large.seconds / small.seconds:.1f}x", f"{large.megabytes:.0f} MB"
        row("Class size", Command=f"`{command}`", **times, Growth=growth, Memory=memory)


def section_questions(scratch):
    timings = {}
    for questions in (QUESTIONS, 10 * QUESTIONS):
        workload.write_long_source(course := scratch / f"questions-{questions}", questions)
        timed(course, "nbgrader", "generate_assignment", workload.NAME)
        workload.write_long_class(course, questions, SMALL_CLASS)
        for command in ("grade", "feedback", "report", "export"):
            seconds = timed(course, "gradekit", command, workload.NAME).seconds
            timings.setdefault(command, []).append(seconds)
    for command, (short, long) in timings.items():
        times = {f"{QUESTIONS} questions": f"{short:.1f} s", f"{10 * QUESTIONS}": f"{long:.1f} s"}
        row("Length", Command=f"`{command}`", **times, Growth=f"{long / short:.1f}x")


def draw(path):
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    ax = figure.subplots()
    for side, label in enumerate(("one nbgrader process", "two nbgrader processes")):
        places = [place + 0.38 * side - 0.19 for place in range(len(ratios))]
        bars = ax.barh(places, [pair[side] for pair in ratios.values()], 0.38, label=label)
        ax.bar_label(bars, fmt="%.0fx", padding=2)
    ax.set_yticks(range(len(ratios)), ratios)
    ax.set_xlabel("times faster, grading 200 submissions on 2 cores")
    ax.invert_yaxis()
    ax.margins(x=0.08)
    ax.legend(title="Compared with")
    figure.savefig(path)


def main():
    sections = {"fit": section_fit, "course": section_course, "scale": section_scale}
    sections["questions"] = section_questions
    asked = sys.argv[1:] or list(sections)
    for folder in (Path(gradekit.__file__).parent, Path(sys.prefix, "lib")):
        compileall.compile_dir(folder, quiet=2, workers=0)
    with tempfile.TemporaryDirectory() as scratch:
        for name in asked:
            if name in sections:
                sections[name](Path(scratch))
            else:
                section_public(Path(scratch), Path(name).resolve())
    for title, rows in tables.items():
        heads = list(rows[0])
        lines = [heads, ["---"] * len(heads), *(each.values() for each in rows)]
        print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
    if {"fit", "course"} <= set(asked):
        draw(REPO / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
