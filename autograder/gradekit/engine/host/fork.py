"""The grader's side of the fork server. It believes nothing that a child says about limits."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from gradekit.engine.confine.file_guard import FileGuard
from gradekit.engine.host.session import Died, SupervisedSession, environment, identity, search_path
from gradekit.engine.host.watchdog import POLL_SECONDS, Watchdog
from gradekit.engine.job import MB, VALUES_MB, EngineDown, Job, Step

MAX_MESSAGE = 16_000_000
_ASKS = b"?"  # starts a line that waits for an answer
_READ_SIZE = 1 << 18
_INHERITED = ("HOME", "XDG_CACHE_HOME", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME")
_INHERITED_PREFIX = "OPENBLAS_"  # some processors need these to compute correctly
_SERVE = "from gradekit.engine.guest.server import main; main()"


class ForkEngine:
    sandboxed = True

    def __init__(self, guard: FileGuard = FileGuard.LANDLOCK) -> None:
        self.folder, self._guard = tempfile.mkdtemp(prefix="gradekit-"), guard
        self._turn = threading.Lock()
        self._unanswered = 0
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _INHERITED or name.startswith(_INHERITED_PREFIX)
        }
        if "PYTHONPATH" in inherited:
            entries = inherited["PYTHONPATH"].split(os.pathsep)
            inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
        own = {
            "PATH": search_path("/usr/bin:/bin"),
            "LANG": "C.UTF-8",
            "TMPDIR": self.folder,
        }
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the engine)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, self.folder],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                cwd=self.folder,
                env={**inherited, **environment(), **own},
                start_new_session=True,  # it must outlive a killed grader, to clear up
            )

    def prepare(
        self, modules: Sequence[str], private: Sequence[Path], readable: Sequence[Path]
    ) -> None:
        """Returns at once: the server warms up while the grader gets on."""
        self._tell(
            "prepare", modules=modules, private=private, readable=readable, guard=self._guard
        )

    def warm(self, modules: Sequence[str]) -> None:
        self._tell("warm", modules=modules)

    def abandon(self) -> None:
        """For a server that has no children: do not wait for it to finish warming up."""
        self._server.kill()
        self._server.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def session(self, job: Job) -> "ForkSession":
        return ForkSession(self, job)

    def ask(self, action: str, *descriptors: int, **request: Any) -> int:
        with self._turn, self._explaining_silence():
            socket.send_fds(self._control, [json.dumps([action, request]).encode()], descriptors)
            self._unanswered += 1
            while self._unanswered:
                answer = json.loads(self._control.recv(1024))
                self._unanswered -= 1
            return int(answer)

    def server_memory(self) -> int:
        return int(psutil.Process(self._server.pid).memory_info().rss)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._server.wait()

    def _tell(self, action: str, **request: Any) -> None:
        with self._turn, self._explaining_silence():
            self._control.send(json.dumps([action, request], default=str).encode())
            self._unanswered += 1

    @contextlib.contextmanager
    def _explaining_silence(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            self._log.seek(0)
            said = self._log.read()[-2000:].decode(errors="replace").strip().splitlines()
            raise EngineDown(f"The fork server stopped. {''.join(said[-1:])}") from error


class ForkSession(SupervisedSession):
    def __init__(self, engine: ForkEngine, job: Job) -> None:
        super().__init__(job, engine.folder)
        self._engine, self._pending = engine, bytearray()
        self._seen, self._group = set[str](), dict[str, psutil.Process]()
        self._connection, theirs = socket.socketpair()
        self._output, their_output = os.pipe()  # for what C code and other programs print
        request = {"folder": self.folder, "limits": vars(job.limits), "seed": job.seed}
        request["variables"] = identity(job.student)
        try:
            self._child = engine.ask("fork", theirs.fileno(), their_output, **request)
        finally:
            theirs.close()
            os.close(their_output)
        self._connection.settimeout(min(job.limits.wall_seconds, 3600) + 60)
        self._poll = select.poll()
        self._poll.register(self._output, select.POLLIN)
        self._poll.register(self._connection, select.POLLIN)
        self.watchdog = Watchdog(
            job.limits,
            self._members,
            self.folder,
            free_memory=engine.server_memory(),
            free_disk=self.given,
        )
        try:
            while self.receive() is None:
                pass
        except Died:
            said = "".join(output["text"] for output in self.outputs.take())
            self.close()
            raise EngineDown(f"The sandbox could not be set up. {said}") from None

    def send(self, step: Step) -> None:
        self.answer(json.dumps(step.as_data()))

    def answer(self, text: str) -> None:
        try:
            self._connection.sendall(text.encode("ascii", "replace") + b"\n")
        except OSError as error:
            raise Died from error

    def receive(self) -> dict[str, Any] | str | None:
        ready = dict(self._poll.poll(POLL_SECONDS * 1000))
        if self._output in ready:
            printed = os.read(self._output, _READ_SIZE)
            self.received += len(printed)
            self.outputs.add("stream", {"name": "stdout", "text": printed.decode(errors="replace")})
            if not printed:
                self._poll.unregister(self._output)
        if self._connection.fileno() in ready:
            try:
                return self._read_messages()
            except Exception as error:  # whatever the child sent, it costs only this step
                raise Died from error
        if not ready and psutil.Process(self._child).status() == psutil.STATUS_ZOMBIE:
            raise Died  # a process that it started still holds the socket open
        return None

    def interrupt(self) -> None:
        os.killpg(self._child, signal.SIGINT)

    def kill(self) -> str:
        try:
            with contextlib.suppress(OSError):
                os.killpg(self._child, signal.SIGKILL)
                # Wait here while its memory is freed, so that the server can fork meanwhile.
                while self._connection.recv(_READ_SIZE):
                    pass
            code = self._engine.ask("end", child=self._child)
        finally:
            self._connection.close()
            os.close(self._output)
        if code == -signal.SIGKILL:
            return ""
        return f"exit code {code}" if code >= 0 else (signal.strsignal(-code) or "").lower()

    def _read_messages(self) -> dict[str, Any] | str | None:
        data = self._connection.recv(_READ_SIZE)
        self._pending += data
        most = VALUES_MB * MB if self._pending.startswith(_ASKS) else MAX_MESSAGE
        if not data or len(self._pending) > most:
            raise Died
        if b"\n" not in data:
            return None
        *lines, self._pending = self._pending.split(b"\n")
        report: dict[str, Any] | str | None = None
        for line in lines:
            if line.startswith(_ASKS):
                report = line[1:].decode("ascii")
                continue
            self.received += len(line)
            kind, content = json.loads(line)
            if kind == "ended":
                report = dict(content)
            else:
                self.outputs.add(kind, content)
        return report

    def _members(self) -> list[psutil.Process]:
        """The sandbox lets no process leave the child's group."""
        present = set(os.listdir("/proc"))
        for name in filter(str.isdigit, present - self._seen):
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(int(name)) == self._child:
                    self._group[name] = psutil.Process(int(name))
        self._seen = present
        self._group = {name: process for name, process in self._group.items() if name in present}
        return list(self._group.values())
