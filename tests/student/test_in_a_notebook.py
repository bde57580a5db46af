"""The shipped file in a real kernel: the manual's examples, Run All, and stock nbgrader."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbgrader.validator import Validator

from gradekit.student import shipped_files

MANUAL = (Path(__file__).parents[2] / "docs/checks.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
(TASK_CHECKS,) = (code for code in EXAMPLES if code.startswith("# task_checks.py"))
SETUP = "import math\nfrom checks import *\nfrom task_checks import check_kinetic_energy"
TEST = "check_kinetic_energy(kinetic_energy)"
ANSWER = "def kinetic_energy(m, v):\n    {}".format
BLANK, WRONG = ANSWER("raise NotImplementedError()"), ANSWER("return m * v**2")
RAISES, RIGHT = ANSWER("return m * math.pow(v, 2) / 2"), ANSWER("return m * v**2 / 2")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    (folder / "checks.py").write_bytes(shipped_files()["checks.py"])
    (folder / "task_checks.py").write_text(TASK_CHECKS)
    return folder


@pytest.fixture(scope="module")
def run_all(folder):
    """Queues every cell at once, as JupyterLab does. Gives each one's status and output."""
    manager, client = start_new_kernel(cwd=str(folder), startup_timeout=300)

    def run(*cells, allow_stdin=True):
        shown = {client.execute(cell, allow_stdin=allow_stdin): "" for cell in cells}
        statuses = []
        while len(statuses) < len(cells):
            reply = client.get_shell_msg(timeout=300)
            if reply["parent_header"]["msg_id"] in shown:  # a slow start leaves other replies
                statuses.append(reply["content"]["status"])
        while True:
            message = client.get_iopub_msg(timeout=300)
            content, request = message["content"], message["parent_header"].get("msg_id")
            if request in shown:
                shown[request] += content.get("text", "") + "\n".join(content.get("traceback", []))
            if request == list(shown)[-1] and content.get("execution_state") == "idle":
                return statuses, [re.sub(r"\x1b\[[\d;]*m", "", text) for text in shown.values()]

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_run_all_goes_on_and_ends_with_a_summary(run_all):
    inline = "check(math.sqrt([1]), 1, 'roots', mistakes={'Unset': nothing, 'One?': TypeError})"
    cells = [SETUP, "show_progress()", BLANK, TEST, "show_progress()", WRONG, TEST, RAISES, TEST]
    statuses, shown = run_all(*cells, inline, RIGHT, TEST, "show_progress()")
    assert set(statuses) == {"ok"}
    assert "Not run        Task 1: kinetic energy" in shown[1]
    assert "Not attempted  Task 1: kinetic energy" in shown[4]
    assert shown[6].endswith("Is the factor of 1/2 missing?")
    assert shown[8].endswith("Use NumPy, not `math`.")
    assert "math.pow" in shown[8] and "factor of 1/2" not in shown[8]
    assert shown[9].endswith("One?")
    assert "You have passed 1 of the 2" in shown[-1]
    assert "Not yet        math.sqrt([1]): roots" in shown[-1]


def test_every_example_in_the_manual_passes(run_all):
    _, shown = run_all(*(code for code in EXAMPLES if code != TASK_CHECKS), allow_stdin=False)
    checks = re.findall(r"^(?:with )?check\w*\(", "".join(EXAMPLES), re.MULTILINE)
    assert "".join(shown).count("Passed: ") == len(checks) > 10, shown
    assert "These numbers are only an example" in "".join(shown)


def test_an_error_outside_a_check_still_stops_run_all(run_all):
    assert run_all(SETUP, "1 / 0")[0] == ["ok", "error"]


def test_a_program_that_runs_the_notebook_sees_the_failure(folder):
    cells = list(map(nbformat.v4.new_code_cell, [SETUP, WRONG, TEST]))
    with pytest.raises(CellExecutionError, match="factor of 1/2"):
        NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute(cwd=folder)


def test_stock_nbgrader_fails_each_short_test_that_is_not_passed(folder):
    cells = [nbformat.v4.new_code_cell(SETUP)]
    for number, answer in enumerate([BLANK, WRONG, RAISES, RIGHT]):
        flags = {"grade": True, "solution": False, "locked": True, "schema_version": 3}
        metadata = {"nbgrader": {**flags, "grade_id": f"t{number}", "points": 1}}
        test = nbformat.v4.new_code_cell(f"{TEST}  # {number}", metadata=metadata)
        cells += [nbformat.v4.new_code_cell(answer), test]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, folder / "ps1.ipynb")
    failed = Validator(ignore_checksums=True).validate(str(folder / "ps1.ipynb"))["failed"]
    assert [cell["source"][-1] for cell in failed] == ["0", "1", "2"]
