"""Compare an answer with the table of the solution's results. It runs in the judge.

The student's process is given only visible and fresh inputs, so what it returns may be shown.
"""

import ast
import contextlib
import copy
import io
import json
import sys
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.patterns import relations
from gradekit.grading.explain.shipped.searching import judge, raise_if_ours
from gradekit.grading.explain.shipped.trying import TooManySteps, limit_steps, replies
from gradekit.grading.explain.shipped.values import (
    CUT,
    LONGEST,
    Row,
    as_array,
    call,
    read_task,
    show,
)


def study() -> None:
    """Print what was found, as JSON."""
    table, tests, strict_types, may_be_endless = read_task()
    rows = [Row(**fields) for fields in table]
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        found = _run_visible_tests(tests)
        said = judge().beside(replies, [(row.name, row.inputs, row.by_keyword) for row in rows])
        for row, reply in zip(rows, said, strict=True):
            row.got, row.error, row.changed = reply
        found["disagrees"] = [n for n, row in enumerate(rows) if not row.agrees(strict_types)]
        unknown = ("not asked", "not asked" if may_be_endless else TooManySteps.__name__)
        known = [row for row in rows if row.error not in unknown]
        found |= _describe(known, strict_types)
    print(json.dumps(found))


def _run_visible_tests(tests: list[str]) -> dict[str, Any]:
    """The first error, or the two sides of the first `assert` that fails."""
    namespace, sides = vars(sys.modules["__main__"]), list[Any]()

    def keep(value: Any) -> Any:
        sides.append(value)
        return value

    namespace["__keep__"] = keep
    for statement in (s for test in tests for s in ast.parse(test).body):
        for node in ast.walk(statement):
            if isinstance(node, ast.Assert):
                _keep_sides(node.test)
        code = compile(ast.fix_missing_locations(ast.Module([statement], [])), "<test>", "exec")
        try:
            sides.clear()
            judge().beside(limit_steps)
            exec(code, namespace)
        except BaseException as error:
            if judge().frames_of(error) or not isinstance(error, AssertionError):
                return {"error": _described(error)}
            if isinstance(statement, ast.Assert) and len(sides) == 2:
                return {"sides": [show(side) for side in sides]}
            return {}
    return {}


def _keep_sides(test: ast.expr) -> None:
    def kept(side: ast.expr) -> ast.expr:
        return ast.Call(ast.Name("__keep__", ast.Load()), [side], [])

    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        match test.left:
            case ast.Call(args=[ast.BinOp(op=ast.Sub()) as gap]) if isinstance(test.ops[0], ast.Lt):
                gap.left, gap.right = kept(gap.left), kept(gap.right)  # abs(a - b) < 1e-9
            case _:
                test.left, test.comparators = kept(test.left), [kept(test.comparators[0])]
    elif isinstance(test, ast.Call) and any(
        w in ast.unparse(test.func) for w in ("close", "equal")
    ):
        test.args[:2] = map(kept, test.args[:2])
    elif isinstance(test, ast.Call) and ast.unparse(test.func).endswith("all"):
        _keep_sides(test.args[0] if test.args else getattr(test.func, "value", test.func))


def _described(error: BaseException) -> list[Any]:
    raise_if_ours(error)
    return [type(error).__name__, str(error)[:300], judge().frames_of(error)]


def _describe(rows: list[Row], strict_types: bool) -> dict[str, Any]:
    """An example and a pattern, for the first function or variable that differs."""
    found: dict[str, Any] = {}
    if wrong := [row for row in rows if not row.agrees(strict_types)]:
        right = [row for row in rows if row.name == wrong[0].name and row.agrees(strict_types)]
        wrong = [row for row in wrong if row.name == wrong[0].name]
        found["relation"] = next(relations(wrong, right), None)
        # An empty input is a fair example, but a poor first one.
        wrong.sort(
            key=lambda row: any(np.size(as_array(x)) == 0 for x in (row.inputs or {}).values())
        )
        found["example"] = next(filter(None, map(_example, wrong)), None)
    elif changed := next((row for row in rows if row.changed and row.keeps_inputs), None):
        said = f"`{changed.name}` changes its input `{changed.changed}` in place."
        found["relation"] = [said, "the input changed in place"]
    return found


def _example(row: Row) -> list[Any] | None:
    inputs = ", ".join(f"{name} = {show(value)}" for name, value in (row.inputs or {}).items())
    texts = [inputs, show(row.got), show(row.result)]
    if not row.inputs or texts[1] == texts[2] or any(len(t) > LONGEST or CUT in t for t in texts):
        return None
    if not row.error:
        return [row.name, *texts, None]
    try:  # once more, to learn where it stops
        judge().beside(limit_steps)
        function = eval(row.name, vars(sys.modules["__main__"]))
        call(function, copy.deepcopy(row.inputs), row.by_keyword)
    except BaseException as error:
        return [row.name, *texts, _described(error)]
    return None
