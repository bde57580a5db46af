"""A test's arguments go to the student's process as copies, and changes to them come back."""

import builtins
import collections
import dis
import io
import operator
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gradekit.engine.guest.judging.handles import is_handle
from gradekit.engine.guest.judging.values import SCALARS, is_data

_IMMUTABLE = SCALARS | {int, complex, bytes, range, np.float64, np.int64}
_SEQUENCES = (list, set, collections.deque, bytearray)
_BUFFERS = (io.StringIO, io.BytesIO)
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType)
MOST_TIED = 8  # the latest values, as each is looked at after every call
_MOST_ITEMS = 200
_OUR_REFERENCES = 3  # the table of ties, a variable, and the argument of `getrefcount`
_STORES = {"STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR", "STORE_DEREF", "STORE_SLICE"}


def mutables(arguments: Iterable[Any]) -> list[Any]:
    """Each value among them, at any depth, that a function could change."""
    found: dict[int, Any] = {}
    pending = list(arguments)
    while pending:
        value = pending.pop()
        if type(value) in _IMMUTABLE or id(value) in found or is_handle(value):
            continue
        if isinstance(value, tuple):
            pending += value
        elif is_mutable(value):
            found[id(value)] = value
            if _is_container(value):
                items = value.values() if isinstance(value, dict) else value
                pending += () if is_flat(items) else items
            elif _has_state(value):
                pending += vars(value).values()
    return list(found.values())


def is_flat(items: Iterable[Any]) -> bool:
    return _IMMUTABLE.issuperset(map(type, items))


def is_mutable(value: Any) -> bool:
    if is_handle(value):
        return False
    kinds = (dict, np.ndarray, np.random.Generator, *_SEQUENCES, *_BUFFERS)
    return isinstance(value, kinds) or _is_table(value) or _has_state(value)


def contents(value: Any) -> Any:
    """A copy of the top level of a mutable value."""
    if type(value) is list or isinstance(value, np.ndarray) or _is_table(value):
        return value.copy()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, _BUFFERS):
        return None if value.closed else (value.getvalue(), value.tell())
    if isinstance(value, _SEQUENCES):
        return list(value)
    return dict(value if isinstance(value, dict) else vars(value))


def has_changed(value: Any, before: Any) -> bool:
    if isinstance(value, np.ndarray):
        return bool(value.shape != before.shape or value.tobytes() != before.tobytes())
    if _is_table(value):
        return not (value.equals(before) and value.index.names == before.index.names)
    now = value if type(value) is list else contents(value)
    if isinstance(value, np.random.Generator):
        return repr(now) != repr(before)
    if isinstance(value, _BUFFERS):
        return bool(now != before)
    if isinstance(now, dict):
        now, before = [*now, *now.values()], [*before, *before.values()]
    return len(now) != len(before) or not all(map(operator.is_, now, before))


def refill(value: Any, new: Any) -> None:
    """Give a mutable value new contents, in place."""
    if _is_table(value):
        value.__init__(new)
    elif isinstance(value, np.ndarray):
        value.resize(new.shape, refcheck=False) if value.size == new.size != 0 else None
        value[...] = new
    elif isinstance(value, np.random.Generator):
        # Only its place in its stream: a generator that gave zeros would make a test easy.
        state: Any = value.bit_generator.state
        if state["bit_generator"] == "PCG64":
            state["state"]["state"] = new["state"]["state"]
            value.bit_generator.state = state | {k: new[k] for k in ("has_uint32", "uinteger")}
    elif isinstance(value, _BUFFERS):
        value.close() if new is None else _rewrite(value, *new)
    elif isinstance(value, _SEQUENCES):
        value.clear()
        value.update(new) if isinstance(value, set) else value.extend(new)
    else:
        holder = value if isinstance(value, dict) else vars(value)
        holder.clear()
        for key, item in new.items():
            holder[key] = item


class Ties:
    """A small value that has crossed stays the same value for a while, as in one process.

    So a test sees that an object moved the array which it was made from, or that two share a
    list. This is the student's end. The judge keeps its copies under the same keys.
    """

    def __init__(self) -> None:
        self._values: dict[str, tuple[Any, Any]] = {}  # each with its contents as last sent
        self._count = 0

    def references(self) -> dict[int, list[Any]]:
        return {id(value): ["tied", key] for key, (value, _) in self._values.items()}

    def changes(self) -> list[tuple[str, Any]]:
        """A value that nothing else refers to can change no more, and is let go."""
        changed = []
        for key in list(self._values):
            value, before = self._values[key]
            if not has_changed(value, before):
                if sys.getrefcount(self._values[key][0]) <= _OUR_REFERENCES:
                    del self._values[key]
            elif _can_be_tied(value):
                self._values[key] = value, (now := contents(value))
                changed.append((key, now))
            else:
                del self._values[key]
        return changed

    def add(self, crossed: list[Any]) -> dict[str, Any]:
        added = {}
        for value in filter(_can_be_tied, crossed[:MOST_TIED]):
            self._count += 1
            added[key := str(self._count)] = value
            self._values[key] = value, contents(value)
            self._values.pop(str(self._count - MOST_TIED), None)
        return added


def _can_be_tied(value: Any) -> bool:
    """It must be small, and hold nothing that could change unseen."""
    if type(value) is np.ndarray:
        return value.size <= _MOST_ITEMS and not value.dtype.hasobject
    if type(value) not in (list, set, dict) or len(value) > _MOST_ITEMS:
        return False
    return is_flat(value) and (type(value) is not dict or is_flat(value.values()))


def _rewrite(buffer: Any, content: Any, place: int) -> None:
    buffer.seek(0)
    buffer.truncate()
    buffer.write(content)
    buffer.seek(place)


def copy_of_file(file: Any) -> tuple[Any, ...]:
    """How to pickle a binary file that is open for reading. cloudpickle knows only text files."""
    place = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(place)
    return io.BytesIO, (), (content, place, {"name": file.name, "mode": file.mode})


def stays_with_the_judge(value: Any) -> bool:
    """Whether the student's code must call it from afar, as a copy would not act alike.

    A function with no state goes as a copy, as an integrator may call it a million times.
    """
    if isinstance(value, types.FunctionType):
        is_method = value.__qualname__.rpartition(".")[0].rpartition(".")[2] not in ("", "<locals>")
        return not is_method and not _is_stateless(value, set())
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return isinstance(value.__self__, (dict, *_SEQUENCES)) or _is_own(value.__self__)
    return isinstance(value, types.GeneratorType) or _is_mock(value)


def _is_stateless(value: Any, seen: set[int]) -> bool:
    if isinstance(value, tuple):
        return all(_is_stateless(item, seen) for item in value)
    if not isinstance(value, types.FunctionType):
        fixed = isinstance(value, (*_CODE[:2], types.BuiltinFunctionType, np.ufunc))
        return is_handle(value) or fixed or (is_data(value) and not _is_container(value))
    if value.__module__ != "__main__" or id(value) in seen:
        return True
    seen.add(id(value))
    steps = list(_instructions(value.__code__))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    if any(n not in value.__globals__ and not hasattr(builtins, n) for n in names):
        return False  # it uses a name of the student's
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    used += [*(cell.cell_contents for cell in value.__closure__ or ()), value.__defaults__]
    stores = any(step.opname in _STORES for step in steps)
    return not stores and all(_is_stateless(item, seen) for item in used)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _is_container(value: Any) -> bool:
    return isinstance(value, (dict, *_SEQUENCES))


def _is_table(value: Any) -> bool:
    kind = type(value)
    return kind.__name__ in ("Series", "DataFrame") and kind.__module__.startswith("pandas")


def _is_own(value: Any) -> bool:
    return type(value).__module__ == "__main__"


def _is_mock(value: Any) -> bool:
    return type(value).__module__ == "unittest.mock" and callable(value)


def _has_state(value: Any) -> bool:
    if isinstance(value, (*_CODE, io.IOBase)) or _is_mock(value) or is_data(value):
        return False
    return hasattr(value, "__dict__") and not type(value).__module__.startswith("matplotlib")
