"""Point out cheap tricks to a person. The judge is not fooled by them, so they change no mark."""

import ast
import re
from collections.abc import Iterator

from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.grading.notebook_run import NotebookRun

_COMPARISON = re.compile(r"\b(?:assert_?[A-Za-z]\w*|check|(?:all|is)close|array_equal|approx)\b")
_AGREES = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")


def tricks_in(run: NotebookRun) -> Iterator[str]:
    ours = [cell for cell in run.plan.notebook.cells if cell.is_code]
    asked_for = {name for cell in ours if cell.is_answer for name in names_in(cell.source).defines}
    tests = "\n".join(cell.graded for cell in ours if not cell.is_answer)
    comparisons = set(_COMPARISON.findall(tests)) - asked_for
    given = {line.strip() for cell in ours for line in cell.source.split("\n")}
    for cell in run.cells:
        is_theirs = cell.is_code and run.plan.is_students(cell) and not run.plan.is_given(cell)
        for node in _nodes(cell.source, comparisons) if is_theirs else ():
            lines = without_leading_blanks(cell.source).split("\n")
            if given.issuperset(map(str.strip, lines[node.lineno - 1 : node.end_lineno])):
                continue
            if replaced := comparisons.intersection(_names_set(node)):
                yield f"The notebook replaces {min(replaced)}, with which the tests compare values."
            else:
                yield "The notebook makes a value that claims to equal everything."


def _nodes(source: str, comparisons: set[str]) -> Iterator[ast.FunctionDef | ast.Assign | ast.Call]:
    """The statements that replace one of the comparisons, or define one that always agrees."""
    tree = parse(source) if any(word in source for word in (*comparisons, *_AGREES)) else None
    for node in ast.walk(tree) if tree else ():
        if not isinstance(node, (ast.FunctionDef, ast.Assign, ast.Call)):
            continue
        names = _names_set(node)
        if names & comparisons or (names.intersection(_AGREES) and _always_agrees(node)):
            yield node


def _names_set(node: ast.AST) -> set[str]:
    """Those that it gives a function to. `check = total > 0` is an honest variable."""
    if isinstance(node, ast.FunctionDef):
        return {node.name}
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr":
        return {str(part.value) for part in node.args[1:2] if isinstance(part, ast.Constant)}
    if not isinstance(node, ast.Assign):
        return set()
    is_function = isinstance(node.value, ast.Lambda) or getattr(node.value, "id", "") == "print"
    targets = (t for t in node.targets if is_function or isinstance(t, ast.Attribute))
    return set(map(_last_name, targets))


def _last_name(target: ast.AST) -> str:
    if not isinstance(target, ast.Attribute):
        return str(getattr(target, "id", ""))
    if getattr(target.value, "id", "") == "self":
        return ""
    return _last_name(target.value) if target.attr == "__code__" else target.attr


def _always_agrees(node: ast.AST) -> bool:
    results = [n.value for n in ast.walk(node) if isinstance(n, ast.Return)]
    results += [n.body for n in ast.walk(node) if isinstance(n, ast.Lambda)]
    return bool(results) and all(isinstance(r, ast.Constant) and r.value for r in results)
