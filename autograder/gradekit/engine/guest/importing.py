"""Find out whether a library may be loaded before a fork, by importing it in a throwaway copy."""

import contextlib
import importlib.util
import os
import pkgutil
import signal
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_DIFFER_IN_A_NOTEBOOK = {"HOME", "PWD", "TMPDIR", "XDG_CACHE_HOME", "USER", "LOGNAME"}
_TRIAL_SECONDS = 60


def can_be_shared(library: str, names: Sequence[str]) -> bool:
    """`names` lie inside the library. One from elsewhere than site-packages may hold solutions."""
    spec = importlib.util.find_spec(library) if library.isidentifier() else None
    origin = Path(spec.origin).resolve() if spec and spec.origin else Path()
    if not origin.is_relative_to(Path(sysconfig.get_path("purelib")).resolve()):
        return False
    if (child := os.fork()) == 0:
        try:
            signal.alarm(_TRIAL_SECONDS)
            os._exit(not _imports_plainly(library, names))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _imports_plainly(library: str, names: Sequence[str]) -> bool:
    """A fork would lose its threads and files, and a notebook has another folder and user."""
    environment: Any = type(os.environ)
    asked, look_up, folder = set[str](), environment.__getitem__, os.getcwd()

    def variable(variables: Any, key: str) -> Any:
        asked.add(key)
        return look_up(variables, key)

    def working_folder() -> str:
        asked.add("PWD")
        return folder

    environment.__getitem__, os.getcwd, tempfile.tempdir = variable, working_folder, None
    before = _threads_and_files()
    importlib.import_module(library)
    for name in names:
        with contextlib.suppress(Exception):
            pkgutil.resolve_name(name)
    return _threads_and_files() == before and asked.isdisjoint(_DIFFER_IN_A_NOTEBOOK)


def _threads_and_files() -> list[int]:
    return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]
