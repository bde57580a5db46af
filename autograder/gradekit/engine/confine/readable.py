"""Which files a session may read: Python, the system's libraries, and what the course shares."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import gradekit
from gradekit.engine.confine import landlock

SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib"),
    *("/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/usr/local/lib"),
    *("/usr/local/share/fonts", "/var/cache/fontconfig", "/etc/fonts", "/etc/ld.so.cache"),
    *("/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/debian_version"),
    *("/dev/zero", "/dev/random", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu"),
)
IN_PYTHON = ("bin", "lib", "lib64", "include", "share", "pyvenv.cfg")
_READ = landlock.EXECUTE | landlock.READ_FILE


def python_paths() -> list[Path]:
    """Python's installation and the folders that it imports from, as Python spells them."""
    return [*_installation(), *_imports()]


def read_rules(private: Sequence[Path], readable: Sequence[Path]) -> set[tuple[Path, int]]:
    """Paths with their Landlock rights."""
    python = [path.resolve() for path in _installation()]
    # The package holds the course that `init` copies, solutions and all.
    hidden = {path.resolve() for path in (*private, Path(gradekit.__file__).parent)}
    imports = {path.resolve() for path in _imports()}
    # An editable install may put part of the course on the path; a venv may lie in the course.
    elsewhere = [path for path in imports if not any(map(path.is_relative_to, hidden))]
    roots = {*(Path(path).resolve() for path in SYSTEM), *python, *elsewhere, *readable}
    outermost = [r for r in roots if not any(parent in roots for parent in r.parents)]
    inside_hidden = [r for r in (*python, *readable) if any(map(r.is_relative_to, hidden))]
    rules = {rule for r in {*outermost, *inside_hidden} for rule in _around(r, hidden, imports)}
    return {*rules, (Path(os.devnull), _READ | landlock.WRITE_FILE | landlock.TRUNCATE)}


def _installation() -> list[Path]:
    prefixes = {sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix}
    return [Path(prefix, part) for prefix in prefixes for part in IN_PYTHON]


def _imports() -> list[Path]:
    return [Path(entry) for entry in sys.path if entry]


def _around(path: Path, hidden: set[Path], imports: set[Path]) -> Iterator[tuple[Path, int]]:
    """Rules for all of `path` but what is hidden. Landlock can only allow, so go round it."""
    if path in hidden or path.is_symlink():
        return
    if not any(secret.is_relative_to(path) for secret in hidden if secret.exists()):
        yield path, _READ | (landlock.READ_DIR if path.is_dir() else 0)
        return
    if path in imports:  # Python lists a folder to import from it
        yield path, landlock.READ_DIR
    with contextlib.suppress(OSError):
        for entry in path.iterdir():
            yield from _around(entry, hidden, imports)
