"""Stock nbgrader's commands, exchange and formgrader, on a course with our nbgrader_config.py."""

import contextlib
import csv
import json
import os
import secrets
import subprocess
import time

import pytest
from browser import PATIENCE_MS, chromium
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import get_username
from peers.stock import gradekit_marks, nbgrader_marks
from support import (
    BIN,
    REPO,
    answer,
    autotest,
    filled_in,
    gradekit,
    make_course,
    markdown,
    nbgrader,
    save,
    submit,
    written,
)

from gradekit.store.course import Course

CELLS = [
    answer("double", "def double(x):\n    return 2 * x"),
    autotest("shown", "assert double(1) == 2"),
    autotest(
        "secret", "### BEGIN HIDDEN TESTS\nassert double(4321) == 8642\n### END HIDDEN TESTS", 3
    ),
    written("why", "Because."),
]
SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def api(root):
    """What formgrader's buttons call, without the second that a new process costs."""
    config = Course.open(root).config
    return NbGraderAPI(CourseDirectory(config=config), config=config)


def press(root, button, *args):
    done = getattr(api(root), button)(*args)
    assert done["success"], done
    return done


def new_course(root):
    """Its answer is half right, tries to leave the sandbox, and holds scripts."""
    ours = (REPO / "nbgrader_config.py").read_text()
    exchange = root.parent / "exchange"
    exchange.mkdir()
    places = (
        f"c.Exchange.root = {str(exchange)!r}\nc.Exchange.cache = {str(root.parent / 'cache')!r}"
    )
    make_course(root, CELLS, f"{ours}\n{places}")
    code = (
        f"def double(x):\n    return 2\nfrom IPython.display import HTML\n"
        f"display(HTML({SCRIPT!r}), HTML('<b onclick=\"window.ran = 1\">bold</b>'))\n"
        f"open({str(root / 'escaped')!r}, 'w')"
    )
    work = filled_in(root, {"double": code, "why": f"As $a < b$,\n\nit doubles. {SCRIPT}"})
    work["cells"].append(markdown("See [my working](javascript:window.ran=1)."))
    return work


def test_the_exchange_from_end_to_end(tmp_path):
    root, home = tmp_path / "course", tmp_path / "home"
    work = new_course(root)
    save(home / "nbgrader_config.py", (root / "nbgrader_config.py").read_text())
    me = get_username()  # the exchange knows a student by the account's name

    press(root, "generate_assignment", "ps1")
    press(root, "release_assignment", "ps1")
    nbgrader("fetch_assignment", "ps1", cwd=home)
    assert "4321" not in (home / "ps1/ps1.ipynb").read_text()
    save(home / "ps1/ps1.ipynb", work)
    nbgrader("submit", "ps1", cwd=home)
    gradekit("collect", "ps1", cwd=root)
    gradekit("grade", "ps1", cwd=root)
    gradekit("feedback", "ps1", cwd=root)
    press(root, "release_feedback", "ps1")
    nbgrader("fetch_feedback", "ps1", cwd=home)

    (page,) = home.glob("ps1/feedback/*/ps1.html")
    assert page.read_bytes() == (root / "feedback" / me / "ps1/ps1.html").read_bytes()
    assert "A hidden test found a wrong result." in page.read_text()
    press(root, "generate_assignment", "ps1")  # also once there are marks
    assert nbgrader_marks(root) == {me: {"shown": 1, "secret": 0, "why": None}}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub") / "course"
    work = new_course(root)
    folder = submit(root, "ada", work, filename="Copy of ps1.ipynb").parent
    (folder / "stolen.txt").symlink_to(root / "source/ps1/ps1.ipynb")
    submit(root, "cut", json.dumps(work)[:100])
    done = nbgrader("autograde", "ps1", cwd=root, check=False)
    assert done.returncode == 1
    assert "No mark for cut" in done.output
    assert "Traceback" not in done.output
    return root


def test_autograde_runs_in_the_sandbox_and_follows_no_link(course):
    assert gradekit_marks(course)["ada"] == {"shown": 1, "secret": 0, "why": None}
    assert set(gradekit_marks(course)["cut"].values()) == {None}
    assert not (course / "escaped").exists()
    assert not list(course.glob("autograded/*/*/stolen.txt"))


def test_generate_feedback_shows_no_hidden_test_and_no_stale_mark(course):
    press(course, "generate_feedback", "ps1", "ada")
    page = course / "feedback/ada/ps1/ps1.html"
    assert "A hidden test found a wrong result." in page.read_text()
    assert "4321" not in page.read_text()

    later = save(course / "submitted/ada/ps1/later.txt", "")
    done = api(course).generate_feedback("ps1", "ada")
    later.unlink()
    assert not done["success"]
    assert "changed after it was graded" in done["log"]
    assert not page.exists()


def test_with_no_sandbox_autograde_refuses_and_keeps_the_last_results(course, monkeypatch):
    monkeypatch.setattr("gradekit.engine.host.choose.why_no_sandbox", lambda: "it is old")
    done = api(course).autograde("ps1", "ada")
    assert not done["success"]
    assert "add --no-sandbox to `gradekit grade`" in done["log"]
    assert (course / "autograded/ada/ps1/ps1.ipynb").exists()


def test_validate_refuses_a_students_notebook(course):
    done = nbgrader("validate", "submitted/ada/ps1/Copy of ps1.ipynb", cwd=course, check=False)
    assert "Use: gradekit grade ps1 --student ada" in done.output
    assert not (course / "escaped").exists()


@contextlib.contextmanager
def jupyter(root):
    """Yields formgrader's address, and the token for it."""
    runtime, token = root.parent / "runtime", secrets.token_hex()
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--no-browser"]
    options += ["--ServerApp.jpserver_extensions=jupyterlab=False"]
    env = {**os.environ, "JUPYTER_RUNTIME_DIR": str(runtime), "JUPYTER_TOKEN": token}
    with (root.parent / "jupyter.log").open("w") as log:
        server = subprocess.Popen([BIN / "jupyter-server", *options], cwd=root, env=env, stderr=log)
    try:
        while not list(runtime.glob("*-open.html")):
            assert server.poll() is None, (root.parent / "jupyter.log").read_text()
            time.sleep(0.1)
        about = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        yield f"{about['url']}formgrader", token
    finally:
        server.terminate()
        server.wait()


def test_formgrader_grades_shows_and_marks(course):
    submit(course, "bo", filled_in(course, {"double": CELLS[0]["source"]}))
    with chromium() as browser, jupyter(course) as (address, token):
        page = browser.new_page(extra_http_headers={"Authorization": f"token {token}"})
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())  # MathJax
        page.goto(f"{address}/manage_submissions/ps1")
        page.locator("tr", has_text="bo").locator("td.autograde a").click()
        page.get_by_text("gradekit graded 1").wait_for()
        assert gradekit_marks(course)["bo"] == {"shown": 1, "secret": 3, "why": 0}

        with api(course).gradebook as book:
            notebook = book.find_submission_notebook("ps1", "ps1", "ada").id
        page.goto(f"{address}/submissions/{notebook}/")
        page.wait_for_function("document.querySelector('#shown').placeholder == '1'")
        page.get_by_text("bold", exact=True).last.click()
        assert page.get_by_text("it doubles.").is_visible()
        page.get_by_text("my working").click()
        assert page.evaluate("window.ran") is None
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.fill("#why", "1.5")
            page.press("#why", "Tab")
        page.screenshot(path=course.parent / "formgrader.png", full_page=True)

    gradekit("export", "ps1", "-o", "marks.csv", cwd=course)
    with (course / "marks.csv").open(encoding="utf-8-sig") as file:
        totals = {row["student_id"]: row["total"] for row in csv.DictReader(file)}
    assert totals == {"ada": "2.5", "bo": "4", "cut": ""}
