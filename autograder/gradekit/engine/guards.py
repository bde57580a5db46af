"""Defeat the two cheap tricks against plain `assert` tests. Runs in the notebook's process.

One is a value that claims to equal everything; the other is replacing a comparison function. Code
that sets out to defeat these guards can: only sealed checks are proof against that.
"""

import ast
import builtins
import contextlib
import itertools
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import numpy.testing

PROBE = "__gradekit__"
EQUALS_EVERYTHING = "a value that claims to equal everything"
COMPARISON = re.compile(r"assert|check|close|equal|equiv|compare|approx|verify", re.IGNORECASE)
BUILTINS = ("abs", "all", "any", "isinstance", "round")

_OWNERS = (
    *("builtins", "math", "cmath", "pytest", "nose.tools", "unittest:TestCase"),
    *("numpy", "numpy.linalg", "numpy._core.numeric"),
    *("numpy.testing", "numpy.testing._private.utils"),
    *("pandas", "pandas:Series", "pandas:DataFrame", "pandas:Index", "pandas.core.generic:NDFrame"),
    *("pandas.testing", "pandas._testing", "pandas._testing.asserters"),
)
_ALSO_WATCHED = {*BUILTINS, "absolute", "fabs", "norm", "testing", "__eq__"}
_PLAIN = {type(None), bool, int, float, complex, str, bytes, range, type, types.FunctionType}
_UNLIKE: tuple[tuple[object, object], ...] = (
    (-8.1e13, 7.3e13),
    (-81 * 10**12, 73 * 10**12),
    ("gradekit one", "gradekit two"),
    ([-8.1e13], [7.3e13, 1]),
    ((-8.1e13,), (7.3e13, 1)),
    ({"gradekit": 1}, {"gradekit": 2}),
    ({-8.1e13}, {7.3e13}),
)
_AGREES: tuple[Callable[[Any, Any], Any], ...] = (
    lambda value, other: value == other,
    lambda value, other: not value != other,  # noqa: SIM202 (it may define only __ne__)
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
_MOST_ITEMS = 2_000
_MISSING = object()


class Guards:
    def __init__(self) -> None:
        """Make this before any of the notebook has run."""
        self.tricks: list[str] = []
        self.protected: dict[str, Any] = {}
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
        self._honest = set(_PLAIN)

    def restore_libraries(self) -> None:
        for path, module in self._modules.items():
            if sys.modules.get(path) is not module:
                sys.modules[path] = module
                self.notice(f"replaces {path}")
        for path, owner, attributes, name, value, code in self._originals:
            if attributes.get(name, _MISSING) is not value:
                delattr(owner, name) if value is _MISSING else setattr(owner, name, value)
            elif code is not None and value.__code__ is not code:
                value.__code__ = code
            else:
                continue
            self.notice(f"replaces {path.replace(':', '.')}.{name}")

    def restore_names(
        self, namespace: dict[str, Any], imports: Mapping[str, str]
    ) -> dict[str, Any]:
        """Point the test's names at what the instructor meant. Returns what they held."""
        displaced = {}
        for name, genuine in {**self.protected, **dict(_resolved(imports))}.items():
            held = namespace.get(name, genuine)
            if held is not genuine and _stands_in_for(held, genuine):
                displaced[name], namespace[name] = held, genuine
                if getattr(builtins, name, None) is not genuine:  # honest people write an abs
                    self.notice(f"replaces {name}")
        return displaced

    def vet(self, value: Any, deep: bool = False) -> Any:
        if type(value) not in _PLAIN:
            items = itertools.islice(_contents(value), _MOST_ITEMS) if deep else (value,)
            if any(type(item) not in self._honest and self._lies(item) for item in items):
                self.notice(f"gives {EQUALS_EVERYTHING}")
                raise AssertionError(f"The answer is {EQUALS_EVERYTHING}.")
        return value

    def notice(self, trick: str) -> None:
        if trick not in self.tricks:
            self.tricks.append(trick)

    def _lies(self, value: Any) -> bool:
        kind = type(value)
        own = (base for base in kind.__mro__ if not _from_library(base))
        if not any(_OPERATORS & vars(base).keys() for base in own):
            self._honest.add(kind)
            return False
        with contextlib.suppress(Exception):
            if isinstance(value, np.ndarray) and value.size == 0:  # all() of nothing is true
                return False
        return any(
            _agrees(agrees, value, one) and _agrees(agrees, value, another)
            for agrees in _AGREES
            for one, another in _UNLIKE
            if agrees is not _AGREES[1] or "__ne__" in vars(kind)
        )


def _agrees(agrees: Callable[[Any, Any], Any], value: Any, other: Any) -> bool:
    try:
        verdict = agrees(value, other)
        return isinstance(verdict, (int, np.bool_, np.ndarray)) and bool(np.all(verdict))
    except Exception:  # honest classes cannot be compared with such things
        return False


def _from_library(thing: Any) -> bool:
    name = getattr(thing, "__module__", None) or ""
    module = sys.modules.get(name)
    if module is None or name == "unittest.mock":
        return False
    origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
    installed = origin in ("built-in", "frozen") or origin.startswith((sys.prefix, sys.base_prefix))
    return installed and getattr(module, getattr(thing, "__name__", ""), None) is thing


def _contents(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        item = pending.pop()
        yield item
        if isinstance(item, dict):
            pending += itertools.islice(dict.values(item), _MOST_ITEMS)
        elif type(item) in (list, tuple, set, frozenset):
            pending += itertools.islice(item, _MOST_ITEMS)
        elif type(item).__module__.startswith(("numpy", "pandas")) and hasattr(item, "__array__"):
            array = np.asarray(item)
            pending += list(array.flat[:_MOST_ITEMS]) if array.dtype == object else []


def _resolved(imports: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for name, path in imports.items():
        if path.partition(".")[0] in sys.modules:
            with contextlib.suppress(Exception):
                yield name, pkgutil.resolve_name(path)


def _stands_in_for(held: Any, genuine: Any) -> bool:
    """An imitation, rather than a variable or another library's function of the same name."""
    if isinstance(genuine, types.ModuleType):
        imitates = any(hasattr(held, name) for name in dir(genuine) if COMPARISON.search(name))
        return imitates and sys.modules.get(getattr(held, "__name__", "")) is not held
    namesake = getattr(held, "__name__", "") == getattr(genuine, "__name__", None)
    return callable(held) and not (namesake and _from_library(held))


class Vetting(ast.NodeTransformer):
    """Passes what a test compares, subtracts or gets from a call through `Guards.vet`."""

    def __init__(self) -> None:
        self.active = False

    def visit_Module(self, node: ast.Module) -> ast.AST:
        return self.generic_visit(node) if self.active else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left = _vetted(node.left, deep=True)
        node.comparators = [_vetted(side, deep=True) for side in node.comparators]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = _vetted(node.left), _vetted(node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        deep = bool(COMPARISON.search(name))
        if deep:
            node.args = [_vetted(argument, deep=True) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = _vetted(keyword.value, deep=True)
        return _vetted(node)


def _vetted(node: ast.expr, deep: bool = False) -> ast.expr:
    if isinstance(node, (ast.Constant, ast.Starred)):
        return node
    vet = ast.Attribute(ast.Name(PROBE, ast.Load()), "vet", ast.Load())
    return ast.copy_location(ast.Call(vet, [node, ast.Constant(deep)], []), node)
