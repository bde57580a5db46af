"""Notice the two cheap tricks against plain `assert` tests. Runs in the notebook's process.

One is a value that claims to equal everything; the other is replacing a comparison function. Code
that sets out to defeat these guards can: only sealed checks are proof against that.
"""

import builtins
import contextlib
import copy
import functools
import itertools
import pkgutil
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.testing

from gradekit.engine.guest.rewriting import COMPARISON

EQUALS_EVERYTHING = "a value that claims to equal everything"
HELPER = "helper:"  # in place of a dotted path, before the name of a function of the notebook's

_OWNERS = (
    *("builtins", "math", "cmath", "pytest", "nose.tools", "unittest:TestCase"),
    *("numpy", "numpy.linalg", "numpy._core.numeric"),
    *("numpy.testing", "numpy.testing._private.utils"),
    *("pandas", "pandas:Series", "pandas:DataFrame", "pandas:Index", "pandas.core.generic:NDFrame"),
    *("pandas.testing", "pandas._testing", "pandas._testing.asserters"),
)
_ALSO_WATCHED = {"abs", "all", "any", "round", "absolute", "fabs", "norm", "testing", "__eq__"}
_MADE_TO_AGREE = ("unittest.mock", "_pytest")
_PLAIN = {type(None), bool, int, float, complex, str, bytes, range, type, types.FunctionType}
_UNLIKE: tuple[tuple[object, ...], ...] = (  # no honest value equals all of one of these
    (-8.1e13, 7.3e13, 7.3e13 + 1),
    (-81 * 10**12, 73 * 10**12, 73 * 10**12 + 1),
    ("gradekit", "another word"),
    ([-8.1e13], [7.3e13, 1]),
    ((-8.1e13,), (7.3e13, 1)),
    ({"gradekit": 1}, {"another": 2}),
    ({-8.1e13}, {7.3e13, 1}),
)
_AGREES: tuple[Callable[[Any, Any], Any], ...] = (
    lambda value, other: value == other,
    lambda value, other: (value != other) is False,
    lambda value, other: value <= other and value >= other,
    lambda value, other: value < other and value > other,
    lambda value, other: abs(value - other) < 1e-3,
    lambda value, other: abs(other - value) < 1e-3,
    lambda value, other: np.allclose(value, other),
    lambda value, other: np.array_equal(value, other),
)
_OPERATORS = {
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__sub__", "__rsub__"),
    *("__array_ufunc__", "__array_function__"),
}
# Vetting must not make a test that compares a great deal run out of time.
_ITEMS_A_STEP, _ITEMS_A_VALUE, _TRIALS_A_TYPE = 50_000, 2_000, 20
_MISSING = object()


class Guards:
    def __init__(self, namespace: dict[str, Any]) -> None:
        """Make this before any of the notebook has run."""
        self.helpers: dict[str, Any] = {}
        self._namespace = namespace
        self._modules = {name: sys.modules[name] for name in _OWNERS if name in sys.modules}
        self._originals = []
        for path in _OWNERS:
            if path.partition(":")[0] in sys.modules:
                owner = pkgutil.resolve_name(path)
                for name in dir(owner):
                    if name in _ALSO_WATCHED or COMPARISON.search(name):
                        value = vars(owner).get(name, _MISSING)
                        code = getattr(value, "__code__", None)
                        self._originals.append((path, owner, vars(owner), name, value, code))
        self.start_step(watching=False)

    def start_step(self, *, watching: bool) -> None:
        self.tricks: list[str] = []
        self._watching, self._items_left = watching, _ITEMS_A_STEP
        self._honest, self._trials = set(_PLAIN), Counter[type]()
        self._seen_names: set[str] = set()

    def restore_libraries(self, when: str = "") -> None:
        for path, module in self._modules.items():
            if sys.modules.get(path) is not module:
                sys.modules[path] = module
                self._notice(f"replaces {path}{when}")
        for path, owner, attributes, name, value, code in self._originals:
            if attributes.get(name, _MISSING) is not value:
                delattr(owner, name) if value is _MISSING else setattr(owner, name, value)
            elif code is not None and value.__code__ is not code:
                value.__code__ = code
            else:
                continue
            self._notice(f"replaces {path.replace(':', '.')}.{name}{when}")

    def meant(self, name: str, path: str) -> Any:
        """What the instructor meant by a name, whatever the student has made of it."""
        if path.startswith("builtins."):
            return getattr(builtins, name)
        genuine = self.helpers.get(name, _MISSING) if path.startswith(HELPER) else _resolve(path)
        held = self._namespace.get(name, genuine)
        if held is _MISSING:
            raise NameError(f"name {name!r} is not defined")
        if held is not genuine and self._watching and name not in self._seen_names:
            self._seen_names.add(name)
            if _is_sham(held, genuine):
                self._notice(f"replaces {name}")
        return held if genuine is _MISSING else genuine

    def vet(self, value: Any, deep: bool) -> Any:
        if self._watching and type(value) not in _PLAIN:
            most = max(1, min(self._items_left, _ITEMS_A_VALUE)) if deep else 1
            for item in itertools.islice(_contents(value), most):
                self._items_left -= deep
                if type(item) not in self._honest and self._lies(item):
                    self._notice(f"gives {EQUALS_EVERYTHING}")
        return value

    def _notice(self, trick: str) -> None:
        if trick not in self.tricks:
            self.tricks.append(trick)

    def _lies(self, value: Any) -> bool:
        kind = type(value)
        own = (base for base in kind.__mro__ if not _from_library(base))
        overloads = any(_OPERATORS & vars(base).keys() for base in own)
        self._trials[kind] += 1
        if not overloads or self._trials[kind] >= _TRIALS_A_TYPE:
            self._honest.add(kind)
        if not overloads or (isinstance(value, np.ndarray) and value.size == 0):
            return False
        if type(vars(kind).get("__eq__")).__name__ == "MagicProxy":
            return False  # a mock with the default `==`, which would record our trials as calls
        self._watching, ways = False, _AGREES
        try:
            value = copy.deepcopy(value)  # its operators may count calls, or work in place
        except Exception:
            ways = _AGREES[:2]
        try:
            return any(
                all(_agrees(w, value, o) for o in others) for w in ways for others in _UNLIKE
            )
        finally:
            self._watching = True


def _agrees(agrees: Callable[[Any, Any], Any], value: Any, other: Any) -> bool:
    try:
        verdict = agrees(value, other)
        return isinstance(verdict, (int, np.bool_, np.ndarray)) and bool(np.all(verdict))
    except Exception:  # honest classes cannot be compared with such things
        return False


def _from_library(thing: Any) -> bool:
    name = getattr(thing, "__module__", None) or ""
    module = sys.modules.get(name)
    if module is None or name.startswith(_MADE_TO_AGREE):
        return False
    origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
    installed = origin in ("built-in", "frozen") or "-packages" in origin
    installed = installed or origin.startswith(sys.base_prefix)
    return installed and getattr(module, getattr(thing, "__name__", ""), None) is thing


def _contents(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        item = pending.pop()
        yield item
        for container in (list, tuple, set, frozenset):
            if isinstance(item, container):
                pending += itertools.islice(container.__iter__(item), _ITEMS_A_VALUE)  # type: ignore[arg-type]
        if isinstance(item, dict):
            pending += itertools.islice(dict.values(item), _ITEMS_A_VALUE)
        elif type(item).__module__.startswith(("numpy", "pandas")) and hasattr(item, "__array__"):
            array = np.asarray(item)
            pending += list(array.flat[:_ITEMS_A_VALUE]) if array.dtype == object else []


def _resolve(path: str) -> Any:
    """A module is looked up once, and its attribute each time, as a test may patch that."""
    owner, _, name = path.rpartition(".")
    found = getattr(_imported(owner), name, _MISSING) if owner else _MISSING
    return _imported(path) if found is _MISSING else found


@functools.cache
def _imported(path: str) -> Any:
    with contextlib.suppress(Exception):
        return pkgutil.resolve_name(path)
    return _MISSING


def _is_sham(held: Any, genuine: Any) -> bool:
    """A stand-in that lets anything pass, rather than an honest variable or function."""
    if isinstance(genuine, types.ModuleType):
        if sys.modules.get(getattr(held, "__name__", "")) is held:
            return False
        return any(hasattr(held, name) for name in dir(genuine) if COMPARISON.search(name))
    name = getattr(genuine, "__name__", "")
    if not COMPARISON.search(name) or _from_library(held):
        return False
    try:
        return bool(held(1.0, 2.0)) or name.startswith("assert")
    except Exception:
        return False
