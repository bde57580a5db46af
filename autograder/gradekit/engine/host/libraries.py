"""Which libraries an assignment imports, so that they can be loaded once for everyone."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping

from gradekit.analysis.syntax import parse

# Loading these early changes nothing that a notebook can see, and so no one's mark.
_EXTRA = re.compile(
    rb"scipy\.(?:stats|special|optimize|linalg|integrate|interpolate)"
    rb"|sklearn\.(?:linear_model|metrics|model_selection|preprocessing|impute|pipeline)"
    rb"|(?:(?<=import )|(?<=from ))(?:pandas|sympy)\b"
)
_IMPLY_PYPLOT = ("%matplotlib", "%pylab", ".plot(", ".hist(")


def libraries_of(cells: Iterable[str], files: Mapping[str, bytes]) -> list[str]:
    """Dotted names, from the cells and the helper modules beside them."""
    helpers = {name: text for name, text in files.items() if name.endswith(".py")}
    helpers.pop("checks.py", None)  # it imports a library only for a check that needs it
    sources = [*cells, *(text.decode(errors="replace") for text in helpers.values())]
    found = []
    for tree in filter(None, (parse(source) for source in sources if "import" in source)):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    if any(word in source for source in sources for word in _IMPLY_PYPLOT):
        found.append("matplotlib.pyplot")
    written = re.findall(r"writefile\s+(?:-a\s+)?(\S+)", "\n".join(sources))
    return without_local(found, [*files, *written])


def without_local(modules: Iterable[str], files: Iterable[str]) -> list[str]:
    local = {name.partition("/")[0].removesuffix(".py") for name in files if name.endswith(".py")}
    local -= sys.stdlib_module_names
    return [name for name in dict.fromkeys(modules) if name.partition(".")[0] not in local]


def popular_extras(submitted: Iterable[bytes]) -> list[str]:
    """Slow imports that several students add for themselves."""
    uses = Counter(name for content in submitted for name in set(_EXTRA.findall(content)))
    return sorted(name.decode() for name, students in uses.items() if students > 1)
