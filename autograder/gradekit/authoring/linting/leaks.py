"""Find copies of a solution, a hidden test or a mark scheme among what goes to students."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from gradekit.authoring.building.markers import Markers
from gradekit.authoring.linting.findings import Findings
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Cell, Files, Notebook, Role
from gradekit.model.ipynb import read_notebook
from gradekit.store.files import MB
from gradekit.student.notebook_text import reveals_choice

MAX_UNPACKED = 50 * MB  # of each archive, that is searched
MAX_NESTING = 3
_STREAMS: dict[str, Any] = {".gz": gzip, ".tgz": gzip, ".bz2": bz2, ".xz": lzma}
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError)
_TELLING = 12  # characters: anything shorter could be anywhere by chance
_UNMISTAKABLE = 60
_IMPORT = re.compile(r"\s*(import|from \S+ import)\b")
_DEFINITION = re.compile(r"(?m)^(def|class) ")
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


@dataclass(frozen=True)
class _Secret:
    """Lines are compared without their spaces."""

    notebook: Notebook
    position: int
    hidden: set[str]  # the lines that students do not get
    whole: set[str]  # with those around them, for an answer
    is_definition: bool

    def __str__(self) -> str:
        grade_id = self.notebook.cells[self.position].grade_id
        return f"the hidden part of {grade_id} in {self.notebook.filename}"

    def is_mostly_in(self, lines: set[str]) -> bool:
        return 5 * _size(self.hidden & lines) >= 4 * _size(self.hidden)

    def is_surely_in(self, lines: set[str]) -> bool:
        """A worked example may share a solution's lines, but not the name of its function too."""
        return self.is_definition and self.whole <= lines


class LeakSearch:
    def __init__(self, markers: Markers, folder: Path, assignment: Assignment) -> None:
        self._markers, self._folder, self._assignment = markers, folder, assignment
        self._secrets = list(_secrets(markers, assignment))
        cells = (cell for notebook in assignment.notebooks for cell in notebook.cells)
        self._shown = unquote("\n".join(cell.released for cell in cells))

    def add_to(self, findings: Findings) -> None:
        for name, content in self._assignment.files.items():
            verdicts = [self._judge(*file) for file in _unpacked(name, content).items()]
            certain, reason = max(verdicts, key=lambda verdict: (verdict[0], bool(verdict[1])))
            self._report(findings, name, certain, reason)
        for notebook in self._assignment.notebooks:
            certain, reason = self._judge_notebook(notebook)
            self._report(findings, notebook.filename, certain, reason)
            for position, cell in enumerate(() if reason else notebook.cells):
                self._search_cell(findings, notebook, position, cell)

    def _report(self, findings: Findings, name: str, certain: bool, reason: str) -> None:
        if reason:
            step = _MOVE_IT if certain else "Check that students are meant to get it."
            findings.add(f"{self._folder / name}: {reason}. {step}", certain=certain)

    def _search_cell(
        self, findings: Findings, notebook: Notebook, position: int, cell: Cell
    ) -> None:
        place = f"{self._folder / notebook.filename}, cell {position + 1}"
        if cell.is_code and reveals_choice(cell.released):
            findings.problems.append(
                f"{place}: students would see the right choice. Put the check that has "
                f"correct= between {self._markers.hidden.begin} and {self._markers.hidden.end}."
            )
        live, commented_out = _lines(cell.released), _lines(cell.released.replace("#", ""))
        for secret in self._secrets if cell.role is Role.PLAIN else ():
            if not secret.is_mostly_in(lines := live | (commented_out & secret.whole)):
                continue
            # Above its question, or in the text, even an exact copy is there to teach.
            teaches = not cell.is_code or (
                secret.notebook is notebook and position < secret.position
            )
            certain = not teaches and (secret.is_surely_in(lines) or lines == secret.whole)
            findings.add(
                f"{place}: it {'holds' if certain else 'resembles'} {secret}. Delete the cell, or "
                "make it Read-only if students are meant to see it.",
                certain=certain,
            )

    def _judge(self, name: str, content: bytes) -> tuple[bool, str]:
        """Whether the file is certainly a leak, and why it is suspected."""
        if _SPARE_COPY.search(name):
            return True, "it looks like a backup copy"
        text = content.decode(errors="replace")
        if ".ipynb" in name:
            with contextlib.suppress(GradekitError):
                text = "\n".join(cell["source"] for cell in read_notebook(name, content)["cells"])
        if marker := self._markers.first_in(text):
            return True, f"it holds {marker}, and only notebooks have their regions cut out"
        if name.endswith(".toml") and re.search(r"^\[\[(right|wrong)]]", text, re.MULTILINE):
            return True, "it holds known answers, which belong in tests/answers/"
        if name.endswith(".py") and reveals_choice(text):
            return True, "it holds the right choice of a multiple-choice question"
        if _KEY.search(name) and not self._is_shown(name):
            return True, "it is named like an answer key, and no question refers to it"
        return self._copied(text)

    def _is_shown(self, name: str) -> bool:
        """Whether what students read names the file, or a folder that it is in."""
        path = PurePosixPath(name)
        ways = [path.name, *(f"{part}/" for part in path.parent.parts)]
        ways += [f"import {path.stem}", f"from {path.stem} "] if path.suffix == ".py" else []
        return any(way in self._shown for way in ways if way == path.name or _KEY.search(way))

    def _copied(self, text: str) -> tuple[bool, str]:
        lines = _lines(text)
        found = [secret for secret in self._secrets if secret.is_mostly_in(lines)]
        for secret in found:
            if secret.is_surely_in(lines) or _size(secret.hidden) >= _UNMISTAKABLE:
                return True, f"it holds {secret}"
        return False, f"it resembles {found[0]}" if found else ""

    def _judge_notebook(self, notebook: Notebook) -> tuple[bool, str]:
        if len(self._assignment.notebooks) == 1:
            return False, ""
        if _SPARE_COPY.search(notebook.filename):
            return True, "it looks like a backup copy"
        is_plain = all(cell.role is Role.PLAIN for cell in notebook.cells)
        if is_plain and _KEY.search(notebook.name):
            return True, "it is named like an answer key (rename it if it is not one)"
        if is_plain:
            return self._copied("\n".join(cell.released for cell in notebook.cells))
        marked = {(cell.grade_id, cell.source) for cell in notebook.cells if cell.is_marked}
        for other in self._assignment.notebooks:
            shared = marked & {(cell.grade_id, cell.source) for cell in other.cells}
            named_later = (len(notebook.name), notebook.name) > (len(other.name), other.name)
            if named_later and 2 * len(shared) > len(marked):
                return True, f"it has the same tests as {other.filename}, so they would count twice"
        return False, ""


def _lines(text: str) -> set[str]:
    """Without comments and imports, which tell nothing."""
    lines = ("".join(line.split()) for line in text.split("\n") if not _IMPORT.match(line))
    return {line for line in lines if line and not line.startswith("#")}


def _size(lines: set[str]) -> int:
    return sum(map(len, lines))


def _secrets(markers: Markers, assignment: Assignment) -> Iterator[_Secret]:
    cells = (cell for notebook in assignment.notebooks for cell in notebook.cells)
    given = _lines("\n".join(cell.released for cell in cells if cell.role is not Role.PLAIN))
    for notebook in assignment.notebooks:
        for position, cell in enumerate(notebook.cells):
            own = markers.unmarked(cell.source)
            hidden = _lines(own) - _lines(cell.released) - given
            if _size(hidden) >= _TELLING:
                whole = _lines(_without_docstrings(own)) if cell.is_answer else hidden
                is_definition = cell.is_answer and bool(_DEFINITION.search(own))
                yield _Secret(notebook, position, hidden, whole, is_definition)


def _without_docstrings(code: str) -> str:
    return re.sub(r'(?s)""".*?"""', "", code)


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
