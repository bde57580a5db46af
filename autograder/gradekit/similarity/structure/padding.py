"""Take out what does not affect the result, and names that only stand for an expression."""

from collections import defaultdict
from collections.abc import Callable, Set

from gradekit.analysis.names import BUILTIN
from gradekit.similarity.structure import terms
from gradekit.similarity.structure.steps import Step, walk
from gradekit.similarity.structure.terms import Term


def without_unused(block: list[Step], needed: Set[str]) -> list[Step]:
    """Drops each variable and function that nothing needs, however it is worked out."""
    made_from: dict[str, set[str]] = defaultdict(set)
    pending = list(needed)
    variables = {step.target for step in walk(block) if step.kind == "set"}

    def gather(steps: list[Step], tests: list[str]) -> None:
        for step in steps:
            used = terms.names(step.term) + tests
            if step.kind == "def":
                made_from[step.target].update(
                    n for s in walk(step.body) for n in terms.names(s.term)
                )
            elif step.kind == "set":
                made_from[step.target].update(used)
            elif step.kind == "do" and (changed := _changed(step)) in variables:
                made_from[changed].update(used)
            elif step.body or step.otherwise or _is_empty(step):  # a test serves what is under it
                gather(step.body + step.otherwise, used)
            else:
                pending.extend(used)

    gather(block, [])
    while pending:
        pending += made_from.pop(pending.pop(), ())
    return _without(block, lambda step: _changed(step) in made_from)


def _changed(step: Step) -> str:
    """The name that a step gives a value, or changes in place, as `x.sort()` and `x[0] = 1` do."""
    if step.kind in ("set", "def"):
        return step.target
    return next(iter(terms.names(step.term)), "") if step.kind == "do" else ""


def _without(block: list[Step], unwanted: Callable[[Step], bool]) -> list[Step]:
    kept = [step for step in block if not unwanted(step)]
    for step in kept:
        if step.kind != "def":
            step.body, step.otherwise = (_without(b, unwanted) for b in (step.body, step.otherwise))
    return [step for step in kept if not _is_empty(step)]


def _is_empty(step: Step) -> bool:
    return step.kind in ("if", "for", "while") and not (step.body or step.otherwise)


def without_printing(block: list[Step]) -> list[Step]:
    return _without(block, lambda step: step.kind == "do" and step.term[:2] == terms.call("print"))


def without_type_checks(block: list[Step], parameters: Set[str]) -> list[Step]:
    """Drops a test such as `if x is None: return 0`, which any function can be given."""
    for index, step in enumerate(block):
        if step.kind == "if" and _checks_type(step.term, parameters):
            refusal, work = sorted((step.body, step.otherwise), key=_work_in)
            if not _work_in(refusal):
                return block[:index] + without_type_checks(work + block[index + 1 :], parameters)
    return block


def _work_in(block: list[Step]) -> bool:
    return any(step.kind != "return" or terms.names(step.term) for step in block)


def _checks_type(test: Term, parameters: Set[str]) -> bool:
    if test[0] in ("And", "Not"):
        return all(_checks_type(part, parameters) for part in test[1:])
    if test[0] == "Eq" and terms.NONE in test:
        return any(part[0] == "name" and part[1] in parameters for part in test[1:])
    used = set(terms.names(test)) - parameters
    return bool(used & {"isinstance", "type"}) and used <= BUILTIN


def without_temporaries(block: list[Step], parameters: Set[str], kept: Set[str]) -> list[Step]:
    """`y = 2 * x`, then `return y`, is `return 2 * x`."""
    varying = set(kept)
    _find_varying(block, set(), set(parameters), varying)
    return _inlined(block, {}, varying)


def _find_varying(block: list[Step], outer: set[str], own: set[str], varying: set[str]) -> None:
    """A name varies if its value at some use depends on which branches and loops have run."""
    for step in block:
        varying.update(n for n in terms.names(step.term) if n not in own and n not in outer)
        if step.kind == "set":
            (varying if step.target in outer else own).add(step.target)
        for inner in filter(None, (step.body, step.otherwise)):
            _find_varying(inner, outer | own, set(), varying)


def _inlined(block: list[Step], outer: dict[str, Step], varying: set[str]) -> list[Step]:
    known, kept = dict(outer), []
    for step in block:
        if used := {name: known[name] for name in terms.names(step.term) if name in known}:
            step.term = terms.substituted(step.term, {n: s.term for n, s in used.items()})
            step.lines = step.lines.union(*(source.lines for source in used.values()))
        if step.kind == "set" and step.target not in varying and terms.is_small(step.term):
            known[step.target] = step
            continue
        known.pop(step.target, None)
        if step.kind != "def" and (step.body or step.otherwise):
            step.body = _inlined(step.body, known, varying)
            step.otherwise = _inlined(step.otherwise, known, varying)
        kept.append(step)
    return kept
