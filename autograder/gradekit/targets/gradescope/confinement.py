"""The strongest confinement that this machine allows, as a bundle cannot choose its kernel."""

import contextlib
import os
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradekit.engine.confine.file_guard import FileGuard
from gradekit.engine.host.choose import start_engine, why_no_sandbox
from gradekit.engine.job import Engine
from gradekit.targets.gradescope import ASSIGNMENT

NOBODY = 65534
ON_GRADESCOPE = Path("/autograder")
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/run/lock")


@dataclass(frozen=True)
class Confined:
    engine: Engine
    told: str  # to staff
    keeps_runs_apart: bool


@contextlib.contextmanager
def confined(root: Path, *, own_machine: bool) -> Iterator[Confined]:
    """`own_machine` says that it exists only to grade the submission in `root`."""
    with contextlib.ExitStack() as stack:
        lack = why_no_sandbox()
        if not lack:
            engine, how, apart = start_engine(sandbox=True), "in the sandbox", True
        elif not _has_seccomp():
            who = (
                "as the user nobody" if own_machine and _become_nobody(root) else "with all rights"
            )
            how = f"{who}, with no sandbox or follow-through: {lack}"
            engine, apart = start_engine(sandbox=False), False
        elif _other_users_can_run_python():
            stack.enter_context(closed_to_others([root], stat.S_IRWXG | stat.S_IRWXO))
            if own_machine and root == ON_GRADESCOPE:  # or one run could leave a note for another
                stack.enter_context(closed_to_others(SHARED_FOLDERS, stat.S_IWOTH))
            how = f"as a user of its own, with no network, because {lack}"
            engine, apart = _without_landlock(FileGuard.OWN_USER), True
        else:
            how = f"with all rights to files, but no network or follow-through: {lack}"
            engine, apart = _without_landlock(FileGuard.NONE), False
        stack.callback(engine.close)
        yield Confined(engine, f"The submission ran {how}.", apart)


@contextlib.contextmanager
def closed_to_others(folders: Sequence[Path | str], rights: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for folder in filter(os.path.isdir, folders):
            mode = os.stat(folder).st_mode
            with contextlib.suppress(OSError):  # it is read-only already
                os.chmod(folder, mode & ~rights)
                stack.callback(os.chmod, folder, mode)
        yield


def _has_seccomp() -> bool:
    try:
        import pyseccomp  # noqa: F401
    except (ImportError, RuntimeError, OSError):
        return False
    return sys.platform == "linux"


def _without_landlock(guard: FileGuard) -> Engine:
    from gradekit.engine.host.fork import ForkEngine

    engine = ForkEngine(guard)
    os.chmod(engine.folder, 0o711)  # each session's user must reach its own folder in there
    return engine


def _other_users_can_run_python(also: str = "") -> bool:
    if os.geteuid() != 0:
        return False
    trial = [sys.executable, "-P", "-c", f"import psutil\n{also}"]
    try:
        subprocess.run(trial, user=NOBODY, extra_groups=[], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def _become_nobody(root: Path) -> bool:
    """Shut the tests and results away, and give up root for good, if Python works without it.

    Linux lets no process of the new user read the memory of one that changed its user.
    """
    if not _other_users_can_run_python(also=f"open({__file__!r})"):
        return False
    for name in (f"source/{ASSIGNMENT}", "submission", "results", "submission_metadata.json"):
        with contextlib.suppress(FileNotFoundError):
            (root / name).chmod((root / name).stat().st_mode & 0o700)
    os.environ["HOME"] = tempfile.mkdtemp(prefix="gradekit-home-")
    os.chown(os.environ["HOME"], NOBODY, NOBODY)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    return True
