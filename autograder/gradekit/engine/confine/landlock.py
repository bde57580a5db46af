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
_RIGHTS_KNOWN_TO = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}  # by version
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
TRUNCATES, SCOPES_SIGNALS = 3, 6  # the first versions that cover these
_NEWEST = 6  # later versions add nothing that is used here

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@functools.cache
def abi_version() -> int:
    """The newest version whose rules the kernel accepts, or 0 where there is no Landlock.

    A kernel with backports, such as RHEL 9.7's, may report a version that it does not fully have.
    """
    reported = int(libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION))
    for version in range(min(reported, _NEWEST), 0, -1):
        if (descriptor := _create_ruleset(version)) >= 0:
            os.close(descriptor)
            return version
    return 0


def _all_rights(version: int) -> int:
    return (1 << _RIGHTS_KNOWN_TO.get(version, 16)) - 1


def _create_ruleset(version: int) -> int:
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= SCOPES_SIGNALS else 0
    attributes = struct.pack("=QQQ", _all_rights(version), 0, scopes)
    return int(libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))


class Ruleset:
    """Denies every kind of file access that this kernel can, except what is allowed."""

    def __init__(self) -> None:
        self.everything = _all_rights(abi_version())
        self._descriptor = checked(_create_ruleset(abi_version()))

    def allow(self, opened: int, rights: int) -> None:
        rule = struct.pack("=Qi", rights & self.everything, opened)
        checked(libc.syscall(_ADD_RULE, self._descriptor, _PATH_BENEATH, rule, 0))

    def enforce(self) -> None:
        checked(libc.syscall(_RESTRICT_SELF, self._descriptor, 0))
