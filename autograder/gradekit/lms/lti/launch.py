"""A launch: the OpenID Connect login that proves who someone is, and what they may then do."""

import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

import sqlalchemy as sa
from pylti1p3.cookie import CookieService
from pylti1p3.deep_link_resource import DeepLinkResource
from pylti1p3.exception import OIDCException, ToolConfException
from pylti1p3.message_launch import MessageLaunch
from pylti1p3.oidc_login import OIDCLogin
from pylti1p3.request import Request
from pylti1p3.session import SessionService

from gradekit.errors import GradekitError
from gradekit.lms.lti.members import Member, link_learners, note_staff, read_member
from gradekit.lms.lti.registration import (
    STAFF_PREFIX,
    Context,
    read_contexts,
    require_platform,
    save_context,
)
from gradekit.lms.lti.services import Services, TimedSession, line_item, tool_config
from gradekit.model.site import SiteRole
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.schema.lti import columns

LOGIN_SECONDS = 300
MAX_LOGINS = 20_000  # under way at once; anyone can start one
_CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
_DEEP_LINKING = "https://purl.imsglobal.org/spec/lti-dl/claim/deep_linking_settings"
_GRADES = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"
_NAMES = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"


@dataclass(frozen=True)
class Login:
    url: str  # where to send the browser
    state: str
    secret: str  # for a cookie, which shows that the same browser comes back


@dataclass(frozen=True)
class SignedIn:
    role: SiteRole
    person_id: str
    name: str
    assignment: str | None


@dataclass(frozen=True)
class Choices:
    """For each assignment, the signed reply that makes a link to it."""

    return_url: str
    replies: dict[str, str]


@dataclass(frozen=True)
class NotConnected:
    """An instructor came from a course in the LMS that is not known to be ours."""

    context: Context


class Launches:
    """Holds the logins that are under way. Each can be finished once. Safe between threads."""

    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self._course, self._gradebook = course, gradebook
        self._pending: dict[str, _Browser] = {}
        self._lock = threading.Lock()

    def public_keys(self) -> dict[str, Any]:
        return dict(self._config().get_jwks())

    def start(self, parameters: Mapping[str, str], launch_url: str) -> Login:
        browser = _Browser(parameters)
        login = _Login(browser, self._config(), **browser.services())
        try:
            url: Any = login.get_redirect_object(launch_url)
        except (OIDCException, ToolConfException) as error:
            raise GradekitError(
                "This request is not from the LMS that is registered for the course. Open the "
                "course from your LMS."
            ) from error
        [state] = parse_qs(urlsplit(url).query)["state"]
        browser.parameters = {}  # they can be large
        with self._lock:
            self._pending[state] = browser
            if len(self._pending) > MAX_LOGINS:
                del self._pending[next(iter(self._pending))]
        return Login(url, state, browser.secret)

    def finish(
        self, parameters: Mapping[str, str], secret: str, launch_url: str
    ) -> SignedIn | Choices | NotConnected:
        message = self._verified(parameters, secret)
        claims: Any = message.get_launch_data()
        member = _member(claims)
        if member.role is None:
            raise GradekitError("The LMS gives you no role as student, TA or instructor here.")
        assignment = claims.get(_CLAIM + "custom", {}).get("assignment")
        assignment = assignment if assignment in self._course.assignments() else None
        with self._gradebook.writing() as db:
            context = _note_context(db, claims, member.role)
            if not context.connected:
                return NotConnected(context)
            _note_column(db, assignment, claims.get(_GRADES, {}).get("lineitem"))
            person_id = self._person_id(db, member)
        if not message.is_deep_link_launch():
            role = (
                SiteRole.TA if self._is_moodle_assistant(claims, member, context) else member.role
            )
            return SignedIn(role, person_id, member.person.name or person_id, assignment)
        if member.role is not SiteRole.INSTRUCTOR:
            raise GradekitError("Only an instructor can add an assignment to the course.")
        replies = {a: self._link_to(a, message, launch_url) for a in self._course.assignments()}
        return Choices(claims[_DEEP_LINKING]["deep_link_return_url"], replies)

    def _config(self) -> Any:
        with self._gradebook.reading() as db:
            return tool_config(self._course, require_platform(db))

    def _verified(self, parameters: Mapping[str, str], secret: str) -> "_Message":
        with self._lock:
            browser = self._pending.pop(parameters.get("state", ""), None)
        if browser is None or not browser.is_back(secret):
            raise GradekitError(
                "This sign-in has expired, or your browser did not keep its cookie. Open the link "
                "in your LMS again. If that fails, allow cookies for this site."
            )
        browser.parameters = parameters
        with TimedSession() as session:
            message = _Message(
                browser, self._config(), requests_session=session, **browser.services()
            )
            # The library compares the audience itself. The LMS's clock may be ahead of ours.
            message.set_jwt_verify_options(
                {"verify_aud": False, "verify_iat": False, "require": ["exp", "sub"]}
            )
            try:
                message.validate()
            except Exception as error:  # it reads the token before checking it, so anything goes
                raise GradekitError(
                    f"The LMS's message was refused: {str(error)[:200]} Open the link in your LMS "
                    "again. If that fails, show this message to the course's staff."
                ) from error
        return message

    def _person_id(self, db: sa.Connection, member: Member) -> str:
        if member.role is not SiteRole.STUDENT:
            note_staff(db, member.user_id)
            return (STAFF_PREFIX + member.user_id)[:128]
        linking = link_learners(self._course, db, [member], whole_class=False)
        if member.user_id not in linking.students:
            raise GradekitError(
                f"We cannot be sure which student on the class list is {member}. Ask the course's "
                "staff to run `gradekit lti sync`, and then open the link again."
            )
        return linking.students[member.user_id]

    def _is_moodle_assistant(self, claims: Any, member: Member, context: Context) -> bool:
        """A non-editing teacher launches as an Instructor, but is a Learner on the class list."""
        product = claims.get(_CLAIM + "tool_platform", {}).get("product_family_code")
        if member.role is not SiteRole.INSTRUCTOR or product != "moodle" or not context.members_url:
            return False
        with self._gradebook.reading() as db:
            services = Services(self._course, require_platform(db), context)
        return any(
            m.user_id == member.user_id and m.role is SiteRole.STUDENT for m in services.members()
        )

    def _link_to(self, assignment: str, message: "_Message", launch_url: str) -> str:
        link = _WindowLink().set_title(assignment).set_url(launch_url)
        link.set_custom_params({"assignment": assignment})
        if points := load_assignment(self._course, assignment).points:
            link.set_lineitem(line_item(assignment, points))
        return message.get_deep_link().get_response_jwt([link])


def _member(claims: Mapping[str, Any]) -> Member:
    details = {
        **claims,
        "lis_person_sourcedid": claims.get(_CLAIM + "lis", {}).get("person_sourcedid"),
        "ext_user_username": claims.get(_CLAIM + "ext", {}).get("user_username"),
    }
    return read_member(str(claims["sub"]), details, claims[_CLAIM + "roles"])


def _note_context(db: sa.Connection, claims: Mapping[str, Any], role: SiteRole) -> Context:
    """An LMS may offer the tool in all its courses, whose instructors are not ours."""
    given, grades = claims.get(_CLAIM + "context", {}), claims.get(_GRADES, {})
    context_id = str(given.get("id", ""))
    known = read_contexts(db).get(context_id, Context(context_id))
    if not context_id or not (known.connected or role is SiteRole.INSTRUCTOR):
        raise GradekitError(
            "This course in the LMS is not connected to gradekit. Tell the course's instructor."
        )
    context = replace(
        known,
        title=str(given.get("title") or given.get("label") or context_id),
        members_url=claims.get(_NAMES, {}).get("context_memberships_url") or known.members_url,
        columns_url=grades.get("lineitems") or known.columns_url,
        scopes=grades.get("scope") or known.scopes,
    )
    if context != known:
        save_context(db, context)
    return context


def _note_column(db: sa.Connection, assignment: str | None, url: str | None) -> None:
    if assignment and url:  # a link can be changed to open another assignment
        db.execute(
            columns.delete().where((columns.c.assignment == assignment) | (columns.c.url == url))
        )
        db.execute(columns.insert().values(assignment=assignment, url=url))


class _Browser(Request, CookieService):
    """One login, as pylti1p3 sees it. Its nonce and its state are kept here, and nowhere else."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        self.parameters, self.secret = parameters, secrets.token_urlsafe(32)
        self._kept: dict[str, Any] = {}
        self._expires = time.monotonic() + LOGIN_SECONDS

    def is_back(self, secret: str) -> bool:
        same = secrets.compare_digest(secret.encode(), self.secret.encode())
        return same and time.monotonic() < self._expires

    def services(self) -> dict[str, Any]:
        return {"session_service": SessionService(self), "cookie_service": self}

    @property
    def session(self) -> dict[str, Any]:
        return self._kept

    def is_secure(self) -> bool:
        return True

    def get_param(self, key: str) -> str:
        return self.parameters.get(key, "")

    def get_cookie(self, name: str) -> str | None:
        return self._kept.get(name)

    def set_cookie(self, name: str, value: str | int, exp: int | None = None) -> None:
        self._kept[name] = value


class _Login(OIDCLogin[Any, Any, Any, Any, str]):
    def get_redirect(self, url: str) -> Any:
        return url


class _Message(MessageLaunch[Any, Any, Any, Any]):
    def _get_request_param(self, key: str) -> str:
        return str(self._request.get_param(key))


class _WindowLink(DeepLinkResource):
    """The course site refuses to be shown in a frame."""

    def to_dict(self) -> dict[str, object]:
        return {**super().to_dict(), "window": {"targetName": "_blank"}}
