"""Divide a student's .py file into the cells of the notebook that it stands for.

Exporters drop the cells' ids, and some run the cells together. So the given cells are found by
their text. What lies between two of them goes to the answers that lie between them in the release.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import PurePosixPath

from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import parse
from gradekit.model.assignment import Assignment, Cell, Files, Notebook, Role
from gradekit.model.ipynb import MAX_CELLS, Json
from gradekit.model.script import UNDIVIDED, new_cell

_MAGIC = re.compile(r"%|!(?!\[)|get_ipython\(\)")  # which each exporter writes in its own way
_GOES_ON = re.compile(r"[\s)\]}]|(else|elif|except|finally)\b|$")


@dataclass(frozen=True)
class _Line:
    cell: int  # of the script, as its exporter marked them
    is_code: bool
    text: str


def script_paths(assignment: Assignment, files: Files) -> list[str]:
    """The .py files that may stand for a notebook, unlike the assignment's own modules."""
    given = {PurePosixPath(path).name for path in assignment.files}
    names = {path: PurePosixPath(path).name for path in files}
    return [
        path
        for path, name in names.items()
        if name.lower().removesuffix(".txt").endswith(".py")
        if name not in given and not name.startswith("._")
    ]


def divided(notebook: Notebook, script: Json) -> Json:
    """`script` comes from `read_script`. The result is ready for `repair`."""
    if any(cell["metadata"] for cell in script["cells"]):
        return script  # it has kept nbgrader's ids
    lines = [
        _Line(number, cell["cell_type"] == "code", text)
        for number, cell in enumerate(script["cells"])
        for text in f"{cell['source']}\n".split("\n")
    ]
    found = _given_cells(notebook, lines)
    if not found and not _defines_an_answer(notebook, script):
        return script
    edges = {-1: range(0), **found, len(notebook.cells): range(len(lines), len(lines))}
    cells: list[Json] = []
    for (above, start), (below, stop) in pairwise(sorted(edges.items())):
        missing = notebook.cells[above + 1 : below]
        pieces = _pieces(lines[start.stop : stop.start], missing, script["metadata"][UNDIVIDED])
        cells += _shared_out(pieces, missing) if script["metadata"][UNDIVIDED] else pieces
        if below in found:
            cells.append(_given(notebook.cells[below]))
    return {"cells": cells[:MAX_CELLS], "metadata": {}}


def _defines_an_answer(notebook: Notebook, script: Json) -> bool:
    asked = set[str]().union(*(names_in(c.source).defines for c in notebook.cells if c.is_answer))
    code = (cell["source"] for cell in script["cells"] if cell["cell_type"] == "code")
    return any(names_in(part).defines & asked for text in code for part in _statements(text))


def _given(cell: Cell) -> Json:
    return new_cell(cell.cell_type, cell.released, cell.grade_id) | {"id": cell.cell_id}


def _essence(line: str) -> str:
    bare = line.lstrip("# \t").rstrip()
    return "" if _MAGIC.match(bare) else bare


def _given_cells(notebook: Notebook, lines: list[_Line]) -> dict[int, range]:
    """The lines of each that is there unchanged. Long ones go first, and fence in the short."""
    numbers = [number for number, line in enumerate(lines) if _essence(line.text)]
    texts = [_essence(lines[number].text) for number in numbers]
    starts = defaultdict(list)
    for index, text in enumerate(texts):
        starts[text].append(index)
    found: dict[int, range] = {}
    given = [(p, cell) for p, cell in enumerate(notebook.cells) if not cell.is_answer]
    for position, cell in sorted(given, key=lambda placed: -len(placed[1].released)):
        wanted = list(filter(None, map(_essence, cell.released.split("\n"))))
        first = max((span.stop for p, span in found.items() if p < position), default=0)
        last = min((span.start for p, span in found.items() if p > position), default=len(lines))
        for index in starts[wanted[0]] if wanted else ():
            if texts[index : index + len(wanted)] != wanted:
                continue
            span = range(numbers[index], numbers[index + len(wanted) - 1] + 1)
            if first <= span.start and span.stop <= last and _stands_alone(lines, span):
                found[position] = span
                break
    return found


def _stands_alone(lines: list[_Line], span: range) -> bool:
    """A cell has a blank line or a magic on each side, unlike the same words inside an answer."""
    around = (lines[n].text for n in (span.start - 1, span.stop) if 0 <= n < len(lines))
    first = lines[span.start]
    return not any(map(_essence, around)) and not (first.is_code and first.text[0].isspace())


def _pieces(lines: list[_Line], missing: Sequence[Cell], undivided: bool) -> list[Json]:
    """Where no text is due, what was taken for text is a comment in the code."""
    if undivided and all(cell.is_code for cell in missing):
        lines = [
            _Line(0, True, n.text if n.is_code or not n.text else f"# {n.text}") for n in lines
        ]
    groups = groupby(lines, key=lambda line: (line.cell, line.is_code))
    cells = (
        new_cell("code" if is_code else "markdown", "\n".join(line.text for line in group))
        for (_, is_code), group in groups
    )
    return [cell for cell in cells if cell["source"].strip("# \n")]


def _shared_out(pieces: list[Json], missing: Sequence[Cell]) -> list[Json]:
    """The gap's cells in the release's order, with each statement in or before its answer."""
    code = "\n\n".join(piece["source"] for piece in pieces if piece["cell_type"] == "code")
    prose = [piece for piece in pieces if piece["cell_type"] != "code"]
    answers = [cell for cell in missing if cell.is_answer and cell.is_code]
    statements = list(_statements(code))
    owners = _owners(statements, answers)
    if not any(owner is not None for owner in owners):
        return pieces if answers else [*prose, *(new_cell("code", s) for s in statements)]
    before, inside = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    waiting = []
    for statement, owner in zip(statements, owners, strict=True):
        if owner is None:
            waiting.append(statement)
            continue
        (inside if inside[owner] else before)[owner].extend(waiting)
        inside[owner].append(statement)
        waiting = []
    cells = []
    for cell in missing:
        if cell.grade_id in inside:
            cells += [new_cell("code", statement) for statement in before[cell.grade_id]]
            cells.append(new_cell("code", "\n".join(inside[cell.grade_id]), cell.grade_id))
        elif cell.is_code:
            cells.append(_given(cell))
    return [*cells, *(new_cell("code", statement) for statement in waiting), *prose]


def _owners(statements: list[str], answers: list[Cell]) -> list[str | None]:
    """For each statement, the answer whose names it sets. Several may use the same name."""
    asked = {cell.grade_id: names_in(cell.source).defines for cell in answers}
    asked |= {c.grade_id: asked[c.grade_id] | names_in(c.released).defines for c in answers}
    stubs = {cell.grade_id: cell.released.strip() for cell in answers}
    done, order = defaultdict[str, set[str]](set), list(asked)
    owners: list[str | None] = []
    current = None
    for statement in statements:
        names = names_in(statement)
        onwards = order[order.index(current) :] if current else order
        sets = names.binds - names.needs
        untouched = (a for a in onwards if a not in done and stubs[a] == statement.strip())
        fresh = (a for a in (*onwards, *order) if sets & asked[a].difference(done.get(a, ())))
        carries_on = current and (names.touches & asked[current] or _is_stub(statement))
        owner = next(chain(untouched, fresh), current if carries_on else None)
        if owner:
            current = owner
            done[owner] |= names.binds
        owners.append(owner)
    if len(answers) == 1:  # so all that follows its start is part of it
        is_read = answers[0].role is Role.WRITTEN
        start = owners.index(current) if current and not is_read else 0
        return [None if index < start else order[0] for index in range(len(statements))]
    return owners


def _is_stub(statement: str) -> bool:
    return bool(re.search(r"(?m)^raise NotImplementedError", statement))


def _statements(code: str) -> Iterator[str]:
    """Each with the comments above it. One that is not valid spoils no other."""
    lines = code.strip("\n").split("\n")
    if tree := parse(code.strip("\n")):
        ends = [_end(node) for node in tree.body][:-1]
    else:
        coded = [n for n, line in enumerate(lines) if line.strip() and not line.startswith("#")]
        ends = [
            above + 1
            for above, number in pairwise(coded)
            if not _GOES_ON.match(lines[number]) and not lines[above].startswith("@")
        ]
    for start, stop in pairwise([0, *ends, len(lines)]):
        if (statement := "\n".join(lines[start:stop])).strip():
            yield statement


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
