"""Values as JSON, on their way to the judge.

Mutable values are numbered as they are met, after the judge's own arguments. So a function that
returns its argument, or the same row twice, is seen to have done so.
"""

import collections
import hashlib
import json
import pickle
import types
import zlib
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from gradekit.engine.guest.judging.forms import FORMS, form_of
from gradekit.engine.guest.judging.handles import is_handle

SCALARS = frozenset({type(None), bool, float, str})
_LONGEST_INTEGER = 10**300  # Python refuses to read a very long one from decimal digits
_CONTAINERS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(list, set, dict, collections.deque, collections.Counter),
        *(collections.OrderedDict, collections.defaultdict),
    )
}
_NUMBERED = ("numpy.ndarray", "pandas.Series", "pandas.DataFrame")
_OPAQUE_DEPTH = 4
_DEEPEST = 100  # what lies further inside a value is fetched when the test gets there


class Encoder:
    """`refer` gives the JSON that stands for a value which cannot cross.

    `changed` are the numbers of the lent values that the judge has yet to bring up to date.
    """

    def __init__(
        self, refer: Callable[[Any], Any], lent: Iterable[Any] = (), changed: Collection[int] = ()
    ) -> None:
        self._refer, self.met = refer, list(lent)
        self.known: dict[int, list[Any]] = {id(v): ["again", n] for n, v in enumerate(self.met)}
        self._arrays = {
            n: v for n, v in enumerate(self.met) if type(v) is np.ndarray and n not in changed
        }
        self._depth = 0

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS or (kind is int and abs(value) < _LONGEST_INTEGER):
            return ["numpy.nan"] if value is np.nan else value
        if id(value) in self.known:
            return self.known[id(value)]
        if self._depth >= _DEEPEST and kind in (list, dict):
            return self._refer(value)
        self._depth += 1
        encoded = self._compound(value)
        self._depth -= 1
        return encoded

    def _compound(self, value: Any) -> Any:
        kind = type(value)
        if _CONTAINERS.get(kind.__name__) is kind:
            return self._container(value)
        if kind is np.ndarray and (view := self._view(value)):
            return view
        try:
            form = form_of(value)
            parts = FORMS[form].split(value) if form else None
        except (TypeError, AttributeError):  # it has the name of a form, but not its contents
            parts = None
        if parts is None:
            return self._refer(value)
        encoded = [form, *map(self.encode, parts)]
        if form in _NUMBERED:
            self._number(value)
        return encoded

    def _container(self, value: Any) -> list[Any]:
        self._number(value)
        if type(value) is list and _are_plain_numbers(value):
            return ["list", None, *value]
        setting = getattr(value, "default_factory", None) or getattr(value, "maxlen", None)
        items = (x for pair in value.items() for x in pair) if isinstance(value, dict) else value
        return [type(value).__name__, self.encode(setting), *map(self.encode, items)]

    def _view(self, array: Any) -> list[Any] | None:
        """A slice of an argument is not a copy, and a test may look for the difference."""
        for number, whole in self._arrays.items() if array.base is not None and array.size else ():
            plain = whole.flags.c_contiguous and not whole.dtype.hasobject
            if plain and whole.dtype == array.dtype and np.may_share_memory(whole, array):
                offset = array.ctypes.data - whole.ctypes.data
                return ["view", number, array.shape, offset, array.strides]
        return None

    def _number(self, value: Any) -> None:
        self.known[id(value)] = ["again", len(self.met)]
        self.met.append(value)


def _are_plain_numbers(items: list[Any]) -> bool:
    """With no NaN and no very long integer among them, they are JSON as they stand."""
    return set(map(type, items)) in ({int}, {float}) and sum(map(abs, items)) < _LONGEST_INTEGER


class _Digester(Encoder):
    def _compound(self, value: Any) -> Any:
        if type(value) is bytes:  # an array's, which may be hundreds of megabytes
            return [len(value), zlib.crc32(value)]
        return super()._compound(value)


class Decoder:
    """`refer` makes the stand-in for a value that did not cross."""

    def __init__(self, refer: Callable[..., Any], lent: Iterable[Any] = ()) -> None:
        self._refer, self.met = refer, list(lent)

    def decode(self, data: Any) -> Any:
        if type(data) is not list:
            return data
        tag, *parts = data
        if tag == "again":
            return self.met[parts[0]]
        if tag in _CONTAINERS:
            return self._container(_CONTAINERS[tag], *parts)
        if tag == "view":
            return self._view(*parts)
        if tag not in FORMS:
            return self._refer(tag, *parts)
        value = FORMS[tag].join(*map(self.decode, parts))
        if tag in _NUMBERED:
            self.met.append(value)
        return value

    def _container(self, kind: Any, setting: Any, *items: Any) -> Any:
        value: Any = kind(maxlen=setting) if kind is collections.deque else kind()
        self.met.append(value)
        if kind is collections.defaultdict:
            value.default_factory = self.decode(setting)
        decoded = [self.decode(item) if type(item) is list else item for item in items]
        if isinstance(value, dict):
            for key, item in zip(decoded[::2], decoded[1::2], strict=True):
                value[key] = item
        else:
            value.update(decoded) if kind is set else value.extend(decoded)
        return value

    def _view(self, number: int, shape: list[int], offset: int, strides: list[int]) -> Any:
        whole = self.met[number]
        if type(whole) is not np.ndarray or whole.dtype.hasobject or not whole.size:
            raise TypeError("not an array of numbers")
        whole = np.ascontiguousarray(whole)  # as the student's copy of a column is
        return np.ndarray(shape, whole.dtype, whole, offset, strides)  # NumPy checks the bounds


def is_data(value: Any) -> bool:
    """Whether it crosses by value, at least on the outside."""
    kind = type(value)
    crosses = kind in SCALARS or _CONTAINERS.get(kind.__name__) is kind or form_of(value)
    return bool(crosses) and kind is not type


def fingerprint(value: Any, depth: int = 0) -> str:
    """Equal, in two processes, for values that were made in the same way."""

    def described(opaque: Any) -> Any:
        inside = _inside(opaque) if depth < _OPAQUE_DEPTH and not is_handle(opaque) else None
        return [type(opaque).__name__, fingerprint(inside, depth + 1) if inside else ""]

    try:
        text = json.dumps(_Digester(described).encode(value))
    except Exception:  # such as a structure that is too deep
        text = type(value).__name__
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _inside(value: Any) -> Any:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        code = value.__code__
        body = code.co_code, code.co_names, [c for c in code.co_consts if type(c) in (int, float)]
        return value.__module__, value.__qualname__, body, value.__defaults__, vars(value)
    if isinstance(value, type):
        own = value.__module__ == "__main__"
        return value.__qualname__, [vars(value)[name] for name in sorted(vars(value)) if own]
    if type(value).__module__ != "__main__":
        try:
            return pickle.dumps(value)
        except Exception:  # an open file, a unit registry and the like
            return None
    return getattr(value, "__dict__", None)
