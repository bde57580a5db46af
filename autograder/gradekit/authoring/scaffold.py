"""Start a course with the five assignments, or an assignment from a working template."""

import re
from pathlib import Path

import nbformat

from gradekit.authoring.building.markers import Markers
from gradekit.authoring.building.texts import update_notebooks
from gradekit.authoring.template import ANSWERS, TASK_CHECKS, template_notebook
from gradekit.authoring.verifying.answers import answers_path
from gradekit.errors import GradekitError
from gradekit.model.assignment import Files
from gradekit.model.text_notebook import FORMATS, to_text
from gradekit.store.assignments.text_source import assignment_names, text_path
from gradekit.store.course import CONFIG_FILE, Course
from gradekit.store.files import read_source, write_file
from gradekit.student import shipped_files

_PACKAGE = Path(__file__).resolve().parents[1]
_COPIED = (
    CONFIG_FILE,
    "source/*.py",
    "source/*.md",
    "source/*/*.py",
    "data/*.csv",
    "data/*.md",
    "data/*.py",
    "tests/answers/*.toml",
    "docs/course/*.md",
)
_IMPORTED_SURVEY = "eqls_uk_2011.csv"  # a checkout may hold it, but it is not ours to pass on
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def init_course(folder: Path) -> list[str]:
    """Returns the names of its assignments. Nothing that exists is overwritten."""
    files = _starter()
    write_new({folder / name: content for name, content in files.items()})
    return sorted(Path(name).stem for name in files if name.endswith(".ipynb"))


def new_assignment(course: Course, name: str, suffix: str = ".ipynb") -> list[Path]:
    """Returns the file to edit, which is text if the suffix says so, and that of known answers."""
    folder, notebook = unused_folder(course, name), template_notebook(Markers(course), name)
    if suffix in FORMATS:
        source, text = text_path(course, name, name, suffix), to_text(notebook, suffix)
    else:
        source, text = folder / f"{name}.ipynb", nbformat.writes(notebook) + "\n"
    answers = answers_path(course, name)
    beside = shipped_files() | {"task_checks.py": TASK_CHECKS.encode()}
    shipped = {folder / file: content for file, content in beside.items()}
    write_new({source: text.encode(), answers: ANSWERS.format(name=name).encode()} | shipped)
    update_notebooks(course, name)
    return [source, answers]


def unused_folder(course: Course, name: str) -> Path:
    """For a new assignment's source."""
    if not _NAME.fullmatch(name):
        raise GradekitError(
            f"{name!r} cannot name an assignment. Use up to 64 letters, digits, - and _, "
            "as in 06-trees."
        )
    folder = course.source(name)
    taken = map(str.lower, assignment_names(course))  # macOS and Windows ignore the case
    if name.lower() in taken or (folder.exists() and read_source(folder, course.ignore)):
        raise GradekitError(f"{folder} already exists. Choose another name.")
    return folder


def _starter() -> Files:
    """A wheel holds each data file once, so an assignment gets those that its notebook names."""
    packaged = _PACKAGE / "starter"
    root = packaged if packaged.is_dir() else _PACKAGE.parents[1]  # or the checkout
    notebooks = sorted(root.glob("source/*/*.ipynb"))
    if not notebooks:
        raise GradekitError(f"The assignments are missing from {packaged}. Install gradekit again.")
    copied = [path for glob in _COPIED for path in root.glob(glob) if path.name != _IMPORTED_SURVEY]
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in copied + notebooks}
    for notebook in notebooks:
        folder, text = f"source/{notebook.parent.name}", notebook.read_text("utf-8")
        text += "".join(path.read_text("utf-8") for path in notebook.parent.glob("*.py"))
        files |= {f"{folder}/{name}": content for name, content in shipped_files().items()}
        for table in (path.name for path in copied if path.suffix == ".csv" and path.name in text):
            files[f"{folder}/{table}"] = files[f"data/{table}"]
    templates = Path(__file__).with_name("templates")
    for name in ("README.md", ".gitignore", ".gitattributes"):
        files[name] = (templates / f"{name.lstrip('.')}.txt").read_bytes()
    return files


def write_new(files: dict[Path, bytes]) -> None:
    """All of them, or none if one would replace another file."""
    for path in sorted(files):
        blocked = (p for p in path.parents if p.exists() and not p.is_dir())
        if taken := (path if path.exists() or path.is_symlink() else next(blocked, None)):
            raise GradekitError(
                f"{taken} already exists, so nothing was written. Choose another name, or move it."
            )
    for path, content in files.items():
        write_file(path, content)
