"""The cells that were not moved, which show where any other cell belongs."""

import bisect
from collections.abc import Iterable
from operator import itemgetter

Match = tuple[int, int]  # an index in the submission, and a position in the source


class Anchors:
    """The longest run of matches that is in order in both notebooks."""

    def __init__(self, matches: Iterable[Match], end: Match) -> None:
        self._run = [(-1, -1), *_longest_run(sorted(matches)), end]

    def positions(self) -> dict[int, int]:
        """By index in the submission."""
        return dict(self._run[1:-1])

    def around(self, position: int) -> tuple[Match, Match]:
        """The nearest anchors above and below a source cell."""
        at = bisect.bisect_left(self._run, position, key=itemgetter(1))
        return self._run[at - 1], self._run[at + (self._run[at][1] == position)]

    def window(self, position: int) -> range:
        """The indexes at which a source cell lies if it was not moved."""
        (start, _), (stop, _) = self.around(position)
        return range(start + 1, stop)

    def add(self, index: int, position: int) -> None:
        """Take in a new match, if it is in order."""
        at = bisect.bisect_left(self._run, position, key=itemgetter(1))
        if self._run[at][1] != position and index in self.window(position):
            self._run.insert(at, (index, position))


def _longest_run(matches: list[Match]) -> list[Match]:
    ends: list[Match] = []  # the lowest match that ends a run of each length
    before: dict[Match, Match | None] = {}
    for match in matches:
        length = bisect.bisect_left(ends, match[1], key=itemgetter(1))
        if length == len(ends) or ends[length][1] > match[1]:
            before[match] = ends[length - 1] if length else None
            ends[length : length + 1] = [match]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = before[last]
    return run[::-1]
