"""Keep students' scripts out of formgrader, where they could use the marker's Jupyter server."""

import functools
from pathlib import Path
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbformat.v4 import new_output

from gradekit.reports.markup import Author, plain
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.outputs import render_outputs


class Inert(Preprocessor):
    """Changes what is shown, and not the notebook's file."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        folder = Path(resources["metadata"].get("path", ""))
        flags = cell.metadata.get("nbgrader", {})
        # nbgrader's own autograde lets an added cell call itself locked, but takes its id away.
        is_given = "grade_id" in flags and flags.get("locked", False)
        author = Author(
            trusted=cell.cell_type == "markdown" and is_given,
            macros=resources.setdefault("gradekit_macros", {}),
            read_file=functools.partial(read_inside, folder),
        )
        if cell.cell_type == "code":
            shown = {"text/html": str(render_outputs(cell, author))}
            cell.outputs = [new_output("display_data", shown)] if cell.outputs else []
        elif cell.cell_type == "raw":
            cell.cell_type, cell.source = "markdown", _one_block(plain(cell.source))
        else:  # even with no HTML in it, as formgrader's Markdown allows `javascript:` links
            cell.source = _one_block(author.markdown(cell.source, cell.get("attachments")))
        cell.pop("attachments", None)
        return cell, resources


def _one_block(html: str) -> str:
    """Markdown leaves a block of HTML alone up to its first empty line."""
    return "<div>{}</div>".format("&#10;".join(str(html).splitlines()))
