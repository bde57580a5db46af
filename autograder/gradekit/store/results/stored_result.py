"""A result as the gradebook keeps it: JSON, beside the version of its form.

A field that has a default may be added to `Result` or `CellResult` under the same version. Any
other change needs a new version, and a step in `load_result` that reads the old one.

Version 1 was written by 0.1.0. Its digests of answers leave out the files that they show.
"""

import dataclasses
import functools
import hashlib
import json
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any

from gradekit.errors import GradekitError
from gradekit.model.result import Result

VERSION = 2


def dump_result(result: Result) -> str:
    return json.dumps(result, default=vars)


def load_result(record: str, version: int = VERSION) -> Result:
    if version > VERSION:
        raise GradekitError("The gradebook holds results from a newer gradekit. Upgrade gradekit.")
    result: Result = _reader(Result)(json.loads(record))
    return result


def came_with(result: Result, filename: str, content: bytes) -> bool:
    """Whether an executed notebook is from the run that gave this result, as far as is known."""
    expected = result.notebooks.get(filename)
    return expected in (None, hashlib.sha256(content).hexdigest())


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    """A function that makes a value of this type from its JSON. Unknown fields are left out."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _dataclass_reader(kind)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    container, inside = typing.get_origin(kind), typing.get_args(kind)
    if container in (list, tuple):
        item = _reader(inside[0])
        return lambda stored: container(map(item, stored))
    if type(None) in inside and (present := _reader(inside[0])) is not _as_it_is:
        return lambda stored: None if stored is None else present(stored)
    return _as_it_is


def _dataclass_reader(kind: Any) -> Callable[[Any], Any]:
    fields = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
    converted = {name: read for name, read in fields.items() if read is not _as_it_is}

    def read_fields(stored: dict[str, Any]) -> Any:
        if not stored.keys() <= fields.keys():
            stored = {name: stored[name] for name in stored.keys() & fields.keys()}
        for name in converted:
            if name in stored:
                stored[name] = converted[name](stored[name])
        return kind(**stored)

    return read_fields


def _as_it_is(stored: Any) -> Any:
    return stored
