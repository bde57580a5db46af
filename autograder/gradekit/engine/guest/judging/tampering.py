"""Notice, while the solution is tried, that a test changes what the student's code would see.

Such a test may pass the solution from outside, and yet test nothing there.
"""

import builtins
import signal
import sys
import tracemalloc
import types
from pathlib import Path
from typing import Any

from gradekit.engine.guest.judging.handles import is_handle

_GONE = object()
_RUNS_FILES = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "pickle.find_class"}


class Watch:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace, self._names = namespace, dict(namespace)
        self.ran_a_file = False
        self._owners: list[tuple[str, Any, dict[str, Any]]] = []
        for name, module in list(sys.modules.items()):
            public = "._" not in f".{name}" and name.count(".") < 2
            if public and isinstance(module, types.ModuleType) and not name.startswith("gradekit"):
                self._owners.append((name, vars(module), dict(vars(module))))
        for name in ("DataFrame", "Series"):
            if table := getattr(sys.modules.get("pandas"), name, None):
                self._owners.append((f"pandas.{name}", vars(table), dict(vars(table))))
        self._settings = _settings()
        self._swapped: dict[str, Any] = {}  # the notebook's own functions, and their substitutes

    def audit(self, event: str, _: object) -> None:
        self.ran_a_file |= event in _RUNS_FILES

    def put_back(self) -> str:
        """A function that a test swaps and then restores was meant for the answer to meet."""
        for name, substitute in self._swapped.items():
            now = self._namespace.get(name, _GONE)
            if now is not substitute and (is_handle(now) or now is self._names.get(name)):
                return f"it replaces {name}"
        return ""

    def change(self, answers: set[str]) -> str:
        """What the test has done, as the end of a sentence, or nothing."""
        for what, setting in _settings().items():
            if setting != self._settings[what]:
                return f"it {what}"
        self._note_swapped_functions(answers)
        for name, old in self._names.items():
            new = self._namespace.get(name, _GONE)
            if new is _GONE and not name.startswith("_"):
                return f"it deletes {name}"
            if new is not old and _from_a_library(old) and _is_substitute(new):
                return f"it replaces {name}"
        for name in self._namespace.keys() & vars(builtins).keys() - self._names.keys():
            if _is_substitute(self._namespace[name]):
                return f"it replaces {name}"
        for owner, now, before in self._owners:
            if name := _replaced(now, before):
                return f"it replaces {owner}.{name}"
        return ""

    def _note_swapped_functions(self, answers: set[str]) -> None:
        for name in self._namespace.keys() & {*answers, *self._names}:
            new = self._namespace[name]
            was_a_function = name in answers or callable(self._names[name])
            if was_a_function and new is not self._names.get(name, _GONE) and _is_substitute(new):
                self._swapped[name] = new


def counters() -> dict[str, int]:
    """What the assignment's own modules may be keeping count in."""
    modules = {path.stem for path in Path().glob("*.py")} & sys.modules.keys() - {"checks"}
    return {
        f"{module}.{name}": value if type(value) is int else len(value)
        for module in sorted(modules)
        for name, value in vars(sys.modules[module]).items()
        if type(value) in (int, list)
    }


def _settings() -> dict[str, object]:
    """Those that hold in the judge's process alone, by what a test that changes them does."""
    return {
        "replaces sys.stdin": id(sys.stdin),
        "measures memory": tracemalloc.is_tracing(),
        "limits the depth of recursion": min(sys.getrecursionlimit(), 1000),
        "traces the answer": (sys.gettrace(), sys.getprofile()),
        "sets an alarm": hasattr(signal, "SIGALRM") and signal.getsignal(signal.SIGALRM),
    }


def _replaced(now: Any, before: dict[str, Any]) -> str:
    try:
        if now == before:
            return ""
    except Exception:  # two values were not the same object, and cannot be compared
        pass
    for name in (*before, *(now.keys() - before.keys())):
        old, new = before.get(name, _GONE), now.get(name, _GONE)
        public = not name.startswith("_") and name not in ("exit", "quit") and new is not old
        if public and _is_substitute(new) and (callable(old) or (old is _GONE and callable(new))):
            return name
    return ""


def _from_a_library(value: Any) -> bool:
    if is_handle(value):
        return False
    is_function = callable(value) and getattr(value, "__module__", "") != "__main__"
    return is_function or isinstance(value, types.ModuleType)


def _is_substitute(value: Any) -> bool:
    if value is None or value is _GONE or is_handle(value):
        return not is_handle(value)
    origins = (getattr(value, "__module__", ""), type(value).__module__)
    return callable(value) and any(origin in ("__main__", "unittest.mock") for origin in origins)
