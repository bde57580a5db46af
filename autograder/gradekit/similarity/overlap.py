"""How much each pair of answers has in common, and how many other answers are as close."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# A piece, or a likeness, that more people have is ignored. That keeps the time and the memory in
# step with the size of the class.
MOST_SHARERS = 150
SAME = 0.999  # the closeness of answers with the same pieces, allowing for rounding
_ROWS_AT_ONCE = 256
_UNSHARED = 0.05  # the weight of a piece that nobody else has: it may be a disguise
_AS_CLOSE = 0.85  # a third answer with this share of a pair's closeness makes the match commoner

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Census:
    """The pieces of one kind in one question, over a class."""

    pieces: Integers  # sorted
    holders: Integers  # how many people have each

    def holders_of(self, piece: int) -> int:
        """0 for one that the release gave."""
        index = int(np.searchsorted(self.pieces, piece))
        found = index < len(self.pieces) and self.pieces[index] == piece
        return int(self.holders[index]) if found else 0


@dataclass(frozen=True)
class Overlap:
    """Each array has an entry for each pair that has something in common."""

    census: Census
    pairs: sparse.coo_array  # the upper triangle; it holds the weight of the shared pieces
    closeness: Numbers  # 1 if they have the same pieces
    as_close: Numbers  # how many answers match one of the two about as well, the other included
    rarity: Numbers  # so one answer in this many does

    def matrix(self, values: Numbers) -> sparse.csr_array:
        found = sparse.csr_array((values, self.pairs.coords), shape=self.pairs.shape)
        found.eliminate_zeros()
        return found


def overlap(
    pieces: Sequence[Integers], people: int, least_closeness: float = 0, exact: bool = False
) -> Overlap:
    """`pieces` holds the distinct ones of each person. `people` could have had any of them.

    With `exact`, answers that are only near do not make a match of the very same pieces commoner.
    """
    known, columns, holders = np.unique(
        np.concatenate(pieces), return_inverse=True, return_counts=True
    )
    rare = holders[columns] <= MOST_SHARERS
    rows = np.repeat(np.arange(len(pieces)), [len(own) for own in pieces])
    entries = (np.ones(rare.sum()), (rows[rare], columns[rare]))
    held = sparse.csr_array(entries, shape=(len(pieces), len(known)))
    # A piece that only two people have weighs about 1, and one that everyone has almost nothing.
    weights = np.log((people + 1) / np.maximum(holders - 1, 1)) / math.log(people + 2)
    weights[holders == 1] = _UNSHARED
    weighted = held.multiply(weights).tocsr()
    sizes = weighted.sum(axis=1)
    amounts, counts = _nearest(weighted, held.T.tocsr(), sizes, least_closeness, exact)
    from_both_sides = sparse.triu(counts.multiply(counts.T), format="csr").sqrt()
    pairs = amounts.multiply(from_both_sides > 0).sorted_indices().tocoo()
    closeness = pairs.data / np.sqrt(sizes[pairs.row] * sizes[pairs.col])
    as_close = from_both_sides.sorted_indices().data
    return Overlap(Census(known, holders), pairs, closeness, as_close, people / as_close)


def _nearest(
    weighted: sparse.csr_array,
    by_piece: sparse.csr_array,
    sizes: Numbers,
    least: float,
    exact: bool,
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """For each person's neighbours, the weight that they share, and how many are as close."""
    amounts, counts = [], []
    for start in range(0, len(sizes), _ROWS_AT_ONCE):
        shared = (weighted[start : start + _ROWS_AT_ONCE] @ by_piece).tocoo()
        closeness = shared.data / np.sqrt(sizes[shared.row + start] * sizes[shared.col])
        near = np.flatnonzero((shared.row + start != shared.col) & (closeness > least * _AS_CLOSE))
        as_close = _count_as_close(shared.row[near], closeness[near], exact)
        kept = (as_close <= MOST_SHARERS) & (closeness[near] > least)
        places = (shared.row[near[kept]], shared.col[near[kept]])
        amounts.append(sparse.csr_array((shared.data[near[kept]], places), shape=shared.shape))
        counts.append(sparse.csr_array((as_close[kept], places), shape=shared.shape))
    return sparse.vstack(amounts, format="csr"), sparse.vstack(counts, format="csr")


def _count_as_close(rows: Integers, closeness: Numbers, exact: bool) -> Integers:
    """For each entry, how many in its row are about as close, itself included."""
    ordered = np.sort(2.0 * rows + closeness)  # closeness is at most 1, so rows do not mix
    ends = np.searchsorted(ordered, 2.0 * rows + 1.5)
    least = np.where(exact & (closeness > SAME), SAME, _AS_CLOSE * closeness)
    return np.asarray(ends - np.searchsorted(ordered, 2.0 * rows + least))
