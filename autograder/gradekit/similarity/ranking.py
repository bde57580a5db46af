"""Score pairs of people by how unlikely it is that their answers are so alike by chance.

Each question gives odds: how many times likelier its matches are if one answer came from the
other. A pair's score is the logarithm of the odds over all the questions.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp, softmax

from gradekit.similarity.overlap import SAME, Census, Integers, Numbers, Overlap, overlap
from gradekit.similarity.traces import VIEWS_OF_CODE, Trace

# These were fitted to planted copies. docs/similarity.md says how.
_UNRELATED = 0.15  # code that is no closer than this is no evidence
_LONG = 200  # each such weight of shared code, some 15 rare lines, adds 1 to the score
_REWORKED = 0.3  # the odds from code that is only near, as a share of those from the same structure
_COMMENTS_KEPT = 0.2  # a copier often deletes them
_SHARES_COPIED = (0.2, 0.5, 0.95)  # of the questions
_COPIERS = 0.01  # the share of a class that is taken to copy, before any is found
_LEAST_SCORE = 5.0  # a small class says little about what is rare

_ROUNDS = 5  # of fitting to the class, which settles quickly
_LEAST_ODDS, _MOST_LOG_ODDS = 0.3, 25.0  # from one trace in one question
_IN_EVERY_ANSWER = (*VIEWS_OF_CODE, Trace.WORDS)


@dataclass(frozen=True)
class Evidence:
    """From one question, for each pair of people, in the upper triangle."""

    census: dict[Trace, Census]
    code: list[sparse.csr_array]  # the odds if a copy is as typed, is disguised, or is reworked
    others: dict[Trace, sparse.csr_array]  # the odds from each trace that is not code

    def odds(self) -> dict[Trace, sparse.csr_array]:
        return {Trace.STRUCTURE: reduce(sparse.csr_array.maximum, self.code), **self.others}


def weigh(everyone: Sequence[Mapping[Trace, Integers]]) -> Evidence:
    """Takes each person's distinct pieces, without those that the release gave."""
    found = {trace: _overlap(trace, [own[trace] for own in everyone]) for trace in Trace}
    others = {
        trace: shared.matrix(_odds(trace, shared))
        for trace, shared in found.items()
        if trace not in VIEWS_OF_CODE
    }
    code = _odds_from_code(found[Trace.STRUCTURE], found[Trace.TYPED])
    return Evidence({trace: shared.census for trace, shared in found.items()}, code, others)


def _overlap(trace: Trace, pieces: Sequence[Integers]) -> Overlap:
    # Those who left a question blank say nothing about how rare a way to answer it is.
    people = sum(len(own) > 0 or trace not in _IN_EVERY_ANSWER for own in pieces)
    least = _UNRELATED if trace in VIEWS_OF_CODE else 0
    return overlap(pieces, people, least, exact=trace is Trace.STRUCTURE)


def _odds_from_code(structure: Overlap, typed: Overlap) -> list[sparse.csr_array]:
    """Structure says if one could be a copy, and each view says how rare the match is.

    Shared details make a common structure rare. But a disguise changes the details, and then they
    would hide a rare structure. So the two views count equally.
    """
    in_outline, in_detail = _odds_from_view(structure), _odds_from_view(typed)
    # Code that cannot be parsed has no structure, and is judged by its details alone.
    odds = in_detail + (in_outline - in_detail.multiply(in_outline > 0)) / 2
    as_typed = typed.matrix(typed.closeness)
    closeness = structure.matrix(structure.closeness).maximum(as_typed)
    return [
        in_detail.multiply(as_typed > SAME),
        odds.multiply(closeness > SAME),
        _REWORKED * odds.multiply(closeness),
    ]


def _odds_from_view(shared: Overlap) -> sparse.csr_array:
    amount = shared.pairs.data / np.sqrt(shared.as_close)
    length = 0.5 * np.log1p(amount) + amount / _LONG
    return shared.matrix(np.exp(_bounded(np.log(shared.rarity) + length, shared)))


def _odds(trace: Trace, shared: Overlap) -> Numbers:
    amount = shared.pairs.data
    if trace is Trace.COMMENTS:  # they may come from a lecture, a book or an editor
        most = np.log(shared.rarity) + 2 * np.log1p(amount / 3 / shared.as_close)
        log_odds = np.minimum(amount, most) + math.log(_COMMENTS_KEPT)
    elif trace is Trace.WRONG_VALUES:
        log_odds = shared.closeness * np.log(shared.rarity)
    elif trace is Trace.CELL_IDS:  # editors draw them at random
        log_odds = 15 * amount
    else:  # long texts on one subject share a few phrases by chance
        log_odds = 0.5 * amount * np.minimum(1, 3 * np.sqrt(shared.closeness))
    odds = np.expm1(_bounded(log_odds, shared))
    return np.where(odds > _LEAST_ODDS, odds, 0)


def _bounded(log_odds: Numbers, shared: Overlap) -> Numbers:
    """However long it is, what much of the class has says little about any two of them."""
    return log_odds.clip(max=np.minimum(shared.rarity - 1, _MOST_LOG_ODDS))


def rank(
    questions: Sequence[Evidence], answered: NDArray[np.bool_]
) -> tuple[sparse.coo_array, float]:
    """Each pair's score, in the upper triangle, and the least for which copying is likely.

    `answered` has a row for each person. The clear copies in a class show how common copying is
    there, and how well it is disguised. A weaker match counts for more if it is of their kind.
    """
    pairs = sparse.coo_array(sum(sum(question.odds().values()) for question in questions))
    if not pairs.nnz:
        return pairs, _LEAST_SCORE
    by_disguise = _log_odds_by_disguise(questions, answered, pairs)
    people = len(answered)
    copies = np.zeros(len(by_disguise))  # found so far, with each degree of disguise
    for _ in range(_ROUNDS):
        usual = (copies + 1) / (copies + 1).sum()
        weighted = by_disguise + np.log(usual)[:, None]
        scores = logsumexp(weighted, axis=0)
        even_odds = math.log(math.comb(people, 2) / (_COPIERS * people + copies.sum()))
        # Each person counts by their best pair alone, or one cluster would speak for the class.
        order = np.argsort(-scores)
        best = order[np.unique(np.transpose(pairs.coords)[order], return_index=True)[1] // 2]
        copies = softmax(weighted[:, best], axis=0) @ (scores[best] >= even_odds) / 2
    return sparse.coo_array((scores, pairs.coords), shape=pairs.shape), max(even_odds, _LEAST_SCORE)


def _log_odds_by_disguise(
    questions: Sequence[Evidence], answered: NDArray[np.bool_], pairs: sparse.coo_array
) -> Numbers:
    """A row for each degree of disguise: a copier takes any share, but treats all of it alike."""
    shares = np.array(_SHARES_COPIED)[:, None, None]
    # Each question that both answered counts against, until its odds make up for that.
    compared = np.maximum((answered[pairs.row] & answered[pairs.col]).sum(axis=1), 1)
    log_odds = compared * np.log(1 - shares)
    for question in questions:
        others = sum(question.others.values())
        odds = np.array([(code + others)[pairs.coords] for code in question.code])
        log_odds = log_odds + np.log1p(shares / (1 - shares) * odds)
    return np.asarray(logsumexp(log_odds, axis=0) - math.log(len(shares)))
