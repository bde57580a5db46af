"""The kernel's Landlock calls, as in include/uapi/linux/landlock.h.

The `landlock` package has had no stable release, and cannot scope signals.
"""

import ctypes
import functools
import os
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture in use
_ASK_VERSION, _PATH_BENEATH = 1, 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
MAKE_CHAR, MAKE_BLOCK, TRUNCATE = 1 << 6, 1 << 11, 1 << 14
_RIGHTS_KNOWN_TO = {1: 13, 2: 14, 3: 15, 4: 15}  # from version 5, there are 16
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
SCOPES_SIGNALS = 6  # the first version that does

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@functools.cache
def abi_version() -> int:
    """0 where there is no Landlock."""
    return max(0, int(libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)))


class Ruleset:
    """Denies every kind of file access that this kernel can, except what is allowed."""

    def __init__(self) -> None:
        version = abi_version()
        self.everything = (1 << _RIGHTS_KNOWN_TO.get(version, 16)) - 1
        scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= SCOPES_SIGNALS else 0
        attributes = struct.pack("=QQQ", self.everything, 0, scopes)
        size = ctypes.c_size_t(len(attributes))
        self._descriptor = checked(libc.syscall(_CREATE_RULESET, attributes, size, 0))

    def allow(self, opened: int, rights: int) -> None:
        rule = struct.pack("=Qi", rights & self.everything, opened)
        checked(libc.syscall(_ADD_RULE, self._descriptor, _PATH_BENEATH, rule, 0))

    def enforce(self) -> None:
        checked(libc.syscall(_RESTRICT_SELF, self._descriptor, 0))
