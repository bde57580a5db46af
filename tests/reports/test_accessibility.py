"""The pages in a real browser: with axe, on a phone, in the dark, on paper and in Hebrew."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import chromium, visit
from small_class import opened, report_page, small_class

from gradekit.model.explanation import Explanation, Kind
from gradekit.reports.feedback import feedback_pages
from gradekit.reports.markup import Author

LEFT_EDGES = """(element, words) => words.map(word => {
    const node = element.querySelector("p").firstChild, range = new Range();
    range.setStart(node, node.data.indexOf(word));
    range.setEnd(node, node.data.indexOf(word) + word.length);
    return range.getBoundingClientRect().left;
})"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    course, assignment = opened(small_class(tmp_path_factory))
    slip = {("ben", ("ps1", "test-double")): Explanation("Line 2.", Kind.LINE, "double", 2)}
    made = {who: feedback_pages(course, assignment, who, slip)["ps1"] for who in ("ben", "fay")}
    return made | {"report": report_page(course, assignment)}


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser, visit(browser, "about:blank", bypass_csp=True) as page:
        yield page


@pytest.mark.parametrize(
    ("name", "scheme", "width"),
    [("ben", "light", 1200), ("ben", "dark", 320), ("fay", "light", 320), ("report", "dark", 320)],
)
def test_axe_finds_nothing_and_nothing_is_off_the_screen(tab, pages, name, scheme, width):
    tab.set_viewport_size({"width": width, "height": 700})
    tab.emulate_media(media="screen", color_scheme=scheme)
    tab.set_content(pages[name])
    found = Axe().run(tab)
    assert found.violations_count == 0, found.generate_report()
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("table.list:not(:has(thead th))").count() == 0
    red = tab.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")


def test_a_plot_is_described_from_its_title(pages):
    assert 'alt="Plot. A line."' in pages["ben"]


def test_on_paper_a_question_stays_with_its_mark_and_the_ink_is_dark(tab, pages):
    tab.emulate_media(media="print", color_scheme="dark")
    tab.set_content(pages["ben"])
    assert tab.locator("#q1").evaluate("card => getComputedStyle(card).breakInside") == "avoid"
    assert tab.evaluate("parseInt(getComputedStyle(document.body).color.slice(4))") < 128


@pytest.mark.parametrize("typed", ["RMSE הוא מדד של test טוב", "قيمة AUC أكبر من ROC هنا"])
def test_hebrew_and_arabic_read_from_right_to_left_around_latin_terms(tab, pages, typed):
    tab.set_viewport_size({"width": 1200, "height": 700})
    tab.set_content(pages["ben"])
    answer = tab.locator("#q3 .theirs .prose")
    answer.evaluate("(element, html) => { element.innerHTML = html }", Author().markdown(typed))
    edges = answer.evaluate(LEFT_EDGES, typed.split())
    assert edges == sorted(edges, reverse=True)
