"""A small course on the site, in this process or behind a real `gradekit serve`."""

import contextlib
import csv
import io
import json
import re
from urllib.parse import urlsplit

import pytest
from support import (
    answer,
    autotest,
    eventually,
    filled_in,
    make_course,
    markdown,
    save,
    start,
    written,
)

from gradekit.engine.host.choose import why_no_sandbox
from gradekit.lms.identity.roster import import_roster
from gradekit.model.site import SiteRole, Terms
from gradekit.site.state import Site
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.attempts import Attempts
from gradekit.web import actions
from gradekit.web.site.app import create_app
from gradekit.web.site.context import Memory

needs_sandbox = pytest.mark.skipif(bool(why_no_sandbox()), reason="the site needs the sandbox")

JSON = {"Accept": "application/json"}
SECRETS = ["31337", "62674", "model wording", "names the slope", "x + x  # solution"]
CELLS = [
    markdown("# Doubling\n\n## Double it"),
    answer(
        "double",
        "def double(x):\n### BEGIN SOLUTION\n    return x + x  # solution\n### END SOLUTION",
    ),
    autotest(
        "test-double",
        'assert double(2) == 4, "two doubled is four"\n'
        "### BEGIN HIDDEN TESTS\nassert double(31337) == 62674\n### END HIDDEN TESTS",
        points=2,
    ),
    markdown("## Halve it"),
    answer("halve", "def halve(x):\n### BEGIN SOLUTION\n    return x / 2\n### END SOLUTION"),
    autotest(
        "test-halve", "### BEGIN HIDDEN TESTS\nassert halve(62674) == 31337\n### END HIDDEN TESTS"
    ),
    markdown("## Why a line?"),
    written(
        "why",
        "=== BEGIN SOLUTION ===\nThe model wording.\n\n=== BEGIN MARK SCHEME ===\n"
        "- 2 marks: names the slope\n=== END MARK SCHEME ===\n=== END SOLUTION ===",
    ),
]
RIGHT = {
    "double": "def double(x):\n    return 2 * x",
    "halve": "def halve(x):\n    return x * 0.5",
    "why": "Its slope is constant.",
}
FOOLS_VISIBLE = {**RIGHT, "double": "def double(x):\n    return x * x"}
WRONG = {"double": "def double(x):\n    return 3 * x"}
ENDLESS = {**RIGHT, "double": "while True:\n    pass"}
CLASS_LIST = (
    "id,first_name,last_name,email\nada,Ada,Lee,ada@example.edu\nben,Ben,Okafor,ben@example.edu\n"
    "cai,Cai,<i>Wu</i>,cai@example.edu\n"
)


def new_course(root, config=""):
    """With a release that was made by hand, as `build` takes seconds."""
    make_course(root, CELLS, config)
    save(root / "release/ps1/ps1.ipynb", filled_in(root, {}))
    return root


class Classroom:
    """The site in this process, with ps1 open. Nothing grades unless `arrived` does."""

    def __init__(self, root, config="", **terms):
        self.root = new_course(root, config)
        self.course = Course.open(root)
        import_roster(self.course, save(root / "class.csv", CLASS_LIST))
        actions.open_assignment(self.course, "ps1", Terms(**terms))
        self.gradebook, self.arrived = Gradebook(self.course), lambda *_: None
        self.site = Site(self.course, self.gradebook, lambda *which: self.arrived(*which))
        self.memory = Memory(self.site)
        self.app = create_app(self.memory)
        self.site.people.add_staff("Tia", SiteRole.TA)
        self.site.people.add_staff("Ines", SiteRole.INSTRUCTOR)
        self.links = {name: urlsplit(link).path for name, link in self._links().items()}

    def notebook(self, answers):
        return json.dumps(filled_in(self.root, answers)).encode()

    def hand_in(self, student, work, filename="ps1.ipynb", **options):
        content = work if isinstance(work, bytes) else self.notebook(work)
        return self.app.test_client().post(
            f"{self.links[student]}/ps1", data={"file": (io.BytesIO(content), filename)}, **options
        )

    def seen_by(self, student):
        return self.app.test_client().get(f"{self.links[student]}/ps1", headers=JSON).json

    def graded(self, student):
        """The student's newest attempt, once nothing more is coming."""
        eventually(lambda: all(a["stage"] == "done" for a in self.seen_by(student)["attempts"]))
        return self.seen_by(student)["attempts"][0]

    def attempts(self, student):
        return Attempts(self.course, "ps1", student)

    def counted(self, student):
        return (self.course.submitted("ps1", student) / "ps1.ipynb").read_bytes()

    def signed_in(self, who):
        """A client with a session, whose `send` posts a form as a page would."""
        client = self.app.test_client()
        home = client.get(self.links[who], follow_redirects=True).text
        client.token = re.search(r'name="form_token" value="(\w+)"', home)[1]
        client.send = lambda address, **fields: client.post(
            address, data={"form_token": client.token, **fields}, follow_redirects=True
        )
        return client

    def _links(self):
        table = self.site.links.table()[0].decode()
        students = {row["student_id"]: row["link"] for row in csv.DictReader(io.StringIO(table))}
        return students | self.site.links.of(["Tia", "Ines"], is_staff=True)


@contextlib.contextmanager
def serving(root, *options):
    """A real server on a free port of loopback, with its `address`."""
    with start("gradekit", "serve", "--no-browser", *options, cwd=root) as server:
        eventually(lambda: "Ctrl-C" in server.stdout or server.poll() is not None)
        assert server.poll() is None, server.stderr
        server.address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout)[0]
        yield server
