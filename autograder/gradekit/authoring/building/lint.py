"""Find the ways in which a solution, a hidden test or a mark scheme could reach students."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from gradekit.authoring.building.markers import Markers
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Files, Notebook, Role
from gradekit.model.ipynb import read_notebook
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.source import cell_label, notebook_paths, read_master

MAX_UNPACKED = 50 * MB  # of each archive, that is searched
MAX_NESTING = 3
_STREAMS: dict[str, Any] = {".gz": gzip, ".tgz": gzip, ".bz2": bz2, ".xz": lzma}
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError)
_TELLING = 12  # characters: anything shorter could be in any file by chance
_SPARE_COPY = re.compile(
    r"(~|#|\.(bak|backup|orig|old|sw[op]|save))$|-copy\d+\.ipynb$| copy( \d+)?\.ipynb$"
    r"|(^|/)\.(git|hg|svn)/",
    re.IGNORECASE,
)
_KEY = re.compile(
    r"(?<![a-z])(solutions?|soln|answer[-_ ]?key|mark(ing)?[-_ ]?scheme|answers(?!\.[ct]sv))"
    r"(?![a-z])",
    re.IGNORECASE,
)
_MOVE_IT = "Every file in the folder goes to students, so move it out."


def lint_notebooks(course: Course, name: str) -> list[str]:
    markers, problems = Markers(course), []
    for path in notebook_paths(course, name):
        master = read_master(course, path)
        labels = [cell_label(path, *placed) for placed in enumerate(master.cells)]
        for label, cell in zip(labels, master.cells, strict=True):
            if fault := markers.fault(cell):
                problems.append(f"{label}, {fault}")
        saved = [
            label for label, cell in zip(labels, master.cells, strict=True) if cell.get("outputs")
        ]
        if saved:
            others = f" So do {len(saved) - 1} more." if len(saved) > 1 else ""
            problems.append(
                f"{saved[0]}: it has saved outputs, which can show answers.{others} Choose "
                "Edit > Clear Outputs of All Cells in JupyterLab, and save."
            )
        if _has_widget_state(master):
            problems.append(
                f"{path}: it has saved widget state, which can show answers. Delete `widgets` "
                "from the notebook's metadata."
            )
    return problems


def lint_release(course: Course, path: Path, release: Any) -> list[str]:
    """What the preprocessors left behind, as they may if the course has changed them."""
    markers, problems = Markers(course), []
    for position, cell in enumerate(release.cells):
        label, text = cell_label(path, position, cell), unquote(cell.source)
        if marker := markers.first_in(cell.source):
            problems.append(
                f"{label}: {marker} would be released. Restore nbgrader's preprocessor for it "
                "in nbgrader_config.py."
            )
        problems += [
            f"{label}: the attachment {name} would be released, though the students' text does "
            "not show it. Delete it from the cell, or embed it as a data: address."
            for name in cell.get("attachments", {})
            if f"attachment:{unquote(name)}" not in text
        ]
    return problems


def lint_files(course: Course, assignment: Assignment) -> list[str]:
    markers, folder = Markers(course), course.source(assignment.name)
    secrets = dict(_secrets(markers, assignment))
    problems = []
    for name, content in assignment.files.items():
        reasons = (_leak(markers, secrets, *file) for file in _unpacked(name, content).items())
        if reason := next(filter(None, reasons), ""):
            problems.append(f"{folder / name}: {reason}. {_MOVE_IT}")
    for notebook in assignment.notebooks:
        if reason := _spare_notebook(notebook, assignment, secrets):
            problems.append(f"{folder / notebook.filename}: {reason}. {_MOVE_IT}")
            continue
        problems += [
            f"{folder / notebook.filename}, cell {number}: {reason}. Delete the cell, or make it "
            "Read-only if students are meant to see it."
            for number, cell in enumerate(notebook.cells, 1)
            if cell.role is Role.PLAIN and (reason := _copied(secrets, cell.released))
        ]
    return problems


def _has_widget_state(master: Any) -> bool:
    states = (master.metadata.get("widgets") or {}).values()
    return any(state.get("state", state) for state in states if isinstance(state, dict))


def _lines(text: str) -> set[str]:
    return {"".join(line.split()) for line in text.split("\n")}


def _secrets(markers: Markers, assignment: Assignment) -> Iterator[tuple[str, set[str]]]:
    """For each cell, the lines that students do not get."""
    for notebook in assignment.notebooks:
        for cell in notebook.cells:
            own = "\n".join(line for _, line, _ in markers.lines(cell.source))
            lines = {n for n in _lines(own) - _lines(cell.released) - {""} if not n.startswith("#")}
            if sum(map(len, lines)) >= _TELLING:
                yield f"{cell.grade_id} in {notebook.filename}", lines


def _copied(secrets: dict[str, set[str]], text: str) -> str:
    present = _lines(text)
    for place, lines in secrets.items():
        if 5 * sum(map(len, lines & present)) >= 4 * sum(map(len, lines)):
            return f"it holds the hidden part of {place}"
    return ""


def _leak(markers: Markers, secrets: dict[str, set[str]], name: str, content: bytes) -> str:
    if _SPARE_COPY.search(name):
        return "it looks like a backup copy"
    text = content.decode(errors="replace")
    if ".ipynb" in name:
        with contextlib.suppress(GradekitError):
            text = "\n".join(cell["source"] for cell in read_notebook(name, content)["cells"])
    if marker := markers.first_in(text):
        return f"it holds {marker}, and only notebooks have their regions cut out"
    if name.endswith(".toml") and re.search(r"^\[\[(right|wrong)]]", text, re.MULTILINE):
        return "it holds known answers, which belong in tests/answers/"
    if _KEY.search(name):
        return "it is named like an answer key (rename it if it is not one)"
    return _copied(secrets, text)


def _unpacked(name: str, content: bytes) -> Files:
    """A file and all that is packed in it. A tar is searched whole, as its members lie bare."""
    files: Files = {}
    room = MAX_UNPACKED

    def add(name: str, content: bytes, depth: int) -> None:
        files[name], suffix = content, Path(name).suffix.lower()
        if depth == MAX_NESTING:
            return
        with contextlib.suppress(*_UNREADABLE):
            if suffix in _STREAMS:
                take(name[: -len(suffix)], _STREAMS[suffix].open(io.BytesIO(content)), depth)
            elif suffix == ".zip":
                archive = zipfile.ZipFile(io.BytesIO(content))
                for member in sorted(archive.infolist(), key=lambda member: member.file_size):
                    take(f"{name}/{member.filename}", archive.open(member), depth)

    def take(name: str, packed: IO[bytes], depth: int) -> None:
        nonlocal room
        with packed:
            content = packed.read(room)
        room -= len(content)
        add(name, content, depth + 1)

    add(name, content, 0)
    return files


def _spare_notebook(
    notebook: Notebook, assignment: Assignment, secrets: dict[str, set[str]]
) -> str:
    if len(assignment.notebooks) == 1:
        return ""
    if _SPARE_COPY.search(notebook.filename):
        return "it looks like a backup copy"
    if all(cell.role is Role.PLAIN for cell in notebook.cells):
        if _KEY.search(notebook.name):
            return "it is named like an answer key (rename it if it is not one)"
        return _copied(secrets, "\n".join(cell.released for cell in notebook.cells))
    tests = {(cell.grade_id, cell.graded) for cell in notebook.cells if cell.role is Role.TEST}
    for other in assignment.notebooks:
        shared = tests & {(cell.grade_id, cell.graded) for cell in other.cells}
        named_later = (len(notebook.name), notebook.name) > (len(other.name), other.name)
        if named_later and 2 * len(shared) > len(tests):
            return f"it has the same tests as {other.filename}, so it looks like a copy"
    return ""
