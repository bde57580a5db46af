"""Digests of what a marker reads. A hand mark stands for as long as its digest is the same.

For work that shows no file and has no empty cell, the digest is the one that 0.1.0 stored.
"""

import hashlib
import posixpath
from collections.abc import Iterable, Sequence
from typing import Protocol
from urllib.parse import unquote

from gradekit.analysis.names import names_in, needed_by
from gradekit.model.assignment import Files, Notebook, Role
from gradekit.model.ipynb import Json
from gradekit.store.files import BOOKKEEPING

_STUDENTS = (Role.PLAIN, Role.ANSWER, Role.WRITTEN)


class WorkCell(Protocol):
    """A cell of a repaired notebook."""

    @property
    def position(self) -> int: ...
    @property
    def own(self) -> bool: ...
    @property
    def is_code(self) -> bool: ...
    @property
    def source(self) -> str: ...
    @property
    def attachments(self) -> Json: ...


def work_digest(notebook: Notebook, cells: Sequence[WorkCell], index: int, files: Files) -> str:
    """For the marked cell at `index`. `files` are the student's own, as they were handed in."""
    work = [c for c in _work_behind(notebook, cells, index) if c.source.strip() or not c.own]
    texts = [(c.source.strip() if c.is_code else c.source.split(), c.attachments) for c in work]
    names = [name for name in files.keys() - BOOKKEEPING if ".ipynb" not in name.lower()]
    if notebook.cells[cells[index].position].role is not Role.TASK:  # its work may be in any file
        written = unquote("\n".join(cell.source for cell in work)).casefold()
        names = [name for name in names if _as_mentioned(name) in written]
    return _digest(texts, (files[name] for name in names))


def unreadable_digest(files: Files) -> str:
    """For every cell of a notebook that cannot be read, and so is marked from the files."""
    return _digest([], (files[name] for name in files.keys() - BOOKKEEPING))


def _work_behind(notebook: Notebook, cells: Sequence[WorkCell], index: int) -> list[WorkCell]:
    def is_students(cell: WorkCell) -> bool:
        return cell.own or notebook.cells[cell.position].role in _STUDENTS

    marked, students = cells[index], list(filter(is_students, cells))
    role = notebook.cells[marked.position].role
    if role is Role.TASK:
        return students
    if role is Role.TEST:
        question = notebook.question_at(marked.position)
        return [cell for cell in students if question and cell.position in question.span]
    work = [cell for cell in students if cell.position == marked.position]
    if marked.is_code:  # what it shows depends on earlier answers
        earlier = [cell for cell in cells[:index] if cell.is_code]
        needed = needed_by(names_in(marked.source).needs, [names_in(c.source) for c in earlier])
        work += [c for c in earlier if is_students(c) and names_in(c.source).defines & needed]
    return work


def _as_mentioned(path: str) -> str:
    """A module is imported without its ending."""
    return posixpath.basename(path).removesuffix(".py").casefold()


def _digest(texts: Sequence[object], contents: Iterable[bytes]) -> str:
    """Files count by content alone, wherever the student put them."""
    files = sorted({hashlib.sha256(content).digest() for content in contents})
    return hashlib.sha256(ascii(texts).encode() + b"".join(files)).hexdigest()[:16]
