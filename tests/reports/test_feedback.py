"""Feedback pages, on classes graded by the real command."""

import contextlib
import json
import re
import shutil
import zipfile
from datetime import datetime

import pytest
from browser import chromium, visit
from small_class import RIGHT, SECRETS, mark_as_formgrader, opened, words
from support import (
    answer,
    autotest,
    feedback_page,
    filled_in,
    gradekit,
    locked,
    make_course,
    nbgrader,
    notebook,
    save,
    standings_of,
    submit,
    task,
)

from gradekit.errors import GradekitError
from gradekit.grading.repair.locate import locate
from gradekit.reports.feedback import group_pages, write_feedback
from gradekit.reports.student_page import PageMaker
from gradekit.reports.wording import why_ungraded
from gradekit.store.files import read_submission
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.adjustments import set_adjustment
from gradekit.store.totals.deadlines import set_deadline
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.groups import set_groups


def read(root, student, name="ps1"):
    return words(feedback_page(*opened(root), student, name))


def test_the_command_writes_pages_that_explain_each_mark_and_leak_nothing(root):
    said = gradekit("feedback", "ps1", cwd=root).output
    assert "6 students" in said and "fay" in said and "Next: gradekit mark ps1" in said
    pages = {p.parts[-3]: p.read_text() for p in root.glob("feedback/*/ps1/ps1.html")}
    for student, page in pages.items():
        visible = re.sub(r'src="[^"]*"', "", page)
        assert not [secret for secret in SECRETS if secret in visible], student

    assert "ada 3 / 5 Total so far Answers worth 2 marks are awaiting" in words(pages["ada"])
    assert "<mfrac>" in pages["ada"] and "data:image/png;base64," in pages["ada"]
    ben = words(pages["ben"])
    assert "ben 1 / 5" in ben and "Double it No marks 0 / 2" in ben and "return x * x" in ben
    assert "did not pass: “doubles any number”" in ben and "Hint: Did you square it?" in ben
    assert "Quadruple it Follow-through 1 / 1" in ben
    assert "dee 0 / 5 Total Question Result Mark Double it Not attempted" in words(pages["dee"])
    fay = words(pages["fay"])
    assert "No mark yet" in fay and "does not open as a notebook" in fay and " / " not in fay
    assert "JSON" not in fay and "line 1" not in fay

    copied = root / "feedback/ada/ps1"
    assert (copied / "submission_secret.txt").read_text() == "a-secret"
    assert (copied / "timestamp.txt").read_text() == "2026-03-02 12:00:00 UTC"


def test_a_page_runs_nothing_and_fetches_nothing(root):
    write_feedback(*opened(root), only=["eve"])
    assert [path.name for path in (root / "feedback").iterdir()] == ["eve"]
    url = (root / "feedback/eve/ps1/ps1.html").as_uri()
    # Without the policy, so that the sanitiser alone is on trial.
    with chromium() as browser, visit(browser, url, bypass_csp=True, offline=True) as page:
        assert page.title() == "Feedback on ps1"
        assert [request for request in page.requests if not request.startswith("data:")] == [url]
        assert page.locator("#total").inner_text() == "3 / 5"
        assert page.locator("script, iframe, link, [onerror]").count() == 0
        assert page.locator("b", has_text="bold claim").first.is_visible()
        assert page.locator("img.plot").first.evaluate("image => image.naturalWidth") > 100
        assert page.locator("math").first.bounding_box()["width"] > 20


def test_hand_marks_comments_and_the_late_penalty(root):
    mark_as_formgrader(root, "ada", 1, "Say <b>why</b> it is $2$.")
    set_deadline(opened(root)[0], "ps1", datetime(2026, 3, 1, 9))
    ada = read(root, "ada")
    assert "ada 2 / 5 Total Late by 1 day 3 hours. You earned 4, less a late penalty of 2." in ada
    assert "deadline was Sun 1 Mar 2026 09:00:00 UTC, and this work was handed in on Mon 2" in ada
    assert "Mar 2026 12:00:00 UTC. Late work loses 25% of its mark for each day" in ada
    assert "Marked by hand 1 / 2 From your marker Say <b>why</b> it is 2" in ada


def test_only_pages_that_would_change_are_written_again(root):
    def written_again():
        before = {path: path.stat().st_ino for path in root.glob("feedback/*/ps1/*.html")}
        with contextlib.ExitStack() as held:  # an open file's number is not used again
            for path in before:
                held.enter_context(path.open())
            write_feedback(*opened(root))
            pages = root.glob("feedback/*/ps1/*.html")
            return {path.parts[-3] for path in pages if path.stat().st_ino != before.get(path)}

    everyone = written_again()
    assert len(everyone) > 3 and not written_again()
    mark_as_formgrader(root, "ada", 1, "Say more.")
    (root / "feedback/ben/ps1/ps1.html").unlink()
    save(root / "feedback/cai/ps1/ps1.html", "cut short")
    assert written_again() == {"ada", "ben", "cai"}
    with open(root / "nbgrader_config.py", "a") as settings:
        settings.write('\nc.GradeKit.timezone = "Asia/Tokyo"')
    assert written_again() == everyone


def test_groups_and_adjustments(root):
    course, assignment = opened(root)
    set_deadline(course, "ps1", datetime(2026, 3, 2, 9))
    with Gradebook(course) as gradebook, gradebook.writing() as db:
        set_groups(course, db, "ps1", {"Team 1": ["ada", "zoe"]})
        set_adjustment(course, db, "ps1", "ada", 1, "A <neat> proof", "ta")
        set_adjustment(course, db, "ps1", "zoe", -0.5, "Missed the viva", "ta", Scope.MEMBER)
    zoe = read(root, "zoe")
    assert "zoe 2.75 / 5" in zoe and "your group, Team 1" in zoe and "return x + x" in zoe
    assert "1 mark added to the group's total: A <neat> proof" in zoe
    assert "0.5 marks taken off your total: Missed the viva" in zoe
    assert "viva" not in read(root, "ada")
    shared = words(group_pages(course, assignment, {"zoe": "Team 1"})["zoe"]["ps1"])
    assert "Team 1 4 / 5" in shared and not re.search(r"zoe|\bada\b|viva|Late by", shared)


def test_a_markers_own_mark_is_not_contradicted(root):
    mark_as_formgrader(root, "ben", 0, cell="test-quadruple")
    mark_as_formgrader(root, "ben", 1, cell="test-double")
    ben = read(root, "ben")
    assert "Marked by hand test-quadruple 0 / 1 A marker looked" in ben
    assert "changed this mark from 1 to 0." in ben and "ollow-through" not in ben
    assert "failed only because" not in ben and "Did you square it?" in ben

    mark_as_formgrader(root, "cai", 0, cell="test-double")  # as when a test gets only a comment
    assert "Failed test-double 0 / 2 The check" in read(root, "cai")


def test_each_cause_of_no_mark_is_put_in_a_students_words(root):
    assignment = opened(root)[1]
    other = json.dumps(notebook([answer("other", "zebra = 'quite another course'")])).encode()
    for files, told in [
        ({"ps1.ipynb": b""}, "is empty"),
        ({"ps1.ipynb": b"%PDF-1.7"}, "does not open as a notebook"),
        ({"ps1.pdf": b"%PDF-1.7"}, "found no notebook"),
        ({"week2.ipynb": other}, "wrong file"),
    ]:
        assert told in why_ungraded(locate(assignment, files)["ps1"].error)
    assert "too large" in why_ungraded(read_submission(root / "submitted", [], 0).error)
    assert "on our side" in why_ungraded("gradekit failed on this submission (KeyError: 3).")


def test_a_preview_says_which_visible_tests_pass_and_gives_no_marks(root):
    maker, everyone = PageMaker(*opened(root)), standings_of(root)

    def preview(student):
        files = {"ps1.ipynb": (root / f"autograded/{student}/ps1/ps1.ipynb").read_bytes()}
        return words(maker.preview(student, everyone[student].result, files, {})["ps1"])

    assert (
        "Double it Visible tests passed Quadruple it Will be tested later "
        "Why a line? Will be marked by hand"
    ) in preview("ada")
    assert "This is not your mark" in preview("ada") and " / " not in preview("ada")
    assert "Double it Not right yet" in preview("ben")
    assert "could not be tested. The file that we received does not open" in preview("fay")


def test_work_from_an_lms_shows_its_late_mark_and_goes_back_in_a_zip(root):
    with zipfile.ZipFile(root / "submissions.zip", "w") as download:
        download.writestr(
            "lovelacegus_LATE_4711_90210_ps1.ipynb", json.dumps(filled_in(root, RIGHT))
        )
    gradekit("collect", "ps1", "submissions.zip", cwd=root)
    gradekit("grade", "ps1", cwd=root)
    said = gradekit("feedback", "ps1", cwd=root).output
    with zipfile.ZipFile(root / re.search(r"To upload to the LMS: (.*)", said)[1]) as upload:
        [page] = (words(upload.read(name).decode()) for name in upload.namelist())
    assert "3 / 5" in page and "Late. The site" in page and "Late by" not in page


def test_a_changed_submission_loses_its_page_and_its_old_hand_mark_is_not_shown(root):
    mark_as_formgrader(root, "ada", 2, "Very clear.")
    write_feedback(*opened(root))
    extra = save(root / "feedback/ada/ps1/from-the-tutor.html", "Well done")
    submit(root, "ada", filled_in(root, {**RIGHT, "why": "I no longer know."}))

    run = write_feedback(*opened(root))
    assert list(run.skipped) == ["ada"] and "changed" in run.skipped["ada"]
    assert list(extra.parent.glob("*.html")) == [extra]
    assert "changed" in write_feedback(*opened(root), only=["ada"]).skipped["ada"]

    gradekit("grade", "ps1", cwd=root)
    ada = read(root, "ada")
    assert "ada 3 / 5 Total so far" in ada and "Very clear" not in ada


def test_what_cannot_be_written_is_explained(root):
    (root / "autograded/ben/ps1/ps1.ipynb").unlink()
    assert "grade ps1 --force" in write_feedback(*opened(root)).skipped["ben"]
    shutil.copy(root / "autograded/ada/ps1/ps1.ipynb", root / "autograded/cai/ps1")
    assert "interrupted" in write_feedback(*opened(root), only=["cai"]).skipped["cai"]
    with pytest.raises(GradekitError, match="no student 'zed'"):
        write_feedback(*opened(root), only=["zed"])


def test_a_plain_nbgrader_course(tmp_path):
    cells = [
        answer("total", "### BEGIN SOLUTION\ntotal = 6\n### END SOLUTION"),
        autotest(
            "auto",
            "### AUTOTEST total\n"
            "### BEGIN HIDDEN TESTS\n### AUTOTEST total * 7919\n### END HIDDEN TESTS",
        ),
        locked(
            "aside",
            "### BEGIN HIDDEN TESTS\nassert total == 2 * 3, 'unflagged'\n### END HIDDEN TESTS",
        ),
    ]
    root = make_course(tmp_path, cells, "c.ClearHiddenTests.enforce_metadata = False")
    templates = {
        "setup": "",
        "dispatch": "type({{snippet}})",
        "normalize": "str({{snippet}})",
        "check": 'assert {{snippet}} == """{{value}}""", """{{message}}"""',
        "success": "print('Success!')",
        "templates": {"default": [{"test": "{{snippet}}", "fail": "Not right."}]},
    }
    save(root / "autotests.yml", {"python3": templates})
    sketch = "Sketch it.\n=== BEGIN MARK SCHEME ===\nwants axes\n=== END MARK SCHEME ==="
    save(root / "source/ps1/part two.ipynb", notebook([task("sketch", sketch, points=4)]))
    nbgrader("generate_assignment", "ps1", cwd=root)
    for student, total in (("ada", 6), ("ben", 5)):
        for path in (root / "release/ps1").glob("*.ipynb"):
            done = path.read_text().replace("raise NotImplementedError()", f"total = {total}")
            submit(root, student, done, filename=path.name)
    gradekit("grade", "ps1", cwd=root)

    assert not write_feedback(*opened(root)).skipped
    pages = {(p.parts[-3], p.stem): words(p.read_text()) for p in root.glob("feedback/*/*/*.html")}
    assert "ada 1 / 5" in pages["ada", "ps1"] and "ada 1 / 5" in pages["ada", "part two"]
    assert "total No marks 0 / 1" in pages["ben", "ps1"]
    assert "sketch Awaiting marking – / 4" in pages["ben", "part two"]
    assert not re.search("7919|47514|unflagged|wants axes", " ".join(pages.values()))
