"""Run the site: one server and one grading process for a course."""

import contextlib
import functools
import ipaddress
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.model.site import LINK_PATH, SiteRole, User
from gradekit.web.site.app import body_limit, create_app
from gradekit.web.site.context import Memory

if TYPE_CHECKING:
    from gradekit.store.course import Course


@dataclass(frozen=True)
class RunningSite:
    address: str  # where it listens
    public_address: str
    sign_in_once: str  # for the operator's browser, whose command line other users can read
    is_exposed: bool  # other computers can reach it, and not through TLS
    serve: Callable[[], None]  # until Ctrl-C


@contextlib.contextmanager
def running_site(
    course: "Course", host: str, port: int | None, operator: str
) -> Iterator[RunningSite]:
    """With no port, it takes the one that it had last, so that links keep working."""
    with (
        api.site(course) as site,
        site.only_server(),
        _listen(host, urlsplit(site.last_address).port or 0 if port is None else port) as listener,
        site.grading_attempts(),
    ):
        from gradekit.web.site.transport import create_server  # it needs Unix

        kept, url = Memory(site), site.settings.url
        server = create_server(create_app(kept), listener, url, functools.partial(body_limit, kept))
        bound, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(bound)
        name = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ":" in host else host
        site.listens_at(address := f"http://{name}:{port}")
        ticket = kept.new_ticket(User(SiteRole.INSTRUCTOR, operator, operator))
        sys.setswitchinterval(0.001)  # a receipt takes many short turns beside a staff job
        public = site.links.address()
        exposed = not ip.is_loopback and not url.startswith("https:")
        yield RunningSite(address, public, f"{public}{LINK_PATH}/{ticket}", exposed, server.run)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise GradekitError(
            f"The site cannot listen on {host}, port {port}: {error.strerror}. Choose another "
            "with --host or --port."
        ) from error
