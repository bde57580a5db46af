"""The judge: runs the instructor's set-up and tests, in a process that holds no student's code."""

import builtins
import contextlib
import functools
import inspect
import random
import sys
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gradekit.engine.guest.judging import lending
from gradekit.engine.guest.judging.connection import Connection, LineClosed
from gradekit.engine.guest.judging.folder import Folder
from gradekit.engine.guest.judging.handles import is_handle
from gradekit.engine.guest.judging.namespace import (
    IPYTHONS,
    StudentsNames,
    is_empty,
    seeing_source,
    sharing_pyplot,
)
from gradekit.engine.guest.judging.tampering import Watch, counters
from gradekit.engine.guest.judging.values import fingerprint, is_data
from gradekit.engine.job import Brief, Observed

FOR_CHECKS = "__gradekit_judge__"  # the builtin through which `check` and its helpers find us
GUARDS = "guards "  # before a name among a test's permissions: see if the student has changed it
_UPDATES = "updates "  # likewise: the visible part changes it in place
_GENERATORS: dict[str, tuple[Any, Callable[[], Any]]] = {
    "numpy seed": (np.random, np.random.get_state),
    "seed": (random, random.getstate),
}
_CALLS_WATCHED = 12  # after which only every 64th is, as looking takes milliseconds
_RESULTS_KEPT = 3


class Judge:
    def __init__(self, shell: Any, ask: Callable[[str], str]) -> None:
        self._namespace: dict[str, Any] = shell.user_ns
        self.connection = Connection(ask, self)
        self._names = StudentsNames(self._namespace, self.connection)
        self._given: dict[str, Any] = {}  # what the instructor's other cells made
        self._solutions: dict[str, str] = {}  # the fingerprints of its values after the last test
        self._seeded: set[str] = set()
        self._streams = {"stdout": sys.stdout, "stderr": sys.stderr}
        self._errors, self._filters, self._brief = np.geterr(), list(warnings.filters), Brief()
        self._watch: Watch | None = None
        warnings.showwarning = lambda *_, **__: None  # they cost nothing, and are no complaint
        for key, (module, _) in _GENERATORS.items():
            module.seed = self._noting_seed(key, module.seed)
        run_code = shell.run_code

        def statement_by_statement(code: Any, *arguments: Any, **options: Any) -> Any:
            if max(line or 0 for _, _, line in code.co_lines()) >= self._brief.hidden_from:
                self._stop_sharing()
            return run_code(code, *arguments, **options)

        shell.run_code = statement_by_statement
        self._shared: dict[str, Any] = {}
        self._as_sent: dict[str, str] = {}  # fingerprints of what both processes have alike

    def set_up(self, statements: list[tuple[str, list[str]]], theirs: list[str]) -> None:
        """Run what can be run without the answers. The rest is fetched from the student.

        Each statement comes with the names that it sets or stores in.
        """
        before = dict(self._namespace)
        for statement, touched in statements:
            self._namespace["__builtins__"] = self._names  # %run puts Python's own back
            self._names.was_asked = False
            with contextlib.suppress(Exception, SystemExit):
                exec(compile(statement, "<set-up>", "exec"), self._namespace)
            if self._names.was_asked:  # even if the solution leaves them as they are here
                self._forget([n for n in touched if not _is_a_tool(self._namespace.get(n))])
        made = {n: v for n, v in self._namespace.items() if n not in before or v is not before[n]}
        self._given |= made
        self.connection.given_classes |= {
            value
            for value in made.values()
            if issubclass(type(value), type) and value.__module__ == "__main__"
        }
        # The student's process has run these statements too.
        self._seeded.clear()
        self._errors, self._filters = np.geterr(), list(warnings.filters)
        self._forget(theirs)

    def _forget(self, theirs: list[str]) -> None:
        for name in theirs:
            self._namespace.pop(name, None)
            self._given.pop(name, None)
        self._names.answers.update(theirs)

    def begin_test(self, brief: Brief) -> None:
        self._brief, self._calls, self._results = brief, 0, list[Any]()
        self._folder = Folder() if brief.shares_files else None
        self._arrangements = contextlib.ExitStack()
        self._namespace["__builtins__"] = self._names
        self.connection.open(brief.permitted)
        setattr(builtins, FOR_CHECKS, self)
        with contextlib.suppress(LineClosed):
            theirs = [*brief.theirs, *(self._differing() if self.connection.learning else ())]
            self.connection.observed.theirs = theirs
            self._forget(theirs)
            given = (name for name in brief.uses if name in self._given)
            self._names.given = [name for name in given if lending.is_mutable(self._given[name])]
            self._shared = {
                name: self._namespace.get(name) for name in (*brief.shared, *brief.inputs)
            }
            self._as_sent = self._given_to_update()
            self._arrangements.enter_context(seeing_source(self.connection))
            if self.connection.learning:
                self._counters = self.connection.request("counters")
            if self._folder:
                self.connection.request("nothing")
            if brief.shares_pyplot:
                self._arrangements.enter_context(sharing_pyplot(self.connection))
        if self.connection.learning:
            self._watch = Watch(self._namespace)
            sys.addaudithook(self._watch.audit)

    def end_test(self, failed: bool) -> Observed:
        observed, watch, self._watch = self.connection.observed, self._watch, None
        observed.ran_a_file = bool(watch and watch.ran_a_file)
        observed.inside_because = observed.inside_because or (watch.put_back() if watch else "")
        self._arrangements.close()
        with contextlib.suppress(LineClosed, Exception):
            self._stop_sharing()
            self._names.send_changes()
            if self._folder:
                self.connection.request("nothing")
            if may_have_failed := failed or self._brief.may_fail_quietly:
                observed.behaviour = fingerprint([_rounded(result) for result in self._results])
            permitted = self._brief.permitted
            observed.differing = self._given_that_differ(
                name
                for name in self._brief.uses
                if may_have_failed or permitted is None or GUARDS + name in permitted
            )
            if self.connection.learning:
                self._note_what_the_solution_changed()
        self._names.end_test()
        self.connection.is_open, self._brief, self._shared = False, Brief(), {}
        delattr(builtins, FOR_CHECKS)
        return observed

    # For `check` and its helpers.

    def begin_check(self, goal: str, hint: str, raises: dict[str, str]) -> None:
        self.connection.observed.checks_begun += 1
        if self.connection.learning:
            self.connection.observed.checks.append([goal, hint, raises])

    def beside(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        """Call a function of the assignment's own files in the student's process."""
        return self.connection.request("call", function, "__call__", arguments, options)

    def frames_of(self, error: BaseException) -> list[tuple[int, int]]:
        """Where in the student's cells an error arose, if it did."""
        return list(self.connection.frames.get(id(error), (None, []))[1])

    def student_code(self) -> list[str]:
        self.connection.observed.read_the_code = True
        return list(self._brief.student_code)

    # For the connection.

    def before_call(self) -> dict[str, Any]:
        self._calls += 1
        observed = self.connection.observed
        if self._watch and (self._calls < _CALLS_WATCHED or self._calls % 64 == 0):
            change = self._watch.change(self._names.answers)
            observed.inside_because = observed.inside_because or change
        self._names.send_changes()
        setting: dict[str, Any] = {key: _GENERATORS[key][1]() for key in self._seeded}
        self._seeded.clear()
        setting["captured"] = [n for n, own in self._streams.items() if getattr(sys, n) is not own]
        setting["errors"] = errors if (errors := np.geterr()) != self._errors else {}
        if warnings.filters != self._filters:  # the newest come first
            added = max(1, len(warnings.filters) - len(self._filters))
            setting["filters"] = warnings.filters[:added]
        setting["files"] = self._folder.changes() if self._folder else {}
        setting["names"] = self._names_to_share()
        observed.files += setting["files"]
        return {key: value for key, value in setting.items() if value}

    def after_call(self, files: dict[str, bytes | None], result: Any) -> None:
        observed = self.connection.observed
        if self._folder:
            self._folder.apply(files, self._brief.protected)
            observed.files += files
        self._names.send_changes()
        self._results[:-_RESULTS_KEPT] = []
        if not is_handle(result) and result is not None:
            self._results.append(result)
            observed.empty_results += is_empty(result)

    def _names_to_share(self) -> dict[str, Any]:
        """What the visible part of a test sets is in the student's notebook too."""
        names = {}
        for name, sent in self._shared.items():
            if (value := self._namespace.get(name, sent)) is not sent:
                self._shared[name] = value
                with contextlib.suppress(Exception):  # such as an open file
                    self.connection.dumps(value)
                    names[name] = value
                    self._solutions[name] = fingerprint(value)
                    if name not in self._brief.inputs:
                        self._as_sent[name] = self._solutions[name]
        return names

    def _given_to_update(self) -> dict[str, str]:
        """What the visible part may change in place, as `train(model)` does, for later answers."""
        permitted = self._brief.permitted
        names = [n for n in self._names.given if permitted is None or _UPDATES + n in permitted]
        theirs = self.connection.request("fingerprints", names) if names else {}
        own = {name: self._namespace.get(name) for name in names}
        return {n: theirs[n] for n, v in own.items() if theirs.get(n) == fingerprint(v)}

    def _stop_sharing(self) -> None:
        """From the hidden part on, only inputs go to the student's process."""
        for name, sent in self._as_sent.items():
            if not _is_a_tool(value := self._namespace.get(name)) and fingerprint(value) != sent:
                self.connection.permits(_UPDATES + name)
                self._shared[name] = None  # so that it is sent again
        if any(self._namespace.get(name, sent) is not sent for name, sent in self._shared.items()):
            with contextlib.suppress(Exception, LineClosed):
                self.connection.request("nothing")
        self._shared = {n: sent for n, sent in self._shared.items() if n in self._brief.inputs}
        self._as_sent = {}

    def _own_names(self) -> list[str]:
        return [name for name in self._namespace if not IPYTHONS.fullmatch(name)]

    def _ask_for_the_solutions(self) -> dict[str, str]:
        self._solutions = dict(self.connection.request("fingerprints", self._own_names()))
        return self._solutions

    def _differing(self) -> list[str]:
        """Names that the solution's cells have just set to something other than the judge has."""
        before, now = self._solutions, self._ask_for_the_solutions()
        return [
            name
            for name in self._own_names()
            if (name in self._brief.just_set or now.get(name) != before.get(name))
            and (is_handle(v := self._namespace[name]) or now.get(name) != fingerprint(v))
        ]

    def _note_what_the_solution_changed(self) -> None:
        """Such as a count of calls. The judge's own would stay as it was, for any answer."""
        before, now = self._solutions, self._ask_for_the_solutions()
        theirs = self.connection.request("counters")
        for name, own in counters().items():
            if theirs.get(name, own) not in (own, self._counters.get(name)):
                self.connection.observed.inside_because = f"the answer changes {name}"
        self.connection.observed.changed = [
            name
            for name in before.keys() & now.keys()
            if not _is_a_tool(value := self._namespace[name])
            and not is_handle(value)
            and now[name] not in (before[name], fingerprint(value))
        ]

    def _given_that_differ(self, among: Iterable[str]) -> list[str]:
        """The instructor's data and helpers of which the student's process has another version."""
        names = [
            name
            for name in among
            if name in self._given
            and self._namespace.get(name) is (value := self._given[name])
            and (is_data(value) or (inspect.isfunction(value) and value.__module__ == "__main__"))
        ]
        theirs = self.connection.request("fingerprints", names) if names else {}
        return [n for n in names if n in theirs and theirs[n] != fingerprint(self._given[n])]

    def _noting_seed(self, key: str, seed: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(seed)
        def noted(*arguments: Any, **options: Any) -> None:
            seed(*arguments, **options)
            self._seeded.add(key)

        return noted


def _is_a_tool(value: Any) -> bool:
    """The judge keeps its own libraries and random numbers, whatever the answers do with theirs."""
    tools = (types.ModuleType, random.Random, np.random.Generator, np.random.RandomState)
    return issubclass(type(value), tools)


def _rounded(value: Any) -> Any:
    """So that answers which differ only by rounding are seen to do the same."""
    if isinstance(value, (list, tuple)):
        return [_rounded(item) for item in value[:100]]
    if isinstance(value, (float, np.ndarray, np.number)) and np.asarray(value).dtype.kind == "f":
        return [f"{number:.5g}" for number in np.ravel(value)[:100]]
    return None if is_handle(value) else value
