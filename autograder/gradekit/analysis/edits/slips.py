"""The commonest slips. `verify` makes them in a solution, and feedback undoes them in an answer."""

import ast
import copy
from collections.abc import Iterator, Set
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

_OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.Pow: ast.Mult,
    ast.MatMult: ast.Mult,
    ast.FloorDiv: ast.Div,
    ast.Mod: ast.FloorDiv,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_COMPARISONS: dict[type, tuple[type, ...]] = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Eq: (ast.NotEq,),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.NotEq: (ast.Eq,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
}
_DROPPABLE = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.BitAnd, ast.BitOr)
_PLOTTERS = ("ax", "axes", "axs", "plt", "fig", "sns")
STYLING = {
    *("alpha", "capsize", "figsize", "dpi", "fontsize", "lw", "linewidth", "ms", "markersize"),
    *("s", "zorder", "rotation", "label", "color", "ncols", "frameon"),
}


def expressions(node: ast.AST, styling: Set[str] = STYLING) -> Iterator[ast.expr | ast.AugAssign]:
    """Those whose values could matter: not messages, nor how a plot is styled."""
    if isinstance(node, (ast.expr, ast.AugAssign)):
        yield node
    callee = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if callee == "print" or isinstance(node, (ast.Raise, ast.Assert)):
        return
    draws = callee.partition(".")[0].rstrip("0123456789") in _PLOTTERS
    for child in ast.iter_child_nodes(node):
        if not (draws and isinstance(child, ast.keyword) and child.arg in styling):
            yield from expressions(child, styling)


def slips(node: ast.AST) -> Iterator[ast.AST]:
    """The node with one operator, sign, constant or comparison changed, or one term dropped."""
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)) and type(node.op) in _OPERATORS:
        yield altered(node, op=_OPERATORS[type(node.op)]())
    if isinstance(node, ast.BinOp) and isinstance(node.op, _DROPPABLE):
        yield from (node.left, node.right)
    elif isinstance(node, ast.BoolOp):
        yield from node.values
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.UAdd):
        yield node.operand
    elif isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            for other in _COMPARISONS[type(operator)]:
                yield altered(node, ops=[*node.ops[:index], other(), *node.ops[index + 1 :]])
    elif isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        yield ast.Constant(_another(node.value))


def _another(number: float) -> float:
    if isinstance(number, bool):
        return not number
    return number + 1 if isinstance(number, int) else 2 * number or 1.0


def altered(node: Node, **parts: object) -> Node:
    vars(changed := copy.copy(node)).update(parts)
    return changed
