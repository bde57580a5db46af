"""Each way in which something hidden could reach students is refused, by name."""

import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import from_dict
from support import (
    KERNEL,
    answer,
    autotest,
    code,
    make_course,
    markdown,
    notebook,
    save,
    task,
    written,
)

from gradekit.authoring.building.build import build, stale_files
from gradekit.authoring.building.draft import draft_release
from gradekit.authoring.building.markers import Markers
from gradekit.errors import GradekitError
from gradekit.store.course import Course

SOLVED = "def area(r):\n    ### BEGIN SOLUTION\n    return 3.14159 * r**2\n    ### END SOLUTION"
HIDDEN = "### BEGIN HIDDEN TESTS\nassert area(2) > 12\n### END HIDDEN TESTS"
SCHEME = "=== BEGIN MARK SCHEME ===\n- 2: units\n=== END MARK SCHEME ==="
CELLS = [answer("area", SOLVED), autotest("area-test", HIDDEN)]


def refusal(root):
    return "\n".join(draft_release(Course.open(root), "ps1").problems)


@pytest.fixture(scope="module")
def markers(tmp_path_factory):
    return Markers(Course.open(make_course(tmp_path_factory.mktemp("course"), CELLS)))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (answer("q", SOLVED.replace("END SOLUTION", "")), "never closed"),
        (answer("q", SOLVED.replace("BEGIN SOLUTION", "")), "has no BEGIN SOLUTION"),
        (answer("q", SOLVED.replace("END", "BEGIN")), "inside another region"),
        (answer("q", f"### BEGIN SOLUTION\n{HIDDEN}\n### END SOLUTION"), "inside another region"),
        (answer("q", HIDDEN), "not flagged as a test"),
        (autotest("q", SOLVED), "not flagged as an answer"),
        (autotest("q", HIDDEN.lower()), "Write BEGIN HIDDEN TESTS"),
        (autotest("q", HIDDEN.replace("TESTS", "TEST")), "Write BEGIN HIDDEN TESTS"),
        (autotest("q", HIDDEN.replace("END HIDDEN TESTS", "")), "never closed"),
        (autotest("q", "assert 1\n### Hidden tests\n\nassert 2"), "hides nothing"),
        (autotest("q", "x = 2  # SOLUTION"), "hides nothing"),
        (task("q", SCHEME.replace("MARK", "MARKING")), "Write BEGIN MARK SCHEME"),
        (task("q", SCHEME.replace("BEGIN MARK SCHEME", "")), "has no BEGIN MARK SCHEME"),
        (written("q", f"BEGIN SOLUTION\nx\nEND SOLUTION\n{SCHEME}"), "not flagged as a task"),
        (autotest("q", "pass", points=-1), "nbgrader refuses its metadata"),
    ],
)
def test_a_faulty_cell_is_named(tmp_path, cell, cause):
    message = refusal(make_course(tmp_path, [markdown("# Title"), cell]))
    assert "ps1.ipynb, cell 2 (q)" in message
    assert cause in message


@pytest.mark.parametrize(
    "line",
    [
        *("### BEGIN SOLUTON", "# begin solution", "### Begin Solution", "### BEGIN  SOLUTION"),
        *("###BEGINSOLUTION", "### BEGIN_SOLUTION", "### START SOLUTION", "### SOLUTION BEGIN"),
        *("### BEIGN SOLUTION", "### BEGIN SOLN", "### BEGIN\u00a0SOLUTION", "# End of solution"),
        *("x = 1  # begin solution", "### BEGIN HIDDEN", "### begin hidden tests (part a)"),
        *("### EDN HIDDEN TESTS", "=== BEGIN MARKSCHEME ===", "<!-- begin mark scheme -->"),
    ],
)
def test_near_misses_are_noticed(markers, line):
    assert "is not a marker" in markers.fault(from_dict(code(line)))


@pytest.mark.parametrize(
    "line",
    [
        *("## Solution", "# Hidden tests", "# No hidden tests", "## Mark scheme", "# end section"),
        *("# begin simulation", "# start evolution", "### START CODE HERE ###", "# end of tests"),
        *("start = solution", "solution.stop()", "We begin solution of the equation here."),
        *("# start solution from zero", "return start_solution", "end_solution = y[-1]", ""),
        *("    start_solution,", "    end, solution", "# one solution"),
    ],
)
def test_ordinary_lines_are_left_alone(markers, line):
    assert markers.fault(from_dict(code(line))) == ""


@given(data=st.data())
def test_any_slip_of_one_letter_is_noticed(markers, data):
    marker = data.draw(st.sampled_from([m for k in markers.kinds for m in (k.begin, k.end)]))
    at = data.draw(st.integers(0, len(marker) - 1))
    slip = marker[:at] + data.draw(st.sampled_from(["", "X", "e", "_"])) + marker[at + 1 :]
    assert markers.fault(from_dict(code(f"### {slip}\nsecret = 1")))


def zip_of(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ps1.ipynb.bak", "anything"),
        ("ps1-Copy1.ipynb", notebook(CELLS)),
        ("ps1_v2.ipynb", notebook(CELLS)),
        ("Untitled.ipynb", notebook([code("def area(r):\n  return 3.14159*r**2")])),
        ("export.html", f"<pre>{SOLVED}</pre>"),
        ("old/tried.py", "def area(r):\n    return 3.14159 * r**2\n"),
        ("Answer key.pdf", b"%PDF"),
        ("ps1.toml", '[[right]]\nname = "a"'),
        ("data.zip", zip_of("ps1.ipynb", json.dumps(notebook(CELLS)))),
        ("twice.zip", zip_of("inner.zip", zip_of("tried.py", SOLVED))),
        ("last-year.tar.gz", gzip.compress(SOLVED.encode(), mtime=0)),
        (".git/objects/ab/cd", b"\x78\x01"),
    ],
)
def test_another_file_that_gives_the_game_away_is_named(tmp_path, name, content):
    save(make_course(tmp_path, CELLS) / "source/ps1" / name, content)
    assert f"source/ps1/{name}: it " in refusal(tmp_path)


def test_ordinary_files_pass(tmp_path):
    folder = make_course(tmp_path, CELLS) / "source/ps1"
    save(folder / "answers.csv", "age,reply\n30,yes")
    save(folder / "resolution.py", "def area(r): ...")
    save(folder / "broken.zip", b"not a zip")
    save(folder / "broken.csv.gz", gzip.compress(b"a,b")[:-9])
    save(folder / "reading.ipynb", notebook([markdown("# Background")]))
    save(folder / ".ipynb_checkpoints/ps1-checkpoint.ipynb", notebook(CELLS))
    assert "release/ps1/reading.ipynb is missing" in stale_files(Course.open(tmp_path), "ps1")


def test_outputs_widgets_and_a_model_answers_picture_are_left_out(tmp_path):
    output = {"output_type": "stream", "name": "stdout", "text": "SECRET"}
    picture = {"attachments": {"a.png": {"image/png": "SECRET"}}}
    content = notebook(
        [
            CELLS[0] | {"outputs": [output]},
            CELLS[1],
            written("q", "![](attachment:a.png)") | picture,
        ]
    )
    content["metadata"]["widgets"] = {"application/x": {"state": {"a1": {"value": "SECRET"}}}}
    make_course(tmp_path, CELLS, "c.ClearOutput.enabled = False")
    save(tmp_path / "source/ps1/ps1.ipynb", content)
    draft = draft_release(Course.open(tmp_path), "ps1")
    assert draft.problems == []
    assert b"SECRET" not in draft.release["ps1.ipynb"]


def test_what_only_resembles_a_leak_is_built(tmp_path):
    cells = [
        code("import numpy as np"),
        markdown("Draw this: ![](solution_plot.png)"),
        code("def disc(r):\n    return 3.14159 * r**2"),
        markdown("Hint:\n```\ndef area(r):\n    return ... * r**2\n```"),
        code("name = input('Your name: ')"),
        code("open('../notes.txt')"),
        CELLS[0],
        autotest("t", "### BEGIN HIDDEN TESTS\nimport numpy as np\n### END HIDDEN TESTS\narea(1)"),
        code("1 / 0"),
    ]
    save(make_course(tmp_path, cells) / "source/ps1/solution_plot.png", b"\x89PNG")
    warnings = build(Course.open(tmp_path), "ps1").warnings
    assert [line.split(":")[0].rpartition(" ")[2] for line in warnings] == ["3", "5", "6", "9"]
    assert (tmp_path / "release/ps1/solution_plot.png").exists()


@pytest.mark.parametrize(
    ("solution", "kernel", "cause"),
    [
        ("import a_missing_library\nx = 1", KERNEL, "No module named"),
        ("x = open('../outside/x.txt').read()", KERNEL, "../outside"),
        ("x = 1", {"name": "absent", "display_name": "R", "language": "R"}, "absent kernel"),
    ],
)
def test_what_only_this_machine_lacks_is_a_warning(tmp_path, solution, kernel, cause):
    content = notebook([answer("x", solution), autotest("t", "assert x")])
    content["metadata"]["kernelspec"] = kernel
    save(make_course(tmp_path, []) / "source/ps1/ps1.ipynb", content)
    assert cause in build(Course.open(tmp_path), "ps1").warnings[0]


def test_all_the_problems_are_reported_in_one_run(tmp_path):
    cells = [
        answer("area", SOLVED.replace("END SOLUTION", "")),
        autotest("t", HIDDEN.replace("TESTS", "TEST")),
        autotest("t", "assert area(1) == 3"),
        autotest("minus", "pass", points=-1),
        autotest("pick", "if 0: check_choice(pick, 'ABC', 'picks', correct='B')"),
    ]
    save(make_course(tmp_path, cells) / "source/ps1/ps1.ipynb.bak", "")
    with pytest.raises(GradekitError) as error:
        build(Course.open(tmp_path), "ps1")
    assert not (tmp_path / "release").exists()
    message = str(error.value)
    causes = ("never closed", "not a marker", "same id", "metadata", "backup", "right choice")
    assert [cause for cause in (*causes, "solution fails") if cause not in message] == []


@pytest.mark.parametrize(
    ("heading", "stale"),
    [
        ("## Area (1 mark)", False),
        ("# All [3 points]", False),
        ("**Area (1 pt)**", False),
        ("## Area (2 marks)", True),
        ("# All (2.5 marks)\n## Area", True),
    ],
)
def test_points_in_a_heading_are_checked(tmp_path, heading, stale):
    cells = [markdown(heading), *CELLS, markdown("## Why (2 marks)"), written("why", "So.")]
    warnings = draft_release(Course.open(make_course(tmp_path, cells)), "ps1").warnings
    assert len(warnings) == stale
    assert all("cell 1: the heading" in warning for warning in warnings)


def test_settings_that_let_hidden_tests_through_are_refused(tmp_path):
    make_course(tmp_path, CELLS, "c.ClearHiddenTests.enabled = False")
    assert "(area-test): BEGIN HIDDEN TESTS would be released" in refusal(tmp_path)


def test_the_usual_marker_is_a_slip_in_a_course_with_its_own(tmp_path):
    make_course(tmp_path, CELLS, "c.ClearHiddenTests.begin_test_delimeter = 'SECRET FROM HERE'")
    assert "Write SECRET FROM HERE" in refusal(tmp_path)


@pytest.mark.parametrize("source", [f"# Hidden tests\n{HIDDEN}", "assert 1\n# Hidden tests\n"])
def test_a_mention_of_hidden_tests_is_no_fault(markers, source):
    assert not markers.fault(from_dict(autotest("q", source)))


@pytest.mark.parametrize("start", ["", "# "])
def test_a_scratch_copy_of_an_answer_is_refused(tmp_path, start):
    content = notebook([*CELLS, code(f"{start}def area(r):\n{start}    return 3.14159 * r**2")])
    content["metadata"]["widgets"] = None
    save(make_course(tmp_path, CELLS) / "source/ps1/ps1.ipynb", content)
    assert "cell 3: it holds the hidden part of area" in refusal(tmp_path)
