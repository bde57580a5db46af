"""Cut the expected values out of test cells, so that they never enter a student's process.

`check(got, expected, ...)` becomes a report of `got` alone, and the hidden statements that the
report does not need go too. The reference run gets a version that records the rest.
"""

import ast
import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gradekit.analysis.names import Names, names_in, names_of
from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.engine.guest.rewriting import PROBE
from gradekit.model.assignment import Cell, Notebook, Role

_BLOCKS = (ast.For, ast.With, ast.If)


@dataclass(frozen=True)
class Seal:
    sent: str  # to a student's process
    recording: str  # for the reference run
    hidden: tuple[bool, ...] = ()  # for each `check` in the code; empty if none is sealed
    weakness: str = ""  # why the cell is not sealed, or not wholly
    fault: bool = False  # the weakness is a mistake in the test


def first_hidden_line(cell: Cell) -> int | None:
    """Counted as tracebacks count. Everything from there on is treated as hidden."""
    if cell.graded == cell.released:
        return None
    full, shown = (without_leading_blanks(s).split("\n") for s in (cell.graded, cell.released))
    return next((n for n, line in enumerate(full) if shown[n : n + 1] != [line]), 0) + 1


def seal_tests(notebook: Notebook, ours: bool, unrepeatable: Collection[int]) -> dict[int, Seal]:
    """By position. `ours` says that the assignment's checks.py is gradekit's."""
    spellings = set()
    for cell in notebook.cells if ours else ():
        for name, path in names_in(cell.graded).imports.items() if cell.is_code else ():
            known = {"checks.check": name, "checks": f"{name}.check", "checks.*": "check"}
            spellings |= {known[path]} if path in known else set()

    theirs = _students_names(notebook)
    seals, later = {}, set[str]()
    for position, cell in reversed(list(enumerate(notebook.cells))):
        if cell.role is Role.TEST:
            seal = _Cutter(cell, spellings, theirs[position], later).seal()
            if position in unrepeatable:
                weakness = (
                    "its checks differ from run to run: seed its inputs, as with "
                    "np.random.default_rng(1), and make them before any expected value"
                )
                seal = Seal(cell.graded, cell.graded, weakness=weakness, fault=True)
            seals[position] = seal
        if cell.is_code:
            names = names_in(seals[position].sent if position in seals else cell.source)
            later = (later - names.binds) | names.needs
    return seals


def _students_names(notebook: Notebook) -> dict[int, set[str]]:
    """At each cell, the names whose values a student's own code decides."""
    editable = [c for c in notebook.cells if c.is_code and (c.is_answer or c.role is Role.PLAIN)]
    theirs = set[str]().union(*(names_in(cell.source).defines for cell in editable))
    found = {}
    for position, cell in enumerate(notebook.cells):
        found[position] = set(theirs)
        if cell in editable:
            theirs |= names_in(cell.source).defines
        elif cell.is_code and (tree := parse(cell.graded)):
            for statement in _flattened(tree.body):
                _spread(statement, theirs)
    return found


def _flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Statements in order. A block stands for its header alone, and its body follows."""
    for statement in body:
        yield statement
        if isinstance(statement, _BLOCKS):
            yield from _flattened([*statement.body, *getattr(statement, "orelse", [])])


def _own_names(statement: ast.stmt) -> Names:
    if not isinstance(statement, _BLOCKS):
        return names_of([statement])
    return names_of(n for n in ast.iter_child_nodes(statement) if not isinstance(n, ast.stmt))


def _spread(statement: ast.stmt, theirs: set[str]) -> None:
    names = _own_names(statement)
    if names.needs & theirs:
        theirs |= names.binds
    else:
        theirs -= names.binds


class _Cutter:
    def __init__(self, cell: Cell, spellings: set[str], theirs: set[str], later: set[str]) -> None:
        self._source, self._spellings, self._later = cell.graded, spellings, later
        self._theirs = set(theirs)
        self._hidden_from = first_hidden_line(cell)
        self._tree = parse(cell.graded) or ast.Module([], [])

    def seal(self) -> Seal:
        calls = self._calls(self._tree)
        every = [node for node in ast.walk(self._tree) if self._is_check(node)]
        if not every:
            return self._unsealed(
                "it has no check(...), so the student's process gives the verdict"
            )
        if len(calls) < len(every) or any(not c.args or _unpacks(c.args[0]) for c in calls):
            return self._unsealed(
                "a check(got, ...) must be a statement, outside any def, try or while"
            )
        running_theirs = []
        for statement in _flattened(self._tree.body):
            if isinstance(statement, ast.Expr) and statement.value in calls:
                if used := _expectation_names(statement.value) & self._theirs:
                    return self._unsealed(
                        f"an expected value or mistake depends on {', '.join(sorted(used))}, which "
                        "students can change: compute it from the test's own or locked names",
                        fault=True,
                    )
            elif _own_names(statement).needs & self._theirs:
                running_theirs.append(statement)
            _spread(statement, self._theirs)

        recording = copy.deepcopy(self._tree)
        for site, call in enumerate(self._calls(recording)):
            _redirect(call, "record", site, call.args)
        hidden = tuple(self._is_hidden(call) for call in calls)
        expected = [c.args[1:2] for c in calls if self._is_hidden(c)]
        feeding = set[str]().union(*(names_of(value).needs for value in expected))
        for site, call in enumerate(calls):
            _redirect(call, "report", site, call.args[:1])
            call.keywords = []
        needed = self._drop_unneeded(running_theirs)
        weakness = self._weakness(feeding - needed)
        return Seal(ast.unparse(self._tree), ast.unparse(recording), hidden, weakness)

    def _unsealed(self, weakness: str, fault: bool = False) -> Seal:
        return Seal(self._source, self._source, weakness=weakness, fault=fault)

    def _is_check(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and ast.unparse(node.func) in self._spellings

    def _is_hidden(self, node: ast.stmt | ast.expr) -> bool:
        return self._hidden_from is not None and node.lineno >= self._hidden_from

    def _calls(self, tree: ast.Module) -> list[ast.Call]:
        values = (s.value for s in _flattened(tree.body) if isinstance(s, ast.Expr))
        return [value for value in values if isinstance(value, ast.Call) and self._is_check(value)]

    def _drop_unneeded(self, running_theirs: list[ast.stmt]) -> set[str]:
        """Remove hidden statements that only prepare values. Returns the names still needed."""
        whole = names_of(self._tree.body)
        spare: dict[ast.stmt, Names] = {}
        needed = set(self._later)

        def sort(body: list[ast.stmt]) -> None:
            for statement in body:
                names, inside = names_of([statement]), list(ast.walk(statement))
                acts = any(
                    isinstance(n, (ast.Assert, ast.Raise)) or n in running_theirs for n in inside
                )
                acts = (acts and not isinstance(statement, ast.FunctionDef)) or PROBE in names.needs
                local = names.touches <= whole.binds and not names.changes & whole.imports.keys()
                if self._is_hidden(statement) and names.touches and local and not acts:
                    spare[statement] = names
                    continue
                needed.update(_own_names(statement).needs)
                if isinstance(statement, _BLOCKS):
                    sort([*statement.body, *getattr(statement, "orelse", [])])

        sort(self._tree.body)
        while kept := [s for s, names in spare.items() if names.touches & needed]:
            for statement in kept:
                needed |= spare.pop(statement).needs
        for block in ast.walk(self._tree):
            if isinstance(block, (ast.Module, *_BLOCKS)):
                block.body = [s for s in block.body if s not in spare] or [ast.Pass()]
            if isinstance(block, (ast.For, ast.If)):
                block.orelse = [s for s in block.orelse if s not in spare]
        return needed

    def _weakness(self, only_for_expectations: set[str]) -> str:
        if any(isinstance(node, ast.Assert) for node in ast.walk(self._tree)):
            return "its assert statements run in the student's process; its checks are sealed"
        hidden = [s for s in self._tree.body if not isinstance(s, ast.Pass) and self._is_hidden(s)]
        if left := only_for_expectations & names_of(hidden).defines:
            return (
                f"{', '.join(sorted(left))} is set together with an input, so it reaches the "
                "student's process: give it a statement of its own"
            )
        return ""


def _unpacks(argument: ast.expr) -> bool:
    return isinstance(argument, ast.Starred)


def _expectation_names(call: ast.Call) -> set[str]:
    return names_of([*call.args[1:], *call.keywords]).needs


def _redirect(call: ast.Call, method: str, site: int, arguments: list[ast.expr]) -> None:
    call.func = ast.Attribute(ast.Name(PROBE, ast.Load()), method, ast.Load())
    call.args = [ast.Constant(site), *arguments]
