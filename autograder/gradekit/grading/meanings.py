"""Tell tests what their names mean, so that a student's own names cannot change a test.

A student may define `sum`, or `from numpy import *`, or replace `assert_allclose`. The test still
gets the builtin, the import or the helper that the instructor meant.
"""

import ast
import importlib.util
import marshal
import sys
from collections import defaultdict

from gradekit.analysis.names import BINDS_UNSEEN, BUILTIN, names_in
from gradekit.analysis.syntax import parse
from gradekit.engine.guest.guards import HELPER
from gradekit.engine.guest.rewriting import COMPARISON, PROBE, Rewriter
from gradekit.model.assignment import Files, Notebook, Role

_COMPARING_MODULES = ("numpy", "pandas", "math", "numpy.testing", "pandas.testing")
_PLAIN_BUILTINS = {name for name in BUILTIN if name[0] != "_"} - {"super", "exit", "quit"}
_CHECKED_HASH = (0b11).to_bytes(4, "little")  # PEP 552
_WITHOUT_A_PROBE = f"""
try:
    {PROBE}
except NameError:
    {PROBE} = type("Absent", (), {{"vet": lambda value, deep: value}})
"""


class Meanings:
    def __init__(self, notebook: Notebook) -> None:
        cells = {p: cell for p, cell in enumerate(notebook.cells) if cell.is_code}
        paths, definers = defaultdict(set), defaultdict(list)
        for position, cell in cells.items():
            for name, path in names_in(cell.source).imports.items():
                paths[name].add(path if name in names_in(cell.graded).imports else "")
            for name in names_in(cell.source).defines:
                definers[name].append(position)
        clear = not any(
            BINDS_UNSEEN.search(c.source) for c in cells.values() if c.role is not Role.TEST
        )
        free = _PLAIN_BUILTINS - paths.keys() - definers.keys() if clear else ()
        self._builtins = {name: f"builtins.{name}" for name in free}
        self._imports = {
            name: path
            for name, (path, *others) in paths.items()
            if path and not others and name not in definers
        }
        self.helpers: dict[int, list[str]] = defaultdict(list)  # that compare, by defining cell
        for name, (position, *others) in definers.items():
            given = cells[position].role in (Role.LOCKED, Role.TEST) and not others
            if given and COMPARISON.search(name) and f"def {name}(" in cells[position].source:
                self.helpers[position].append(name)

    def of(self, source: str, position: int, *, sealed: bool) -> dict[str, str]:
        """Plain tests may mock or reload imports, so only their comparisons are fixed."""
        imports = {
            name: path
            for name, path in self._imports.items()
            if sealed or path in _COMPARING_MODULES or COMPARISON.search(path.split(".")[-1])
        }
        earlier = (names for at, names in self.helpers.items() if at < position)
        helpers = {name: HELPER + name for names in earlier for name in names}
        needs = set() if "import *" in source else names_in(source).needs
        return {n: path for n, path in (self._builtins | imports | helpers).items() if n in needs}


def asserts(source: str) -> bool:
    return "assert" in source and any(
        isinstance(node, ast.Assert)
        or str(getattr(node, "attr", getattr(node, "id", ""))).startswith("assert")
        for node in ast.walk(parse(source) or ast.Pass())
    )


def bytecode(files: Files) -> Files:
    """Of helper modules, so that no run compiles them, and with the guards in those that assert.

    Python checks each against its source's hash, so a student's own version still counts.
    """
    compiled = {}
    for name, content in files.items():
        if not name.endswith(".py") or "/" in name:
            continue
        try:
            tree = ast.parse(content, name)
            if asserts(content.decode(errors="replace")):
                futures = (
                    n
                    for n, s in enumerate(tree.body, 1)
                    if getattr(s, "module", "") == "__future__"
                )
                start = max(futures, default=int(ast.get_docstring(tree) is not None))
                Rewriter(vetting=True).visit(tree)
                tree.body[start:start] = ast.parse(_WITHOUT_A_PROBE).body
            code = compile(ast.fix_missing_locations(tree), name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            continue
        header = importlib.util.MAGIC_NUMBER + _CHECKED_HASH + importlib.util.source_hash(content)
        cached = f"__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"
        compiled[cached] = header + marshal.dumps(code)
    return compiled
