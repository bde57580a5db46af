"""An answer's code in a tidy form, in which an edit replaces one stretch of text."""

import ast
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from enum import IntEnum
from typing import Any, NamedTuple

from gradekit.analysis.edits.changes import quoted
from gradekit.analysis.edits.vocabulary import count_reads, names_changed, renamed
from gradekit.analysis.syntax import parse, without_leading_blanks

_WORDS = re.compile(r"[A-Za-z_=]+")
_NOISE = re.compile(r'(?s)""".*?"""|\b(?:np|numpy|math)\.|[\s()]+')


class Size(IntEnum):
    """A smaller edit says more exactly where the slip is."""

    SLIP = 0
    STEP = 1  # something is added to an expression, or a statement is taken out
    PIECE = 2  # a part of a line comes from a right answer
    LINE = 3  # the whole of it does


class Edit(NamedTuple):
    start: int  # in the bytes of the answer's tidied text
    stop: int
    text: bytes
    line: int  # in the cell
    what: str  # completes "look at ..."
    size: Size
    # Names whose values it throws away or redoes. Unless those are right, it blames the wrong line.
    overrides: frozenset[str] = frozenset()
    builds_on: frozenset[str] = frozenset()  # names to whose values it only adds something


class Answer:
    def __init__(self, source: str) -> None:
        original = parse(source) or ast.Module([], [])
        self.text = ast.unparse(original).encode()
        self.tree = parse(self.text.decode()) or ast.Module([], [])
        skipped = source.count("\n") - without_leading_blanks(source).count("\n")
        pairs = list(zip(ast.walk(self.tree), ast.walk(original), strict=False))
        self.lines = {new: getattr(old, "lineno", 0) + skipped for new, old in pairs}  # as written
        _note_as_written(pairs, without_leading_blanks(source))
        self._starts = [0, *itertools.accumulate(len(x) + 1 for x in self.text.split(b"\n"))]

    def code(self, edits: Sequence[Edit] = ()) -> str:
        text = self.text
        for edit in sorted(edits, reverse=True):
            text = text[: edit.start] + edit.text + text[edit.stop :]
        return text.decode()

    def edit(
        self, node: ast.expr | ast.stmt, text: str, what: str, size: Size, names: Iterable[str] = ()
    ) -> Edit:
        start, line = self.start_of(node), self.lines.get(node, 1)
        return Edit(start, self.end_of(node), text.encode(), line, what, size, frozenset(names))

    def start_of(self, node: ast.expr | ast.stmt) -> int:
        return self._starts[node.lineno - 1] + node.col_offset

    def end_of(self, node: ast.expr | ast.stmt) -> int:
        return self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def pinpointed(self, edit: Edit) -> str:
        """A name or a number may stand several times in a line, so what holds it is quoted too."""
        for holder in (node for node in ast.walk(self.tree) if isinstance(node, ast.expr)):
            parts = ast.iter_child_nodes(holder)
            for leaf in (part for part in parts if isinstance(part, (ast.Name, ast.Constant))):
                if (self.start_of(leaf), self.end_of(leaf)) == edit[:2] and self._is_unclear(leaf):
                    alone = f"`{ast.unparse(leaf)}`"
                    return edit.what.replace(alone, f"{alone} in {quoted(holder)}", 1)
        return edit.what

    def _is_unclear(self, leaf: ast.AST) -> bool:
        on_its_line = (node for node, line in self.lines.items() if line == self.lines.get(leaf))
        alike = [n for n in on_its_line if type(n) is type(leaf) and ast.dump(n) == ast.dump(leaf)]
        return len(alike) > 1 or isinstance(getattr(leaf, "value", None), (int, float))

    def is_whole(self, edit: Edit) -> bool:
        """Whether it replaces all that a line sets, returns or loops over."""
        return (edit.start, edit.stop) in self._wholes

    def is_cut_by(self, edit: Edit) -> bool:
        """Whether it only leaves some of the code out."""
        old, new = self.text[edit.start : edit.stop], edit.text.strip(b"()")
        is_a_part = new in old and len(old) > len(new) + 2 and not old.decode().isidentifier()
        return is_a_part or new == b"pass"

    def is_added_to_by(self, edit: Edit) -> bool:
        """Whether it only puts a statement in."""
        old = self.text[edit.start : edit.stop]
        return edit.size is Size.LINE and b"\n" in edit.text and old in edit.text

    def variable_set_by(self, edit: Edit) -> str:
        """The one that its line sets, if no other line changes it."""
        for name, line in self._assignments.items():
            if self.start_of(line.value) <= edit.start and edit.stop <= self.end_of(line):
                return name
        return ""

    def lines_that_set(self, variables: Set[str]) -> list[int]:
        return [self.lines[line] for name, line in self._assignments.items() if name in variables]

    def at_its_source(self, edit: Edit) -> tuple[str, Edit] | None:
        """If it only wraps a variable that is read once, then the same where that is set."""
        old, new = self.text[edit.start : edit.stop], edit.text.decode()
        once = {name for name, times in count_reads(self.tree).items() if times == 1}
        for name in sorted(edit.builds_on & once & self._assignments.keys()):
            for part in map(ast.unparse, ast.walk(ast.parse(new))):
                if part and essence(new.replace(part, name).encode()) == essence(old):
                    value = self._assignments[name].value
                    text = bracketed(renamed(ast.parse(part), {name: bracketed(value)}))
                    return name, self.edit(value, text, f"how `{name}` is worked out", edit.size)
        return None

    def line_that_could_add(self, edit: Edit) -> int | None:
        """If it only adds to a variable's whole value, the one line that works on with that."""
        name, old = self.variable_set_by(edit), self.text[edit.start : edit.stop]
        if not (name and self.is_whole(edit) and edit.size is Size.STEP and old in edit.text):
            return None
        names = (node for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        uses = [node for node in names if node.id == name and self.start_of(node) > edit.stop]
        lines = {self.lines[node] for node in uses}
        only_passes_it_on = any((self.start_of(n), self.end_of(n)) in self._wholes for n in uses)
        return lines.pop() if len(lines) == 1 and not only_passes_it_on else None

    @functools.cached_property
    def _wholes(self) -> set[tuple[int, int]]:
        values = parts_of(self.tree, "value", ast.Assign, ast.Return) - {None}
        values |= parts_of(self.tree, "iter", ast.For, ast.comprehension)
        return {(self.start_of(value), self.end_of(value)) for value in values}

    @functools.cached_property
    def _assignments(self) -> dict[str, ast.Assign]:
        simple = (ast.Assign, ast.AugAssign, ast.Expr, ast.Delete)
        lines = [node for node in ast.walk(self.tree) if isinstance(node, simple)]
        times = Counter(name for line in lines for name in names_changed(line))
        return {
            target.id: line
            for line in lines
            if isinstance(line, ast.Assign) and isinstance(target := line.targets[0], ast.Name)
            if times[target.id] == 1
        }


def _note_as_written(pairs: list[tuple[ast.AST, ast.AST]], source: str) -> None:
    """So that code is quoted with the student's own brackets and spacing."""
    lines = source.encode().splitlines()
    if source[:1].isspace() or re.search(r"(?m)^\s*[%!]|= ?[%!]", source):
        return  # it was changed before it was parsed
    for new, old in pairs:
        if isinstance(old, ast.expr) and old.lineno == old.end_lineno:
            written = lines[old.lineno - 1][old.col_offset : old.end_col_offset]
            vars(new)["as_written"] = written.decode(errors="replace")


def parts_of(scope: ast.AST, field: str, *kinds: type[ast.AST]) -> set[Any]:
    return {getattr(node, field) for node in ast.walk(scope) if isinstance(node, kinds)}


def bracketed(node: ast.AST) -> str:
    atoms = (ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Constant, ast.Tuple)
    return ast.unparse(node) if isinstance(node, atoms) else f"({ast.unparse(node)})"


@functools.lru_cache(maxsize=2048)
def essence(code: bytes) -> tuple[str, str]:
    """Its text without layout, and its symbols and digits in order."""
    text = _NOISE.sub("", code.decode())
    return text, "".join(sorted(_WORDS.sub("", text)))
