"""Statements, with one shape for each kind of branch and loop."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gradekit.similarity.structure import terms
from gradekit.similarity.structure.terms import FALSE, ONE, TRUE, ZERO, Term, call

_JUMPS = ("return", "Break", "Continue")


@dataclass(slots=True)
class Step:
    kind: str  # "set", "return", "if", "for", "while", "def", "do" or the name of another statement
    term: Term
    lines: frozenset[int]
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
        elif step.kind == "while" and step.term[0] == "Lt" and step.term[1][0] == "name":
            counter = step.term[1]
            counts = [s for s in step.body if _adds_one(s, counter)]
            if counts and (start := starts.pop(counter[1], None)):
                step.kind, step.target = "for", counter[1]
                step.term = call("range", start.term, step.term[2])
                step.lines |= start.lines | counts[0].lines
                step.body = [s for s in step.body if s is not counts[0]]
                start.kind = "Pass"
    return [step for step in block if step.kind != "Pass"]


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


def _branch(step: Step, ends_loop: bool) -> list[Step]:
    test = step.term
    yes, no = (with_plain_branches(block, ends_loop) for block in (step.body, step.otherwise))
    if test in (TRUE, ONE, FALSE, ZERO):
        return yes if test in (TRUE, ONE) else no
    if not yes:
        test, yes, no = terms.negated(test), no, yes
    lines = step.lines
    if not no and len(yes) == 1 and yes[0].kind == "if" and not (yes[0].body and yes[0].otherwise):
        inner = yes[0]
        test = terms.make("and", test, inner.term if inner.body else terms.negated(inner.term))
        lines, yes = lines | inner.lines, inner.body or inner.otherwise
    if test[0] == "not":
        test, yes, no = test[1], no, yes
    returned = [s.term if s.kind == "return" else None for s in (*yes, *no)]
    if yes and returned in ([TRUE, FALSE], [FALSE, TRUE]):
        truth = test if returned[0] == TRUE else terms.negated(test)
        return [Step("return", truth, lines.union(*(s.lines for s in (*yes, *no))))]
    return [Step("if", test, lines, body=yes, otherwise=no)] if yes or no else []
