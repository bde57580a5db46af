"""Expressions as nested tuples, with one spelling for forms that mean the same.

Nothing here is ever run, so a rule need not keep the meaning exactly. It must only treat a copy
and its original alike.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

Term = tuple[Any, ...]  # ("name", text), ("value", text), or an operation and then its terms

UNORDERED = frozenset({"Add", "Mult", "Eq", "And", "BitAnd", "BitOr", "keywords"})
_ON_NUMBERS = {"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Lt": operator.lt}


def name(text: str) -> Term:
    return ("name", text)


def value(constant: object) -> Term:
    return ("value", repr(constant).removesuffix(".0"))


ZERO, ONE, TWO, TRUE, FALSE, NONE = map(value, (0, 1, 2, True, False, None))


def make(operation: str, *parts: Term) -> Term:
    """The usual spelling of an operation, as Python's `ast` names it, on these terms."""
    if operation in _ON_NUMBERS and all(map(_is_small_number, parts)):
        return value(_ON_NUMBERS[operation](*(int(part[1]) for part in parts)))
    rule = _RULES.get(operation)
    return (rule and rule(*parts)) or (operation, *parts)


def call(function: str, *arguments: Term) -> Term:
    return make("call", name(function), *arguments)


def negated(term: Term) -> Term:
    if term in (TRUE, FALSE):
        return FALSE if term == TRUE else TRUE
    return term[1] if term[0] == "Not" else ("Not", term)


def is_leaf(term: Term) -> bool:
    return term[0] in ("name", "value")


def is_small(term: Term) -> bool:
    """Only a small term may be repeated, or a few lines could double it without end."""
    return len(repr(term)) <= 800


def names(term: Term) -> list[str]:
    """From left to right."""
    if is_leaf(term):
        return [term[1]] if term[0] == "name" else []
    return [found for part in term[1:] for found in names(part)]


def substituted(term: Term, meanings: Mapping[str, Term]) -> Term:
    if is_leaf(term):
        return meanings.get(term[1], term) if term[0] == "name" else term
    return make(term[0], *[substituted(part, meanings) for part in term[1:]])


def _is_small_number(term: Term) -> bool:
    return term[0] == "value" and term[1].isdigit() and len(term[1]) < 10


def _all_of(*tests: Term) -> Term:
    parts = [part for test in tests for part in (test[1:] if test[0] == "And" else [test])]
    needed = [part for part in parts if part != TRUE]
    return ("And", *needed) if len(needed) > 1 else needed[0] if needed else TRUE


def _is_not_zero(term: Term) -> Term | None:
    match term:
        case ("call", ("name", "len"), container):
            return tuple(container)
        case ("call", ("attribute", container, ("value", "count")), member):
            return ("In", member, container)
    return None


def _less(left: Term, right: Term) -> Term | None:
    if right == ONE and (filled := _is_not_zero(left)):
        return negated(filled)
    return _is_not_zero(right) if left == ZERO else None


def _equal(left: Term, right: Term) -> Term | None:
    if left[0] == right[0] == "value":
        return value(left == right)
    for subject, other in ((left, right), (right, left)):
        if other in (TRUE, FALSE, ("List",), ("Tuple",)):
            return subject if other == TRUE else negated(subject)
        if other == ZERO and (filled := _is_not_zero(subject)):
            return negated(filled)
    return None


def _sum(left: Term, right: Term) -> Term | None:
    if ZERO in (left, right):
        return right if left == ZERO else left
    for difference, other in ((left, right), (right, left)):
        if difference[0] == "Sub" and difference[2] == other:
            return tuple(difference[1])
    return ("Sub", left, right[1]) if right[0] == "USub" else None


def _uncopied(container: Term) -> Term:
    match container:
        case ("call", ("name", "list" | "tuple"), original):
            return tuple(original)
    return container


def _counts_from_zero(container: Term) -> bool:
    return container[:-1] == ("call", name("range"), ZERO)


def _item(container: Term, index: Term) -> Term:
    container = _uncopied(container)
    if index == ("Slice", NONE, NONE, NONE):
        return call("list", container)
    if _counts_from_zero(container):
        return index
    if index[:2] == ("Sub", call("len", container)):
        index = ("USub", index[2])
    return ("item", container, index)


def _call(*parts: Term) -> Term | None:
    match parts:
        case [("name", "list" | "tuple" | "dict" as kind)]:
            return (kind.title(),)
        case [("name", "range"), stop]:
            return call("range", ZERO, stop)
        case [("name", "range"), start, stop, ("value", "1")]:
            return call("range", start, stop)
        case [("name", "len"), container]:
            items = _uncopied(container)
            return items[3] if _counts_from_zero(items) else ("call", name("len"), items)
        case [("name", "bool"), test]:
            return test
        case [("name", "pow" | "power"), base, exponent]:
            return make("Pow", base, exponent)
        case [("attribute", owner, ("value", "copy"))]:
            return call("list", owner)
        case [("attribute", owner, ("value", "sum" | "mean" | "std" | "dot" as method)), *rest]:
            return call(method, owner, *rest)
    return None


# Every comparison becomes <, == or in, or the opposite of one. None leaves a term as it is.
_RULES: dict[str, Callable[..., Term | None]] = {
    "Not": negated,
    "And": _all_of,
    "Or": lambda *tests: negated(_all_of(*map(negated, tests))),
    "Lt": _less,
    "Gt": lambda a, b: make("Lt", b, a),
    "LtE": lambda a, b: negated(make("Lt", b, a)),
    "GtE": lambda a, b: negated(make("Lt", a, b)),
    "Eq": _equal,
    "Is": lambda a, b: make("Eq", a, b),
    "NotEq": lambda a, b: negated(make("Eq", a, b)),
    "IsNot": lambda a, b: negated(make("Eq", a, b)),
    "NotIn": lambda a, b: negated(("In", a, b)),
    "Add": _sum,
    "Sub": lambda a, b: a if b == ZERO else None,
    "Mult": lambda a, b: a if b == ONE else b if a == ONE else ("Pow", a, TWO) if a == b else None,
    "Div": lambda a, b: a if b == ONE else None,
    "choice": lambda test, yes, no: ("choice", test[1], no, yes) if test[0] == "Not" else None,
    "Slice": lambda start, *rest: ("Slice", NONE, *rest) if start == ZERO else None,
    "item": _item,
    "call": _call,
}
