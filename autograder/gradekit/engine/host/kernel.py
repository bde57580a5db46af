"""Run cells in a Jupyter kernel, with no sandbox: for macOS, Windows and other languages."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import zmq
from jupyter_client.kernelspec import KernelSpec, NoSuchKernel
from jupyter_client.manager import KernelManager

from gradekit.engine.host.session import Died, SupervisedSession, environment, identity, search_path
from gradekit.engine.host.watchdog import POLL_SECONDS, Watchdog
from gradekit.engine.job import PROBE, EngineDown, Job, Step

START_SECONDS = 300
_REPORT = "application/x-gradekit-report"
_ASKS = "gradekit asks:"  # a step talks through the channel that input() uses
_END_OF_INPUT = "\x04"
_START = """
from gradekit.engine.guest import probe, warmup
warmup.load({modules!r})
shell = get_ipython()
probe.Probe(shell, lambda text: shell.kernel.raw_input({asks!r} + text)).start({seed})
"""
_END = f"get_ipython().display_pub.publish({{{_REPORT!r}: {PROBE}.end()}})"


class KernelEngine:
    sandboxed = False

    def __init__(self) -> None:
        self._modules: list[str] = []
        self._closed = threading.Event()

    def prepare(
        self, modules: Sequence[str], private: Sequence[Path], readable: Sequence[Path]
    ) -> None:
        self._modules = list(modules)

    def warm(self, modules: Sequence[str]) -> None:
        """Each kernel starts afresh, so nothing is gained."""

    def session(self, job: Job) -> "KernelSession":
        return KernelSession(job, self._modules, self._closed)

    def close(self) -> None:
        self._closed.set()  # each session notices, and ends its own kernel


class _Manager(KernelManager):
    @property
    def kernel_spec(self) -> KernelSpec | None:
        """Python notebooks run on this installation, whatever kernel they name."""
        if self.kernel_name != "python3":
            return super().kernel_spec
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*launch, "--HistoryManager.enabled=False"], language="python")


class KernelSession(SupervisedSession):
    def __init__(self, job: Job, modules: list[str], closed: threading.Event) -> None:
        super().__init__(job)
        self._closed, self._python = closed, not job.kernel
        self._manager = _Manager(
            kernel_name=job.kernel or "python3",
            connection_file=os.path.join(self.folder, "kernel.json"),
        )
        if self._python and os.name == "posix":  # no ports for parallel kernels to race over
            self._manager.transport, self._manager.ip = "ipc", os.path.join(self.folder, "k")
        env = {**os.environ, **environment(), "PATH": search_path(os.environ.get("PATH", ""))}
        env |= {"IPYTHONDIR": self.home, **identity(job.student)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            self._manager.start_kernel(cwd=self.work, env=env, **quiet)
            self._process = psutil.Process(self._manager.provisioner.pid)  # type: ignore[union-attr]
            self._client = self._manager.blocking_client()
            self._client.start_channels(hb=False)
            self._client.wait_for_ready(START_SECONDS)
            if self._python:
                start = f"exec({_START.format(modules=modules, seed=job.seed, asks=_ASKS)!r}, {{}})"
                reply = self._client.execute(start, silent=True, reply=True, timeout=START_SECONDS)
                if reply["content"]["status"] != "ok":
                    raise RuntimeError(reply["content"].get("evalue"))
        except (NoSuchKernel, RuntimeError, TimeoutError) as error:
            self.close()
            raise EngineDown(
                f"The {job.kernel or 'Python'} kernel did not start: {error}"
            ) from error
        self.watchdog = Watchdog(
            job.limits,
            self._members,
            self.folder,
            free_memory=self._process.memory_info().rss,
            free_disk=self.given,
            free_threads=self._process.num_threads(),
        )

    def send(self, step: Step) -> None:
        self._report: dict[str, Any] = {"error": None}
        self._reported = not self._python
        if self._python:
            self._submit(f"{PROBE}.begin({ {**step.as_data(), 'source': ''}!r})", silent=True)
        self._last = self._cell = self._submit(step.source or "\n", silent=False)

    def answer(self, text: str) -> None:
        self._client.input(text)

    def receive(self) -> dict[str, Any] | str | None:
        if self._closed.is_set():
            raise EngineDown("The engine was closed.")
        outputs, questions = self._client.iopub_channel.socket, self._client.stdin_channel.socket
        ready, _, _ = zmq.select([outputs, questions], [], [], POLL_SECONDS)
        if outputs in ready:
            return self._read(self._client.get_iopub_msg())
        if questions in ready:
            prompt = str(self._client.get_stdin_msg()["content"]["prompt"])
            if prompt.startswith(_ASKS):
                return prompt.removeprefix(_ASKS)
            self.answer(_END_OF_INPUT)
        elif not self._manager.is_alive():
            raise Died
        return None

    def _read(self, message: dict[str, Any]) -> dict[str, Any] | None:
        kind, content = message["msg_type"], message["content"]
        parent = message["parent_header"].get("msg_id")
        if kind == "status" and content["execution_state"] == "idle" and parent == self._last:
            if self._python and parent == self._cell:
                self._last = self._submit(_END, silent=True)
                return None
            if not self._reported:
                raise Died
            return self._report
        if _REPORT in content.get("data", {}):
            self._report, self._reported = json.loads(content["data"][_REPORT]), True
        elif kind == "error":
            described = {"names": [content["ename"]], "message": content["evalue"], "frames": []}
            self._report["error"] = {**described, "check": None}
        elif parent == self._cell and kind != "execute_input":
            self.received += len(content["text"] if kind == "stream" else str(content))
            self.outputs.add(kind, content)
        return None

    def interrupt(self) -> None:
        self._manager.interrupt_kernel()

    def kill(self) -> str:
        if self._manager.has_kernel:
            for process in self._members():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._client.stop_channels()
            self._manager.shutdown_kernel(now=True)
        return ""

    def _submit(self, code: str, *, silent: bool) -> str:
        options = {"silent": silent, "allow_stdin": self._python, "stop_on_error": False}
        return str(self._client.execute(code, **options))

    def _members(self) -> list[psutil.Process]:
        try:
            return [self._process, *self._process.children(recursive=True)]
        except psutil.Error:
            return []
