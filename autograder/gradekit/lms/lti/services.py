"""Calls from us to the LMS: Names and Roles, and Assignment and Grade Services."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import requests
from jwcrypto.jwk import JWK  # type: ignore[import-untyped]
from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.exception import LtiException, LtiServiceException
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.names_roles import NamesRolesProvisioningService
from pylti1p3.service_connector import ServiceConnector, TServiceConnectorResponse
from pylti1p3.tool_config.dict import ToolConfDict
from requests.utils import parse_header_links

from gradekit.errors import GradekitError
from gradekit.lms.lti.members import Member, read_member
from gradekit.lms.lti.registration import Context, Platform, read_key
from gradekit.store.course import Course

TIMEOUT_SECONDS = 20
PAUSES = (1, 2, 4)  # seconds before each retry
LONGEST_PAUSE = 30
MAX_PAGES = 2_000
# 401 is a token that expired, and 409 a score in the same second as the one before.
_WORTH_RETRYING = (401, 408, 409, 429, 500, 502, 503, 504)

T = TypeVar("T")


class Unavailable(GradekitError):
    """The LMS kept failing in a way that may pass."""


def tool_config(course: Course, platform: Platform) -> ToolConfDict:
    settings: Any = {
        "client_id": platform.client_id,
        "deployment_ids": platform.deployment_ids,
        "auth_login_url": platform.login_url,
        "auth_token_url": platform.token_url,
        "auth_audience": platform.audience,
        "key_set_url": platform.keys_url,
    }
    config, key = ToolConfDict({platform.issuer: settings}), read_key(course)
    config.set_private_key(platform.issuer, key)
    config.set_public_key(platform.issuer, _public_part(key))
    return config


@functools.lru_cache(maxsize=4)
def _public_part(private_key: str) -> str:
    """Reading a private key takes longer than all the rest of a launch."""
    return str(JWK.from_pem(private_key.encode()).export_to_pem().decode())


class TimedSession(requests.Session):
    """pylti1p3 sets no time limit on its requests."""

    def request(self, *args: Any, **kwargs: Any) -> requests.Response:
        return super().request(*args, **{**kwargs, "timeout": TIMEOUT_SECONDS})


class Services:
    """Each method retries, and raises GradekitError with the cause when that does not help."""

    def __init__(self, course: Course, platform: Platform, context: Context) -> None:
        registration = tool_config(course, platform).find_registration(platform.issuer)
        self._context, self._connector = context, _Connector(registration, TimedSession())
        endpoint: Any = {"scope": context.scopes, "lineitems": context.columns_url or None}
        self._grades = AssignmentsGradesService(self._connector, endpoint)

    def members(self) -> list[Member]:
        """Those who are active."""
        if not (url := self._context.members_url):
            raise GradekitError(
                "The LMS has not offered its class list. Turn on Names and Roles in its settings "
                "for this tool, and open gradekit from the LMS once more."
            )
        service = NamesRolesProvisioningService(self._connector, {"context_memberships_url": url})
        return [
            read_member(str(member["user_id"]), member, member.get("roles", []))
            for member in self._pages(service.get_members_page, url)
            if member.get("status", "Active") == "Active" and "user_id" in member
        ]

    def column(self, assignment: str, points: float, linked: str | None) -> str:
        """The assignment's line item, made if need be. `linked` is the one that a launch gave."""
        if self._context.columns_url and self._grades.can_read_lineitem():
            if found := self._find_column(assignment, linked):
                return found
            if self._grades.can_create_lineitem():
                return self._create_column(assignment, points)
        elif linked and self._grades.can_put_grade():
            return linked
        raise GradekitError(
            f"The LMS has offered no column for {assignment}. Turn on Assignment and Grade "
            f"Services in its settings for this tool, and open {assignment} from the LMS once."
        )

    def send(self, column: str, user_id: str, mark: float, points: float) -> None:
        grade = Grade().set_user_id(user_id).set_score_given(mark).set_score_maximum(points)
        grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")

        def post() -> None:
            grade.set_timestamp(datetime.now(UTC).isoformat(timespec="milliseconds"))
            self._grades.put_grade(grade, LineItem().set_id(column))

        self._retried(post)

    def _find_column(self, assignment: str, linked: str | None) -> str | None:
        ours = [
            item
            for item in self._pages(self._grades.get_lineitems_page, self._context.columns_url)
            if item["id"] == linked or item.get("resourceId") == assignment
        ]
        ours.sort(key=lambda item: (item["id"] != linked, not item.get("resourceLinkId")))
        return ours[0]["id"] if ours else None

    def _create_column(self, assignment: str, points: float) -> str:
        tries = 0

        def create() -> str:
            nonlocal tries
            tries += 1
            made = tries > 1 and self._find_column(assignment, None)  # its reply may have been lost
            return made or str(self._grades.create_lineitem(line_item(assignment, points)).get_id())

        return self._retried(create)

    def _pages(
        self, read: Callable[[str], tuple[list[Any], str | None]], url: str
    ) -> Iterator[Any]:
        seen: set[str] = set()
        following: str | None = url
        while following:
            if following in seen or len(seen) >= MAX_PAGES:
                raise GradekitError(f"The LMS's pages at {url} never end. Tell its administrator.")
            seen.add(following)
            items, following = self._retried(read, following)
            yield from items

    def _retried(self, call: Callable[..., T], *arguments: str) -> T:
        for pause in (*PAUSES, None):
            asked = ""
            try:
                return call(*arguments)
            except LtiServiceException as error:
                reply = error.response
                cause = f"The LMS answered {reply.status_code} {reply.reason} at {reply.url}."
                if reply.status_code not in _WORTH_RETRYING:
                    raise GradekitError(cause) from error
                if reply.status_code == 401:
                    self._connector.tokens.clear()
                asked = reply.headers.get("Retry-After", "")
            except requests.RequestException as error:
                cause = f"The LMS gave no usable answer ({type(error).__name__})."
            except LtiException as error:
                raise GradekitError(f"The LMS does not allow this: {error}") from error
            if pause is not None:
                time.sleep(min(int(asked), LONGEST_PAUSE) if asked.isdecimal() else pause)
        raise Unavailable(cause)


def line_item(assignment: str, points: float) -> LineItem:
    return LineItem().set_label(assignment).set_resource_id(assignment).set_score_maximum(points)


class _Connector(ServiceConnector):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.tokens: dict[str, str] = {}

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        return self.tokens.get(scope_key)

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self.tokens[scope_key] = access_token

    def make_service_request(
        self, scopes: Sequence[str], url: str, **options: Any
    ) -> TServiceConnectorResponse:
        """pylti1p3 misses `rel=next` without quotation marks, and so would drop later pages."""
        reply = super().make_service_request(scopes, url, **options, case_insensitive_headers=True)
        links = parse_header_links(reply["headers"].get("link", ""))
        reply["next_page_url"] = next((x["url"] for x in links if x.get("rel") == "next"), None)
        return reply
