"""Keep the notebooks that stock nbgrader reads in step with the text that they are made from."""

import contextlib
from pathlib import Path

import nbformat

from gradekit.authoring.building.release import as_saved
from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, read_notebook
from gradekit.model.text_notebook import FORMATS, cells_digest, from_text, has_markers, to_text
from gradekit.store.assignments.source import notebook_paths
from gradekit.store.assignments.text_source import (
    STAMP,
    current_notebook,
    text_path,
    text_sources,
)
from gradekit.store.course import Course
from gradekit.store.files import write_file


def move_out_texts(course: Course, name: str | None) -> list[str]:
    """Take text sources out of an assignment's folder, or all of them. Returns what was done."""
    done = []
    for path in sorted(course.source("any").parent.glob("[!.]*/[!.]*")):
        owner = path.parent.name
        if name and Path(name).name != owner:
            continue
        if not _is_misplaced(course, path):
            continue
        if not (place := text_path(course, owner, path.stem, path.suffix)).exists():
            path.rename(place)
            done.append(
                f"Moved {path.relative_to(course.root)} to {place.relative_to(course.root)}, as "
                "nbgrader would release it from inside the folder. Edit it there."
            )
    return done


def _is_misplaced(course: Course, path: Path) -> bool:
    """A copy of a notebook that the course keeps from students is the author's own affair."""
    if path.suffix not in FORMATS or path.parent != course.source(path.parent.name):
        return False
    if not path.is_file() or not has_markers(path.read_text("utf-8-sig", errors="replace")):
        return False
    if not (notebook := path.with_suffix(".ipynb")).exists():
        return not any(path.parent.glob("*.ipynb"))
    with contextlib.suppress(GradekitError):  # and then the lint judges it, as any other file
        return not any(map(path.match, course.ignore)) and bool(current_notebook(notebook, path))
    return False


def update_notebooks(course: Course, name: str) -> list[str]:
    """Returns what was done."""
    done = []
    for path, notebook in _stale(course, name).items():
        write_file(path, as_saved(nbformat.from_dict(notebook)))
        done.append(f"Made {path.relative_to(course.root)} from its text.")
    return done


def stale_notebooks(course: Course, name: str) -> list[str]:
    return [
        f"{path.relative_to(course.root)} is {'out of date' if path.exists() else 'missing'}"
        for path in _stale(course, name)
    ]


def convert_to_text(course: Course, name: str, suffix: str) -> list[Path]:
    """Nothing is written unless each text gives its notebook's cells back."""
    name, texts = course.require_assignment(name), {}
    for path in notebook_paths(course, name):
        for taken in (text_path(course, name, path.stem, other) for other in FORMATS):
            if taken.exists():
                raise GradekitError(f"{taken} already exists. Edit it, or delete it first.")
        notebook, text = _saved(path), text_path(course, name, path.stem, suffix)
        texts[text] = to_text(notebook, suffix)
        again = from_text(str(text), texts[text])["cells"]
        if cells_digest(again) != cells_digest(notebook["cells"]):
            raise GradekitError(
                f"{path} would not come back the same from a {suffix} file, so nothing was "
                "written. Put any attached pictures in files of their own, or try the other format."
            )
    for text, content in texts.items():
        write_file(text, content.encode())
    update_notebooks(course, name)
    return list(texts)


def _stale(course: Course, name: str) -> dict[Path, Json]:
    current = {path: current_notebook(path, t) for path, t in text_sources(course, name).items()}
    return {
        path: notebook
        for path, notebook in current.items()
        if not path.exists() or _saved(path)["metadata"].get(STAMP) != notebook["metadata"][STAMP]
    }


def _saved(path: Path) -> Json:
    return read_notebook(str(path), path.read_bytes())
