"""Find the given data that a test expects the answers to leave alone.

An assertion that rests on no answer, such as `assert len(table) == 150`, would always hold of the
judge's own copy. It can only be meant for the student's.
"""

import ast
import re
from collections.abc import Iterator

from gradekit.analysis.names import called_name, names_in, names_of, needed_by
from gradekit.analysis.syntax import parse
from gradekit.grading.plan import NotebookPlan

_ASSERTS = re.compile("assert|check")
_SHARES_MEMORY = re.compile(r"shares?_memory\((\w+), *(\w+)")


def guarded_names(plan: NotebookPlan, position: int) -> set[str]:
    theirs = _theirs(plan, position)
    given = [names_in(s) for at, test in plan.tests.items() if at <= position for s in test.set_up]
    tree = parse(plan.notebook.cells[position].graded) or ast.Module([], [])
    steps = [*(names_of([node]) for node in tree.body), *(n for n in given if n.functions)]
    rest_on = (needed_by(names_of([claim]).needs, steps) for claim in _claims(tree))
    guarded = {name for names in rest_on if not names & theirs for name in names}
    return guarded & {name for names in given for name in names.defines - names.functions}


def looks_for_shared_memory(plan: NotebookPlan, position: int) -> bool:
    """It asks NumPy, or changes a variable of the student's to see whether given data follows."""
    code, theirs = plan.notebook.cells[position].graded, _theirs(plan, position)
    if any(theirs.intersection(names) for names in _SHARES_MEMORY.findall(code)):
        return True
    return bool(names_in(code).stores_in & theirs and guarded_names(plan, position))


def _theirs(plan: NotebookPlan, position: int) -> set[str]:
    return {name for at, test in plan.tests.items() if at <= position for name in test.theirs}


def _claims(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.Assert(test=ast.BoolOp(op=ast.And(), values=parts)):
                yield from parts
            case ast.Assert(test=claim) | ast.If(test=claim, body=[ast.Raise()]):
                yield claim
            case ast.Expr(value=ast.Call() as call) if _ASSERTS.search(called_name(call)):
                yield call
