"""The files that a submission's notebooks find beside them."""

import posixpath
from collections.abc import Mapping

from gradekit.grading.plan import Plan
from gradekit.grading.prepare.draft import notebook_file
from gradekit.grading.repair.locate import Located
from gradekit.model.assignment import Files

# The first is the key to the student's feedback; the second is where our bytecode goes.
_NOT_FOR_THE_CODE = ("submission_secret.txt", "__pycache__")


def students_files(handed_in: Files, found: Mapping[str, Located]) -> Files:
    own = {name: content for name, content in handed_in.items() if name not in _NOT_FOR_THE_CODE}
    for located in found.values():  # a notebook in a subfolder expects its neighbours beside it
        if folder := posixpath.dirname(located.path):
            own |= _moved_up(folder, own)
    return own


def working_files(plan: Plan, own: Files, found: Mapping[str, Located]) -> Files:
    """With each notebook under its proper name, and the release of any that was not handed in."""
    notebooks = {
        notebook.filename: own[found[notebook.name].path]
        if found[notebook.name].path
        else notebook_file(notebook, solved=False)
        for notebook in plan.assignment.notebooks
        if notebook.name in found
    }
    return laid_over(own, _instructors(plan, own) | notebooks)


def kept_files(plan: Plan, handed_in: Files, written: Files) -> Files:
    """What autograded/ holds beside the executed notebooks."""
    files = laid_over(laid_over(handed_in, _instructors(plan, handed_in)), written)
    records = {n: c for n, c in handed_in.items() if n in ("timestamp.txt", _NOT_FOR_THE_CODE[0])}
    kept = laid_over(files, records)
    return {n: c for n, c in kept.items() if not n.partition("/")[0].endswith(".ipynb")}


def laid_over(under: Files, over: Files) -> Files:
    """Both sets of files. Where one has a file and the other a folder of that name, `over` wins."""
    folders = {name[:cut] for name in over for cut, letter in enumerate(name) if letter == "/"}
    inside = tuple(f"{name}/" for name in over)
    return {n: c for n, c in under.items() if n not in folders and not n.startswith(inside)} | over


def _instructors(plan: Plan, own: Files) -> Files:
    """They replace the student's, as in nbgrader, but for those that the course exempts."""
    exempt = plan.assignment.student_files
    return {n: c for n, c in plan.files.items() if n not in exempt or n not in own}


def _moved_up(folder: str, files: Files) -> Files:
    taken = {name.partition("/")[0] for name in files}
    prefix = f"{folder}/"
    inside = {n.removeprefix(prefix): c for n, c in files.items() if n.startswith(prefix)}
    return {n: c for n, c in inside.items() if n.partition("/")[0] not in taken}
