"""Score pairs of people by how unlikely it is that their answers are so alike by chance.

Each question gives odds: how many times likelier its matches are if one answer came from the
other. A pair's score is the logarithm of the odds over all the questions.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gradekit.similarity.traces import VIEWS_OF_CODE, Trace

# A piece that more people have is ignored. That keeps the time in step with the size of the class.
MOST_SHARERS = 150
_ROWS_AT_ONCE = 256

_UNSHARED = 0.1  # the weight of a piece that nobody else has: it may be a disguise
_UNRELATED, _RELATED = 0.15, 0.8  # the closeness of two answers' code: no evidence, and full
_AS_CLOSE = 0.92  # a third answer with this share of a pair's closeness makes the match commoner
_LONG = dict(zip(VIEWS_OF_CODE, (30, 45, 50), strict=True))  # rare pieces that tell in themselves
_SHARES_COPIED = (0.2, 0.5, 0.95)  # of the questions; the likeliest is taken
_LEAST_ODDS, _MOST_LOG_ODDS = 0.3, 25.0  # from one trace in one question

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Matches:
    """One kind of trace in one question, over a class."""

    odds: sparse.csr_array  # for each pair of people
    pieces: Integers  # sorted
    holders: Integers  # how many people have each

    def holders_of(self, piece: int) -> int:
        """0 for one that the release gave."""
        index = int(np.searchsorted(self.pieces, piece))
        found = index < len(self.pieces) and self.pieces[index] == piece
        return int(self.holders[index]) if found else 0


def match(trace: Trace, pieces: Sequence[Integers]) -> Matches:
    """`pieces` holds the distinct ones of each person, without those that the release gave."""
    counts = [len(own) for own in pieces]
    known, columns, holders = np.unique(
        np.concatenate(pieces), return_inverse=True, return_counts=True
    )
    rare = holders[columns] <= MOST_SHARERS
    rows = np.repeat(np.arange(len(pieces)), counts)
    entries = (np.ones(rare.sum()), (rows[rare], columns[rare]))
    held = sparse.csr_array(entries, shape=(len(pieces), len(known)))
    # Those who left a question blank say nothing about how rare a way to answer it is.
    is_answer = trace in VIEWS_OF_CODE or trace is Trace.WORDS
    people = sum(map(bool, counts)) if is_answer else len(pieces)
    # A piece that only two people have weighs about 1, and one that everyone has almost nothing.
    weights = np.log((people + 1) / np.maximum(holders - 1, 1)) / math.log(people + 2)
    weights[holders == 1] = _UNSHARED
    one_way = _odds_from_each_side(trace, held, weights, people)
    return Matches(one_way.multiply(one_way.T).sqrt(), known, holders)


def _odds_from_each_side(
    trace: Trace, held: sparse.csr_array, weights: Numbers, people: int
) -> sparse.csr_array:
    weighted, by_piece = held.multiply(weights).tocsr(), held.T.tocsr()
    sizes, blocks = weighted.sum(axis=1), []
    for start in range(0, held.shape[0], _ROWS_AT_ONCE):
        shared = (weighted[start : start + _ROWS_AT_ONCE] @ by_piece).tocoo()
        closeness = shared.data / np.sqrt(sizes[shared.row + start] * sizes[shared.col])
        least = _UNRELATED * _AS_CLOSE if trace in VIEWS_OF_CODE else 0
        near = (shared.row + start != shared.col) & (closeness > least)
        rows, columns, closeness = shared.row[near], shared.col[near], closeness[near]
        as_close = _count_as_close(rows, closeness)
        log_odds = _log_odds(trace, shared.data[near], closeness, as_close, people)
        odds = np.expm1(log_odds)
        telling = odds > _LEAST_ODDS
        entries = (odds[telling], (rows[telling], columns[telling]))
        blocks.append(sparse.csr_array(entries, shape=shared.shape))
    return sparse.vstack(blocks, format="csr")


def _count_as_close(rows: Integers, closeness: Numbers) -> Integers:
    """For each entry, how many in its row are about as close, itself included."""
    ordered = np.sort(2.0 * rows + closeness)  # closeness is at most 1, so rows do not mix
    ends = np.searchsorted(ordered, 2.0 * rows + 1.5)
    return ends - np.searchsorted(ordered, 2.0 * rows + _AS_CLOSE * closeness)


def _log_odds(
    trace: Trace, amount: Numbers, closeness: Numbers, as_close: Integers, people: int
) -> Numbers:
    """`amount` is the weight of the shared pieces, and `as_close` answers match about as well."""
    rarity = people / as_close
    if trace in VIEWS_OF_CODE:
        strength = np.clip((closeness - _UNRELATED) / (_RELATED - _UNRELATED), 0, 1)
        found = strength * (np.log(rarity) + 2 * np.log1p(amount / _LONG[trace] / as_close))
    elif trace is Trace.COMMENTS:  # they may come from a lecture, a book or an editor
        found = np.minimum(amount, 1.4 * np.log(rarity))
    elif trace is Trace.WRONG_VALUES:
        found = closeness * np.log(rarity)
    elif trace is Trace.CELL_IDS:  # editors draw them at random
        found = 15 * amount
    else:  # long texts on one subject share a few phrases by chance
        found = 0.5 * amount * np.minimum(1, 3 * np.sqrt(closeness))
    # However long it is, what much of the class has says little about any two of them.
    bounded: Numbers = np.minimum(found, np.minimum(rarity - 1, _MOST_LOG_ODDS))
    return bounded


def scores(
    questions: Sequence[Mapping[Trace, Matches]], answered: NDArray[np.bool_]
) -> sparse.coo_array:
    """For each pair, in the upper triangle. `answered` has a row for each person.

    A copier tends to disguise all the questions alike, so each view of the code is tried for the
    whole submission, and the best counts.
    """
    candidates = []
    for view in VIEWS_OF_CODE:
        others = [trace for trace in Trace if trace not in VIEWS_OF_CODE]
        odds = [
            sparse.triu(sum(matches[trace].odds for trace in (view, *others)), k=1, format="csr")
            for matches in questions
        ]
        handicap = 0 if view is Trace.STRUCTURE else 1
        candidates += [_score(odds, answered, share, handicap) for share in _SHARES_COPIED]
    return functools.reduce(sparse.csr_array.maximum, candidates).tocoo()


def _score(
    odds: Sequence[sparse.csr_array], answered: NDArray[np.bool_], share: float, handicap: float
) -> sparse.csr_array:
    """If each question was copied with probability `share`, one that differs counts against."""
    pairs = sparse.coo_array(sum((each * (share / (1 - share))).log1p() for each in odds))
    compared = np.maximum((answered[pairs.row] & answered[pairs.col]).sum(axis=1), 1)
    score = pairs.data + compared * math.log(1 - share) - handicap
    return sparse.csr_array((np.maximum(score, 0), (pairs.row, pairs.col)), shape=pairs.shape)


def least_score(people: int, questions: int) -> float:
    """More people and more questions give more chances of a coincidence."""
    return math.log(people) + 2 + 0.25 * questions
