"""What goes into an engine and what comes out, as plain data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

MB = 1_000_000


class EngineDown(Exception):
    """The engine can run nothing more, through no fault of a notebook."""


@dataclass(frozen=True)
class Limits:
    wall_seconds: float = 30
    cpu_seconds: float = 120
    memory_mb: int = 2048
    output_mb: int = 64
    disk_mb: int = 256
    processes: int = 64


@dataclass(frozen=True)
class Step:
    """One cell to run."""

    source: str
    key: int = -1  # names the cell in the frames of errors
    guarded: bool = False  # a test: the guards watch it, and it may report values
    vetted: bool = False  # the guards see what its code compares
    meanings: Mapping[str, str] = field(default_factory=dict)  # name -> what it must refer to
    helpers: Sequence[str] = ()  # functions that it defines, and that tests compare with
    figures: bool = True  # draw them
    spare: bool = False  # may be skipped once such steps have used up their shared allowance


@dataclass(frozen=True)
class Job:
    steps: Sequence[Step]
    files: Mapping[str, bytes]
    limits: Limits
    seed: int = 0
    kernel: str = ""  # a Jupyter kernel's name, if the code is not Python


class Ending(StrEnum):
    OK = "ok"
    ERROR = "error"
    SKIPPED = "skipped"
    CRASH = "crash"
    TIME = "time"
    MEMORY = "memory"
    OUTPUT = "output"
    DISK = "disk"
    PROCESSES = "processes"


@dataclass(frozen=True)
class Error:
    names: Sequence[str]  # the exception's class, then its bases
    message: str = ""
    frames: Sequence[tuple[int, int]] = ()  # step key and line, outermost first


@dataclass
class Ran:
    """How a step ended. All but the ending comes from the notebook's process, and is untrusted."""

    ending: Ending
    outputs: list[dict[str, Any]] = field(default_factory=list)
    error: Error | None = None
    values: list[Any] = field(default_factory=list)  # what the step reported through the probe
    tricks: list[str] = field(default_factory=list)  # what the guards noticed
    cause: str = ""  # of a crash
    seconds: float = 0.0

    @property
    def finished(self) -> bool:
        """It ended by itself, with or without an exception."""
        return self.ending in (Ending.OK, Ending.ERROR)


class Session(Protocol):
    """One process with one namespace."""

    alive: bool

    def execute(self, step: Step) -> Ran: ...

    def close(self, collect: Callable[[Path], None] | None = None) -> str: ...


class Engine(Protocol):
    """Safe to use from several threads."""

    sandboxed: bool

    def prepare(
        self, modules: Sequence[str], private: Sequence[Path], readable: Sequence[Path]
    ) -> None:
        """Name the libraries to load early, and what sessions must not and may also read."""

    def warm(self, modules: Sequence[str]) -> None:
        """Name more libraries to load early, if the engine can."""

    def session(self, job: Job) -> Session: ...

    def close(self) -> None:
        """End every session, and leave nothing running."""
