"""A week on the site in Chromium: an instructor, a student on a phone, and a TA.

Set SITE_PICTURES to a folder to get a picture of every page at both widths.
"""

import hashlib
import io
import json
import os
import re
import zipfile

from axe_playwright_python.sync_playwright import Axe
from browser import chromium, visit
from course_site import CLASS_LIST, FOOLS_VISIBLE, RIGHT, WRONG, needs_sandbox, new_course, serving
from playwright.sync_api import expect
from support import filled_in, gradekit, save

PHONE = {"width": 360, "height": 740}
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer}));
}"""


def look(page, name):
    """Every page is accessible, and fits a phone."""
    own = page.viewport_size
    for size in ({"width": 1100, "height": 800}, PHONE):
        page.set_viewport_size(size)
        if folder := os.environ.get("SITE_PICTURES"):
            page.screenshot(path=f"{folder}/{name}-{size['width']}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name
    found = Axe().run(page)
    assert not found.violations_count, f"{name}: {found.generate_report()}"
    page.set_viewport_size(own)


def press(page, button, then):
    page.get_by_role("button", name=button, exact=True).click()
    shows(page, then)


def shows(page, text):
    expect(page.locator("body")).to_contain_text(text)


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path().read_bytes()


def set_up_the_course(page, root):
    """Returns the links of Ada, a student, and of Tia, a TA."""
    page.get_by_role("link", name="People").click()
    page.get_by_label("A class list").set_input_files(save(root / "class.csv", CLASS_LIST))
    press(page, "Read it in", "3 new")
    ada = re.search(r"ada@example.edu,(\S+)", downloaded(page, "everyone's links").decode())[1]
    page.get_by_label("Name", exact=True).fill("Tia")
    press(page, "Add and show their link", "Send Tia this link")
    tia = page.locator("#new-link").inner_text()
    look(page, "people")
    page.locator(".course").click()
    page.get_by_role("link", name="ps1").click()
    press(page, "Open", "ps1 is open")
    page.get_by_label("Deadline").fill("next term")
    press(page, "Set the deadline", "is not a date")
    page.get_by_label("Deadline").fill("2 March 2099 5pm")
    press(page, "Set the deadline", "It is due")
    page.get_by_label("Student", exact=True).fill("ada@example.edu")
    page.get_by_label("Extension").fill("+2 days")
    press(page, "Give the extension", "with an extension")
    return ada, tia


def hand_in_twice(page, root):
    assert "/link/" not in page.url
    shows(page, re.compile(r"5 Mar 2099, 02:00:00 (JST|GMT\+9), with your extension"))
    look(page, "student-home")
    page.get_by_role("link", name="ps1").click()
    release = zipfile.ZipFile(io.BytesIO(downloaded(page, "Download the assignment")))
    assert release.namelist() == ["ps1/ps1.ipynb"]
    first = json.dumps(filled_in(root, WRONG))
    page.evaluate(DROP, ["ps1.ipynb", first])
    shows(page, hashlib.sha256(first.encode()).hexdigest())
    shows(page, "0 of 1 visible test passed")
    look(page, "student-feedback")
    second = save(root / "mine.ipynb", filled_in(root, FOOLS_VISIBLE))
    page.get_by_label("Drop your notebook").set_input_files(second)
    press(page, "Hand in", "1 of 1 visible test passed")
    assert downloaded(page, "Download attempt 1") == first.encode()


def collect_and_grade(page, root):
    with zipfile.ZipFile(root / "lms.zip", "w") as archive:
        archive.writestr("x7/ps1.ipynb", json.dumps(filled_in(root, {**RIGHT, "why": ""})))
        archive.writestr("x7/large.txt", " " * 1_500_000)
    page.get_by_label("A zip of submissions").set_input_files(root / "lms.zip")
    page.get_by_text("Options for collecting").click()
    page.get_by_label("Who unplaced senders are").fill("x7=ben")
    press(page, "Collect", "1 new")
    press(page, "Close", "ps1 is closed")
    press(page, "Grade", "Graded 2")
    look(page, "staff-assignment")
    for link, text in (("Class report", "Double it"), ("Similar work", "ps1")):
        page.get_by_role("link", name=link).click()
        shows(page, text)
        assert page.url.endswith(("report", "similar")) and not page.locator(".masthead").count()
        page.go_back()


@needs_sandbox
def test_a_week_in_the_browser(tmp_path):
    root = new_course(tmp_path / "physics-201")
    with serving(root, "--port", "0") as server, chromium() as browser:
        said = gradekit("staff", "Ines", "--role", "instructor", cwd=root).stdout
        with visit(browser, re.search(r"http\S+", said)[0]) as staff:
            staff.on("dialog", lambda dialog: dialog.accept())
            ada, tia = set_up_the_course(staff, root)
            in_tokyo = {"timezone_id": "Asia/Tokyo", "locale": "en-GB"}
            with (
                visit(browser, ada, **in_tokyo) as student,
                visit(browser, tia, color_scheme="dark") as marker,
            ):
                student.set_viewport_size(PHONE)
                hand_in_twice(student, root)
                collect_and_grade(staff, root)

                marker.reload()
                marker.get_by_role("link", name="Mark ps1").click()
                shows(marker, "Its slope is constant.")
                with marker.expect_response("**/mark"):
                    marker.keyboard.press("f")
                press(staff, "Publish", "ps1 is published, with 2 final marks")

                student.reload()
                expect(student.locator("#total")).to_have_text("3 / 5")
                student.get_by_label("The question to look at").select_option(label="Double it")
                student.get_by_label("Why do you think").fill("It passed <b>my</b> check.")
                press(student, "Ask for a regrade", "A marker has not replied yet")
                marker.goto(f"{server.address}/staff/")
                look(marker, "staff-home")
                marker.get_by_role("link", name="1 regrade request").click()
                shows(marker, "It passed <b>my</b> check.")
                marker.get_by_label("reply").fill("Squaring two doubles it, but only two.")
                with marker.expect_response(lambda response: response.request.method == "POST"):
                    marker.get_by_role("button", name="reply").click()
                student.reload()
                shows(student, "Squaring two doubles it")
                look(student, "student-marks")
                student.get_by_role("link", name="Read your feedback").click()
                shows(student, "Its slope is constant.")
                student.go_back()
                student.locator(".course").click()
                student.get_by_role("link", name="See your course mark").click()
                shows(student, "Your course mark so far")
                look(student, "student-term")
                press(student, "Sign out", "You are signed out")
                student.goto(server.address)
                look(student, "refusal")
                assert all(url.startswith(server.address) for url in student.requests)

            assert re.search(rb"ada,Lee,Ada,.*,3,5,final", downloaded(staff, "Download the marks"))
            grades = save(root / "grades.csv", "id,ps1\nada,\nben,\ncai,\n")
            staff.get_by_label("Your LMS's grade file").set_input_files(grades)
            press(staff, "Fill in the marks", "Marks filled in under 'ps1': 2")
            assert b"ada,3.00" in downloaded(staff, "Download ps1-upload.csv")
            staff.get_by_role("link", name="Ada Lee").click()
            expect(staff.locator("#history")).to_contain_text("Tia")
            look(staff, "staff-submission")
            staff.locator(".course").click()
            assert re.search(rb"ada,.*60", downloaded(staff, "Download the term's marks"))
    assert "Traceback" not in server.stderr
