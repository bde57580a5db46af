import contextlib
import zoneinfo
from datetime import datetime, timedelta

import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st
from lms import made
from nbgrader.api import Gradebook as StockGradebook
from support import standings_of, submit

from gradekit.errors import GradekitError
from gradekit.lms.schedule import change_deadline, change_extension, read_deadline
from gradekit.model.lateness import Lateness
from gradekit.model.settings import GradeKit
from gradekit.model.times import read_date, to_local, to_utc
from gradekit.store.gradebook import Gradebook
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.timestamps import submitted_at

NEW_YORK, NOW = tz.gettz("America/New_York"), datetime(2026, 2, 20, 9)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-02 17:00",
        "2026/3/2 5pm",
        "2026-03-02T22:00:00Z",
        "2026-03-02 17:00 -0500",
        "2026-03-02 17:00-05:00",
        "2026-03-02T23:00+01:00",
        "2026-03-02 23:00 UTC+1",
        "2 March 2026 23:00 Europe/Berlin",
        "2 March 2026 5 p.m. EST",
        "Monday, March 2nd at 5PM",
        "5pm on the 2nd of March",
        "Mon 2/3/2026 17.00",
        "02-Mar-2026 17h00",
    ],
)
def test_dates_as_people_type_them(typed):
    assert read_date(typed, NEW_YORK, NOW) == datetime(2026, 3, 2, 22)


@pytest.mark.parametrize(
    ("typed", "local"),
    [
        ("2026-03-02", datetime(2026, 3, 2, 23, 59, 59)),
        ("25.03.2026", datetime(2026, 3, 25, 23, 59, 59)),
        ("3/25/26 noon", datetime(2026, 3, 25, 12)),
        ("31 Dec 24:00", datetime(2026, 1, 1)),
        ("tomorrow 9am", datetime(2026, 2, 21, 9)),
    ],
)
def test_what_is_left_out(typed, local):
    assert read_date(typed, NEW_YORK, NOW) == to_utc(local, NEW_YORK)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/04/2026 17:00", "4 March 2026 or 3 April 2026"),
        ("25/03/26", "25 March 2026"),
        ("2 March 2026 midnight", "start or the end"),
        ("Friday 2 March 2026", "wrong day"),
        ("2 March 2026 9:00-11:00", "span of time"),
        ("2 March 2pm-4", "span of time"),
        ("Friday 5pm", "not a date"),
        ("March 2026", "needs a day"),
        ("20 August", "year"),
        ("2026-02-30", "not a date"),
        ("2026-13-02", "not a date"),
        ("2026-03-02 17:00 IST", "IST is not"),
        ("2026-03-08 02:30", "does not exist"),
        ("2026-11-01 01:30", "happens twice"),
    ],
)
def test_doubtful_dates_are_refused(typed, cause):
    with pytest.raises(GradekitError, match=cause):
        read_date(typed, NEW_YORK, NOW)


@given(
    st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M", "%a %d %b %Y %H:%M"]),
)
def test_a_date_is_read_rightly_or_refused(moment, form):
    try:
        assert read_date(f"{moment:{form}}", tz.UTC, NOW) == moment.replace(second=0, microsecond=0)
    except GradekitError:
        assert "/" in form and moment.day <= 12


def test_days_keep_the_time_of_day_when_the_clocks_change(tmp_path):
    course = made.new_course(tmp_path, 'c.GradeKit.timezone = "America/New_York"')
    friday = datetime(2026, 3, 6, 22)
    assert read_deadline(course, "+3 days", friday) == datetime(2026, 3, 9, 21)
    assert read_deadline(course, "72h 30min", friday) == datetime(2026, 3, 9, 22, 30)


@pytest.mark.parametrize(
    ("policy", "minutes", "lost"),
    [("none", 999, 0), ("zero", 5, 0), ("zero", 6, 8), ("percent", 1440, 2), ("percent", 1441, 4)],
)
def test_policies(policy, minutes, lost):
    settings = GradeKit(late_policy=policy, grace_minutes=5, late_percent_per_day=25)
    assert Lateness(NOW, timedelta(minutes=minutes)).penalty(settings, 8) == lost


def test_the_penalty_follows_every_change_and_nbgrader_agrees(strict_course):
    course = strict_course

    def penalty():
        ours = standings_of(course.root)["ada"].penalty
        with Gradebook(course) as gradebook, gradebook.writing() as db:
            record_penalties(course, db, "ps1", only=["ada"])
        with StockGradebook(course.directories.db_url) as stock:
            theirs = stock.find_submission("ps1", "ada")
            assert theirs.late_submission_penalty == pytest.approx(ours)
            assert bool(theirs.total_seconds_late) == bool(ours)
        return round(ours, 6)

    made.enrol(course, "id\nada\n")
    change_deadline(course, "ps1", "2026-03-02 12:00")
    change_extension(course, "ps1", "ada", "2026-03-04 12:00")  # before she has submitted
    submit(course.root, "ada", "1")
    submit(course.root, "ada", "2026-03-05 13:00:00 UTC", filename="timestamp.txt")
    assert standings_of(course.root)["ada"].lateness.late_by == timedelta(hours=25)  # ungraded
    made.give_results(course)
    assert penalty() == 0.8
    change_deadline(course, "ps1", "2026-03-03 12:00")
    assert penalty() == 0.8  # her extension is a date
    change_deadline(course, "ps1", "2026-03-05 12:00")
    assert penalty() == 0.4  # and never earlier than the class's
    change_deadline(course, "ps1", "2026-03-02 12:00")
    with StockGradebook(course.directories.db_url) as stock:
        stock.find_grade("x_test", "ps1", "ps1", "ada").manual_score = 1
        stock.grant_extension("ps1", "ada", days=1)
    assert penalty() == 0.6
    change_extension(course, "ps1", "ada", "1 week")
    assert penalty() == 0
    change_extension(course, "ps1", "ada", "none")
    assert penalty() == 0.8
    change_deadline(course, "ps1", "none")
    assert penalty() == 0


def test_extensions_that_make_no_sense_are_refused(course):
    made.enrol(course, made.canvas_grades({made.ADA: "", made.TWIN: ""}))
    with pytest.raises(GradekitError, match="no deadline"):
        change_extension(course, "ps1", "alee", "2026-03-04")
    change_deadline(course, "ps1", "2026-03-05")
    for who, cause in [("alee", "not after"), ("Ada Lee", "alee or alee2"), ("ale", "Did you")]:
        with pytest.raises(GradekitError, match=cause):
            change_extension(course, "ps1", who, "2026-03-04")


def test_a_typed_time_of_submission_is_not_guessed_at():
    for typed in (b"13/03/2027 09:15", b"2027-03-13 09:15:00.000001 UTC"):
        assert submitted_at({"timestamp.txt": typed}).date() == datetime(2027, 3, 13).date()
    with pytest.raises(ValueError, match="its day or its month"):
        submitted_at({"timestamp.txt": b"02/03/2027 09:15"})


def timestamp(text, home="UTC"):
    return submitted_at({"timestamp.txt": text.encode()}, tz.gettz(home))


@pytest.mark.parametrize(
    ("text", "home"),
    [
        ("2026-07-01 12:30 BST", "UTC"),
        ("2026-07-01 13:30:00.000000 CEST", "Europe/London"),
        ("2026-07-01 07:30 edt", "UTC"),
        ("Wed Jul  1 07:30:00 EDT 2026", "UTC"),
        ("Wed Jul 01 2026 12:30:00 GMT+0100 (British Summer Time)", "UTC"),
        ("Wed, 01 Jul 2026 04:30:00 -0700 (PDT)", "UTC"),
        ("Wed Jul 1 13:30:00 2026 +0200", "UTC"),
        ("2026-07-01 12:30:00 +0100 BST", "UTC"),
        ("2026-07-01 13:30 UTC+2", "UTC"),
        ("2026-07-01 14:30:00.000000 +03", "UTC"),
        ("2026-07-01 06:30 Etc/GMT+5", "UTC"),
        ("20260701T133000+0200", "UTC"),
        ("2026-07-01T11:30:00Z", "Asia/Tokyo"),
        ("2026-07-01 11:30", "Asia/Tokyo"),
        ("2026-07-01 17:00 IST", "Asia/Kolkata"),
        ("2026-07-01 12:30 IST", "Europe/Dublin"),
        ("2026-07-01 19:30 CST", "Asia/Shanghai"),
        ("2026-07-01 19:30 PST", "Asia/Manila"),
        ("1. Juli 2026, 13:30 Uhr CEST", "UTC"),
        ("July 1, 2026 7:30 AM America/New_York", "UTC"),
    ],
)
def test_the_zone_of_a_time_of_submission_is_read(text, home):
    assert timestamp(text, home) == datetime(2026, 7, 1, 11, 30)


@pytest.mark.parametrize(
    "zone",
    ["CST", "IST", "XYZ", "Eastern", "ET", "Mars/Olympus", "EST", "BST+1", "BST UTC", "+25:00"],
)
def test_an_unclear_zone_is_refused(zone):
    for date in ("2026-07-01", "1 July 2026"):
        with pytest.raises(ValueError, match="can be read"):
            timestamp(f"{date} 12:30 {zone}", "America/New_York")


def test_whatever_nbgrader_writes_in_any_zone_is_read_rightly_or_refused():
    moments = [datetime(2026, m, d, h, 30) for m, d, h in [(1, 9, 3), (7, 9, 3), (10, 25, 1)]]
    for name in sorted(zoneinfo.available_timezones()):
        for moment in moments:
            written = f"{to_local(moment, tz.gettz(name)):%Y-%m-%d %H:%M:%S.%f %Z}"
            assert timestamp(written, name) == moment, (name, written)
            with contextlib.suppress(ValueError):
                assert timestamp(written) == moment or written[-3:] in ("PST", "CDT"), name
