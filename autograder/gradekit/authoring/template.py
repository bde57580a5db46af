"""The assignment that `gradekit new` starts from: one cell of each kind, and its known answers."""

from typing import Any

from nbformat import v4

from gradekit.authoring.building.markers import Markers

_TITLE = """\
# {name}

Say here what students will learn, and how long it takes. **Marks:** 4.

In each task, replace the `raise NotImplementedError()` line with your code, then run the checks
below it."""
_SETUP = "import numpy as np\n\nfrom checks import check"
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
check(
    kinetic_energy(4.0, np.array([0.0, 3.0])),
    [0.0, 18.0],
    "gives the energy at each speed",
    mistakes={{"Is the factor of 1/2 missing?": [0.0, 36.0]}},
    hint="Compare your code with the formula, term by term.",
)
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
        (text, "title", _TITLE.format_map(words), {"locked": True}),
        (code, "setup", _SETUP, {"locked": True}),
        (text, "kinetic-energy-prompt", _TASK, {"locked": True}),
        (code, "kinetic-energy", _ANSWER.format_map(words), {"solution": True}),
        (code, "kinetic-energy-test", _TEST.format_map(words), {"grade": True, "locked": True}),
        (text, "braking-prompt", _QUESTION, {"locked": True}),
        (text, "braking", _WRITTEN.format_map(words), {"grade": True, "solution": True}),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = v4.new_notebook(metadata={"kernelspec": kernel})
    for make, grade_id, source, flags in cells:
        nbgrader = {
            **dict.fromkeys(("grade", "solution", "locked", "task"), False),
            **flags,
            **({"points": 2} if "grade" in flags else {}),
            "grade_id": grade_id,
            "schema_version": 3,
        }
        notebook.cells.append(make(source, id=grade_id, metadata={"nbgrader": nbgrader}))
    return notebook
