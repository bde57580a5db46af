"""Waitress, taught three things: to note when a request arrived, not to store a body that the site
will refuse for its size, and never to keep a student's upload waiting behind slow pages."""

import copy
import io
import logging
import re
import resource
import socket
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import waitress
from flask import Flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.receiver import FixedStreamReceiver
from waitress.task import ThreadedTaskDispatcher, WSGITask

from gradekit.model.site import LINK_PATH
from gradekit.model.times import utc_now
from gradekit.web.site.app import LARGE_UPLOAD
from gradekit.web.site.students import ARRIVED

THREADS = 6  # for students' uploads, and as many again for everything else
MOST_FILES = 8_192
IDLE_SECONDS = 20  # a connection that sends nothing for this long is closed
_STUDENTS_PATHS = (f"{LINK_PATH}/", "/assignments/")


def create_server(
    app: Flask, listener: socket.socket, public_url: str, body_limit: Callable[[str, str], int]
) -> Any:
    """`public_url` stands in for what a proxy would tell us, as its headers could be anyone's."""
    public = urlsplit(public_url)

    class Parser(HTTPRequestParser):  # type: ignore[misc]
        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            most = body_limit(self.path.removeprefix(public.path), self.query)
            if self.content_length > most:  # read to its end, or a browser would show no answer
                self.body_rcv = FixedStreamReceiver(self.content_length, _Discarded())
            elif self.chunked:
                self.adj: Any = copy.copy(self.adj)
                self.adj.max_request_body_size = most

        def received(self, data: bytes) -> int:
            self.last_byte_at = utc_now()
            return int(super().received(data))

    class Task(WSGITask):  # type: ignore[misc]
        def get_environment(self) -> dict[str, Any]:
            environment: dict[str, Any] = super().get_environment()
            environment[ARRIVED] = self.request.last_byte_at
            if public_url:
                environment.update({"HTTP_HOST": public.netloc, "wsgi.url_scheme": public.scheme})
            return environment

    class Channel(HTTPChannel):  # type: ignore[misc]
        parser_class, task_class = Parser, Task

    logging.getLogger("waitress").addFilter(_without_links)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal
    server = waitress.create_server(
        app,
        sockets=[listener],
        threads=THREADS,
        ident="gradekit",
        url_prefix=public.path,
        max_request_body_size=LARGE_UPLOAD,
        recv_bytes=1 << 16,
        connection_limit=_allow_many_files() // 3,  # each may also need a file or two
        asyncore_use_poll=True,
        channel_timeout=IDLE_SECONDS,
        cleanup_interval=5,
    )
    server.channel_class = Channel
    uploads, pages = ThreadedTaskDispatcher(), server.task_dispatcher
    uploads.set_thread_count(THREADS)

    def add_task(channel: Any) -> None:
        first = channel.requests[0]
        path = getattr(first, "path", "").removeprefix(public.path)  # a bad request has none
        is_upload = path.startswith(_STUDENTS_PATHS) and first.command == "POST"
        (uploads if is_upload else pages).add_task(channel)

    server.add_task = add_task
    return server


class _Discarded:
    """One of waitress's buffers, which keeps nothing."""

    def __len__(self) -> int:
        return 0

    def append(self, data: bytes) -> None:
        pass

    def getfile(self) -> io.BytesIO:
        return io.BytesIO()

    def close(self) -> None:
        pass


def _allow_many_files() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(MOST_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return wanted


def _without_links(record: logging.LogRecord) -> bool:
    record.msg = re.sub(rf"{LINK_PATH}/\w+", f"{LINK_PATH}/...", record.getMessage())
    record.args = ()
    return True
