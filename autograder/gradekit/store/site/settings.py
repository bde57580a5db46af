"""The site's settings, `c.GradeKitSite.NAME` in nbgrader_config.py, and its address."""

from pathlib import Path
from urllib.parse import urlsplit

from traitlets import Float, Int, TraitError, Unicode
from traitlets.config import Configurable

from gradekit.errors import GradekitError
from gradekit.store.course import CONFIG_FILE, Course
from gradekit.store.files import write_file

FIRST_ADDRESS = "http://127.0.0.1:8470"


class GradeKitSite(Configurable):
    url = Unicode(help="The address that people use, if the site is behind a proxy.").tag(
        config=True
    )
    upload_mb = Int(20, min=1, help="Size of one upload by a student.").tag(config=True)
    uploads_per_minute = Int(20, min=1, help="For one student and assignment.").tag(config=True)
    stored_mb = Int(500, min=1, help="All of one student's attempts at one assignment.").tag(
        config=True
    )
    quick_seconds = Float(
        5.0, min=0.1, help="A notebook with a cell that takes longer moves to the slow queue."
    ).tag(config=True)


def site_settings(course: Course) -> GradeKitSite:
    known = GradeKitSite.class_trait_names(config=True)
    for name in course.config.GradeKitSite.keys() - set(known):
        raise GradekitError(
            f"{CONFIG_FILE}: c.GradeKitSite.{name} is not a setting. The site's settings are "
            f"{', '.join(sorted(known))}."
        )
    try:
        settings = GradeKitSite(config=course.config)
    except TraitError as error:
        raise GradekitError(f"{CONFIG_FILE}: {error} Correct that setting.") from error
    settings.url = settings.url and checked_address(settings.url)
    settings.upload_mb = min(settings.upload_mb, course.settings.submission_mb)
    return settings


def checked_address(typed: str) -> str:
    try:
        parts = urlsplit(typed.strip())
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise GradekitError(
            f"{typed!r} cannot be the site's address. Write it like https://grades.example.edu."
        )
    return parts.geturl().rstrip("/")


def site_folder(course: Course) -> Path:
    return course.state / "site"


def listening_address(course: Course) -> str:
    """Where the site listens now, or listened last."""
    record = site_folder(course) / "address"
    return record.read_text() if record.exists() else FIRST_ADDRESS


def remember_address(course: Course, address: str) -> None:
    write_file(site_folder(course) / "address", address.encode())


def site_address(course: Course) -> str:
    """What personal links start with."""
    return site_settings(course).url or listening_address(course)


def grading_problem(course: Course, assignment: str) -> str:
    """Why attempts at an assignment are getting no feedback, for staff."""
    try:
        return problem_file(course, assignment).read_text()
    except FileNotFoundError:
        return ""


def problem_file(course: Course, assignment: str) -> Path:
    return site_folder(course) / f"{assignment}.problem"
