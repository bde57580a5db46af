"""The site's connection to an LMS. It can be imported without the `lti` extra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gradekit.errors import GradekitError
from gradekit.lms.lti import registration
from gradekit.lms.lti.registration import Platform
from gradekit.lms.lti.status import Status, read_status
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.settings import site_address

if TYPE_CHECKING:
    from gradekit.lms.lti.launch import Launches
    from gradekit.lms.lti.sync import SendReport, SyncReport


class Lti:
    def __init__(self, course: Course) -> None:
        self._course = course

    def register(
        self,
        client_id: str,
        deployments: list[str],
        moodle: str,
        urls: Sequence[str],
        audience: str,
    ) -> Platform:
        """Give a Moodle's address, or the `urls` of the issuer, its login, tokens and keys."""
        if moodle and not any(urls):
            platform = Platform.moodle(moodle, client_id, deployments)
        elif all(urls) and not moodle:
            issuer, login, token, keys = urls
            platform = Platform(issuer, client_id, deployments, login, token, keys, audience)
        else:
            raise GradekitError(
                "Give either --moodle, or all of --issuer, --login-url, --token-url and --keys-url."
            )
        registration.register(self._course, platform)
        return platform

    def connect(self, context: str) -> registration.Context:
        return registration.connect(self._course, context)

    def remove(self) -> None:
        registration.unregister(self._course)

    def status(self) -> tuple[Status, str]:
        """With the site's address."""
        return read_status(self._course), site_address(self._course)

    def launches(self, gradebook: Gradebook) -> "Launches | None":
        """None if no LMS is registered."""
        if not self._is_registered():
            return None
        registration.require_installed()
        from gradekit.lms.lti.launch import Launches

        return Launches(self._course, gradebook)

    def sync(self, matches: Sequence[tuple[str, str]] = ()) -> "SyncReport":
        registration.require_installed()
        from gradekit.lms.lti.sync import sync_class

        return sync_class(self._course, matches)

    def send(self, assignment: str, *, again: bool = False) -> "SendReport":
        registration.require_installed()
        from gradekit.lms.lti.sync import send_marks

        return send_marks(self._course, assignment, again=again)

    def on_publish(self, assignment: str) -> list[str]:
        """Send the marks, and return lines for staff. A failure does not undo the publication."""
        if not self._is_registered():
            return []
        retry = f"To try again, publish again or run: gradekit lti send {assignment}"
        try:
            report = self.send(assignment)
        except GradekitError as error:
            return [f"No marks were sent to the LMS. {error}", retry]
        lines = [f"Marks sent to the LMS: {report.sent}. It already had {report.unchanged}."]
        lines += [f"Held back from the LMS: {line}" for line in report.held]
        lines += [f"Sending failed for {line}" for line in report.failed]
        return lines + [retry] * bool(report.failed)

    def _is_registered(self) -> bool:
        with Gradebook(self._course) as gradebook, gradebook.reading() as db:
            return registration.read_platform(db) is not None
