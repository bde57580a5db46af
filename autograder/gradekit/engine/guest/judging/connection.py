"""The judge's end of the line: send requests, and turn replies into values and exceptions."""

import base64
import contextlib
import inspect
import io
import json
import pickle
import sys
import warnings
from collections.abc import Callable, Collection
from typing import Any

import cloudpickle
import numpy as np

from gradekit.engine.guest.judging import answerer, lending
from gradekit.engine.guest.judging.copies import Copies
from gradekit.engine.guest.judging.forms import form_of, join_quantity
from gradekit.engine.guest.judging.handles import (
    EQUALS_EVERYTHING,
    NO_VALUE,
    Handle,
    Reference,
    Remote,
    find_class,
    is_handle,
    make_handle,
    remote_of,
)
from gradekit.engine.guest.judging.values import Decoder
from gradekit.engine.job import Observed

_RUN_STUDENTS_CODE = ("call", "apply", "import", "nothing", "take")
_MAY_SHARE_VALUES = ("call", "apply", "attribute", "value")
_ASKED_OF_CALLBACKS: dict[str, Any] = {"next": next, "signature": inspect.signature}
_CONTAINERS = frozenset({"builtins:list", "builtins:dict", "builtins:set"})


class LineClosed(BaseException):
    """The student's process has stopped, or sent what is not a reply. No test may catch this."""


class Connection:
    """`around_calls` is the part of the judge that prepares each call and sees its result."""

    def __init__(self, ask: Callable[[str], str], around_calls: Any) -> None:
        self._ask, self._around = ask, around_calls
        self._stand_ins: dict[str, Any] = {}
        self._being_filled: set[str] = set()
        self._callbacks: list[Any] = []
        self.fetched: list[Any] = []  # the parts of variables, which the next may share
        self.given_classes: set[type] = set()
        self.frames: dict[int, tuple[BaseException, Any]] = {}  # of the student's exceptions
        self.is_open = self.learning = False
        self.observed, self._permitted = Observed(), set[str]()

    def open(self, permitted: Collection[str] | None) -> None:
        """For one test. With None it is the solution that answers, and everything is permitted."""
        self.is_open, self.learning = True, permitted is None
        self.observed, self._permitted = Observed(), set(permitted or ())
        self._copies, self._tied = Copies(), dict[str, Any]()

    def permits(self, use: str) -> bool:
        if self.learning and use not in self.observed.uses:
            self.observed.uses.append(use)
        return self.learning or use in self._permitted

    def refuse(self, doubt: str) -> None:
        self.observed.refusal = self.observed.refusal or doubt

    def request(self, action: str, *arguments: Any) -> Any:
        if not self.is_open:
            raise NameError("The student's names can be used only while a test runs.")
        is_call = action in _RUN_STUDENTS_CODE
        setting = self._around.before_call() if is_call else None
        given = (*arguments[2], *arguments[3].values()) if action == "call" else arguments[1:]
        lent = lending.mutables([*given, (setting or {}).get("names")]) if is_call else []
        watched = self.learning and action in _MAY_SHARE_VALUES
        if watched and self._copies.were_changed(arguments, lent):
            self.observed.inside_because = "it changes a value that the answer may have kept"
        reply = self._final_reply((action, arguments, lent, setting))
        with self._untrusted():
            [(ending, content)] = reply.items()
            decoder = Decoder(self._stand_in, self.fetched if action == "fetch" else lent)
            result, changes, extras = map(decoder.decode, content)
            extras = extras or {}
            if action == "fetch":
                self.fetched = decoder.met
            for place, new in changes or ():
                lending.refill(
                    value := self._tied[place] if type(place) is str else lent[place], new
                )
                self._copies.renew(value)
            self._tied |= extras.get("tied", {})
            for key in list(self._tied)[: -lending.MOST_TIED]:
                del self._tied[key]
            error = self._exception(*result) if ending == "raised" else None
            printed = [(n, str(extras["printed"][n])) for n in (setting or {}).get("captured", ())]
            warned = [(k, str(t)) for k, t in extras.get("warned", ()) if issubclass(k, Warning)]
            if is_call:
                self._around.after_call(extras.get("files", {}), None if error else result)
        for name, text in printed:
            getattr(sys, name).write(text)
        for kind, text in warned:  # they have passed the test's filters already
            warnings.showwarning(kind.__new__(kind, text), kind, "<answer>", 0)
        if error is not None:
            raise error
        if watched:
            self._copies.watch(arguments, lent, result)
        return result

    def dumps(self, value: Any) -> bytes:
        content = io.BytesIO()
        _Pickler(content, self).dump(value)
        return content.getvalue()

    def lend(self, function: Any) -> int:
        self._callbacks.append(function)
        return len(self._callbacks) - 1

    def _final_reply(self, request: tuple[Any, ...]) -> Any:
        """The answer may first call functions of the test's."""
        reply = self._exchange(True, request)
        while "callback" in reply:
            reply = self._exchange(False, self._call_back(reply["callback"]))
        return reply

    def _exchange(self, is_request: bool, content: Any) -> Any:
        message = pickle.dumps((is_request, self.dumps(content)))
        line = self._ask(base64.b64encode(message).decode())
        with self._untrusted():
            return dict(json.loads(line))

    def _call_back(self, asked: Any) -> tuple[bool, Any]:
        with self._untrusted():
            number, method, sent = asked
            function = self._callbacks[number]
            arguments, options = Decoder(self._stand_in).decode(sent)
        try:
            if method in _ASKED_OF_CALLBACKS:
                return False, _ASKED_OF_CALLBACKS[method](function)
            return False, function(*arguments, **options)
        except Exception as error:
            return True, error

    @contextlib.contextmanager
    def _untrusted(self) -> Any:
        try:
            yield
        except Exception as error:  # the student's process can send anything at all
            self.observed.broken, self.is_open = True, False
            raise LineClosed from error

    def _stand_in(self, tag: str, number: Any, *parts: Any) -> Any:
        if tag == "tied":
            return self._tied[number]
        if tag == "callback":
            return self._callbacks[number]
        if number not in self._stand_ins:
            make = self._exception_class if tag == "exception" else self._handle
            self._stand_ins[number] = make(str(number), *parts)
        return self._with_contents(self._stand_ins[number])

    def _with_contents(self, stand_in: Any) -> Any:
        """Where the solution gives only data, a list of the student's own class is data too."""
        remote = remote_of(stand_in) if is_handle(stand_in) else None
        if remote is None or "__call__" in remote.methods or self.permits("objects"):
            return stand_in
        is_container = not _CONTAINERS.isdisjoint(remote.classes)
        if remote.number in self._being_filled or (self.observed.own_kind and not is_container):
            return stand_in
        self._being_filled.add(remote.number)
        try:
            contents = remote.value()
        finally:
            self._being_filled.remove(remote.number)
        if contents is not NO_VALUE or not issubclass(type(stand_in), Handle):
            self.observed.own_kind = True
            if self.request("equals_anything", stand_in):
                self.refuse(EQUALS_EVERYTHING)
        is_filled = is_container and type(contents) in (list, dict, set)
        return make_handle(remote, contents) if is_filled else stand_in

    def _handle(self, number: str, classes: Any, methods: Any, value: Any = None) -> Any:
        remote = Remote(self, number, list(map(str, classes)), list(map(str, methods)))
        return make_handle(remote, Decoder(self._stand_in).decode(value))

    def _exception_class(self, number: str, path: Any, bases: Any) -> type:
        """A real class, as `except` takes no other."""
        known = find_class(path)
        if known and issubclass(known, BaseException):
            return known
        parents = tuple(self._stand_in(*base) for base in bases)
        members = {"__init__": BaseException.__init__, "_gradekit_number": number}
        return type(path.rpartition(":")[2], parents, members)

    def _exception(self, kind: Any, parts: Any, text: str, state: Any, frames: Any) -> Any:
        if not issubclass(kind, BaseException):
            raise TypeError(kind)
        try:
            error = kind.__new__(kind, *parts)
            error.args = parts
            faithful = str(error) == text
        except Exception:
            faithful = False
        if not faithful:
            members = {"__str__": lambda _: str(text), "__init__": BaseException.__init__}
            base = Exception if issubclass(kind, BaseExceptionGroup) else kind
            error = type(kind.__name__, (base,), members)(*parts)
        vars(error).update({k: v for k, v in state.items() if not k.startswith("_")})
        self.frames[id(error)] = error, [(int(key), int(line)) for key, line in frames]
        return error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, connection: Connection) -> None:
        super().__init__(file)
        self._connection = connection

    def persistent_id(self, value: Any) -> str | None:
        """In a notebook `is` finds `np.nan`, and a word that was typed in quotes."""
        if type(value) is str:
            return value if value.isidentifier() and sys.intern(f"{value} "[:-1]) is value else None
        return answerer.NAN if value is np.nan else None

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray or value is answerer.held:  # in most calls, and pickled as usual
            return NotImplemented
        if is_handle(value):
            return answerer.held, (remote_of(value).number,)
        if kind is Reference:
            return answerer.held, (value.number,)
        if issubclass(kind, type):
            if "_gradekit_number" in vars(value):
                return answerer.held, (value._gradekit_number,)
            if value in self._connection.given_classes:
                return answerer.named, (value.__name__,)
        elif kind.__module__.startswith(("matplotlib.axes", "matplotlib.figure", "mpl_toolkits")):
            raise TypeError("A figure cannot be copied to the student's process.")
        elif kind.__module__.startswith("pint") and form_of(value) == "pint.Quantity":
            return join_quantity, value.to_tuple()
        elif kind is io.BufferedReader and value.seekable():
            return lending.copy_of_file(value)
        elif lending.stays_with_the_judge(value):
            name = getattr(value, "__name__", "function")
            return answerer.Callback, (self._connection.lend(value), name)
        return super().reducer_override(value)
