"""A submission's cells as repair reads them, with code that was split put back together."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gradekit.analysis.names import DEFINITIONS, names_in
from gradekit.analysis.syntax import parse
from gradekit.grading.repair.placed import Placed
from gradekit.model.ipynb import Json, mapping

MOST_PIECES = 8
JOIN_BUDGET = 2_000_000  # characters parsed in trying joins, for one notebook

_FENCES = ("```", "~~~")
_FIRST_CODE = re.compile(r"^[ \t]*[^\s#].*", re.MULTILINE)
_GOES_ON = re.compile(r"[ \t]|(else|elif|except|finally)\b")
_LEAVES_A_BLOCK = re.compile(r"\b(return|yield|break|continue)\b")


@dataclass(frozen=True)
class SubmittedCell:
    cell_type: str
    source: str
    grade_id: str = ""
    cell_id: str = ""
    was_test: bool = False
    attachments: Json = field(default_factory=dict)
    pieces: tuple["SubmittedCell", ...] = ()  # the cells that it was joined from

    @classmethod
    def read(cls, cell: Json) -> "SubmittedCell":
        metadata = cell["metadata"]
        nbgrader = mapping(metadata.get("nbgrader"))
        return cls(
            cell["cell_type"],
            cell["source"],
            str(nbgrader.get("grade_id") or ""),
            str(cell.get("id") or metadata.get("id") or metadata.get("cell_id") or ""),
            bool(nbgrader.get("grade")) and not nbgrader.get("solution"),
            mapping(cell.get("attachments")),
        )

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"

    @property
    def is_empty(self) -> bool:
        return not self.source or self.source.isspace()

    @property
    def code(self) -> str:
        """Its text as code, even if it was turned into Markdown."""
        return self.source if self.is_code else self.as_code(0).source

    def placed(self, position: int, *, own: bool = False) -> Placed:
        counts = (piece.source.count("\n") + 1 for piece in self.pieces)
        lines = tuple(line for count in counts for line in range(1, count + 1))
        return Placed(position, self.cell_type, self.source, own, False, self.attachments, lines)

    def as_code(self, position: int, *, own: bool = False) -> Placed:
        if self.is_code:
            return self.placed(position, own=own)
        fenced = _fenced_lines(self.source)
        text = "\n".join(fenced.values()) or self.source
        return Placed(position, "code", text, own, lines=tuple(fenced))


def _fenced_lines(markdown: str) -> dict[int, str]:
    found, inside = {}, False
    for number, line in enumerate(markdown.split("\n"), 1):
        if line.lstrip().startswith(_FENCES):
            inside = not inside
        elif inside:
            found[number] = line
    return found


def rejoined(
    cells: list[SubmittedCell], identity: Callable[[SubmittedCell], int | None]
) -> list[SubmittedCell]:
    """`identity` says which source cell an id points to."""
    whole, start, budget = [], 0, JOIN_BUDGET
    while start < len(cells):
        best = joined = cells[start]
        rest = ""
        for piece in cells[start + 1 : start + MOST_PIECES]:
            known = {identity(joined), identity(piece)} - {None}
            if not (joined.is_code and piece.is_code) or len(known) > 1 or budget < 0:
                break
            budget -= 3 * (len(joined.source) + len(piece.source))
            if not _starts_inside_a_block(piece.source) and parse(joined.source):
                break
            twins = bool(known) and identity(joined) == identity(piece)
            joined = replace(
                joined if identity(joined) is not None else piece,
                source=f"{joined.source}\n{piece.source}",
                pieces=(*(joined.pieces or [joined]), piece),
            )
            rest += f"\n{piece.source}"
            if parse(joined.source) and (twins or _carries_on(best.source, rest)):
                best, rest = joined, ""
        whole.append(best)
        start += len(best.pieces) or 1
    return whole


def _starts_inside_a_block(source: str) -> bool:
    first = _FIRST_CODE.search(source)
    return bool(first and _GOES_ON.match(first[0]))


def _carries_on(above: str, piece: str) -> bool:
    """IPython runs a cell that is merely indented, so that alone does not show a split."""
    tree = parse(above)
    if tree is None or parse(piece) is None or _LEAVES_A_BLOCK.search(piece):
        return True
    block = tree.body[-1] if tree.body else None
    if isinstance(block, ast.ClassDef):
        return bool(re.search(r"\bself\b", piece))
    inside = block if isinstance(block, DEFINITIONS) else getattr(block, "target", None)
    nodes = list(ast.walk(inside)) if inside else []
    local = {n.arg for n in nodes if isinstance(n, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return bool(local & names_in(piece).needs)
