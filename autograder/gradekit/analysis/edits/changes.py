"""What a student may have meant in place of an expression.

Each change comes with fixed words that say where to look, and never what to write.
"""

import ast
import difflib
import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from gradekit.analysis.edits.additions import POSITION
from gradekit.analysis.edits.slips import altered, slips
from gradekit.analysis.edits.vocabulary import (
    Vocabulary,
    is_a_named_number,
    is_module,
    is_text,
    name_of,
    names_read,
)
from gradekit.analysis.names import BUILTIN

Change = tuple[str, ast.expr]

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_ARRAYS = (ast.Name, ast.Attribute, ast.Subscript, ast.List)  # as they may be written
_NEIGHBOURS = (
    "log log10 log2 log1p exp", "sum mean prod cumsum", "mean median", "std var", "min max",
    "argmin argmax", "max argmax", "min argmin", "minimum maximum", "sin cos tan", "any all",
    "zeros ones", "zeros_like ones_like", "floor ceil round", "dot outer", "append extend",
    "hstack vstack column_stack", "sqrt square", "isna notna", "remove pop", "list tuple set",
    "radians degrees", "int float round", "sort argsort", "keys values items", "loc iloc",
    "predict predict_proba", "transform fit_transform", "set_xlabel set_ylabel", "size count",
    "len sum", "mean nanmean", "median nanmedian", "plot scatter", "idxmin idxmax", "max idxmax",
    "min idxmin", "ffill bfill", "argmax idxmax", "argmin idxmin", "sort_values sort_index",
    "ln log",
)  # fmt: skip
_OPTIONS = (  # that are often forgotten
    ("sum mean median std var min max argmax argmin any all concatenate stack", "axis", (0, 1)),
    ("nanmean nanmedian nanstd drop dropna diff cumsum", "axis", (0, 1)),
    ("sum mean std max", "keepdims", (True,)),
    ("std var nanstd", "ddof", (0, 1)),
    ("zeros_like ones_like empty_like full array", "dtype", ("float",)),
    ("sort sorted", "reverse", (True,)),
    ("sort_values", "ascending", (False,)),
    ("cut digitize", "right", (False, True)),
    ("searchsorted", "side", ("right",)),
    ("vander", "increasing", (True,)),
    ("LogisticRegression LinearRegression Ridge", "fit_intercept", (False,)),
    ("PolynomialFeatures", "include_bias", (False,)),
)
_CONVERSIONS = ("array", "asarray")
_COUNTS = ("len({})", "{}.size", "{}.count()", "{}.sum()", "len(set({}))")
_IGNORES_THE_REST = re.compile(r"1(\.0)? \*\* |0(\.0)? [*/]")
TOO_MUCH = ": a part of it does not belong"
_NEVER_CALLED = "it is named, but never called"
_LONGEST_QUOTE = 64
_EMPTY: dict[str, ast.expr] = {
    "0": ast.Constant(0),
    "None": ast.Constant(None),
    "[]": ast.List([]),
    "()": ast.Tuple([]),
}


def small_changes(node: ast.expr, words: Vocabulary) -> Iterator[Change]:
    for changed in slips(node):
        assert isinstance(changed, ast.expr)
        yield _name_of_slip(node, changed), changed
    if of_its_kind := _BY_KIND.get(type(node)):
        yield from of_its_kind(node, words)
    if isinstance(node, (ast.Constant, ast.List, ast.Tuple)) and ast.unparse(node) in _EMPTY:
        yield from ((f"the value {quoted(node)}", other) for other in _EMPTY.values())
    if isinstance(node, (ast.Name, ast.Call, ast.BinOp, ast.Subscript)):
        yield f"the sign of {quoted(node)}", ast.UnaryOp(ast.USub(), node)
    yield from _other_counts(node)


def quoted(node: ast.AST) -> str:
    """The student's own code, cut short if it is long."""
    text = (getattr(node, "as_written", "") or ast.unparse(node)).replace("`", "'")
    return (
        f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 10].rstrip() + ' …'}`"
    )


def _name_of_slip(node: ast.expr, changed: ast.expr) -> str:
    if isinstance(node, ast.UnaryOp):
        return f"the {'sign of' if isinstance(node.op, ast.USub) else 'condition'} {quoted(node)}"
    if isinstance(node, ast.Constant):
        return _the_constant(node)
    if isinstance(node, (ast.Compare, ast.BoolOp)):
        return (
            f"the {'comparison' if isinstance(node, ast.Compare) else 'condition'} {quoted(node)}"
        )
    if changed in ast.iter_child_nodes(node):
        return f"{quoted(node)}{TOO_MUCH}"
    return _the_operator(node, changed)


def _the_operator(node: ast.AST, changed: ast.AST) -> str:
    both = {type(getattr(node, "op", None)), type(getattr(changed, "op", None))}
    return f"the {'sign' if both == {ast.Add, ast.Sub} else 'operator'} in {quoted(node)}"


def _the_constant(node: ast.Constant) -> str:
    return f"the value `{ast.unparse(node)[:30]}`"


def _other_counts(node: ast.expr) -> Iterator[Change]:
    """Of all the items, of those that are no gaps, that are true, or that are different."""
    match node:
        case (
            ast.Call(func=ast.Name(id="len"), args=[counted])
            | ast.Call(func=ast.Attribute(value=counted, attr="count" | "sum"), args=[])
            | ast.Attribute(value=counted, attr="size")
        ):
            for count in _COUNTS:
                other = ast.parse(count.format(f"({ast.unparse(counted)})"), mode="eval").body
                yield f"what {quoted(node)} counts", other


def _of_name(node: ast.Name, words: Vocabulary) -> Iterator[Change]:
    for name in words.names:
        yield words.about_the_name(node.id, name), ast.Name(name)
    if node.id in words.parameters | words.built_up:
        copied = ast.Call(ast.Attribute(node, "copy"), [], [])
        yield f"`{node.id}`: this is the object itself, not a copy, so changes are shared", copied
    if made := words.made.get(node.id):
        yield f"`{node.id}`: each use of this name is the same object, and not a new one", made
    for name in sorted(words.parameters) if node.id in words.counters else ():
        yield f"`{node.id}`: {POSITION}", ast.Subscript(ast.Name(name), node)
    for item in words.items:
        is_its_index = ast.unparse(item.slice) == node.id
        yield f"`{node.id}`: {POSITION}" if is_its_index else f"the name `{node.id}`", item
    for name in sorted(words.globals) if node.id in words.globals else ():
        yield f"the name `{node.id}`", ast.Name(name)
    if node.id in words.globals and f"{node.id}()" in map(ast.unparse, words.expressions):
        yield f"`{node.id}`: {_NEVER_CALLED}", ast.Call(node, [], [])
    if node.id not in (known := words.globals.union(words.names, BUILTIN)):
        for name in difflib.get_close_matches(node.id, sorted(known), n=2):
            yield f"the spelling of `{node.id}`", ast.Name(name)


def _of_comparison(node: ast.Compare, _: Vocabulary) -> Iterator[Change]:
    if len(node.ops) > 1:
        return
    for other in _ORDERINGS:
        yield f"the comparison {quoted(node)}", altered(node, ops=[other()])
    if ast.unparse(node.comparators[0]).endswith(("nan", "nan')")):
        what = f"the comparison {quoted(node)}: NaN is equal to nothing, not even to itself"
        opposite = ast.NotEq() if isinstance(node.ops[0], ast.Eq) else ast.Eq()
        yield what, ast.Compare(node.left, [opposite], [node.left])
    if isinstance(node.ops[0], ast.Is) and ast.unparse(node.comparators[0]) == "None":
        is_nan = ast.Compare(node.left, [ast.NotEq()], [node.left])
        yield f"the comparison {quoted(node)}: NaN is not `None`", is_nan
    if ast.unparse(node.comparators[0]) in ("()", "[]", "None"):
        is_empty = ast.UnaryOp(ast.Not(), node.left)
        yield f"{quoted(node)}: `[]`, `()` and `None` are not equal to each other", is_empty


def _of_arithmetic(node: ast.BinOp, _: Vocabulary) -> Iterator[Change]:
    has_a_fraction = is_a_named_number(node.left) or is_a_named_number(node.right)
    products = (ast.MatMult, ast.FloorDiv) if _is_product(node) and not has_a_fraction else ()
    for operator in (*_ARITHMETIC, *products):
        if not _IGNORES_THE_REST.match(ast.unparse(changed := altered(node, op=operator()))):
            yield _the_operator(node, changed), changed
    if not isinstance(node.op, (ast.Add, ast.Mult)):
        yield (
            f"the order of the two sides of {quoted(node)}",
            altered(node, left=node.right, right=node.left),
        )
    left, right = node.left, node.right
    may_be_arrays = all(isinstance(n, _ARRAYS) for n in (left, right))
    if isinstance(node.op, ast.Add) and may_be_arrays and {type(left), type(right)} != {ast.List}:
        joined = ast.Call(ast.Attribute(ast.Name("np"), "append"), [left, right], [])
        yield f"the operator in {quoted(node)}: it joins two lists, but adds to an array", joined
    if isinstance(node.op, ast.Add) and all(
        isinstance(n, (ast.Name, ast.Call)) for n in (left, right)
    ):
        in_quadrature = ast.Call(ast.Attribute(ast.Name("np"), "hypot"), [left, right], [])
        yield f"{quoted(node)}: these two are not combined by plain addition", in_quadrature
    if isinstance(left, ast.BinOp) and _is_product(left) == _is_product(node):
        yield f"{quoted(node)}: parts of it do not belong", left.left
    if isinstance(node.op, ast.Pow) and isinstance(left, ast.Constant):
        yield f"the base of {quoted(node)}", altered(node, left=ast.Constant(math.e))
    if isinstance(left, ast.BinOp):  # (a / b) + c for a / (b + c)
        where = " round the denominator" * isinstance(left.op, ast.Div)
        yield f"the brackets{where}", altered(left, right=altered(node, left=left.right))
    if isinstance(right, ast.BinOp):  # a + (b / c) for (a + b) / c
        where = " round the numerator" * isinstance(right.op, ast.Div)
        yield f"the brackets{where}", altered(right, left=altered(node, right=right.left))
    if isinstance(left, ast.BinOp) and isinstance(power := left.right, ast.BinOp):  # a * b**c - d
        longer = altered(power, right=altered(node, left=power.right))
        yield "the brackets", altered(left, right=longer)
    if isinstance(left, ast.UnaryOp):
        yield "the brackets", altered(left, operand=altered(node, left=left.operand))
    for side, call in (("left", left), ("right", right)):  # f(a) + b for f(a + b)
        if isinstance(call, ast.Call) and call.args:
            inside = altered(node, **{side: call.args[0]})
            yield "the brackets", altered(call, args=[inside, *call.args[1:]])


def _is_product(node: ast.BinOp) -> bool:
    return isinstance(node.op, (ast.Mult, ast.Div, ast.Mod))


def _of_constant(node: ast.Constant, words: Vocabulary) -> Iterator[Change]:
    value = node.value
    others = [c for c in words.constants if isinstance(c.value, str) == isinstance(value, str)]
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        others += [ast.Constant(number) for number in (value - 1, 0, 1, value * 2, value / 2)]
        yield _the_constant(node), ast.UnaryOp(ast.USub(), node)
    for name in words.unused:
        yield f"{_the_constant(node)}: it stays the same, whatever is passed in", ast.Name(name)
    if value in words.names:
        yield f"the quotes round `{value}`", ast.Name(str(value))
    yield from ((_the_constant(node), other) for other in others)


def _of_call(node: ast.Call, words: Vocabulary) -> Iterator[Change]:
    name = name_of(node.func)
    # A format among the data would only split a curve in two.
    movable = sum(not (name == "plot" and is_text(argument)) for argument in node.args)
    for arguments in _swaps(node.args[:movable]):
        arguments += node.args[movable:]
        yield f"the order of the arguments of `{name}`", altered(node, args=arguments)
    others = [ast.Name(other) for other in _neighbours(name) if isinstance(node.func, ast.Name)]
    is_in_a_module = isinstance(node.func, ast.Attribute) and is_module(node.func.value)
    called = quoted(node.func) if is_in_a_module else f"`{name}`"
    # Another function in place of a mere conversion is one that was missing.
    for function in (*others, *words.functions) if name not in _CONVERSIONS else ():
        yield f"the function {called}", altered(node, func=function)
    yield from _of_keywords(node, name, words)
    yield from _of_arguments(node, name, words)
    for number, argument in enumerate(node.args if name in ("range", "arange", "linspace") else ()):
        for other in _off_by_one(argument):
            arguments = [*node.args[:number], other, *node.args[number + 1 :]]
            yield f"the bounds of `{name}`", altered(node, args=arguments)
    if name in ("range", "arange") and len(node.args) == 2:
        yield f"the bounds of `{name}`", altered(node, args=node.args[1:])
    if name in ("zeros", "ones", "empty"):
        gaps = ast.BinOp(node, ast.Mult(), ast.Attribute(ast.Name("np"), "nan"))
        yield f"the values that `{name}` starts with", gaps
    needless = f"what `{name}` does to the value here"
    if node.args:
        yield needless, node.args[0]
    if isinstance(node.func, ast.Attribute):
        yield needless, node.func.value
        if name == "sort":
            anew = ast.Call(ast.Name("sorted"), [node.func.value], node.keywords)
            yield "`sort`: what does it give back?", anew
    match node.args:
        case [ast.Call(args=[innermost, *rest]) as first, *options]:
            last = altered(first, args=[altered(node, args=[innermost, *options]), *rest])
            yield f"the order in which `{name_of(first.func)}` and `{name}` are applied", last
    if len(node.args) == 1 and isinstance(inner := node.args[0], ast.BinOp):
        yield "the brackets", altered(inner, left=altered(node, args=[inner.left]))
        yield "the brackets", altered(inner, right=altered(node, args=[inner.right]))


def _of_arguments(node: ast.Call, name: str, words: Vocabulary) -> Iterator[Change]:
    extras: list[ast.expr] = [ast.Name(extra) for extra in words.names if name in words.globals]
    extras += [text for text in words.constants if is_text(text) and name == "plot"]
    for extra in extras:
        yield f"the arguments of `{name}`: one is missing", altered(node, args=[*node.args, extra])
    for first in sorted(words.parameters) if name == "plot" and len(node.args) == 1 else ():
        arguments = [ast.Name(first), *node.args]
        yield f"the arguments of `{name}`: one is missing", altered(node, args=arguments)
    fixed = [place for place, given in enumerate(node.args) if not names_read(given)]
    if len(fixed) == len(words.unused) > 1:
        passed_in = dict(zip(fixed, map(ast.Name, words.unused), strict=True))
        arguments = [passed_in.get(place, given) for place, given in enumerate(node.args)]
        what = f"the values given to `{name}`: they stay the same, whatever is passed in"
        yield what, altered(node, args=arguments)
    if len(node.args) > 1:
        yield f"the last argument of `{name}`", altered(node, args=node.args[:-1])
    if node.args:
        apart = len(node.args) > 1
        regrouped = ast.List(node.args) if apart else ast.Starred(node.args[0])
        what = f"the arguments of `{name}`: does it take one list, or separate items?"
        yield what, altered(node, args=[regrouped])


def _of_keywords(node: ast.Call, name: str, words: Vocabulary) -> Iterator[Change]:
    for keyword in node.keywords:
        rest = [other for other in node.keywords if other is not keyword]
        yield f"the `{keyword.arg}` argument", altered(node, keywords=rest)
    added = [keyword for function, keyword in words.keywords if function == name]
    for functions, option, values in _OPTIONS:
        added += [ast.keyword(option, ast.Constant(v)) for v in values if name in functions.split()]
    for table in sorted(words.parameters) if name in ("DataFrame", "Series") else ():
        added += [ast.keyword(a, ast.Attribute(ast.Name(table), a)) for a in ("index", "columns")]
    for keyword in added:
        rest = [other for other in node.keywords if other.arg != keyword.arg]
        what = f"the `{keyword.arg}` argument"
        if len(rest) == len(node.keywords):
            what = f"the {'axis' if keyword.arg == 'axis' else 'optional arguments'} of `{name}`"
        yield what, altered(node, keywords=[*rest, keyword])
        for other in rest if len(rest) == len(node.keywords) else ():
            if ast.unparse(other.value) == ast.unparse(keyword.value):  # given by the wrong name
                keywords = [keyword if given is other else given for given in rest]
                yield f"the `{other.arg}` argument", altered(node, keywords=keywords)


def _of_attribute(node: ast.Attribute, words: Vocabulary) -> Iterator[Change]:
    if node.attr == "T":
        yield "the transpose", node.value
    for other in _neighbours(node.attr):
        yield f"the choice of `{node.attr}`", altered(node, attr=other)
    for other in dict.fromkeys(words.attributes) if node.attr not in _CONVERSIONS else ():
        yield f"whether `{node.attr}` is the right choice", altered(node, attr=other)
    yield f"`{node.attr}`: {_NEVER_CALLED}", ast.Call(node, [], [])


def _of_subscript(node: ast.Subscript, _: Vocabulary) -> Iterator[Change]:
    for index in _of_index(node.slice):
        yield f"the index in {quoted(node)}", altered(node, slice=index)
    if not isinstance(node.slice, (ast.Slice, ast.Tuple)) and not is_text(node.slice):
        column = altered(node, slice=ast.Tuple([ast.Slice(), node.slice]))
        yield f"the index in {quoted(node)}: it picks a row, and not a column", column


def _of_items(node: ast.Tuple | ast.List, _: Vocabulary) -> Iterator[Change]:
    for items in _swaps(node.elts):
        yield f"the order of {quoted(node)}", altered(node, elts=items)
    if len(node.elts) == 1:
        what = f"the outer brackets of {quoted(node)}: they make a sequence of one item"
        yield what, node.elts[0]
        yield what, altered(node, elts=[ast.Starred(node.elts[0])])


def _of_sign(node: ast.UnaryOp, _: Vocabulary) -> Iterator[Change]:
    if isinstance(inner := node.operand, ast.BinOp):
        yield "the brackets", altered(inner, left=altered(node, operand=inner.left))


def _of_index(index: ast.expr) -> Iterator[ast.expr]:
    if isinstance(index, ast.Slice):
        for end in ("lower", "upper"):
            bound = getattr(index, end)
            for other in [*_off_by_one(bound), None] if bound else map(ast.Constant, (1, -1)):
                yield altered(index, **{end: other})
        yield altered(index, step=None if index.step else ast.Constant(-1))
    elif isinstance(index, ast.Tuple):
        for number, part in enumerate(index.elts):
            for other in _of_index(part):
                yield altered(index, elts=[*index.elts[:number], other, *index.elts[number + 1 :]])
    else:
        yield from _off_by_one(index)


def _off_by_one(node: ast.expr) -> list[ast.expr]:
    return [ast.BinOp(node, operator, ast.Constant(1)) for operator in (ast.Add(), ast.Sub())]


def _swaps(items: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for first, second in itertools.combinations(range(len(items) * (len(items) < 6)), 2):
        swapped = list(items)
        swapped[first], swapped[second] = items[second], items[first]
        yield swapped


def _neighbours(name: str) -> list[str]:
    return [other for group in _NEIGHBOURS if name in group.split() for other in group.split()]


_BY_KIND: dict[type, Callable[[Any, Vocabulary], Iterator[Change]]] = {
    ast.BinOp: _of_arithmetic,
    ast.Compare: _of_comparison,
    ast.Constant: _of_constant,
    ast.Name: _of_name,
    ast.Call: _of_call,
    ast.Attribute: _of_attribute,
    ast.Subscript: _of_subscript,
    ast.Tuple: _of_items,
    ast.List: _of_items,
    ast.UnaryOp: _of_sign,
}
