"""Sources written in text, and the notebooks that are made from them.

nbgrader releases every file in source/NAME/, so the text lies beside that folder: source/NAME.py
gives source/NAME/NAME.ipynb, and source/NAME.PART.md gives source/NAME/PART.ipynb. The notebook
records what it was made from, which tells a stale one from one that was edited.
"""

import glob
import hashlib
import json
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping, read_notebook
from gradekit.model.text_notebook import FORMATS, cells_digest, from_text, has_markers
from gradekit.store.course import Course

STAMP = "gradekit_source"  # in the notebook's metadata


def text_path(course: Course, name: str, notebook: str, suffix: str) -> Path:
    stem = name if notebook == name else f"{name}.{notebook}"
    return course.source(name).with_name(stem + suffix)


def text_sources(course: Course, name: str) -> dict[Path, Path]:
    """The text of each notebook that has one."""
    folder, found = course.source(name), dict[Path, Path]()
    for path in _texts_in(folder.parent, f"{glob.escape(name)}.*"):
        if _assignment_of(course, path) != name:
            continue
        notebook = folder / f"{path.stem[len(name) + 1 :] or name}.ipynb"
        if notebook in found:
            raise GradekitError(f"{found[notebook]} and {path} give the same notebook. Keep one.")
        found[notebook] = path
    return found


def assignment_names(course: Course) -> list[str]:
    """Also those that are only text so far."""
    texts = _texts_in(course.source("any").parent, "[!.]*")
    marked = {_assignment_of(course, path) for path in texts if has_markers(read_text(path))}
    return sorted({*course.assignments(), *marked})


def current_notebook(path: Path, text: Path | None) -> Json:
    """A source notebook as it should be. Where there is a text, it is the text that counts."""
    saved = read_notebook(str(path), path.read_bytes()) if path.exists() or not text else None
    if not text:
        assert saved is not None
        return saved
    content = read_text(text)
    stamp = {"text": hashlib.sha256(content.encode()).hexdigest()[:16]}
    made_from = mapping(saved["metadata"].get(STAMP)) if saved else {}
    saved_cells = cells_digest(saved["cells"]) if saved else None
    if saved and made_from == stamp | {"cells": saved_cells}:
        return saved
    notebook = read_notebook(str(text), json.dumps(from_text(str(text), content)).encode())
    stamp["cells"] = cells_digest(notebook["cells"])
    if saved and saved_cells not in (made_from.get("cells"), stamp["cells"]):
        raise GradekitError(
            f"{path} has changes that are not in {text}, from which it is made. Copy them into "
            "the text and delete the notebook, or delete the text to go on with the notebook."
        )
    notebook["metadata"][STAMP] = stamp
    return notebook


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GradekitError(f"{path} is not in UTF-8. Save it in that encoding.") from error


def _texts_in(folder: Path, pattern: str) -> list[Path]:
    """But not notes or scripts that merely lie there."""
    paths = (path for path in sorted(folder.glob(pattern)) if path.suffix in FORMATS)
    return [path for path in paths if path.is_file() and is_text_source(path)]


def is_text_source(path: Path) -> bool:
    text = path.read_text("utf-8-sig", errors="replace")
    return has_markers(text) or (path.suffix == ".py" and "\n# %%" in f"\n{text}")


def _assignment_of(course: Course, text: Path) -> str:
    """An assignment's name may have dots of its own."""
    parts = text.stem.split(".")
    names = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((name for name in names if course.source(name).is_dir()), parts[0])
