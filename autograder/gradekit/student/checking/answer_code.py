"""Find the code behind one of a notebook's names, and what it refers to under any alias."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable, Iterator

from gradekit.student.checking.cell_syntax import calls_in, dotted_name, names_in, parse_cell

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_MAX_ALIAS_DEPTH = 8
USUAL_ALIASES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot"}


class _Statement:
    def __init__(self, cell: int, node: ast.stmt) -> None:
        self.cell, self.node = cell, node


def _imported(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the full name of what it stands for."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
    elif isinstance(node, ast.Import):
        for alias in node.names:
            root = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (root, root)


def _assigned(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an assignment such as `fit = np.polyfit` makes an alias."""
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            pairs: Iterable[tuple[ast.expr, ast.expr]] = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            for name, value in pairs:
                if isinstance(name, ast.Name) and dotted_name(value):
                    yield name.id, dotted_name(value)


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement sets in its own scope."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, _IMPORTS):
        return {name for name, _ in _imported(node)}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    children = [] if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)
    return {name for child in children for name in _bound(child)}


def _changed(node: ast.AST) -> set[str]:
    """The names whose values it changes in place, as `a[i] = x` and `a.append(x)` do."""
    if isinstance(node, _DEFINITIONS):
        return set()
    owner = None
    if isinstance(node, (ast.Subscript, ast.Attribute)) and isinstance(node.ctx, ast.Store):
        owner = node.value
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        owner = getattr(node.value.func, "value", None)
    own = {owner.id} if isinstance(owner, ast.Name) else set()
    return own.union(*map(_changed, ast.iter_child_nodes(node)))


def _locals(node: ast.AST) -> set[str]:
    """Parameters, and variables that belong to a function or a comprehension."""
    inner = list(ast.walk(node))
    names = {each.arg for each in inner if isinstance(each, ast.arg)}
    for each in inner:
        if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef, ast.comprehension)):
            names |= names_in(each, ast.Store)
    return names.difference(*(each.names for each in inner if isinstance(each, ast.Global)))


def _statements_by_name(cells: Iterable[str]) -> dict[str, list[_Statement]]:
    """Those behind each name's present value. A cell that was run again replaces its old code."""
    behind: dict[str, list[_Statement]] = {}
    for cell, source in enumerate(cells):
        for node in parse_cell(source).body:
            statement = _Statement(cell, node)
            replaces = isinstance(node, (*_DEFINITIONS, *_IMPORTS, ast.Assign, ast.AnnAssign))
            reads = set() if isinstance(node, _DEFINITIONS) else names_in(node, ast.Load)
            for name in _bound(node):
                if replaces and name not in reads and name != "*":
                    behind[name] = []
                behind.setdefault(name, []).append(statement)
            for name in _changed(node) & behind.keys():
                if not isinstance(behind[name][0].node, (*_DEFINITIONS, *_IMPORTS)):
                    behind[name].append(statement)
    return behind


def _is_code(node: ast.stmt) -> bool:
    """A function, a class, an import or an alias, as against data."""
    is_lambda = isinstance(getattr(node, "value", None), ast.Lambda)
    defines = any(isinstance(each, (*_DEFINITIONS, *_IMPORTS)) for each in ast.walk(node))
    return is_lambda or defines or any(_assigned(node))


class AnswerCode:
    """The statements that define a name, with the helpers that they use, in any cell.

    Data are followed only within a cell: how an earlier task made them is not this answer's doing.
    """

    def __init__(self, name: str, cells: Iterable[str]) -> None:
        behind = _statements_by_name(cells)
        self.own = [statement.node for statement in behind.get(name, [])]
        reached = dict.fromkeys([*behind.get(name, []), *behind.get("*", [])])
        pending = list(reached)
        while pending:
            for used in self._used_by(pending.pop(), behind):
                if used not in reached:
                    reached[used] = None
                    pending.append(used)
        self.nodes = [node for statement in reached for node in ast.walk(statement.node)]
        self.defined = {node.name for node in self.nodes if isinstance(node, _DEFINITIONS)}
        self._variables = set().union(*(_locals(statement.node) for statement in reached))
        self._variables -= {dotted_name(node.func) for node in self.nodes if type(node) is ast.Call}
        self._aliases: dict[str, set[str]] = {}
        for node in self.nodes:
            for alias, meaning in (*_imported(node), *_assigned(node)):
                self._aliases.setdefault(alias, set()).add(meaning)

    @staticmethod
    def _used_by(user: _Statement, behind: dict[str, list[_Statement]]) -> Iterator[_Statement]:
        called = {dotted_name(call.func) for call in calls_in(user.node)}
        for name in names_in(user.node, ast.Load) - _locals(user.node):
            for used in behind.get(name, []):
                if used.cell == user.cell or name in called or _is_code(used.node):
                    yield used

    def references(self) -> set[str]:
        """The full name of all that it reads, such as "numpy.polyfit" for `fit`."""
        found = set()
        for node in self.nodes:
            is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
            with contextlib.suppress(RecursionError):
                if is_read and (written := dotted_name(node)):
                    found |= self._meanings(written, _MAX_ALIAS_DEPTH)
        return found

    def _meanings(self, written: str, depth: int) -> set[str]:
        root, dot, rest = written.partition(".")
        aliased = self._aliases.get(root, set()) - {root}
        if aliased and depth:
            return {
                full for name in aliased for full in self._meanings(name + dot + rest, depth - 1)
            }
        if root in self._aliases or root in self.defined:
            return {written}
        if root in self._variables or not root:
            return {dot + rest}
        starred = {star[:-1] + written for star in self._aliases.get("*", ())}
        return {USUAL_ALIASES.get(root, root) + dot + rest, *starred}

    def is_library(self, root: str) -> bool:
        imported = (full for node in self.nodes for _, full in _imported(node))
        return root in {*USUAL_ALIASES.values(), *(full.partition(".")[0] for full in imported)}
