"""Time nbgrader on a sample of a class, and scale that up to the class."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from timing import timed

SAMPLE = 6
# Only so that generate_solution accepts the mark schemes inside model answers.
SETTINGS = "c.GenerateSolution.NotebookExporter.ClearMarkScheme.enforce_metadata = False"


class Stock:
    """A copy of one assignment, with nbgrader's default settings."""

    def __init__(self, course, name):
        self.name, self._course = name, course
        self._released = course.with_name(f"{course.name}-{name}-released")
        shutil.copytree(course / "source" / name, self._released / "source" / name)
        (self._released / "nbgrader_config.py").write_text(SETTINGS)
        timed(self._released, "nbgrader", "update", "source")  # it refuses older metadata
        timed(self._released, "nbgrader", "generate_assignment", name)
        self.release = self._released / "release" / name

    def autograde(self):
        students = sorted(path.parent for path in self._course.glob(f"submitted/*/{self.name}"))
        self._size, self._sample = len(students), students[:: len(students) // SAMPLE][:SAMPLE]
        self.folder = self._copy(self._sample, "stock")
        seconds = self._run(self.folder, "autograde")
        self._start_up = self._run(self.folder, "autograde")  # it has nothing left to do
        return self._scaled(seconds)

    def autograde_in_two_processes(self):
        halves = [self._copy(self._sample[half::2], half) for half in (0, 1)]
        began = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda half: self._run(half, "autograde"), halves))
        return self._scaled(time.perf_counter() - began)

    def feedback(self):
        """Its start-up differs from autograde's, by more than a few pages take."""
        everyone = self._run(self.folder, "generate_feedback")
        one = self._run(self.folder, "generate_feedback", "--force", *self.first_student())
        return one + (everyone - one) * (self._size - 1) / (SAMPLE - 1)

    def first_student(self):
        return "--student", self._sample[0].name

    def _copy(self, students, suffix):
        copy = self._released.with_name(f"{self._released.name}-{suffix}")
        shutil.copytree(self._released, copy)
        for student in students:
            shutil.copytree(student / self.name, copy / "submitted" / student.name / self.name)
        return copy

    def _run(self, folder, command, *options):
        return timed(folder, "nbgrader", command, self.name, *options).seconds

    def _scaled(self, seconds):
        return self._start_up + (seconds - self._start_up) * self._size / SAMPLE
