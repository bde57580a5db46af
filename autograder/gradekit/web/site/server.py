"""Run the site: one server and one grading process for a course."""

import contextlib
import functools
import ipaddress
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

import filelock

from gradekit.engine.host.choose import why_no_sandbox
from gradekit.errors import GradekitError
from gradekit.grading.live.process import GradingProcess
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.site.links import LINK_PATH
from gradekit.store.site.people import SiteRole, User
from gradekit.store.site.settings import (
    listening_address,
    remember_address,
    site_address,
    site_folder,
    site_settings,
)


@dataclass(frozen=True)
class RunningSite:
    address: str  # where it listens
    public_address: str
    sign_in_once: str  # for the operator's browser, whose command line other users can read
    is_exposed: bool  # other computers can reach it, and not through TLS
    serve: Callable[[], None]  # until Ctrl-C


@contextlib.contextmanager
def running_site(
    course: Course, host: str, port: int | None, operator: str
) -> Iterator[RunningSite]:
    """With no port, it takes the one that it had last, so that links keep working."""
    if reason := why_no_sandbox():
        raise GradekitError(
            f"The site runs students' code, which cannot be sandboxed here: {reason}.\n"
            "Run it on a machine that can. Staff can then use it from any system."
        )
    from gradekit.web.site.app import body_limit, create_app
    from gradekit.web.site.context import Site
    from gradekit.web.site.transport import create_server  # it needs Unix

    url = site_settings(course).url
    port = urlsplit(listening_address(course)).port if port is None else port
    with (
        _only_server(course),
        _listen(host, port or 0) as listener,
        Gradebook(course) as gradebook,
        contextlib.closing(GradingProcess()) as grading,
    ):
        state = Site(course, gradebook, grading.arrived)
        server = create_server(
            create_app(state), listener, url, functools.partial(body_limit, state)
        )
        bound, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(bound)
        name = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ":" in host else host
        remember_address(course, address := f"http://{name}:{port}")
        ticket = state.new_ticket(User(SiteRole.INSTRUCTOR, operator, operator))
        sys.setswitchinterval(0.001)  # a receipt takes many short turns beside a staff job
        public = site_address(course)
        exposed = not ip.is_loopback and not url.startswith("https:")
        yield RunningSite(address, public, f"{public}{LINK_PATH}/{ticket}", exposed, server.run)


@contextlib.contextmanager
def _only_server(course: Course) -> Iterator[None]:
    site_folder(course).mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(site_folder(course) / "serve.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise GradekitError(
            f"This course's site is already running, at {listening_address(course)}. Stop it first."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise GradekitError(
            f"The site cannot listen on {host}, port {port}: {error.strerror}. Choose another "
            "with --host or --port."
        ) from error
