"""Decide which submitted file is which notebook, by content where the name does not say."""

import contextlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from gradekit.errors import GradekitError
from gradekit.grading.repair.rebuild import Repaired, repair
from gradekit.grading.repair.script import divided, script_paths
from gradekit.model.assignment import Assignment, Files, Notebook
from gradekit.model.ipynb import Json, read_notebook
from gradekit.model.script import read_script
from gradekit.store.files import TIMESTAMP_FILE

MAX_CANDIDATES = 30


@dataclass
class Located:
    """Either a repaired notebook, or an error, or neither if it was not handed in."""

    repaired: Repaired | None = None
    path: str = ""
    error: str = ""
    flags: list[str] = field(default_factory=list)


def locate(assignment: Assignment, files: Files) -> dict[str, Located]:
    """By the name of each of the assignment's notebooks."""
    expected = {notebook.filename for notebook in assignment.notebooks}
    paths = [path for path in files if _may_be_notebook(path)]
    paths = sorted(paths, key=lambda path: path not in expected)[: MAX_CANDIDATES + len(expected)]
    errors: dict[str, str] = {}
    candidates: dict[str, dict[str, Repaired]] = {nb.name: {} for nb in assignment.notebooks}
    for path in paths:
        try:
            submitted = read_notebook(path, files[path])
        except GradekitError as error:
            errors[path] = str(error)
            continue
        notebook, best = _best_fit(assignment, path, submitted)
        if best.likeness:
            candidates[notebook.name][path] = best
        else:
            errors[path] = f"{path} is not a notebook of {assignment.name}. Ask for the right one."
    _add_scripts(assignment, files, candidates)

    if not any(candidates.values()):
        sent = ", ".join([name for name in files if name != TIMESTAMP_FILE][:5]) or "nothing"
        cause = next(
            iter(errors.values()), f"There is no notebook, only {sent}. Ask for the .ipynb."
        )
        return {notebook.name: Located(error=cause) for notebook in assignment.notebooks}
    return {
        nb.name: _choose(nb, candidates[nb.name], errors, expected) for nb in assignment.notebooks
    }


def _add_scripts(
    assignment: Assignment, files: Files, candidates: dict[str, dict[str, Repaired]]
) -> None:
    """A .py file stands in only for a notebook of which no copy holds an answer."""
    wanting = [
        notebook
        for notebook in assignment.notebooks
        if not any(copy.answers(notebook) for copy in candidates[notebook.name].values())
    ]
    for path in script_paths(assignment, files)[:MAX_CANDIDATES] if wanting else ():
        with contextlib.suppress(GradekitError):
            script = read_script(path, files[path])
            fits = [(nb, repair(nb, divided(nb, script))) for nb in assignment.notebooks]
            notebook, best = max(fits, key=lambda fit: fit[1].likeness)
            if best.likeness and notebook in wanting:
                candidates[notebook.name][path] = best


def _best_fit(assignment: Assignment, path: str, submitted: Json) -> tuple[Notebook, Repaired]:
    """The notebook that a file is named after, unless it is far more like another."""
    named = [(nb, repair(nb, submitted)) for nb in assignment.notebooks if nb.filename == path]
    if named and named[0][1].likeness >= 1:
        return named[0]
    others = [(nb, repair(nb, submitted)) for nb in assignment.notebooks if nb.filename != path]
    best = max(named + others, key=lambda fit: fit[1].likeness)
    return named[0] if named and named[0][1].likeness > best[1].likeness / 2 else best


def _may_be_notebook(path: str) -> bool:
    """Browsers and mail programs add endings, as in hw.ipynb.txt, and macOS adds ._ files."""
    name = PurePosixPath(path).name.lower()
    return name.removesuffix(".txt").removesuffix(".json").endswith(".ipynb") and name[:2] != "._"


def _choose(
    notebook: Notebook, found: dict[str, Repaired], errors: dict[str, str], expected: set[str]
) -> Located:
    answers = {path: repaired.answers(notebook) for path, repaired in found.items()}
    # A file that we cannot read may hold the work, so a blank beside it does not earn a zero.
    doubts = [error for path, error in errors.items() if path not in expected - {notebook.filename}]
    if doubts and not any(answers.values()) and (not found or notebook.filename in errors):
        return Located(error=doubts[0])
    if not found:
        return Located(flags=[f"{notebook.filename} was not handed in."])
    path = max(found, key=lambda path: (len(answers[path]), path == notebook.filename, path))
    located = Located(found[path], path)
    if path != notebook.filename:
        found[path].notes.append(f"{path} was recognised as {notebook.filename}.")
    rivals = [other for other in found if answers[other] and answers[other] != answers[path]]
    if rivals or notebook.filename in errors or (doubts and not answers[path]):
        others = ", ".join(rivals or errors)
        located.flags.append(f"{path} was graded, but {others} may be the one that was meant.")
    return located
