"""A submission's cells as repair reads them, with code that was split put back together."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gradekit.analysis.names import DEFINITIONS, names_in
from gradekit.analysis.syntax import parse
from gradekit.model.ipynb import Json, mapping

MOST_PIECES = 8
JOIN_BUDGET = 2_000_000  # characters parsed in trying joins, for one notebook

_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*\n?", re.MULTILINE)
_FIRST_CODE = re.compile(r"^[ \t]*[^\s#].*", re.MULTILINE)
_GOES_ON = re.compile(r"[ \t]|(else|elif|except|finally)\b")
_LEAVES_A_BLOCK = re.compile(r"\b(return|yield|break|continue)\b")


@dataclass(frozen=True)
class Theirs:
    cell_type: str
    source: str
    grade_id: str = ""
    cell_id: str = ""
    was_test: bool = False
    attachments: Json = field(default_factory=dict)

    @classmethod
    def read(cls, cell: Json) -> "Theirs":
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
    def code(self) -> str:
        """Its text as code, even if it was turned into Markdown."""
        return (
            self.source if self.is_code else "".join(_FENCE.split(self.source)[1::2]) or self.source
        )


def rejoined(
    cells: list[Theirs], identity: Callable[[Theirs], int | None], notes: list[str]
) -> list[Theirs]:
    """`identity` says which source cell an id points to."""
    whole, start, budget = [], 0, JOIN_BUDGET
    while start < len(cells):
        best = joined = cells[start]
        taken, rest = 1, ""
        for count, piece in enumerate(cells[start + 1 : start + MOST_PIECES], 2):
            known = {identity(joined), identity(piece)} - {None}
            if not (joined.is_code and piece.is_code) or len(known) > 1 or budget < 0:
                break
            budget -= 3 * (len(joined.source) + len(piece.source))
            first = _FIRST_CODE.search(piece.source)
            if not (first and _GOES_ON.match(first[0])) and parse(joined.source):
                break
            twins = bool(known) and identity(joined) == identity(piece)
            named = joined if identity(joined) is not None else piece
            joined = replace(named, source=f"{joined.source}\n{piece.source}")
            rest += f"\n{piece.source}"
            if parse(joined.source) and (twins or _carries_on(best.source, rest)):
                best, taken, rest = joined, count, ""
        if taken > 1:
            notes.append(f"{best.grade_id or 'A cell'} was split, and was joined again.")
        whole.append(best)
        start += taken
    return whole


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
