"""gradekit's agent inside an IPython shell: it readies each step and reports how it ended."""

import builtins
import functools
import getpass
import json
import os
import random
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from gradekit.engine.guest import figures
from gradekit.engine.guest.judging.answerer import Answerer
from gradekit.engine.guest.judging.folder import Folder
from gradekit.engine.guest.judging.judge import Judge
from gradekit.engine.guest.judging.values import fingerprint
from gradekit.engine.job import PROBE, Brief

_OF_A_CHECK = ("goal", "hint", "recognised", "summary", "detail")
_MOST_CORES = 4  # on a large machine, `Pool()` would pass the limit on processes


class Probe:
    def __init__(self, shell: Any, ask: Callable[[str], str]) -> None:
        """`ask` sends a message to the other end of a test's line, and returns the answer."""
        self._shell, self._ask = shell, ask
        self._keys: dict[str, int] = {}  # of the steps, by the file names that their code has
        self._step: dict[str, Any] = {"key": -1}
        self._error: dict[str, Any] = {"error": None}
        self._depth = 0
        self._answerer = Answerer(shell.user_ns, ask, self._frames)

        cache = shell.compile.cache

        def noting_key(*args: Any, **options: Any) -> str:
            name = str(cache(*args, **options))
            self._keys[name] = self._step["key"]
            return name

        lay_out = shell.displayhook.compute_format_data

        def if_anyone_looks(value: object) -> Any:  # a table takes milliseconds
            return lay_out(value) if figures.wanted or self._step["is_test"] else ({}, {})

        shell.compile.cache, shell.displayhook.compute_format_data = noting_key, if_anyone_looks
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        shell.ask_exit = sys.exit
        # IPython's tracebacks are slow to make. Magics such as %run report an error only by
        # showing one.
        shell.showtraceback = shell.showsyntaxerror = self._note_shown
        for formatter in (shell.InteractiveTB, shell.SyntaxTB):  # the history keeps one too
            formatter.structured_traceback = lambda *_, **__: []
        shell.events.callbacks["post_execute"].insert(0, figures.draw_only_to_show)
        figures.install()
        setattr(builtins, PROBE, self)

    @functools.cached_property
    def judge(self) -> Judge:
        """Using it makes this process a judge."""
        return Judge(self._shell, self._ask)

    def start(self, seed: int) -> None:
        """Before the first step. Makes unseeded randomness repeat, so that marks do."""
        self._modules_at_start = len(sys.modules)
        os.getlogin = getpass.getuser  # there is no terminal to ask
        cores = min(os.cpu_count() or 1, _MOST_CORES)
        vars(os).update(cpu_count=lambda: cores, process_cpu_count=lambda: cores)
        entropy, reseed = random.Random(seed).getrandbits, random.Random.seed

        def repeatably(generator: Any, a: Any = None, version: int = 2) -> None:
            reseed(generator, entropy(128) if a is None else a, version)

        random.seed(seed)
        np.random.seed(seed)
        np.random.bit_generator.randbits = entropy  # type: ignore[attr-defined]
        random.Random.seed = repeatably  # type: ignore[method-assign, assignment]
        random.seed = random.random.__self__.seed  # type: ignore[attr-defined]

    def begin(self, step: dict[str, Any]) -> None:
        self._step, self._error = step, {"error": None}
        self._finished, self._depth, self._observed = False, 0, dict[str, Any]()
        figures.wanted = step["figures"]
        figures.askers = {threading.get_native_id(): self._ask} if step["talks"] else {}
        if step["is_test"]:
            self._shell.ast_node_interactivity = "last_expr"  # its last value may be its score

    def end(self) -> str:
        """The step's report, as JSON."""
        if not self._finished:
            self._note(KeyboardInterrupt())
        return json.dumps({"observed": self._observed, **self._error})

    # Steps call these.

    def answer_the_judge(self) -> None:
        self._answerer.serve(self._step["key"])

    def watch_files(self) -> None:
        self._answerer.folder = Folder()

    def print_imports(self) -> None:
        """The modules that were loaded since the first step."""
        print(*list(sys.modules)[self._modules_at_start :])

    def print_digests(self, names: list[str]) -> None:
        """Of the settings that decide how a figure looks, and then of each variable."""
        style = repr(dict.copy(getattr(sys.modules.get("matplotlib"), "rcParams", {})))
        print(fingerprint(style), *(fingerprint(self._shell.user_ns.get(n)) for n in names))

    def _before_cell(self, _: object) -> None:
        self._depth += 1  # a magic such as %%capture runs a cell inside a cell
        if self._depth == 1 and self._step.get("brief"):
            self.judge.begin_test(Brief(**self._step["brief"]))

    def _after_cell(self, result: Any) -> None:
        if result is None:
            return
        self._finished, self._depth = True, self._depth - 1
        self._note(result.error_before_exec)
        self._note(result.error_in_exec)
        if self._depth == 0 and self._step.get("brief"):
            self._observed = vars(self.judge.end_test(failed=bool(self._error["error"])))

    def _note_shown(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        self._note(exc_tuple[1] if isinstance(exc_tuple, tuple) else sys.exception())

    def _note(self, error: BaseException | None) -> None:
        """The step's first error counts."""
        if error is None or self._error["error"]:
            return
        frames = self._frames(error)
        remote = self.judge.connection.frames.get(id(error)) if self._step.get("brief") else None
        is_check = type(error).__name__ == "CheckFailed" and hasattr(error, "summary")
        described = {
            "names": [k.__name__ for k in type(error).__mro__[:-1] if k.__name__[:1] != "_"],
            "message": _message(error)[:10_000],
            "frames": frames + (remote[1] if remote else []),
            "check": [str(getattr(error, n, "")) for n in _OF_A_CHECK] * (is_check and not remote),
        }
        code = getattr(error, "errno", None)
        self._error = {"error": described, "errno": code if isinstance(code, int) else None}

    def _frames(self, error: BaseException) -> list[tuple[int, int]]:
        places = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        frames = [(self._keys[name], line or 0) for name, line in places if name in self._keys]
        if isinstance(error, SyntaxError) and not frames:
            return [(self._step["key"], error.lineno or 0)]
        return frames[:10] + frames[10:][-10:]


def _message(error: BaseException) -> str:
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        return ""
