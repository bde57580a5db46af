"""Parse a cell as IPython would, without running it."""

import ast
import threading
import warnings

MAX_CHARACTERS = 500_000

_FILENAME = "gradekit-cell"
_one_at_a_time = threading.Lock()  # CPython issue 106905: ast.parse is not thread-safe in 3.11
warnings.filterwarnings("ignore", module=_FILENAME)


def parse(source: str) -> ast.Module | None:
    """None if the cell is not valid. Lines count from its first that is not blank."""
    if len(source) > MAX_CHARACTERS:
        return None
    source = without_leading_blanks(source)
    with _one_at_a_time:
        try:
            try:
                return ast.parse(source, _FILENAME)
            except SyntaxError:
                from IPython.core.inputtransformer2 import TransformerManager

                return ast.parse(TransformerManager().transform_cell(source), _FILENAME)
        except Exception:  # the tokeniser and IPython fail in many ways on text that is not code
            return None


def without_leading_blanks(source: str) -> str:
    start = len(source) - len(source.lstrip())
    return source[source.rfind("\n", 0, start) + 1 :]


def statements(source: str) -> list[str]:
    tree = parse(source)
    try:
        return [ast.unparse(statement) for statement in tree.body] if tree else []
    except (RecursionError, ValueError):
        return []
