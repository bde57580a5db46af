"""What an edit may bring into an answer: the names in scope, and parts of right answers."""

import ast
from collections import Counter
from dataclasses import dataclass, field

from gradekit.analysis.names import BUILTIN

Scope = ast.FunctionDef | ast.Module
_LARGEST_PIECE = 40  # nodes, or characters of a constant


@dataclass
class Vocabulary:
    names: list[str] = field(default_factory=list)
    parameters: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)  # of the notebook, and not set in this scope
    locals: set[str] = field(default_factory=set)  # that hold the work of earlier lines
    constants: list[ast.Constant] = field(default_factory=list)
    functions: list[ast.expr] = field(default_factory=list)
    methods: list[ast.Call] = field(default_factory=list)  # with only constants as arguments
    attributes: list[str] = field(default_factory=list)
    keywords: list[tuple[str, ast.keyword]] = field(default_factory=list)  # by function
    expressions: list[ast.expr] = field(default_factory=list)
    statements: list[ast.stmt] = field(default_factory=list)
    missing: list[ast.stmt] = field(default_factory=list)  # those that may be added


def vocabulary(scope: Scope, outside: set[str], right: list[ast.Module]) -> Vocabulary:
    """`outside` holds the names that the notebook and Python give to the scope."""
    own = names_set(scope) | parameters_of(scope)
    words = Vocabulary(sorted(own), parameters_of(scope), outside - own - BUILTIN)
    counters = (names_set(node.target) for node in ast.walk(scope) if isinstance(node, ast.For))
    helpers = {node.name for node in scope.body if isinstance(node, ast.FunctionDef)}
    words.locals = own.difference(words.parameters, *counters) | helpers
    known, seen = own | outside, set[str]()
    for donor in filter(None, (_counterpart(tree, scope) for tree in right)):
        for node in ast.walk(donor):
            if isinstance(node, ast.Call):
                _take_call(node, words, known)
            fits = isinstance(node, (ast.expr, ast.stmt)) and names_read(node) <= known
            if fits and node is not donor and (text := ast.unparse(node)) not in seen:
                seen.add(text)
                _take(node, words)
        # A statement that the answer has already, in some form, is not what it lacks.
        lacking = _effects(donor) - _effects(scope)
        words.missing += [
            s
            for s in words.statements
            if _effect(s) and lacking[_effect(s)] and s not in words.missing
        ]
    return words


def _effects(scope: ast.AST) -> Counter[str]:
    return Counter(_effect(node) for node in ast.walk(scope) if isinstance(node, ast.stmt))


def _effect(statement: ast.stmt) -> str:
    match statement:
        case ast.Expr(value=ast.Call(func=function)):
            return name_of(function)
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
        case ast.Constant() if len(repr(node.value)) < _LARGEST_PIECE:
            words.constants.append(node)
        case ast.Name() if node.id not in (*words.names, *BUILTIN) and not is_module(node):
            words.names.append(node.id)
        case ast.Attribute():
            words.attributes.append(node.attr)
        case ast.Constant() | ast.Name() | ast.Slice() | ast.Starred():
            pass
        case _ if len(list(ast.walk(node))) > _LARGEST_PIECE:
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
            for node in ast.walk(function):
                if isinstance(node, ast.Name):
                    node.id = names.get(node.id, node.id)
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


def parameters_of(scope: ast.AST) -> set[str]:
    return {node.arg for node in ast.walk(scope) if isinstance(node, ast.arg)}


def is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def is_module(node: ast.expr) -> bool:
    return ast.unparse(node) in ("np", "numpy", "pd", "plt", "math", "np.linalg", "np.random")
