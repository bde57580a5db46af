"""Give a session a /tmp of its own, in a mount namespace: the `tmp` in its scratch folder.

What it needs from the real /tmp, such as Python or the scratch folder itself, cannot be mounted
inside the new one, because Landlock would let it be written there. So the real /tmp is mounted
on another folder, where the usual rules apply, and the new one holds links to it.
"""

import ctypes
import os
from collections.abc import Collection
from pathlib import Path

from gradekit.engine.confine.landlock import checked, libc

TMP = Path("/tmp")
_SPARE_FOLDERS = ("/var/tmp", "/dev/shm", "/media", "/mnt")
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000  # from linux/sched.h
_MS_BIND, _MS_REC, _MS_SLAVE = 1 << 12, 1 << 14, 1 << 19  # from linux/mount.h


class PrivateTmp:
    def __init__(self, linked: Collection[str], real_tmp: Path) -> None:
        self._linked, self._real_tmp = linked, real_tmp

    @classmethod
    def around(cls, allowed: Collection[Path], named: Collection[Path]) -> "PrivateTmp | None":
        """Sessions may read `allowed`. Those paths and the `named` must keep their meaning."""
        paths = {*allowed, *named, *(path.resolve() for path in named)}
        if TMP.resolve() != TMP or any(map(TMP.is_relative_to, allowed)):
            return None
        linked = {path.parts[2] for path in paths if TMP in path.parents}
        for spare in map(Path, _SPARE_FOLDERS):
            in_use = any(path.is_relative_to(spare) for path in paths)
            open_to_all = any(map(spare.is_relative_to, allowed))
            if spare.is_dir() and spare.resolve() == spare and not (in_use or open_to_all):
                return cls(linked, spare)
        return None

    def enter(self, folder: str) -> bool:
        """False, with nothing changed, where the kernel gives this process no namespace."""
        working, own = os.getcwd(), Path(folder, "tmp")
        if not _unshare():
            return False
        own.mkdir()
        for name in {*self._linked, *(own.parts[2:3] if TMP in own.parents else ())}:
            os.symlink(self._real_tmp / name, own / name)
        _mount(None, "/", _MS_REC | _MS_SLAVE)  # so that no other process sees what follows
        _mount(TMP, self._real_tmp, _MS_REC | _MS_BIND)
        _mount(own, TMP, _MS_BIND)
        os.chdir(working)  # or renaming between a relative and a full path would cross two mounts
        return True


def _unshare() -> bool:
    """Root needs no user namespace, in which it would lose sight of other users' files."""
    if libc.unshare(_CLONE_NEWNS) == 0:
        return True
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS) != 0:
        return False
    Path("/proc/self/setgroups").write_bytes(b"deny")
    Path("/proc/self/uid_map").write_bytes(b"%d %d 1" % (user, user))
    Path("/proc/self/gid_map").write_bytes(b"%d %d 1" % (group, group))
    return True


def _mount(source: Path | None, target: Path | str, flags: int) -> None:
    origin = os.fsencode(source) if source else None
    checked(libc.mount(origin, os.fsencode(target), None, ctypes.c_ulong(flags), None))
