"""Plant disguised copies in a class of real programs, and see which tools rank them first.

    python benchmarks/similarity.py PATH_TO_REFACTORY [--peers VENV] [--classes 5] [--scale]

The programs are those of https://github.com/githubhuyang/refactory (Hu et al., ASE 2019). Each
simulated student gets one, drawn at random, for each of its five exercises. VENV is a virtual
environment with copydetect and compare50 in it.
"""

import argparse
import ast
import csv
import json
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

from disguises import disguise
from nbformat import v4

STUDENTS, COPIES = 200, 24
QUESTIONS_COPIED = (5, 5, 3, 5, 5, 2)  # so a third of the copies are of only some questions
FUNCTIONS = (
    ["search(x, seq)"],
    [
        "unique_day(day, possible_birthdays)",
        "unique_month(month, possible_birthdays)",
        "contains_unique_day(month, possible_birthdays)",
    ],
    ["remove_extras(lst)"],
    ["sort_age(lst)"],
    ["top_k(lst, k)"],
)
CODE_CELL = {"cell_type": "code", "outputs": [], "execution_count": None}
COPYDETECT = """
import json, pathlib, sys, copydetect
detector = copydetect.CopyDetector(
    test_dirs=["scripts"], boilerplate_dirs=["starter"], extensions=["py"], silent=True
)
detector.run()
names = [pathlib.Path(f).parent.name for f in detector.test_files]
columns = [pathlib.Path(f).parent.name for f in detector.ref_files]
pairs = [
    (float(detector.similarity_matrix[i, j].mean()), a, b)
    for i, a in enumerate(names) for j, b in enumerate(columns) if a < b
]
print(json.dumps([pair[1:] for pair in sorted(pairs, reverse=True)[:100]]))
"""


def read_programs(checkout):
    """For each exercise, its reference solution and the students' programs, right and wrong."""
    with zipfile.ZipFile(checkout / "data.zip") as archive:

        def read(pattern):
            names = sorted(name for name in archive.namelist() if re.fullmatch(pattern, name))
            return [archive.read(name).decode().replace("\r\n", "\n") for name in names]

        return [
            (
                read(rf"data/question_{n}/code/reference/.*\.py")[0],
                list(filter(parses, read(rf"data/question_{n}/code/(correct|wrong)/.*\.py"))),
            )
            for n in range(1, len(FUNCTIONS) + 1)
        ]


def parses(program):
    try:
        return bool(ast.parse(program).body)
    except SyntaxError:
        return False


def draw_class(exercises, size, copies, seed, disguise=disguise):
    """Each student's programs, and for each planted pair how many questions were copied."""
    rng = random.Random(seed)
    columns = [rng.sample(programs, size) for _, programs in exercises]
    work = {f"s{n:04}": list(programs) for n, programs in enumerate(zip(*columns, strict=True))}
    involved, planted = rng.sample(sorted(work), 2 * copies), {}
    for number, (source, copier) in enumerate(zip(involved[::2], involved[1::2], strict=True)):
        count = QUESTIONS_COPIED[number % len(QUESTIONS_COPIED)]
        for question in rng.sample(range(len(exercises)), count):
            work[copier][question] = disguise(work[source][question], rng)
        planted[frozenset((source, copier))] = count
    return work, planted


def notebook(answers):
    cells = []
    for number, (answer, functions) in enumerate(zip(answers, FUNCTIONS, strict=True), start=1):
        test = "\n".join(f"assert callable({f.partition('(')[0]})" for f in functions)
        cells.append(v4.new_markdown_cell(f"## Exercise {number}", id=f"prompt-{number}"))
        for name, source, flags in (
            (f"answer-{number}", answer, {"solution": True}),
            (f"test-{number}", test, {"grade": True, "locked": True, "points": 1}),
        ):
            plain = dict.fromkeys(("grade", "solution", "locked", "task"), False)
            about = {"nbgrader": {**plain, **flags, "grade_id": name, "schema_version": 3}}
            cells.append({**CODE_CELL, "id": name, "source": source, "metadata": about})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return json.dumps({**v4.new_notebook(metadata={"kernelspec": kernel}), "cells": cells})


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def write_course(root, exercises, work):
    """The class as notebooks for gradekit, and as scripts of only the answers for the others."""
    solved = [f"### BEGIN SOLUTION\n{code.strip()}\n### END SOLUTION" for code, _ in exercises]
    write(root / "nbgrader_config.py", "c = get_config()\n")
    write(root / "source/ps1/ps1.ipynb", notebook(solved))
    stubs = (f"def {function}:\n    pass\n" for functions in FUNCTIONS for function in functions)
    write(root / "starter/ps1.py", "\n".join(stubs))
    for student, programs in work.items():
        write(root / "submitted" / student / "ps1/ps1.ipynb", notebook(programs))
        write(root / "scripts" / student / "ps1.py", "\n\n".join(programs))


def run(root, *command, path=""):
    environment = {**os.environ, "PATH": f"{path}{os.pathsep}{os.environ['PATH']}"}
    options = {"capture_output": True, "text": True, "check": True, "timeout": 1800}
    return subprocess.run(list(map(str, command)), cwd=root, env=environment, **options).stdout


def gradekit(root, *options):
    run(root, sys.executable, "-m", "gradekit", "similar", "ps1", "-o", "pairs.csv", *options)
    with (root / "pairs.csv").open(encoding="utf-8") as table:
        return [(row["student_a"], row["student_b"]) for row in csv.DictReader(table)]


def copydetect(root, peers):
    return json.loads(run(root, peers / "bin/python", "-c", COPYDETECT).splitlines()[-1])


def compare50(root, peers):
    students = sorted(path.relative_to(root) for path in (root / "scripts").iterdir())
    options = ("-d", "starter", "-n", COPIES, "-p", "structure", "-o", "compare50")
    run(root, peers / "bin/compare50", *students, *options, path=peers / "bin")
    pages = (root / f"compare50/match_{n}.html" for n in range(1, COPIES + 1))
    return [set(re.findall(r"scripts/(s\d{4})", page.read_text("utf-8"))) for page in pages]


def rank(exercises, seeds, peers, disguise):
    tools = {"gradekit": lambda root: gradekit(root, "--top", COPIES), "gradekit, listed": gradekit}
    if peers:
        tools["copydetect"] = lambda root: copydetect(root, peers)
        tools["compare50"] = lambda root: compare50(root, peers)
    found = {tool: [] for tool in tools}
    for seed in seeds:
        work, planted = draw_class(exercises, STUDENTS, COPIES, seed, disguise)
        with tempfile.TemporaryDirectory() as folder:
            write_course(Path(folder), exercises, work)
            for tool, pairs_from in tools.items():
                best = map(frozenset, pairs_from(Path(folder))[:COPIES])
                found[tool].append([planted[pair] for pair in best if pair in planted])
    print(f"Planted copies among the top {COPIES} pairs, in classes of {STUDENTS}:")
    for tool, classes in found.items():
        counts = [len(hits) for hits in classes]
        kinds = {n: sum(hits.count(n) for hits in classes) for n in sorted(set(QUESTIONS_COPIED))}
        print(
            f"  {tool}: {counts}, mean {statistics.fmean(counts):.1f}; by questions copied {kinds}"
        )


def without_resubmissions(exercises):
    """Refactory holds many programs several times, probably as attempts by one student."""
    return [
        (solution, list({ast.dump(ast.parse(code)): code for code in programs}.values()))
        for solution, programs in exercises
    ]


def without_repeats(exercises):
    """A large class must use a program twice, and equal answers would be read only once."""
    return [
        (solution, [f"{code}\n# {n}" for n, code in enumerate(programs * 6)])
        for solution, programs in exercises
    ]


def honest(exercises, size, seed):
    """How many pairs are listed, and the CPU and wall-clock seconds that it takes."""
    with tempfile.TemporaryDirectory() as folder:
        write_course(Path(folder), exercises, draw_class(exercises, size, 0, seed)[0])
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        listed = len(gradekit(Path(folder)))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return listed, cpu, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("refactory", type=Path, help="a checkout, which holds data.zip")
    parser.add_argument("--peers", type=Path, metavar="VENV")
    parser.add_argument("--classes", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="that of the first class")
    parser.add_argument("--undisguised", action="store_true", help="plant exact copies")
    parser.add_argument("--distinct", action="store_true", help="use a repeated program only once")
    parser.add_argument("--scale", action="store_true", help="time larger classes instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # students' programs have invalid escapes and the like
    exercises = read_programs(options.refactory)
    if options.distinct:
        exercises = without_resubmissions(exercises)
    if options.scale:
        for size in (1000, 2000):
            listed, cpu, wall = honest(without_repeats(exercises), size, options.seed)
            print(f"{size} students: {cpu:.1f} s of CPU, {wall:.1f} s in all, {listed} pairs")
        return
    seeds = range(options.seed, options.seed + options.classes)
    peers = options.peers and options.peers.absolute()
    if options.undisguised:
        rank(exercises, seeds, peers, lambda source, rng: source)
        return
    rank(exercises, seeds, peers, disguise)
    listed = [honest(exercises, STUDENTS, seed)[0] for seed in seeds]
    print(f"Pairs listed in classes with no copies, of {STUDENTS * (STUDENTS - 1) // 2}: {listed}")


if __name__ == "__main__":
    main()
