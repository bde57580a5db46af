"""What a student may have left out of an expression.

There are many of these, so each is a template for text, in which `§` stands for the expression.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradekit.analysis.edits.slips import altered
from gradekit.analysis.edits.vocabulary import Vocabulary, is_text, names_read

HOLE = "§"
FACTOR, TERM = "a factor or a divisor is missing", "a term is missing"
_NOT = "not §"
_POWER = "its power is not right"
_FUNCTION = "a function needs to be applied to it"
POSITION = "it is a position, and not the item at that position"
_PART = "not all of its items are needed"
_OFTEN_FORGOTTEN = ("abs", "sorted", "list", "len", "np.sqrt", "np.exp", "np.log", "np.sum")
_ALWAYS = {
    "it is out by one": ("§ + 1", "§ - 1"),
    FACTOR: ("§ * 2", "§ / 2"),
    _POWER: ("§ ** 2",),
    "it is the wrong way up, as a fraction": ("1 / §",),
    "it is the opposite of what is needed": ("1 - §", "~§", _NOT),
    "its shape is not the one that is needed": ("§.T", "§[:, None]", "§.ravel()"),
    "its order is not the one that is needed": ("§[::-1]", "§.sort_index()"),
    "it has gaps": ("§.fillna(0)",),
    _PART: ("§[0]", "§[1]", "§[-1]", "§.iloc[0]"),
}


class Addition(NamedTuple):
    why: str
    template: str
    may_redo: bool = False  # as sorting does: it could hide a slip in the lines above


def fitting(candidates: list[Addition], node: ast.expr, is_a_condition: bool) -> list[Addition]:
    """Arithmetic on a condition or on text, or `not` on a number, could pass only by accident."""
    if isinstance(node, (ast.Compare, ast.BoolOp)):
        why = "it is not the condition that is needed" if is_a_condition else _FUNCTION
        applied = (a._replace(why=why) for a in candidates if a.why == _FUNCTION)
        return [*(a for a in candidates if a.template == _NOT), *applied]
    text = ast.unparse(node)
    if is_text(node) or text == "0":  # adding to zero only puts another value there
        return []
    cancelling = [f"{HOLE} {sign} {text}" for sign in "-/"]
    cancelling += [_NOT] * (not is_a_condition)
    doubling = f"{HOLE} + {text}"
    candidates = [
        a._replace(why=FACTOR) if a.template == doubling else a
        for a in candidates
        if a.template not in cancelling
    ]
    if names_read(node):
        return candidates
    return [a for a in candidates if not a.may_redo and a.template not in (_NOT, "~§")]


def additions(words: Vocabulary) -> Iterator[Addition]:
    for why, templates in _ALWAYS.items():
        yield from (Addition(why, template) for template in templates)
    for template in ("[§]", "(§,)") if words.has_loop else ():
        yield Addition("it is one item, where a list or a tuple of items is needed", template)
    for function in dict.fromkeys([*map(ast.unparse, words.functions), *_OFTEN_FORGOTTEN]):
        yield Addition(_FUNCTION, f"{function}(§)", may_redo=True)
    for method in words.methods:
        applied = altered(method, func=altered(method.func, value=ast.Name(HOLE)))
        yield Addition(_FUNCTION, ast.unparse(applied), may_redo=True)
    for name in sorted(words.parameters | words.locals):
        yield from (Addition(FACTOR, f"§ {operator} {name}") for operator in "*/")
    yield from (Addition(_PART, f"§[{name}]") for name in sorted(words.selections))
    for name in sorted(words.parameters):
        yield from (Addition(FACTOR, f"§ {operator} len({name})") for operator in "*/")
        yield from (Addition(TERM, f"§ {operator} {name}") for operator in "+-")
        yield Addition(POSITION, f"{name}[§]")
    for piece in (piece for piece in words.expressions if isinstance(piece, ast.BinOp)):
        why = TERM if isinstance(piece.op, (ast.Add, ast.Sub)) else FACTOR
        why = _POWER if isinstance(piece.op, ast.Pow) else why
        for side in ("left", "right"):
            yield Addition(why, ast.unparse(altered(piece, **{side: ast.Name(HOLE)})))
