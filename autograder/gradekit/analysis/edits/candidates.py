"""Every edit that might put an answer right, in no order."""

import ast
import textwrap
from collections.abc import Iterator

from gradekit.analysis.edits import statements
from gradekit.analysis.edits.additions import HOLE, additions, fitting
from gradekit.analysis.edits.answer import Answer, Edit, Size, bracketed, parts_of
from gradekit.analysis.edits.changes import quoted, small_changes
from gradekit.analysis.edits.slips import STYLING, expressions
from gradekit.analysis.edits.vocabulary import (
    Scope,
    Vocabulary,
    count_reads,
    is_a_named_number,
    is_module,
    is_text,
    name_of,
    names_read,
    names_set,
    returned_by,
    vocabulary,
)
from gradekit.analysis.names import IMPORTS

_FOR_LATER = "it does not give what the lines below need"


def candidates(answer: Answer, given: set[str], right: list[ast.Module]) -> Iterator[Edit]:
    functions = [node for node in ast.walk(answer.tree) if isinstance(node, ast.FunctionDef)]
    inner = {node for f in functions for node in ast.walk(f) if node is not f}
    loose = [s for s in answer.tree.body if not isinstance(s, (ast.FunctionDef, ast.ClassDef))]
    scopes: list[Scope] = [*(f for f in functions if f not in inner), ast.Module(loose, [])]
    helpers = {function.name for function in functions}
    theirs = {f.name for tree in right for f in tree.body if isinstance(f, ast.FunctionDef)}
    for scope in scopes:
        words = vocabulary(scope, given | names_set(answer.tree) | helpers, right)
        words.helpers = helpers - theirs
        yield from _of_expressions(answer, scope, words)
        yield from _of_values(answer, scope, words)
        for node in ast.walk(scope):
            for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
                if isinstance(block, list):
                    yield from _of_block(answer, node, block, words)


def _of_expressions(answer: Answer, scope: Scope, words: Vocabulary) -> Iterator[Edit]:
    in_a_slice, callees = _inside(scope, ast.Slice), parts_of(scope, "func", ast.Call)
    idle, times_read = parts_of(scope, "value", ast.Expr), count_reads(scope)
    acted_on = {getattr(getattr(call, "func", None), "value", None) for call in idle}
    ranges = (n for n in ast.walk(scope) if isinstance(n, ast.Call) and name_of(n.func) == "range")
    starts = {call.args[0] for call in ranges if len(call.args) == 2}
    numbers = set(filter(is_a_named_number, parts_of(scope, "value", ast.Assign)))
    for node in _editable(scope):
        only_here = {n for n, times in count_reads(node).items() if times == times_read[n]}
        held = only_here & (words.locals | words.helpers) - words.named_numbers
        for what, changed in small_changes(node, words):
            if node in numbers and getattr(changed, "value", None) in (0, 1):
                continue  # that only hides the use of a number which does not belong
            if node in starts and isinstance(changed, ast.UnaryOp):
                continue  # that passes only because a negative index counts from the end
            if node in idle and not _still_acts(node, changed):
                continue
            if node in acted_on and isinstance(changed, ast.Call):
                continue  # to act on a copy only takes the line out
            if node not in callees or type(changed) is type(node):
                what = "the slice" if node in in_a_slice else what
                unused = held and held - names_read(changed)
                edit = answer.edit(node, bracketed(changed), what, Size.SLIP, unused)
                yield edit._replace(builds_on=_added_to(node, changed) - words.parameters)


def _of_values(answer: Answer, scope: Scope, words: Vocabulary) -> Iterator[Edit]:
    """Each with something added, or with another in its place."""
    stored = (n for n in ast.walk(scope) if isinstance(getattr(n, "ctx", None), ast.Store))
    no_values = parts_of(scope, "func", ast.Call) | {getattr(n, "value", n) for n in stored}
    idle = parts_of(scope, "value", ast.Expr)
    whole = idle | parts_of(scope, "value", ast.Assign, ast.AugAssign, ast.Return)
    calls = (node for node in ast.walk(scope) if isinstance(node, ast.Call))
    called_on = {call.func.value: call for call in calls if isinstance(call.func, ast.Attribute)}
    # With the whole result put in any earlier, the lines after it would have nothing left to do.
    final = _final_values(scope)
    # Such a value may be a fair one, and the slip be in how it is used.
    for_later = parts_of(scope, "value", ast.Assign) - final if words.parameters else set()
    conditions = _conditions(scope)
    templates = list(dict.fromkeys(additions(words)))
    # With the whole result put in, the student's loop would no longer matter.
    usable = (p for p in words.expressions if not (words.has_loop and p in words.results))
    pieces = [(bracketed(p), names_read(p), p in words.results) for p in usable]
    for node in (node for node in _editable(scope) if node not in no_values):
        subject, text, read = quoted(node), bracketed(node), names_read(node)
        owners = {getattr(owner, "id", "") for owner in parts_of(node, "value", ast.Attribute)}
        built, held = read & words.built_up, read & (words.locals | words.helpers)
        suited = fitting(templates, node, node in conditions) if node not in idle else ()
        for why, template, may_redo in suited:
            longer, redone = f"({template.replace(HOLE, text)})", built if may_redo else set()
            edit = answer.edit(node, longer, f"{subject}: {why}", Size.STEP, redone)
            yield edit._replace(builds_on=frozenset(held - owners))
        # Another object before the dot may only make up for the wrong method after it.
        blamed = called_on.get(node, node)
        fault = _FOR_LATER if node in for_later else _fault_of(node, node in whole, node in idle)
        what = f"{quoted(blamed)}: {fault}"
        for name in words.names if not isinstance(node, ast.Name) and node not in idle else ():
            yield answer.edit(node, name, what, Size.STEP, held - {name})
        size = Size.LINE if node in whole else Size.PIECE
        for piece, its_names, is_result in pieces:
            if node in final or not is_result:
                dropped = (held | read & words.counters) - its_names
                redone = built | its_names & words.built_up | held & {text}
                yield answer.edit(node, piece, what, size, dropped | redone)


def _of_block(
    answer: Answer, owner: ast.AST, block: list[ast.stmt], words: Vocabulary
) -> Iterator[Edit]:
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
            yield from (_rewritten(answer, block[place:], one, size) for one in rewrites)


def _rewritten(
    answer: Answer, block: list[ast.stmt], rewrite: statements.Rewrite, size: Size
) -> Edit:
    first, last = block[0], block[rewrite.replaces - 1]
    text = "\n".join(ast.unparse(ast.fix_missing_locations(part)) for part in rewrite.new)
    text = textwrap.indent(text, " " * first.col_offset).lstrip()
    edit = answer.edit(first, text, rewrite.what, size)
    return edit._replace(stop=answer.end_of(last), line=answer.lines[rewrite.at or first])


def _fault_of(node: ast.expr, is_whole_line: bool, is_idle: bool) -> str:
    if not is_whole_line or isinstance(node, (ast.Name, ast.Constant)):
        return "it is not the value that is needed there"
    return "it does not do what is needed" if is_idle else "it does not work out the right value"


def _final_values(scope: Scope) -> set[ast.AST]:
    """Those that are returned, at once or by way of a variable."""
    returned = returned_by(scope)
    names = {value.id for value in returned if isinstance(value, ast.Name)}
    assignments = (node for node in ast.walk(scope) if isinstance(node, ast.Assign))
    return returned | {line.value for line in assignments if names_set(line) & names}


def _conditions(scope: Scope) -> set[ast.AST]:
    """The values that may be asked whether they are true."""
    lists = (getattr(n, "ifs", getattr(n, "values", ())) for n in ast.walk(scope))
    returned = (value for value in returned_by(scope) if isinstance(value, (ast.Name, ast.Call)))
    return parts_of(scope, "test", ast.If, ast.While, ast.IfExp).union(returned, *lists)


def _still_acts(node: ast.expr, changed: ast.expr) -> bool:
    """A line that is run for its effect must keep one, or the edit only takes the line out."""
    is_method = isinstance(getattr(node, "func", None), ast.Attribute)
    return isinstance(changed, ast.Call) and (
        isinstance(changed.func, ast.Attribute) or not is_method
    )


def _added_to(node: ast.expr, changed: ast.expr) -> frozenset[str]:
    """The names in a part that is kept whole, with a new sign or operator round it."""
    old = set(ast.walk(node))
    for new in ast.walk(changed):
        match new:
            case ast.UnaryOp(operand=kept) | ast.BinOp(left=kept, right=ast.Constant()):
                is_new = not hasattr(new, "lineno")
                if is_new and kept in old:
                    return frozenset(names_read(kept))
    return frozenset()


def _editable(scope: Scope) -> Iterator[ast.expr]:
    unplaced = _inside(scope, ast.JoinedStr) | set(
        filter(is_text, parts_of(scope, "value", ast.Expr))
    )
    for node in expressions(scope, STYLING - {"label"}):
        is_target = isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))
        is_value = not is_target and not isinstance(node, (ast.Slice, ast.Starred))
        if isinstance(node, ast.expr) and is_value and node not in unplaced and not is_module(node):
            yield node


def _inside(scope: Scope, kind: type[ast.AST]) -> set[ast.AST]:
    return {inner for node in ast.walk(scope) if isinstance(node, kind) for inner in ast.walk(node)}
