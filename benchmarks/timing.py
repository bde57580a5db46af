"""Time whole commands."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ENV = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Timing:
    seconds: float
    cpu: float  # with all its children
    megabytes: float  # the most that the command's own process held


def timed(folder, program, *arguments):
    with tempfile.TemporaryFile() as said:
        start, peak = time.perf_counter(), 0
        command = [BIN / program, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=ENV, stdout=said, stderr=subprocess.STDOUT)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, process.memory_info().rss)
            time.sleep(min(0.05, (time.perf_counter() - start) / 100))
        seconds = time.perf_counter() - start
        if ended[1]:
            said.seek(0)
            sys.exit(f"{program} {arguments} failed:\n{said.read().decode()[-3000:]}")
    return Timing(seconds, ended[2].ru_utime + ended[2].ru_stime, peak / 1e6)


def best_of_three(folder, program, *arguments):
    return min(timed(folder, program, *arguments).seconds for _ in range(3))
