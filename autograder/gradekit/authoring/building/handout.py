"""What goes beside the students' notebooks: instructions, requirements and the zip for an LMS."""

import io
import posixpath
import re
import sys
import zipfile
from importlib import metadata

from gradekit.authoring.building.release import generated_from
from gradekit.engine.host.libraries import libraries_of
from gradekit.model.assignment import Assignment, Files

_README = """\
<!-- {generated} Edits here will be lost. -->

# {name}

Open {notebooks} and work from top to bottom. Keep the files of this folder together.

## Running it

**JupyterLab.** In a terminal, in this folder:

```
python -m pip install -r requirements.txt jupyterlab
python -m jupyterlab
```

**VS Code.** Run the first of those two commands. Open this folder (File > Open Folder), then the
notebook, and pick that Python with Select Kernel.

**Colab.** Choose File > Upload notebook. Open the Files panel on the left, and upload the other
files of this folder. Colab forgets them when its session ends, so upload them each time.

## Answering

Put your code in place of each `raise NotImplementedError()`, and your words in place of each
YOUR ANSWER HERE. You may add cells. Leave the given cells as they are, and use no path that exists
only on your computer. The checks under a task answer at once; grading may add hidden tests that
try other inputs.

## Submitting

1. Restart the kernel, run all the cells, and read what each check says.
2. Save. In Colab, choose File > Download > Download .ipynb.
3. Hand in {notebooks} itself, not a PDF or a link.

If your course gives you the `gradekit-student` package, `gradekit check {first}` runs your work
from a clean start, as grading will.
"""
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "mpl_toolkits": "matplotlib", "pylab": "matplotlib"}


def handout(assignment: Assignment) -> Files:
    """The source's own README or requirements take the place of these."""
    names = [notebook.filename for notebook in assignment.notebooks]
    readme = _README.format(
        generated=generated_from(assignment),
        name=assignment.name,
        notebooks=", ".join(f"`{name}`" for name in names),
        first=f'"{names[0]}"' if " " in names[0] else names[0],
    )
    texts = {"README.md": readme}
    if not any(notebook.kernel for notebook in assignment.notebooks):
        lines = [f"# {generated_from(assignment)}", *requirements(assignment), ""]
        texts["requirements.txt"] = "\n".join(lines)
    own = {name.lower() for name in assignment.files}
    return {name: text.encode() for name, text in texts.items() if name.lower() not in own}


def requirements(assignment: Assignment) -> list[str]:
    """With the lower bounds that gradekit itself has, so that every machine writes the same."""
    cells = (cell for notebook in assignment.notebooks for cell in notebook.cells if cell.is_code)
    sources = [cell.source if cell.is_answer else cell.released for cell in cells]
    imported = libraries_of(sources, assignment.files)
    modules = {name.partition(".")[0] for name in imported} | {"ipykernel"}
    modules |= {"numpy"} if "checks.py" in assignment.files else set()
    ours = (re.match(r"([\w.-]+)>=[\d.]+", line) for line in metadata.requires("gradekit") or ())
    bounds = {match[1]: match[0] for match in ours if match}
    names = {_DISTRIBUTIONS.get(m, m) for m in modules - sys.stdlib_module_names}
    installed = metadata.packages_distributions() if names - bounds.keys() else {}  # it is slow
    names = {min(installed.get(name, [name])).lower() for name in names}
    return sorted(bounds.get(name, name) for name in names)


def zipped(folder: str, files: Files) -> bytes:
    """The same files give the same bytes: it holds no times."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            member = zipfile.ZipInfo(posixpath.join(folder, name))
            mode = 0o100755 if content.startswith(b"#!") else 0o100644
            member.create_system, member.external_attr = 3, mode << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
