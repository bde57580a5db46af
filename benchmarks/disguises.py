"""Disguise a small copied Python program as a student would, and keep its behaviour.

Written without sight of the detector that it is used to measure. The names of top-level functions,
classes and variables stay, because tests use them. Equivalent forms assume ordinary values: no NaN,
and no class with unusual operators.
"""

import ast
import builtins
import io
import keyword
import random
import re
import tokenize
from collections.abc import Iterator

NAMES = (  # noqa: SIM905
    "a b c i j k m n p q t u v w x y z res result out output ans answer total acc count counter "
    "num number val value item elem element entry each cur current temp tmp holder data values "
    "items arr my_list new_list lst2 idx index pos position first second flag found key target"
).split()
COMMENTS = (
    "go through everything",
    "check the condition",
    "store the value",
    "this is the main step",
    "handle the special case",
    "update",
    "not sure if this is needed",
    "see lecture notes",
    "TODO tidy up",
    "works now",
)
DEAD_CODE = (
    "{0} = 0",
    "{0} = []",
    "{0} = None",
    "{0} = 1\n{0} += 1",
    "{0} = False\nif {0}:\n    print('debug')",
    "for {0} in range(0):\n    pass",
    "{0} = 'done'",
)
_MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
_MIRRORED |= {ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}
_OPPOSITE = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_READS_NAMES = {"locals", "vars", "eval", "exec", "dir", "globals"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def disguise(source: str, rng: random.Random) -> str:
    """A random mix of disguises. Source that is not valid Python comes back as it is."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    names = _FreshNames(source, rng)
    if not _READS_NAMES & _names_in(tree):
        steps = ((_rewrite, 0.7), (_reorder, 0.6), (_pad, 0.5), (_rename, 0.9))
        for step in [step for step, chance in steps if rng.random() < chance] or [_rename]:
            step(tree, names, rng)
    return _lay_out(ast.unparse(ast.fix_missing_locations(tree)) + "\n", rng)


class _FreshNames:
    def __init__(self, source: str, rng: random.Random) -> None:
        self._rng = rng
        self._taken = {*re.findall(r"\w+", source), *dir(builtins), *keyword.kwlist}

    def new(self) -> str:
        name = self._rng.choice(NAMES)
        while name in self._taken:
            name = self._rng.choice(NAMES) + self._rng.choice(["", str(len(self._taken))])
        self._taken.add(name)
        return name


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _functions(tree: ast.Module) -> list[ast.FunctionDef]:
    """Top-level functions with no scope inside them, other than comprehensions and lambdas."""
    unusual = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Global, ast.Match)
    return [
        function
        for function in tree.body
        if isinstance(function, ast.FunctionDef)
        and not any(isinstance(n, unusual) for part in function.body for n in ast.walk(part))
    ]


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in list(ast.walk(tree)):
        for part in ("body", "orelse"):
            if isinstance(block := getattr(node, part, None), list) and block:
                yield block


def _bound_in(node: ast.AST) -> Iterator[str]:
    """The names that a statement assigns in its own scope."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, (ast.comprehension, *_SCOPES)):
        for child in ast.iter_child_nodes(node):
            yield from _bound_in(child)


def _rename(tree: ast.Module, names: _FreshNames, rng: random.Random) -> None:
    keywords = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    share = rng.choice([0.6, 1, 1])
    for function in _functions(tree):
        inside = [node for statement in function.body for node in ast.walk(statement)]
        parameters = [*function.args.posonlyargs, *function.args.args]
        local = {name for statement in function.body for name in _bound_in(statement)}
        local |= {parameter.arg for parameter in parameters}
        fixed = keywords | {parameter.arg for parameter in function.args.kwonlyargs}
        fixed |= {p.arg for p in (function.args.vararg, function.args.kwarg) if p}
        fixed |= {node.name for node in inside if isinstance(node, ast.ExceptHandler)}
        fixed |= {n.asname or n.name.split(".")[0] for n in inside if isinstance(n, ast.alias)}
        new = {old: names.new() for old in sorted(local - fixed) if rng.random() < share}
        for node in (*parameters, *inside):
            if isinstance(node, ast.Name):
                node.id = new.get(node.id, node.id)
            elif isinstance(node, ast.arg):
                node.arg = new.get(node.arg, node.arg)


def _is_plain(node: ast.AST) -> bool:
    """Working it out changes nothing."""
    if isinstance(node, ast.Call):
        is_len = isinstance(node.func, ast.Name) and node.func.id == "len"
        return is_len and all(map(_is_plain, node.args))
    if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await | ast.comprehension):
        return False
    return all(map(_is_plain, ast.iter_child_nodes(node)))


def _can_swap(one: ast.stmt, other: ast.stmt) -> bool:
    pair = (one, other)
    if all(isinstance(f, ast.FunctionDef) for f in pair):
        simple = not any(f.decorator_list or f.args.defaults or f.args.kw_defaults for f in pair)
        return simple and one.name != other.name
    if not all(isinstance(s, ast.Assign) and _is_plain(s) for s in pair):
        return False
    if not all(isinstance(target, ast.Name) for s in pair for target in s.targets):
        return False
    return not ({*_bound_in(one)} & _names_in(other) or {*_bound_in(other)} & _names_in(one))


def _reorder(tree: ast.Module, names: _FreshNames, rng: random.Random) -> None:
    for block in _blocks(tree):
        for _ in range(3 * (len(block) - 1) + rng.randrange(2) * (len(block) > 1)):
            at = rng.randrange(len(block) - 1)
            if _can_swap(block[at], block[at + 1]):
                block[at], block[at + 1] = block[at + 1], block[at]


def _pad(tree: ast.Module, names: _FreshNames, rng: random.Random) -> None:
    for function in _functions(tree):
        blocks = list(_blocks(function))
        for block in rng.choices(blocks, k=rng.randint(1, 3)):
            after_docstring = block is function.body and ast.get_docstring(function) is not None
            at = max(after_docstring, rng.randrange(len(block)))
            block[at:at] = ast.parse(rng.choice(DEAD_CODE).format(names.new())).body
    if rng.random() < 0.3:
        helper, value = names.new(), names.new()
        tree.body += ast.parse(f"def show_{helper}({value}):\n    print({value})").body


def _rewrite(tree: ast.Module, names: _FreshNames, rng: random.Random) -> None:
    forms = _EquivalentForms(names, rng, share=rng.uniform(0.3, 0.8))
    for function in _functions(tree):
        forms.visit(function)


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    if isinstance(test, ast.Compare) and [type(op) for op in test.ops] == [ast.Eq]:
        return ast.Compare(test.left, [ast.NotEq()], test.comparators)
    return ast.UnaryOp(ast.Not(), test)


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


class _EquivalentForms(ast.NodeTransformer):
    def __init__(self, names: _FreshNames, rng: random.Random, share: float) -> None:
        self._names, self._rng, self._share = names, rng, share

    def _chosen(self, node: ast.AST) -> bool:
        self.generic_visit(node)
        return self._rng.random() < self._share

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if not self._chosen(node) or len(node.ops) > 1:
            return node
        kind = type(node.ops[0])
        if kind in _MIRRORED and _is_plain(node):
            return ast.Compare(node.comparators[0], [_MIRRORED[kind]()], [node.left])
        if kind in _OPPOSITE:
            opposite = ast.Compare(node.left, [_OPPOSITE[kind]()], node.comparators)
            return ast.UnaryOp(ast.Not(), opposite)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        match self._chosen(node), node:
            case True, ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub(), ast.Constant(int())):
                return _assignment(name, ast.BinOp(ast.Name(name, ast.Load()), node.op, node.value))
        return node

    def visit_If(self, node: ast.If) -> ast.stmt | list[ast.stmt]:
        if not self._chosen(node):
            return node
        if node.orelse and isinstance(node.body[-1], ast.Return) and self._rng.random() < 0.5:
            return [ast.If(node.test, node.body, []), *node.orelse]
        if node.orelse:
            return ast.If(_negated(node.test), node.orelse, node.body)
        if isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And):
            body = node.body
            for test in reversed(node.test.values):
                body = [ast.If(test, body, [])]
            return body
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        if not self._chosen(node) or node.orelse or isinstance(node.test, ast.Constant):
            return node
        leave = ast.If(_negated(node.test), [ast.Break()], [])
        return ast.While(ast.Constant(True), [leave, *node.body], [])

    def visit_Return(self, node: ast.Return) -> ast.stmt | list[ast.stmt]:
        if not self._chosen(node) or isinstance(node.value, ast.Name | ast.Constant | None):
            return node
        if isinstance(choice := node.value, ast.IfExp):
            return [ast.If(choice.test, [ast.Return(choice.body)], []), ast.Return(choice.orelse)]
        name = self._names.new()
        return [_assignment(name, node.value), ast.Return(ast.Name(name, ast.Load()))]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match self._chosen(node), node:
            case True, ast.Call(ast.Name("range"), [stop]) if not isinstance(stop, ast.Starred):
                node.args = [ast.Constant(0), stop]
        return node


def _lay_out(source: str, rng: random.Random) -> str:
    """Other indentation, spacing, blank lines and comments. Unparsing dropped the old comments."""
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    in_strings = {line for t in tokens for line in range(t.start[0], t.end[0])}
    indent = rng.choice(["    ", "    ", "  ", "\t"])
    comments, gaps = rng.choice([0, 0.15, 0.4]), rng.choice([0, 0.2])
    tight = rng.random() < 0.3
    lines = []
    for number, line in enumerate(source.split("\n")[:-1]):
        if number in in_strings:  # a docstring's later line
            lines.append(line)
            continue
        code = line.lstrip(" ")
        margin = indent * ((len(line) - len(code)) // 4)
        if tight and not re.search("['\"]", code):
            code = re.sub(r" (==|!=|<=|>=|[-+]?=|[<>+*]) ", r"\1", code).replace(", ", ",")
        if rng.random() < gaps:
            lines.append("")
        if code and rng.random() < comments:
            lines.append(f"{margin}# {rng.choice(COMMENTS)}")
        lines.append(margin + code)
    return "\n".join(lines) + "\n"
