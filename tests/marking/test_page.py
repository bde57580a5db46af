"""The marking page, driven in Chromium as a team of markers would."""

import contextlib
import re
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from browser import assert_accessible, chromium, visit
from marking_team import (
    HEBREW,
    LIMITS,
    POSTER,
    TEST,
    WHY,
    WORDS,
    grade,
    hand_marks,
    marking_app,
    serving,
    write_source,
)
from playwright.sync_api import expect
from small_class import CELLS, RIGHT, mark_as_formgrader, opened, words
from support import (
    eventually,
    feedback_page,
    filled_in,
    gradekit,
    save,
    standings_of,
    start,
    submit,
)

from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import regrades
from gradekit.store.marking.changes import give_mark
from gradekit.store.standing import State

FOLLOW = """place => new Promise(done => {
    if (location.hash === place) done();
    addEventListener("hashchange", () => done());
    location.hash = place;
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser, root):
    """Each marker has a server of their own, as when each runs `gradekit mark`."""
    with contextlib.ExitStack() as stack:

        def open_page(marker="Tam", place="", **options):
            url = stack.enter_context(serving(stack.enter_context(marking_app(root, marker))))
            return settle(stack.enter_context(visit(browser, f"{url}/token/{place}", **options)))

        yield open_page


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def click(page, selector):
    page.click(selector)
    settle(page)


def go(page, place):
    page.evaluate(FOLLOW, place)
    settle(page)


def turn_to(page, text):
    for _ in range(6):
        if text in page.inner_text("#answer"):
            return page
        press(page, "ArrowRight")
    raise AssertionError(f"No answer says {text!r}")


def find(page, student):
    page.fill("#find input", student)
    press(page, "Enter")
    page.wait_for_selector(f'#review-who:has-text("{student}")')
    settle(page)


def place_of(page):
    return f"#{urlsplit(page.url).fragment}"


def comment_for(root, student, cell="why"):
    return standings_of(root)[student].comments.get(("ps1", cell))


def feedback(root, student):
    return words(feedback_page(*opened(root), student, "ps1"))


def ask_for_regrade(root, student, cell, text):
    course, assignment = opened(root)
    with Gradebook(course) as gradebook:
        regrades.ask(gradebook, assignment, student, ("ps1", cell), text)


def test_a_class_is_marked_from_the_keyboard(browser, root):
    with start("gradekit", "mark", "ps1", "--no-browser", "--marker", "Tam", cwd=root) as server:
        url = eventually(lambda: re.search(r"http\S+(?=\n)", server.stdout))[0]
        listening = psutil.Process(server.pid).net_connections()
        assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
        with visit(browser, url) as page:
            mark_the_class(settle(page), root)
            own = (url + "api/", url + "static/", "data:")
            assert {r for r in page.requests if not r.startswith(own)} == {url}
        taken = gradekit("mark", "ps1", "--port", urlsplit(url).port, cwd=root, check=False)
        assert taken.returncode == 1 and "Choose another" in taken.output


def mark_the_class(page, root):
    turn_to(page, "Its slope")
    assert page.inner_text("#count") == "0 of 4 marked · 2 blank · 1 unreadable"
    assert page.locator("#answer mfrac").is_visible()
    assert "names the slope" in page.inner_text("#brief")
    assert not re.search(r"\bada\b|Sørensen", page.content())
    click(page, "#names")
    assert page.inner_text("#who") == "Adá Sørensen"

    press(page, "1", "Enter", "1", "Enter", "1", "Enter")  # typed ahead, without waiting
    assert "Every answer" in page.inner_text("#finished")
    assert hand_marks(root, WHY) == {"ada": 1, "ben": 1, "cai": 1, "eve": 1}

    page.reload()
    press(settle(page), "u", "u")
    assert hand_marks(root, WHY) == {"ada": 1}

    turn_to(page, "It is straight")
    assert page.inner_text("#copies") == "2 identical, marked together"
    press(page, "f", "c")
    page.keyboard.type("Just 1 slip")
    press(page, "Enter")
    assert "bold claim" in page.inner_text("#answer") and page.title() == "Marking ps1"
    press(page, "s")
    page.keyboard.type("0.5")
    press(page, "Enter")
    assert comment_for(root, "cai").endswith("origin (+1)\nJust 1 slip")

    turn_to(page, "bold claim")
    assert page.inner_text("#score") == "0.5 / 2" and "Tam" in page.inner_text("#status")
    with page.context.expect_page() as opening:
        press(page, "w")
    whole = opening.value
    assert "hidden_input" in whole.inner_text("body") and whole.title() != "ran"
    assert_accessible(whole)

    page.locator(".edit").first.click()
    page.fill("#item-form [name=points]", "0,75")
    press(page, "Enter")
    assert hand_marks(root, WHY) == {"ada": 0.75, "ben": 1.75, "cai": 1.75, "eve": 0.5}


def test_two_markers_do_not_spoil_each_others_work(open_page, root):
    tam = turn_to(open_page("Tam"), "Its slope")
    uma = open_page("Uma", place_of(tam))
    assert "Tam has this answer open" in uma.inner_text("#held")
    for key in ("1", "2", "Enter"):
        press(uma, key)
        press(tam, key)
    assert hand_marks(root, WHY) == {"ada": 2}
    assert "Not saved: Tam" in uma.inner_text("#alert") and "Its slope" in uma.inner_text("#answer")
    expect(uma.locator("#count")).to_contain_text("1 of 4 marked")  # with no key pressed
    assert uma.inner_text("#team") == "1 by Tam · also here: Tam"

    press(uma, "Escape")
    assert uma.is_hidden("#alert") and uma.inner_text("#score") == "2 / 2"
    press(uma, "Enter")
    assert len({place_of(tam), place_of(uma)}) == 2 and uma.is_hidden("#held")
    press(uma, "f", "Enter")
    assert "Other markers have the remaining answers" in uma.inner_text("#finished")

    go(uma, place_of(tam))
    click(uma, "#held button")
    press(uma, "0")
    press(tam, "f")
    assert "Uma has this answer open" in tam.inner_text("#alert")
    assert sorted(set(hand_marks(root, WHY).values())) == [0, 2]


def test_typed_text_is_never_lost(open_page, root):
    page = turn_to(open_page(), "Its slope")
    mark_as_formgrader(root, "ada", 2, "Theirs.")
    press(page, "c")
    page.keyboard.type("My first")
    page.wait_for_selector("#acknowledge:visible")
    page.keyboard.type(" thought")
    assert page.input_value("#note") == "My first thought"
    press(page, "Enter", "1", "u")
    assert page.is_visible("#alert") and comment_for(root, "ada") == "Theirs."

    click(page, "#acknowledge")
    page.reload()
    assert settle(page).input_value("#note") == "Theirs."
    assert page.inner_text("#leftover .message") == "My first thought"
    click(page, "#leftover [name=add]")
    assert comment_for(root, "ada") == "Theirs.\nMy first thought"

    held_back = []  # the next answer is slow to come, and the marker is already typing
    page.route("**/answer", lambda route: held_back.append(route), times=1)
    with page.expect_request("**/answer"):
        page.keyboard.press("Enter")
    page.keyboard.type("cFor the next")
    eventually(lambda: page.evaluate("1") and held_back)[0].continue_()
    settle(page)
    assert page.input_value("#note") == "For the next"
    press(page, "Escape")
    assert comment_for(root, "ada") == "Theirs.\nMy first thought"
    assert "For the next" in (comment_for(root, "ben"), comment_for(root, "eve"))

    page.route("**/mark", lambda route: route.abort(), times=1)
    for key in ("1", "2", "Enter"):
        press(page, key)
    assert "not answering" in page.inner_text("#alert") and hand_marks(root, WHY) == {"ada": 2}


def test_a_mark_is_final_only_for_the_points_that_it_was_given_for(open_page, root):
    course, assignment = opened(root)
    for key, cell in assignment.marked_cells():
        give_mark(
            course, assignment, key, ["fay"], marker="Uma", score=cell.points / 2, comment="PDF"
        )
    give_mark(course, assignment, ("ps1", "limits"), ["ben"], marker="Uma", score=3)
    page = turn_to(open_page(place=f"#cell/{LIMITS}"), "a fee")
    write_source(root, limits_points=2)
    press(page, "f")
    assert "its points changed" in page.inner_text("#alert") and "ada" not in hand_marks(
        root, LIMITS
    )
    press(page, "Escape")
    assert "Run `gradekit grade ps1`" in page.inner_text("#alert")

    grade(root)
    turn_to(page, "sigmoid")
    assert page.inner_text("#score") == "– / 2" and "given 3 marks" in page.inner_text("#offer")
    press(page, "c")
    page.keyboard.type("Let me think.")
    press(page, "Escape")
    assert comment_for(root, "ben", "limits") == "Let me think."
    assert standings_of(root)["ben"].marks["ps1", "limits"].recheck
    press(page, "k")
    mark = standings_of(root)["ben"].marks["ps1", "limits"]
    assert (mark.score, mark.recheck) == (2, False)

    go(page, "#flagged")
    assert page.locator(".by-hand .badge").all_inner_texts() == ["check again"]
    page.fill(".by-hand [name=reason]", "From your PDF.")
    press(page, "Enter")
    assert standings_of(root)["fay"].state is State.FINAL and standings_of(root)["fay"].total == 5


def test_a_mark_is_final_only_for_the_work_that_it_was_given_for(open_page, root):
    submit(root, "gus", filled_in(root, {**RIGHT, "why": "My photo: ![working](answer.png)"}))
    save(root / "submitted/gus/ps1/answer.png", "first")
    submit(root, "kim", "%PDF first", filename="ps1.pdf")
    grade(root)
    course, assignment = opened(root)
    for key, _ in assignment.marked_cells():
        students = {"why": ["kim", "gus"], "test-double": ["kim", "ben"]}.get(key[1], ["kim"])
        give_mark(course, assignment, key, students, marker="Uma", score=0.5, comment="Partly.")

    save(root / "submitted/gus/ps1/answer.png", "second")
    submit(root, "kim", "%PDF second", filename="ps1.pdf")
    lenient = {**CELLS[4], "source": "assert double(2) == 4"}
    write_source(root, cells=[*CELLS[:4], lenient, *CELLS[5:]])
    grade(root)
    page = turn_to(open_page(), "My photo")
    assert page.inner_text("#count").startswith("0 of 5") and page.is_visible("#offer")
    assert page.inner_text("#tabs a[href='#flagged'] .badge") == "3"
    find(page, "kim")
    assert page.locator(".by-hand .badge").count() == 5 and page.inner_text("#files a") == "ps1.pdf"

    find(page, "Ben O'Neill")
    click(page, "#dealt")
    assert "waiting: test-double" in page.inner_text("#alert")
    click(page, "#marks .override[open] [name=clear]")
    assert page.inner_text("#tabs a[href='#flagged'] .badge") == "2"
    assert standings_of(root)["ben"].marks["ps1", "test-double"].score == 2


def test_items_add_up_and_an_override_can_be_taken_back(open_page, root):
    page = turn_to(open_page(place=f"#cell/{LIMITS}"), "a fee")
    page = open_page(place=place_of(page))  # a tab that they left open does not keep them out
    assert "in another tab" in page.inner_text("#held")
    press(page, "f", "3")
    assert page.inner_text("#score") == "2.5 / 3"
    assert comment_for(root, "ada", "limits") == "Full marks (+3)\nHas no units (−0.5)"
    press(page, "3", "s")
    page.keyboard.type("2")
    press(page, "Escape", "3")
    assert page.inner_text("#score") == "1.5 / 3"
    press(page, "0", "1", "c")
    page.keyboard.type("Say why.")
    press(page, "Escape")
    given = comment_for(root, "ada", "limits")
    assert given == "Names a limit (+1)\nHas no units (−0.5)\nSay why."

    go(page, page.get_attribute("#all-marks", "href"))
    row = page.locator("#marks .override").nth(LIMITS)
    row.locator("summary").click()
    assert row.locator("[name=reason]").input_value() == ""
    row.locator("[name=score]").fill("2")
    row.locator("[name=reason]").fill("On appeal.")
    row.locator(".primary").dblclick()
    assert settle(page).is_hidden("#alert") and hand_marks(root, LIMITS) == {"ada": 2}
    assert comment_for(root, "ada", "limits") == "Names a limit\nHas no units\nSay why.\nOn appeal."
    row.locator("summary").click()
    row.locator("[name=clear]").click()
    settle(page)
    assert hand_marks(root, LIMITS) == {"ada": 0.5} and comment_for(root, "ada", "limits") == given
    assert "Tam: limits, 2 → 0.5" in page.locator("#history li").first.text_content()


def test_an_unreadable_file_has_one_form_and_waits_until_it_is_marked(open_page, root):
    page = open_page(place="#flagged")
    assert "cut short" in page.inner_text("#flags") and page.locator("#marks form").count() == 1
    with page.expect_download() as download:
        page.click("#files a")
    assert Path(download.value.path()).read_text() == '{"cells": ['
    click(page, "#dealt")
    assert "marks that are waiting" in page.inner_text("#alert")
    assert page.inner_text("#tabs a[href='#flagged'] .badge") == "1"

    page.fill(".by-hand [name=total]", "6,67")
    page.fill(".by-hand [name=reason]", "From your printout.")
    press(page, "Enter", "Enter")
    assert page.is_hidden("#alert") and standings_of(root)["fay"].total == pytest.approx(6.67)
    assert "From your printout." in feedback(root, "fay")
    page.dblclick("#dealt")
    assert settle(page).inner_text("#tabs a[href='#flagged'] .badge") == "✓"
    assert not standings_of(root)["fay"].flagged

    press(page, "u", "u")
    assert standings_of(root)["fay"].flagged and standings_of(root)["fay"].total is None


def test_a_search_lists_everyone_who_matches(open_page):
    page = open_page()

    def matches(typed):
        page.fill("#find input", typed)
        press(page, "Enter")
        return page.locator("#matches li").all_inner_texts()

    assert matches("ann") == ["Ann Lee ann has handed in nothing", "Joanna Dee dee"]
    assert page.is_visible("#question")
    assert_accessible(page)
    press(page, "Enter")
    expect(page.locator("#review-who")).to_have_text("Joanna Dee")
    assert matches("oneill") == ["Ben O'Neill ben"] and matches("%") == []
    for typed, name in [
        ("Sorensen, Ada", "Adá Sørensen"),
        ("tran hue", "gil, Hue Tran"),
        ("A.Sorensen@example.edu", "Adá Sørensen"),
    ]:
        matches(typed)
        expect(page.locator("#review-who")).to_have_text(name)


def test_every_word_can_be_read_and_a_double_click_counts_once(open_page, root):
    page = turn_to(open_page(place=f"#cell/{LIMITS}"), "a fee")
    assert page.inner_text("#answer .prose").strip() == WORDS
    paragraph = turn_to(page, "sigmoid").locator("#answer .prose p")
    left_edges = paragraph.evaluate(
        """p => p.textContent.split(" ").map(word => {
            const range = new Range(), start = p.textContent.indexOf(word);
            range.setStart(p.firstChild, start);
            range.setEnd(p.firstChild, start + word.length);
            return range.getBoundingClientRect().left;
        })"""
    )
    assert paragraph.inner_text() == HEBREW and left_edges == sorted(left_edges, reverse=True)

    turn_to(page, "Paragraph 0")
    press(page, "End")
    expect(page.locator("#answer p", has_text="Paragraph 119")).to_be_in_viewport()

    page.locator(".tick").first.dblclick()
    settle(page)
    assert hand_marks(root, LIMITS) == {"eve": 1}
    press(page, "a")
    page.keyboard.type("Too long")
    page.dblclick("#item-form .primary")
    assert settle(page).locator(".tick", has_text="Too long").count() == 1
    assert page.is_hidden("#alert")


def test_a_groups_task_is_marked_once_and_its_total_adjusted(open_page, root):
    page = open_page(place=f"#cell/{POSTER}")
    assert page.inner_text("#count").startswith("0 of 6 marked")
    find(page, "Hue Tran")
    submission = place_of(page)
    go(page, submission.replace("student", f"cell/{POSTER}"))
    assert page.inner_text("#copies") == "A group of 2, marked once"
    press(page, "f")
    assert hand_marks(root, POSTER) == {"gil": 2, "hue": 2}

    go(page, submission)
    page.click("#adjustment summary")
    page.fill("#adjustment [name=points]", "-0,5")
    page.fill("#adjustment [name=reason]", "No names on the poster.")
    press(page, "Enter")
    assert [standings_of(root)[member].total for member in ("gil", "hue")] == [2.5, 2.5]
    assert "Total: 2.5 / 10" in page.inner_text("#review-total")
    assert "Tam: adjustment, 0 → -0.5" in page.locator("#history li").first.text_content()
    press(page, "Escape", "u")
    assert standings_of(root)["hue"].total == 3


def test_a_regrade_request_joins_the_queue_and_gets_its_reply(open_page, root):
    page = open_page()
    ask_for_regrade(root, "hue", "test-double", "It <b>works</b> for 2.")
    expect(page.locator("#tabs a[href='#requests'] .badge")).to_have_text("1")
    go(page, "#requests")
    assert page.inner_text(".request .message") == "It <b>works</b> for 2."
    page.fill(".request textarea", "You have one more mark.")
    row = page.locator("#marks .override[open]")
    row.locator("[name=score]").fill("1")
    row.locator("[name=reason]").fill("Right for two.")
    press(page, "Enter")
    assert hand_marks(root, TEST) == {"gil": 1, "hue": 1} and "Right for two." in feedback(
        root, "gil"
    )

    click(page, ".request button")  # the reply has outlasted the saving of the mark
    assert "No regrade request is waiting" in page.inner_text("#notebooks")
    with Gradebook(opened(root)[0]) as gradebook, gradebook.reading() as db:
        (request,) = regrades.requests_of(db, "ps1", ["hue"])
    assert (request.reply, request.replied_by) == ("You have one more mark.", "Tam")


def test_a_group_of_wrong_answers_gets_one_comment_and_partial_credit(open_page, root):
    page = open_page(place="#wrong")
    assert page.inner_text("#group-label") == "Did you square it?"
    assert all(code in page.inner_text("#examples") for code in ("x * x", "n**2"))
    page.fill("#group-form [name=note]", "Doubling is not squaring.")
    page.fill("#group-form [name=score]", "0.5")
    page.dblclick("#group-form .primary")
    assert settle(page).inner_text("#alert p") == "Saved for 2 answers."
    assert hand_marks(root, TEST) == {"ben": 0.5, "cai": 0.5}
    assert "Doubling is not squaring." in feedback(root, "cai")
    click(page, "#group-form [name=clear]")
    assert hand_marks(root, TEST) == {}


@pytest.mark.parametrize(("theme", "width"), [("light", 1400), ("dark", 820)])
def test_every_view_fits_and_axe_finds_nothing(open_page, root, theme, width):
    ask_for_regrade(root, "ben", "why", "Please look again.")
    page = open_page(color_scheme=theme, viewport={"width": width, "height": 700})
    forms = {
        f"#cell/{WHY}": "[data-key=enter]",
        "#flagged": ".by-hand .primary",
        "#requests": ".request button",
        "#wrong": "#group-form .primary",
    }
    for place, button in forms.items():
        go(page, place)
        if place == "#flagged":
            click(page, "#dealt")
            expect(page.locator("#alert")).to_be_in_viewport(ratio=1)
        expect(page.locator(button)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert_accessible(page)
    tabs = page.locator("#tabs, #tabs span:first-child")
    assert tabs.evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")

    is_dark = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128"
    assert page.evaluate(is_dark) == (theme == "dark")
    page.click("#theme")
    page.reload()
    assert settle(page).evaluate(is_dark) == (theme == "light")
