"""Serve the marking page on loopback."""

import contextlib
import secrets
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import waitress

from gradekit import api
from gradekit.errors import GradekitError
from gradekit.web.marking.app import create_app

if TYPE_CHECKING:
    from gradekit.store.course import Course


@dataclass(frozen=True)
class MarkingServer:
    url: str
    single_use_url: str  # for a browser's command line, which other users of the machine can read
    serve: Callable[[], None]  # until Ctrl-C


@contextlib.contextmanager
def marking_server(course: "Course", name: str, marker: str, port: int) -> Iterator[MarkingServer]:
    """Port 0 is any free port."""
    with api.marking(course) as marking:
        marking.require_graded(name)
        token, ticket = secrets.token_hex(20), secrets.token_hex(20)
        app = create_app(marking, name, marker, token, ticket)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise GradekitError(
                f"Port {port} cannot be used: {error.strerror}. Choose another, or omit --port."
            ) from error
        with listener:
            server = waitress.create_server(app, sockets=[listener], threads=8)
            root = f"http://127.0.0.1:{listener.getsockname()[1]}"
            yield MarkingServer(f"{root}/{token}/", f"{root}/{ticket}/", server.run)
