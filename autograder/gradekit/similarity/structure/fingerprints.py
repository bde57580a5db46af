"""Small overlapping pieces of an answer's structure, each as a number."""

import ast
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace

from gradekit.analysis.syntax import parse
from gradekit.similarity.structure import padding, terms
from gradekit.similarity.structure.reading import Reader
from gradekit.similarity.structure.steps import (
    Step,
    walk,
    with_counting_loops,
    with_plain_branches,
)
from gradekit.similarity.structure.terms import Term

MAX_CHARACTERS = 30_000  # of a cell; a longer one is compared only as text

Pieces = list[tuple[int, Collection[int]]]  # a number, and the lines or words that it covers


def structure_of(cells: Sequence[str], wanted: Set[str]) -> Pieces:
    """`wanted` are the names that the assignment itself uses.

    Lines count from 1 over all the cells, of which none starts with a blank line.
    """
    try:
        program = _read(cells)
        helpers = {step.target: "helper" for step in walk(program) if step.kind == "def"}
        helpers = {name: role for name, role in helpers.items() if name not in wanted}
        if any(step.target in wanted for step in program):
            program = padding.without_unused(program, wanted)
        found: Pieces = []
        for parameters, body in _bodies(program, wanted):
            _Fingerprinter(helpers | _roles(parameters, body, wanted), found).block(body, (0, 0))
    except (RecursionError, ValueError):  # nested too deeply, or a number too long to print
        return []
    return found


def _read(cells: Sequence[str]) -> list[Step]:
    reader, program, above = Reader(), [], 0
    for cell in cells:
        if len(cell) <= MAX_CHARACTERS and (tree := parse(cell)):
            program += reader.block((ast.increment_lineno(tree, above) if above else tree).body)
        above += cell.count("\n") + 1
    return program


def _bodies(program: list[Step], wanted: Set[str]) -> Iterator[tuple[list[str], list[Step]]]:
    """Each function on its own, so that their order does not matter, and the code outside them."""
    functions = [step for step in walk(program) if step.kind == "def"]
    bodies = [(terms.names(function.term), function.body) for function in functions]
    # What one function takes from outside itself must stay where it is set.
    shared = {name for _, body in bodies for name in _free_names(body)}
    for function in functions:
        function.kind, function.body = "Pass", []
    constants = [s for s in program if s.kind == "set" and s.term[0] == "value"]
    for parameters, body in bodies:
        outside = _free_names(body) - wanted - set(parameters)
        body = [replace(step) for step in constants if step.target in outside] + body
        if any(step.kind == "return" for step in walk(body)):
            body = padding.without_printing(body)
        yield parameters, _simplified(body, set(parameters), set())
    yield [], _simplified(program, set(), wanted | shared)


def _free_names(body: list[Step]) -> set[str]:
    steps = list(walk(body))
    return {name for step in steps for name in terms.names(step.term)} - {s.target for s in steps}


def _simplified(body: list[Step], parameters: Set[str], kept: Set[str]) -> list[Step]:
    if not any(step.kind == "return" for step in walk(body)):  # so there is no telling what is used
        body = padding.without_temporaries(with_counting_loops(body), parameters, kept)
        return with_plain_branches(body)
    for _ in range(2):  # each can make more work for the others
        body = with_counting_loops(padding.without_unused(body, parameters | kept))
        body = padding.without_temporaries(with_plain_branches(body), parameters, kept)
        body = padding.without_type_checks(body, parameters)
    return with_plain_branches(body)


def _roles(parameters: list[str], body: list[Step], wanted: Set[str]) -> dict[str, str]:
    """A variable is known by how it starts, as that outlasts renaming and reordering."""
    roles = {name: f"parameter {number}" for number, name in enumerate(parameters)}

    def visit(block: list[Step], loops: int) -> None:
        for step in block:
            if step.kind == "for":
                roles[step.target] = f"index {loops}"
            elif step.kind == "set" and (parameters or step.target not in wanted):
                roles.setdefault(step.target, _role_from(step.term, roles))
            visit(step.body + step.otherwise, loops + (step.kind == "for"))

    visit(body, 0)
    return roles


def _role_from(start: Term, roles: dict[str, str]) -> str:
    if start[0] == "name" and start[1] in roles:  # another name for the same thing
        return roles[start[1]]
    return f"from {start[0] if terms.names(start) else start}"


class _Fingerprinter:
    """Notes each part whole, and also in outline, which outlasts a change deep inside it."""

    def __init__(self, roles: dict[str, str], found: Pieces) -> None:
        self._roles, self._found = roles, found

    def block(self, block: list[Step], above: tuple[int, int]) -> int:
        """`above` is the step that holds the block, whole and in outline."""
        wholes = []
        for step in block:
            if self._only_renames(step):
                continue
            head = (step.kind, self._roles.get(step.target, step.target))
            own, outline = (hash((head, part)) for part in self._term(step.term, step.lines)[:2])
            body = self.block(step.body, (hash((own, True)), outline))
            otherwise = self.block(step.otherwise, (hash((own, False)), outline))
            wholes.append(hash((own, body, otherwise)))
            placed = (hash((own, above[0])), hash((outline, above[1])), hash((head, above[0])))
            self._found += [(piece, step.lines) for piece in (own, outline, wholes[-1], *placed)]
        return hash(tuple(sorted(wholes)))

    def _only_renames(self, step: Step) -> bool:
        is_alias = step.kind == "set" and step.term[0] == "name" and step.target in self._roles
        return is_alias and self._roles[step.target] == self._roles.get(step.term[1])

    def _term(self, term: Term, lines: frozenset[int]) -> tuple[int, int, int]:
        """The term whole, down to its parts' operations, and as its own operation alone."""
        if terms.is_leaf(term):
            leaf = hash(self._roles.get(term[1], term) if term[0] == "name" else term)
            return leaf, leaf, leaf
        parts = [self._term(part, lines) for part in term[1:]]
        arrange = sorted if term[0] in terms.UNORDERED else list
        whole = hash((term[0], *arrange(part[0] for part in parts)))
        outline = hash((term[0], *arrange(part[2] for part in parts)))
        self._found += [(whole, lines), (outline, lines)]
        return whole, outline, parts[0][2] if term[0] == "call" else hash(term[0])
