"""Search for the edits that make the tests pass.

`search` runs in the judge, and puts edits to the tests. It is given them one by one by a `Search`,
which runs beside the student and chooses those that are worth it.
"""

import builtins
import contextlib
import io
import itertools
import json
import re
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from gradekit.grading.explain.shipped.counting import Steps, limit_steps, notebook, steps_limited
from gradekit.grading.explain.shipped.sifting import SLIP, STEP, Candidate, Change, Sieve, Trial
from gradekit.grading.explain.shipped.trying import quietly
from gradekit.grading.explain.shipped.values import read_task

Test = tuple[str, str, float]  # its statements, its last value if that is its score, and its points
_FAILURE = re.compile(r"^(FAILED \(|Traceback \()", re.MULTILINE)
_MOST_TESTED, _MOST_PASSING, _UNLIMITED = 300, 12, 10**12
_WORK_FOR_SINGLES, _WORK_FOR_PAIRS, _WORK_TO_COMPILE = 1_600_000, 900_000, 400
_WORK_FOR_RIVALS = 80_000
_FEWEST_TRIALS = 400  # are made if they take no more than twice the work
_LEADS, _SECONDS = 3, 300  # edits that help, and the edits that are tried with each of them


def judge() -> Any:
    return vars(builtins)["__gradekit_judge__"]


def raise_if_ours(error: BaseException) -> None:
    if type(error).__name__ in ("LineClosed", "KeyboardInterrupt"):
        raise error


def search() -> None:
    """Print each `Candidate` that passes, and the number of an edit that is a first step.

    What the student's process says only chooses among our edits. None of it is shown.
    """
    tests, *for_the_student = read_task()
    passing, verdict = list[Any](), None
    with contextlib.redirect_stdout(io.StringIO()):
        judge().beside(begin_search, *for_the_student)
        for _ in range(_MOST_TESTED):
            if len(passing) == _MOST_PASSING or not (
                found := judge().beside(next_candidate, verdict)
            ):
                break
            start = Steps.work()
            with steps_limited(_UNLIMITED):
                passed = all_pass(tests)
            verdict = passed, Steps.work() - start
            if passed:
                passing.append((list(map(int, found[0])), float(found[1]), list(found[2])))
        step = judge().beside(first_step) if all(found[1] < 1 for found in passing) else None
    print(json.dumps([passing, step]))


def all_pass(tests: list[Test]) -> bool:
    return all(_passes(*test) for test in tests)


def _passes(code: str, score: str, points: float) -> bool:
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            exec(code, notebook())
            value = eval(score, notebook()) if score else True
        return (value is True or value == points) and not _FAILURE.search(complaints.getvalue())
    except BaseException as error:
        raise_if_ours(error)
        return False


class Search:
    """Single edits, then pairs. Once one passes, only its rivals are tried, for a while."""

    def __init__(self, sieve: Sieve, changes: list[Change], pairs: list[Trial]) -> None:
        self._sieve, self._changes, self._pairs = sieve, changes, pairs
        self._best: Trial = ()  # the smallest that has passed
        self._passed: dict[frozenset[tuple[int, int]], int] = {}  # the least size, by its lines
        self._last_step = 0
        # A line that works out one of the solution's values is seldom at fault.
        self._order = sorted(range(len(changes)), key=lambda n: changes[n].variable in sieve.proven)

    def candidates(self) -> Generator[Candidate, tuple[bool, int], None]:
        """For each, it is sent whether the tests passed, and how much work the judge did."""
        singles = ((n,) for n in self._order if self._sieve.reaches(self._changes[n]))
        yield from self._among(itertools.islice(singles, _FEWEST_TRIALS), 2 * _WORK_FOR_SINGLES)
        left = self._last_step - Steps.work() - _WORK_FOR_SINGLES * (not self._best)
        yield from self._among(singles, left)
        # With only the tests to go by, two edits too often pass by chance.
        if not self._best and self._sieve.sees_a_fault:
            yield from self._among(self._paired(), _WORK_FOR_PAIRS)
            yield from self._halves()
        elif self._size(self._best) > STEP and self._sieve.sees_a_fault:
            # A piece of a right answer may only cover two slips on other lines.
            slips = (pair for pair in self._paired() if self._size(pair) == SLIP)
            yield from self._among(slips, 2 * _WORK_FOR_RIVALS)

    def first_step(self) -> int | None:
        """One of the smallest edits, if it puts a part of the result right."""
        slips = [n for n in self._leads() if self._changes[n].is_nearer][:_LEADS]
        return next((n for n in slips if self._sieve.mends_a_part(self._changes[n])), None)

    def _halves(self) -> Generator[Candidate, Any, None]:
        """The tests may ask for less than the table does, and then half of a pair is enough."""
        for number in self._best:
            if self._sieve.run_cells([self._changes[number]]):
                yield Candidate((number,), 1, frozenset())

    def _among(self, trials: Iterable[Trial], work: int) -> Generator[Candidate, Any, None]:
        self._last_step = Steps.work() + work
        for trial in filter(self._is_worth_trying, trials):
            self._last_step -= _WORK_TO_COMPILE
            if Steps.work() > self._last_step:
                return
            found = None
            with contextlib.suppress(Exception):  # such as a list that holds itself
                found = self._sieve.screen(trial, [self._changes[number] for number in trial])
            if not found or (self._best and found.mended < 1):
                continue
            passed, judges_work = yield found
            self._last_step -= judges_work
            if passed and found.mended == 1:
                if not self._best:
                    self._last_step = Steps.work() + self._work_for_rivals(found)
                self._passed[self._lines(trial)] = self._size(trial)
                self._best = min(self._best or trial, trial, key=self._size)

    def _work_for_rivals(self, found: Candidate) -> int:
        """The weaker the evidence for an edit, the longer we look for another."""
        changes = [self._changes[number] for number in found.trial]
        is_plain = all(c.variable in found.sound and not c.takes_out for c in changes)
        return _WORK_FOR_RIVALS * (5 if self._sieve.is_easily_met else 1 if is_plain else 3)

    def _is_worth_trying(self, trial: Trial) -> bool:
        changes = [self._changes[number] for number in trial]
        if any(change.overrides - self._sieve.sound and not change.is_nearer for change in changes):
            return False
        if not self._best:
            return True
        if self._size(self._best) <= STEP and any(change.size > STEP for change in changes):
            return False
        return self._size(trial) < self._passed.get(self._lines(trial), _UNLIMITED)

    def _size(self, trial: Trial) -> int:
        return sum(self._changes[number].size for number in trial)

    def _lines(self, trial: Trial) -> frozenset[tuple[int, int]]:
        return frozenset((self._changes[n].cell, self._changes[n].line) for n in trial)

    def _leads(self) -> list[int]:
        """The single edits that help, with the most helpful first."""
        helps = {trial[0]: help for trial, help in self._sieve.leads.items() if len(trial) == 1}
        return sorted(helps, key=lambda number: (-helps[number], self._changes[number].size))

    def _paired(self) -> Iterator[Trial]:
        """Each edit that helps with the likeliest others, in turn with the likeliest pairs."""
        by_line = defaultdict(list)
        for number in self._leads():
            by_line[self._changes[number].cell, self._changes[number].line].append(number)
        leads = [numbers[0] for numbers in by_line.values()][:_LEADS]
        helping = (number for numbers in by_line.values() for number in numbers[: 2 * _LEADS])
        small = [number for number in self._order if self._changes[number].size <= STEP]
        seconds = dict.fromkeys([*leads, *helping, *small[:_SECONDS]])
        led = ((lead, second) for second in seconds for lead in leads)
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(led, self._pairs))
        pairs = dict.fromkeys(tuple(sorted(pair)) for pair in in_turn if pair)
        return filter(self._go_together, pairs)

    def _go_together(self, trial: Trial) -> bool:
        first, second = sorted(trial, key=self._changes.__getitem__)
        one, other = pair = self._changes[first], self._changes[second]
        are_apart = one.cell != other.cell or one.stop <= other.start
        # A piece of a right answer rewrites the code if it is a condition, and so do two additions.
        pieces = [self._sieve.line_of(change) for change in pair if change.size > STEP]
        steers = any(line.endswith(b":") for line in pieces)
        rewrites = steers or (SLIP not in (one.size, other.size) and one.text != other.text)
        # One edit could take a step out, only for the other to do it somewhere else.
        takes_out = one.takes_out or other.takes_out
        helps_alone = self._sieve.leads.get((second,), 0) >= 1
        may_move_work = takes_out or (self._sieve.may_undo(other, one) and not helps_alone)
        is_reached = any(map(self._sieve.reaches, pair))
        return are_apart and is_reached and not rewrites and not may_move_work


_under_way: list[tuple[Search, Generator[Candidate, Any, None]]] = []


def begin_search(changes: list[tuple[Any, ...]], pairs: list[Trial], *for_the_sieve: Any) -> None:
    time.sleep = lambda _: None  # waiting is no step, so nothing else would bound it
    edits = [Change(*change) for change in changes]
    with quietly():
        sieve = Sieve({edit.variable for edit in edits}, *for_the_sieve)
    _under_way[:] = [(search := Search(sieve, edits, pairs), search.candidates())]


def next_candidate(verdict_on_the_last: tuple[bool, int] | None) -> tuple[Any, ...] | None:
    with quietly(), contextlib.suppress(StopIteration):
        trial, mended, sound = _under_way[0][1].send(verdict_on_the_last)
        limit_steps()  # for the calls that the tests make
        return trial, mended, sorted(sound)
    return None


def first_step() -> int | None:
    with quietly(), contextlib.suppress(Exception):
        return _under_way[0][0].first_step()
    return None
