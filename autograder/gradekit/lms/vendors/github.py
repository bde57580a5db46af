"""GitHub Classroom: a folder of clones, each called SLUG-USERNAME or SLUG-TEAM, and its roster."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from gradekit.lms.identity.people import Person
from gradekit.lms.intake.download import Attempt, Download, Entry
from gradekit.lms.system import System
from gradekit.lms.tables.grade_file import (
    Activity,
    GradeFile,
    Name,
    Roles,
    find_column,
    read_person,
)
from gradekit.lms.tables.table_file import Row, TextTable
from gradekit.model.person_keys import Key

GIT_SECONDS = 10
NO_TIMES = (
    "A commit's date is the student's to set, so no time of submission is taken from the clones, "
    "and no late penalty applies. Clone at the deadline, or have GitHub Classroom cut off pushes."
)


def read_download(
    entries: list[Entry], around: str, assignment: str, is_known: Callable[[str], bool]
) -> Download | None:
    """`around` names the folder that holds `entries`. `is_known` knows usernames and teams."""
    folders = sorted({entry.top for entry in entries if entry.below_top and entry.top[0] != "."})
    clones = {entry.top for entry in entries if entry.below_top.partition("/")[0] == ".git"}
    prefix = _prefix(folders, around, assignment, is_known)
    known = sum(is_known(name.removeprefix(prefix)) for name in folders if name.startswith(prefix))
    cloned = 2 * len(clones) > len(folders)
    named_by_gh = bool(prefix) and around == f"{prefix}submissions"
    if not (named_by_gh or (cloned and (prefix or known)) or (prefix and known)):
        return None
    attempts: dict[str, Attempt] = {}
    strays = []
    for entry in (entry for entry in entries if not entry.is_clutter):
        owner = entry.top.removeprefix(prefix) if entry.top.startswith(prefix) else ""
        if owner and entry.below_top:
            person = Person(entry.top, {Key.GITHUB: owner})
            attempt = attempts.setdefault(owner, Attempt(person, group_name=owner))
            attempt.entries.append(entry.named(entry.below_top))
        elif not entry.name.lower().endswith(".csv"):  # the roster is often kept beside them
            strays.append(entry)
    return Download(System.GITHUB, list(attempts.values()), strays, [NO_TIMES])


def _prefix(
    folders: list[str], around: str, assignment: str, is_known: Callable[[str], bool]
) -> str:
    """The assignment's slug with its hyphen. Slugs and usernames can both hold hyphens."""
    shared = Counter(name[: cut.end()] for name in folders for cut in re.finditer("^|-(?=.)", name))
    common = [prefix for prefix, count in shared.items() if 2 * count > len(folders)]

    def evidence(prefix: str) -> tuple[bool, int, bool, int]:
        known = sum(is_known(f.removeprefix(prefix)) for f in folders if f.startswith(prefix))
        named_by_gh = bool(prefix) and around == f"{prefix}submissions"
        return named_by_gh, known, prefix == f"{assignment}-", len(prefix)

    return max(common, key=evidence, default="")


def last_commit(clone: Path) -> datetime | None:
    """The date that the checked-out commit claims, in UTC.

    Git is shown the clone's objects from an empty repository of ours, so that it never reads the
    clone's configuration or runs its hooks.
    """
    with contextlib.suppress(OSError, ValueError, OverflowError, subprocess.SubprocessError):
        if not (commit := _head(clone / ".git")):
            return None
        with tempfile.TemporaryDirectory() as empty:
            Path(empty, "refs").mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
            environment = {
                "PATH": os.environ.get("PATH", os.defpath),
                "GIT_DIR": empty,
                "GIT_OBJECT_DIRECTORY": str(clone.resolve() / ".git" / "objects"),
                "GIT_CONFIG_NOSYSTEM": "1",
            }
            shown = subprocess.run(
                ["git", "log", "-1", "--format=%ct", commit, "--"],
                cwd=empty,
                env=environment,
                capture_output=True,
                timeout=GIT_SECONDS,
                check=True,
            )
        return datetime.fromtimestamp(int(shown.stdout), UTC).replace(tzinfo=None)
    return None


def _head(git: Path) -> str | None:
    def text(name: str) -> str:
        path = git / name
        return path.read_text().strip() if path.is_file() and not path.is_symlink() else ""

    head = text("HEAD")
    if (branch := head.removeprefix("ref: ")) != head and ".." not in branch:
        packed = re.search(rf"^(\w+) {re.escape(branch)}$", text("packed-refs"), re.MULTILINE)
        head = text(f"./{branch}") or (packed[1] if packed else "")
    return head if re.fullmatch("[0-9a-f]{40}", head) else None


def fits(header: Row, below: list[Row]) -> bool:
    own = ("(roster)?identifier", "githubusername")
    return all(find_column(header, name) is not None for name in own)


def read_grades(table: TextTable, header: Row, rows: list[Row]) -> GradeFile:
    """The identifier is whatever the instructor chose: an id, an email address or a name."""
    identifier, username, profile, group = (
        find_column(header, name)
        for name in ("(roster)?identifier", "githubusername", "name", "groupname")
    )
    assert identifier is not None and username is not None
    people, activity = [], {}
    for row in rows:
        role = Name.FULL if re.search(r"[\s,]", row[identifier]) else Key.ID
        roles: Roles = {Key.EMAIL if "@" in row[identifier] else role: identifier}
        if row[identifier]:  # without one, the account is linked to nobody
            roles[Key.GITHUB] = username
        people.append((row, read_person(table, row, roles)))
        activity[row.line] = Activity(group=row[group], profile_name=row[profile])
    return GradeFile(System.GITHUB, table, header, people, [], [], activity)
