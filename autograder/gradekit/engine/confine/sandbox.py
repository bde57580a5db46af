"""Confine a forked child: what it may read, write and use. docs/security.md gives the reasons."""

import contextlib
import ctypes
import mmap
import os
import resource
import signal
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path

from gradekit.engine.confine import landlock, seccomp, stand_ins
from gradekit.engine.confine.file_guard import FileGuard
from gradekit.engine.confine.landlock import checked, libc
from gradekit.engine.confine.private_tmp import TMP, PrivateTmp
from gradekit.engine.confine.readable import python_paths, read_rules
from gradekit.engine.confine.signals import SignalReferee
from gradekit.engine.job import MB, Limits

OPEN_FILES = 1024
SESSION_USERS = range(20_000, 60_000)  # a container may have no ids above 65,535

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 4, 36, 38
_CAPABILITY_VERSION_3, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2


def prctl(option: int, *values: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (*values, 0, 0, 0, 0)[:4])))


def adopt_orphans() -> None:
    prctl(_PR_SET_CHILD_SUBREAPER, 1)


class Sandbox:
    """Made once in the server, with all that can be worked out before a fork."""

    def __init__(
        self,
        private: Iterable[Path],
        readable: Iterable[Path],
        guard: FileGuard = FileGuard.LANDLOCK,
    ) -> None:
        private, readable = list(private), list(readable)
        version = landlock.abi_version() if guard is FileGuard.LANDLOCK else 0
        self._guard, self._forks = guard, 0
        if guard is FileGuard.OWN_USER:
            os.register_at_fork(before=self._count_fork)
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._referee = SignalReferee() if version < landlock.SCOPES_SIGNALS else None
        self._filter = seccomp.compile_filter(truncate=version >= landlock.TRUNCATES)
        if version < landlock.TRUNCATES:
            stand_ins.truncate_through_a_descriptor()
        stand_ins.do_without_shared_memory_folder()

        self._rules, allowed = [], set()
        for path, rights in read_rules(private, readable):
            with contextlib.suppress(OSError):
                self._rules.append((os.open(path, os.O_PATH), rights))
                allowed.add(path)
        self._last_descriptor = max(opened for opened, _ in self._rules) + 64
        needed = [*python_paths(), *readable]
        self._tmp = PrivateTmp.around(allowed, [*needed, *private])
        self._fault = ""
        self._rehearse([path for path in needed if path.resolve() in allowed and _opens(path)])

    def enter(self, folder: str, limits: Limits, keep_below: int) -> None:
        """There is no way back. Descriptors from `keep_below` up are closed."""
        if self._fault:
            raise OSError(self._fault)
        # Root keeps one power: to reach a Python that lies in another user's home.
        power = _capabilities() & _CAP_DAC_READ_SEARCH
        writable = [folder, str(TMP)] if self._tmp and self._tmp.enter(folder) else [folder]
        prctl(_PR_SET_NO_NEW_PRIVS, 1)
        with open("/proc/self/statm", "rb") as statm:
            inherited = int(statm.read().split()[5]) * mmap.PAGESIZE
        if self._guard is FileGuard.LANDLOCK:
            self._restrict_files(writable)
        elif self._guard is FileGuard.OWN_USER:
            _become_user(SESSION_USERS[self._forks % len(SESSION_USERS)], folder)
            power = 0
        _keep_capabilities(power)
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if self._referee:
            self._referee.watch_this_process()
        os.closerange(keep_below, self._last_descriptor)
        _set_limits(limits, inherited)
        seccomp.load(self._filter)

    def _count_fork(self) -> None:
        self._forks += 1

    def _restrict_files(self, writable: Iterable[str]) -> None:
        ruleset = landlock.Ruleset()
        for opened, rights in self._rules:
            ruleset.allow(opened, rights)
        devices = landlock.MAKE_CHAR | landlock.MAKE_BLOCK
        for folder in writable:
            ruleset.allow(os.open(folder, os.O_PATH), ruleset.everything & ~devices)
        ruleset.allow(os.open("/proc/self", os.O_PATH), landlock.READ_FILE | landlock.READ_DIR)
        ruleset.enforce()

    def _rehearse(self, needed: list[Path]) -> None:
        """Find out what works here by trying it, so that no student loses marks to the machine.

        Some kernels grant a namespace and then refuse to mount in it, and on some file systems
        Landlock refuses what it was told to allow.
        """
        fault = self._try_session(needed)
        if fault and self._tmp:
            self._tmp = None
            fault = self._try_session(needed)
        self._fault = fault

    def _try_session(self, needed: list[Path]) -> str:
        reader, writer = os.pipe()
        with tempfile.TemporaryDirectory() as folder, open(reader, "rb") as said:
            if (child := os.fork()) == 0:
                try:
                    os.dup2(writer, 1)
                    os.chdir(folder)
                    self.enter(folder, Limits(), keep_below=2)
                    os.write(1, os.fsencode(_what_is_refused(needed, Path(folder))))
                except Exception as error:
                    os.write(1, repr(error).encode())
                finally:
                    os._exit(0)
            os.close(writer)
            os.waitpid(child, 0)
            return os.fsdecode(said.read())


def _what_is_refused(needed: list[Path], folder: Path) -> str:
    refused = [path for path in needed if not _opens(path)]
    try:
        (folder / "written").write_bytes(b"")
    except OSError:
        refused.append(folder.parent)
    if not refused:
        return ""
    return (
        f"Notebooks need {refused[0]}, but cannot use it in the sandbox. Landlock does not work on "
        "some file systems, such as the Windows drives of WSL. Move it to a Linux disk."
    )


def _opens(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _become_user(user: int, folder: str) -> None:
    """The scratch folder becomes this user's, and no other session can look inside it."""
    for parent, _, names in os.walk(folder):
        for path in (parent, *(os.path.join(parent, name) for name in names)):
            os.chown(path, user, user, follow_symlinks=False)
    os.chmod(folder, 0o700)
    os.setgroups([])
    os.setresgid(user, user, user)
    os.setresuid(user, user, user)
    prctl(_PR_SET_DUMPABLE, 1)  # or its own files in /proc would stay root's


def _set_limits(limits: Limits, inherited_memory: int) -> None:
    for kind, value in (
        (resource.RLIMIT_DATA, inherited_memory + limits.memory_mb * MB),
        (resource.RLIMIT_FSIZE, limits.disk_mb * MB),
        (resource.RLIMIT_NOFILE, OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        most = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (value if most < 0 else min(value, most),) * 2)


def _capability_header() -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION_3, 0))


def _capabilities() -> int:
    sets = ctypes.create_string_buffer(24)
    checked(libc.capget(_capability_header(), sets))
    return int(struct.unpack_from("=I", sets)[0])


def _keep_capabilities(kept: int) -> None:
    checked(libc.capset(_capability_header(), struct.pack("=6I", kept, kept, 0, 0, 0, 0)))
