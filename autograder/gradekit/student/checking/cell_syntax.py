"""Parse a notebook's cell without IPython, and without running it."""

from __future__ import annotations

import ast
import contextlib
import re

_TIMING_MAGIC = r"%time[ \t]+"
_OTHER_MAGIC = r"(?m)^([ \t]*)(?:\w+[ \t]*=[ \t]*)?(?:%%?[A-Za-z]|!(?!=)).*"


def parse_cell(source: str) -> ast.Module:
    """Magics and shell commands are skipped. A cell that cannot run gives an empty tree."""
    for text in (source, re.sub(_OTHER_MAGIC, r"\1pass", re.sub(_TIMING_MAGIC, "", source))):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse(text)
    return ast.Module([], [])


def dotted_name(node: ast.AST) -> str:
    """Such as "np.linalg.solve". It starts with a dot if it is an attribute of some result."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Call) and dotted_name(node.func) == "getattr" and len(node.args) > 1:
        owner, attribute = node.args[:2]
        if isinstance(attribute, ast.Constant):
            return f"{dotted_name(owner)}.{attribute.value!s}"
    return node.id if isinstance(node, ast.Name) else ""


def calls_in(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def names_in(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Those that are read, for `ast.Load`, or assigned, for `ast.Store`."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, context)}
