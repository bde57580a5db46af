"""gradekit's agent inside an IPython shell: it readies each step and reports how it ended.

Code in a step reaches it as `__gradekit__`, to send back values as plain data.
"""

import builtins
import json
import random
import sys
import traceback
from typing import Any

import numpy as np

from gradekit.engine.guest import figures
from gradekit.engine.guest.guards import Guards
from gradekit.engine.guest.rewriting import PROBE, Rewriter
from gradekit.student import checks

MAX_VALUES = 8_000_000  # characters of JSON, for one step
_TOO_LARGE = {"kind": "other", "name": "value too large to send"}


class Probe:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._guards, self._rewriter = Guards(shell.user_ns), Rewriter()
        self._keys: dict[str, int] = {}  # of the steps, by the file names that their code has
        self._step: dict[str, Any] = {"key": -1}
        self.vet, self.meant = self._guards.vet, self._guards.meant
        self._forget()

        cache = shell.compile.cache

        def noting_key(*args: Any, **options: Any) -> str:
            name = str(cache(*args, **options))
            self._keys[name] = self._step["key"]
            return name

        shell.compile.cache = noting_key
        shell.ast_transformers.append(self._rewriter)
        shell.events.register("post_run_cell", self._note_result)
        shell.ask_exit = sys.exit
        # IPython's tracebacks are slow to make, and would quote hidden tests. Magics such as %run
        # report an error only by showing one.
        shell.showtraceback = shell.showsyntaxerror = self._note_shown
        figures.install()
        setattr(builtins, PROBE, self)

    def start(self, seed: int) -> None:
        """Before the first step. Makes unseeded randomness repeat, so that marks do."""
        self._modules_at_start = len(sys.modules)
        entropy, reseed = random.Random(seed).getrandbits, random.Random.seed

        def repeatably(generator: Any, a: Any = None, version: int = 2) -> None:
            reseed(generator, entropy(128) if a is None else a, version)

        random.seed(seed)
        np.random.seed(seed)
        np.random.bit_generator.randbits = entropy  # type: ignore[attr-defined]
        random.Random.seed = repeatably  # type: ignore[method-assign, assignment]
        random.seed = random.random.__self__.seed  # type: ignore[attr-defined]

    def begin(self, step: dict[str, Any]) -> None:
        self._forget()
        self._step = step
        self._rewriter.vetting, self._rewriter.meanings = step["vetted"], step["meanings"]
        self._guards.start_step(watching=step["guarded"])
        figures.wanted = step["figures"]
        if step["guarded"]:
            self._guards.restore_libraries()
            self._shell.ast_node_interactivity = "last_expr"  # its last value may be its score

    def end(self) -> str:
        """The step's report, as JSON."""
        guards, namespace = self._guards, self._shell.user_ns
        self._rewriter.vetting, self._rewriter.meanings = False, {}
        if self._step["guarded"]:
            guards.restore_libraries(" during the test")
        guards.helpers.update({n: namespace[n] for n in self._step["helpers"] if n in namespace})
        if not self._finished:
            self._note(KeyboardInterrupt())
        return json.dumps({"values": self._values, "tricks": guards.tricks, **self._error})

    def report(self, site: int, got: object) -> None:
        """In place of a sealed `check`."""
        self._send(site, checks.to_plain(got))

    def record(self, site: int, /, got: object, *args: Any, **options: Any) -> None:
        """In place of `check` in the reference run."""
        self._send(site, checks.to_plain(got), vars(checks.Expectation.of(*args, **options)))

    def report_imports(self) -> None:
        """The modules that were loaded since the first step."""
        self._send(0, list(sys.modules)[self._modules_at_start :])

    def _send(self, site: int, *plain: object) -> None:
        self._room -= len(json.dumps(plain))
        self._values.append([site, *plain] if self._room > 0 else [site, _TOO_LARGE])

    def _forget(self) -> None:
        self._values: list[list[object]] = []
        self._room = MAX_VALUES
        self._error: dict[str, Any] = {"error": None}
        self._finished = False

    def _note_result(self, result: Any) -> None:
        if result is not None:
            self._finished = True
            self._note(result.error_before_exec)
            self._note(result.error_in_exec)

    def _note_shown(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        self._note(exc_tuple[1] if isinstance(exc_tuple, tuple) else sys.exception())

    def _note(self, error: BaseException | None) -> None:
        """The step's first error counts."""
        if error is None or self._error["error"]:
            return
        places = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        frames = [(self._keys[name], line or 0) for name, line in places if name in self._keys]
        if isinstance(error, SyntaxError) and not frames:
            frames = [(self._step["key"], error.lineno or 0)]
        described = {
            "names": [
                kind.__name__ for kind in type(error).__mro__[:-1] if kind.__name__[:1] != "_"
            ],
            "message": _message(error)[:10_000],
            "frames": frames[:10] + frames[10:][-10:],
        }
        code = getattr(error, "errno", None)
        self._error = {"error": described, "errno": code if isinstance(code, int) else None}


def _message(error: BaseException) -> str:
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        return ""
