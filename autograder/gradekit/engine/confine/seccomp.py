"""The system calls that a notebook may make. Landlock decides which files they reach."""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import termios

import pyseccomp as seccomp
from pyseccomp import EQ, MASKED_EQ, NE, Arg

from gradekit.engine.confine.landlock import checked, libc

_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
    creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents
    getdents64 getcwd chdir fchdir rename renameat renameat2 mkdir mkdirat rmdir link linkat unlink
    unlinkat symlink symlinkat readlink readlinkat mknod mknodat umask ftruncate fsync fdatasync
    flock fadvise64 sendfile copy_file_range dup dup2 dup3 pipe pipe2
    brk mmap munmap mremap mprotect madvise msync mincore mbind get_mempolicy membarrier
    fork vfork execve execveat exit exit_group wait4 waitid arch_prctl set_tid_address rseq futex
    set_robust_list sched_yield sched_getaffinity sched_getparam sched_getscheduler getcpu
    sched_get_priority_max sched_get_priority_min getpriority getrlimit getrusage capget
    getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getgroups getresuid
    getresgid uname sysinfo times getrandom restart_syscall
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack
    pause alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime clock_getres time
    gettimeofday timer_create timer_settime timer_gettime timer_delete timerfd_create
    timerfd_settime timerfd_gettime
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd
    eventfd2 sendto recvfrom recvmsg shutdown getsockname getpeername getsockopt
"""
# Landlock does not cover these, and seccomp cannot see which file is meant. Copying a file calls
# them, so they report success and do nothing.
_IGNORED = "chmod fchmod fchmodat utime utimes futimesat"
_REFUSED = """
    socket connect bind listen accept accept4 ptrace process_vm_readv process_vm_writev
    chown fchown lchown fchownat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
    setsid setpgid setpriority mount unshare setns chroot
"""
_UNSUPPORTED = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr"
SIGNALLING = ("kill", "tgkill")
_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL),
    *(fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW),
)
_IOCTLS = (termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX)
_NEW_NAMESPACE_OR_PARENT = 0x7E020000 | 0x8000  # CLONE_NEW* and CLONE_PARENT, from linux/sched.h
_SOCKET_TYPE_MASK = 0xF
_PR_SET_NAME, _PR_GET_NAME = 15, 16
_BINARY_TREE = 2  # of the calls, which the kernel loads faster than a list
_SET_MODE_FILTER, _INSTRUCTION_BYTES = 1, 8


def compile_filter(*, truncate: bool) -> bytes:
    """Whatever is not listed fails as if the kernel lacked it, so that libc tries an older call.

    `truncate` allows that call, which is safe only where something else checks its file.
    """
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))
    with contextlib.suppress(OSError):  # from libseccomp 2.5
        rules.set_attr(seccomp.Attr.CTL_OPTIMIZE, _BINARY_TREE)

    def add(action: int, names: str, *conditions: Arg) -> None:
        for name in names.split():
            with contextlib.suppress(OSError):  # this architecture has no such call
                rules.add_rule(action, name, *conditions)

    allow, refuse, ignore = seccomp.ALLOW, seccomp.ERRNO(errno.EPERM), seccomp.ERRNO(0)
    add(allow, f"{_ALLOWED} {' '.join(SIGNALLING)}")
    add(ignore, _IGNORED)
    add(refuse, _REFUSED)
    add(allow if truncate else refuse, "truncate")
    add(seccomp.ERRNO(errno.EOPNOTSUPP), _UNSUPPORTED)
    # Path.touch() creates a file only if setting its times to now fails.
    add(refuse, "utimensat", Arg(1, NE, 0), Arg(2, EQ, 0))
    add(ignore, "utimensat", Arg(1, NE, 0), Arg(2, NE, 0))
    add(ignore, "utimensat", Arg(1, EQ, 0))
    for name, flags in (("open", 1), ("openat", 2)):  # old Landlock lets a read-only open truncate
        add(allow, name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            add(allow, name, Arg(flags, MASKED_EQ, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | mode))
    add(allow, "clone", Arg(0, MASKED_EQ, _NEW_NAMESPACE_OR_PARENT, 0))
    # Only streams, as a datagram can be redirected.
    stream = Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, socket.SOCK_STREAM)
    add(allow, "socketpair", Arg(0, EQ, socket.AF_UNIX), stream)
    add(allow, "prlimit64 sched_setaffinity", Arg(0, EQ, 0))
    for option in (_PR_SET_NAME, _PR_GET_NAME):
        add(allow, "prctl", Arg(0, EQ, option))
    for command in _FCNTLS:
        add(allow, "fcntl", Arg(1, EQ, command))
    for request in _IOCTLS:
        add(allow, "ioctl", Arg(1, EQ, request))
    for request in (termios.TCGETS, termios.TIOCGWINSZ):
        add(seccomp.ERRNO(errno.ENOTTY), "ioctl", Arg(1, EQ, request))
    return _exported(rules)


def compile_signal_filter(action: int, own: int) -> bytes:
    """Take `action` on a signal for any process but `own`."""
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    for name in SIGNALLING:
        rules.add_rule(action, name, Arg(0, NE, own))
    return _exported(rules)


def load(program: bytes, flags: int = 0) -> int:
    """Returns the descriptor that `flags` asked for, if any."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION_BYTES, ctypes.addressof(code))
    call = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")
    return checked(libc.syscall(call, _SET_MODE_FILTER, flags, header))


def _exported(rules: seccomp.SyscallFilter) -> bytes:
    with open(os.memfd_create("filter"), "w+b") as program:
        rules.export_bpf(program)
        program.seek(0)
        return program.read()
