"""The edits that might put an answer right, with the likeliest first."""

import ast
import functools
import itertools
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from gradekit.analysis.edits import statements
from gradekit.analysis.edits.additions import HOLE, additions
from gradekit.analysis.edits.changes import quoted, small_changes
from gradekit.analysis.edits.slips import STYLING, expressions
from gradekit.analysis.edits.vocabulary import (
    Scope,
    Vocabulary,
    is_a_named_number,
    is_module,
    is_text,
    names_changed,
    names_read,
    names_set,
    vocabulary,
    with_same_parameters,
)
from gradekit.analysis.names import BUILTIN, IMPORTS
from gradekit.analysis.syntax import parse, without_leading_blanks

MOST_NODES = 1_500  # in an answer that is searched
_MOST_RANKED = 4_000  # edits of one size
_PAIRED = 32  # of the likeliest slips are also tried two at a time
_DOUBT = 3  # in points of nearness
_WORDS = re.compile(r"[A-Za-z_=]+")
_NOISE = re.compile(r'(?s)""".*?"""|\b(?:np|numpy|math)\.|[\s()]+')


class Size(IntEnum):
    """A smaller edit says more exactly where the slip is."""

    SLIP = 0
    STEP = 1  # something is added to an expression, or a statement is taken out
    PIECE = 2  # a part of a line comes from a right answer
    LINE = 3  # the whole of it does


# How many of each size are tried in each round, so that a short search meets every size.
_ROUNDS = ((24, 8, 6, 10), (100, 40, 24, 40), (300, 150, 80, 200), (800, 1500, 300, 300))


class Edit(NamedTuple):
    start: int  # in the bytes of the answer's tidied text
    stop: int
    text: bytes
    line: int  # in the cell
    what: str  # completes "look at ..."
    size: Size
    # Names whose values it throws away or redoes. Unless those are right, it blames the wrong line.
    overrides: frozenset[str] = frozenset()


class Repairs:
    """For one cell. `right` holds right answers, and `given` the notebook's names above it."""

    def __init__(self, source: str, right: Sequence[str], given: Iterable[str]) -> None:
        original = parse(source) or ast.Module([], [])
        self.text = ast.unparse(original).encode()
        self._tree = parse(self.text.decode()) or ast.Module([], [])
        skipped = source.count("\n") - without_leading_blanks(source).count("\n")
        pairs = list(zip(ast.walk(self._tree), ast.walk(original), strict=False))
        self._lines = {new: getattr(old, "lineno", 0) + skipped for new, old in pairs}
        _note_as_written(pairs, without_leading_blanks(source))
        self._starts = [0, *itertools.accumulate(len(x) + 1 for x in self.text.split(b"\n"))]
        self._right = [with_same_parameters(tree, self._tree) for tree in map(parse, right) if tree]
        self._given = set(given) | BUILTIN
        self._targets = [_essence(ast.unparse(tree).encode()) for tree in self._right]
        self._searchable = len(pairs) <= MOST_NODES

    def code(self, edits: Sequence[Edit] = ()) -> str:
        text = self.text
        for edit in sorted(edits, reverse=True):
            text = text[: edit.start] + edit.text + text[edit.stop :]
        return text.decode()

    def likeliest(self) -> list[Edit]:
        """Within each size, those that bring the answer nearest to a right one come first."""
        tried, found = [0] * len(Size), list[Edit]()
        for counts in _ROUNDS:
            for size, count in zip(Size, counts, strict=True):
                found += self._ranked[size][tried[size] : count]
            tried = list(counts)
        return found

    def likeliest_pairs(self) -> list[tuple[Edit, Edit]]:
        slips = self._ranked[Size.SLIP][: 8 * _PAIRED]
        nearest = sorted(slips, key=lambda edit: -self.nearness([edit]))
        in_turn = dict.fromkeys(itertools.chain(*zip(nearest, slips, strict=True)))
        paired = list(in_turn)[:_PAIRED]
        return [(one, other) for place, other in enumerate(paired) for one in paired[:place]]

    def nearness(self, edits: Sequence[Edit]) -> float:
        """To the nearest right answer: as text, and as a bag of symbols in any order."""
        parts, start = [], 0
        for edit in sorted(edits):
            parts += [_essence(self.text[start : edit.start]), _essence(edit.text)]
            start = edit.stop
        texts, bags = zip(*parts, _essence(self.text[start:]), strict=True)
        text, bag = "".join(texts), "".join(sorted("".join(bags)))
        ratios = (fuzz.ratio(text, other) + fuzz.ratio(bag, its) for other, its in self._targets)
        return max(ratios, default=0)

    @functools.cached_property
    def _ranked(self) -> dict[Size, list[Edit]]:
        found: dict[Size, list[Edit]] = {size: [] for size in Size}
        seen = {hash(self.code())}
        edits = self._edits() if self._searchable else ()
        for edit in sorted(edits, key=lambda edit: (edit.size, edit.stop - edit.start)):
            if (
                len(found[edit.size]) < _MOST_RANKED
                and (code := hash(self.code([edit]))) not in seen
            ):
                seen.add(code)
                found[edit.size].append(edit)
        # One of few edits of its kind, such as `max` for `min`, is likelier than one of many.
        kinds = Counter(_kind(edit.what) for edits in found.values() for edit in edits)

        def likelihood(edit: Edit) -> float:
            return self.nearness([edit]) - _DOUBT * math.log(kinds[_kind(edit.what)])

        return {size: sorted(found[size], key=likelihood, reverse=True) for size in Size}

    def length_of(self, edit: Edit) -> int:
        """How many characters it changes."""
        before, after = (
            _essence(text)[0] for text in (self.text[edit.start : edit.stop], edit.text)
        )
        return Levenshtein.distance(before, after)

    def variable_set_by(self, edit: Edit) -> str:
        """The one that its line sets, if no other line changes it."""
        spans = self._assignments.items()
        return next((name for name, (a, b) in spans if a <= edit.start and edit.stop <= b), "")

    @functools.cached_property
    def _assignments(self) -> dict[str, tuple[int, int]]:
        simple = (ast.Assign, ast.AugAssign, ast.Expr, ast.Delete)
        lines = [node for node in ast.walk(self._tree) if isinstance(node, simple)]
        times = Counter(name for line in lines for name in names_changed(line))
        return {
            target.id: (self._start_of(line.value), self._end_of(line))
            for line in lines
            if isinstance(line, ast.Assign) and isinstance(target := line.targets[0], ast.Name)
            if times[target.id] == 1
        }

    def _edits(self) -> Iterator[Edit]:
        functions = [node for node in ast.walk(self._tree) if isinstance(node, ast.FunctionDef)]
        inner = {node for f in functions for node in ast.walk(f) if node is not f}
        loose = [s for s in self._tree.body if not isinstance(s, (ast.FunctionDef, ast.ClassDef))]
        scopes: list[Scope] = [*(f for f in functions if f not in inner), ast.Module(loose, [])]
        helpers = {function.name for function in functions}
        for scope in scopes:
            words = vocabulary(scope, self._given | names_set(self._tree) | helpers, self._right)
            yield from self._of_expressions(scope, words)
            yield from self._of_values(scope, words)
            for node in ast.walk(scope):
                for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
                    if isinstance(block, list):
                        yield from self._of_block(node, block, words)

    def _of_expressions(self, scope: Scope, words: Vocabulary) -> Iterator[Edit]:
        in_a_slice, callees = _inside(scope, ast.Slice), _parts(scope, "func", ast.Call)
        idle, times_read = _parts(scope, "value", ast.Expr), _times_read(scope)
        numbers = set(filter(is_a_named_number, _parts(scope, "value", ast.Assign)))
        for node in _editable(scope):
            only_here = {n for n, times in _times_read(node).items() if times == times_read[n]}
            held = only_here & words.locals - words.named_numbers
            for what, changed in small_changes(node, words):
                if node in numbers and getattr(changed, "value", None) in (0, 1):
                    continue  # that only hides the use of a number which does not belong
                is_still_a_call = node not in idle or isinstance(changed, ast.Call)
                if is_still_a_call and (node not in callees or type(changed) is type(node)):
                    what = "the slice" if node in in_a_slice else what
                    unused = held and held - names_read(changed)
                    yield self._edit(node, _bracketed(changed), what, Size.SLIP, unused)

    def _of_values(self, scope: Scope, words: Vocabulary) -> Iterator[Edit]:
        """Each with something added, or with another in its place."""
        stored = (n for n in ast.walk(scope) if isinstance(getattr(n, "ctx", None), ast.Store))
        no_values = _parts(scope, "func", ast.Call) | {getattr(n, "value", n) for n in stored}
        idle = _parts(scope, "value", ast.Expr)
        whole = idle | _parts(scope, "value", ast.Assign, ast.AugAssign, ast.Return)
        templates = list(dict.fromkeys(additions(words)))
        # With the whole result put in, the student's loop would no longer matter.
        usable = (p for p in words.expressions if not (words.has_loop and p in words.results))
        pieces = [(_bracketed(p), names_read(p), p in words.results) for p in usable]
        for node in (node for node in _editable(scope) if node not in no_values):
            subject, text, read = quoted(node), _bracketed(node), names_read(node)
            built, held = read & words.built_up, read & words.locals
            for why, template, may_redo in templates if node not in idle else ():
                longer, redone = f"({template.replace(HOLE, text)})", built if may_redo else set()
                if (read or not may_redo) and not is_text(node):
                    yield self._edit(node, longer, f"{subject}: {why}", Size.STEP, redone)
            what = f"{subject}: {_fault_of(node, node in whole, node in idle)}"
            for name in words.names if not isinstance(node, ast.Name) and node not in idle else ():
                yield self._edit(node, name, what, Size.STEP, held - {name})
            size = Size.LINE if node in whole else Size.PIECE
            for piece, its_names, is_result in pieces:
                if node in whole or not is_result:
                    dropped = (held | read & words.counters) - its_names
                    redone = built | its_names & words.built_up | held & {text}
                    yield self._edit(node, piece, what, size, dropped | redone)

    def _of_block(self, owner: ast.AST, block: list[ast.stmt], words: Vocabulary) -> Iterator[Edit]:
        for place, statement in enumerate(block):
            is_docstring = isinstance(statement, ast.Expr) and is_text(statement.value)
            if isinstance(statement, (*IMPORTS, ast.FunctionDef)) or is_docstring:
                continue
            later = block[place + 1 :]
            sized = {
                Size.SLIP: [*statements.rewrites(statement, later, words)],
                Size.STEP: [*statements.removals(statement)],
                Size.LINE: [],
            }
            if not isinstance(owner, ast.If):
                sized[Size.LINE] += statements.insertions(statement, not later, words)
            if isinstance(owner, ast.FunctionDef) and not later:
                sized[Size.STEP] += statements.endings(statement, words)
            for size, rewrites in sized.items():
                yield from (self._rewritten(block[place:], one, size) for one in rewrites)

    def _rewritten(self, block: list[ast.stmt], rewrite: statements.Rewrite, size: Size) -> Edit:
        first, last = block[0], block[rewrite.replaces - 1]
        text = "\n".join(ast.unparse(ast.fix_missing_locations(part)) for part in rewrite.new)
        text = textwrap.indent(text, " " * first.col_offset).lstrip()
        edit = self._edit(first, text, rewrite.what, size)
        return edit._replace(stop=self._end_of(last), line=self._lines[rewrite.at or first])

    def _edit(
        self, node: ast.expr | ast.stmt, text: str, what: str, size: Size, names: Iterable[str] = ()
    ) -> Edit:
        start, line = self._start_of(node), self._lines.get(node, 1)
        return Edit(start, self._end_of(node), text.encode(), line, what, size, frozenset(names))

    def _start_of(self, node: ast.expr | ast.stmt) -> int:
        return self._starts[node.lineno - 1] + node.col_offset

    def _end_of(self, node: ast.expr | ast.stmt) -> int:
        return self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)


def _note_as_written(pairs: list[tuple[ast.AST, ast.AST]], source: str) -> None:
    """So that code is quoted with the student's own brackets and spacing."""
    lines = source.encode().splitlines()
    if source[:1].isspace() or re.search(r"(?m)^\s*[%!]|= ?[%!]", source):
        return  # it was changed before it was parsed
    for new, old in pairs:
        if isinstance(old, ast.expr) and old.lineno == old.end_lineno:
            written = lines[old.lineno - 1][old.col_offset : old.end_col_offset]
            vars(new)["as_written"] = written.decode(errors="replace")


def _fault_of(node: ast.expr, is_whole_line: bool, is_idle: bool) -> str:
    if not is_whole_line or isinstance(node, (ast.Name, ast.Constant)):
        return "it is not the value that is needed there"
    return "it does not do what is needed" if is_idle else "it does not work out the right value"


def _times_read(tree: ast.AST) -> Counter[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Counter(name.id for name in names if isinstance(name.ctx, ast.Load))


def _editable(scope: Scope) -> Iterator[ast.expr]:
    unplaced = _inside(scope, ast.JoinedStr) | set(
        filter(is_text, _parts(scope, "value", ast.Expr))
    )
    for node in expressions(scope, STYLING - {"label"}):
        is_target = isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))
        is_value = not is_target and not isinstance(node, (ast.Slice, ast.Starred))
        if isinstance(node, ast.expr) and is_value and node not in unplaced and not is_module(node):
            yield node


def _inside(scope: Scope, kind: type[ast.AST]) -> set[ast.AST]:
    return {inner for node in ast.walk(scope) if isinstance(node, kind) for inner in ast.walk(node)}


def _parts(scope: Scope, field: str, *kinds: type[ast.AST]) -> set[ast.AST]:
    return {getattr(node, field) for node in ast.walk(scope) if isinstance(node, kinds)}


def _bracketed(node: ast.expr) -> str:
    atoms = (ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Constant, ast.Tuple)
    return ast.unparse(node) if isinstance(node, atoms) else f"({ast.unparse(node)})"


@functools.lru_cache(maxsize=2048)
def _kind(what: str) -> str:
    return re.sub("`.*`", "", what)


@functools.lru_cache(maxsize=2048)
def _essence(code: bytes) -> tuple[str, str]:
    """Its text without layout, and its symbols and digits in order."""
    text = _NOISE.sub("", code.decode())
    return text, "".join(sorted(_WORDS.sub("", text)))
