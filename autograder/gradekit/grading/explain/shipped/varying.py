"""Make fresh inputs that a question allows, as far as its tests show what it allows.

They are varied from the inputs that the student can see, or built from round numbers. A hidden
input lends only its types, and rules inputs out: those that are unlike every input of the tests.
"""

import contextlib
import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from gradekit.grading.explain.shipped.values import Inputs, is_table, key_of, numbers_in

_BUILT, _SHORT, _LARGEST, _FEW_ROWS = 3, 4, 2_000, 8
_ROUND = (0.2, 2, 0.5, 1, 3, 0, -1, 0.25, -2, 0.8, 4, 5, 7, 10, -10, 0.01, 20, 25, 30, 40, -40)
_FAR = (100, 300, 750, -750, 1000)
_WORDS = ("a", "b", "c", "d", "4", "5", "6", "7")


class Variations:
    """`tested` holds the inputs of every call that the tests make to one function."""

    def __init__(self, tested: list[Inputs], visible: list[Inputs]) -> None:
        self._tested, self._visible, self._chance = tested, visible, random.Random(0)
        self._seen = {n: [call[n] for call in tested if n in call] for c in tested for n in c}
        self._extents = {name: _extent(values) for name, values in self._seen.items()}
        self._rules = [rule for rule in self._possible_rules() if all(map(rule, tested))]

    def inputs(self, tries: int) -> list[Inputs]:
        if any(is_table(value) for values in self._seen.values() for value in values):
            return [shorter for call in self._visible for shorter in _with_fewer_rows(call)]
        starts = [*(c for c in self._visible if len(key_of(c)) < _LARGEST), *self._built()]
        found = {key_of(inputs): inputs for inputs in starts}
        for _ in range(tries if starts else 0):
            varied = self._varied(self._chance.choice([*starts, *list(found.values())[-8:]]))
            if (key := key_of(varied)) not in found and self._is_allowed(varied):
                found[key] = varied
        return list(found.values())

    def _is_allowed(self, inputs: Inputs) -> bool:
        return all(rule(inputs) for rule in self._rules)

    def _possible_rules(self) -> list[Callable[[Inputs], bool]]:
        def rule(holds: Callable[..., Any], *names: str) -> Callable[[Inputs], bool]:
            def obeys(inputs: Inputs) -> bool:
                with contextlib.suppress(TypeError, ValueError, LookupError, AttributeError):
                    return bool(holds(*(inputs[name] for name in names)))
                return True  # it is not about values of this type

            return obeys

        pairs = [(one, other) for one in self._seen for other in self._seen if one != other]
        alone = [rule(holds, name) for name in self._seen for holds in _PROPERTIES]
        return alone + [rule(holds, *pair) for pair in pairs for holds in _RELATIONS]

    def _built(self) -> list[Inputs]:
        """A few of each combination of types that no visible call has."""
        shown = set(map(_types, self._visible))
        models = {_types(call): call for call in sorted(self._tested, key=lambda c: len(key_of(c)))}
        built = []
        for model in (model for types, model in models.items() if types not in shown):
            with contextlib.suppress(TypeError):
                tries = [{n: self._like(n, v) for n, v in model.items()} for _ in range(40)]
                built += list(filter(self._is_allowed, tries))[:_BUILT]
        return built

    def _like(self, name: str, value: Any) -> Any:
        """A value of the same type. It keeps none of the numbers or the words."""
        if isinstance(value, (bool, np.bool_)):
            return self._chance.random() < 0.5
        if isinstance(value, (int, float, np.integer, np.floating)):
            return self._number(name, value, [])
        if isinstance(value, str):
            return self._word(name, value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size:
            shape = [min(length, _SHORT) for length in value.shape]
            items = [self._like(name, value.flat[0]) for _ in range(int(np.prod(shape)))]
            return np.array(self._perhaps_sorted(items), value.dtype).reshape(shape)
        if type(value) not in (list, tuple):
            raise TypeError(value)
        items = [self._like(name, item) for item in value[:_SHORT]]
        return type(value)(self._perhaps_sorted(items))

    def _perhaps_sorted(self, items: list[Any]) -> list[Any]:
        is_flat = all(isinstance(item, (int, float)) for item in items)
        return sorted(items) if is_flat and self._chance.random() < 0.5 else items

    def _word(self, name: str, value: str) -> str:
        """A number in quotes stays one."""
        shown = [word for call in self._visible for word in _words_in(call.get(name))]
        if not shown and len(set(_words_in(self._seen[name]))) < 2:
            raise TypeError(name)  # it may be the name of an option
        alike = [word for word in shown or _WORDS if word.isdigit() == value.isdigit()]
        return self._chance.choice(alike or shown)

    def _number(self, name: str, value: Any, nearby: list[float]) -> Any:
        kind = int if isinstance(value, (int, np.integer)) else float
        low, high, whole = self._extents[name]
        pool = [n for n in (*_ROUND, *_FAR, *nearby) if low <= n <= high]
        pool = [n for n in pool if n == round(n) or not (whole or kind is int)]
        return kind(self._chance.choice(pool or [2 if high > 0 else -2]))

    def _varied(self, inputs: Inputs) -> Inputs:
        if not inputs:
            return inputs
        name = self._chance.choice(list(inputs))
        value = inputs[name]
        if isinstance(value, str) and any(name in call for call in self._visible):
            return inputs | {name: self._word(name, value)}
        if isinstance(value, (int, float, np.integer, np.floating)) and type(value) is not bool:
            nearby = numbers_in([v for v in inputs.values() if isinstance(v, (list, tuple))])
            return inputs | {name: self._number(name, value, nearby)}
        if not _length(value):
            return inputs
        if self._chance.random() < 0.7:
            return self._with_some_items(inputs, name)
        return inputs | {name: self._with_another_number(name, value)}

    def _with_some_items(self, inputs: Inputs, name: str) -> Inputs:
        """Sequences that are always as long as each other keep the same places."""
        length = len(inputs[name])
        count = self._chance.randint(0, min(length, 5))
        places = self._chance.choices(range(length), k=count)
        if (way := self._chance.random()) < 0.8:
            places = sorted(places if way < 0.2 else self._chance.sample(range(length), count))
        return inputs | {
            other: _picked(value, places)
            for other, value in inputs.items()
            if _length(value) == length
            and all(_length(call.get(other)) == _length(call.get(name)) for call in self._tested)
        }

    def _with_another_number(self, name: str, value: Any) -> Any:
        items, place = list(value), self._chance.randrange(len(value))
        if not isinstance(items[place], (int, float, np.integer, np.floating)):
            return value
        items[place] = self._number(name, items[place], [])
        return np.array(items, value.dtype) if isinstance(value, np.ndarray) else type(value)(items)


def _with_fewer_rows(inputs: Inputs) -> list[Inputs]:
    """A table's columns have meanings that we cannot know, so a long one is only cut short."""
    longest = max((len(value) for value in inputs.values() if is_table(value)), default=0)
    return [
        {name: _rows_of(value, part, longest) for name, value in inputs.items()}
        for part in (slice(3), slice(-4, None), slice(6))
        if longest > _FEW_ROWS
    ]


def _rows_of(value: Any, part: slice, longest: int) -> Any:
    if is_table(value):
        return value.iloc[part].copy() if len(value) > _FEW_ROWS else value
    return value[part] if _length(value) == longest else value


def _extent(values: list[Any]) -> tuple[float, float, bool]:
    """The least and the greatest number, and whether all are whole."""
    numbers = list(filter(math.isfinite, numbers_in(values))) or [1.0]
    return min(numbers), max(numbers), all(map(float.is_integer, numbers))


def _types(inputs: Inputs) -> str:
    return repr([(name, type(v), getattr(v, "ndim", 0)) for name, v in inputs.items()])


def _words_in(value: Any) -> list[str]:
    if isinstance(value, (list, tuple)):
        return [word for item in value for word in _words_in(item)]
    return [value] if isinstance(value, str) else []


def _length(value: Any) -> int | None:
    is_sequence = type(value) in (list, tuple) or (isinstance(value, np.ndarray) and value.ndim)
    return len(value) if is_sequence else None


def _picked(value: Any, places: list[int]) -> Any:
    if isinstance(value, np.ndarray):
        return value[places]
    return type(value)(value[place] for place in places)


def _whole_numbers(value: Any) -> list[int]:
    items = value if _length(value) else [value]
    return [int(item) for item in items if isinstance(item, (int, np.integer))]


def _all_differ(items: Any) -> bool:
    return len(set(map(str, items))) == len(items)


# A fresh input must have each of these that all of the tests' inputs have.
_PROPERTIES: tuple[Callable[[Any], Any], ...] = (
    lambda value: len(value) > 0,
    lambda value: len(value) > 1,
    lambda value: len(set(map(str, value))) > 1,
    _all_differ,
    lambda value: _all_differ([item[0] for item in value]),
    lambda value: _all_differ([item[-1] for item in value]),
    lambda value: (numbers := numbers_in(value)) == sorted(numbers),
    lambda value: 0 not in numbers_in(value),
    lambda value: abs(sum(value) - 1) < 1e-9,
    lambda value: np.ptp(np.diff(value)) < 1e-9,  # evenly spaced
    lambda value: value.dtype.kind != "i" or set(value) == set(range(max(value) + 1)),  # labels
    lambda value: value.shape[0] >= value.shape[1],
    lambda value: value.shape[0] == value.shape[1],
)
_RELATIONS: tuple[Callable[[Any, Any], Any], ...] = (
    lambda counts, items: all(count <= len(items) for count in _whole_numbers(counts)),
    lambda counts, items: all(count < len(items) for count in _whole_numbers(counts)),
    lambda items, edges: min(edges) <= min(items) and max(items) < max(edges),
    lambda one, other: one < other if np.ndim(one) == np.ndim(other) == 0 else True,
)
