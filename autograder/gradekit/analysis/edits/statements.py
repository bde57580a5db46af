"""What a student may have meant in place of a statement, with fixed words for where to look."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradekit.analysis.edits.changes import quoted
from gradekit.analysis.edits.slips import altered
from gradekit.analysis.edits.vocabulary import (
    DRAWS,
    FROM_OUTSIDE,
    NEVER_USED,
    Vocabulary,
    assigned_by,
    effect_of,
    is_module,
    names_changed,
    names_read,
    names_set,
    renamed,
)

_LOOPS = (ast.For, ast.While)
_GIVES_NONE = re.compile(r"\.(append|extend|insert|remove|reverse|shuffle|sort|update)\(|inplace=")
_STATISTIC = re.compile(r"\b\w+(?=\.(?:mean|std|min|max)\()")
OTHER_DATA = ": they are taken from the wrong data"
_INDENTED = "how far it is indented"
_NO_RETURN = "what happens after this line: the function can reach its end with no `return`"


class Rewrite(NamedTuple):
    what: str
    new: Sequence[ast.stmt]
    at: ast.stmt | None = None  # whose line is named, if not that of the first one replaced
    replaces: int = 1  # statements in a row


def rewrites(statement: ast.stmt, later: list[ast.stmt], words: Vocabulary) -> Iterator[Rewrite]:
    """Small ones. `later` is the rest of the statement's block."""
    ends = all(ast.unparse(other) in ("pass", "return") for other in later)
    if ends and not (later and isinstance(statement, ast.Assign)):
        yield from _with_a_return(statement, words)
    if isinstance(statement, (*_LOOPS, ast.If)):
        yield from _moved_out(statement)
        yield from _turned_inside_out(statement)
    else:
        yield from _renamed(statement, words)
    yield from _without_overwriting([statement, *later], words)
    if later:
        yield from _moved_in(statement, later[0], words)
        yield from _moved_into_a_loop(statement, later)
    match statement:
        case ast.Expr(value=ast.Compare(left=target, ops=[ast.Eq()], comparators=[value])):
            yield Rewrite("`==`: it compares, and changes nothing", [ast.Assign([target], value)])
        case ast.Expr(value=value):
            owners = names_changed(statement) & set(words.names) or names_read(value)
            for name in sorted(owners & set(words.names)):
                kept = ast.Assign([ast.Name(name, ast.Store())], value)
                yield Rewrite("the result of this line, which is not kept", [kept])
        case ast.Assign():
            yield from _of_assignment(statement, words)
        case ast.AugAssign(target=target, op=operator, value=value):
            is_one = ast.unparse(value) == "1"  # `*= 1` would only take the line out
            for other in (ast.Add, ast.Sub) if is_one else (ast.Add, ast.Sub, ast.Mult, ast.Div):
                yield Rewrite("the operator", [altered(statement, op=other())])
            anew = ast.Assign([target], ast.BinOp(target, operator, value))
            yield Rewrite(f"how {quoted(target)} is changed in place", [anew])
            if isinstance(target, ast.Subscript) and isinstance(operator, ast.Add):
                each = ast.Call(ast.Name("np.add.at"), [target.value, target.slice, value], [])
                what = "`+=`: where an index comes up several times, it adds only once"
                yield Rewrite(what, [ast.Expr(each)])
        case ast.Break() | ast.Continue():
            opposite = ast.Continue() if isinstance(statement, ast.Break) else ast.Break()
            yield Rewrite("how the loop goes on", [opposite])


def removals(statement: ast.stmt) -> Iterator[Rewrite]:
    if isinstance(statement, ast.AugAssign):
        yield Rewrite("the operator", [ast.Assign([statement.target], statement.value)])
    match statement:
        case ast.If(test=test, orelse=rest):
            yield Rewrite(f"the case {quoted(test)}, which spoils the result", rest or [ast.Pass()])
        case ast.Return() | ast.Break():
            yield Rewrite("this line, which stops the work too early", [ast.Pass()])
        case ast.Assign() | ast.AugAssign() | ast.Expr() | ast.Delete():
            changed = " and ".join(f"`{name}`" for name in sorted(names_changed(statement)))
            yield Rewrite(f"what this line does to {changed or 'the result'}", [ast.Pass()])


def insertions(statement: ast.stmt, is_last: bool, words: Vocabulary) -> Iterator[Rewrite]:
    """Of a right answer's statements, for which the student has nothing."""
    for piece in words.missing:
        # One that sets a name afresh would throw the student's own work on it away.
        if isinstance(piece, ast.Assign) and names_changed(piece) - names_read(piece):
            continue
        lacking = _lacking(piece)
        yield Rewrite(f"what must happen before this line runs: {lacking}", [piece, statement])
        if is_last and not isinstance(statement, ast.Return):
            what = f"what comes after this line: {lacking}"
            yield Rewrite(what, [statement, piece], _last_in(statement))


def endings(last: ast.stmt, words: Vocabulary) -> Iterator[Rewrite]:
    """For a function that can run past its last statement."""
    for piece in words.statements if isinstance(last, (*_LOOPS, ast.If)) else ():
        is_simple = isinstance(piece, ast.Return) and len(list(ast.walk(piece))) < 10
        if is_simple:
            yield Rewrite(_NO_RETURN, [last, piece], _last_in(last))


def _lacking(piece: ast.stmt) -> str:
    if isinstance(piece, ast.If):
        return "a special case is not dealt with"
    if effect_of(piece) == DRAWS:
        return "something has still to be drawn"
    if changed := sorted(name for name in names_changed(piece) if not is_module(ast.Name(name))):
        return f"something more must be done to `{changed[0]}`"
    return "a call is missing"


def _with_a_return(statement: ast.stmt, words: Vocabulary) -> Iterator[Rewrite]:
    what = "what the function gives back: a `return` is missing"
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[*_, value])):
            yield Rewrite("`print`: it shows a value, but does not return it", [ast.Return(value)])
        case ast.Expr(value=value):
            yield Rewrite(what, [ast.Return(value)])
        case ast.Assign(targets=[target]):
            yield Rewrite(what, [statement, ast.Return(target)])
        case ast.Return(value=None):
            for name in words.names:
                yield Rewrite(
                    "the `return`, which gives nothing back", [ast.Return(ast.Name(name))]
                )
        case ast.For() | ast.While():
            for name in words.names:
                ended = [statement, ast.Return(ast.Name(name))]
                yield Rewrite(_NO_RETURN, ended, _last_in(statement))


def _of_assignment(statement: ast.Assign, words: Vocabulary) -> Iterator[Rewrite]:
    value = statement.value
    match statement.targets:
        case [ast.Tuple(elts=names) as target]:
            swapped = altered(statement, targets=[altered(target, elts=names[::-1])])
            yield Rewrite("the order of the names on the left", [swapped])
        case [ast.Attribute() as target]:
            what = f"{quoted(target)}: it is given a value here, but nothing is called"
            for name in (target.attr, *(a for a in words.attributes if target.attr in a)):
                yield Rewrite(what, [ast.Expr(ast.Call(altered(target, attr=name), [value], []))])
        case [ast.Name() | ast.Subscript() as target] if not _reads(value, target):
            what = f"the assignment, which throws the earlier value of {quoted(target)} away"
            yield Rewrite(what, [ast.AugAssign(target, ast.Add(), value)])
        case [_, _, *_]:
            apart = [ast.Assign([target], value) for target in statement.targets]
            yield Rewrite("the assignment: these names all stand for the same object", apart)
    if isinstance(value, ast.Name):
        turned = ast.Assign([value], statement.targets[0])
        yield Rewrite("what stands on which side of `=`", [turned])
    for name in sorted(names_set(statement) & words.built_up - names_read(value)):
        for start in (0, 1) if isinstance(value, (ast.Name, ast.Subscript)) else ():
            anew = altered(statement, value=ast.Constant(start))
            yield Rewrite(f"the value that `{name}` starts with", [anew])
    if isinstance(value, ast.Call) and _GIVES_NONE.search(ast.unparse(value)):
        what = "the assignment: what does the call on its right give back?"
        yield Rewrite(what, [ast.Expr(value)])


def _without_overwriting(block: list[ast.stmt], words: Vocabulary) -> Iterator[Rewrite]:
    """As with `fig, ax = plt.subplots()`, in a function that is given `ax`."""

    def lost(line: ast.stmt) -> set[str]:
        if not isinstance(line, ast.Assign) or names_read(line.value) & words.parameters:
            return set()
        return names_set(line) & words.parameters

    if lines := list(itertools.takewhile(lost, block)):
        what = f"this line, which throws away the `{min(lost(block[0]))}` that is passed in"
        yield Rewrite(what, [ast.Pass()], replaces=len(lines))


def _reads(value: ast.expr, target: ast.expr) -> bool:
    return ast.unparse(target) in map(ast.unparse, ast.walk(value))


def _renamed(statement: ast.stmt, words: Vocabulary) -> Iterator[Rewrite]:
    """A wrong name may stand several times in one line."""
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef, ast.With, ast.Try)):
        return
    names = [node.id for node in ast.walk(statement) if isinstance(node, ast.Name)]
    repeated = {name for name in names if names.count(name) > 1}
    for old in sorted(repeated - names_set(statement) - {"np", "pd", "plt"}):
        for new in words.names if old in words.globals.union(words.names) else ():
            yield Rewrite(words.about_the_name(old, new), [renamed(statement, {old: new})])
        if old in words.locals and f"[{old}]" in (text := ast.unparse(statement)):
            opposite = ast.parse(text.replace(f"[{old}]", f"[~{old}]")).body
            yield Rewrite(f"`{old}`: it is the opposite of what is needed", opposite)
    outside = [name for name in dict.fromkeys(names) if name in words.globals - words.shared]
    if len(outside) == len(words.unused) > 1:
        passed_in = renamed(statement, dict(zip(outside, words.unused, strict=True)))
        yield Rewrite(f"the name `{outside[0]}`{FROM_OUTSIDE}", [passed_in])
    skipped = {old: new for new, parts in words.spare.items() for old in parts & words.locals}
    if len(stale := sorted(skipped.keys() & names_read(statement))) > 1:
        what = f"the names `{'` and `'.join(stale)}`{NEVER_USED}"
        yield Rewrite(what, [renamed(statement, {old: skipped[old] for old in stale})])
    yield from _with_other_statistics(statement, words)


def _with_other_statistics(statement: ast.stmt, words: Vocabulary) -> Iterator[Rewrite]:
    """As when new data are scaled by their own mean and spread."""
    text = ast.unparse(statement)
    taken = _STATISTIC.findall(text)
    for old in sorted({name for name in taken if taken.count(name) > 1}):
        for new in words.names:
            changed = _STATISTIC.sub(lambda m: new if m[0] == old else m[0], text)  # noqa: B023
            what = f"the statistics of `{old}`{OTHER_DATA}"
            yield Rewrite(what, ast.parse(changed).body)


def _turned_inside_out(outer: ast.stmt) -> Iterator[Rewrite]:
    match outer:
        case ast.For(body=[ast.For() as inner]):
            swapped = altered(inner, body=[altered(outer, body=inner.body)])
            yield Rewrite("the order of this loop and the one inside it", [swapped])


def _moved_out(block: ast.For | ast.While | ast.If) -> Iterator[Rewrite]:
    first, last = block.body[0], block.body[-1]
    if first is not last and not block.orelse:
        yield Rewrite(_INDENTED, [altered(block, body=block.body[:-1]), last], last)
    if not isinstance(block, _LOOPS):
        if len(block.orelse) > 1:
            shorter = altered(block, orelse=block.orelse[:-1])
            yield Rewrite(_INDENTED, [shorter, block.orelse[-1]], block.orelse[-1])
        return
    if first is not last and isinstance(first, ast.Assign):
        what = "this line, which starts afresh on each pass of the loop"
        yield Rewrite(what, [first, altered(block, body=block.body[1:])], first)
    if isinstance(last, ast.If) and last.orelse:
        without = altered(block, body=[*block.body[:-1], altered(last, orelse=[])])
        yield Rewrite("whether it belongs inside the loop", [without, *last.orelse], last.orelse[0])


def _moved_in(statement: ast.stmt, after: ast.stmt, words: Vocabulary) -> Iterator[Rewrite]:
    if isinstance(after, ast.Return):
        return
    if isinstance(statement, (*_LOOPS, ast.If)):
        yield Rewrite(_INDENTED, [altered(statement, body=[*statement.body, after])], after, 2)
    is_needed_first = (names_set(statement) - names_read(statement)) & names_read(after)
    changes = names_changed(statement) & names_read(after) or names_changed(after) & names_read(
        statement
    )
    if changes and not (is_needed_first - words.built_up):
        yield Rewrite("the order of this statement and the one above", [after, statement], after, 2)


def _moved_into_a_loop(statement: ast.stmt, later: list[ast.stmt]) -> Iterator[Rewrite]:
    what = "this line, which runs before the loop below it, and not on each pass of that loop"
    parts = assigned_by(statement)
    for place, loop in enumerate(later if isinstance(statement, ast.Assign) else ()):
        if isinstance(loop, _LOOPS):
            new = [*later[:place], altered(loop, body=[statement, *loop.body])]
            yield Rewrite(what, new, statement, place + 2)
            for name, value in parts if len(parts) > 1 else ():
                again = altered(loop, body=[ast.Assign([ast.Name(name)], value), *loop.body])
                once = (
                    f"`{name}`, which is set before the loop below, and not on each of its passes"
                )
                yield Rewrite(once, [statement, *later[:place], again], statement, place + 2)


def _last_in(statement: ast.stmt) -> ast.stmt:
    inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
    return max(inner, key=lambda node: node.lineno)
