"""A real IPython shell whose outputs go down a socket, as lines of JSON."""

import ast
import base64
import builtins
import codecs
import contextlib
import io
import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import warnings
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

CHUNK = 65_536
MAX_DISPLAY = 12_000_000
_MAY_BE_MAGIC = re.compile(r"(?m)[%!?]|^\s*[,;/]")  # IPython's escape characters


class Channel:
    """Batches messages, so that the grader is woken once for most cells."""

    def __init__(self) -> None:
        self.connection: socket.socket | None = None  # none while warming up
        self.interruptible = False
        self._lock = threading.RLock()
        self._lines: list[str] = []
        self._text: list[str] = []
        self._stream, self._size = "stdout", 0
        self._owner, self._sending, self._interrupted = os.getpid(), False, False

    def connect(self, connection: socket.socket) -> None:
        self.connection, self._owner = connection, os.getpid()
        self._incoming = connection.makefile("rb")
        signal.signal(signal.SIGINT, self._on_interrupt)

    @property
    def in_forked_copy(self) -> bool:
        return os.getpid() != self._owner

    def read(self) -> str:
        return self._incoming.readline().decode().rstrip("\n")

    def ask(self, text: str) -> str:
        """Send a line of the conversation between a judge and a student, and wait for the next."""
        interruptible, self.interruptible = self.interruptible, False  # or an answer would be left
        with self._lock:
            self._close_text()
            self._lines.append(f"?{text}\n")
            self.flush()
        answer = self.read()
        self.interruptible = interruptible
        return answer

    def write(self, stream: str, text: str) -> None:
        if self.in_forked_copy:
            os.write(1, text.encode(errors="replace"))
            return
        with self._lock:
            if stream != self._stream:
                self._close_text()
                self._stream = stream
            for start in range(0, len(text), CHUNK):
                self._text.append(piece := text[start : start + CHUNK])
                self._size += len(piece)
                if self._size > CHUNK:
                    self.flush()

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        line = json.dumps(content, default=_as_text)
        if len(line) > MAX_DISPLAY:
            self.write("stdout", "[An output was too large to keep.]\n")
        elif not self.in_forked_copy:
            self.queue(kind, line)

    def queue(self, kind: str, content: str) -> None:
        with self._lock:
            self._close_text()
            self._lines.append(f'["{kind}",{content}]\n')
            self._size += len(content)
            if self._size > CHUNK:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            self._close_text()
            data, self._lines, self._size = "".join(self._lines).encode(), [], 0
            self._sending = True
            try:
                if self.connection:
                    self.connection.sendall(data)
            finally:
                self._sending = False
            interrupted, self._interrupted = self._interrupted, False
        if interrupted:
            os.kill(self._owner, signal.SIGINT)

    def _close_text(self) -> None:
        if self._text:
            content, self._text = {"name": self._stream, "text": "".join(self._text)}, []
            self._lines.append(json.dumps(["stream", content]) + "\n")

    def _on_interrupt(self, *_: object) -> None:
        if self._sending:  # half a message would look like a crash
            self._interrupted = self.interruptible
        elif self.interruptible:
            raise KeyboardInterrupt


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


channel = Channel()


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str, descriptor: int) -> None:
        self.name, self._descriptor = name, descriptor

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        channel.write(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Later cells still need it."""


class _LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        """There is no prompt."""

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        channel.publish("execute_result", {"data": format_dict})


class _Displays(DisplayPublisher):
    def publish(self, data: Any, *_: Any, **options: Any) -> None:
        kind = "update_display_data" if options.get("update") else "display_data"
        channel.publish(kind, {"data": data, "transient": options.get("transient")})

    def clear_output(self, wait: bool = False) -> None:
        if "ipywidgets" not in sys._getframe(2).f_code.co_filename:  # it clears only its own area
            channel.publish("clear_output", {"wait": wait})


class _Transformers(TransformerManager):
    def do_token_transforms(self, lines: list[str]) -> Any:
        """Plain Python holds no magics, and parsing it is far quicker than looking for them."""
        try:
            with warnings.catch_warnings(action="ignore"):
                if _MAY_BE_MAGIC.search(source := "".join(lines)):
                    ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return super().do_token_transforms(lines)  # type: ignore[no-untyped-call]
        return lines


class Shell(InteractiveShell):
    kernel = None  # without this name, pandas cuts tables to the width of a terminal

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        """IPython would compile every cell an extra time. In Jupyter a loop is always running."""
        if "create_task(" in raw_cell and not re.search(r"\brun(_until_complete)?\(", raw_cell):
            return True
        may_wait = "await" in raw_cell or "async" in raw_cell
        return may_wait and super().should_run_async(raw_cell, **options)

    def enable_gui(self, gui: object = None) -> None:
        """There is no screen."""

    def enable_matplotlib(self, gui: object = None) -> Any:
        """`%matplotlib notebook` and the like draw inline too."""
        return super().enable_matplotlib("inline")  # type: ignore[no-untyped-call]

    def system(self, cmd: str) -> None:
        """`!command`. IPython's own needs a terminal, which the sandbox does not allow."""
        command = self.var_expand(cmd, depth=1)  # type: ignore[no-untyped-call]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, shell=True, **pipes) as process:
            try:
                chunks = iter(lambda: process.stdout.read1(CHUNK), b"")  # type: ignore[union-attr]
                for text in codecs.iterdecode(chunks, "utf-8", errors="replace"):
                    sys.stdout.write(text)
            except BaseException:
                with contextlib.suppress(OSError):
                    process.kill()
                raise
        self.user_ns["_exit_code"] = process.returncode


def make_shell(folder: str) -> Any:
    config = Config()
    config.HistoryManager.enabled = False  # it would start a thread and open a database
    config.HistoryManager.hist_file = ":memory:"
    sys.stdout, sys.stderr = _Stream("stdout", 1), _Stream("stderr", 2)
    shell: Any = Shell.instance(
        config=config,
        ipython_dir=folder,
        displayhook_class=_LastValue,
        display_pub_class=_Displays,
        input_transformer_manager=_Transformers(),  # type: ignore[no-untyped-call]
        separate_out="",
        separate_out2="",
        colors="nocolor",
    )
    vars(builtins)["get_ipython"] = shell.get_ipython  # for libraries loaded before any cell
    shell.db = {}  # %cd and %store keep things here, by default in files outside the sandbox
    for name in ("autosave", "clear", "connect_info", "qtconsole"):  # for Jupyter's window
        shell.register_magic_function(lambda _: None, magic_name=name)
    logging.getLogger("autoreload").disabled = True  # or it reports each file that it may not read
    shell.extension_manager.load_extension("storemagic")
    return shell
