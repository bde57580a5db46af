"""A value that has crossed the line stays the same value for a while, as in one process.

So a test sees that an object moved the array which it was made from, or that two share a list.
"""

from typing import Any

import numpy as np

from gradekit.engine.guest.judging import lending

MOST_TIED = 8  # the latest values, as each is looked at after every call
_MOST_ITEMS = 200


class Ties:
    """The student's end. The judge keeps its copies under the same keys."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[Any, Any]] = {}  # each with its contents as last sent
        self._count = 0

    def references(self) -> dict[int, list[Any]]:
        return {id(value): ["tied", key] for key, (value, _) in self._values.items()}

    def changes(self) -> list[tuple[str, Any]]:
        changed = []
        for key, (value, before) in list(self._values.items()):
            if not lending.has_changed(value, before):
                continue
            if _can_be_tied(value):
                self._values[key] = value, (now := lending.contents(value))
                changed.append((key, now))
            else:
                del self._values[key]
        return changed

    def add(self, crossed: list[Any]) -> dict[str, Any]:
        added = {}
        for value in filter(_can_be_tied, crossed[:MOST_TIED]):
            self._count += 1
            added[key := str(self._count)] = value
            self._values[key] = value, lending.contents(value)
            self._values.pop(str(self._count - MOST_TIED), None)
        return added


def _can_be_tied(value: Any) -> bool:
    """It must be small, and hold nothing that could change unseen."""
    if type(value) is np.ndarray:
        return value.size <= _MOST_ITEMS and not value.dtype.hasobject
    if type(value) not in (list, set, dict) or len(value) > _MOST_ITEMS:
        return False
    return lending.is_flat(value) and (type(value) is not dict or lending.is_flat(value.values()))
