"""What an edit may bring into an answer: the names in scope, and parts of right answers."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gradekit.analysis.edits.slips import Node
from gradekit.analysis.names import BUILTIN

Scope = ast.FunctionDef | ast.Module
_LARGEST_PIECE, _LONGEST_CONSTANT = 400, 40  # characters
FROM_OUTSIDE = ": it comes from outside the function, and not from its arguments"
NEVER_USED = ": something that you worked out before is never used"
DRAWS = "plot"  # the effect of any of these
_DRAWING = ("plot", "scatter", "errorbar", "step")


@dataclass
class Vocabulary:
    names: list[str] = field(default_factory=list)
    parameters: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)  # of the notebook, and not set in this scope
    shared: set[str] = field(default_factory=set)  # the names that right answers read
    locals: set[str] = field(default_factory=set)  # that hold the work of earlier lines
    helpers: set[str] = field(default_factory=set)  # of the same cell, which no right answer has
    built_up: set[str] = field(default_factory=set)  # that a loop changes
    named_numbers: set[str] = field(default_factory=set)  # as in `g = 9.81`
    counters: set[str] = field(default_factory=set)  # of its `for` loops
    selections: set[str] = field(default_factory=set)  # its locals that it uses as an index
    has_loop: bool = False
    items: list[ast.Subscript] = field(default_factory=list)  # its own, such as `path[t]`
    unused: list[str] = field(default_factory=list)  # parameters that it never reads
    spare: dict[str, set[str]] = field(default_factory=dict)  # as `spare_variables` gives them
    made: dict[str, ast.expr] = field(default_factory=dict)  # by a call with no arguments
    constants: list[ast.Constant] = field(default_factory=list)
    functions: list[ast.expr] = field(default_factory=list)
    methods: list[ast.Call] = field(default_factory=list)  # with only constants as arguments
    attributes: list[str] = field(default_factory=list)
    keywords: list[tuple[str, ast.keyword]] = field(default_factory=list)  # by function
    expressions: list[ast.expr] = field(default_factory=list)
    results: list[ast.expr] = field(default_factory=list)  # those that do a function's whole work
    statements: list[ast.stmt] = field(default_factory=list)
    missing: list[ast.stmt] = field(default_factory=list)  # those that may be added

    def about_the_name(self, written: str, meant: str) -> str:
        is_global = written in self.globals and meant in self.parameters
        why = FROM_OUTSIDE if is_global else NEVER_USED * (written in self.spare.get(meant, ()))
        return f"the name `{written}`{why}"


def vocabulary(scope: Scope, outside: set[str], right: list[ast.Module]) -> Vocabulary:
    """`outside` holds the names that the notebook and Python give to the scope."""
    own = names_set(scope) | parameters_of(scope)
    words = Vocabulary(sorted(own), parameters_of(scope), outside - own - BUILTIN)
    targets = (node.target for node in ast.walk(scope) if isinstance(node, ast.For))
    words.counters = set[str]().union(*map(names_set, targets))
    helpers = {node.name for node in scope.body if isinstance(node, ast.FunctionDef)}
    words.locals = own - words.parameters - words.counters | helpers
    assigned = [pair for node in scope.body for pair in assigned_by(node)]
    words.made = {name: v for name, v in assigned if re.fullmatch(r"\w+\(\)", ast.unparse(v))}
    words.named_numbers = {name for name, value in assigned if is_a_named_number(value)}
    loops = [node for node in ast.walk(scope) if isinstance(node, (ast.For, ast.While))]
    changed = set[str]().union(*(names_changed(line) for loop in loops for line in loop.body))
    words.built_up, words.has_loop = changed & own, bool(loops)
    in_turn = words.counters | words.built_up
    read = [n for n in ast.walk(scope) if isinstance(getattr(n, "ctx", None), ast.Load)]
    items = (n for n in read if isinstance(n, ast.Subscript) and names_read(n) & in_turn)
    words.items = list({ast.unparse(item): item for item in items}.values())
    indices = (n.slice for n in read if isinstance(n, ast.Subscript))
    words.selections = {index.id for index in indices if isinstance(index, ast.Name)} & words.locals
    words.unused, words.spare = unused_parameters(scope), spare_variables(scope)
    known, seen = own | outside, set[str]()
    for donor in filter(None, (_counterpart(tree, scope) for tree in right)):
        words.shared |= names_read(donor)
        spelt_out = _without_locals(donor)
        theirs = words.locals | words.counters
        adapted = (
            p for part in (donor, *spelt_out) for p in _with_their_locals(part, known, theirs)
        )
        trees = (donor, *spelt_out, *adapted)
        for node in (node for tree in trees for node in ast.walk(tree)):
            if isinstance(node, ast.Call):
                _take_call(node, words, known)
            fits = isinstance(node, (ast.expr, ast.stmt)) and names_read(node) <= known
            if fits and node is not donor and (text := ast.unparse(node)) not in seen:
                seen.add(text)
                _take(node, words)
        whole = {ast.unparse(value) for part in (donor, *spelt_out) for value in returned_by(part)}
        words.results += [piece for piece in words.expressions if ast.unparse(piece) in whole]
        # A statement that the answer has already, in some form, is not what it lacks.
        lacking = _effects(donor) - _effects(scope)
        words.missing += [
            s
            for s in words.statements
            if effect_of(s) and lacking[effect_of(s)] and s not in words.missing
        ]
    return words


def returned_by(scope: ast.AST) -> set[ast.AST]:
    """With the items of a tuple, as each is a result."""
    values = [n.value for n in ast.walk(scope) if isinstance(n, ast.Return) and n.value]
    return {*values, *(item for v in values if isinstance(v, ast.Tuple) for item in v.elts)}


def _without_locals(donor: ast.AST) -> list[ast.stmt]:
    """Its statements, with each local's formula in its place, as students choose other names."""
    stored = (n for n in ast.walk(donor) if isinstance(n, ast.Name))
    times_set = Counter(name.id for name in stored if isinstance(name.ctx, ast.Store))
    formulas: dict[str, ast.expr] = {}

    class Substitute(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return formulas.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    simple = (n for n in ast.walk(donor) if isinstance(n, (ast.Assign, ast.Return, ast.Expr)))
    statements = [copy.deepcopy(s) for s in sorted(simple, key=lambda s: s.lineno)]
    for statement in statements:
        Substitute().visit(statement)
        for name, value in assigned_by(statement):
            if times_set[name] == 1 and names_read(value) and _is_small(value):
                formulas[name] = value
    return list(statements) if formulas else []


def _with_their_locals(donor: ast.AST, known: set[str], theirs: set[str]) -> Iterator[ast.expr]:
    """Each right-hand side that has one name which the student lacks, with each of theirs."""
    for node in ast.walk(donor):
        if isinstance(node, (ast.Assign, ast.Return)) and node.value:
            unknown = sorted(names_read(node.value) - known)
            for name in sorted(theirs) if len(unknown) == 1 else ():
                yield renamed(node.value, {unknown[0]: name})


def renamed(tree: Node, names: dict[str, str]) -> Node:
    for node in ast.walk(tree := copy.deepcopy(tree)):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def assigned_by(statement: ast.AST) -> list[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return [(name, value)]
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            both = zip(names, values, strict=False)
            return [(name.id, value) for name, value in both if isinstance(name, ast.Name)]
    return []


def _is_small(node: ast.AST) -> bool:
    return len(ast.unparse(node)) <= _LARGEST_PIECE


def _effects(scope: ast.AST) -> Counter[str]:
    return Counter(effect_of(node) for node in ast.walk(scope) if isinstance(node, ast.stmt))


def effect_of(statement: ast.stmt) -> str:
    match statement:
        case ast.Expr(value=ast.Call(func=function)):
            return DRAWS if name_of(function) in _DRAWING else name_of(function)
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            return ast.unparse(target)
        case ast.If(test=test, orelse=[], body=[_]):
            return ast.unparse(test)
    return ""


def _take_call(call: ast.Call, words: Vocabulary, known: set[str]) -> None:
    """Its function and options are of use even where the student has other names."""
    options = (keyword for keyword in call.keywords if names_read(keyword) <= known)
    words.keywords += [(name_of(call.func), keyword) for keyword in options]
    if isinstance(call.func, ast.Attribute) and call.func.attr not in words.attributes:
        words.attributes.append(call.func.attr)
    if _is_plain_method(call):
        words.methods.append(call)
    is_new = ast.unparse(call.func) not in map(ast.unparse, words.functions)
    is_named = all(part.isidentifier() for part in ast.unparse(call.func).split("."))
    if call.args and is_new and is_named and names_read(call.func) <= known:
        words.functions.append(call.func)


def _take(node: ast.AST, words: Vocabulary) -> None:
    match node:
        case ast.Constant() if len(repr(node.value)) < _LONGEST_CONSTANT:
            words.constants.append(node)
        case ast.Name() if node.id not in (*words.names, *BUILTIN) and not is_module(node):
            words.names.append(node.id)
        case ast.Attribute():
            words.attributes.append(node.attr)
        case ast.Constant() | ast.Name() | ast.Slice() | ast.Starred():
            pass
        case _ if not _is_small(node):
            pass
        case ast.expr():
            words.expressions.append(node)
        case ast.Return() | ast.Assign() | ast.If() | ast.Expr() | ast.AugAssign():
            if not is_text(getattr(node, "value", None)):
                words.statements.append(node)


def name_of(function: ast.expr) -> str:
    return str(getattr(function, "attr", getattr(function, "id", "the function")))


def _is_plain_method(call: ast.Call) -> bool:
    """As in `table.copy()` and `values.mean(axis=0)`."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    is_method = isinstance(call.func, ast.Attribute) and not is_module(call.func.value)
    return is_method and not any(map(names_read, arguments))


def with_same_parameters(right: ast.Module, answer: ast.Module) -> ast.Module:
    """A right answer, with the student's own names for its functions' parameters."""
    for function in (node for node in ast.walk(right) if isinstance(node, ast.FunctionDef)):
        if isinstance(theirs := _counterpart(answer, function), ast.FunctionDef):
            both = zip(function.args.args, theirs.args.args, strict=False)
            names = {ours.arg: their.arg for ours, their in both}
            function.body = renamed(function, names).body
    return right


def _counterpart(tree: ast.Module, scope: ast.FunctionDef | ast.Module) -> ast.AST | None:
    if isinstance(scope, ast.Module):
        return ast.Module([s for s in tree.body if not isinstance(s, ast.FunctionDef)], [])
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return next((function for function in functions if function.name == scope.name), None)


def names_read(node: ast.AST) -> set[str]:
    names = [inner for inner in ast.walk(node) if isinstance(inner, ast.Name)]
    stored = {name.id for name in names if isinstance(getattr(name, "ctx", None), ast.Store)}
    hidden = {inner.arg for inner in ast.walk(node) if isinstance(inner, ast.arg)}
    return {name.id for name in names} - stored - hidden


def names_set(scope: ast.AST) -> set[str]:
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def names_changed(statement: ast.AST) -> set[str]:
    """Those that it sets, stores in, or calls a method of for its effect."""
    changed = names_set(statement)
    for node in ast.walk(statement):
        match node:
            case (
                ast.Subscript(value=owner, ctx=ast.Store() | ast.Del())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
            ):
                changed |= names_read(owner)
    return changed


def parameters_of(scope: ast.AST) -> set[str]:
    return {node.arg for node in ast.walk(scope) if isinstance(node, ast.arg)}


def unused_parameters(scope: ast.AST) -> list[str]:
    names = {node.id for node in ast.walk(scope) if isinstance(node, ast.Name)}
    return [n.arg for n in ast.walk(scope) if isinstance(n, ast.arg) and n.arg not in names]


def spare_variables(scope: ast.AST) -> dict[str, set[str]]:
    """Those that a function works out and never reads, each with the names that it is made of."""
    functions = (node for node in ast.walk(scope) if isinstance(node, ast.FunctionDef))
    return {
        name: names_read(value)
        for function in functions
        for statement in ast.walk(function)
        for name, value in assigned_by(statement)
        if name not in count_reads(function)
    }


def count_reads(tree: ast.AST) -> Counter[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Counter(name.id for name in names if isinstance(name.ctx, ast.Load))


def is_a_named_number(value: ast.AST) -> bool:
    """As the whole value of a variable. Zero and one are more often where a loop starts."""
    return isinstance(value, ast.Constant) and type(value.value) is float and value.value % 1 != 0


def is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def is_module(node: ast.expr) -> bool:
    return ast.unparse(node) in ("np", "numpy", "pd", "plt", "math", "np.linalg", "np.random")
