"""Rewrite a test so that the guards see what it compares. Lines keep their numbers."""

import ast
import re
from collections.abc import Mapping

PROBE = "__gradekit__"
COMPARISON = re.compile(r"assert|check|close|equal|equiv|compare|approx|verify", re.IGNORECASE)


class Rewriter(ast.NodeTransformer):
    """`meanings` maps names to what they must refer to. `vetting` sends values to `Guards.vet`."""

    def __init__(self, *, vetting: bool = False, meanings: Mapping[str, str] | None = None) -> None:
        self.vetting, self.meanings = vetting, meanings or {}
        self._local: set[str] = set()

    def visit_Module(self, node: ast.Module) -> ast.AST:
        if not self.vetting and not self.meanings:
            return node
        self._local = {name for part in ast.walk(node) if (name := _bound_by(part))}
        return self.generic_visit(node)

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = [self.visit(statement) for statement in node.body]  # a pattern takes no calls
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self.meanings or node.id in self._local:
            return node
        return _through("meant", node, ast.Constant(node.id), ast.Constant(self.meanings[node.id]))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left = self._vetted(node.left, deep=True)
        node.comparators = [self._vetted(side, deep=True) for side in node.comparators]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = self._vetted(node.left), self._vetted(node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        self.generic_visit(node)
        if COMPARISON.search(name):
            node.args = [self._vetted(argument, deep=True) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = self._vetted(keyword.value, deep=True)
        return self._vetted(node)

    def _vetted(self, node: ast.expr, deep: bool = False) -> ast.expr:
        if not self.vetting or isinstance(node, (ast.Constant, ast.Starred)):
            return node
        return _through("vet", node, node, ast.Constant(deep))


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)


def _through(method: str, place: ast.expr, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(PROBE, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), place)
