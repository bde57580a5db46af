"""Compare an answer with the table of the solution's results. It runs in the judge.

The student's process is given only visible and varied inputs, so what it returns may be shown.
"""

import ast
import builtins
import contextlib
import copy
import io
import json
import math
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

LONGEST = 160  # characters of inputs, or of a result, that a page shows
CLEARLY = 0.03  # a smaller difference may be within the question's tolerance
_FACTORS = {
    "2": 2, "3": 3, "4": 4, "π": math.pi, "2π": 2 * math.pi, "4π": 4 * math.pi, "√2": 2**0.5,
    "ln 10, as between natural and base-10 logarithms": math.log(10),
    "ln 2, as between natural and base-2 logarithms": math.log(2),
    "180/π, as between degrees and radians": 180 / math.pi,
    **{f"{10**power:,}" if power < 7 else f"10^{power}": 10.0**power for power in range(1, 35)},
}  # fmt: skip
_FORMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "the sign of the result": ("have the wrong sign", np.negative),
    "the reciprocal": ("are the reciprocals of the right ones", lambda want: 1 / want),
    "one minus the result": ("are one minus the right ones", lambda want: 1 - want),
    "a missing square root": ("are the squares of the right ones", np.square),
    "an extra square root": ("are the square roots of the right ones", np.sqrt),
    "reversed order": ("are in reverse order", lambda want: want[::-1]),
    "columns reversed": ("have their columns in reverse order", lambda want: want[:, ::-1]),
    "transposed": ("are transposed: rows and columns are swapped", np.transpose),
}
Row = dict[str, Any]


def study(table_file: str, tests: list[str], limit_steps: Any, strict_types: bool) -> None:
    """Print what was found, as JSON."""
    with open(table_file, "rb") as file:
        rows = pickle.load(file)
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        found = _run_visible_tests(tests, limit_steps)
        endless = 0
        for row in rows:
            endless += endless < 3 and _ask(row, limit_steps)
        wrong = [row for row in rows if "error" in row or not _agrees(row, strict_types)]
        found["disagrees"] = [number for number, row in enumerate(rows) if _among(row, wrong)]
        if wrong:
            found |= _describe(wrong, [row for row in rows if row["name"] == wrong[0]["name"]])
        changed = next((row for row in rows if row.get("changed")), None)
        if changed and "relation" not in found:
            said = f"`{changed['name']}` changes its input `{changed['changed']}` in place."
            found["relation"] = [said, "the input changed in place"]
    print(json.dumps(found))


def _judge() -> Any:
    return vars(builtins)["__gradekit_judge__"]


def _among(row: Row, rows: list[Row]) -> bool:
    return any(row is other for other in rows)


def _run_visible_tests(tests: list[str], limit_steps: Any) -> dict[str, Any]:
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
            _judge().beside(limit_steps)
            exec(code, namespace)
        except BaseException as error:
            last = error.__traceback__
            while last and last.tb_next:
                last = last.tb_next
            if type(error) is AssertionError and last and last.tb_frame.f_code is code:
                return {"sides": [show(side) for side in sides[-2:]]} if len(sides) > 1 else {}
            is_check = isinstance(error, AssertionError) and not _judge().frames_of(error)
            return {} if is_check else {"error": _error(error)}
    return {}


def _keep_sides(test: ast.expr) -> None:
    def kept(side: ast.expr) -> ast.expr:
        return ast.Call(ast.Name("__keep__", ast.Load()), [side], [])

    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        test.left, test.comparators = kept(test.left), [kept(test.comparators[0])]
    elif isinstance(test, ast.Call) and len(test.args) > 1:  # as in np.allclose(a, b)
        test.args[:2] = map(kept, test.args[:2])
    elif isinstance(test, ast.Call):  # as in (a == b).all()
        _keep_sides(test.args[0] if test.args else getattr(test.func, "value", test.func))


def _error(error: BaseException) -> list[Any]:
    if type(error).__name__ in ("LineClosed", "KeyboardInterrupt"):
        raise error
    return [type(error).__name__, str(error)[:300], _judge().frames_of(error)]


def _ask(row: Row, limit_steps: Any) -> bool:
    """Fill in what the answer gives. Returns whether it never finished."""
    try:
        answer = eval(row["name"], vars(sys.modules["__main__"]))
        if "inputs" not in row:
            row["got"] = answer
            return False
        given = copy.deepcopy(row["inputs"])
        _judge().beside(limit_steps)
        row["got"] = answer(*given.values())
        changed = (n for n in given if repr(given[n]) != repr(row["inputs"][n]))
        row["changed"] = row["keeps inputs"] and next(changed, "")
    except BaseException as error:
        row["error"] = _error(error)
    return bool("error" in row and row["error"][0] == "TooManySteps")


def _agrees(row: Row, strict_types: bool) -> bool:
    got, want = row.get("got", row["result"]), row["result"]
    other_type = {type(got), type(want)} == {list, tuple}
    return _close(got, want, CLEARLY) and not (strict_types and other_type)


def _close(got: Any, want: Any, tolerance: float) -> bool:
    yours, ours = _array(got), _array(want)
    if yours is not None and ours is not None:
        counts = ours.size and (ours == ours.round()).all() and (yours == yours.round()).all()
        rtol, scale = 0 if counts else tolerance, np.nanmax(np.abs(ours), initial=0) or 1
        same = yours.shape == ours.shape
        return same and bool(np.allclose(yours, ours, rtol, 1e-7 * scale, equal_nan=True))
    if isinstance(got, (list, tuple)) and isinstance(want, (list, tuple)):
        pairs = zip(got, want, strict=False)
        return len(got) == len(want) and all(_close(a, b, tolerance) for a, b in pairs)
    try:
        if hasattr(want, "to_numpy") or hasattr(got, "to_numpy"):
            return repr(np.asarray(got).tolist()) == repr(np.asarray(want).tolist())
        return bool(np.all(got == want))
    except Exception:  # nothing is known, so nothing is said
        return True


def _array(value: Any) -> Any:
    with contextlib.suppress(Exception):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            return array.astype(float)
    return None


def _describe(wrong: list[Row], rows: list[Row]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    wrong = [row for row in wrong if _among(row, rows)]
    # An empty input is a fair example, but a poor first one.
    for row in sorted(wrong, key=lambda row: np.size(_array(row["result"])) == 0):
        inputs = ", ".join(f"{name} = {show(x)}" for name, x in row.get("inputs", {}).items())
        results = [show(row.get("got")), show(row["result"])]
        if inputs and max(map(len, (inputs, *results))) <= LONGEST and "…" not in inputs:
            found["example"] = [row["name"], inputs, *results, row.get("error")]
            break
    if relation := next(_relations(wrong, rows), None):
        found["relation"] = relation
    return found


def _relations(wrong: list[Row], rows: list[Row]) -> Iterator[tuple[str, str]]:
    """A sentence, and a short label for the class report. Each holds on every row."""
    name, right = f"`{rows[0]['name']}`", [row for row in rows if not _among(row, wrong)]
    if right and all(map(_has_array, wrong)) and not any(map(_has_array, right)):
        yield f"{name} is right for a single number, but not for an array.", "scalars only"
    if any("error" in row or "got" not in row for row in wrong):
        return
    if all(row["got"] is None for row in rows if "got" in row) and "inputs" in rows[0]:
        yield f"{name} gives back `None`, as a function does that has no `return`.", "no return"
    pairs = [(_array(row.get("got")), _array(row["result"]), row) for row in rows if "got" in row]
    if any(got is None or want is None for got, want, _ in pairs):
        return
    if right and all(not np.isfinite(_array(row["got"])).all() for row in wrong):
        said = "is right for ordinary inputs, but gives NaN or infinity for extreme ones."
        if min(map(_largest, wrong)) > 30:
            yield f"{name} {said}", "NaN at extremes"
    yield from _patterns(name, pairs)


def _patterns(name: str, pairs: list[tuple[Any, Any, Row]]) -> Iterator[tuple[str, str]]:
    def holds(form: Callable[[Any, Row], Any]) -> bool:
        try:
            formed = [(got, _array(form(want, row))) for got, want, row in pairs]
            usable = [(got, want) for got, want in formed if np.isfinite(want).all()]
            return 2 * len(usable) > len(pairs) and all(_close(*pair, 1e-4) for pair in usable)
        except Exception:
            return False

    values, distinct = f"The values of {name}", len({x for _, w, _ in pairs for x in w.ravel()})
    if distinct < 2 and all((want == want.round()).all() for _, want, _ in pairs):
        return  # one whole number fits too many patterns by chance
    if holds(lambda want, _: -want):
        yield f"{values} have the wrong sign.", "the sign of the result"
    for label in pairs[0][2].get("otherwise", ()):
        if holds(lambda _, row: row["otherwise"].get(label, math.nan)):  # noqa: B023
            yield f"{values} are what one gets with a slip in this: {label}.", label
    for label, (said, form) in _FORMS.items():
        if holds(lambda want, _: form(want)):  # noqa: B023
            yield f"{values} {said}.", label
    counts = {"N, the number of items": _count, "N − 1": lambda row: _count(row) - 1}
    factors: dict[str, Any] = {k: lambda _, f=f: f for k, f in _FACTORS.items()} | counts
    for label, factor in factors.items():
        for size, power in (("large", 1), ("small", -1)):
            if holds(lambda want, row: want * float(factor(row)) ** power):  # noqa: B023
                yield f"{values} are too {size} by a factor of {label}.", f"a factor of {label}"
    if distinct > 2:
        yield from _constant_differences(values, pairs, holds)


def _constant_differences(values: str, pairs: Any, holds: Any) -> Iterator[tuple[str, str]]:
    got, want = next(((g, w) for g, w, _ in pairs if g.shape == w.shape and w.any()), (None, None))
    if got is None or want is None:
        return
    place = np.nanargmax(np.abs(want))
    offset, ratio = (got - want).flat[place], (got / want).flat[place]
    if holds(lambda want, _: want + offset):
        size = "large" if offset > 0 else "small"
        yield f"{values} are all too {size} by {abs(offset):.4g}.", f"an offset of {offset:.4g}"
    if ratio and holds(lambda want, _: want * ratio):
        yield f"{values} are all {ratio:.4g} times the right ones.", f"a factor of {ratio:.4g}"
    long = [(g, w) for g, w, _ in pairs if g.ndim == w.ndim == 1 and len(g) == len(w) > 2]
    for step in (slice(1, None), slice(None, -1)):
        other = slice(None, -1) if step.start else slice(1, None)
        if len(long) > 1 and all(_close(g[step], w[other], 1e-4) for g, w in long):
            yield f"{values} are shifted along by one place.", "shifted by one"


def _count(row: Row) -> int:
    return max(len(x) for x in row["inputs"].values() if np.ndim(x))


def _has_array(row: Row) -> bool:
    return any(isinstance(x, np.ndarray) and x.ndim for x in row.get("inputs", {}).values())


def _largest(row: Row) -> float:
    arrays = filter(lambda a: a is not None, map(_array, row.get("inputs", {}).values()))
    return float(max((np.abs(array).max(initial=0) for array in arrays), default=0))


def show(value: Any) -> str:
    if isinstance(value, (float, np.floating)):
        return f"{value:.6g}"
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, np.ndarray):
        return show(value.tolist()) if value.size <= 24 else f"an array of shape {value.shape}…"
    if type(value) in (list, tuple):
        items = ", ".join(map(show, value[:24])) + "…" * (len(value) > 24)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    text = repr(value) if not hasattr(value, "to_numpy") else f"a {type(value).__name__}…"
    return text.replace("`", "'")[: LONGEST + 1]
