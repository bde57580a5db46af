"""Make the server cheap and safe to fork. Most of a child's cost is in the pages that it copies."""

import ctypes
import gc
import io
from pathlib import Path

from gradekit.engine.confine.landlock import libc

_HUGE_PAGE, _MADV_COLLAPSE = 2 << 20, 25


def settle(last_descriptor: int) -> None:
    """Files above `last_descriptor` are closed."""
    gc.collect()
    for thing in gc.get_objects():  # such as fonts: a child would close a reused descriptor
        if type(thing) is io.FileIO and not thing.closed and thing.fileno() > last_descriptor:
            thing.close()
    gc.freeze()  # a collection in a child would otherwise copy every page
    gc.set_threshold(50_000)
    gc.enable()
    _use_huge_pages()


def _use_huge_pages() -> None:
    """Forking and ending a child then take far fewer steps. Older kernels refuse, harmlessly."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, access, _, _, _, *name = line.split()
        if access == "rw-p" and name in ([], ["[heap]"]):
            start, stop = (int(address, 16) for address in addresses.split("-"))
            for page in range(start + -start % _HUGE_PAGE, stop - _HUGE_PAGE + 1, _HUGE_PAGE):
                libc.madvise(ctypes.c_void_p(page), ctypes.c_size_t(_HUGE_PAGE), _MADV_COLLAPSE)
