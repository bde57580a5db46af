"""Start installed scripts by forking from a process that has already imported the libraries.

Importing is most of what a short command costs. Each command is still a process of its own, with
its own folder, environment, streams and exit code, and it imports gradekit for itself.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

LIBRARIES = """
    alembic.command alembic.config babel.dates bs4 dateutil.parser filelock flask
    IPython.core.inputtransformer2 jinja2 latex2mathml.converter markdown_it mdit_py_plugins
    nbformat nbgrader.api nbgrader.apps.nbgraderapp nh3 numpy openpyxl psutil rapidfuzz
    rich.progress sqlalchemy.dialects.sqlite sqlalchemy.orm typer waitress yaml
"""
MAX_REQUEST = 200_000


class Process:
    """A running script, with the methods of `subprocess.Popen` that tests use.

    Its output goes to files, so `stdout` and `stderr` can be read at any time and never fill up.
    """

    def __init__(self, command, cwd, env, input=""):
        self.args, self.returncode = command, None
        self._streams = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        os.pwrite(self._streams[0].fileno(), input.encode(), 0)
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        request = json.dumps([command, os.path.abspath(cwd), env]).encode()
        with theirs:
            descriptors = [each.fileno() for each in (theirs, *self._streams)]
            socket.send_fds(_server(), [request], descriptors)
        self.pid = int(self._news.recv(32))

    @property
    def stdout(self):
        return self._text(1)

    @property
    def stderr(self):
        return self._text(2)

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._news], [], [], timeout)[0]:
            self.returncode = int(self._news.recv(32))
        return self.returncode

    def wait(self, timeout=500):
        if self.poll(timeout) is None:
            self.kill()
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=500):
        self.wait(timeout)
        return self.stdout, self.stderr

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.wait()

    def __del__(self):
        for each in (self._news, *self._streams):
            each.close()

    def _text(self, stream):
        file = self._streams[stream].fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")


@functools.cache
def _server():
    """The socket to this test process's server, which ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""}
    with theirs:
        command = [sys.executable, "-P", __file__]
        server = subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, env=env)
    atexit.register(lambda: (ours.close(), server.wait()))
    return ours


def _serve():
    """Returns only in a process that is to run a command, with the request for it."""
    sys.modules["rfc3987_syntax"] = None  # as the command line does
    gc.disable()
    for name in LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    control = socket.socket(fileno=os.dup(0))
    while True:
        request, descriptors, _, _ = socket.recv_fds(control, MAX_REQUEST, 4)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not request:
            os._exit(0)
        if os.fork() == 0:
            control.close()
            _fork_and_report(*descriptors)
            return json.loads(request)
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_and_report(news, *streams):
    """The child returns. Its parent tells the test the child's id, and later its exit code."""
    if child := os.fork():
        try:
            os.write(news, b"%d" % child)
            os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        finally:
            os._exit(0)
    os.close(news)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)


def _become(command, cwd, env):
    """Take on all that a new Python would have read as it started."""
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    folders = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    added = {module.name for module in pkgutil.iter_modules(folders)}
    if any(sys.modules.get(name) for name in added - {"sitecustomize"}):
        os.execv(command[0], command)  # it replaces a library that is already imported
    sys.argv, sys.path[:0] = command, folders
    if "sitecustomize" in added:
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")


def _run(script):
    """End as Python does, but without the time that it takes to free every module."""
    try:
        runpy.run_path(script, run_name="__main__")
        code = 0
    except SystemExit as stop:
        code = stop.code or 0
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _become(*_serve())
    _run(sys.argv[0])
