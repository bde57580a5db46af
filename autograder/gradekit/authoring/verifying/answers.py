"""An assignment's known answers, from tests/answers/, and notebooks with answers typed in."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gradekit.authoring.building.markers import Markers
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, CellKey, Notebook
from gradekit.model.ipynb import Json
from gradekit.store.course import Course

_FIELDS = {  # required, then optional
    "right": (("name", "cell", "code"), ("notebook",)),
    "wrong": (("name", "cell", "code"), ("notebook", "hint")),
    "equivalent": (("cell", "line", "why"), ("notebook",)),
}


@dataclass(frozen=True)
class Known:
    key: CellKey
    name: str = ""
    code: str = ""  # replaces the whole answer cell
    hint: str = ""  # a piece of the hint that a wrong answer must get
    line: str = ""  # of an equivalent mutant


@dataclass
class Answers:
    path: Path
    right: list[Known] = field(default_factory=list)
    wrong: list[Known] = field(default_factory=list)
    equivalent: list[Known] = field(default_factory=list)


def answers_path(course: Course, name: str) -> Path:
    return course.root / "tests" / "answers" / f"{name}.toml"


def read_answers(course: Course, assignment: Assignment) -> Answers:
    """Empty if the assignment has no such file."""
    answers = Answers(path := answers_path(course, assignment.name))
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise GradekitError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from error
    for kind, entries in tables.items():
        listed = isinstance(entries, list) and all(isinstance(e, dict) for e in entries)
        if kind not in _FIELDS or not listed:
            raise GradekitError(
                f"{path}: {kind} is not a known kind of entry. Start each with [[right]], "
                "[[wrong]] or [[equivalent]]."
            )
        for number, entry in enumerate(entries, 1):
            place = f"{path}, [[{kind}]] number {number}"
            getattr(answers, kind).append(_known(assignment, place, entry, *_FIELDS[kind]))
    return answers


def solutions(markers: Markers, assignment: Assignment) -> dict[CellKey, str]:
    return {
        (notebook.name, cell.grade_id): markers.solved(cell.source)
        for notebook in assignment.notebooks
        for cell in notebook.cells
        if cell.is_answer
    }


def typed_in(notebook: Notebook, answers: Mapping[CellKey, str]) -> list[Json]:
    """The cells of the release, with these answers in place of their stubs."""
    uses = Counter(cell.cell_id for cell in notebook.cells if cell.cell_id)
    return [
        {
            "cell_type": cell.cell_type,
            "id": cell.cell_id if uses[cell.cell_id] == 1 else f"gradekit-{position}",
            "metadata": cell.metadata,
            **({"attachments": cell.attachments} if cell.attachments else {}),
            "source": answers.get((notebook.name, cell.grade_id), cell.released),
            **({"outputs": [], "execution_count": None} if cell.is_code else {}),
        }
        for position, cell in enumerate(notebook.cells)
    ]


def _known(
    assignment: Assignment,
    place: str,
    entry: dict[str, Any],
    required: tuple[str, ...],
    optional: tuple[str, ...],
) -> Known:
    for name, value in entry.items():
        if name not in required + optional or not isinstance(value, str):
            allowed = ", ".join(required + optional)
            raise GradekitError(f"{place}: correct {name}. It may have {allowed}, each in quotes.")
    for name in required:
        if not entry.get(name, "").strip():
            raise GradekitError(f"{place} has no {name}. Add one.")
    cells = [
        (notebook.name, cell.grade_id)
        for notebook in assignment.notebooks
        for cell in notebook.cells
        if cell.is_answer and cell.is_code
        if entry.get("notebook", notebook.name) in (notebook.name, notebook.filename)
    ]
    keys = [key for key in cells if key[1] == entry["cell"]]
    if len(keys) > 1:
        raise GradekitError(f'{place}: several notebooks have that cell. Add notebook = "NAME".')
    if not keys:
        raise GradekitError(
            f"{place}: no coded answer has the id {entry['cell']!r}. Choose one of: "
            f"{', '.join(grade_id for _, grade_id in cells) or '(none in that notebook)'}."
        )
    return Known(keys[0], *(entry.get(name, "") for name in ("name", "code", "hint", "line")))
