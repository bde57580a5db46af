"""Make a table of small inputs and the solution's results. It runs beside the solution alone.

Inputs are varied from those that the student can see. Hidden ones serve only to rule inputs out:
those that equal one, and those that are unlike every input of the tests.
"""

import contextlib
import copy
import functools
import inspect
import pickle
import random
import signal
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

FILE = "gradekit_table.pickle"
LONGEST = 160  # characters of inputs that a page shows
_TRIES, _KEPT, _MOST_CALLS, _MOST_BYTES = 600, 80, 60, 200_000
_ROUND = (0.2, 2, 0.5, 1, 3, 0, -1, 0.25, -2, 0.8, 4, 5, 10, -10, 0.01, 40, -40, 750, -750)
_SEQUENCES = (list, tuple, str, np.ndarray)
_calls: dict[str, list[tuple[dict[str, Any], bool]]] = {}  # with whether each is visible
_originals: dict[str, Any] = {}
_state = types.SimpleNamespace(visible=True, depth=0)


def watch(names: list[str]) -> None:
    namespace = vars(sys.modules["__main__"])
    for name in names:
        if isinstance(namespace.get(name), types.FunctionType):
            _originals[name], _calls[name] = namespace[name], []
            namespace[name] = _recording(name, namespace[name])


def hide() -> None:
    _state.visible = False


def write(variables: list[str]) -> None:
    namespace = vars(sys.modules["__main__"])
    namespace.update(_originals)
    rows = [row for name in _calls for row in _rows(name)]
    rows += [{"name": n, "result": namespace[n]} for n in variables if _is_plain(namespace.get(n))]
    with open(FILE, "wb") as file:
        pickle.dump(rows, file)


def _recording(name: str, function: Any) -> Any:
    @functools.wraps(function)
    def recorded(*arguments: Any, **options: Any) -> Any:
        if not _state.depth:
            with contextlib.suppress(Exception):
                given = dict(inspect.signature(function).bind(*arguments, **options).arguments)
                room = sum(seen == _state.visible for _, seen in _calls[name]) < _MOST_CALLS
                if room and all(map(_is_plain, given.values())):
                    _calls[name].append((copy.deepcopy(given), _state.visible))
        _state.depth += 1
        try:
            return function(*arguments, **options)
        finally:
            _state.depth -= 1

    return recorded


def _is_plain(value: Any) -> bool:
    if isinstance(value, (list, tuple, set, dict)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return len(items) < 10_000 and all(item is None or _is_plain(item) for item in items)
    is_table = type(value).__name__ in ("Series", "DataFrame")
    is_data = is_table or isinstance(value, (int, float, complex, str, np.ndarray, np.generic))
    return is_data and len(pickle.dumps(value)) < _MOST_BYTES


def _rows(name: str) -> list[dict[str, Any]]:
    """The smallest first, so that the first on which an answer differs needs no shrinking."""
    calls, chance = _calls[name], random.Random(0)
    visible = {repr(inputs): inputs for inputs, is_visible in calls if is_visible}
    hidden = {_plainly(inputs) for inputs, _ in calls if repr(inputs) not in visible}
    found, pool = dict(visible), list(visible.values())
    for _ in range(_TRIES if pool else 0):
        parent = chance.choice([*visible.values(), *pool[-8:]])
        varied = _varied(parent, chance, [inputs for inputs, _ in calls])
        if varied and repr(varied) not in found and _plainly(varied) not in hidden:
            found[repr(varied)] = varied
            pool.append(varied)
    fresh = sorted(found.keys() - visible.keys(), key=lambda text: (len(text), text))
    fresh = [text for text in fresh if len(text) < 2 * LONGEST]
    chosen = [*fresh[: _KEPT // 2], *fresh[_KEPT // 2 :][:: 1 + len(fresh) * 2 // _KEPT], *visible]
    rows = (_row(name, found[text]) for text in sorted(chosen, key=len))
    return [row for row in rows if row]


def _plainly(inputs: dict[str, Any]) -> str:
    """The same for 2 and 2.0, and for a list and an array."""
    return repr([_numbers(value) or repr(value) for value in inputs.values()])


def _row(name: str, inputs: dict[str, Any]) -> dict[str, Any] | None:
    function, given = _originals[name], copy.deepcopy(inputs)
    results = _result(function, given), _result(function, copy.deepcopy(inputs))
    if not results[0] or repr(results[0]) != repr(results[1]):
        return None
    row = {"name": name, "inputs": inputs, "result": results[0][0], "otherwise": {}}
    row["keeps inputs"] = repr(given) == repr(inputs)
    for parameter, value in inputs.items():
        for label, change in _misreadings(parameter) if _numbers(value) else ():
            with contextlib.suppress(Exception):
                if other := _result(function, {**copy.deepcopy(inputs), parameter: change(value)}):
                    row["otherwise"][label] = other[0]
    return row


def _misreadings(parameter: str) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    yield f"the sign of {parameter}", lambda value: -value
    yield f"{parameter} taken as degrees", np.radians
    yield f"{parameter} taken as radians", np.degrees


def _result(function: Any, inputs: dict[str, Any]) -> list[Any]:
    """Empty unless the solution takes these inputs in its stride."""
    timer = getattr(signal, "setitimer", lambda *_: None)
    if hasattr(signal, "SIGVTALRM"):
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        timer(1, 0.5)  # of CPU time
        with warnings.catch_warnings(action="ignore"):
            result = (
                function(*inputs.values()) if _in_order(function, inputs) else function(**inputs)
            )
    except (Exception, KeyboardInterrupt):
        return []
    finally:
        timer(1, 0)
    return [result] if _is_plain(result) and np.isfinite(_numbers(result)).all() else []


def _in_order(function: Any, inputs: dict[str, Any]) -> bool:
    return list(inputs) == list(inspect.signature(function).parameters)[: len(inputs)]


def _varied(inputs: dict[str, Any], chance: random.Random, every: list[dict[str, Any]]) -> Any:
    if not inputs:
        return None
    name = chance.choice(list(inputs))
    value, seen = inputs[name], [other[name] for other in every if name in other]
    varied = dict(inputs)
    if isinstance(value, (int, float, np.number)) and not isinstance(value, bool):
        nearby = _numbers([v for v in inputs.values() if isinstance(v, (list, tuple))])
        varied[name] = _number_like(value, seen, chance, nearby)
    elif _length(value) and chance.random() < 0.7:
        places = _places(len(value), chance)
        for other in inputs:  # sequences that are always as long as each other go together
            if all(_length(call.get(other)) == _length(call.get(name)) for call in every):
                varied[other] = _picked(inputs[other], places)
    elif _length(value) and (numbers := _numbers(value)) and np.shape(value) == (len(numbers),):
        varied[name] = items = list(value) if isinstance(value, tuple) else copy.copy(value)
        place = chance.randrange(len(items))
        items[place] = _number_like(items[place], seen, chance, [])
        varied[name] = tuple(items) if isinstance(value, tuple) else items
    fits = all(_is_like(varied[n], [call[n] for call in every if n in call]) for n in varied)
    return varied if fits else None


def _number_like(value: Any, seen: list[Any], chance: random.Random, nearby: list[float]) -> Any:
    numbers = _numbers(seen) or [float(np.real(value))]
    whole = isinstance(value, (int, np.integer)) or all(n == round(n) for n in numbers if n == n)
    low, high = min(numbers), max(numbers)
    pool = [n for n in (*_ROUND, *nearby) if low <= n <= high and (n == round(n) or not whole)]
    return (int if isinstance(value, (int, np.integer)) else float)(chance.choice(pool or [value]))


def _places(length: int, chance: random.Random) -> list[int]:
    count = chance.randint(0, min(length, 5))
    if chance.random() < 0.6:
        return sorted(chance.sample(range(length), count))
    places = chance.choices(range(length), k=count)
    return sorted(places) if chance.random() < 0.5 else places


def _picked(value: Any, places: list[int]) -> Any:
    if isinstance(value, np.ndarray):
        return value[places]
    items = [value[place] for place in places]
    return "".join(items) if isinstance(value, str) else type(value)(items)


def _is_like(value: Any, seen: list[Any]) -> bool:
    """Whether it has each property that all of the tests' inputs have."""
    if _length(value) is None:
        return True
    seen = [other for other in seen if _length(other) is not None]
    return all(holds(value) or not all(map(holds, seen)) for holds in _PROPERTIES)


def _length(value: Any) -> int | None:
    return (
        len(value) if isinstance(value, _SEQUENCES) and getattr(value, "shape", 1) != () else None
    )


def _numbers(value: Any) -> list[float]:
    if isinstance(value, (list, tuple)):
        return [number for item in value for number in _numbers(item)]
    is_real = isinstance(value, (int, float, np.ndarray, np.generic))
    if is_real and np.asarray(value).dtype.kind in "biuf":
        return list(np.asarray(value, float).ravel().tolist())
    return []


_PROPERTIES: tuple[Callable[[Any], bool], ...] = (
    lambda value: len(value) > 0,
    lambda value: len(value) > 1,
    lambda value: len(set(map(repr, value))) == len(value),
    lambda value: len(set(map(repr, value))) > 1,
    lambda value: (numbers := _numbers(value)) == sorted(numbers),
    lambda value: abs(sum(_numbers(value)) - 1) < 1e-9,
    lambda value: (
        np.ndim(value) < 2 or len(value) >= len(value[0]) if hasattr(value, "ndim") else True
    ),
    lambda value: getattr(value, "ndim", 1) < 2 or len(value) == value.shape[1],
)
