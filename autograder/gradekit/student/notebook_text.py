"""What staff's tools need to know about a notebook's use of checks.py, from its text alone."""

import ast
import json
import re
from collections.abc import Iterable

from gradekit.student.checking.cell_syntax import calls_in, dotted_name, parse_cell
from gradekit.student.checking.student_id import comparable_id

_DRAWS = {"variant", "variant_rng"}
_BLANK_ID = re.compile(r"""(?<=\bset_student_id\()\s*(""|'')\s*(?=\))""")


def draws_variants(sources: Iterable[str]) -> bool:
    """`sources` are an assignment's code cells and helper modules."""
    trees = [parse_cell(source) for source in sources]
    return bool(_calls_of(_DRAWS, trees))


def claimed_id(sources: Iterable[str]) -> str:
    """The last id that these code cells give to `set_student_id`, or ""."""
    typed: dict[str, object] = {}
    claimed: object = ""
    for tree in (parse_cell(source) for source in sources):
        for node in tree.body:
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
                typed[dotted_name(node.targets[0])] = node.value.value
            for call in _calls_named({"set_student_id"}, node):
                for given in [*call.args, *(keyword.value for keyword in call.keywords)]:
                    literal = isinstance(given, ast.Constant)
                    claimed = vars(given)["value"] if literal else typed.get(dotted_name(given), "")
    return str(claimed).strip()


def same_student(first: str, second: str) -> bool:
    """Whether the two ids draw the same numbers."""
    return comparable_id(first) == comparable_id(second)


def personal_notebook(notebook: bytes, student: str) -> bytes:
    """A released .ipynb file with the student's id filled in. Unchanged if it asks for none."""
    content, literal = json.loads(notebook), json.dumps(student, ensure_ascii=False)
    filled = 0
    for cell in content["cells"]:
        source, count = _BLANK_ID.subn(lambda _: literal, "".join(cell["source"]))
        if count and cell["cell_type"] == "code":
            cell["source"], filled = source.splitlines(keepends=True), filled + count
    return (
        (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode() if filled else notebook
    )


def reveals_choice(released_source: str) -> bool:
    """Whether code that students get holds the answer to a multiple-choice question."""
    calls = _calls_named({"check_choice"}, parse_cell(released_source))
    return any(keyword.arg == "correct" for call in calls for keyword in call.keywords)


def _calls_named(names: set[str], tree: ast.AST) -> list[ast.Call]:
    return [call for call in calls_in(tree) if dotted_name(call.func).rpartition(".")[2] in names]


def _calls_of(functions: set[str], trees: list[ast.Module]) -> list[ast.Call]:
    """Calls of these functions of checks.py, and not of others with the same names."""
    spellings: set[str] = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom) and node.module == "checks":
            spellings |= {a.asname or a.name for a in node.names if a.name in functions}
            spellings |= functions if node.names[0].name == "*" else set()
        elif isinstance(node, ast.Import):
            modules = [alias.asname or alias.name for alias in node.names if alias.name == "checks"]
            spellings |= {f"{module}.{function}" for module in modules for function in functions}
    return [
        call for tree in trees for call in calls_in(tree) if dotted_name(call.func) in spellings
    ]
