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

from gradekit import checks
from gradekit.engine import figures
from gradekit.engine.guards import PROBE, Guards, Vetting

MAX_VALUES = 8_000_000  # characters of JSON, for one step
_TOO_LARGE = {"kind": "other", "name": "value too large to send"}


class Probe:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._guards, self._vetting = Guards(), Vetting()
        self._keys: dict[str, int] = {}  # of the steps, by the file names that their code has
        self._step: dict[str, Any] = {"key": -1}
        self._displaced: dict[str, Any] = {}
        self.vet = self._guards.vet
        self._forget()

        cache = shell.compile.cache

        def noting_key(*args: Any, **options: Any) -> str:
            name = str(cache(*args, **options))
            self._keys[name] = self._step["key"]
            return name

        shell.compile.cache = noting_key
        shell.ast_transformers.append(self._vetting)
        shell.events.register("post_run_cell", self._note_error)
        shell.ask_exit = sys.exit
        # IPython's tracebacks are slow to make, and would quote hidden tests.
        shell.showtraceback = shell.showsyntaxerror = lambda *_, **__: None
        figures.install()
        setattr(builtins, PROBE, self)

    def seed(self, seed: int) -> None:
        """Make unseeded randomness repeat, so that marks do."""
        random.seed(seed)
        np.random.seed(seed)
        np.random.bit_generator.randbits = random.Random(seed).getrandbits  # type: ignore[attr-defined]

    def begin(self, step: dict[str, Any]) -> None:
        self._forget()
        self._step = step
        self._vetting.active = step["vetted"]
        figures.wanted = step["figures"]
        if step["guarded"]:
            self._guards.restore_libraries()
            self._displaced = self._guards.restore_names(self._shell.user_ns, step["imports"])

    def end(self) -> str:
        """The step's report, as JSON."""
        guards, namespace = self._guards, self._shell.user_ns
        self._vetting.active = False
        if self._step["guarded"]:
            earlier, guards.tricks = guards.tricks, []
            guards.restore_libraries()
            guards.restore_names(namespace, self._step["imports"])
            guards.tricks = [*earlier, *(f"{trick} during the test" for trick in guards.tricks)]
            namespace.update(self._displaced)
        guards.protected.update({n: namespace[n] for n in self._step["protects"] if n in namespace})
        report = {"values": self._values, "tricks": guards.tricks, **self._error}
        return json.dumps(report)

    def report(self, site: int, got: object) -> None:
        """In place of a sealed `check`."""
        self._send(site, checks.to_plain(got))

    def record(self, site: int, /, got: object, *args: Any, **options: Any) -> None:
        """In place of `check` in the reference run."""
        self._send(site, checks.to_plain(got), vars(checks.Expectation.of(*args, **options)))

    def _send(self, site: int, *plain: object) -> None:
        self._room -= len(json.dumps(plain))
        self._values.append([site, *plain] if self._room > 0 else [site, _TOO_LARGE])

    def _forget(self) -> None:
        self._values: list[list[object]] = []
        self._room = MAX_VALUES
        self._displaced = {}
        self._error: dict[str, Any] = {"error": {"names": ["KeyboardInterrupt"], **_NO_DETAIL}}
        self._guards.tricks = []

    def _note_error(self, result: Any) -> None:
        if result is None:
            return
        error = result.error_before_exec if result.error_in_exec is None else result.error_in_exec
        if error is None:
            self._error = {"error": None}
            return
        places = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        frames = [(self._keys[name], line or 0) for name, line in places if name in self._keys]
        if isinstance(error, SyntaxError) and not frames:
            frames = [(self._step["key"], error.lineno or 0)]
        described = {
            "names": [kind.__name__ for kind in type(error).__mro__[:-1]],
            "message": _message(error)[:10_000],
            "frames": frames[:10] + frames[10:][-10:],
        }
        code = getattr(error, "errno", None)
        self._error = {"error": described, "errno": code if isinstance(code, int) else None}


_NO_DETAIL = {"message": "", "frames": []}


def _message(error: BaseException) -> str:
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        return ""
