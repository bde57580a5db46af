"""All that a student installs."""

import ast
import re
from pathlib import Path

_FUTURE = "from __future__ import annotations\n"
_IMPORT_OF_A_PART = re.compile(
    r"^from gradekit\.student\.checking\.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE
)


def shipped_files() -> dict[str, bytes]:
    """The files that go beside a notebook, by their paths in the assignment's folder.

    The parts are joined into one file, as students upload it to Colab by hand.
    """
    folder = Path(__file__).parent
    front = (folder / "checks.py").read_text("utf-8")
    heading, _, body = front.partition(_FUTURE)
    parts: dict[str, str] = {}

    def add_parts_used_by(code: str) -> None:
        for name in _IMPORT_OF_A_PART.findall(code):
            if name not in parts:
                part = (folder / "checking" / f"{name}.py").read_text("utf-8")
                add_parts_used_by(part)
                parts[name] = _as_section(part)

    add_parts_used_by(body)
    joined = _IMPORT_OF_A_PART.sub("", "\n\n".join([heading + _FUTURE, *parts.values(), body]))
    return {"checks.py": re.sub(r"\n{4,}", "\n\n\n", joined).encode()}


def _as_section(part: str) -> str:
    about = (ast.get_docstring(ast.parse(part)) or "").splitlines()
    comment = "".join(f"# {line}".rstrip() + "\n" for line in ["-" * 98, *about])
    return comment + part.partition(_FUTURE)[2]
