"""From Python's syntax tree to steps and terms."""

import ast
import itertools
from collections.abc import Iterable, Sequence

from gradekit.analysis.names import BUILTIN
from gradekit.similarity.structure import terms
from gradekit.similarity.structure.steps import Step
from gradekit.similarity.structure.terms import NONE, ZERO, Term, call, make, name, value

_USUAL_MODULES = frozenset({"np", "numpy", "math", "pd", "plt"})


class Reader:
    """Reads the cells of one answer. Names that it makes up start with a digit."""

    def __init__(self) -> None:
        self._modules = set(_USUAL_MODULES)
        self._made_up = map(str, itertools.count())
        self._steps: list[Step] = []
        self._lines: frozenset[int] = frozenset()

    def block(self, nodes: Iterable[ast.stmt]) -> list[Step]:
        outer, self._steps = (self._steps, self._lines), []
        for node in nodes:
            last = node.lineno if hasattr(node, "body") else node.end_lineno or node.lineno
            self._lines = frozenset(range(node.lineno, last + 1))
            if hasattr(node, "body"):
                self._compound(node)
            else:
                self._simple(node)
        steps = self._steps
        self._steps, self._lines = outer
        return steps

    def _add(self, kind: str, term: Term, target: str = "") -> Step:
        step = Step(kind, term, self._lines, target)
        if kind in ("set", "return") and term[0] == "choice":
            yes, no = ([Step(kind, choice, self._lines, target)] for choice in term[2:])
            step = Step("if", term[1], self._lines, "", yes, no)
        self._steps.append(step)
        return step

    def _simple(self, node: ast.stmt) -> None:
        match node:  # any other, such as `pass`, `assert` or `raise`, is left out
            case ast.Assign(targets=targets, value=assigned):
                term = self._term(assigned)
                term = self._repeatable(term) if targets[1:] else term
                for target in targets:
                    self._assign(target, term)
            case ast.AnnAssign(target=target, value=ast.expr() as assigned):
                self._assign(target, self._term(assigned))
            case ast.AugAssign(target=target, op=operator, value=operand):
                self._assign(target, self._term(ast.BinOp(target, operator, operand)))
            case ast.Return(value=returned):
                self._add("return", self._term(returned))
            case ast.Expr(value=expression):
                self._evaluate(self._term(expression))
            case ast.Import(names=aliases):
                self._modules |= {alias.asname or alias.name for alias in aliases}
            case ast.Break() | ast.Continue():
                self._add(_kind(node), NONE)

    def _evaluate(self, term: Term) -> None:
        match term:
            case ("call", ("attribute", ("name", owner), ("value", method)), *arguments):
                if changed := _after(name(owner), method, arguments):
                    self._add("set", changed, owner)
                else:
                    self._add("do", term)
            case ("call", ("name", function), *_) if function in BUILTIN and function != "print":
                pass  # such as len(x), whose value goes nowhere
            case ("call" | "Yield" | "Await", *_):
                self._add("do", term)

    def _assign(self, target: ast.expr, term: Term) -> None:
        if isinstance(target, (ast.Tuple, ast.List)):
            paired = term[0] == "Tuple" and len(term) - 1 == len(target.elts)
            term = term if paired else self._repeatable(term)
            for index, part in enumerate(target.elts):
                self._assign(part, term[index + 1] if paired else ("item", term, value(index)))
        elif not isinstance(target, ast.Name):
            self._add("do", ("store", self._term(target), term))
        elif term != name(target.id):
            self._add("set", term, target.id)

    def _repeatable(self, term: Term) -> Term:
        if terms.is_small(term):
            return term
        self._add("set", term, stand_in := next(self._made_up))
        return name(stand_in)

    def _compound(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef(name=function, args=arguments, body=body):
                parameters = (name(a.arg) for a in (*arguments.posonlyargs, *arguments.args))
                self._add("def", ("parameters", *parameters), function).body = self.block(body)
            case ast.If() | ast.While():
                step = self._add(_kind(node).lower(), self._term(node.test))
                step.body, step.otherwise = self.block(node.body), self.block(node.orelse)
            case ast.For(target=target, iter=source, body=body, orelse=otherwise):
                self._loop(target, source, body).otherwise = self.block(otherwise)
            case ast.Try(body=body, handlers=handlers, orelse=otherwise, finalbody=last):
                self._steps += self.block([*body, *otherwise, *last])
                for handler in handlers:
                    self._add("except", NONE).body = self.block(handler.body)
            case _:
                self._add(_kind(node), NONE).body = self.block(getattr(node, "body", ()))

    def _loop(self, target: ast.expr, source: ast.expr, body: Sequence[ast.stmt]) -> Step:
        """Every loop counts through a range, and takes its items by their index."""
        over, index = self._term(source), name(next(self._made_up))
        match over:
            case ("call", ("name", "range"), *_):
                taken = index
            case ("call", ("name", "enumerate"), listed):
                taken = ("Tuple", index, make("item", listed, index))
                over = call("range", ZERO, call("len", listed))
            case _:
                over, taken = call("range", ZERO, call("len", over)), make("item", over, index)
        loop = self._add("for", over, index[1])
        outer, self._steps = self._steps, loop.body
        self._assign(target, taken)
        self._steps = outer
        loop.body += self.block(body)
        return loop

    def _comprehension(self, element: ast.expr, clauses: list[ast.comprehension]) -> Term:
        """It becomes the loop that builds the same list."""
        built, outer = next(self._made_up), self._steps
        self._add("set", ("List",), built)
        for clause in clauses:
            self._steps = self._loop(clause.target, clause.iter, ()).body
            for test in clause.ifs:
                self._steps = self._add("if", self._term(test)).body
        self._add("set", ("Add", name(built), ("List", self._term(element))), built)
        self._steps = outer
        return name(built)

    def _term(self, node: ast.AST | None) -> Term:
        match node:
            case ast.Name(id=text):
                return name(text)
            case ast.Constant(value=constant):
                return value(constant)
            case None:
                return NONE
            case ast.Call() | ast.Attribute() | ast.Lambda():
                return self._function(node)
            case ast.Compare(left=first, ops=operators, comparators=others):
                sides = [self._term(side) for side in (first, *others)]
                return _comparisons([_kind(operator) for operator in operators], sides)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                return self._comprehension(node.elt, node.generators)
        operation, parts = _operation(node)
        return make(operation, *map(self._term, parts))

    def _function(self, node: ast.Call | ast.Attribute | ast.Lambda) -> Term:
        if isinstance(node, ast.Call):
            named = [("keyword", value(k.arg), self._term(k.value)) for k in node.keywords]
            given = [*map(self._term, node.args), *([("keywords", *named)] if named else [])]
            return make("call", self._term(node.func), *given)
        if isinstance(node, ast.Lambda):
            own = {a.arg: value(f"parameter {n}") for n, a in enumerate(node.args.args)}
            return ("lambda", terms.substituted(self._term(node.body), own))
        if isinstance(node.value, ast.Name) and node.value.id in self._modules:
            return name(node.attr)
        return ("attribute", self._term(node.value), ("value", node.attr))


def _comparisons(operators: list[str], sides: list[Term]) -> Term:
    """`a < b < c` is `a < b and b < c`."""
    if all(map(terms.is_small, sides[1:-1])):
        return make("And", *map(make, operators, sides, sides[1:]))
    return (" ".join(operators), *sides)


def _after(owner: Term, method: str, arguments: list[Term]) -> Term | None:
    """What a list is once a method has changed it in place."""
    if method == "append" or (method == "insert" and arguments[:1] == [call("len", owner)]):
        return ("Add", owner, ("List", *arguments[-1:]))
    if method == "extend" and arguments:
        return ("Add", owner, arguments[0])
    return call("sorted", owner, *arguments) if method == "sort" else None


def _operation(node: ast.AST) -> tuple[str, Sequence[ast.AST | None]]:
    if isinstance(node, ast.Slice):
        return "Slice", (node.lower, node.upper, node.step)
    unwritten = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop)
    parts = [part for part in ast.iter_child_nodes(node) if not isinstance(part, unwritten)]
    kind = _kind(getattr(node, "op", node))
    return {"Subscript": "item", "IfExp": "choice"}.get(kind, kind), parts


def _kind(node: ast.AST) -> str:
    return type(node).__name__
