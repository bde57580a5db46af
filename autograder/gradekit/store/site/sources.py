"""Assignments for a process that runs for weeks: each is read again only when its files change."""

import glob
import threading
from dataclasses import dataclass
from pathlib import Path

from gradekit.model.assignment import Assignment
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.files import digest


@dataclass(frozen=True)
class Source:
    assignment: Assignment
    edition: str  # changes with any cell or data file


class Sources:
    def __init__(self, course: Course) -> None:
        self._course, self._turn = course, threading.Lock()
        self._read: dict[str, tuple[object, Source]] = {}

    def current(self, name: str) -> Source:
        with self._turn:
            signature = _signature(self._course.source(name))
            if name not in self._read or self._read[name][0] != signature:
                assignment = load_assignment(self._course, name)
                self._read[name] = signature, Source(assignment, _edition(assignment))
            return self._read[name][1]


def _signature(folder: Path) -> list[tuple[Path, int, int]]:
    """A source that is written in text lies beside its folder."""
    paths = (*folder.rglob("*"), *folder.parent.glob(f"{glob.escape(folder.name)}.*"))
    found = ((path, path.stat()) for path in sorted(paths) if path.is_file())
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def _edition(assignment: Assignment) -> str:
    cells = [
        (notebook.name, cell.role.value, cell.grade_id, cell.points, cell.source)
        for notebook in assignment.notebooks
        for cell in notebook.cells
    ]
    return digest({**assignment.files, "": ascii(cells).encode()})
