"""Try an edit on the table of the solution's results. It runs beside the student.

That screens the edits with no message to the judge for each. It also shows what the tests cannot:
whether an edit mends the slip, or only works round it.
"""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Sized
from typing import Any, NamedTuple

from gradekit.grading.explain.shipped.counting import (
    MOST_STEPS,
    Steps,
    TooManySteps,
    compiled,
    locals_of,
    notebook,
    noting_lines,
    steps_limited,
)
from gradekit.grading.explain.shipped.drawings import close_other_figures, has_more_marks
from gradekit.grading.explain.shipped.trying import ask
from gradekit.grading.explain.shipped.values import (
    Row,
    Standard,
    as_array,
    digest,
    is_plain,
    key_of,
)

SLIP, STEP = 0, 1  # the sizes of edit that bring in no piece of a right answer
_FEWEST_STEPS = 1_500  # allowed to one call of an edited answer
_MOST = 0.75  # of the wrong results must be mended
_SMALL_INPUTS = 5_000  # bytes
_COPIED = ("list", "dict", "ndarray", "DataFrame", "Series")
_EXACTLY = 1e-6
Lines = set[tuple[str, int]]  # each with its file and its number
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
    is_nearer: bool  # it is one of the smallest edits, and makes the code more like a right answer
    takes_out: bool  # it only leaves some of the code out


class Candidate(NamedTuple):
    trial: Trial
    mended: float  # the share of the wrong results that it puts right
    sound: frozenset[str]  # the variables that then hold a value which the solution works out


class Sieve:
    def __init__(
        self,
        variables: set[str],
        cells: list[bytes],
        table: list[dict[str, Any]],
        strict_types: bool,
    ) -> None:
        """`variables` are those that only one line sets. Their values tell most about a line."""
        self._cells, self._before, self._variables = cells, dict(notebook()), variables
        rows = [Row(**fields) for fields in table]
        reached = self._run_original(rows)
        self._standard = _standard_that_fails(rows, strict_types)
        # On large arrays an edit can do a great deal in one step, so small ones are preferred.
        small = [row for row in rows if len(row.pickled) < _SMALL_INPUTS]
        self._rows = rows = small if any(row.faults(self._standard) for row in small) else rows
        self._ever_reached = Lines().union(*(reached[id(row)] for row in rows))
        self._right = [row for row in rows if not row.faults(self._standard)]
        self._wrong = [row for row in rows if row.faults(self._standard)]
        self._at_first = [row.faults_by_part(self._standard) for row in self._wrong]
        self._stops = any(row.error for row in self._wrong)
        self._got_at_first = [row.got or {} if row.draws else {} for row in self._wrong]
        # On a middling input it is quick, and values seldom match by chance.
        probes = [row for row in self._wrong if row.is_tested] or self._wrong
        self._probe = probes[len(probes) // 2] if probes else None
        self.sees_a_fault = bool(probes)
        self.is_easily_met = bool(self._wrong) and _are_easily_met(self._wrong)
        with noting_lines() as self._reached:
            self.run_cells([])
            self._faults, self._sound_at_first = self._ask_the_probe(None)
        unsound, self._flat_at_first, copies = self._on_every_input()
        self.sound = self._sound_at_first - unsound
        self.proven = self.sound - copies  # the wrong input may have been copied
        self.leads: dict[Trial, float] = {}  # edits that help but are not enough, and by how much

    def _run_original(self, rows: list[Row]) -> dict[int, Lines]:
        """Gives the lines that each row runs. An edit may take some times as many steps."""
        given = (value for row in rows for value in (row.inputs or {}).values())
        items = [len(x) for x in given if isinstance(x, Sized) and getattr(x, "ndim", True)]
        self._most_steps, start, reached = MOST_STEPS, Steps.taken(), {}
        with noting_lines() as of_the_cells:
            self.run_cells([])
        taken, most = [(Steps.taken() - start) % MOST_STEPS, *items], 10 * _FEWEST_STEPS
        for row in rows:
            start = Steps.taken()
            with noting_lines() as lines:
                ask(row, most + 5 * row.steps, notes_changes=True)
            reached[id(row)] = lines | of_the_cells
            if row.error == TooManySteps.__name__:
                most = _FEWEST_STEPS
            elif row.error != "RecursionError":
                taken += [Steps.taken() - start]
        self._most_steps = _FEWEST_STEPS + 5 * max(taken + [row.steps for row in rows])
        return reached

    def _on_every_input(self) -> tuple[set[str], set[str], set[str]]:
        """The variables that are ever wrong, only ever 0 or 1, and only ever an input again."""
        unsound, seen, varied, new = set[str](), set[str](), set[str](), set[str]()
        for row in self._rows:
            if self._probe and row.name == self._probe.name and row.inputs and row.workings:
                self._fails(row)
                held = locals_of(Steps.outermost) if Steps.outermost else {}
                telling = {name: found for name in held if (found := digest(held[name]))}
                inputs = set(map(digest, row.inputs.values()))
                unsound |= {name for name in telling if not row.works_out(name, held[name])}
                seen |= {name for name, value in held.items() if as_array(value) is not None}
                varied |= telling.keys()
                new |= {name for name, found in telling.items() if found not in inputs}
        return unsound, seen - varied, varied - new

    def reaches(self, change: Change) -> bool:
        """An edit to code that a wrong result never ran cannot mend it."""
        text = self._cells[change.cell]
        first, last = (text.count(b"\n", 0, place) + 1 for place in (change.start, change.stop))
        lines = {(f"<trial {change.cell}>", line) for line in range(first, last + 1)}
        return not self._probe or not self._reached.isdisjoint(lines)

    def may_undo(self, later: Change, earlier: Change) -> bool:
        """Whether one only adds something, on a line that uses what the other's line sets."""
        is_set = re.match(rb"(\w+) \W*= ", self.line_of(earlier))
        is_used = is_set and is_set[1] in re.findall(rb"\w+", self.line_of(later))
        only_adds = later.size <= STEP and self._replaced_by(later) in later.text
        return bool(is_used) and only_adds and later.line != earlier.line

    def line_of(self, change: Change) -> bytes:
        text = self._cells[change.cell]
        return text.split(b"\n")[text.count(b"\n", 0, change.start)].strip()

    def _replaced_by(self, change: Change) -> bytes:
        return self._cells[change.cell][change.start : change.stop]

    def screen(self, trial: Trial, changes: list[Change]) -> Candidate | None:
        """It must break no result, and mend most. It is left in place, for the judge to test."""
        with noting_lines() as reached:
            found = self._try(trial, changes)
        if found and not (found := self._unless_it_works_round(found, changes, reached)):
            del self.leads[trial]
        return found

    def _unless_it_works_round(
        self, found: Candidate, changes: list[Change], reached: Lines
    ) -> Candidate | None:
        if self._draws_over() or self._steers_round(changes, reached) or self._meddles(changes):
            return None
        if len(changes) > 1 and self._cancel_out(changes):
            return None
        # One that spoils a right value, or makes a factor 1, does so to suit a slip further on.
        unsound, flat, copies = self._on_every_input()
        own = {change.variable for change in changes}
        # After an edit to a statement, a loop may go on for longer and leave other values behind.
        can_spoil = any(map(self._is_an_expression, changes))
        spoilt = can_spoil and self.proven & (unsound & self._variables | (own - found.sound))
        flattened = own & (flat - self._flat_at_first)
        return None if spoilt or flattened else found._replace(sound=found.sound - unsound - copies)

    def _try(self, trial: Trial, changes: list[Change]) -> Candidate | None:
        if not self.run_cells(changes):
            return None
        faults, sound = self._ask_the_probe(self._variables)
        gain = len(sound) - len(self._sound_at_first & self._variables)
        if self._copies_a_value(changes[0]):
            gain = min(gain, 0)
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
        if mended < _MOST:
            return None
        has_only_a_threshold = not self._wrong and any(row.is_open for row in self._rows)
        return Candidate(trial, 0 if has_only_a_threshold else mended, frozenset(sound))

    def _copies_a_value(self, change: Change) -> bool:
        """Any variable can be made to hold a right value in that way, so it proves nothing."""
        is_cut_to_a_name = change.text.isalnum() and not self._replaced_by(change).isalnum()
        return change.size > STEP or is_cut_to_a_name or change.takes_out

    def mends_a_part(self, change: Change) -> bool:
        """Of most wrong results, such as one curve of a plot. It must spoil no other part."""
        is_loose = self.is_easily_met or any(row.is_open for row in self._rows)
        # Any edit that gets round an error would seem to mend all that does not depend on it.
        if is_loose or self._stops or not self.run_cells([change]) or not self._breaks_nothing():
            return False
        mended, exactly = 0, self._standard._replace(tolerance=_EXACTLY)
        for row, before in zip(self._wrong, self._at_first, strict=True):
            self._fails(row)
            parts = zip(before, row.faults_by_part(self._standard), strict=True)
            if any(now and not was for was, now in parts):
                return False
            # No test confirms it, and another constant may come near by chance.
            parts = zip(before[:-1], row.faults_by_part(exactly), strict=False)
            mended += any(was and not now for was, now in parts)
        return mended >= _MOST * len(self._wrong) > 0

    def _draws_over(self) -> bool:
        """Tests may not mind one curve more, but then the wrong one is still there."""
        return any(
            row.draws and has_more_marks(before, row.got or {}, row.result)
            for row, before in zip(self._wrong, self._got_at_first, strict=True)
        )

    def _steers_round(self, changes: list[Change], reached: Lines) -> bool:
        """If a line no longer runs at all, the slip may be in that line, and only avoided."""
        edited = self._edited(changes)
        kept = Counter(line.strip() for cell in edited for line in cell.split(b"\n"))
        dead = (_texts(self._cells, self._ever_reached) & kept) - _texts(edited, reached)
        return bool(dead.keys() - {b"pass", b"return"})

    def _cancel_out(self, pair: list[Change]) -> bool:
        """In code that is mostly right, edits that need each other rewrite it, and mend no slip."""
        if len(self._right) <= len(self._wrong):
            return False
        are_harmless = all(self.run_cells([edit]) and self._breaks_nothing() for edit in pair)
        return not (self.run_cells(pair) and are_harmless)

    def _meddles(self, changes: list[Change]) -> bool:
        """Where many edits would pass, one must not change a value that gave a right result."""
        for change in filter(self._is_an_expression, changes) if self.is_easily_met else ():
            others = [other for other in changes if other is not change]
            as_it_was = change._replace(text=self._replaced_by(change))
            if not change.is_nearer and (
                self._values_of(change, others) != self._values_of(as_it_was, others)
            ):
                return True
        return self.is_easily_met and not self.run_cells(changes)

    def _values_of(self, change: Change, others: list[Change]) -> list[set[str]]:
        """Those that its expression takes, for each right result."""
        found = [set[str]()]

        def note(value: Any) -> Any:
            can_be_shown = is_plain(value) or isinstance(value, range)
            found[-1].add(key_of({"": value}) if can_be_shown else type(value).__name__)
            return value

        self._before["_gradekit_note"] = note
        self.run_cells([change._replace(text=b"_gradekit_note((%s))" % change.text), *others])
        for row in self._right:
            found.append(set())
            self._fails(row)
        return found

    def _is_an_expression(self, change: Change) -> bool:
        with contextlib.suppress(SyntaxError):
            return all(ast.parse(b"(%s)" % t) for t in (change.text, self._replaced_by(change)))
        return False

    def _ask_the_probe(self, names: set[str] | None) -> tuple[float, set[str]]:
        """How many parts of its result are wrong, and which variables hold right values."""
        if not (row := self._probe):
            return 0, set()
        faults = self._fails(row)
        frame = self._last_cell if row.inputs is None else Steps.outermost
        held = locals_of(frame) if frame else {}
        names = set(held) if names is None else names & held.keys()
        sound = [name for name in held if name in names and row.works_out(name, held[name])]
        # A line that was pasted and left as it was gives a right value too, but a second time.
        own = [n for n in sound if n in self._variables and getattr(held[n], "shape", None)]
        firsts = {digest(held[name]): name for name in reversed(own)}
        return faults, set(sound) - set(own) | set(firsts.values())

    def _fails(self, row: Row) -> float:
        ask(row, self._most_steps, self._standard.keeps_inputs)
        return row.faults(self._standard)

    def _breaks_nothing(self) -> bool:
        for place, row in enumerate(self._right):
            if self._fails(row):
                self._right.insert(0, self._right.pop(place))  # it may catch the next one too
                return False
        return True

    def _edited(self, changes: list[Change]) -> list[bytes]:
        cells = list(self._cells)
        for cell, start, stop, text, *_ in sorted(changes, reverse=True):
            cells[cell] = cells[cell][:start] + text + cells[cell][stop:]
        return cells

    def run_cells(self, changes: list[Change]) -> bool:
        """From the names as they were before the first trial. Returns whether they all ran."""
        cells, namespace = self._edited(changes), notebook()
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


def _texts(cells: list[bytes], lines: Lines) -> Counter[bytes]:
    """An edit may move a line, so it is known by what it says."""
    return Counter(
        text.strip()
        for place, cell in enumerate(cells)
        for number, text in enumerate(cell.split(b"\n"), 1)
        if (f"<trial {place}>", number) in lines
    )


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


def _are_easily_met(rows: list[Row]) -> bool:
    """Results such as `True`, 0 or an empty list can come out right by accident."""
    results = [row.result for row in rows]
    are_plain = all(isinstance(x, int) or (type(x) in (list, tuple) and not x) for x in results)
    return are_plain and len(set(map(repr, results))) <= 2
