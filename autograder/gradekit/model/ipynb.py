"""Read notebooks as editors really save them, valid or not, and write valid ones."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import nbformat

from gradekit.errors import GradekitError
from gradekit.model.packed_files import without_unpacking

Json = dict[str, Any]

MAX_CELLS = 5_000


def read_notebook(name: str, content: bytes) -> Json:
    """A format 4 notebook in which each cell has a type, metadata and one string of source."""
    try:
        notebook = json.loads(content)
        if "worksheets" in notebook:
            notebook = nbformat.reads(json.dumps(notebook), as_version=4)
        if len(notebook["cells"]) > MAX_CELLS:
            raise GradekitError(f"{name} has more than {MAX_CELLS} cells. Remove the spare ones.")
        cells = [_tidy(cell) for cell in notebook["cells"] if cell is not None]
    except (ValueError, RecursionError) as error:
        cause = "it is empty" if not content.strip() else f"it is cut short or not JSON ({error})"
        raise _unreadable(name, cause) from error
    except (TypeError, KeyError, AttributeError, nbformat.ValidationError) as error:
        raise _unreadable(name, "it is JSON, but holds no list of cells") from error
    return {**notebook, "cells": cells, "metadata": mapping(notebook.get("metadata"))}


def write_notebook(cells: Sequence[Json], metadata: Mapping[str, Any]) -> bytes:
    """Fast, because nothing is validated: the cells must already be valid format 4.5."""
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook).encode()


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    """Notebooks store text as a string or as a list of lines."""
    joined = "".join(value) if isinstance(value, list) else str(value or "")
    return joined.encode(errors="replace").decode()  # JSON can hold lone surrogates


def _tidy(cell: Json) -> Json:
    kind = cell.get("cell_type")
    return {
        **cell,
        "cell_type": kind if kind in ("code", "markdown", "raw") else "markdown",
        "metadata": mapping(cell.get("metadata")),
        "source": without_unpacking(text(cell.get("source")).replace("\r\n", "\n")),
    }


def _unreadable(name: str, cause: str) -> GradekitError:
    return GradekitError(f"{name} is not a readable notebook: {cause}. Save or download it again.")
