"""A first plan, read from the source. The rehearsal then corrects it by running the solution."""

import ast
import contextlib
import importlib.util
import marshal
import posixpath
import re
import sys
from collections.abc import Collection, Iterable

from gradekit.analysis.dependencies import supporting
from gradekit.analysis.names import called_name, names_in, strings_in
from gradekit.analysis.syntax import parse, statements, without_leading_blanks
from gradekit.grading.plan import NotebookPlan, TestPlan
from gradekit.grading.repair.placed import as_written
from gradekit.model.assignment import Assignment, Cell, Files, Notebook, Role
from gradekit.model.ipynb import Json, write_notebook
from gradekit.student import shipped_files
from gradekit.student.refresh import SIGNATURE

_CHECKED_HASH = (0b11).to_bytes(4, "little")  # PEP 552
_COMPARES = re.compile(r"assert|test|check|close|equal|approx|nose", re.IGNORECASE)
_PRINTING_FUNCTION = re.compile(r"(?s)def .*\b(print|display)\(")
_PHRASE = re.compile(r"[A-Za-z]{2}|[^\x00-\x7f]")  # a word, or a sign such as a tick


def instructors_files(assignment: Assignment) -> Files:
    """An assignment's copy of checks.py may be from an older gradekit. It gets this one's."""
    is_ours = assignment.files.get("checks.py", b"").startswith(SIGNATURE)
    return assignment.files | (shipped_files() if is_ours else {})


def solved_notebooks(assignment: Assignment) -> Files:
    """A notebook may read itself, or run the one beside it."""
    return {nb.filename: notebook_file(nb, solved=True) for nb in assignment.notebooks}


def notebook_file(notebook: Notebook, *, solved: bool) -> bytes:
    """With no hidden tests."""
    cells = []
    for number, cell in enumerate(notebook.cells):
        source = cell.source if solved and cell.is_answer else cell.released
        made = {"cell_type": cell.cell_type, "metadata": cell.metadata, "source": source}
        unrun: Json = {"outputs": [], "execution_count": None} if cell.is_code else {}
        cells.append({"id": f"cell-{number}", **made, **unrun})
    return write_notebook(cells, notebook.metadata)


def draft(notebook: Notebook, files: Files, students_files: Collection[str]) -> NotebookPlan:
    tests = {
        position: TestPlan(_first_hidden_line(cell), shares_pyplot="fignum" in cell.graded)
        for position, cell in enumerate(notebook.cells)
        if cell.role is Role.TEST
    }
    own = {name: content for name, content in files.items() if name not in students_files}
    plan = NotebookPlan(notebook, tests, own, shares_files=len(own) < len(files))
    if notebook.kernel:
        for test in tests.values():
            test.inside_because = "only Python can be judged from outside"
        return plan
    modules = {n: c.decode(errors="replace") for n, c in own.items() if n.endswith(".py")}
    plan.bytecode = bytecode({name: own[name] for name in modules})
    code = [cell.graded for cell in notebook.cells if cell.is_code and not cell.is_answer]
    plan.authors_words = frozenset(_strings([*code, *modules.values()]))
    wording = (part for call in _calls(code, "check") for part in (*call.args[2:], *call.keywords))
    plan.checks_words = frozenset([*strings_in(wording), *_strings(modules.values())])
    parts = (statement for source in code for statement in statements(source))
    of_helpers = list(_strings(filter(_PRINTING_FUNCTION.match, parts)))
    for position, test in tests.items():
        texts = [*_strings([notebook.cells[position].graded]), *of_helpers]
        test.phrases = sorted({"True", "False", *map(str.strip, filter(_PHRASE.search, texts))})
    _share_out_the_cells(plan)
    return plan


def _share_out_the_cells(plan: NotebookPlan) -> None:
    """Give each test the statements above it that a judge needs, and the names that were set."""
    script: list[tuple[int, str]] = []
    just_set, answered = set[str](), set[str]()
    for placed in filter(plan.runs, as_written(plan.notebook, solved=True)):
        cell = plan.notebook.cells[placed.position]
        if test := plan.tests.get(placed.position):
            test.just_set, test.theirs = sorted(just_set), sorted(answered)
            just_set, answered = set(), set()
            script.append((placed.position, cell.graded))
            continue
        just_set |= names_in(placed.source).binds
        given = _given_imports(cell) if cell.is_answer else statements(placed.source)
        if cell.is_answer:
            answered |= names_in(cell.source).binds - names_in("\n".join(given)).binds
        script += [(placed.position, statement) for statement in given]

    sources = [source for _, source in script]
    numbers = [number for number, (position, _) in enumerate(script) if position in plan.tests]
    needed, waiting, rests_on = supporting(sources, numbers), list[str](), set[str]()
    for number, (position, source) in enumerate(script):
        names = names_in(source)
        rests_on |= names.needs if names.functions else set()
        if test := plan.tests.get(position):
            test.set_up, waiting = waiting, []
            test.uses = sorted(names.needs | rests_on)
        elif number in needed:
            waiting.append(source)


def _given_imports(cell: Cell) -> list[str]:
    """An answer's imports that are not the answer: the stub's, modules, comparisons and tools."""
    stub, solution = statements(cell.released), statements(cell.source)
    tools = {name for statement in solution for name in names_in(statement).needs}

    def is_given(statement: str) -> bool:
        is_tool = not tools.isdisjoint(names_in(statement).binds)
        return is_tool or statement in stub or bool(_COMPARES.search(statement))

    return [
        s for s in solution if s.startswith("import ") or (s.startswith("from ") and is_given(s))
    ]


def _first_hidden_line(cell: Cell) -> int | None:
    """Counted as tracebacks count. Everything from there on is treated as hidden."""
    if not cell.has_hidden_code:
        return None
    full, shown = (without_leading_blanks(s).split("\n") for s in (cell.graded, cell.released))
    return next((n for n, line in enumerate(full) if shown[n : n + 1] != [line]), 0) + 1


def _strings(sources: Iterable[str]) -> Iterable[str]:
    return strings_in(filter(None, map(parse, sources)))


def _calls(sources: Iterable[str], name: str) -> Iterable[ast.Call]:
    nodes = (node for tree in filter(None, map(parse, sources)) for node in ast.walk(tree))
    return (node for node in nodes if isinstance(node, ast.Call) and called_name(node) == name)


def bytecode(modules: Files) -> Files:
    """Python checks each against its source's hash, so a student's own version still counts."""
    compiled = {}
    for name, content in modules.items():
        folder, filename = posixpath.split(name)
        cached = f"__pycache__/{filename[:-3]}.{sys.implementation.cache_tag}.pyc"
        header = importlib.util.MAGIC_NUMBER + _CHECKED_HASH + importlib.util.source_hash(content)
        with contextlib.suppress(SyntaxError, ValueError):
            code = compile(content, name, "exec", dont_inherit=True)
            compiled[posixpath.join(folder, cached)] = header + marshal.dumps(code)
    return compiled
