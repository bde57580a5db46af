"""Score pairs of people by how unlikely it is that their answers are so alike by chance.

Each question gives odds: how many times likelier its matches are if one answer came from the
other. A pair's score is the logarithm of the odds over all the questions.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gradekit.similarity.overlap import Census, Integers, Numbers, Overlap, overlap
from gradekit.similarity.traces import VIEWS_OF_CODE, Trace

# These were fitted to planted copies. docs/similarity.md says how.
_UNRELATED = 0.15  # code that is no closer than this is no evidence
_LONG = 200  # each such weight of shared code, some 15 rare lines, adds 1 to the score
_REWORKED = 0.3  # the odds from code that is only near, as a share of those from the same structure
_COMMENTS_KEPT = 0.2  # a copier often deletes them
_SHARES_COPIED = (0.2, 0.5, 0.95)  # of the questions
_COPIERS = 0.01  # the share of a class that is taken to copy, before any is found
_LEAST_SCORE = 5.0  # a small class says little about what is rare

_SAME = 0.999  # closeness, allowing for rounding
_LEAST_ODDS, _MOST_LOG_ODDS = 0.3, 25.0  # from one trace in one question
_IN_EVERY_ANSWER = (*VIEWS_OF_CODE, Trace.WORDS)


@dataclass(frozen=True)
class Evidence:
    """From one question, for each pair of people, in the upper triangle."""

    census: dict[Trace, Census]
    if_kept: sparse.csr_array  # the odds from the code, if a copy has its source's structure
    if_reworked: sparse.csr_array  # and if it may have been changed in any way
    others: dict[Trace, sparse.csr_array]  # the odds from each trace that is not code

    def odds(self) -> dict[Trace, sparse.csr_array]:
        return {Trace.STRUCTURE: self.if_kept.maximum(self.if_reworked), **self.others}


def weigh(everyone: Sequence[Mapping[Trace, Integers]]) -> Evidence:
    """Takes each person's distinct pieces, without those that the release gave."""
    found = {trace: _overlap(trace, [own[trace] for own in everyone]) for trace in Trace}
    others = {
        trace: shared.matrix(_odds(trace, shared))
        for trace, shared in found.items()
        if trace not in VIEWS_OF_CODE
    }
    code = _odds_from_code(found[Trace.STRUCTURE], found[Trace.TYPED])
    return Evidence({trace: shared.census for trace, shared in found.items()}, *code, others)


def _overlap(trace: Trace, pieces: Sequence[Integers]) -> Overlap:
    # Those who left a question blank say nothing about how rare a way to answer it is.
    people = sum(len(own) > 0 or trace not in _IN_EVERY_ANSWER for own in pieces)
    return overlap(pieces, people, _UNRELATED if trace in VIEWS_OF_CODE else 0)


def _odds_from_code(
    structure: Overlap, typed: Overlap
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Structure says if one could be a copy, and each view says how rare the match is.

    Shared details make a common structure rare. But a disguise changes the details, and then they
    would hide a rare structure. So the two views count equally.
    """
    in_outline, in_detail = _odds_from_view(structure), _odds_from_view(typed)
    # Code that cannot be parsed has no structure, and is judged by its details alone.
    odds = in_detail + (in_outline - in_detail.multiply(in_outline > 0)) / 2
    closeness = structure.matrix(structure.closeness).maximum(typed.matrix(typed.closeness))
    return odds.multiply(closeness > _SAME), _REWORKED * odds.multiply(closeness)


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
    bounded: Numbers = np.minimum(log_odds, np.minimum(shared.rarity - 1, _MOST_LOG_ODDS))
    return bounded


def scores(questions: Sequence[Evidence], answered: NDArray[np.bool_]) -> sparse.coo_array:
    """For each pair, in the upper triangle. `answered` has a row for each person.

    The odds are averaged over the ways to copy: any share of the questions, and with their
    structure kept or reworked. A copier tends to treat all the questions alike.
    """
    pairs = sparse.coo_array(sum(sum(question.odds().values()) for question in questions))
    if not pairs.nnz:
        return pairs
    shares = np.array(_SHARES_COPIED)[:, None, None]
    # Each question that both answered counts against, until its odds make up for that.
    compared = np.maximum((answered[pairs.row] & answered[pairs.col]).sum(axis=1), 1)
    ways = np.repeat(compared * np.log(1 - shares), 2, axis=1)
    for question in questions:
        others = sum(question.others.values())
        odds = [(code + others)[pairs.coords] for code in (question.if_kept, question.if_reworked)]
        ways += np.log1p(shares / (1 - shares) * np.array(odds))
    score = np.logaddexp.reduce(ways.reshape(-1, pairs.nnz)) - math.log(ways[..., 0].size)
    return sparse.coo_array((score, pairs.coords), shape=pairs.shape)


def least_score(scores: sparse.coo_array) -> float:
    """The score from which copying is likelier than chance.

    More people give more chances of a coincidence. Clear copies show that copying is common in
    this class, which makes it a likelier cause of a weaker match too.
    """
    people = scores.shape[0]
    best = np.sort((scores + scores.T).max(axis=1).toarray().ravel())[::-1]  # of each person
    copies = _COPIERS * people + np.arange(people + 1) / 2  # if so many people are in a pair
    even_odds = np.log(math.comb(people, 2) / copies)
    involved = np.flatnonzero(best >= even_odds[1:]).max(initial=-1) + 1
    return max(float(even_odds[involved]), _LEAST_SCORE)
