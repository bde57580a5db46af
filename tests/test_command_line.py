"""What the commands themselves must pass on from the rooms behind them."""

import json
from importlib import metadata
from unittest.mock import Mock

import pytest
from bs4 import BeautifulSoup
from graders import linux_only, solution
from support import answer, autotest, filled_in, gradekit, make_course, submit

from gradekit.cli import console
from gradekit.errors import GradekitError

CELLS = [
    answer("speed", solution("def speed(start, rate, time):", "return start + rate * time")),
    autotest("speed-test", "assert speed(1, 2, 3) == 7\nassert speed(5, 4, 2) == 13"),
    autotest("speed-again", "assert speed(2, 2, 2) == 6"),
    autotest("prints", "try:\n    assert speed(0, 1, 1) == 1\nexcept Exception:\n    print('No')"),
    autotest("asks-nothing", "assert callable(speed)"),
]
WRONG_SIGN = "def speed(start, rate, time):\n    gained = rate * time\n    return start - gained"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """The course, and what `grade` said."""
    root = make_course(tmp_path_factory.mktemp("course"), CELLS)
    submit(root, "ada", filled_in(root, {"speed": WRONG_SIGN}))
    return root, gradekit("grade", "ps1", cwd=root).stdout


def test_version_is_the_installed_one(tmp_path):
    version = metadata.version("gradekit")
    assert gradekit("--version", cwd=tmp_path, cold=True).stdout == f"gradekit {version}\n"


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (GradekitError("\x1b[2Jwork.zip is damaged."), "Error: ?[2Jwork.zip"),
        (UnicodeEncodeError("utf-8", "Zo\udceb", 2, 3, ""), r"Error: 'Zo\udceb' is not UTF-8"),
    ],
)
def test_an_error_reaches_the_terminal_as_plain_text(error, said, monkeypatch):
    monkeypatch.setattr(console, "gc", Mock())  # a command tunes the collector of its process

    def fail(**_):
        raise error

    with pytest.raises(SystemExit) as ended:
        console.run(fail)
    assert ended.value.code.startswith(said)


@linux_only
def test_grade_lists_the_tests_that_are_weakly_judged(graded):
    _, said = graded
    assert [line.strip() for line in said.splitlines() if "These tests" in line] == [
        "These tests pass the blank release, so everyone gets their marks: prints, asks-nothing"
    ]


@linux_only
def test_export_and_feedback_carry_an_explanation_with_its_line(graded):
    root, _ = graded
    gradekit("export", "ps1", "-o", "marks.json", cwd=root)
    [ada] = json.loads((root / "marks.json").read_bytes())
    told = {cell["id"]: cell["explanation"] for cell in ada["cells"]}["speed-test"]
    assert (told["kind"], told["cell"], told["line"]) == ("line", "speed", 3)
    assert "Line 3" in told["text"]

    gradekit("feedback", "ps1", cwd=root)
    page = BeautifulSoup((root / "feedback/ada/ps1/ps1.html").read_bytes(), "html.parser")
    for sentence in told["text"].replace("`", "").splitlines():
        assert page.get_text().count(sentence) == 1  # though two of its tests failed
