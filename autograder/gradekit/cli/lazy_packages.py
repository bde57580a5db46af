"""Start commands in half the time, by importing only the parts of nbgrader that they use.

Importing any module of nbgrader runs its `__init__.py`, which brings in a Jupyter server, an HTTP
client and all of nbconvert. These packages' `__init__.py` only gather names from their modules, so
each name can be imported when it is first asked for.
"""

import ast
import functools
import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

_PACKAGES = (  # parents first
    "nbgrader",
    "nbgrader.auth",
    "nbgrader.preprocessors",
    "nbconvert",
    "nbconvert.exporters",
    "nbconvert.preprocessors",
)
# jsonschema imports these if they are there, for formats that notebooks do not use.
_UNUSED = ("isoduration", "rfc3986_validator", "rfc3987_syntax")


def import_lazily() -> None:
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    for name in _PACKAGES:
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = package = importlib.util.module_from_spec(spec)
            vars(package)["__getattr__"] = functools.partial(_fetch, package, spec)


def _fetch(package: ModuleType, spec: ModuleSpec, name: str) -> object:
    if found := _gathered(str(spec.origin)).get(name):
        value = getattr(importlib.import_module(f"{spec.name}.{found[0]}"), found[1])
    elif name.isidentifier() and importlib.util.find_spec(f"{spec.name}.{name}"):
        value = importlib.import_module(f"{spec.name}.{name}")
    else:  # only the whole of __init__.py can tell
        assert spec.loader
        vars(package).pop("__getattr__", None)
        spec.loader.exec_module(package)
        value = getattr(package, name)
    setattr(package, name, value)
    return value


@functools.cache
def _gathered(path: str) -> dict[str, tuple[str, str]]:
    """The module and the original name behind each `from .module import name` in a file."""
    return {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(ast.parse(Path(path).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level == 1 and node.module
        for alias in node.names
    }
