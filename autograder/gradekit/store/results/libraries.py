"""The installed distributions that some code uses: those it imports, and their requirements."""

import functools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from gradekit.model.assignment import Files

_METADATA = (".dist-info", ".egg-info")
# Each starts with a literal, which makes it quick on a notebook that is full of pictures.
_IMPORT = re.compile(rb"import +(\w[\w.]*(?: +as +\w+)?(?: *, *\w[\w.]*(?: +as +\w+)?){0,50})")
_FROM = re.compile(rb"from +(\w+)[\w.]{0,200} +import ")
_REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra *==)", re.MULTILINE)


def imported_by(code: Iterable[bytes]) -> frozenset[str]:
    """Modules, read from the text of Python or of a notebook. It errs towards naming too many."""
    found = set()
    for text in code:
        found.update(_FROM.findall(text))
        for names in _IMPORT.findall(_FROM.sub(b"", text)):
            found.update(name.split()[0].partition(b".")[0] for name in names.split(b","))
    return frozenset(name.decode() for name in found) - sys.stdlib_module_names


def code_in(files: Files) -> list[bytes]:
    """The Python files and the notebooks."""
    return [text for name, text in files.items() if name.endswith(".py") or ".ipynb" in name]


class Libraries:
    """What is installed at one moment. `importlib.metadata` takes ten times as long to tell."""

    def __init__(self, folders: tuple[str, ...]) -> None:
        self._folders: dict[str, Path] = {}
        for folder in map(Path, folders):
            self._folders.setdefault(_normal(folder.stem.partition("-")[0]), folder)
        self._used: dict[str, frozenset[str]] = {}

    @staticmethod
    def installed() -> "Libraries":
        return _libraries_in(_metadata_folders())

    def used_by(self, modules: Iterable[str]) -> list[str]:
        """The name and version of each. A module that is not installed adds none."""
        return sorted({library for module in modules for library in self._behind(module)})

    def _behind(self, module: str) -> frozenset[str]:
        if module not in self._used:
            waiting, seen = list(self._providers.get(module, ())), set()
            while waiting:
                name = waiting.pop()
                # A new gradekit is no reason to grade again, and it requires much that is unused.
                if name in self._folders and name not in seen and not name.startswith("gradekit"):
                    seen.add(name)
                    waiting += map(_normal, _REQUIREMENT.findall(self._read(name, "METADATA")))
            self._used[module] = frozenset(self._folders[name].stem.lower() for name in seen)
        return self._used[module]

    @functools.cached_property
    def _providers(self) -> dict[str, set[str]]:
        """The distributions that install each module."""
        providers = {name: {name} for name in self._folders}
        for name in self._folders:
            listed = self._read(name, "top_level.txt").strip() or self._read(name, "RECORD")
            for module in set(re.findall(r"\n(\w+)", f"\n{listed}")):
                providers.setdefault(module, set()).add(name)
        return providers

    def _read(self, name: str, file: str) -> str:
        path = self._folders[name] / file
        return path.read_text("utf-8", "replace") if path.is_file() else ""


_libraries_in = functools.lru_cache(maxsize=1)(Libraries)


def _metadata_folders() -> tuple[str, ...]:
    """In the order in which Python would find their modules."""
    return tuple(
        os.path.join(folder, name)
        for folder in filter(os.path.isdir, sys.path)
        for name in sorted(os.listdir(folder))
        if name.endswith(_METADATA)
    )


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
