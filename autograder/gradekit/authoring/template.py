"""The assignment that `gradekit new` starts from: one cell of each kind, and its known answers."""

from typing import Any

from nbformat import v4

from gradekit.authoring.building.markers import Markers
from gradekit.model.text_notebook import KERNEL, nbgrader_metadata

_TITLE = """\
# {name}

Say here what students will learn, and how long it takes. **Marks:** 4.

In each task, replace the `raise NotImplementedError()` line with your code, then run the checks
below it."""
_SETUP = """\
import numpy as np

from checks import check, show_progress
from task_checks import check_kinetic_energy"""
_TASK = r"""### Task 1: kinetic energy (2 marks)

A body of mass $m$ and speed $v$ has kinetic energy $E = \frac{1}{2} m v^2$. Write a function
that gives it for an array of speeds."""
_ANSWER = '''\
def kinetic_energy(mass, speeds):
    """The energy in J at each of an array of speeds in m/s, for a mass in kg."""
    ### {solution.begin}
    return mass * speeds**2 / 2
    ### {solution.end}'''
_TEST = """\
check_kinetic_energy(kinetic_energy)
### {hidden.begin}
_speeds = np.random.default_rng(1).uniform(-10, 10, size=20)
_want = 0.5 * 2.5 * np.square(_speeds)
check(kinetic_energy(2.5, _speeds.copy()), _want, "works for other masses and speeds")
### {hidden.end}"""
_QUESTION = """\
### Question A: braking (2 marks)

A car goes twice as fast. How much further does it need to stop, and why?"""
_WRITTEN = """\
=== {solution.begin} ===
Four times as far. The brakes do work in proportion to the distance, and there is four times the
kinetic energy to remove.

=== {scheme.begin} ===
- 1 mark: says four times as far
- 1 mark: equates the work of the brakes to the kinetic energy
=== {scheme.end} ===
=== {solution.end} ==="""

TASK_CHECKS = '''\
"""The visible checks of each task. Students get this file, so hidden ones stay in the notebook."""

import numpy as np

from checks import check, task


@task("Task 1: kinetic energy")
def check_kinetic_energy(kinetic_energy):
    check(
        kinetic_energy(4.0, np.array([0.0, 3.0])),
        [0.0, 18.0],
        "gives the energy at each speed",
        mistakes={
            "Is the factor of 1/2 missing?": [0.0, 36.0],
            "Python writes a power as `**`, and `math` does not take arrays.": TypeError,
        },
        hint="Compare your code with the formula, term by term.",
    )
'''

ANSWERS = """\
# Known answers to {name}, for `gradekit verify`. Each `code` replaces that whole cell.

[[right]]
name = "a loop"
cell = "kinetic-energy"
code = '''
def kinetic_energy(mass, speeds):
    return [0.5 * mass * v * v for v in speeds]
'''

[[wrong]]
name = "no half"
cell = "kinetic-energy"
hint = "factor of 1/2"  # a piece of the hint that it must get
code = '''
def kinetic_energy(mass, speeds):
    return mass * speeds**2
'''
"""


def template_notebook(markers: Markers, name: str) -> Any:
    words = {"name": name, **vars(markers)}
    code: Any = v4.new_code_cell
    text: Any = v4.new_markdown_cell
    cells = [
        (text, "locked", "title", _TITLE.format_map(words)),
        (code, "locked", "setup", _SETUP),
        (text, "locked", "kinetic-energy-prompt", _TASK),
        (code, "answer", "kinetic-energy", _ANSWER.format_map(words)),
        (code, "test", "kinetic-energy-test", _TEST.format_map(words)),
        (text, "locked", "braking-prompt", _QUESTION),
        (text, "written", "braking", _WRITTEN.format_map(words)),
        (code, "locked", "progress", "show_progress()"),
    ]
    notebook = v4.new_notebook(metadata={"kernelspec": KERNEL})
    for make, marker, grade_id, source in cells:
        nbgrader = nbgrader_metadata(marker, grade_id, 2 if marker in ("test", "written") else None)
        notebook.cells.append(make(source, id=grade_id, metadata={"nbgrader": nbgrader}))
    return notebook
