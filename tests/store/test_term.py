"""Groups, adjustments, free late days and the term's mark."""

import csv
import random
import shutil
from datetime import datetime, timedelta

import pytest
from store.recorded import CELLS, change, grade, hand_in, mark_by_hand, new_course, totals
from support import answer, gradekit, save, standings_of, written

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.model.lateness import Lateness
from gradekit.model.settings import GradeKit
from gradekit.model.times import utc_now
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.offers import change_offer
from gradekit.store.term import term_marks
from gradekit.store.totals.adjustments import set_adjustment, set_excused
from gradekit.store.totals.deadlines import late_day_balance, set_deadline, set_extension
from gradekit.store.totals.granted import Scope
from gradekit.store.totals.groups import set_groups

PERCENT = "c.GradeKit.late_policy = 'percent'\n"
DUE = datetime(2026, 3, 2, 12)
ON_TIME, DAY_LATE = "2026-03-02 11:00", "2026-03-03 11:00"


def test_an_adjustment_is_replaced_and_takes_no_total_below_zero(tmp_path):
    course = new_course(tmp_path, PERCENT)
    set_deadline(course, "ps1", DUE)
    hand_in(course, "ada", 0.5, DAY_LATE)
    grade(course)
    for points, total in [(2, 6.5), (-1, 3.5), (-20, 0), (0, 4.5)]:
        change(course, set_adjustment, "ps1", "ada", points, "A reason.", "Tam")
        assert totals(course) == {"ada": total}
    assert standings_of(tmp_path)["ada"].adjustments == []
    for points, reason in [(1, " "), (float("nan"), "A reason.")]:
        with pytest.raises(GradekitError):
            change(course, set_adjustment, "ps1", "ada", points, reason, "Tam")


@pytest.mark.parametrize("folders", [["bo"], ["ada", "bo", "cy"], ["Team 1"]])
def test_a_group_is_graded_and_marked_once(tmp_path, folders):
    course = new_course(tmp_path, cells=[*CELLS, written("why", "Because.")])
    change(course, set_groups, "ps1", {"Team 1": ["ada", "bo", "cy"], "Team 2": ["ed"]})
    for folder in [*folders, "di"]:
        hand_in(course, folder, 0.5)
    assert grade(course) == [folders[0], "di"]
    mark_by_hand(course, folders[0], "why", 2)
    change(course, set_adjustment, "ps1", "cy", 1, "For all.", "Tam")
    change(course, set_adjustment, "ps1", "bo", -3, "For one.", "Tam", Scope.MEMBER)
    assert totals(course) == {"ada": 8, "bo": 5, "cy": 8, "di": 5, "ed": None}
    assert [m.mark for m in term_marks(course) if m.student.id in ("ada", "Team 1")] == [
        pytest.approx(800 / 12)
    ]
    assert grade(course) == []


def test_the_latest_work_of_a_group_counts_and_doubt_is_flagged(tmp_path):
    course = new_course(tmp_path, PERCENT)
    set_deadline(course, "ps1", DUE)
    hand_in(course, "ada", 0.5, ON_TIME)
    hand_in(course, "bo", 0.5, DAY_LATE)
    grade(course)
    mark_by_hand(course, "bo", "x-test", 6)
    change(course, set_groups, "ps1", {"A": ["ada", "bo", "cy"]})
    assert totals(course) == dict.fromkeys(["ada", "bo", "cy"], 6)  # the same work was on time

    hand_in(course, "cy", 1, DAY_LATE.replace("11:00", "11:30"))
    assert standings_of(tmp_path)["ada"].state == "not graded"
    assert grade(course) == ["cy"]
    assert set(totals(course).values()) == {9}
    assert "the latest is late" in standings_of(tmp_path)["ada"].flags[0]
    change(course, set_extension, "ps1", "ada", DUE + timedelta(days=1))
    assert set(totals(course).values()) == {10}
    assert standings_of(tmp_path)["ada"].flags == []
    (course.submitted("ps1", "ada") / "timestamp.txt").unlink()
    assert "no times tell" in standings_of(tmp_path)["bo"].flags[0]

    change(course, set_groups, "ps1", {})
    grade(course)
    assert totals(course) == {"ada": 5, "bo": 5.4, "cy": 9}


def test_free_late_days_go_to_the_earliest_deadlines(tmp_path):
    config = PERCENT + "c.GradeKit.free_late_days = 3\nc.GradeKit.late_percent_cap = 25"
    names = ["c", "b", "a"]
    course = new_course(tmp_path, config, names)
    for week, (name, days) in enumerate(zip(names, [2, 2, 9], strict=True)):
        set_deadline(course, name, due := DUE + timedelta(weeks=week))
        hand_in(course, "ada", 1, str(due + timedelta(days=days)), name)
        grade(course, name)
    assert [totals(course, name)["ada"] for name in names] == [10, 9, 7.5]
    balance = late_day_balance(course, "ada")
    assert (balance.spent, balance.left) == ({"c": 2, "b": 1}, 0)
    assert "used 1 free late day." in standings_of(tmp_path, "b")["ada"].lateness.rule(
        course.settings
    )
    change(course, set_excused, "c", "ada", "")
    assert totals(course, "b") == {"ada": 10}
    assert late_day_balance(course, "ada").spent == {"b": 2, "a": 1}


def test_a_penalty_is_capped_and_free_days_are_never_wasted():
    draw = random.Random(1)
    for _ in range(500):
        cap, left = draw.choice([0, 30, 100]), draw.randrange(4)
        policy = draw.choice(["none", "zero", "percent"])
        settings = GradeKit(late_policy=policy, late_percent_cap=cap, grace_minutes=15)
        late = Lateness(DUE, timedelta(minutes=draw.choice([0, 15, 16, 1440, 1441, 9999])))
        days = late.free_days_wanted(settings, left)
        helped = Lateness(DUE, late.late_by, free_days=days)
        assert 0 <= days <= left
        assert 0 <= helped.penalty(settings, 100) <= late.penalty(settings, 100) <= cap
        if days and cap == 100:
            assert helped.penalty(settings, 100) < late.penalty(settings, 100)


TERM = "c.GradeKit.term = {'ps*': {'weight': 60, 'drop_lowest': 1}, 'project': 40}"
SHARES = {  # ps1, ps2, ps3, project
    "ada": [1, 0.5, 0.8, 0.5],
    "excused": [None, 0.5, 0.8, None],
    "extended": [1, 1, 1, None],
    "flagged": [0, 1, 1, 1],
    "missing": [None, None, 1, 1],
    "stale": [1, 1, 1, 1],
}


@pytest.fixture(scope="module")
def whole_term(tmp_path_factory):
    names = ["ps1", "ps2", "ps3", "project"]
    course = new_course(tmp_path_factory.mktemp("term"), TERM, names)
    for number, name in enumerate(names):
        set_deadline(course, name, DUE)
        for student, shares in SHARES.items():
            if shares[number] is not None:
                hand_in(course, student, shares[number], name=name)
        grade(course, name, flagged=["flagged"] * (name == "ps1"))
    hand_in(course, "stale", 0, name="project")
    change(course, set_extension, "project", "extended", datetime(2199, 1, 1))
    for name in ("ps1", "project"):
        change(course, set_excused, name, "excused", "Illness")
    return course


def test_the_terms_marks(whole_term):
    marks = {mark.student.id: (mark.mark, mark.so_far) for mark in term_marks(whole_term)}
    assert marks == {
        "ada": (74, 74),
        "excused": (80, 80),
        "extended": (None, 100),
        "flagged": (None, 100),
        "missing": (70, 70),
        "stale": (None, 100),
    }
    (ada,) = term_marks(whole_term, ["ada"], withheld=["project"])
    assert (ada.mark, ada.so_far, ada.entries[3].total) == (None, 90, None)


def test_with_no_weights_an_assignment_with_no_points_is_left_out(tmp_path):
    course = new_course(tmp_path, cells=[answer("x", "x = 1")])
    save(course.submitted("ps1", "ada") / "ps1.ipynb", "")
    assert term_marks(course) == []


def test_work_that_was_never_collected_or_marked_is_no_zero(tmp_path):
    cells = [*CELLS, written("why", "Because.", 10)]
    course = new_course(tmp_path, "c.GradeKit.term = {'*': 1}", ["ps1", "ps2"], cells)
    hand_in(course, "ada", 1)
    grade(course)
    (ada,) = term_marks(course)
    assert (ada.so_far, [e.why for e in ada.awaited]) == (
        None,
        ["needs marking", "nothing has been collected"],
    )
    mark_by_hand(course, "ada", "why", 5)
    assert [(mark.mark, mark.so_far) for mark in term_marks(course)] == [(None, 75)]
    assert term_marks(new_course(tmp_path, cells=cells))[0].mark == 75


def test_missing_work_is_a_zero_only_once_the_students_time_is_up(tmp_path):
    config = PERCENT + "c.GradeKit.free_late_days = 2\nc.GradeKit.term = {'ps2': 1}"
    course = new_course(tmp_path, config, ["ps1", "ps2"])
    set_deadline(course, "ps1", DUE)
    hand_in(course, "spent", 1, str(DUE + timedelta(days=2)))
    hand_in(course, "saved", 1, ON_TIME)
    hand_in(course, "ada", 1, ON_TIME, "ps2")
    grade(course)

    def marks(days_ago):
        due = None if days_ago is None else utc_now() - timedelta(days=days_ago)
        set_deadline(course, "ps2", due)
        return [mark.mark for mark in term_marks(course, ["saved", "spent"])]

    assert marks(None) == marks(-1) == [None, None]
    assert marks(1) == [None, 0]
    assert marks(3) == [0, 0]
    with Gradebook(course) as gradebook:
        change_offer(gradebook, "ps2", published=DUE)
    assert marks(None) == [0, 0]


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ({"ps9": 1}, "none of the assignments"),
        ({"ps1": "a lot"}, "a number"),
        ({"ps1": -1}, "a number"),
        ({"ps*": 1, "ps1": 1}, "more than one weight"),
        ({"ps*": {"weight": 1, "drop": 1}}, "'drop'"),
        ({"all": {"weight": 1, "drop_lowest": 2, "assignments": ["ps1", "ps2"]}}, "cannot drop"),
    ],
)
def test_weights_that_make_no_sense_are_refused(tmp_path, term, cause):
    with pytest.raises(GradekitError, match=cause):
        term_marks(new_course(tmp_path, f"c.GradeKit.term = {term}", ["ps1", "ps2"]))


def test_the_commands(whole_term, tmp_path):
    root = shutil.copytree(whole_term.root, tmp_path / "course")
    save(root / "groups.csv", "Group;Student\nPair;ada\nPair;extended\n")
    assert "Pair: ada, extended" in gradekit("groups", "project", "groups.csv", cwd=root).stdout
    gradekit("adjust", "project", "extended", "-1", "--reason", "Absent.", "--member", cwd=root)
    for points in (1000, -1000, float("nan")):
        with pytest.raises(GradekitError, match="An adjustment must be from"):
            api.adjust(Course.open(root), "project", "ada", points, reason="A slip.", marker="ta")
    gradekit("excuse", "ps1", "flagged", cwd=root)
    said = gradekit("term", cwd=root).stdout
    assert "stale: project: stale" in said and "collected (1):\n  missing: ps1; ps2" in said
    with (root / "exports/term.csv").open(encoding="utf-8-sig") as file:
        rows = {row["student_id"]: row for row in csv.DictReader(file)}
    marks = {
        "ada": "74",
        "excused": "80",
        "extended": "76",
        "flagged": "100",
        "missing": "70",
        "stale": "",
    }
    assert {student: row["term_mark"] for student, row in rows.items()} == marks
    assert (rows["excused"]["ps1"], rows["missing"]["missing"]) == ("excused", "ps1; ps2")

    save(root / "lms.csv", "Username,ps1,Coursework\nada,1,\nstale,2,\n")
    into = ["--into", "lms.csv", "--column", "Coursework", "--out-of", "50", "-o", "up.csv"]
    gradekit("term", *into, cwd=root)
    assert (root / "up.csv").read_text() == "Username,ps1,Coursework\nada,1,37.00\nstale,2,\n"
    assert "would be lost" in gradekit("term", "-o", "lms.csv", cwd=root, check=False).stderr
