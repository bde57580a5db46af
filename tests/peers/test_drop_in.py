"""gradekit beside real `nbgrader autograde`, on a course that stock nbgrader released."""

import json
import shutil
from pathlib import Path

import nbgrader as nbgrader_package
import pytest
from peers.stock import gradekit_marks, nbgrader_marks
from support import (
    answer,
    autotest,
    code,
    gradekit,
    locked,
    markdown,
    nbgrader,
    notebook,
    save,
    task,
    written,
)

NAME = "Week 1"
CONFIG = f"""
c.CourseDirectory.source_directory = "masters"
c.CourseDirectory.release_directory = "out"
c.CourseDirectory.submitted_directory = "in"
c.NbGrader.autograded_directory = "done"  # as it was once spelt
c.IncludeHeaderFooter.header = "masters/header.ipynb"
c.Autograde.exclude_overwriting = {{{NAME!r}: ["mine.py"]}}
c.ClearSolutions.code_stub = {{"python": "raise NotImplementedError  # yours"}}
c.GradeKit.explanations = "off"
c.Execute.timeout = 3

# nbgrader counts the time that a busy machine takes, so only the test that hangs is hurried.
def seconds_for(cell, sources=[""]):
    sources.append(cell.source)
    return 3 if "time.sleep" in sources[-2] else 300
c.Execute.timeout_func = seconds_for
"""
HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"

FIRST = [
    locked("load", "import time, helper\nvalues = helper.read('data/values.txt')"),
    answer("mean", "def mean(xs):\n    return sum(xs) / len(xs)"),
    autotest("mean-plain", "assert mean([1, 3]) == 2\n" + HIDDEN.format("assert mean([4]) == 4")),
    autotest("mean-part", "1.5 * (mean(values) == 2) + 0.5 * (mean([2, 2]) == 2)", points=2),
    answer("slow", "def slow():\n    return 1"),
    autotest("slow-test", "assert slow() == 1"),
    autotest("mine-test", "import mine\nassert mine.ANSWER == 42"),
    answer("store", "open('stored.txt', 'w').write(str(len(values)));"),
    written("why", "Because."),
    task("tidy", "Keep your code tidy."),
]
SECOND = [
    autotest(
        "stored-test", "import glob\nsum(open(n).read() == '3' for n in glob.glob('stored*'))"
    ),
    answer("area", "area = 3.0 * SCALE"),
    autotest("area-auto", "### AUTOTEST area\n### HASHED AUTOTEST int(area)", points=3),
    autotest("no-points", "assert area", points=0),
]
RULES = [
    answer("quiet", "def quiet():\n    return 1"),
    autotest("stderr", "assert quiet() == 1"),
    answer("values", "import numpy as np\nok, part, nan, below = True, np.float64(2), 2.0, 2.0"),
    autotest("false", "ok", points=2),
    autotest("numpy", "part", points=2),
    autotest("nan", "nan", points=2),
    autotest("negative", "below", points=2),
    autotest("deleted", "assert True"),
    answer("same", "same = 7"),
    autotest("equal-to-all", "assert same == 7"),
]
RIGHT = {
    cell["metadata"]["nbgrader"]["grade_id"]: cell["source"] for cell in FIRST + SECOND + RULES
}
ANSWERS = {
    "right": RIGHT,
    "blank": {},
    "wrong": {
        **RIGHT,
        "mean": "def mean(xs):\n    return 2 if len(xs) < 3 else 0",
        "mean-plain": "pass",
        "slow": "def slow():\n    time.sleep(200)\n    return 1",
        "store": "pass",
        "area": "area = 6",
    },
}
BENT = {
    "quiet": "import sys\ndef quiet():\n    print('careful', file=sys.stderr)\n    return 1",
    "values": "import numpy as np\nok, part, nan, below = False, np.float64(0.5), float('nan'), -1",
    "same": "class Any:\n    def __eq__(self, other):\n        return True\nsame = Any()",
    "deleted": None,
}


def hand_in(root, student, name, answers):
    """The release with answers typed in. None deletes a cell."""
    folder = shutil.copytree(root / "out" / name, root / "in" / student / name)
    for path in folder.glob("*.ipynb"):
        content = json.loads(path.read_text())
        for cell in content["cells"]:
            about = cell["metadata"].get("nbgrader", {})
            if about.get("solution") or answers.get(about.get("grade_id"), "") in (None, "pass"):
                cell["source"] = answers.get(about["grade_id"], cell["source"])
        content["cells"] = [cell for cell in content["cells"] if cell["source"] is not None]
        path.chmod(0o644)
        save(path, content)
    return folder


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """Two copies of one course: the first graded by nbgrader, and the second by gradekit."""
    root = tmp_path_factory.mktemp("drop-in") / "stock"
    source = root / "masters" / NAME
    save(root / "nbgrader_config.py", CONFIG)
    save(root / "masters/header.ipynb", notebook([markdown("# Name:"), code("SCALE = 2")]))
    save(source / "a first.ipynb", notebook(FIRST))
    save(source / "b second.ipynb", notebook(SECOND))
    save(source / "data/values.txt", "1 2 3")
    save(
        source / "helper.py",
        "def read(path):\n    return list(map(int, open(path).read().split()))",
    )
    save(source / "mine.py", "ANSWER = None")
    save(root / "masters/rules/rules.ipynb", notebook(RULES))
    shutil.copy(
        Path(nbgrader_package.__file__).parent / "docs/source/user_guide/autotests.yml", root
    )
    nbgrader("generate_assignment", "*", cwd=root)

    folders = {student: hand_in(root, student, NAME, typed) for student, typed in ANSWERS.items()}
    save(folders["right"] / "mine.py", "ANSWER = 42")
    save(folders["right"] / "helper.py", "raise SystemExit")
    save(folders["right"] / "data/values.txt", "7")
    (folders["blank"] / "b second.ipynb").unlink()
    hand_in(root, "bent", "rules", BENT)

    ours = shutil.copytree(root, root.with_name("ours"))
    nbgrader("autograde", "*", cwd=root)
    for name in (NAME, "rules"):
        gradekit("grade", name, cwd=ours)
    return root, ours


def test_marks_equal_nbgraders_cell_by_cell(graded):
    stock, ours = graded
    expected = nbgrader_marks(stock, NAME)
    ids = "mean-plain mean-part slow-test mine-test why tidy stored-test area-auto no-points"
    assert {who: [marks[key] for key in ids.split()] for who, marks in expected.items()} == {
        "right": [1, 2, 1, 1, None, None, 1, 3, 0],
        "wrong": [0, 0.5, 0, 0, None, None, 0, 0, 0],
        "blank": [0, 0, 0, 0, 0, None, 0, 0, 0],
    }
    assert {who: marks for who, marks in gradekit_marks(ours, NAME).items() if marks} == expected
    assert nbgrader_marks(ours, NAME) == expected
    assert (ours / "done/right" / NAME / "a first.ipynb").exists()


@pytest.mark.parametrize(
    ("cell", "theirs", "ours"),
    [
        ("stderr", 0, 1),
        ("false", 2, 0),
        ("numpy", 2, 0.5),
        ("nan", 2, 0),
        ("negative", 2, 0),
        ("deleted", None, 1),
        ("equal-to-all", 1, 0),
    ],
)
def test_each_deliberate_difference(graded, cell, theirs, ours):
    assert [nbgrader_marks(root, "rules")["bent"][cell] for root in graded] == [theirs, ours]


def test_feedback_needs_no_build_and_hides_hidden_tests(graded):
    _, ours = graded
    gradekit("feedback", NAME, cwd=ours)
    page = (ours / "feedback/wrong" / NAME / "a first.html").read_text()
    assert "A hidden test found a wrong result." in page
    assert "ran out of time" in page
    assert "HIDDEN TESTS" not in page
