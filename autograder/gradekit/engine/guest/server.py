"""The fork server: a clean process that warms the libraries once and forks a child per notebook.

It is started afresh, not forked from the grader, and never sees a cell. When the grader's socket
closes, however that came about, it kills its children and removes their files.
"""

import contextlib
import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from gradekit.engine.confine.file_guard import FileGuard
from gradekit.engine.confine.sandbox import Sandbox, adopt_orphans
from gradekit.engine.guest import figures, warmup
from gradekit.engine.guest.importing import can_be_shared
from gradekit.engine.guest.probe import Probe
from gradekit.engine.guest.settling import settle
from gradekit.engine.guest.shell import channel, make_shell
from gradekit.engine.job import PROBE, Limits

MAX_REQUEST = 1 << 20
_CHANNEL = 3


class Server:
    def __init__(self, control: socket.socket, folder: str) -> None:
        self._control, self._folder = control, folder
        self._children: set[int] = set()
        self._shell = make_shell(folder)
        self._exercised: set[str] = set()
        self._prepared = False
        figures.install()

    def serve(self) -> None:
        adopt_orphans()
        try:
            while True:
                message, descriptors, _, _ = socket.recv_fds(self._control, MAX_REQUEST, 2)
                if not message:
                    return
                action, request = json.loads(message)
                answer = getattr(self, action)(*descriptors, **request)
                self._control.send(json.dumps(answer).encode())
        finally:
            for child in list(self._children):
                self.end(child)

    def warm(self, modules: list[str]) -> None:
        """Load libraries. Before `prepare`, a name may turn out to be an assignment's own file."""
        if self._prepared:
            warmup.load(modules, can_be_shared)
            channel.flush()
            settle(_CHANNEL)
        else:
            warmup.load(modules)
            self._exercise()

    def _exercise(self) -> None:
        for source in warmup.exercises():
            if source not in self._exercised:
                self._exercised.add(source)
                self._shell.run_cell(source)
        channel.flush()

    def prepare(
        self, modules: list[str], private: list[str], readable: list[str], guard: str
    ) -> None:
        warmup.load(modules, can_be_shared)
        self._exercise()
        self._shell.reset(new_session=False)
        self._sandbox = Sandbox(
            map(Path, [*private, self._folder]), map(Path, readable), FileGuard(guard)
        )
        self._probe = Probe(self._shell, channel.ask)
        packages = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages"))
        sys.path.insert(next(packages, len(sys.path)), "")  # where ipykernel puts it
        sys.dont_write_bytecode = True
        self._prepared = True
        settle(_CHANNEL)

    def fork(self, connection: int, output: int, **request: Any) -> int:
        child = os.fork()
        if child == 0:
            try:
                self._become_child(connection, output, **request)
            finally:
                os._exit(1)
        self._children.add(child)
        os.close(connection)
        os.close(output)
        return child

    def end(self, child: int) -> int:
        """Kill a child and all that it started. Returns its exit code."""
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(ProcessLookupError):
                kill(child, signal.SIGKILL)
        _, status = os.waitpid(child, 0)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-child, 0)
        self._children.discard(child)
        return os.waitstatus_to_exitcode(status)

    def _become_child(
        self,
        connection: int,
        output: int,
        folder: str,
        limits: dict[str, Any],
        seed: int,
        variables: dict[str, str],
    ) -> NoReturn:
        self._control.close()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.dup2(connection, _CHANNEL, inheritable=False)
        try:
            os.setsid()
            os.chdir(os.path.join(folder, "work"))
            home = os.path.join(folder, "home")
            os.environ.update(variables, HOME=home, TMPDIR=home, XDG_CACHE_HOME=home)
            tempfile.tempdir = home
            self._sandbox.enter(folder, Limits(**limits), keep_below=_CHANNEL + 1)
        except Exception as error:
            os.write(2, f"{type(error).__name__}: {error}".encode())
            raise
        channel.connect(socket.socket(fileno=_CHANNEL))
        self._probe.start(seed)
        channel.queue("ended", "{}")
        channel.flush()
        while line := channel.read():
            self._run(json.loads(line))
        os._exit(0)

    def _run(self, step: dict[str, Any]) -> None:
        self._probe.begin(step)
        with contextlib.suppress(KeyboardInterrupt):
            try:
                channel.interruptible = True
                is_a_cell = not step["source"].startswith(PROBE)
                self._shell.run_cell(step["source"], store_history=is_a_cell)
            finally:
                channel.interruptible = False
        if channel.in_forked_copy:
            os._exit(0)
        channel.queue("ended", self._probe.end())
        channel.flush()


def main() -> None:
    folder = sys.argv[1]
    # The control socket arrives as standard input. Descriptor 3 is held for each child's channel.
    os.dup2(os.open(os.devnull, os.O_RDONLY), _CHANNEL)
    control = socket.socket(fileno=os.dup(0))
    os.dup2(_CHANNEL, 0)
    gc.disable()  # importing makes little garbage, and collecting it is slow
    try:
        with contextlib.suppress(ConnectionError):
            Server(control, folder).serve()
    finally:
        _remove(folder)
    os._exit(0)


def _remove(folder: str) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # a notebook left folders that are locked, or very deep
        subprocess.run(["chmod", "-R", "u+rwx", folder], check=False)
        subprocess.run(["rm", "-rf", folder], check=False)
