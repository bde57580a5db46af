"""Find the edits that are worth putting to the tests. It runs beside the student.

The table of the solution's results screens them, with no message to the judge for each.
"""

import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sized
from typing import Any, NamedTuple

from gradekit.grading.explain.shipped.counting import (
    MOST_STEPS,
    Steps,
    TooManySteps,
    compiled,
    limit_steps,
    locals_of,
    notebook,
    noting_lines,
    steps_limited,
)
from gradekit.grading.explain.shipped.drawings import close_other_figures
from gradekit.grading.explain.shipped.trying import ask, quietly
from gradekit.grading.explain.shipped.values import Row, Standard, digest

_FEWEST_STEPS = 1_500  # allowed to one call of an edited answer
_WORK_FOR_SINGLES, _WORK_FOR_PAIRS, _WORK_FOR_RIVALS = 1_600_000, 900_000, 80_000
_WORK_TO_COMPILE = 400
_LEADS, _SECONDS = 3, 300  # edits that help, and the edits that are tried with each of them
_MOST = 0.75  # of the wrong results must be mended
_SMALL = 1  # the size of an edit that brings in no piece of a right answer
_SMALL_INPUTS = 5_000  # bytes
_COPIED = ("list", "dict", "ndarray", "DataFrame", "Series")
_EXACTLY = 1e-6
Trial = tuple[int, ...]  # the numbers of its edits


class Change(NamedTuple):
    cell: int
    start: int
    stop: int
    text: bytes
    line: int
    size: int
    overrides: frozenset[str]
    variable: str  # that its line sets


class Candidate(NamedTuple):
    trial: Trial
    mended: float  # the share of the wrong results that it puts right
    sound: int  # how many of its variables hold a value that the solution also works out


class Sieve:
    def __init__(
        self,
        variables: set[str],
        cells: list[bytes],
        table: list[dict[str, Any]],
        strict_types: bool,
    ) -> None:
        """`variables` are those that only one line sets. Their values tell most about a line."""
        self._cells, self._before = cells, dict(notebook())
        rows = [Row(**fields) for fields in table]
        with noting_lines() as self._ever_reached:
            self._run_original(rows)
        self._standard = _standard_that_fails(rows, strict_types)
        # On large arrays an edit can do a great deal in one step, so small ones are preferred.
        small = [row for row in rows if len(row.pickled) < _SMALL_INPUTS]
        self._rows = rows = small if any(row.faults(self._standard) for row in small) else rows
        self._right = [row for row in rows if not row.faults(self._standard)]
        self._wrong = [row for row in rows if row.faults(self._standard)]
        # On a middling input it is quick, and values seldom match by chance.
        probes = [row for row in self._wrong if row.is_tested] or self._wrong
        self._probe = probes[len(probes) // 2] if probes else None
        self.sees_a_fault = bool(probes)
        self._variables = variables
        with noting_lines() as self._reached:
            self.run_cells([])
            self._faults, self._sound_at_first = self._ask_the_probe(None)
        self.sound = self._sound_at_first - self._ever_unsound()
        self.leads: dict[Trial, float] = {}  # edits that help but are not enough, and by how much

    def _run_original(self, rows: list[Row]) -> None:
        """An edit may take some times as many steps, and may loop over every item."""
        given = (value for row in rows for value in (row.inputs or {}).values())
        items = [len(x) for x in given if isinstance(x, Sized) and getattr(x, "ndim", True)]
        self._most_steps, start = MOST_STEPS, Steps.taken()
        self.run_cells([])
        taken, most = [(Steps.taken() - start) % MOST_STEPS, *items], 10 * _FEWEST_STEPS
        for row in rows:
            start = Steps.taken()
            ask(row, most + 5 * row.steps, notes_changes=True)
            if row.error == TooManySteps.__name__:
                most = _FEWEST_STEPS
            elif row.error != "RecursionError":
                taken += [Steps.taken() - start]
        self._most_steps = _FEWEST_STEPS + 5 * max(taken + [row.steps for row in rows])

    def _ever_unsound(self) -> set[str]:
        """A variable may be right on one input and wrong on another."""
        found = set()
        for row in self._rows:
            if self._probe and row.name == self._probe.name and row.inputs and row.workings:
                self._fails(row)
                held = locals_of(Steps.outermost) if Steps.outermost else {}
                found |= {n for n, v in held.items() if digest(v) not in {"", *row.workings}}
        return found

    def reaches(self, change: Change) -> bool:
        """An edit to code that a wrong result never ran cannot mend it."""
        text = self._cells[change.cell]
        first, last = (text.count(b"\n", 0, place) + 1 for place in (change.start, change.stop))
        lines = {(f"<trial {change.cell}>", line) for line in range(first, last + 1)}
        return not self._probe or not self._reached.isdisjoint(lines)

    def takes_code_out(self, change: Change) -> bool:
        old, new = self._cells[change.cell][change.start : change.stop], change.text.strip(b"()")
        is_a_part = new in old and len(old) > len(new) + 2 and not old.decode().isidentifier()
        return is_a_part or new == b"pass"

    def screen(self, trial: Trial, changes: list[Change]) -> Candidate | None:
        """It must break no result, and mend most. It is left in place, for the judge to test."""
        if not self.run_cells(changes):
            return None
        faults, sound = self._ask_the_probe(self._variables)
        gain = len(sound) - len(self._sound_at_first & self._variables)
        if faults:
            if faults <= self._faults and (help := self._faults - faults + gain) > 0:
                self.leads[trial] = help
            return None
        self.leads[trial] = self._faults / 2 + max(0, gain)
        if not self._breaks_nothing():
            return None
        wrong = [row for row in self._wrong if row is not self._probe and self._fails(row)]
        mended = 1 - len(wrong) / max(1, len(self._wrong))
        self.leads[trial] += self._faults * mended
        if mended < _MOST or self._bypasses_a_line(changes):
            return None
        has_only_a_threshold = not self._wrong and any(row.is_open for row in self._rows)
        return Candidate(trial, 0 if has_only_a_threshold else mended, len(sound))

    def _bypasses_a_line(self, changes: list[Change]) -> bool:
        """A larger edit after which some line never runs may only be steering round the slip."""
        spans = (self._cells[c.cell][c.start : c.stop] + c.text for c in changes)
        if all(change.size <= _SMALL for change in changes) or b"\n" in b"".join(spans):
            return False
        with noting_lines() as reached:
            self.run_cells(changes)
            for row in self._rows:
                self._fails(row)
        return any(file.startswith("<trial") for file, _ in self._ever_reached - reached)

    def _ask_the_probe(self, names: set[str] | None) -> tuple[float, set[str]]:
        """How many parts of its result are wrong, and which variables hold right values."""
        if not (row := self._probe):
            return 0, set()
        faults = self._fails(row)
        frame = self._last_cell if row.inputs is None else Steps.outermost
        held = locals_of(frame) if frame else {}
        names = set(held) if names is None else names & held.keys()
        return faults, {name for name in names if digest(held[name]) in row.workings}

    def _fails(self, row: Row) -> float:
        ask(row, self._most_steps, self._standard.keeps_inputs)
        return row.faults(self._standard)

    def _breaks_nothing(self) -> bool:
        for place, row in enumerate(self._right):
            if self._fails(row):
                self._right.insert(0, self._right.pop(place))  # it may catch the next one too
                return False
        return True

    def run_cells(self, changes: list[Change]) -> bool:
        """From the names as they were before the first trial. Returns whether they all ran."""
        cells, namespace = list(self._cells), notebook()
        for cell, start, stop, text, *_ in sorted(changes, reverse=True):
            cells[cell] = cells[cell][:start] + text + cells[cell][stop:]
        self._last_cell, all_ran = None, True
        try:
            codes = [compiled(c.decode(), f"<trial {n}>") for n, c in enumerate(cells)]
        except SyntaxError:
            return False
        for name in namespace.keys() - self._before.keys():
            del namespace[name]
        namespace.update(self._before)
        for name in {name for code in codes for name in code.co_names} & self._before.keys():
            if type(namespace[name]).__name__ in _COPIED:
                namespace[name] = namespace[name].copy()  # so that one trial cannot spoil the next
        close_other_figures()
        for code in codes:
            try:
                with steps_limited(self._most_steps):
                    exec(code, namespace)
            except (Exception, TooManySteps, SystemExit):
                all_ran = False
            self._last_cell = Steps.outermost
        return all_ran


def _standard_that_fails(rows: list[Row], strict_types: bool) -> Standard:
    """The most lenient one by which the answer is wrong, as the tests may ask for no more."""
    loose = Standard(strict_types)
    standards = (
        loose,
        loose._replace(keeps_inputs=True),
        loose._replace(keeps_labels=True),
        loose._replace(tolerance=_EXACTLY),
    )
    return next((s for s in standards if any(row.faults(s) for row in rows)), loose)


class Search:
    """Single edits, then pairs. Once one passes, only its rivals are tried, for a while."""

    def __init__(self, sieve: Sieve, changes: list[Change], pairs: list[Trial]) -> None:
        self._sieve, self._changes, self._pairs = sieve, changes, pairs
        self._best: Candidate | None = None
        self._last_step = 0
        # A line that works out one of the solution's values is seldom at fault.
        self._order = sorted(range(len(changes)), key=lambda n: changes[n].variable in sieve.sound)

    def candidates(self) -> Generator[Candidate, tuple[bool, int], None]:
        """For each, it is sent whether the tests passed, and how much work the judge did."""
        reached = (n for n in self._order if self._sieve.reaches(self._changes[n]))
        yield from self._among(((n,) for n in reached), _WORK_FOR_SINGLES)
        # With only the tests to go by, two edits too often pass by chance.
        if not self._best and self._sieve.sees_a_fault:
            yield from self._among(self._paired(), _WORK_FOR_PAIRS)
            yield from self._halves()

    def _halves(self) -> Generator[Candidate, Any, None]:
        """The tests may ask for less than the table does, and then half of a pair is enough."""
        for number in self._best.trial if self._best else ():
            if self._sieve.run_cells([self._changes[number]]):
                yield Candidate((number,), 1, 0)

    def _among(self, trials: Iterable[Trial], work: int) -> Generator[Candidate, Any, None]:
        self._last_step = Steps.work() + work
        for trial in filter(self._is_worth_trying, trials):
            self._last_step -= _WORK_TO_COMPILE
            if Steps.work() > self._last_step:
                return
            found = None
            with contextlib.suppress(Exception):  # such as a list that holds itself
                found = self._sieve.screen(trial, [self._changes[number] for number in trial])
            if not found or (self._best and found[1:] < self._best[1:]):
                continue
            passed, judges_work = yield found
            self._last_step -= judges_work
            if passed and found.mended == 1:
                if not self._best:
                    self._last_step = Steps.work() + _WORK_FOR_RIVALS
                self._best = max(self._best or found, found, key=self._merit)

    def _is_worth_trying(self, trial: Trial) -> bool:
        changes = [self._changes[number] for number in trial]
        if any(change.overrides - self._sieve.sound for change in changes):
            return False
        if not self._best:
            return True
        best = [self._changes[number] for number in self._best.trial]
        if any(change.variable in self._sieve.sound for change in changes):
            return False
        is_elsewhere = {(c.cell, c.line) for c in changes} != {(c.cell, c.line) for c in best}
        return is_elsewhere or sum(c.size for c in changes) < sum(c.size for c in best)

    def _merit(self, found: Candidate) -> tuple[int, int]:
        return found.sound, -sum(self._changes[n].size for n in found.trial)

    def _paired(self) -> Iterator[Trial]:
        """Each edit that helps with the likeliest others, in turn with the likeliest pairs."""
        # With a piece of a right answer, a pair would rewrite the code, and not repair it.
        helps = {t: h for t, h in self._sieve.leads.items() if self._changes[t[0]].size <= _SMALL}
        ranked = sorted(helps, key=lambda lead: (-helps[lead], self._changes[lead[0]].size))
        by_line = defaultdict(list)
        for (number,) in ranked:
            by_line[self._changes[number].cell, self._changes[number].line].append(number)
        leads = [numbers[0] for numbers in by_line.values()][:_LEADS]
        helping = (number for numbers in by_line.values() for number in numbers[: 2 * _LEADS])
        small = [number for number in self._order if self._changes[number].size <= _SMALL]
        seconds = dict.fromkeys([*leads, *helping, *small[:_SECONDS]])
        led = ((lead, second) for second in seconds for lead in leads)
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(led, self._pairs))
        for pair in dict.fromkeys(tuple(sorted(pair)) for pair in in_turn if pair):
            one, other = sorted(self._changes[number] for number in pair)
            are_apart = one.cell != other.cell or one.stop <= other.start
            # One edit could take a step out, only for the other to do it somewhere else.
            may_move_work = any(map(self._sieve.takes_code_out, (one, other)))
            if are_apart and not may_move_work and any(map(self._sieve.reaches, (one, other))):
                yield pair


_search: list[Generator[Candidate, Any, None]] = []


def begin_search(changes: list[tuple[Any, ...]], pairs: list[Trial], *for_the_sieve: Any) -> None:
    time.sleep = lambda _: None  # waiting is no step, so nothing else would bound it
    edits = [Change(*change) for change in changes]
    with quietly():
        sieve = Sieve({edit.variable for edit in edits}, *for_the_sieve)
    _search[:] = [Search(sieve, edits, pairs).candidates()]


def next_candidate(verdict_on_the_last: tuple[bool, int] | None) -> tuple[Any, ...] | None:
    with quietly(), contextlib.suppress(StopIteration):
        found = tuple(_search[0].send(verdict_on_the_last))
        limit_steps()  # for the calls that the tests make
        return found
    return None
