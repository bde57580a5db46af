"""Time the course site, on loopback: python benchmarks/site.py

It measures upload to feedback on an idle site beside `otter run` on the same file, and then
receipts while a simulated class hands in at once. It exits with 1 if a target is missed.
"""

import argparse
import contextlib
import csv
import hashlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from timing import BIN, ENV, timed

from gradekit.authoring.simulate import simulate
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.site.attempts import attempts_of_class

FEEDBACK_SECONDS, TIMES_OTTER, RECEIPT_SECONDS = 1, 10, 2  # the targets
PATIENCE_SECONDS = 1_200
JSON = {"Accept": "application/json"}


@contextlib.contextmanager
def serving(root, size):
    """Yields the links of a class of this size."""
    people = "".join(f"sim{n:04},Simulated,Student {n}\n" for n in range(size))
    (root / "class.csv").write_text(f"id,first_name,last_name\n{people}")
    timed(root, "gradekit", "roster", "class.csv")
    command = [BIN / "gradekit", "serve", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=root, env=ENV, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any("Ctrl-C" in line for line in server.stdout):
                sys.exit("The site did not start.")
            timed(root, "gradekit", "links", "-o", "links.csv")
            with open(root / "links.csv") as file:
                yield [row["link"] for row in csv.DictReader(file)]
        finally:
            server.terminate()


def notebooks(course, name, count):
    """Right and wrong answers, no two alike."""
    students = simulate(course, load_assignment(course, name), count, seed=7)
    return [student.files[f"{name}.ipynb"] for student in students]


def hand_in(link, name, content):
    files = {"file": (f"{name}.ipynb", content)}
    answer = requests.post(f"{link}/{name}", files=files, headers=JSON, timeout=60)
    answer.raise_for_status()
    return answer.json()


def wait_for(condition, pause):
    start = time.perf_counter()
    while not (found := condition()):
        if time.perf_counter() - start > PATIENCE_SECONDS:
            sys.exit("The site gave no feedback.")
        time.sleep(pause)
    return found


def upload_to_feedback(link, name, content):
    """As a script sees it, asking every 50 ms."""

    def feedback():
        seen = requests.get(f"{link}/{name}", headers=JSON, timeout=60).json()
        return seen["attempts"][0]["feedback"]

    start = time.perf_counter()
    hand_in(link, name, content)
    told = wait_for(feedback, 0.05)
    assert told["tests"], told
    return time.perf_counter() - start


def when_idle(course, links, name, samples, otter_samples):
    root, (first, *works) = course.root, notebooks(course, name, samples + 1)
    timed(root, "gradekit", "open", name)
    upload_to_feedback(links[0], name, first)  # waits for the engine to warm up
    ours = [upload_to_feedback(link, name, work) for link, work in zip(links, works, strict=False)]
    timed(root, "gradekit", "close", name)
    timed(root, "gradekit", "bundle", name, "-o", "bundle.zip")
    otter = []
    for work in works[:otter_samples]:
        (root / f"{name}.ipynb").write_bytes(work)
        otter.append(timed(root, "otter", "run", "-a", "bundle.zip", f"{name}.ipynb").seconds)
    ratio = statistics.median(otter) / statistics.median(ours[:otter_samples])
    median = statistics.median(ours)
    print(
        f"| {name} | {median:.2f} s | {max(ours):.2f} s | {statistics.median(otter):.1f} s "
        f"| {ratio:.0f}x |",
        flush=True,
    )
    return median < FEEDBACK_SECONDS and ratio >= TIMES_OTTER


def at_the_deadline(course, links, name, seconds):
    """Each student sends at a random moment, and is timed from then, however busy the site is."""
    works, chance = notebooks(course, name, len(links)), random.Random(1)
    moments = sorted(chance.uniform(0, seconds) for _ in links)
    timed(course.root, "gradekit", "open", name)
    upload_to_feedback(links[0], name, works[-1])
    start = time.perf_counter()

    def send(link, work, moment):
        time.sleep(max(0, start + moment - time.perf_counter()))
        return hand_in(link, name, work), time.perf_counter() - start - moment

    with ThreadPoolExecutor(64) as pool:
        receipts, waits = zip(*pool.map(send, links, works, moments), strict=True)
    lost = 0
    for receipt, work in zip(receipts, works, strict=True):
        kept = course.submitted(name, receipt["student"]) / f"{name}.ipynb"
        digest = hashlib.sha256(work).hexdigest()
        lost += not (kept.exists() and kept.read_bytes() == work and receipt["sha256"] == digest)
    latest = [attempts.all()[-1] for attempts in attempts_of_class(course, name)]
    wait_for(lambda: all(attempt.feedback() for attempt in latest), 1)
    faults = sum(not attempt.feedback().tests for attempt in latest)
    print(
        f"\n{len(links)} students handed in {name} in {seconds:g} s. Receipts took "
        f"{statistics.median(waits):.3f} s at the median and {max(waits):.3f} s at most. "
        f"{lost} were lost, and {faults} got no test results. All had feedback "
        f"{time.perf_counter() - start:.0f} s after the start."
    )
    return max(waits) < RECEIPT_SECONDS and not lost and not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignments", nargs="*", help="all five, if left out")
    parser.add_argument("--samples", type=int, default=9, help="uploads of each, when idle")
    parser.add_argument("--otter-samples", type=int, default=3)
    parser.add_argument("--students", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        timed(scratch, "gradekit", "init", "course")
        course = Course.open(Path(scratch, "course"))
        names = options.assignments or course.assignments()
        with serving(course.root, max(options.students, options.samples)) as links:
            print("| Assignment | Median | Slowest | `otter run` | On the same files |")
            print("|---|---|---|---|---|")
            met = [
                when_idle(course, links, name, options.samples, options.otter_samples)
                for name in names
            ]
            busy = names[len(names) // 2]
            met.append(at_the_deadline(course, links[: options.students], busy, options.seconds))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
