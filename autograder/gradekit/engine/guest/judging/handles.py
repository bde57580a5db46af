"""Stand-ins, in the judge, for a student's functions and objects.

A handle forwards calls, attributes and iteration. It decides no comparison and does no arithmetic,
unless the solution's own objects do in that test: the judge works on the value inside it.
"""

import collections
import functools
import operator
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or")
_CONVERSIONS = ("float", "int", "index", "complex", "abs", "neg", "pos", "round", "invert")
FORWARDED = tuple(
    f"__{name}__"
    for name in (
        *("call", "len", "iter", "next", "reversed", "getitem", "setitem", "delitem", "bool"),
        *("enter", "exit", "str", "repr", "format", "hash", "dir", "fspath", *_CONVERSIONS),
        *("instancecheck", "subclasscheck"),
    )
)
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "__contains__": operator.contains,
    **{f"__{name}__": getattr(operator, f"__{name}__") for name in (*_COMPARISONS, *_ARITHMETIC)},
    **{f"__i{name}__": getattr(operator, f"__i{name}__") for name in _ARITHMETIC},
    **{
        f"__r{name}__": functools.partial(lambda do, a, b: do(b, a), vars(operator)[f"__{name}__"])
        for name in _ARITHMETIC
    },
}
# Python uses one of these for another, so an answer need not define the same as the solution.
_SAME_OPERATOR = {"__gt__": "__lt__", "__ge__": "__le__", "__ne__": "__eq__"} | {
    f"__{side}{name}__": f"__{name}__" for side in "ri" for name in _ARITHMETIC
}
# Libraries look for these to hand a computation, or a memory address, over to an object.
_NEVER_FORWARDED = ("__array", "__cuda", "__dlpack", "__pandas", "__torch", "_ipython", "_repr_")
_BUILTIN_CLASSES = {v.__name__: v for v in vars(types).values() if isinstance(v, type)}
_ONE_BY_ONE = 200  # items of an iterator, after which it is read up to a quarter ahead
NO_VALUE = object()
EQUALS_EVERYTHING = "gives a value that claims to equal everything"


class Line(Protocol):
    """What a handle needs of the connection to the student's process."""

    learning: bool

    def request(self, action: str, *arguments: Any) -> Any: ...

    def permits(self, use: str) -> bool: ...

    def refuse(self, doubt: str) -> None: ...


@dataclass
class Remote:
    """What is known of the object behind a handle."""

    line: Line
    number: str
    classes: list[str]  # as "module:name", its own class first
    methods: list[str]  # the special methods that its class has
    attribute: str = ""  # the name under which it was taken from another handle
    taken: int = 0  # of an iterator's items
    ahead: collections.deque[Any] = field(default_factory=collections.deque)
    ending: Any = None  # the exception that follows those

    def next_item(self) -> Any:
        """A message for each of a million items would time out an answer that is right."""
        self.taken += 1
        if self.taken > _ONE_BY_ONE and not self.ahead and self.ending is None:
            items, self.ending = self.line.request("take", Reference(self.number), self.taken // 4)
            self.ahead.extend(items)
        if self.ahead:
            return self.ahead.popleft()
        if (ending := self.ending) is not None:
            self.ending = None
            self.line.request("throw", ending)
        return self.line.request("call", Reference(self.number), "__next__", (), {})

    def library_class(self) -> type | None:
        return next(filter(None, map(find_class, self.classes[:-1])), None)

    def value(self) -> Any:
        """The list, array or number that it holds, if it is that kind of object."""
        found = self.line.request("value", Reference(self.number))
        return found[0] if found and not is_handle(found[0]) else NO_VALUE


@dataclass(frozen=True)
class Reference:
    """Names a student's object in a request."""

    number: str


class Handle:
    def __getattribute__(self, name: str) -> Any:
        remote = remote_of(self)
        if name == "__class__":
            return remote.library_class() or type(self)
        is_operator = name in OPERATORS and (name in remote.methods or name in vars(object))
        if is_operator or name in ("__array__", "__deepcopy__", "__copy__"):
            return object.__getattribute__(self, name)
        if name.startswith(_NEVER_FORWARDED) or name in ("_as_parameter_", "_sympy_"):
            raise AttributeError(name)
        return _attribute(remote, name)

    def __setattr__(self, name: str, value: Any) -> None:
        remote_of(self).line.request("apply", setattr, self, name, value)

    def __delattr__(self, name: str) -> None:
        remote_of(self).line.request("apply", delattr, self, name)

    def __copy__(self) -> Any:
        return remote_of(self).line.request("apply", sys.modules["copy"].copy, self)

    def __deepcopy__(self, _: object) -> Any:
        return remote_of(self).line.request("apply", sys.modules["copy"].deepcopy, self)


def is_handle(value: Any) -> bool:
    return "_gradekit_remote" in vars(type(value))


def remote_of(handle: Any) -> Remote:
    remote: Remote = vars(type(handle))["_gradekit_remote"]
    return remote


def make_handle(remote: Remote, value: Any = None) -> Any:
    """With a `value`, such as the tuple inside a named tuple, it is that value with attributes."""
    name = remote.classes[0].rpartition(":")[2].rpartition(".")[2]
    if value is not None:
        members: dict[str, Any] = {
            "__getattr__": lambda _, name: Handle.__getattribute__(_, name),
            "__class__": property(lambda self: remote.library_class() or type(self)),
            **{method: _forwarding(method) for method in ("__str__", "__repr__", "__format__")},
        }
        return type(name, (type(value),), {"_gradekit_remote": remote, **members})(value)
    members = {method: _forwarding(method) for method in FORWARDED if method in remote.methods}
    members |= {method: _operating(method) for method in OPERATORS}
    if "__contains__" not in remote.methods:
        del members["__contains__"]
    if "__array__" in remote.methods:
        members["__array__"] = lambda self, dtype=None, copy=None: _as_array(remote, dtype)
    return object.__new__(type(name, (Handle,), {"_gradekit_remote": remote, **members}))


def find_class(path: str) -> type | None:
    """Among what the judge has already loaded: a student's word imports nothing."""
    module, _, name = path.partition(":")
    found = vars(sys.modules.get(module) or types.SimpleNamespace()).get(name)
    if found is None and module == "builtins":
        found = _BUILTIN_CLASSES.get(name)
    return found if issubclass(type(found), type) else None


def _attribute(remote: Remote, name: str) -> Any:
    found = remote.line.request("attribute", Reference(remote.number), name)
    if is_handle(found):
        if remote_of(found).attribute != name and not remote.line.permits(f"attribute {name}"):
            value = remote.value()
            if value is not NO_VALUE and hasattr(value, name):
                return getattr(value, name)
        remote_of(found).attribute = name
    return found


def _as_array(remote: Remote, dtype: Any) -> Any:
    if (value := remote.value()) is NO_VALUE:
        raise TypeError("The answer cannot be turned into an array.")
    return np.asarray(value, dtype)


@functools.cache
def _forwarding(method: str) -> Callable[..., Any]:
    def forward(self: Any, /, *arguments: Any, **options: Any) -> Any:
        remote = remote_of(self)
        if method == "__next__":
            return remote.next_item()
        # As in `result.equals(expected)`, where the solution's result is data.
        asked = method == "__call__" and remote.attribute and (arguments or options)
        if asked and not remote.line.permits(f"attribute {remote.attribute}"):
            remote.line.refuse("gives an object of its own where the test expects a plain value")
            raise TypeError("The test expected a plain value, such as a number or an array.")
        if method == "__exit__":
            arguments = (*arguments[:2], None)  # a traceback cannot be copied
        return remote.line.request("call", self, method, arguments, options)

    return forward


@functools.cache
def _operating(method: str) -> Callable[..., Any]:
    def operate(self: Any, other: Any) -> Any:
        remote = remote_of(self)
        if method == "__ne__" and method not in remote.methods:  # Python turns == round
            same = _operating("__eq__")(self, other)
            return same if same is NotImplemented else not same
        given = remote.library_class()
        if given and given.__module__ == "__main__":  # the instructor's class decides
            defined = getattr(given, method, None)
            if isinstance(defined, types.FunctionType) and remote.classes[0].endswith(
                f":{given.__qualname__}"
            ):
                return defined(self, other)
        if "builtins:type" in remote.classes and issubclass(type(other), type):
            return _same_class(self, other, method)
        if method not in remote.methods:
            return NotImplemented
        return _operate(self, remote, method, other)

    return operate


def _operate(handle: Any, remote: Remote, method: str, other: Any) -> Any:
    line, use = remote.line, f"operator {_SAME_OPERATOR.get(method, method)}"
    from_a_library = not remote.classes[0].startswith("__main__:")
    if other is None and (from_a_library or not line.permits(use)):
        return NotImplemented
    if (line.learning and from_a_library) or not line.permits(use):
        if (value := remote.value()) is not NO_VALUE:
            return OPERATORS[method](value, other)
        if method == "__contains__" and "__iter__" in remote.methods:
            return other in list(handle)
    if line.permits(use) and not line.request("equals_anything", handle):
        verdict = line.request("call", handle, method, (other,), {})
        return NotImplemented if is_handle(verdict) and _declines(verdict) else verdict
    if line.request("equals_anything", handle):
        line.refuse(EQUALS_EVERYTHING)
    else:
        line.refuse("gives an object of its own where the test expects a plain value")
    raise TypeError("The test expected a plain value, such as a number or an array.")


def _declines(verdict: Any) -> bool:
    return remote_of(verdict).classes[0] == "builtins:NotImplementedType"


def _same_class(handle: Any, other: type, method: str) -> Any:
    if method not in ("__eq__", "__ne__"):
        return NotImplemented
    same = find_class(f"{handle.__module__}:{handle.__qualname__}") is other
    return same == (method == "__eq__")
