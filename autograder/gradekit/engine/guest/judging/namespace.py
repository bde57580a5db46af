"""Where a test's names come from: the judge's own first, then Python's, then the student's."""

import builtins
import inspect
import re
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gradekit.engine.guest.judging import lending
from gradekit.engine.guest.judging.connection import Connection
from gradekit.engine.guest.judging.handles import find_class, is_handle, remote_of
from gradekit.engine.guest.judging.values import fingerprint

IPYTHONS = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|__\w+__|In|Out|exit|quit|open|get_ipython")
_LIST_NAMES = ("globals", "locals", "vars", "dir")


class StudentsNames(dict[str, Any]):
    """Serves as `__builtins__`, which Python consults for any name that a scope lacks."""

    def __init__(self, namespace: dict[str, Any], connection: Connection) -> None:
        super().__init__(__import__=self._import, __build_class__=builtins.__build_class__)
        self._namespace, self._line = namespace, connection
        self.answers: set[str] = set()  # names that the answers define, even if Python has them
        self.given: list[str] = []  # the judge's own, of which an answer may be another name
        self.was_asked = False  # for a name that only the student can have
        self._fresh: dict[str, Any] = {}  # fetched since the student's code last ran
        self._copies: dict[str, tuple[Any, bytes]] = {}  # of mutable values, as they arrived
        self._listed: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        if name in vars(builtins) and name not in self.answers:
            return self._builtin(name)
        if name not in self._fresh:
            self.was_asked = True
            self._fresh[name] = self._fetch(name)
        return self._fresh[name]

    def _fetch(self, name: str) -> Any:
        """Variables that share an object in the student's process share it here too.

        A view does not, so a change to an array is made there before another is fetched.
        """
        line = self._line
        self._refill(n for n, (value, _) in self._copies.items() if type(value) is np.ndarray)
        if not self._fresh:
            line.fetched = []
        found = line.request("fetch", name, not line.fetched, self.given) if line.is_open else ()
        if not found:
            raise KeyError(name)
        value, same = found
        line.observed.empty_results += is_empty(value) and not self._listed
        if is_handle(value) and isinstance(value, types.ModuleType):
            return self._own_module(value)
        if lending.is_mutable(value):
            own = (self._namespace.get(other) for other in self.given if other in same)
            value = next((v for v in own if fingerprint(v) == fingerprint(value)), value)
            self._copies[name] = value, line.dumps(value)
        return value

    def _own_module(self, theirs: Any) -> Any:
        """A library that the test has under another name is the judge's under this one too."""
        module = sys.modules.get(name := str(theirs.__name__))
        is_known = any(value is module for value in self._namespace.values())
        return module if module and is_known and name not in ("__main__", "builtins") else theirs

    def send_changes(self) -> None:
        """What the test, or a call, did to its copy of a student's variable is done to that too."""
        self._refill(self._copies)
        self._fresh.clear()

    def _refill(self, names: Iterable[str]) -> None:
        for name in list(names):
            value, before = self._copies[name]
            if (now := self._line.dumps(value)) != before:
                self._copies[name] = value, now
                self._line.request("refill", name, lending.contents(value))

    def end_test(self) -> None:
        for name, value in self._listed.items():
            if self._namespace.get(name) is value:
                del self._namespace[name]
        self._fresh, self._copies, self._listed = {}, {}, {}

    def _builtin(self, name: str) -> Any:
        if self._line.is_open and name in _LIST_NAMES and not self._listed:
            for other in self._line.request("names"):
                if other not in self._namespace and not IPYTHONS.fullmatch(other):
                    shadows = other in vars(builtins) and other not in self.answers
                    if not shadows:
                        self._listed[other] = self._namespace[other] = self[other]
        if self._line.is_open and name in ("eval", "exec"):
            self._line.observed.inside_because = "it runs text as code"
        return {"type": _Type, "issubclass": _is_subclass}.get(name) or vars(builtins)[name]

    def _import(self, name: str, *arguments: Any, **options: Any) -> Any:
        """A module that the judge lacks may be one that the student writes."""
        try:
            return builtins.__import__(name, *arguments, **options)
        except ModuleNotFoundError as error:
            if error.name != name or not (self._line.is_open and self._line.permits(f"{name}.py")):
                raise
        return self._line.request("import", name)


def is_empty(value: Any) -> bool:
    if is_handle(value):
        return False
    if isinstance(value, np.ma.MaskedArray):
        return not value.count()
    size = len(value) if isinstance(value, (list, tuple, set, dict)) else getattr(value, "size", 1)
    return isinstance(size, int) and size == 0


class _TypeOfHandles(type):
    def __call__(cls, *arguments: Any) -> Any:
        if len(arguments) != 1 or not is_handle(arguments[0]):
            return type(*arguments)
        remote = remote_of(arguments[0])
        if remote.classes[0] == "builtins:type":
            return cls
        return find_class(remote.classes[0]) or remote.line.request("apply", type, arguments[0])

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, type)


class _Type(type, metaclass=_TypeOfHandles):
    """`type`, which sees through a handle."""


def _is_subclass(kind: Any, parents: Any) -> bool:
    if is_handle(kind):
        return bool(remote_of(kind).line.request("apply", issubclass, kind, parents))
    return issubclass(kind, parents)


@contextmanager
def seeing_source(connection: Connection) -> Iterator[None]:
    """Let `inspect.getsource` and `getsourcelines` read a student's function."""
    read = inspect.findsource
    inspect.findsource = lambda x: (connection.request("source", x), 0) if is_handle(x) else read(x)  # type: ignore[assignment]
    try:
        yield
    finally:
        inspect.findsource = read


@contextmanager
def sharing_pyplot(connection: Connection) -> Iterator[None]:
    """For a test that looks at the current figure: pyplot's functions become the student's."""
    import matplotlib.pyplot

    theirs = connection.request("import", "matplotlib.pyplot")

    class Forwarding(types.ModuleType):
        def __getattribute__(self, name: str) -> Any:
            own = super().__getattribute__(name)
            return getattr(theirs, name) if isinstance(own, types.FunctionType) else own

    module = sys.modules[matplotlib.pyplot.__name__]
    module.__class__ = Forwarding
    try:
        yield
    finally:
        module.__class__ = types.ModuleType
