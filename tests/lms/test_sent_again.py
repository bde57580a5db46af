"""Work that was on time stays on time when the same work is sent again."""

import itertools
from datetime import timedelta

import pytest
from lms import made
from lms.made import ADA, ON_TIME, together, work
from support import filled_in

from gradekit.lms.intake.collect import collect
from gradekit.lms.schedule import change_deadline

LATE, LATER = ON_TIME + timedelta(days=1), ON_TIME + timedelta(days=2)


@pytest.fixture
def course(tmp_path):
    course = made.new_course(tmp_path / "course", 'c.GradeKit.late_policy = "zero"')
    change_deadline(course, "ps1", "2026-03-02")
    return course


def take(course, *parts, **options):
    return collect(course, "ps1", made.download(course, together(*parts)), **options)


@pytest.mark.parametrize("order", [None, *itertools.permutations(range(3))])
def test_in_whatever_order_the_attempts_are_collected(course, order):
    saved = filled_in(course.root, {"x": "x = 1"})
    saved_again = {**saved, "metadata": {"saved": "again"}}
    sent = [(saved, ON_TIME), ("other work", LATE), (saved_again, LATER)]
    attempts = [made.brightspace_files(ADA, work(content), time) for content, time in sent]
    for download in [[attempts[i]] for i in order] if order else [attempts]:
        take(course, *download)
    assert take(course, *attempts).late == []
    assert "again" in made.notebooks(course)["ada-lee"]


def test_changed_work_is_late_and_force_takes_the_downloads_time(course):
    take(course, made.blackboard_files(ADA, work("1")))
    again = made.blackboard_files(ADA, work("1"), LATE)
    assert "sent before" in take(course, again).notes[0]
    assert take(course, again).late == []
    assert len(take(course, again, force=True).late) == 1
    assert len(take(course, made.blackboard_files(ADA, work("0.5"), LATER)).late) == 1


def test_canvas_does_not_call_it_late(course):
    take(course, made.canvas_files(ADA, work("1")))
    for _ in range(2):
        assert take(course, made.canvas_files(ADA, work("1"), LATE, 95_000)).late == []
    assert len(take(course, made.canvas_files(ADA, work("0"), LATE, 96_000)).late) == 1


@pytest.mark.parametrize(("second", "mark"), [("1", "10.00"), ("1.0", "0.00")])
def test_moodle_even_when_the_worksheet_was_old(course, second, mark):
    for content, time in (("1", ON_TIME), (second, ON_TIME), (second, LATE)):
        made.enrol(course, made.moodle_grades({ADA: ""}, times={ADA: time}))
        take(course, made.moodle_files(ADA, work(content)))
    made.give_results(course)
    content, _ = made.exported(course, made.moodle_grades({ADA: ""}, times={ADA: LATE}))
    assert content == made.moodle_grades({ADA: mark}, times={ADA: LATE})
