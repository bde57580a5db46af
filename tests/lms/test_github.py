"""GitHub Classroom's folder of clones, and its roster."""

import os
import subprocess

import pytest
from lms import made
from lms.made import ADA, BO, ZOE, notebooks
from support import save, standings_of

from gradekit.lms.intake.collect import collect
from gradekit.lms.schedule import change_deadline

HEADER = '"identifier","github_username","github_id","name"'


def clones(folder, owners, prefix="week-1-"):
    for owner in owners:
        save(folder / f"{prefix}{owner}" / "ps1.ipynb", owner)
        save(folder / f"{prefix}{owner}" / ".git" / "HEAD", "ref: refs/heads/main\n")
    return folder


def roster(course, *rows, header=HEADER):
    return save(course.root / "classroom_roster.csv", "\n".join([header, *rows]))


@pytest.mark.parametrize("identifier", ["alee", "00001", "alee@example.edu", '"Lee, Ada"'])
def test_the_roster_ties_clones_to_the_class(course, tmp_path, identifier):
    made.enrol(
        course, f"id,student number,name,email\nalee,00001,Ada Lee,{ADA.email}\nbkim,4,Bo Kim,"
    )
    listed = roster(course, f"{identifier},Ada-Codes,1,Bo Kim", "bkim,codes,2,", ",stranger,3,")
    folder = clones(tmp_path / "clones", ["ada-codes", "codes", "stranger", "codes-1"])
    report = collect(course, "ps1", folder, roster=listed)
    assert notebooks(course) == {"alee": "ada-codes", "bkim": "codes"}
    assert [s.student.name for s in standings_of(course.root).values()] == ["Ada Lee", "Bo Kim"]
    assert (report.lms, len(report.unplaced)) == ("GitHub Classroom", 2)


@pytest.mark.parametrize("owners", [["alee"], ["alee", "bo-kim"]])
@pytest.mark.parametrize("prefix", ["ps1-", "week-1-"])
def test_no_student_is_invented(course, tmp_path, owners, prefix):
    report = collect(course, "ps1", clones(tmp_path / "clones", owners, prefix))
    assert (standings_of(course.root), len(report.unplaced)) == ({}, len(owners))


def test_clones_may_be_zipped_or_named_by_username_alone(course, tmp_path):
    made.enrol(course, f"{HEADER}\nalee,octo,1,Ada Lee\nCy Fox,,,\n")
    report = collect(course, "ps1", made.download(course, {"x/week-1-octo/ps1.ipynb": "zipped"}))
    assert (notebooks(course), report.missing) == ({"alee": "zipped"}, ["cy-fox (Cy Fox)"])
    collect(course, "ps1", clones(tmp_path / "clones", ["octo"], prefix=""))
    assert notebooks(course) == {"alee": "octo"}


def test_repositories_named_by_student_id_are_a_plain_folder(course, tmp_path):
    assert collect(course, "ps1", clones(tmp_path / "c", ["alee", "bo"], "")).new == ["alee", "bo"]


def test_a_corrected_roster_moves_the_work(course, tmp_path):
    folder = clones(tmp_path / "clones", ["one", "two"])
    collect(course, "ps1", folder, roster=roster(course, "alee,two,1,", "bkim,one,2,"))
    collect(course, "ps1", folder, roster=roster(course, "alee,one,1,", "bkim,two,2,"))
    assert notebooks(course) == {"alee": "one", "bkim": "two"}


def test_teams_come_from_the_roster_or_from_match_given_twice(course, tmp_path):
    made.enrol(course, made.canvas_grades(dict.fromkeys((ADA, BO, ZOE, made.MING), "")))
    teams = roster(
        course, "alee,a,1,,Red Team!", "bkim,b,2,,Red Team!", header=HEADER + ",group_name"
    )
    folder = clones(tmp_path / "week-1-submissions", ["red-team", "blue"])
    told = [("blue", "zoe_ob"), ("week-1-blue", "mli")]
    for options in ({"roster": teams, "matches": told}, {}):
        assert collect(course, "ps1", folder, **options).unplaced == []
    expected = {"alee": "red-team", "bkim": "red-team", "zoe_ob": "blue", "mli": "blue"}
    assert notebooks(course) == expected
    assert standings_of(course.root)["mli"].group.members == ("mli", "zoe_ob")


def test_a_commits_date_is_reported_and_nothing_of_the_clones_runs(strict_course, tmp_path):
    course, ran = strict_course, tmp_path / "ran"
    script = save(tmp_path / "script", f"#!/bin/sh\ntouch {ran}\n")
    script.chmod(0o755)
    for owner, day in (("early", 1), ("late", 9)):
        clone = save(tmp_path / "clones" / f"ps1-{owner}" / "ps1.ipynb", "1").parent
        save(clone / "timestamp.txt", "2026-01-01 00:00:00 UTC")
        dated = {"PATH": os.environ["PATH"], "GIT_COMMITTER_DATE": f"2026-03-0{day}T12:00:00Z"}
        who = ["-c", "user.name=Simulated", "-c", "user.email=s@example.edu"]
        for command in (["init"], ["add", "."], [*who, "commit", "-m", "x"], ["gc"]):
            subprocess.run(["git", *command], cwd=clone, env=dated, check=True, capture_output=True)
        with (clone / ".git" / "config").open("a") as config:
            config.write(f"[core]\nfsmonitor = {script}\npager = {script}\n[unreadable\n")
    change_deadline(course, "ps1", "2026-03-02")
    listed = roster(course, "alee,early,1,", "bkim,late,2,")
    report = collect(course, "ps1", tmp_path / "clones", roster=listed)
    assert "the student's to set" in report.notes[0]
    assert any(note.startswith("bkim: the last commit is dated Mon 9 Mar") for note in report.notes)
    assert ([line[:4] for line in report.late], report.untimed) == (["bkim"], 2)
    assert not ran.exists()
