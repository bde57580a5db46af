"""Which global names a cell defines and needs, read from its code without running it."""

import ast
import builtins
import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gradekit.analysis.syntax import parse

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
BUILTIN = frozenset(dir(builtins))
BINDS_UNSEEN = re.compile(r"import \*|%pylab|%run|\bexec\(")  # names that no reading can find
_GENERATOR = re.compile("rng|generator", re.IGNORECASE)  # every draw changes it
_ONLY_LOOKS = re.compile("print|display|assert|check|plot|scatter|hist|bar|imshow")
_STORING_METHODS = ("append", "extend", "insert", "add", "update", "setdefault", "write")
_CHANGING_CALLS = re.compile(r"(partial_)?fit.*|pop.*|sort|reverse|remove|shuffle|fill|next|read.*")
_READS_NAMES_IN_TEXT = re.compile(r"\b(eval|exec|query|globals|locals|vars)\(")
_BLOCKS = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.ExceptHandler)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Names:
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)  # in place, as `table.loc[0] = 1` does
    needs: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)  # name -> dotted path
    functions: set[str] = field(default_factory=set)  # and classes
    hands_over: set[str] = field(default_factory=set)  # to a call, as `shuffle(cards)` does
    stores_in: set[str] = field(default_factory=set)  # as `seen.append(x)` does
    changes_arguments: bool = False  # one of its functions does
    kept_by_functions: set[str] = field(default_factory=set)  # globals that they store in

    @property
    def defines(self) -> set[str]:
        return self.binds - self.imports.keys()

    @property
    def touches(self) -> set[str]:
        return self.binds | self.changes


@functools.lru_cache(maxsize=4096)
def names_in(source: str) -> Names:
    """`needs` leaves out what an earlier statement of the cell binds. Do not change the result."""
    tree = parse(source)
    names = names_of(tree.body) if tree else Names()
    if tree and _READS_NAMES_IN_TEXT.search(source):
        words = re.findall(r"[^\W\d]\w*", " ".join(strings_in([tree])))
        names.needs |= set(words) - names.binds
    return names


def strings_in(trees: Iterable[ast.AST]) -> Iterator[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def names_of(nodes: Iterable[ast.AST]) -> Names:
    total, pending = Names(), list(nodes)[::-1]
    while pending:
        node, one = pending.pop(), Names()
        with contextlib.suppress(RecursionError):
            if isinstance(node, _BLOCKS):  # its parts are read in the order in which they run
                parts = list(ast.iter_child_nodes(node))
                if isinstance(node, ast.For):
                    parts[:2] = node.iter, node.target
                pending += reversed(parts)
                _scan_effect(node, one)
                _scan_hidden_change(node, one)
            else:
                _scan([node], one)
        total.needs |= one.needs - total.binds - one.functions
        total.changes |= one.changes
        total.binds |= one.binds
        total.imports |= one.imports
        total.functions |= one.functions
        total.hands_over |= one.hands_over
        total.stores_in |= one.stores_in
        total.changes_arguments |= one.changes_arguments
        total.kept_by_functions |= one.kept_by_functions
    return total


def needed_by(needs: Iterable[str], cells: Sequence[Names]) -> set[str]:
    """These names, and all that the cells which set them need in turn."""
    needed, waiting = set(needs), list(cells)
    while used := [cell for cell in waiting if cell.touches & needed]:
        waiting = [cell for cell in waiting if not cell.touches & needed]
        needed.update(*(cell.needs for cell in used))
    return needed


def _scan(nodes: Iterable[ast.AST], names: Names) -> None:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            (names.needs if isinstance(node.ctx, ast.Load) else names.binds).add(node.id)
        elif isinstance(node, IMPORTS):
            _scan_import(node, names)
        elif isinstance(node, (*DEFINITIONS, ast.Lambda, *_COMPREHENSIONS)):
            _scan_scope(node, names)
        else:
            _scan_effect(node, names)
            _scan_hidden_change(node, names)
            pending += ast.iter_child_nodes(node)


def _scan_effect(node: ast.AST, names: Names) -> None:
    if isinstance(node, ast.AugAssign):
        names.needs |= _base(node.target)
    elif isinstance(node, (ast.Attribute, ast.Subscript)):
        stored = not isinstance(node.ctx, ast.Load)
        names.changes |= _base(node) if stored else set()
        if stored or getattr(node, "attr", "") in _STORING_METHODS:
            names.stores_in |= _base(node) - {"np", "numpy"}
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        names.changes |= _base(getattr(call.func, "value", None))
        if not _ONLY_LOOKS.match(called_name(call)):
            names.hands_over |= {name for argument in call.args for name in _base(argument)}
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        names.changes |= set(filter(_GENERATOR.search, _base(node.func)))
    elif isinstance(node, ast.ExceptHandler) and node.name:
        names.binds.add(node.name)


def _scan_hidden_change(node: ast.AST, names: Names) -> None:
    """Changes in passing, as in `last = queue.pop()`, and through a loop's variable."""
    if isinstance(node, ast.Call):
        owner, name = getattr(node.func, "value", None), called_name(node)
        if _CHANGING_CALLS.fullmatch(name) or any(k.arg == "inplace" for k in node.keywords):
            is_method = name not in ("shuffle", "next")
            for changed in [owner] if is_method else node.args:
                names.hands_over |= _base(changed)
    elif isinstance(node, ast.For):
        body = Names()
        _scan(node.body, body)
        if _base(node.target) & body.stores_in:
            names.hands_over |= _base(node.iter)
    elif isinstance(node, ast.Global):
        names.kept_by_functions.update(node.names)


def _scan_import(node: ast.Import | ast.ImportFrom, names: Names) -> None:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            name, path = alias.asname or alias.name, f"{node.module}.{alias.name}"
        else:
            name = alias.asname or alias.name.partition(".")[0]
            path = alias.name if alias.asname else name
        names.binds.add(name)
        names.imports[name] = path


def _scan_scope(node: ast.AST, names: Names) -> None:
    inner = Names()
    _scan(ast.iter_child_nodes(node), inner)
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        arguments = {a.arg for a in ast.iter_child_nodes(node.args) if isinstance(a, ast.arg)}
        names.changes_arguments |= bool((arguments - {"self"} - inner.binds) & inner.stores_in)
        inner.binds |= arguments
        _scan([*node.args.defaults, *filter(None, node.args.kw_defaults)], names)
    elif isinstance(node, _COMPREHENSIONS):
        _scan([node.generators[0].iter], names)
    names.kept_by_functions |= inner.kept_by_functions | (inner.stores_in - inner.binds)
    if isinstance(node, DEFINITIONS):
        names.binds.add(node.name)
        names.functions.add(node.name)
    local = set() if isinstance(node, ast.ClassDef) else inner.binds - inner.kept_by_functions
    names.needs |= inner.needs - local


def _base(node: ast.AST | None) -> set[str]:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
