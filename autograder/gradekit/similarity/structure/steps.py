"""Statements, with one shape for each kind of branch and loop."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gradekit.similarity.structure import terms
from gradekit.similarity.structure.terms import FALSE, ONE, TRUE, ZERO, Term, call

_JUMPS = ("return", "Break", "Continue")


@dataclass(slots=True)
class Step:
    kind: str  # "set", "return", "if", "for", "while", "def", "do" or the name of another statement
    term: Term
    lines: frozenset[int] = field(compare=False)
    target: str = ""  # the name that a "set", "for" or "def" binds
    body: list["Step"] = field(default_factory=list)
    otherwise: list["Step"] = field(default_factory=list)


def walk(block: list[Step]) -> Iterator[Step]:
    pending = block[::-1]
    while pending:
        yield (step := pending.pop())
        pending += step.otherwise[::-1] + step.body[::-1]


def with_counting_loops(block: list[Step]) -> list[Step]:
    """`i = 0`, then `while i < n:` with `i += 1` inside, is `for i in range(n):`."""
    starts: dict[str, Step] = {}
    for step in block:
        step.body, step.otherwise = map(with_counting_loops, (step.body, step.otherwise))
        _move_exit_to_the_top(step)
        if step.kind == "set":
            starts[step.target] = step
        elif step.kind == "while" and (bound := _upper_bound(step)):
            counter, stop = bound
            counts = [s for s in step.body if _adds_one(s, counter)]
            if counts and (start := starts.pop(counter[1], None)):
                step.kind, step.target = "for", counter[1]
                step.term = call("range", start.term, stop)
                step.lines |= start.lines | counts[0].lines
                step.body = [s for s in step.body if s is not counts[0]]
                start.kind = "Pass"
    return [step for step in block if step.kind != "Pass"]


def _upper_bound(loop: Step) -> tuple[Term, Term] | None:
    """The counter in `i < n`, `i != n` or `i <= n`, and the value at which it stops."""
    match loop.term:
        case ("Not", ("Eq", stop, ("name", counter))) if counter in {s.target for s in loop.body}:
            return terms.name(counter), stop
        case ("Lt", ("name", counter), stop) | ("Not", ("Eq", ("name", counter), stop)):
            return terms.name(counter), stop
        case ("Not", ("Lt", last, ("name", counter))):
            return terms.name(counter), terms.make("Add", last, ONE)
    return None


def _move_exit_to_the_top(loop: Step) -> None:
    """`while True:` that starts with `if done: break` is `while not done:`."""
    if loop.kind == "while" and loop.term in (TRUE, ONE) and loop.body:
        first = loop.body[0]
        if first.kind == "if" and [step.kind for step in first.body] == ["Break"]:
            loop.term, loop.body = terms.negated(first.term), first.otherwise + loop.body[1:]
            loop.lines |= first.lines


def _adds_one(step: Step, counter: Term) -> bool:
    more = (("Add", counter, ONE), ("Add", ONE, counter))
    return step.kind == "set" and step.target == counter[1] and step.term in more


def with_plain_branches(block: list[Step], ends_loop: bool = False) -> list[Step]:
    """An early `return` becomes an `else`, no test starts with `not`, and empty branches go."""
    tidy: list[Step] = []
    for index, step in enumerate(block):
        rest = block[index + 1 :]
        if step.kind != "if":
            step.body = with_plain_branches(step.body, step.kind in ("for", "while"))
            step.otherwise = with_plain_branches(step.otherwise)
            tidy += [] if _does_nothing(step, ends_loop) else [step]
            if step.kind in _JUMPS:
                break
        elif _jumps(step.body) or _jumps(step.otherwise):
            (step.otherwise if _jumps(step.body) else step.body).extend(rest)
            return tidy + _branch(step, ends_loop)
        elif rest and _returns_what_is_chosen(rest[0], step):
            step.body.append(replace(rest[0]))
            step.otherwise.append(replace(rest[0]))
            return tidy + _branch(step, ends_loop)
        else:
            tidy += _branch(step, ends_loop and not rest)
    return tidy


def _does_nothing(step: Step, ends_loop: bool) -> bool:
    if step.kind in ("for", "while"):
        never = step.term in (FALSE, call("range", ZERO, ZERO))
        return never or not (step.body or step.otherwise)
    return step.kind == "Continue" and ends_loop


def _jumps(block: list[Step]) -> bool:
    return any(step.kind in _JUMPS for step in block[-1:])


def _returns_what_is_chosen(after: Step, choice: Step) -> bool:
    chosen = [terms.name(step.target) for step in choice.body[-1:] if step.kind == "set"]
    return after.kind == "return" and bool(choice.otherwise) and after.term in chosen


def _branch(step: Step, ends_loop: bool) -> list[Step]:
    test = step.term
    yes, no = (with_plain_branches(block, ends_loop) for block in (step.body, step.otherwise))
    if test in (TRUE, ONE, FALSE, ZERO):
        return yes if test in (TRUE, ONE) else no
    joined = _joined(Step("if", test, step.lines, body=yes, otherwise=no))
    test, lines, yes, no = joined.term, joined.lines, joined.body, joined.otherwise
    if test[0] == "Not":
        test, yes, no = test[1], no, yes
    returned = [s.term if s.kind == "return" else None for s in (*yes, *no)]
    if yes and returned in ([TRUE, FALSE], [FALSE, TRUE]):
        truth = test if returned[0] == TRUE else terms.negated(test)
        return [Step("return", truth, lines.union(*(s.lines for s in (*yes, *no))))]
    return [Step("if", test, lines, body=yes, otherwise=no)] if yes or no else []


def _joined(outer: Step) -> Step:
    """Two tests that share an outcome are one test, with `and` or `or`."""
    for first, inside, shared in _either_way(outer):
        if len(inside) == 1 and inside[0].kind == "if":
            for second, own, other in _either_way(inside[0]):
                if other == shared:
                    lines = outer.lines | inside[0].lines
                    return Step("if", terms.make("And", first, second), lines, "", own, shared)
    return outer


def _either_way(step: Step) -> Iterator[tuple[Term, list[Step], list[Step]]]:
    yield step.term, step.body, step.otherwise
    yield terms.negated(step.term), step.otherwise, step.body
