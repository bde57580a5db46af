"""Notice a test that changes its copy of a value, to see whether the answer's copy follows.

Across the line it never would, so such a test would pass an answer that forgot to make a copy.
"""

import types
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gradekit.engine.guest.judging import lending
from gradekit.engine.guest.judging.handles import is_handle, remote_of

_PLAIN = (int, float, str, bool)
_MOST_WATCHED = 64  # the latest values, as each is looked at before every request


@dataclass(frozen=True)
class _Copy:
    value: Any
    contents: Any
    only_for: str = ""  # a function keeps a value only to return it from the same call again


class Copies:
    """`request` holds a request's arguments, and `lent` the mutable values among them."""

    def __init__(self) -> None:
        self._watched: dict[int, _Copy] = {}

    def were_changed(self, request: Sequence[Any], lent: list[Any]) -> bool:
        for value in lent:  # any change was made for the sake of this call
            self._watched.pop(id(value), None)
        calls = ("", _plain_call(request))
        return any(
            copy.only_for in calls and lending.has_changed(copy.value, copy.contents)
            for copy in self._watched.values()
        )

    def watch(self, request: Sequence[Any], lent: list[Any], result: Any) -> None:
        """An object or a closure may keep all that it is given, and all that it returns."""
        if is_handle(result) or not _is_a_function(request[0]):
            self._add([*lending.mutables([result]), *lent])
        elif call := _plain_call(request):
            self._add(lending.mutables([result]), call)

    def renew(self, value: Any) -> None:
        """It was the answer that changed it."""
        if copy := self._watched.get(id(value)):
            self._watched[id(value)] = replace(copy, contents=lending.contents(value))

    def _add(self, values: list[Any], only_for: str = "") -> None:
        for value in values[:_MOST_WATCHED]:
            self._watched[id(value)] = _Copy(value, lending.contents(value), only_for)
        self._watched = dict(list(self._watched.items())[-_MOST_WATCHED:])


def _is_a_function(target: Any) -> bool:
    if is_handle(target):
        return remote_of(target).classes[0] == "builtins:function"
    return type(target) is types.FunctionType  # of the assignment's own files


def _plain_call(request: Sequence[Any]) -> str:
    """Names a call of a function with only numbers and text. It is empty for any other request."""
    match request:
        case target, "__call__", given, options if is_handle(target) and _is_a_function(target):
            if all(type(part) in _PLAIN for part in (*given, *options.values())):
                return repr((remote_of(target).number, given, options))
    return ""
