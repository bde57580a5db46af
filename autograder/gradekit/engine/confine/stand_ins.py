"""Replace parts of Python that need something the sandbox refuses, so that ordinary code works."""

import _multiprocessing
import ctypes
import mmap
import multiprocessing
import multiprocessing.heap
import os
from typing import Any

from gradekit.engine.confine.landlock import checked, libc


def do_without_shared_memory_folder() -> None:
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
    # Value and Array then keep their memory in the session's temporary folder.
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    multiprocessing.set_start_method("fork", force=True)


def truncate_through_a_descriptor() -> None:
    """Before Linux 6.2, Landlock checks that a file may be opened, but not the `truncate` call."""

    def truncate(path: Any, length: int) -> None:
        descriptor = os.dup(path) if isinstance(path, int) else os.open(path, os.O_WRONLY)
        try:
            os.ftruncate(descriptor, length)
        finally:
            os.close(descriptor)

    os.truncate = truncate
