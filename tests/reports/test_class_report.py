"""The class report's figures, and the page in a browser."""

from datetime import datetime

import numpy as np
import pytest
from browser import chromium, visit
from hypothesis import given
from hypothesis import strategies as st
from small_class import RIGHT, mark_as_formgrader, nbgrader_gradebook, opened
from support import filled_in, gradekit, standings_of, submit

from gradekit.errors import GradekitError
from gradekit.reports import statistics
from gradekit.reports.class_report import write_report
from gradekit.store.standing import Mark, Standing, State, Student
from gradekit.store.totals.deadlines import set_deadline


def graded(root, *students):
    return [standings_of(root)[student] for student in students]


def test_the_page_gives_the_figures_of_current_marks_only(root):
    set_deadline(opened(root)[0], "ps1", datetime(2026, 3, 2, 9))
    submit(root, "gus", filled_in(root, RIGHT))
    with nbgrader_gradebook(root) as gradebook:
        gradebook.update_or_create_student("ada", first_name="<i>Ada</i>")
    said = gradekit("report", "ps1", cwd=root).output
    assert "5 students" in said and "1 submission" in said and "exports/ps1-report.html" in said

    url = (root / "exports/ps1-report.html").as_uri()
    with chromium() as browser, visit(browser, url, offline=True) as page:

        def text(selector):
            return " ".join(page.locator(selector).inner_text().split())

        assert page.requests == [url]
        # The totals are 0, 1, 1, 3 and, a day late, 2.25.
        assert "GRADED 5 MEAN 1.45 MEDIAN 1 MIDDLE HALF 1–2.2 RANGE 0–3" in text("#summary")
        assert page.locator("#spread rect").count() == 4
        assert "Double it Full marks: 2 No marks: 2 Not attempted: 1 40% 0.8 / 2" in text(
            "#questions"
        )
        assert "2 students: Did you square it? Double it" in text("#mistakes")
        assert page.locator("#spread .tally").all_text_contents() == ["1", "2", "1", "1"]
        assert "<i>Ada</i> (ada) 3 hours −0.75" in text("#lateness")
        assert "fay" in text("#flags") and "cut short" in text("#flags")


def test_separation_leaves_out_the_question_itself_and_unfinished_marking(root):
    mark_as_formgrader(root, "ben", 2)
    five = graded(root, "ada", "ben", "cai", "dee", "eve")
    double, _, why = statistics.by_question(opened(root)[1], five)
    assert double.separation == pytest.approx(np.corrcoef([2, 0, 0, 0, 2], [1, 1, 1, 0, 1])[0, 1])
    assert double.shares == {"full": 2, "part": 0, "zero": 2, "blank": 1, "awaited": 0}
    assert (why.pass_rate, why.mean, why.separation) == (None, None, None)


def test_a_test_is_hard_if_nearly_all_who_tried_it_failed(root):
    assignment = opened(root)[1]
    [hard] = statistics.hard_tests(assignment, graded(root, "ben", "cai", "dee"))
    assert (hard.grade_id, hard.failed, hard.attempted) == ("test-double", 2, 2)
    assert not statistics.hard_tests(assignment, graded(root, "ada", "ben", "cai"))


@given(st.lists(st.floats(-5, 1200), max_size=30), st.floats(0, 1000))
def test_the_histogram_counts_everyone_once(totals, points):
    marks = ({("nb", "q"): Mark(None, total, None, None, False)} for total in totals)
    everyone = [Standing(Student("s"), State.FINAL, marks=each) for each in marks]
    _, bins = statistics.histogram(everyone, points)
    assert sum(each.final for each in bins) == len(totals)
    assert len(bins) <= statistics.MOST_BINS + 1


def test_refusals_lose_nothing(root):
    with pytest.raises(GradekitError, match="not a web page"):
        write_report(*opened(root), root / "gradebook.db")
    (root / "source/ps1/new-data.csv").write_text("x")
    with pytest.raises(GradekitError, match="gradekit grade ps1"):
        write_report(*opened(root), root / "report.html")
