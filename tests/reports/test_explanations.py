"""Explanations on the student's page, in the class's groups and in the JSON export."""

import json
import re
from dataclasses import replace

import pytest
from small_class import mark_as_formgrader, opened, report_page, words
from support import standings_of

from gradekit.errors import GradekitError
from gradekit.model.explanation import Explanation, Kind
from gradekit.reports.feedback import feedback_pages
from gradekit.reports.json_export import write_json
from gradekit.reports.wrong_answers import Basis, groups_by_question, groups_for_test

TEST = ("ps1", "test-double")
SLIP = Explanation("Line 2: look at <the> `*`.", Kind.LINE, "double", 2, "the operator")


def test_the_explanation_follows_the_instructors_hint_and_marks_its_line(root):
    page = feedback_pages(*opened(root), "ben", {("ben", TEST): SLIP})["ps1"]
    assert "Hint: Did you square it? Where to look: Line 2: look at <the> * ." in words(page)
    [marked] = re.findall("<mark.*?</mark>", page, re.DOTALL)
    assert words(marked) == "return x * x"
    assert "<mark" not in feedback_pages(*opened(root), "cai", {("ben", TEST): SLIP})["ps1"]

    mark_as_formgrader(root, "ben", 2, cell="test-double")
    page = feedback_pages(*opened(root), "ben", {("ben", TEST): SLIP})["ps1"]
    assert "<mark" not in page and "Where to look" not in page and "square it" not in page


def test_wrong_answers_are_grouped_by_the_most_telling_evidence(root):
    ben = standings_of(root)["ben"]

    def like_ben(name, **changes):
        mark = ben.marks[TEST]
        result = replace(mark.result, **{"recognised": False, **changes})
        marks = {TEST: replace(mark, result=result)}
        return replace(ben, student=replace(ben.student, id=name), marks=marks)

    everyone = [
        like_ben("a", recognised=True),
        like_ben("b", message="Too big."),
        like_ben("c", message="Too small."),
        like_ben("d", message="NameError.\nIn your code, line 1: x"),
        like_ben("f", message="NameError.", behaviour="other values"),
        like_ben("e", message="NameError.\nIn your code, line 2: y"),
    ]
    explanations = {(name, TEST): SLIP for name in "abc"}
    groups = groups_for_test(TEST, everyone, explanations)
    assert {group.students: group.mistake.is_named for group in groups} == {
        ("a",): True,
        ("b", "c"): True,
        ("d", "e"): False,
        ("f",): False,
    }
    assert groups[-2].mistake.basis is Basis.HINT and len({g.mistake.id for g in groups}) == 4
    largest = groups_by_question(opened(root)[1], everyone[:3], explanations)[0]
    assert (largest.question.id, largest.mistake.label) == ("double", "the operator")
    assert "2 students: Did you square it?" in words(report_page(*opened(root)))


def test_the_json_export(root):
    mark_as_formgrader(root, "ben", 1.5)
    path = root / "marks.json"
    for _ in range(2):  # it may replace its own file
        write_json(*opened(root), path, {("ben", TEST): SLIP})
    found = {entry["student_id"]: entry for entry in json.loads(path.read_text())}
    assert [found[name]["total"] for name in ("ben", "ada", "fay")] == [2.5, None, None]
    assert found["ada"]["total_so_far"] == 3
    cells = [(c["id"], c["outcome"], c["score"], c["points"]) for c in found["ben"]["cells"]]
    assert cells[0] == ("test-double", "failed", 0, 2) and cells[2][2:] == (1.5, 2)
    assert [cell["explanation"] for cell in found["ben"]["cells"]] == [
        {"text": f"Did you square it?\n{SLIP.text}", "kind": "line", "cell": "double", "line": 2},
        None,
        None,
    ]
    hint = {"text": "Did you square it?", "kind": "hint", "cell": "double", "line": None}
    assert found["cai"]["cells"][0]["explanation"] == hint

    path.write_text('{"someone": "else"}')
    with pytest.raises(GradekitError, match="would be lost"):
        write_json(*opened(root), path)
