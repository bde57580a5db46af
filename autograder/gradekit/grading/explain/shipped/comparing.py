"""Compare an answer with the table of the solution's results. It runs in the judge.

The student's process is given only visible and fresh inputs, so what it returns may be shown.
"""

import ast
import contextlib
import io
import json
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.counting import TooManySteps, limit_steps, notebook
from gradekit.grading.explain.shipped.drawings import what_is_lacking
from gradekit.grading.explain.shipped.patterns import relations
from gradekit.grading.explain.shipped.searching import judge, raise_if_ours
from gradekit.grading.explain.shipped.trying import NOT_ASKED, call_again, parameters_of, replies
from gradekit.grading.explain.shipped.values import (
    CUT,
    LONGEST,
    Row,
    Standard,
    as_array,
    close,
    differences,
    is_table,
    numbers_in,
    read_task,
    show,
)


def study() -> None:
    """Print what was found, as JSON."""
    table, tests, strict_types, may_be_endless = read_task()
    rows, standard = [Row(**fields) for fields in table], Standard(strict_types)
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        found = _run_visible_tests(tests)
        said = judge().beside(replies, [(row.name, row.inputs, row.by_keyword) for row in rows])
        for row, reply in zip(rows, said, strict=True):
            row.got, row.error, row.changed = reply
        found["disagrees"] = [n for n, row in enumerate(rows) if row.faults(standard)]
        unknown = (NOT_ASKED, NOT_ASKED if may_be_endless else TooManySteps.__name__)
        found |= _describe([row for row in rows if row.error not in unknown], standard)
    print(json.dumps(found))


def _run_visible_tests(tests: list[str]) -> dict[str, Any]:
    """The first error, or the two sides of the first `assert` that fails."""
    namespace, sides = notebook(), list[Any]()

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


def _describe(rows: list[Row], standard: Standard) -> dict[str, Any]:
    """An example and a pattern, for the first function or variable that differs."""
    found: dict[str, Any] = {}
    if wrong := [row for row in rows if row.faults(standard)]:
        right = [row for row in rows if row.name == wrong[0].name and not row.faults(standard)]
        wrong = [row for row in wrong if row.name == wrong[0].name]
        found["relation"] = next(relations(wrong, right), None)
        usual = np.median([np.abs(numbers_in(row.result)).max(initial=0) for row in wrong + right])
        telling = [row for row in wrong if row.inputs and not _is_all_but_zero(row, usual)]
        _use_their_names(telling, judge().beside(parameters_of, wrong[0].name))
        examples = ((row, _example(row)) for row in sorted(telling, key=_awkwardness))
        row, example = next((pair for pair in examples if pair[1]), (None, ""))
        if row:
            found["example"], found["its error"] = example, _where_it_stops(row)
    elif changed := next((row for row in rows if row.changed and row.keeps_inputs), None):
        said = f"`{changed.name}` changes its input `{changed.changed[0]}` in place."
        found["relation"] = [said, "the input changed in place"]
        found["its error"] = _error_of(changed, "changes")
    return found


def _use_their_names(rows: list[Row], parameters: list[str]) -> None:
    """For parameters that the student has renamed. If they are only in another order, ours stay."""
    for row in rows:
        inputs = row.inputs or {}
        both = zip(inputs, parameters, strict=False)
        theirs = {our: new for our, new in both if new not in inputs and our not in row.by_keyword}
        row.inputs = {theirs.get(name, name): value for name, value in inputs.items()}


def _is_all_but_zero(row: Row, usual_size: float) -> bool:
    """Both results are, so that the tests would take them for the same."""
    are_numbers = isinstance(row.got, float) and isinstance(row.result, float)
    return are_numbers and abs(row.got) + abs(row.result) < 1e-8 * usual_size


def _awkwardness(row: Row) -> tuple[bool, bool]:
    """An empty input is a fair example, but a poor first one."""
    is_empty = any(np.size(as_array(value)) == 0 for value in (row.inputs or {}).values())
    return not _fits(_inputs(row)), is_empty


def _inputs(row: Row) -> str:
    shown = ((name, show(value)) for name, value in (row.inputs or {}).items())
    return ", ".join(f"{name} = {text}" for name, text in shown if text)


def _fits(*texts: str) -> bool:
    return all(text and len(text) <= LONGEST and CUT not in text for text in texts)


def _example(row: Row) -> str:
    given = f"For `{_inputs(row)}`"
    if not _fits(_inputs(row)):
        given = "On an input that the notebook gives it" * row.is_tested
    if row.error:
        did = "does not finish" if row.error == TooManySteps.__name__ else "stops with an error"
        did += f"; {_should(row)} `{show(row.result)}`" * (
            _fits(show(row.result)) and not row.draws
        )
    elif row.draws:
        did = what_is_lacking(list(row.got.values()), list(row.result.values()))
    else:
        got, want = _contrast(row.got, row.result)
        did = f"gives {got}; {_should(row)} {want}" * (got != want and bool(got))
    return f"{given}, your `{row.name}` {did}." if given and did else ""


def _should(row: Row) -> str:
    return "one good answer gives" if row.is_open else "it should give"


def _contrast(got: Any, want: Any, place: str = "") -> tuple[str, str]:
    """The two values, or else a part in which they differ."""
    where = f" at `{place}`" if place else ""
    if _fits(show(got), show(want)):
        return f"`{show(got)}`{where}", f"`{show(want)}`"
    if type(got) in (list, tuple) and type(want) in (list, tuple) and len(got) == len(want):
        parts = (n for n in range(len(want)) if not close(got[n], want[n], 1e-3))
        return next((_contrast(got[n], want[n], f"{place}[{n}]") for n in parts), ("", ""))
    if hasattr(want, "shape") and hasattr(got, "shape") and got.shape != want.shape:
        return f"a result of shape `{got.shape}`{where}", f"one of shape `{want.shape}`"
    yours, ours = as_array(got), as_array(want)
    if yours is None or ours is None or yours.shape != ours.shape or not yours.ndim:
        return "", ""
    gaps = np.nan_to_num(np.abs(yours - ours), nan=np.inf) * differences(yours, ours, 1e-3)
    index = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return _contrast(yours[index], ours[index], f"{place}{'.iloc' * is_table(got)}{list(index)}")


def _where_it_stops(row: Row) -> list[Any] | None:
    """Its error. If it gives NaN or infinity, then where a number first goes out of range."""
    is_finite = np.isfinite(numbers_in(row.got)).all()
    if not row.error and (is_finite or not np.isfinite(numbers_in(row.result)).all()):
        return None
    return _error_of(row, "" if row.error else "overflow")


def _error_of(row: Row, forbidden: str) -> list[Any] | None:
    try:
        judge().beside(call_again, row.name, row.inputs, row.by_keyword, forbidden)
    except BaseException as error:
        return _described(error)
    return None
