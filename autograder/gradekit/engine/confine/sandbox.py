"""Confine a forked child: what it may read, write and use. docs/security.md gives the reasons."""

import _multiprocessing
import contextlib
import ctypes
import mmap
import multiprocessing
import os
import resource
import signal
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gradekit
from gradekit.engine.confine import landlock, seccomp
from gradekit.engine.confine.landlock import checked, libc
from gradekit.engine.job import MB, Limits

SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib"),
    *("/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/usr/local/lib"),
    *("/usr/local/share/fonts", "/var/cache/fontconfig", "/etc/fonts", "/etc/ld.so.cache"),
    *("/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/debian_version"),
    *("/dev/zero", "/dev/random", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu"),
)
IN_PYTHON = ("bin", "lib", "lib64", "include", "share", "pyvenv.cfg")
OPEN_FILES = 1024

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2
_READ = landlock.EXECUTE | landlock.READ_FILE


def prctl(option: int, *values: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (*values, 0, 0, 0, 0)[:4])))


def adopt_orphans() -> None:
    prctl(_PR_SET_CHILD_SUBREAPER, 1)


class Sandbox:
    """Made once in the server, with all that can be worked out before a fork."""

    def __init__(self, private: Iterable[Path], readable: Iterable[Path]) -> None:
        prefixes = {sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix}
        python = [Path(prefix, part) for prefix in prefixes for part in IN_PYTHON]
        python = [path.resolve() for path in python]
        # The package holds the course that `init` copies, solutions and all.
        hidden = {path.resolve() for path in (*private, Path(gradekit.__file__).parent)}
        imports = {Path(entry).resolve() for entry in sys.path if entry}
        # An editable install may put part of the course on the path; a venv may lie in the course.
        elsewhere = [path for path in imports if not any(map(path.is_relative_to, hidden))]
        roots = {*(Path(path).resolve() for path in SYSTEM), *python, *elsewhere, *readable}
        outermost = [r for r in roots if not any(parent in roots for parent in r.parents)]
        inside_hidden = [r for r in (*python, *readable) if any(map(r.is_relative_to, hidden))]
        rules = {rule for r in {*outermost, *inside_hidden} for rule in _around(r, hidden, imports)}
        rules.add((Path(os.devnull), _READ | landlock.WRITE_FILE | landlock.TRUNCATE))

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._rules = []
        for path, rights in rules:
            with contextlib.suppress(OSError):
                self._rules.append((os.open(path, os.O_PATH), rights))
        self._last_descriptor = max(opened for opened, _ in self._rules) + 64
        self._filter = ctypes.create_string_buffer(program := seccomp.compile_filter())
        self._program = ctypes.create_string_buffer(
            struct.pack("HP", len(program) // 8, ctypes.addressof(self._filter))
        )
        _do_without_shared_memory_folder()

    def enter(self, folder: str, limits: Limits, keep_below: int) -> None:
        """There is no way back. Descriptors from `keep_below` up are closed."""
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        prctl(_PR_SET_NO_NEW_PRIVS, 1)
        with open("/proc/self/statm", "rb") as statm:
            inherited = int(statm.read().split()[5]) * mmap.PAGESIZE
        ruleset = landlock.Ruleset()
        for opened, rights in self._rules:
            ruleset.allow(opened, rights)
        devices = landlock.MAKE_CHAR | landlock.MAKE_BLOCK
        ruleset.allow(os.open(folder, os.O_PATH), ruleset.everything & ~devices)
        ruleset.allow(os.open("/proc/self", os.O_PATH), landlock.READ_FILE | landlock.READ_DIR)
        ruleset.enforce()
        os.closerange(keep_below, self._last_descriptor)

        for kind, value in (
            (resource.RLIMIT_DATA, inherited + limits.memory_mb * MB),
            (resource.RLIMIT_FSIZE, limits.disk_mb * MB),
            (resource.RLIMIT_NOFILE, OPEN_FILES),
            (resource.RLIMIT_CORE, 0),
        ):
            most = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (value if most < 0 else min(value, most),) * 2)
        # Root keeps one power: to reach a Python that lies in another user's home.
        header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION_3, 0))
        kept = ctypes.create_string_buffer(24)
        checked(libc.capget(header, kept))
        power = struct.unpack_from("=I", kept)[0] & _CAP_DAC_READ_SEARCH
        checked(libc.capset(header, struct.pack("=6I", power, power, 0, 0, 0, 0)))
        if landlock.abi_version() < landlock.SCOPES_SIGNALS:
            seccomp.signal_only_self()
        prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(self._program))


def _around(path: Path, hidden: set[Path], imports: set[Path]) -> Iterator[tuple[Path, int]]:
    """Rules for all of `path` but what is hidden. Landlock can only allow, so go round it."""
    if path in hidden or path.is_symlink():
        return
    if not any(secret.is_relative_to(path) for secret in hidden if secret.exists()):
        yield path, _READ | (landlock.READ_DIR if path.is_dir() else 0)
        return
    if path in imports:  # Python lists a folder to import from it
        yield path, landlock.READ_DIR
    with contextlib.suppress(OSError):
        for entry in path.iterdir():
            yield from _around(entry, hidden, imports)


def _do_without_shared_memory_folder() -> None:
    """Let multiprocessing work without /dev/shm, through which submissions could talk."""
    native: Any = _multiprocessing.SemLock
    held = []

    def unnamed(kind: int, value: int, maximum: int, *_: object) -> Any:
        held.append(memory := mmap.mmap(-1, 64))
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        checked(libc.sem_init(ctypes.c_void_p(address), 1, value))
        return native._rebuild(address, kind, maximum, None)

    unnamed.SEM_VALUE_MAX = native.SEM_VALUE_MAX  # type: ignore[attr-defined]
    _multiprocessing.SemLock = unnamed
    multiprocessing.set_start_method("fork", force=True)
