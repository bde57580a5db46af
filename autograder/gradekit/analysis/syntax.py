"""Parse a cell as IPython would, without running it."""

import ast
import re
import threading
import warnings

MAX_CHARACTERS = 500_000

_FILENAME = "gradekit-cell"
_RUNS_PYTHON = re.compile(r"\A%%(?:time|capture|prun)\b.*|(?<!\S)%time[ \t]+")
_MAGIC_LINE = re.compile(r"^([ \t]*)((?:[\w, ]{1,80}= ?)?[%!?].{1,500}|[\w.]{1,80}\?\??)$", re.M)
_one_at_a_time = threading.Lock()  # CPython issue 106905: ast.parse is not thread-safe in 3.11
warnings.filterwarnings("ignore", module=_FILENAME)


def parse(source: str) -> ast.Module | None:
    """None if the cell is not valid. Lines count from its first that is not blank."""
    if len(source) > MAX_CHARACTERS:
        return None
    source = without_leading_blanks(source)
    if tree := _parse_python(source):
        return tree
    indent = source[: len(source) - len(source.lstrip())]
    plain = "\n".join(line.removeprefix(indent) for line in source.split("\n"))
    if plain.startswith("%%") and not _RUNS_PYTHON.match(plain):
        return _parse_python(_transformed(plain))
    # IPython's own way with a whole cell takes time that grows as the square of its magics.
    plain = _MAGIC_LINE.sub(lambda m: m[1] + _transformed(m[2]), _RUNS_PYTHON.sub("", plain))
    return _parse_python(plain) if plain != source else None


def _parse_python(source: str) -> ast.Module | None:
    with _one_at_a_time:
        try:
            return ast.parse(source, _FILENAME)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _transformed(magic: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return str(TransformerManager().transform_cell(magic)).strip()
    except Exception:  # it fails in many ways on text that is not code
        return magic


def without_leading_blanks(source: str) -> str:
    start = len(source) - len(source.lstrip())
    return source[source.rfind("\n", 0, start) + 1 :]


def statements(source: str) -> list[str]:
    tree = parse(source)
    try:
        return [ast.unparse(statement) for statement in tree.body] if tree else []
    except (RecursionError, ValueError):
        return []
