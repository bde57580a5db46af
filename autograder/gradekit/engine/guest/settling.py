"""Make the server cheap and safe to fork. Most of a child's cost is in the pages that it copies."""

import ctypes
import gc
import io
from pathlib import Path

from gradekit.engine.confine.landlock import libc

_HUGE_PAGE, _MADV_COLLAPSE = 2 << 20, 25
_BLOCK_SIZES = (2048, 528, *range(512, 0, -16))  # two for malloc, and each of Python's own
_UNBROKEN, _MOST_BLOCKS = 15_000, 20_000  # bytes, which is nearly one of Python's pools
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _REUSED = -1, -3, 16 << 20  # from malloc.h


def settle(last_descriptor: int) -> None:
    """Files above `last_descriptor` are closed."""
    gc.collect()
    for thing in gc.get_objects():  # such as fonts: a child would close a reused descriptor
        if type(thing) is io.FileIO and not thing.closed and thing.fileno() > last_descriptor:
            thing.close()
    gc.freeze()  # a collection in a child would otherwise copy every page
    gc.set_threshold(50_000)
    gc.enable()
    for threshold in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):  # or each new array faults afresh
        libc.mallopt(threshold, _REUSED)
    _fill_gaps()
    _use_huge_pages()


def _fill_gaps() -> None:
    """A child's new objects then lie together, and do not each copy a page of the server's."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(
        ("PyObject_Malloc", ctypes.pythonapi)
    )
    for size in _BLOCK_SIZES:
        start = last = 0
        for _ in range(_MOST_BLOCKS):
            address = allocate(size)
            start, last = start if 0 < address - last <= size + 16 else address, address
            if last - start > _UNBROKEN:
                break


def _use_huge_pages() -> None:
    """Forking and ending a child then take far fewer steps. Older kernels refuse, harmlessly."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, access, _, _, _, *name = line.split()
        if access == "rw-p" and name in ([], ["[heap]"]):
            start, stop = (int(address, 16) for address in addresses.split("-"))
            for page in range(start + -start % _HUGE_PAGE, stop - _HUGE_PAGE + 1, _HUGE_PAGE):
                libc.madvise(ctypes.c_void_p(page), ctypes.c_size_t(_HUGE_PAGE), _MADV_COLLAPSE)
