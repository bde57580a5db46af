"""One course's site: who may use it, and what its pages show and do."""

import contextlib
from collections.abc import Callable, Iterator

import filelock

from gradekit.engine.host.choose import why_no_sandbox
from gradekit.errors import GradekitError
from gradekit.grading.live.intake import RateLimit
from gradekit.grading.live.process import GradingProcess
from gradekit.model.site import NotFound
from gradekit.reports.feedback import feedback_pages
from gradekit.site.lti import Lti
from gradekit.site.marking.requests import Marking
from gradekit.site.staff import StaffPages
from gradekit.site.students import StudentPages
from gradekit.store.course import Course
from gradekit.store.files import MB
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.links import Links
from gradekit.store.site.people import People, Sessions
from gradekit.store.site.settings import (
    listening_address,
    remember_address,
    site_folder,
    site_settings,
)
from gradekit.store.site.sources import Sources


class Site:
    def __init__(
        self,
        course: Course,
        gradebook: Gradebook,
        arrived: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        """`arrived` is told the assignment and the student of each new attempt."""
        self.course, self.gradebook, self.arrived = course, gradebook, arrived
        self.settings, self.zone = site_settings(course), course.zone
        self.title: str = course.directories.course_id or course.root.name
        self.upload_bytes = self.settings.upload_mb * MB
        self.sources, self.uploads = Sources(course), RateLimit(self.settings.uploads_per_minute)
        self.people, self.links = People(course, gradebook), Links(course, gradebook)
        self.sessions, self.lti = Sessions(gradebook), Lti(course)
        self.staff, self.marking = StaffPages(self), Marking(course, gradebook)

    def student(self, student: str) -> StudentPages:
        return StudentPages(self, student)

    def feedback_page(self, name: str, student: str, notebook: str) -> str:
        """It runs no code, so it has the explanations that have been worked out so far."""
        loaded = self.sources.current(name).assignment
        if page := feedback_pages(self.course, loaded, student).get(notebook):
            return page
        raise NotFound(f"{name} has no notebook of that name.")

    @property
    def last_address(self) -> str:
        return listening_address(self.course)

    def listens_at(self, address: str) -> None:
        remember_address(self.course, address)

    @contextlib.contextmanager
    def only_server(self) -> Iterator[None]:
        """Refuses if this machine has no sandbox, or if the course's site is already running."""
        if reason := why_no_sandbox():
            raise GradekitError(
                f"The site runs students' code, which cannot be sandboxed here: {reason}.\n"
                "Run it on a machine that can. Staff can then use it from any system."
            )
        site_folder(self.course).mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(site_folder(self.course) / "serve.lock").acquire(
                blocking=False
            )
        except filelock.Timeout as error:
            raise GradekitError(
                f"This course's site is already running, at {self.last_address}. Stop it first."
            ) from error
        with lock:
            yield

    @contextlib.contextmanager
    def grading_attempts(self) -> Iterator[None]:
        with contextlib.closing(GradingProcess()) as grading:
            self.arrived = grading.arrived
            yield
