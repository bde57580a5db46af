"""Keep a session's signals among its own processes, where Landlock cannot (before Linux 6.12).

A seccomp filter cannot tell whose process an id names. So it passes each signal to a referee
outside the sandbox, which lets it go ahead if the target is in the session's process group. The
structures are those of include/uapi/linux/seccomp.h.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
from typing import NoReturn

import pyseccomp

from gradekit.engine.confine import seccomp

_NEW_LISTENER, _GO_AHEAD = 1 << 3, 1
_REQUEST = struct.Struct("=Q24xQ40x")  # the request's id, and the call's first argument
_REPLY = struct.Struct("=QqiI")
_RECEIVE, _SEND = 0xC0502100, 0xC0182101


class SignalReferee:
    """A process that lasts as long as the one that made it."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork() == 0:
            try:
                os.closerange(0, theirs.fileno())
                os.closerange(theirs.fileno() + 1, 2**31 - 1)
                _serve(theirs)
            finally:
                os._exit(0)
        theirs.close()

    def watch_this_process(self) -> None:
        """It must lead its process group. Where there can be no referee, it signals only itself."""
        own = os.getpid()
        try:
            program = seccomp.compile_signal_filter(pyseccomp.NOTIFY, own)
            listener = seccomp.load(program, _NEW_LISTENER)
        except OSError:  # an old libseccomp, or a container that has a listener already
            seccomp.load(seccomp.compile_signal_filter(pyseccomp.ERRNO(errno.EPERM), own))
        else:
            socket.send_fds(self._socket, [b"%d" % own], [listener])
            os.close(listener)
        self._socket.close()


def _serve(sessions: socket.socket) -> NoReturn:
    groups: dict[int, int] = {}  # by listener
    poll = select.poll()
    poll.register(sessions, select.POLLIN)
    while True:
        for descriptor, event in poll.poll():
            if descriptor == sessions.fileno():
                group, listeners, _, _ = socket.recv_fds(sessions, 32, 1)
                if not group:
                    os._exit(0)
                groups[listeners[0]] = int(group)
                poll.register(listeners[0], select.POLLIN)
            elif event & select.POLLIN:
                with contextlib.suppress(OSError):  # the caller has been interrupted or killed
                    _answer(descriptor, groups[descriptor])
            elif event & select.POLLHUP:
                poll.unregister(descriptor)
                os.close(descriptor)


def _answer(listener: int, group: int) -> None:
    request, target = _REQUEST.unpack(fcntl.ioctl(listener, _RECEIVE, bytes(_REQUEST.size)))
    error = _objection(ctypes.c_int(target).value, group)
    fcntl.ioctl(listener, _SEND, _REPLY.pack(request, 0, -error, 0 if error else _GO_AHEAD))


def _objection(target: int, group: int) -> int:
    """An error number, or 0. To `kill`, a target of 0 or below stands for a process group."""
    try:
        allowed = os.getpgid(target) == group if target > 0 else target in (0, -group)
    except ProcessLookupError:
        return errno.ESRCH
    return 0 if allowed else errno.EPERM
