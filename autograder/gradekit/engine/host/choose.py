"""Pick an engine. Each is imported only when chosen, as one is for Linux alone."""

import atexit
import contextlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from gradekit.engine.host.libraries import libraries_of
from gradekit.engine.job import Engine
from gradekit.errors import GradekitError

_started_early: list[Engine] = []


def why_no_sandbox() -> str:
    """What this machine lacks, or "" if it can sandbox."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    from gradekit.engine.confine.landlock import abi_version

    if not abi_version():
        return "the kernel has no Landlock (it needs Linux 5.13 or later, with Landlock enabled)"
    try:
        import pyseccomp  # noqa: F401
    except (ImportError, RuntimeError, OSError):
        return "libseccomp is not installed (the package is libseccomp2 on Debian and Ubuntu)"
    return ""


def start_engine(*, sandbox: bool) -> Engine:
    if not sandbox:
        from gradekit.engine.host.kernel import KernelEngine

        return KernelEngine()
    if reason := why_no_sandbox():
        raise GradekitError(
            f"Students' code cannot be sandboxed here: {reason}.\n"
            "Grade on a machine that can. Or add --no-sandbox, which lets submissions read and "
            "change all your files."
        )
    from gradekit.engine.host.fork import ForkEngine

    return _started_early.pop() if _started_early else ForkEngine()


def start_early(notebooks: Iterable[Path]) -> None:
    """Let the next sandbox load these notebooks' libraries while this process loads nbgrader.

    It is only a head start: a wrong guess at the notebooks changes nothing but the time.
    """
    if why_no_sandbox():
        return
    from gradekit.engine.host.fork import ForkEngine

    _started_early.append(engine := ForkEngine())
    atexit.register(lambda: engine.abandon() if engine in _started_early else None)
    with contextlib.suppress(Exception):  # whatever is wrong with them is reported later
        cells = [cell for path in notebooks for cell in json.loads(path.read_bytes())["cells"]]
        code = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        engine.warm(libraries_of(code, {}))


def start_engine_for_own_code(*, python: bool = True) -> Engine:
    """The sandbox where there is one, so that code runs as it will when it is graded."""
    return start_engine(sandbox=python and not why_no_sandbox())
