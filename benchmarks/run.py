"""Time whole gradekit commands beside the stock tools. Run it on an idle Linux machine.

    python benchmarks/run.py [SECTION ...]    sections: fit, course, scale

It prints the tables of docs/performance.md, and with every section it redraws that page's plot.
"""

import compileall
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import workload
from matplotlib.figure import Figure
from timing import best_of_three, timed

import gradekit
from gradekit.authoring.simulate import hand_in, simulate
from gradekit.store.course import Course
from gradekit.store.source import load_assignment

REPO = Path(__file__).parents[1]
CLASS, LARGE_CLASS = 200, 2000
SAMPLE, OTTER_SAMPLE = 12, 3  # the stock tools are timed on these, and scaled to the class

tables = {}
ratios = {}


def row(table, **columns):
    tables.setdefault(table, []).append(columns)
    print(table, columns, file=sys.stderr)


def stock_copy(course, name, students, suffix):
    """The same assignment and some of the submissions, with nbgrader's default settings."""
    copy = course.with_name(f"{course.name}-{name}-{suffix}")
    shutil.copytree(course / "source" / name, copy / "source" / name)
    for student in students:
        shutil.copytree(student / name, copy / "submitted" / student.name / name)
    # Only so that generate_solution accepts the mark schemes inside model answers.
    setting = "c.GenerateSolution.NotebookExporter.ClearMarkScheme.enforce_metadata = False"
    (copy / "nbgrader_config.py").write_text(setting)
    timed(copy, "nbgrader", "generate_assignment", name)
    return copy


def scaled(seconds, start_up, sample):
    return start_up + (seconds - start_up) * CLASS / sample


def compare_grading(label, course, name):
    """Returns the stock course, graded, and our timing."""
    students = sorted(path.parent for path in course.glob(f"submitted/*/{name}"))
    sample = students[:: len(students) // SAMPLE][:SAMPLE]
    stock = stock_copy(course, name, sample, "stock")
    one = timed(stock, "nbgrader", "autograde", name).seconds
    start_up = timed(stock, "nbgrader", "autograde", name).seconds  # it has nothing left to do
    halves = [stock_copy(course, name, sample[n::2], n) for n in (0, 1)]
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda half: timed(half, "nbgrader", "autograde", name), halves))
    one, two = (scaled(s, start_up, SAMPLE) for s in (one, time.perf_counter() - began))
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
    return stock, ours


def compare(label, ours, stock):
    times = {"gradekit": f"{ours:.2f} s", "nbgrader": f"{stock:.2f} s"}
    row("Other commands", Work=label, **times, Ratio=f"{stock / ours:.1f}x")


def fit_course(folder, plots, size):
    workload.write_source(folder, plots)
    timed(folder, "nbgrader", "generate_assignment", workload.NAME)
    workload.write_class(folder, plots, size)
    return folder


def section_fit(scratch):
    name, first = workload.NAME, ("--student", "student-0000")
    for label, plots in (("no plots", False), ("two plots", True)):
        course = fit_course(scratch / f"fit-{plots}", plots, CLASS)
        stock, ours = compare_grading(f"pandas and scikit-learn, {label}", course, name)
        alone = timed(course, "gradekit", "grade", name, "--force", *first)
        each = 1000 * (ours.cpu - alone.cpu) / (CLASS - 1)
        bare = [sys.executable, REPO / "benchmarks/bare.py", course / f"source/{name}/{name}.ipynb"]
        cells = 1000 * float(subprocess.check_output(bare))
        figures = {"gradekit": each, "Bare cells": cells, "1.15x + 40 ms": 1.15 * cells + 40}
        row("CPU for each", Assignment=label, **{k: f"{v:.0f} ms" for k, v in figures.items()})

    for label, extra in (
        ("`grade`, nothing changed", ()),
        ("`grade --student`", ("--force", *first)),
    ):
        ours = best_of_three(course, "gradekit", "grade", name, *extra)
        compare(label, ours, best_of_three(stock, "nbgrader", "autograde", name, *extra))
    start_up = timed(stock, "nbgrader", "autograde", name).seconds
    pages = scaled(timed(stock, "nbgrader", "generate_feedback", name).seconds, start_up, SAMPLE)
    compare("`feedback`, 200", timed(course, "gradekit", "feedback", name).seconds, pages)
    compare(
        "`--help`", *(best_of_three(course, tool, "--help") for tool in ("gradekit", "nbgrader"))
    )


def fill_in(release, submitted):
    typed = {cell["id"]: cell["source"] for cell in json.loads(submitted.read_text())["cells"]}
    notebook = json.loads(release.read_text())
    for cell in notebook["cells"]:
        cell["source"] = typed.get(cell["id"], cell["source"])
    release.write_text(json.dumps(notebook))


def section_course(scratch):
    root = scratch / "course"
    timed(scratch, "gradekit", "init", root)
    course = Course.open(root)
    for name in course.assignments():
        for made in (course.release(name), course.solution(name)):
            shutil.rmtree(made, ignore_errors=True)
        build = timed(root, "gradekit", "build", name).seconds
        assignment = load_assignment(course, name)
        hand_in(course, assignment, simulate(course, assignment, CLASS, seed=7))
        stock, ours = compare_grading(name, root, name)

        timed(root, "gradekit", "bundle", name, "-o", "bundle.zip")
        notebooks = sorted(root.glob(f"submitted/*/{name}/{name}.ipynb"))
        runs = [
            timed(root, "otter", "run", "-a", "bundle.zip", n) for n in notebooks[:OTTER_SAMPLE]
        ]
        otter = sum(run.seconds for run in runs) * CLASS / OTTER_SAMPLE
        tables["Grading 200"][-1]["`otter run`"] = f"{otter:.0f} s ({otter / ours.seconds:.0f}x)"

        steps = (("generate_assignment", name, "--force"), ("generate_solution", name))
        compare(f"`build {name}`", build, sum(timed(stock, "nbgrader", *s).seconds for s in steps))
        fill_in((folder := course.release(name)) / f"{name}.ipynb", notebooks[0])  # a right one
        commands = (("gradekit", "check"), ("nbgrader", "validate"))
        checks = [
            timed(f, *c, folder / f"{name}.ipynb")
            for f, c in zip((folder, stock), commands, strict=True)
        ]
        compare(f"`check`, {name}", *(check.seconds for check in checks))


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
    for folder in (Path(gradekit.__file__).parent, Path(sys.prefix, "lib")):
        compileall.compile_dir(folder, quiet=2, workers=0)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or sections:
            sections[name](Path(scratch))
    for title, rows in tables.items():
        heads = list(dict.fromkeys(head for each in rows for head in each))
        lines = [heads, ["---"] * len(heads), *([each.get(h, "") for h in heads] for each in rows)]
        print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
    if not sys.argv[1:]:
        draw(REPO / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
