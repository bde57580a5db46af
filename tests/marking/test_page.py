"""`gradekit mark`, driven in Chromium as a marker would."""

import re
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
from browser import chromium, visit
from small_class import mark_as_formgrader, opened, small_class
from support import BIN, feedback_page, gradekit, standings_of

WHY = ("ps1", "why")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(tmp_path_factory):
    root = small_class(tmp_path_factory)
    command = [BIN / "gradekit", "mark", "ps1", "--no-browser", "--marker", "Tam"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            listening = psutil.Process(server.pid).net_connections()
            assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
            yield root, url
        finally:
            server.terminate()


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def turn_to(page, text):
    settle(page)
    for _ in range(4):
        if text in page.inner_text("#answer"):
            return
        press(page, "ArrowRight")
    raise AssertionError(f"No answer says {text!r}")


def scores(root):
    return {name: standing.marks[WHY].manual for name, standing in standings_of(root).items()}


def test_a_class_is_marked_from_the_keyboard(browser, site):
    root, url = site
    with visit(browser, url) as page:
        turn_to(page, "Its slope")
        assert page.inner_text("#count") == "0 of 4 marked · 1 blank · 1 unreadable"
        assert page.locator("#answer mfrac").is_visible()
        assert "names the slope" in page.inner_text("#brief")
        assert not re.search(r"\bada\b", page.content())
        page.check("#names")
        settle(page)
        assert page.inner_text("#who") == "ada"

        press(page, "1", "Enter", "1", "Enter", "1", "Enter")  # typed ahead, without waiting
        assert page.locator("#finished").is_visible()
        assert scores(root) == {"ada": 1, "ben": 1, "cai": 1, "dee": None, "eve": 1, "fay": None}

        page.reload()
        settle(page)
        press(page, "u", "u")
        assert list(scores(root).values()).count(1) == 1 == scores(root)["ada"]

        turn_to(page, "It is straight")
        assert page.inner_text("#copies") == "2 identical, marked together"
        press(page, "f", "c")
        page.keyboard.type("Just 1 slip")
        press(page, "Enter")
        assert "bold claim" in page.inner_text("#answer") and page.title() == "Marking ps1"
        press(page, "s")
        page.keyboard.type("0.5")
        press(page, "Enter")
        cai = standings_of(root)["cai"]
        assert cai.total == 3 and cai.comments[WHY].endswith("origin (+1)\nJust 1 slip")

        turn_to(page, "bold claim")
        assert page.inner_text("#score") == "0.5 / 2" and "Tam" in page.inner_text("#status")
        with page.context.expect_page() as opening:
            press(page, "w")
        whole = opening.value
        assert "hidden_input" in whole.inner_text("body") and whole.title() != "ran"

        page.locator(".edit").first.click()
        page.fill("#item-form [name=points]", "0,75")
        press(page, "Enter")
        assert scores(root) == {
            "ada": 0.75,
            "ben": 1.75,
            "cai": 1.75,
            "dee": None,
            "eve": 0.5,
            "fay": None,
        }
        own = (url + "api/", url + "static/", "data:")
        assert {r for r in page.requests if not r.startswith(own)} == {url}


def test_a_clash_is_shown_and_flags_have_their_queue(browser, site):
    root, url = site
    with visit(browser, url) as page:
        turn_to(page, "Its slope")
        mark_as_formgrader(root, "ada", 2)
        press(page, "1")
        assert "Not saved" in page.inner_text("#alert") and page.inner_text("#score") == "2 / 2"
        assert scores(root)["ada"] == 2

        page.click("#tabs a[href='#flagged']")
        page.wait_for_selector("#flags .notice")
        assert "cut short" in page.inner_text("#flags")
        page.click("#dealt")
        settle(page)
        assert not standings_of(root)["fay"].flagged
        press(page, "u")
        assert standings_of(root)["fay"].flagged

        page.fill("#find input", "BEN")
        press(page, "Enter")
        page.wait_for_selector("#notebooks :text('hidden_input')")
        row = page.locator(".override").first
        row.locator("summary").click()
        row.locator("[name=score]").fill("1")
        row.locator("[name=reason]").fill("Right for two.")
        press(page, "Enter")
        assert standings_of(root)["ben"].earned == 2
        assert "Right for two." in feedback_page(*opened(root), "ben", "ps1")

    taken = gradekit("mark", "ps1", "--port", urlsplit(url).port, cwd=root, check=False)
    assert taken.returncode == 1 and "Choose another" in taken.output
