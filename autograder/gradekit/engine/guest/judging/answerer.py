"""The student's end of the line: do what the judge asks, and send back data."""

import base64
import collections
import contextlib
import importlib
import inspect
import io
import json
import numbers
import operator
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from gradekit.engine.guest.judging import lending
from gradekit.engine.guest.judging.folder import Folder
from gradekit.engine.guest.judging.handles import FORWARDED, OPERATORS
from gradekit.engine.guest.judging.tampering import counters
from gradekit.engine.guest.judging.values import SCALARS, Encoder, fingerprint

_KEEP_THEIR_VALUE = (int, float, complex, str, bytes, tuple, frozenset)
_WITH_FALLBACKS: dict[str, Any] = {"__format__": format, "__round__": round, "__bool__": bool}
_OF_EVERY_OBJECT = {"__str__", "__repr__", "__format__", "__hash__", "__dir__"}
_PLAIN_KINDS: dict[Any, Any] = {
    (list, collections.UserList): list,
    Set: set,
    Mapping: dict,
    collections.UserString: str,
}
_MOST_WARNINGS = 20
NAN = "numpy.nan"
_active: list["Answerer"] = []


class TestOver(BaseException):
    """The judge has finished, perhaps while the student's code was calling it."""


class Answerer:
    def __init__(
        self,
        namespace: dict[str, Any],
        ask: Callable[[str], str],
        frames_of: Callable[[BaseException], list[tuple[int, int]]],
    ) -> None:
        self.namespace, self._ask, self._frames_of = namespace, ask, frames_of
        self.held: dict[str, Any] = {}  # the objects behind the judge's handles
        self._numbers: dict[int, str] = {}
        self._fetched: list[Any] = []  # as the judge has numbered them
        self._test, self._turn = 0, threading.RLock()
        self.folder: Folder | None = None
        _active[:] = [self]

    def serve(self, test: int) -> None:
        """Answer requests until the test is over."""
        self._test, self._ties = test, lending.Ties()
        with contextlib.suppress(TestOver):
            self.exchange("ready")

    def exchange(self, message: str) -> Any:
        """Send a message, and serve the judge until it sends the answer to that message."""
        while True:
            if not (line := self._ask(message)):
                raise TestOver
            is_request, content = pickle.loads(base64.b64decode(line))
            if not is_request:
                return _Unpickler(io.BytesIO(content)).load()
            message = json.dumps(self._reply(content))

    def call_back(self, number: int, method: str, arguments: Any, options: Any) -> Any:
        with self._turn:
            sent = Encoder(self._refer).encode((arguments, options))
            raised, result = self.exchange(json.dumps({"callback": [number, method, sent]}))
        if raised:
            raise result
        return result

    def _reply(self, request: bytes) -> dict[str, Any]:
        reply: dict[str, Any] = {}
        action, lent, before, result, error = "", [], [], None, None
        try:
            action, arguments, lent, setting = _Unpickler(io.BytesIO(request)).load()
            before = [lending.contents(value) for value in lent]
            with self._as_in_the_judge(setting, reply):
                result = getattr(self, f"_{action}")(*arguments)
        except (KeyboardInterrupt, TestOver):
            raise
        except BaseException as raised:
            error = raised
        changed = {n for n, old in enumerate(before) if lending.has_changed(lent[n], old)}
        changes: list[Any] = [(number, lending.contents(lent[number])) for number in changed]
        encoder = Encoder(self._refer, self._fetched if action == "fetch" else lent, changed)
        if action == "fetch":
            self._fetched = encoder.met
        if is_tied := action in ("call", "attribute"):
            changes += self._ties.changes()
            encoder.known |= self._ties.references()
        if error is not None:
            result = type(error), error.args, _text(error), vars(error), self._frames_of(error)
        content = encoder.encode(result)
        if is_tied and error is None:
            reply["tied"] = self._ties.add(encoder.met)
        extras = {key: value for key, value in reply.items() if value}
        ending = "returned" if error is None else "raised"
        return {ending: [content, *(encoder.encode(part or None) for part in (changes, extras))]}

    @contextlib.contextmanager
    def _as_in_the_judge(self, setting: dict[str, Any] | None, reply: Any) -> Iterator[None]:
        """What the test has arranged round a call, such as a seed or captured output."""
        if setting is None:
            yield
            return
        self.namespace.update(setting.get("names", {}))
        if "numpy seed" in setting:
            np.random.set_state(setting["numpy seed"])
        if "seed" in setting:
            random.setstate(setting["seed"])
        if self.folder:
            self.folder.apply(setting.get("files", {}))
        streams = {name: io.StringIO() for name in setting.get("captured", ())}
        with contextlib.ExitStack() as stack:
            for name, stream in streams.items():
                stack.enter_context(getattr(contextlib, f"redirect_{name}")(stream))
            if "errors" in setting:
                stack.enter_context(np.errstate(**setting["errors"]))
            warned = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.filters[:0] = setting.get("filters", ())  # type: ignore[index]
            try:
                yield
            finally:
                reply["printed"] = {name: stream.getvalue() for name, stream in streams.items()}
                reply["warned"] = [(w.category, str(w.message)) for w in warned[:_MOST_WARNINGS]]
                reply["files"] = self.folder.changes() if self.folder else {}

    def _refer(self, value: Any) -> list[Any]:
        if type(value) is Callback:
            return ["callback", value.number]
        if id(value) not in self._numbers:
            self._numbers[id(value)] = f"{self._test}.{len(self.held)}"
            self.held[self._numbers[id(value)]] = value
        number, kind = self._numbers[id(value)], type(value)
        if isinstance(value, type) and issubclass(value, BaseException):
            return ["exception", number, _path(value), [self._refer(b) for b in _bases(value)]]
        special = {
            name for k in kind.__mro__[:-1] for name, value in vars(k).items() if value is not None
        }
        methods = sorted(special & {*FORWARDED, *OPERATORS, "__array__"} | _OF_EVERY_OBJECT)
        base = next((base for base in _KEEP_THEIR_VALUE if isinstance(value, base)), None)
        inside = [Encoder(self._refer).encode(_as_base(base, value))] if base else []
        return ["handle", number, [_path(k) for k in kind.__mro__], methods, *inside]

    # What the judge can ask for.

    def _fetch(self, name: str, afresh: bool, given: list[str]) -> tuple[Any, ...]:
        """The value, and those of the given names that stand for the very same object."""
        if afresh:
            self._fetched = []
        if name not in self.namespace:
            return ()
        value = self.namespace[name]
        return value, tuple(other for other in given if self.namespace.get(other) is value)

    def _names(self) -> list[str]:
        return list(self.namespace)

    def _fingerprints(self, names: list[str]) -> dict[str, str]:
        return {name: fingerprint(self.namespace[name]) for name in names if name in self.namespace}

    def _counters(self) -> dict[str, int]:
        return counters()

    def _refill(self, name: str, new: Any) -> None:
        lending.refill(self.namespace[name], new)

    def _attribute(self, target: Any, name: str) -> Any:
        return getattr(target, name)

    def _call(self, target: Any, method: str, arguments: Any, options: Any) -> Any:
        if method == "__call__":
            return target(*arguments, **options)
        if method in _WITH_FALLBACKS:
            return _WITH_FALLBACKS[method](target, *arguments)
        return getattr(type(target), method)(target, *arguments)

    def _apply(self, function: Any, *arguments: Any) -> Any:
        return function(*arguments)

    def _import(self, name: str) -> Any:
        return importlib.import_module(name)

    def _source(self, target: Any) -> list[str]:
        return inspect.getsourcelines(target)[0]

    def _take(self, iterator: Any, most: int) -> tuple[list[Any], Exception | None]:
        """The next items, and what ended them. One that the iterator could change is the last."""
        items: list[Any] = []
        try:
            while len(items) < most and (not items or _is_fixed(items[-1])):
                items.append(next(iterator))
        except Exception as error:
            return items, error
        return items, None

    def _throw(self, error: Exception) -> None:
        raise error

    def _nothing(self) -> None:
        """The setting that comes with a request may be all that there is to send."""

    def _value(self, target: Any) -> list[Any]:
        tables = [getattr(sys.modules.get("pandas"), n, list) for n in ("DataFrame", "Series")]
        for kind, plain in (*_PLAIN_KINDS.items(), *zip(tables, tables, strict=True)):
            if isinstance(target, kind):
                return [plain(target)]
        with contextlib.suppress(Exception):
            if hasattr(type(target), "__array__") and not hasattr(target, "unit"):
                return [np.asarray(target)]
            if isinstance(target, numbers.Complex) and not isinstance(target, numbers.Real):
                return [complex(target)]
            if isinstance(target, numbers.Number) or hasattr(type(target), "__float__"):
                return [float(target)]
        return []

    def _equals_anything(self, target: Any) -> bool:
        for agrees in (operator.eq, lambda a, b: abs(a - b) < 1e-3, lambda a, b: a < b and a > b):
            with contextlib.suppress(Exception):
                if all(agrees(target, other) for other in (-8.1e13, 7.3e13, 7.3e13 + 1)):
                    return True
        return False


class Callback:
    """Stands for a function or a generator that stayed with the judge."""

    def __init__(self, number: int, name: str) -> None:
        self.number, self.__name__ = number, name

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return _active[0].call_back(self.number, "call", arguments, options)

    def __iter__(self) -> "Callback":
        return self

    def __next__(self) -> Any:
        return _active[0].call_back(self.number, "next", (), {})

    @property
    def __signature__(self) -> Any:
        """`curve_fit` and the like count its parameters."""
        return _active[0].call_back(self.number, "signature", (), {})


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return np.nan if name == NAN else sys.intern(name)


def held(number: str) -> Any:
    """Unpickling a handle gives the object behind it."""
    return _active[0].held[number]


def named(name: str) -> Any:
    """Unpickling a class of the instructor's gives this process's own."""
    return _active[0].namespace[name]


def _is_fixed(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_fixed, value))
    return type(value) in SCALARS or isinstance(value, (int, complex, bytes, np.number))


def _path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _bases(kind: type) -> list[type]:
    return [base for base in kind.__bases__ if issubclass(base, BaseException)]


def _as_base(base: Any, value: Any) -> Any:
    """The value without whatever its own class overrides."""
    return base(base.__iter__(value)) if base is frozenset else base(*base.__getnewargs__(value))


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
