"""Serve the marking page on loopback."""

import contextlib
import secrets
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import waitress

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.record import fingerprints
from gradekit.web.marking.app import create_app


@dataclass(frozen=True)
class MarkingServer:
    url: str
    single_use_url: str  # for a browser's command line, which other users of the machine can read
    serve: Callable[[], None]  # until Ctrl-C


@contextlib.contextmanager
def marking_server(
    course: Course, assignment: Assignment, marker: str, port: int
) -> Iterator[MarkingServer]:
    """Port 0 is any free port."""
    with Gradebook(course) as gradebook:
        if not fingerprints(gradebook, assignment.name):
            raise GradekitError(
                f"No submission to {assignment.name} is graded yet. "
                f"Run `gradekit grade {assignment.name}` first."
            )
        token, ticket = secrets.token_hex(20), secrets.token_hex(20)
        app = create_app(course, gradebook, assignment.name, marker, token, ticket)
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
