"""What nbgrader's metadata says of a cell. Students' tools need it, and may lack nbgrader."""

import hashlib

from gradekit.model.assignment import Role
from gradekit.model.ipynb import Json, mapping


def role_of(cell: Json) -> Role:
    flags = mapping(cell["metadata"].get("nbgrader"))
    if flags.get("task"):
        return Role.TASK
    if flags.get("solution"):
        return Role.WRITTEN if flags.get("grade") else Role.ANSWER
    if flags.get("grade"):
        return Role.TEST if cell["cell_type"] == "code" else Role.WRITTEN
    return Role.LOCKED if flags.get("locked") else Role.PLAIN


def checksum_of(cell: Json) -> str:
    """The same as nbgrader's."""
    flags = cell["metadata"]["nbgrader"]
    grade, solution = bool(flags.get("grade")), bool(flags.get("solution"))
    locked = not solution and bool(grade or flags.get("locked"))
    parts = [cell["source"], cell["cell_type"], grade, solution, locked, flags["grade_id"]]
    parts += [float(flags["points"])] if grade else []
    return hashlib.md5("".join(map(str, parts)).encode(), usedforsecurity=False).hexdigest()
