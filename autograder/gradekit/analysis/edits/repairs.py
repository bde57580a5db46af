"""The edits that might put an answer right, with the likeliest first."""

import ast
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from gradekit.analysis.edits.answer import Answer, Edit, Size, essence
from gradekit.analysis.edits.candidates import candidates
from gradekit.analysis.edits.vocabulary import (
    spare_variables,
    unused_parameters,
    with_same_parameters,
)
from gradekit.analysis.names import BUILTIN
from gradekit.analysis.syntax import parse

MOST_NODES = 1_500  # in an answer that is searched
_MOST_RANKED = 4_000  # edits of one size
_PAIRED = 32  # of the likeliest slips are also tried two at a time
_DOUBT, _FOR_AN_UNUSED_NAME, _FOR_A_WHOLE_VALUE = 3, 15, 6  # in points of nearness
_NAME = re.compile(rb"\w+")
# How many of each size are tried in each round, so that a short search meets every size.
_ROUNDS = ((24, 8, 6, 10), (100, 40, 24, 40), (300, 200, 60, 200), (700, 1200, 300, 300))


class Repairs(Answer):
    """For one cell. `right` holds right answers, and `given` the notebook's names above it."""

    def __init__(self, source: str, right: Sequence[str], given: Iterable[str]) -> None:
        super().__init__(source)
        self._right = [with_same_parameters(tree, self.tree) for tree in map(parse, right) if tree]
        self._given = set(given) | BUILTIN
        self._targets = [essence(ast.unparse(tree).encode()) for tree in self._right]
        unused = (*unused_parameters(self.tree), *spare_variables(self.tree))
        self._unused = {name.encode() for name in unused}
        self._nearness: dict[tuple[Edit, ...], float] = {}

    def likeliest(self) -> list[Edit]:
        """Within each size, those that bring the answer nearest to a right one come first."""
        tried, found = [0] * len(Size), list[Edit]()
        for counts in _ROUNDS:
            for size, count in zip(Size, counts, strict=True):
                found += self._ranked[size][tried[size] : count]
            tried = list(counts)
        return found

    def likeliest_pairs(self) -> list[tuple[Edit, Edit]]:
        slips = self._ranked[Size.SLIP][: 8 * _PAIRED]
        nearest = sorted(slips, key=lambda edit: -self.nearness([edit]))
        in_turn = dict.fromkeys(itertools.chain(*zip(nearest, slips, strict=True)))
        paired = list(in_turn)[:_PAIRED]
        twins = [
            (one, other)
            for one, other in itertools.combinations(slips[: 3 * _PAIRED], 2)
            if one.what == other.what and (one.text == other.text or "`" not in one.what)
        ]
        return twins[:_PAIRED] + [(a, b) for place, b in enumerate(paired) for a in paired[:place]]

    def brings_nearer(self, edit: Edit) -> bool:
        return self.nearness([edit]) > self.nearness([])

    def nearness(self, edits: Sequence[Edit]) -> float:
        """To the nearest right answer: as text, and as a bag of symbols in any order."""
        if (key := tuple(edits)) not in self._nearness:
            self._nearness[key] = self._measure_nearness(edits)
        return self._nearness[key]

    def _measure_nearness(self, edits: Sequence[Edit]) -> float:
        parts, start = [], 0
        for edit in sorted(edits):
            parts += [essence(self.text[start : edit.start]), essence(edit.text)]
            start = edit.stop
        texts, bags = zip(*parts, essence(self.text[start:]), strict=True)
        text, bag = "".join(texts), "".join(sorted("".join(bags)))
        ratios = (fuzz.ratio(text, other) + fuzz.ratio(bag, its) for other, its in self._targets)
        return max(ratios, default=0)

    def length_of(self, edit: Edit) -> int:
        """How many characters it changes."""
        before, after = (
            essence(text)[0] for text in (self.text[edit.start : edit.stop], edit.text)
        )
        return Levenshtein.distance(before, after)

    @functools.cached_property
    def _ranked(self) -> dict[Size, list[Edit]]:
        found: dict[Size, list[Edit]] = {size: [] for size in Size}
        seen = {hash(self.code())}
        is_small = len(self.lines) <= MOST_NODES
        edits = candidates(self, self._given, self._right) if is_small else ()
        for edit in sorted(edits, key=lambda edit: (edit.size, edit.stop - edit.start)):
            if (
                len(found[edit.size]) < _MOST_RANKED
                and (code := hash(self.code([edit]))) not in seen
            ):
                seen.add(code)
                found[edit.size].append(edit)
        # One of few edits of its kind, such as `max` for `min`, is likelier than one of many.
        kinds = Counter((size, _kind(edit.what)) for size in Size for edit in found[size])

        def likelihood(edit: Edit) -> float:
            doubt = _DOUBT * math.log(kinds[edit.size, _kind(edit.what)])
            is_wanted = not self._unused.isdisjoint(_NAME.findall(edit.text))
            is_whole = edit.size is Size.STEP and self.is_whole(edit)
            bonus = _FOR_AN_UNUSED_NAME * is_wanted + _FOR_A_WHOLE_VALUE * is_whole
            return self.nearness([edit]) - doubt + bonus

        return {size: sorted(found[size], key=likelihood, reverse=True) for size in Size}


@functools.lru_cache(maxsize=2048)
def _kind(what: str) -> str:
    return re.sub("`.*`", "", what)
