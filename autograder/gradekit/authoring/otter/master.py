"""Read an Otter Assign master: its settings, its questions and their blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, read_notebook

_BOUNDARY = re.compile(r"#\s+(begin|end)\s+(question|prompt|solution|tests)", re.IGNORECASE)
_CONFIG = re.compile(r"#\s+assignment\s+config", re.IGNORECASE)
_FENCED = re.compile(r"(?ms)^[ \t]*```otter[ \t]*\n(.*?)^[ \t]*```[ \t]*$")
_IGNORED_CELL = re.compile(r"##\s*ignore\s*##|#\s*ignore", re.IGNORECASE)
_IGNORED_LINES = re.compile(
    r"(?m)^[ \t]*#[ \t]*(?i:BEGIN[ \t]*IGNORE)(?s:.*?)# END IGNORE[ \t]*$\n?|^.*# IGNORE[ \t]*$\n?"
)


@dataclass
class Question:
    config: Json
    cells: list[tuple[str, Json]] = field(default_factory=list)  # with the block that each is in

    @property
    def name(self) -> str:
        return str(self.config["name"])

    def block(self, kind: str) -> list[Json]:
        return [cell for block, cell in self.cells if block == kind]


@dataclass
class Master:
    metadata: Json
    config: Json = field(default_factory=dict)
    parts: list[Question | Json] = field(default_factory=list)  # and the cells between questions

    @property
    def questions(self) -> list[Question]:
        return [part for part in self.parts if isinstance(part, Question)]


def read_otter_master(path: Path) -> Master:
    notebook = read_notebook(str(path), path.read_bytes())
    master, blocks = Master(notebook["metadata"]), list[str]()
    for number, cell in _cells(notebook):
        try:
            _add(master, blocks, cell, path.parent)
        except ValueError as error:
            raise GradekitError(f"{path}, cell {number}: {error}") from error
    if blocks:
        raise GradekitError(f"{path}: its last # BEGIN {blocks[-1].upper()} has no end. Add one.")
    if not master.questions:
        raise GradekitError(
            f"{path} is not an Otter Assign master: no raw cell starts with # BEGIN QUESTION. If "
            "it is in the format of Otter 3 or earlier, convert it with Otter first."
        )
    return master


def settings_in(text: str) -> Json:
    try:
        settings = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its settings are not valid YAML. Correct them.\n{error}") from error
    if not isinstance(settings, dict):
        raise ValueError("write its settings one to a line, as in `points: 2`.")
    return settings


def _cells(notebook: Json) -> Iterator[tuple[int, Json]]:
    """A fenced `otter` block in a text cell stands for a raw cell."""
    for number, cell in enumerate(notebook["cells"], 1):
        parts = _FENCED.split(cell["source"]) if cell["cell_type"] == "markdown" else []
        pieces = [
            {"cell_type": "raw", "metadata": {}, "source": part}
            if index % 2
            else {**cell, "source": part.strip("\n")}
            for index, part in enumerate(parts)
            if part.strip()
        ]
        for piece in pieces if len(parts) > 1 else [cell]:
            if not _IGNORED_CELL.match(piece["source"]):
                yield number, {**piece, "source": _IGNORED_LINES.sub("", piece["source"])}


def _add(master: Master, blocks: list[str], cell: Json, folder: Path) -> None:
    raw = cell["source"] if cell["cell_type"] == "raw" else ""
    if _CONFIG.match(raw):
        settings = settings_in(raw)
        if file := settings.pop("config_file", None):
            master.config |= settings_in((folder / str(file)).read_text("utf-8"))
        master.config |= settings
    elif boundary := _BOUNDARY.match(raw):
        _cross(master, blocks, boundary[1].lower(), boundary[2].lower(), raw)
    elif blocks:
        master.questions[-1].cells.append((blocks[-1], cell))
    else:
        master.parts.append(cell)


def _cross(master: Master, blocks: list[str], verb: str, block: str, text: str) -> None:
    if verb == "end":
        if blocks[-1:] != [block]:
            raise ValueError(f"# END {block.upper()} does not close the block above. Correct it.")
        blocks.pop()
        return
    if blocks != ([] if block == "question" else ["question"]):
        place = f"inside a {blocks[-1]} block" if blocks else "outside any question"
        raise ValueError(f"# BEGIN {block.upper()} comes {place}. Add the missing boundary cell.")
    blocks.append(block)
    if block == "question":
        config = settings_in(text)
        if config.get("name") in (None, *(q.config["name"] for q in master.questions)):
            raise ValueError("give the question a name of its own, as in `name: q1`.")
        master.parts.append(Question(config))
