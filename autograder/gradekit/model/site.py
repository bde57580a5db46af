"""What the course site's routes and its rooms both speak of: people, terms and refusals."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from gradekit.errors import GradekitError

LINK_PATH = "/link"
SESSION_LENGTH = timedelta(days=14)


class SiteRole(StrEnum):
    STUDENT = "student"
    TA = "ta"
    INSTRUCTOR = "instructor"


@dataclass(frozen=True)
class User:
    role: SiteRole
    id: str
    name: str

    @property
    def is_staff(self) -> bool:
        return self.role is not SiteRole.STUDENT


@dataclass(frozen=True)
class Terms:
    """What is None stays as it was. An attempt limit of 0 means no limit."""

    show_hidden: bool | None = None
    attempt_limit: int | None = None
    best_counts: bool | None = None


class Refusal(GradekitError):
    """It is worded for whoever asked. No other error is shown to a student."""


class NotFound(Refusal):
    pass


class NotAllowed(Refusal):
    pass


class Conflict(Refusal):
    """The gradebook no longer holds what the marker was shown."""


class TooLarge(Refusal):
    def __init__(self, upload_mb: int) -> None:
        super().__init__(
            f"The file is larger than the limit of {upload_mb} MB. Clear the notebook's outputs, "
            "leave out the data files, and try again."
        )


class TooOften(Refusal):
    def __init__(self, most: int, wait_seconds: int) -> None:
        super().__init__(
            f"You can upload at most {most} times a minute. Wait {wait_seconds} seconds, and "
            "try again."
        )
        self.wait_seconds = wait_seconds
