"""The edits that might put an answer right, with the likeliest first."""

import ast
import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from rapidfuzz import fuzz

from gradekit.analysis.edits.changes import missing_steps, small_changes
from gradekit.analysis.edits.slips import altered, expressions
from gradekit.analysis.edits.vocabulary import (
    Vocabulary,
    is_module,
    is_text,
    names_read,
    names_set,
    vocabulary,
    with_same_parameters,
)
from gradekit.analysis.names import BUILTIN, IMPORTS
from gradekit.analysis.syntax import parse, without_leading_blanks

MOST_NODES = 1_500  # in an answer that is searched
_PAIRED = 24  # of the likeliest edits are also tried two at a time
_WORDS = re.compile(r"[A-Za-z_=]+")
_NOISE = re.compile(r"\b(?:np|numpy|math)\.|\s+")


class Size(IntEnum):
    """A smaller edit says more exactly where the slip is, so it is tried first."""

    SLIP = 0
    STEP = 1
    PIECE = 2


@dataclass(frozen=True)
class Edit:
    start: int  # in the bytes of the answer's tidied text
    stop: int
    text: bytes
    line: int  # in the cell
    what: str  # completes "look at ..."
    size: Size


class Repairs:
    """For one cell. `right` holds right answers, and `given` the notebook's names above it."""

    def __init__(self, source: str, right: Sequence[str], given: Iterable[str]) -> None:
        original = parse(source) or ast.Module([], [])
        self._text = ast.unparse(original).encode()
        self._tree = parse(self._text.decode()) or ast.Module([], [])
        skipped = source.count("\n") - without_leading_blanks(source).count("\n")
        pairs = list(zip(ast.walk(self._tree), ast.walk(original), strict=False))
        self._lines = {new: getattr(old, "lineno", 0) + skipped for new, old in pairs}
        self._starts = [0, *itertools.accumulate(len(x) + 1 for x in self._text.split(b"\n"))]
        self._right = [with_same_parameters(tree, self._tree) for tree in map(parse, right) if tree]
        self._given = set(given) | BUILTIN
        texts = [_essence(ast.unparse(tree)) for tree in self._right] or [""]
        self._targets = [(text, "".join(sorted(_WORDS.sub("", text)))) for text in texts]
        self._searchable = len(pairs) <= MOST_NODES

    def code(self, edits: Sequence[Edit] = ()) -> str:
        text = self._text
        for edit in sorted(edits, key=lambda edit: -edit.start):
            text = text[: edit.start] + edit.text + text[edit.stop :]
        return text.decode()

    def likeliest(self, most: int) -> list[tuple[Edit, ...]]:
        """Single edits, and pairs of those that bring the answer nearest to a right one."""
        if not self._searchable:
            return []
        smallest: dict[str, Edit] = {}  # of the edits that give the same code
        for edit in sorted(self._edits(), key=lambda edit: (edit.size, edit.stop - edit.start)):
            smallest.setdefault(self.code([edit]), edit)
        smallest.pop(self.code(), None)
        nearness = {edit: self._nearness(code) for code, edit in smallest.items()}
        ranked = sorted(nearness, key=lambda edit: -nearness[edit])
        slips, steps, pieces = ([e for e in ranked if e.size is size] for size in Size)
        paired = sorted(slips[:_PAIRED] + steps[:3] + pieces[:2], key=lambda e: -nearness[e])
        pairs = [
            (one, other) if one.start < other.start else (other, one)
            for number, other in enumerate(paired)
            for one in paired[:number]
            if one.stop <= other.start or other.stop <= one.start
        ]
        pairs.sort(key=lambda pair: -self._nearness(self.code(pair)))
        pieces = sorted(pieces[: most // 6], key=lambda edit: edit.stop - edit.start)
        singles = [(edit,) for edit in (*slips[: most // 2], *steps[: most // 4])]
        return [*singles, *((edit,) for edit in pieces), *pairs[: most // 6]]

    def _nearness(self, code: str) -> float:
        """To the nearest right answer: as text, and as a bag of symbols in any order."""
        text = _essence(code)
        bag = "".join(sorted(_WORDS.sub("", text)))
        return max(fuzz.ratio(text, other) + fuzz.ratio(bag, its) for other, its in self._targets)

    def _edits(self) -> Iterator[Edit]:
        functions = [node for node in ast.walk(self._tree) if isinstance(node, ast.FunctionDef)]
        outermost = [f for f in functions if not any(f in ast.walk(g) for g in functions if g != f)]
        loose = [s for s in self._tree.body if not isinstance(s, (ast.FunctionDef, ast.ClassDef))]
        scopes: list[ast.FunctionDef | ast.Module] = [*outermost, ast.Module(loose, [])]
        for scope in scopes:
            words = vocabulary(scope, self._given | names_set(self._tree), self._right)
            yield from self._of_expressions(scope, words)
            for node in ast.walk(scope):
                for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
                    if isinstance(block, list):
                        yield from self._of_block(node, block, words)

    def _of_expressions(self, scope: ast.AST, words: Vocabulary) -> Iterator[Edit]:
        unplaced = {
            inner
            for node in ast.walk(scope)
            for inner in (ast.walk(node) if isinstance(node, ast.JoinedStr) else ())
        }
        slices = (node for node in ast.walk(scope) if isinstance(node, ast.Slice))
        in_a_slice = {inner for node in slices for inner in ast.walk(node)}
        callees = {node.func for node in ast.walk(scope) if isinstance(node, ast.Call)}
        idle = {node.value for node in ast.walk(scope) if isinstance(node, ast.Expr)}
        for node in expressions(scope):
            is_target = isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))
            if not isinstance(node, ast.expr) or is_target or node in unplaced:
                continue
            if isinstance(node, (ast.Slice, ast.Starred)) or (node in idle and is_text(node)):
                continue
            changes = [(Size.SLIP, change) for change in small_changes(node, words)]
            if node not in callees and node not in idle and not is_module(node):
                changes += [(Size.STEP, change) for change in missing_steps(node, words)]
                what = f"`{text}`" if len(text := ast.unparse(node)) < 30 else "this calculation"
                changes += [(Size.PIECE, (what, piece)) for piece in words.expressions]
            # An edit that throws the lines above away would pass, and point at the wrong line.
            kept = names_read(node) & words.locals
            for size, (what, changed) in changes:
                if size is not Size.PIECE or not kept or kept <= names_read(changed):
                    said = "the slice" if node in in_a_slice else what
                    yield self._edit(node, _bracketed(changed), said, size)

    def _of_block(self, owner: ast.AST, block: list[ast.stmt], words: Vocabulary) -> Iterator[Edit]:
        for statement in block:
            if isinstance(statement, IMPORTS) or is_text(getattr(statement, "value", None)):
                continue
            rest = block[block.index(statement) + 1 :]
            ends = all(ast.unparse(later) in ("pass", "return") for later in rest)
            returning = _with_a_return(statement, words) if ends else ()
            for what, changed in (*returning, *_of_statement(statement, words)):
                yield self._replace(statement, changed, what, Size.SLIP)
            if isinstance(statement, (ast.For, ast.While, ast.If)):
                yield from self._of_indentation(statement)
            if not isinstance(owner, ast.If) and not isinstance(statement, ast.FunctionDef):
                yield from self._of_missing_statements(statement, statement is block[-1], words)

    def _of_missing_statements(
        self, statement: ast.stmt, is_last: bool, words: Vocabulary
    ) -> Iterator[Edit]:
        for piece in words.statements:
            if piece in words.missing:
                what = "what should happen before it: a step is missing"
                yield self._replace(statement, [piece, statement], what, Size.PIECE)
            may_follow = piece in words.missing or isinstance(piece, ast.Return)
            if is_last and may_follow and not isinstance(statement, ast.Return):
                what = "what should follow it: a step is missing"
                edit = self._replace(statement, [statement, piece], what, Size.PIECE)
                yield _at(edit, self._lines[_last_in(statement)])
            keeps = names_read(statement) & words.locals <= names_read(piece)
            if keeps and isinstance(piece, ast.Expr) and isinstance(statement, ast.Expr):
                yield self._replace(statement, [piece], "this call", Size.PIECE)

    def _of_indentation(self, block: ast.For | ast.While | ast.If) -> Iterator[Edit]:
        """The last statement of a block, or the `else` of a loop's last `if`, may belong after."""
        what, last = "how far it is indented", block.body[-1]
        if len(block.body) > 1 and not block.orelse:
            moved = [altered(block, body=block.body[:-1]), last]
            yield _at(self._replace(block, moved, what, Size.SLIP), self._lines[last])
        if isinstance(last, ast.If) and last.orelse and not isinstance(block, ast.If):
            moved = [
                altered(block, body=[*block.body[:-1], altered(last, orelse=[])]),
                *last.orelse,
            ]
            edit = self._replace(block, moved, "whether it belongs inside the loop", Size.SLIP)
            yield _at(edit, self._lines[last.orelse[0]])

    def _replace(self, old: ast.stmt, new: list[ast.stmt], what: str, size: Size) -> Edit:
        text = "\n".join(ast.unparse(ast.fix_missing_locations(part)) for part in new)
        return self._edit(old, textwrap.indent(text, " " * old.col_offset).lstrip(), what, size)

    def _edit(self, node: ast.expr | ast.stmt, text: str, what: str, size: Size) -> Edit:
        start = self._starts[node.lineno - 1] + node.col_offset
        stop = self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return Edit(start, stop, text.encode(), self._lines.get(node, 1), what, size)


def _with_a_return(statement: ast.stmt, words: Vocabulary) -> Iterator[tuple[str, list[ast.stmt]]]:
    what = "what the function gives back: is a `return` missing?"
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[*_, value])):
            yield "`print`: it shows a value, but does not return it", [ast.Return(value)]
        case ast.Expr(value=value):
            yield what, [ast.Return(value)]
        case ast.Assign(targets=[target]):
            yield what, [statement, ast.Return(target)]
        case ast.For() | ast.While():
            for name in words.names:
                yield what, [statement, ast.Return(ast.Name(name))]


def _of_statement(statement: ast.stmt, words: Vocabulary) -> Iterator[tuple[str, list[ast.stmt]]]:
    if isinstance(statement, ast.Expr):
        value = statement.value
        for name in sorted(names_read(value) & set(words.names)):
            kept = ast.Assign([ast.Name(name, ast.Store())], value)
            yield "the result of this line, which is not kept", [kept]
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        target, value = statement.targets[0], statement.value
        if isinstance(target, ast.Tuple):
            swapped = altered(target, elts=target.elts[::-1])
            yield "the order of the names on the left", [altered(statement, targets=[swapped])]
        if isinstance(target, (ast.Name, ast.Subscript)):
            yield "the assignment", [ast.AugAssign(target, ast.Add(), value)]
        yield "the assignment: what does the call on its right give back?", [ast.Expr(value)]
    if isinstance(statement, ast.AugAssign):
        for operator in (ast.Add, ast.Sub, ast.Mult, ast.Div):
            yield "the operator", [altered(statement, op=operator())]
        anew = ast.BinOp(statement.target, statement.op, statement.value)
        yield "this line, which changes a value in place", [ast.Assign([statement.target], anew)]
    if isinstance(statement, (ast.Break, ast.Continue)):
        yield (
            "how the loop goes on",
            [ast.Continue() if type(statement) is ast.Break else ast.Break()],
        )
    if not isinstance(statement, ast.FunctionDef):
        yield "whether this is needed", [ast.Pass()]


def _bracketed(node: ast.expr) -> str:
    atoms = (ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Constant, ast.Tuple)
    return ast.unparse(node) if isinstance(node, atoms) else f"({ast.unparse(node)})"


def _essence(code: str) -> str:
    return _NOISE.sub("", re.sub(r'(?s)""".*?"""|[()]', "", code))


def _at(edit: Edit, line: int) -> Edit:
    return replace(edit, line=line)


def _last_in(statement: ast.stmt) -> ast.stmt:
    inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
    return max(inner, key=lambda node: node.lineno)
