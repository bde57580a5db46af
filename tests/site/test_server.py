"""The commands, and a real server on loopback."""

import csv
import hashlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from course_site import CLASS_LIST, JSON, RIGHT, Classroom, needs_sandbox, new_course, serving
from support import eventually, filled_in, gradekit, save
from traitlets.config import Config

from gradekit.errors import GradekitError
from gradekit.site import state
from gradekit.store.course import Course
from gradekit.store.site.settings import site_settings
from gradekit.web.site import server as site_server


def read_links(path):
    with open(path) as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["student_id", "email", "link"]
    return {row["student_id"]: row["link"] for row in rows}


def hand_in(link, content):
    return requests.post(f"{link}/ps1", files={"file": ("ps1.ipynb", content)}, headers=JSON)


def seen(link):
    return requests.get(f"{link}/ps1", headers=JSON).json()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@needs_sandbox
def test_a_week_by_command_with_a_kill_in_the_middle(tmp_path):
    root = new_course(tmp_path, "c.GradeKitSite.upload_mb = 1")
    assert "gradekit roster" in gradekit("links", cwd=root, check=False).stderr
    gradekit("roster", save(root / "class.csv", CLASS_LIST), cwd=root)
    assert "would be lost" in gradekit("links", "-o", "class.csv", cwd=root, check=False).stderr
    gradekit("open", "ps1", cwd=root)
    works = [json.dumps(filled_in(root, {**RIGHT, "why": f"Draft {n}"})).encode() for n in range(9)]

    with serving(root, "--port", "0") as first:
        gradekit("links", "-o", "links.csv", cwd=root)
        links = read_links(root / "links.csv")
        assert (root / "links.csv").stat().st_mode & 0o077 == 0
        assert "already running" in gradekit("serve", cwd=root, check=False).stderr
        refused = hand_in(links["ada"], b" " * 5_000_000)
        assert refused.status_code == 413 and "limit of 1 MB" in refused.json()["error"]
        children = psutil.Process(first.pid).children(recursive=True)
        children[0].suspend()  # the grading process, so that the kill finds the queue full
        try:
            with ThreadPoolExecutor(9) as pool:
                receipts = [a.json() for a in pool.map(hand_in, [*links.values()] * 3, works)]
            first.kill()
        finally:
            children[0].kill()
    eventually(lambda: all(map(is_gone, children)))
    assert [r["sha256"] for r in receipts] == [hashlib.sha256(work).hexdigest() for work in works]
    assert not list(root.glob(".gradekit/attempts/ps1/*/*/feedback.json"))

    with serving(root) as second:
        assert second.address == first.address
        for student, link in links.items():
            eventually(lambda link=link: {a["stage"] for a in seen(link)["attempts"]} == {"done"})
            theirs = [receipt for receipt in receipts if receipt["student"] == student]
            assert {a["sha256"] for a in seen(link)["attempts"]} == {r["sha256"] for r in theirs}
            counted = (root / "submitted" / student / "ps1/ps1.ipynb").read_bytes()
            last = max(theirs, key=lambda receipt: receipt["received"])
            assert hashlib.sha256(counted).hexdigest() == last["sha256"]
        assert "3 students handed in" in gradekit("close", "ps1", cwd=root).stdout
        assert hand_in(links["ada"], works[0]).status_code == 403
        assert "graded 3 new" in gradekit("publish", "ps1", cwd=root).stdout
        assert seen(links["ada"])["published"] == {"state": "needs marking", "total": 3}
        gradekit("links", "--revoke", "ada", cwd=root)
        renewed = read_links(root / "links.csv")
        assert [renewed[student] == link for student, link in links.items()] == [False, True, True]
        children = psutil.Process(second.pid).children(recursive=True)
    eventually(lambda: all(map(is_gone, children)))  # though only the server was killed
    logs = first.stdout + first.stderr + second.stdout + second.stderr
    assert "/link/" not in logs and "Traceback" not in logs


@needs_sandbox
def test_behind_a_proxy_addresses_and_cookies_are_the_public_ones(tmp_path):
    room = Classroom(tmp_path, 'c.GradeKitSite.url = "https://localhost:8443/physics/"')
    assert room.links["ada"].startswith("/physics/link/")
    with serving(tmp_path, "--port", "0") as server:
        answer = requests.get(server.address + room.links["ada"])
        assert 'href="/physics/assignments/ps1"' in answer.text
        assert "Secure" in answer.headers["Set-Cookie"]
        for origin, status in (("https://localhost:8443", 200), (server.address, 403)):
            address, files = f"{server.address}{room.links['ada']}/ps1", {"file": ("a.ipynb", "{}")}
            answer = requests.post(address, files=files, headers={"Origin": origin})
            assert answer.status_code == status


def test_it_refuses_to_start_without_the_sandbox_or_its_port(tmp_path, monkeypatch):
    course = Course.open(new_course(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for lack, cause in (("no Landlock", "cannot be sandboxed"), ("", "cannot listen")):
            monkeypatch.setattr(state, "why_no_sandbox", lambda lack=lack: lack)
            site = site_server.running_site(course, "127.0.0.1", taken.getsockname()[1], "me")
            with pytest.raises(GradekitError, match=cause), site:
                pass


@pytest.mark.parametrize(
    "setting, cause",
    [({"url": "example.edu"}, "https://"), ({"upload_mb": 0}, "upload_mb"), ({"ulr": ""}, "url")],
)
def test_a_bad_setting_is_named(setting, cause):
    with pytest.raises(GradekitError, match=cause):
        site_settings(Course.from_config(Config(GradeKitSite=Config(setting))))
