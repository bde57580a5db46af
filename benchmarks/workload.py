"""An ordinary nbgrader assignment: plain asserts, pandas, scikit-learn and perhaps two plots."""

import copy
import json
import random
import shutil
from pathlib import Path

import nbformat

NAME = "fit"
DATA = Path(__file__).parents[1] / "data" / "framingham.csv"

# grade_id, answer, visible test, hidden test. {v} is a name that differs from student to student.
PARTS = [
    (
        "load",
        '{v} = pd.read_csv("framingham.csv")\ndf = {v}.dropna()',
        'assert "age" in df.columns',
        "assert len(df) == 3658",
    ),
    (
        "sigmoid",
        "def sigmoid({v}):\n    return 1 / (1 + np.exp(-{v}))",
        "assert sigmoid(0) == 0.5",
        "np.testing.assert_allclose(sigmoid(np.array([-2.0, 2.0])), [0.119203, 0.880797], 1e-5)",
    ),
    (
        "shares",
        '{v} = df["age"] // 10 * 10\nshares = df.groupby({v})["TenYearCHD"].mean()',
        "assert len(shares) == 5",
        "assert np.isclose(shares[50], 230 / 1143)",
    ),
    (
        "fit",
        '{v} = LogisticRegression(C=1e9).fit(df[["age"]], df["TenYearCHD"])\n'
        "b0, b1 = {v}.intercept_[0], {v}.coef_[0, 0]",
        "assert b1 > 0",
        "np.testing.assert_allclose([b0, b1], [-5.7198, 0.07773], rtol=1e-2)",
    ),
    (
        "likelihood",
        '{v} = sigmoid(b0 + b1 * df["age"])\n'
        'log_l = np.log(np.where(df["TenYearCHD"], {v}, 1 - {v})).sum()',
        "assert log_l < 0",
        "assert abs(log_l + 1460.283) < 0.01",
    ),
]
PLOTS = [
    "{v} = np.linspace(30, 75, {n})\nplt.bar(shares.index + 5, shares, width=8)\n"
    'plt.plot({v}, sigmoid(b0 + b1 * {v}), color="red")\n'
    'plt.xlabel("age")\nplt.ylabel("share with heart disease")\nplt.show()',
    "{v} = shares[shares > 0]\nplt.scatter({v}.index + 5, np.log({v} / (1 - {v})), s={n})\n"
    "plt.plot([30, 75], [b0 + b1 * 30, b0 + b1 * 75])\n"
    'plt.xlabel("age")\nplt.ylabel("log odds")\nplt.show()',
]
IMPORTS = (
    "import numpy as np\nimport pandas as pd\nfrom sklearn.linear_model import LogisticRegression"
)


def _cell(grade_id, source, **flags):
    nbgrader = {"grade": False, "solution": False, "locked": False, "schema_version": 3, **flags}
    metadata = {"nbgrader": {"grade_id": grade_id, **nbgrader}}
    return nbformat.v4.new_code_cell(source, id=grade_id, metadata=metadata)


def answers(plots, variable="value", number=100):
    texts = {grade_id: answer for grade_id, answer, _, _ in PARTS}
    texts |= {f"plot-{n}": text for n, text in enumerate(PLOTS) if plots}
    return {grade_id: text.format(v=variable, n=number) for grade_id, text in texts.items()}


def write_source(course, plots):
    imports = IMPORTS + "\nimport matplotlib.pyplot as plt" * plots
    cells = [_cell("imports", imports, locked=True)]
    tests = {grade_id: (visible, hidden) for grade_id, _, visible, hidden in PARTS}
    for grade_id, answer in answers(plots).items():
        cells.append(nbformat.v4.new_markdown_cell(f"## {grade_id}", id=f"{grade_id}-text"))
        cells.append(
            _cell(grade_id, f"### BEGIN SOLUTION\n{answer}\n### END SOLUTION", solution=True)
        )
        if grade_id in tests:
            test = "{}\n### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS".format(*tests[grade_id])
            cells.append(_cell(f"{grade_id}-test", test, grade=True, locked=True, points=2))
    shutil.copy(DATA, _write_notebook(course, cells))


def _write_notebook(course, cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    folder = course / "source" / NAME
    folder.mkdir(parents=True)
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, folder / f"{NAME}.ipynb")
    (course / "nbgrader_config.py").write_text("c = get_config()\n")
    return folder


def _step(number, variable="x", slip=""):
    """Questions come in threes, and each of the three builds on the one before."""
    earlier = f"step_{number - 1}({variable})" if number % 3 else variable
    return f"def step_{number}({variable}):\n    return {earlier} + {number}{slip}"


def write_long_source(course, questions):
    cells = [_cell("imports", "import numpy as np", locked=True)]
    for n in range(questions):
        added = sum(range(n - n % 3, n + 1))
        hidden = f"### BEGIN HIDDEN TESTS\nassert step_{n}(7) == {7 + added}\n### END HIDDEN TESTS"
        test = f"assert step_{n}(0) == {added}\n{hidden}"
        cells += [
            nbformat.v4.new_markdown_cell(f"## Step {n}\nAdd {n}.", id=f"text-{n}"),
            _cell(f"q{n}", f"### BEGIN SOLUTION\n{_step(n)}\n### END SOLUTION", solution=True),
            _cell(f"q{n}-test", test, grade=True, locked=True, points=1),
        ]
    _write_notebook(course, cells)


def write_long_class(course, questions, size):
    """One answer in ten is wrong, and one notebook in five has lost its metadata."""
    release = (course / "release" / NAME / f"{NAME}.ipynb").read_text()
    seeded = random.Random(1)
    for number in range(size):
        slips = (" + 1" * (seeded.random() < 0.1) for _ in range(questions))
        typed = {f"q{n}": _step(n, f"x_{number}", slip) for n, slip in enumerate(slips)}
        notebook = json.loads(release)
        for place, cell in enumerate(notebook["cells"]):
            cell["source"] = typed.get(cell["id"], cell["source"])
            if number % 5 == 0:
                cell.update(id=f"lost-{place}", metadata={})
        folder = course / "submitted" / f"student-{number:04}" / NAME
        folder.mkdir(parents=True)
        (folder / f"{NAME}.ipynb").write_text(json.dumps(notebook))


def write_class(course, plots, size):
    """Right answers, no two cells of which have the same text, each with the data file."""
    release = json.loads((course / "release" / NAME / f"{NAME}.ipynb").read_text())
    seeded = random.Random(1)
    for number in range(size):
        typed = answers(plots, f"value_{number}", seeded.randint(40, 200))
        notebook = copy.deepcopy(release)
        for cell in notebook["cells"]:
            cell["source"] = typed.get(cell["id"], cell["source"])
        folder = course / "submitted" / f"student-{number:04}" / NAME
        folder.mkdir(parents=True)
        (folder / f"{NAME}.ipynb").write_text(json.dumps(notebook))
        shutil.copy(DATA, folder)
