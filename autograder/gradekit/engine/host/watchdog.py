"""Measure a session's processes and files against the limits, from outside."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

import psutil

from gradekit.engine.job import MB, Ending, Limits

POLL_SECONDS = 0.05
FILE_OVERHEAD = 16_384  # charged for each file, so that a flood of empty ones is stopped too
_LONGEST_GAP = 0.5  # beyond this we were not running either: the machine slept or stalled
_WANTS_THE_CPU = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def disk_charge(size: int) -> int:
    return size + FILE_OVERHEAD


class Watchdog:
    """`members` lists the session's processes. `free_*` is what it was given to start with."""

    def __init__(
        self,
        limits: Limits,
        members: Callable[[], list[psutil.Process]],
        folder: str,
        *,
        free_memory: int,
        free_disk: int,
        free_threads: int = 0,
    ) -> None:
        self._limits, self._members, self._folder = limits, members, folder
        self._free_memory, self._free_threads = free_memory, free_threads
        self._disk_limit = free_disk + limits.disk_mb * MB
        self.memory = 0
        self._unwatched = 0.0  # in earlier steps, which each ended before a look was due
        self.start_step()

    def start_step(self) -> None:
        self.wall = self._cpu = 0.0
        self._last_cpu: float | None = None
        self._last_look, self._talked = time.monotonic(), False

    def end_step(self) -> None:
        self._unwatched += time.monotonic() - self._last_look

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While the step waits for the other end of its line, which is watched in its turn."""
        began = time.monotonic()
        yield
        self._last_look += time.monotonic() - began
        self._talked = True

    @property
    def due(self) -> bool:
        """Most steps end before this, and cost no measuring."""
        return self._unwatched + time.monotonic() - self._last_look >= POLL_SECONDS

    def look(self) -> Ending | None:
        """The limit that has been passed, if any."""
        limits, members = self._limits, self._members()
        self._unwatched = 0.0
        if len(members) > limits.processes:
            return Ending.PROCESSES
        threads, cpu, resident, busy = 0, 0.0, 0, False
        for process in members:
            with contextlib.suppress(psutil.Error), process.oneshot():
                threads += process.num_threads()
                cpu += sum(process.cpu_times()[:4])  # its own, and that of finished children
                resident += process.memory_info().rss
                busy = busy or _is_busy(process)
        self._charge(cpu, busy or self._talked)
        self.memory = resident - self._free_memory
        if self.memory > limits.memory_mb * MB:
            self.memory = sum(map(_own_share, members)) - self._free_memory
        exceeded = {
            Ending.PROCESSES: threads - self._free_threads > limits.processes,
            Ending.MEMORY: self.memory > limits.memory_mb * MB,
            Ending.DISK: self._over_disk(members),
            Ending.TIME: self.wall > limits.wall_seconds or self._cpu > limits.cpu_seconds,
        }
        return next((ending for ending, passed in exceeded.items() if passed), None)

    def _charge(self, cpu: float, busy: bool) -> None:
        """Wall time counts while the step runs or sleeps, but not while it queues for a CPU."""
        now = time.monotonic()
        used = 0.0 if self._last_cpu is None else max(0.0, cpu - self._last_cpu)
        elapsed = now - self._last_look
        self._cpu += used
        self.wall += min(elapsed, used) if busy else min(elapsed, _LONGEST_GAP)
        self._last_cpu, self._last_look, self._talked = cpu, now, False

    def _over_disk(self, members: list[psutil.Process]) -> bool:
        used = sum(map(_deleted_but_open, members))
        pending = [self._folder]
        while pending and used <= self._disk_limit:
            try:
                with os.scandir(pending.pop()) as entries:
                    for entry in entries:
                        with contextlib.suppress(FileNotFoundError):
                            used += disk_charge(entry.stat(follow_symlinks=False).st_size)
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # a folder that cannot be listed could hide anything
                return True
        return used > self._disk_limit


def _is_busy(process: psutil.Process) -> bool:
    if process.status() in _WANTS_THE_CPU:
        return True
    if sys.platform != "linux" or process.num_threads() == 1:
        return False
    return any(psutil.Process(thread.id).status() in _WANTS_THE_CPU for thread in process.threads())


def _own_share(process: psutil.Process) -> int:
    """Memory that forked processes share is counted once. This is slow to read."""
    try:
        usage = process.memory_full_info() if sys.platform == "linux" else process.memory_info()
    except psutil.AccessDenied:  # it runs as another user
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
    return int(getattr(usage, "pss", usage.rss))


def _deleted_but_open(process: psutil.Process) -> int:
    sizes = {}
    with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                if (status := descriptor.stat()).st_nlink == 0:
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values())
