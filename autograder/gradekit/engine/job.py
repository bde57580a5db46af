"""What goes into an engine and what comes out, as plain data."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

MB = 1_000_000
PROBE = "__gradekit__"  # the builtin through which a step reaches gradekit in its process
VALUES_MB = 512  # what one process may send to a judge, over a whole notebook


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
class Brief:
    """What a judge is told before a test."""

    theirs: Sequence[str] = ()  # names that are the student's from here on
    permitted: Sequence[str] | None = ()  # what handles may forward; None while this is learnt
    just_set: Sequence[str] = ()  # by the cells since the last test
    uses: Sequence[str] = ()  # the names that the test rests on
    shared: Sequence[str] = ()  # set by its visible part, and used by the student's cells
    inputs: Sequence[str] = ()  # set by any part of it, and read by the solution's functions
    hidden_from: int = 1_000_000  # the first line of its hidden part
    shares_pyplot: bool = False
    shares_files: bool = False
    protected: Sequence[str] = ()  # files of which the judge keeps its own
    may_fail_quietly: bool = False  # by its last value, or by what it prints
    student_code: Sequence[str] = ()


@dataclass
class Observed:
    """What a judge saw during a test. It comes from the judge's process, and so is trusted."""

    broken: bool = False  # the student's process did not answer properly
    refusal: str = ""  # why a handle would not do what the test asked
    own_kind: bool = False  # a value came in an unusual class, which the judge only imitates
    differing: list[str] = field(default_factory=list)  # given data that the student has changed
    behaviour: str = ""  # a digest of the last values that the answer returned
    empty_results: int = 0
    checks_begun: int = 0
    read_the_code: bool = False
    # The rest is for learning from the solution.
    theirs: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # by the answers, while the test ran
    uses: list[str] = field(default_factory=list)  # of handles, which need permitting
    checks: list[Any] = field(default_factory=list)  # goal, hint, and hints by exception
    files: list[str] = field(default_factory=list)  # that went between the two folders
    inside_because: str = ""
    ran_a_file: bool = False
    messages: int = 0  # that went each way, and their size
    size: int = 0


@dataclass(frozen=True)
class Step:
    """One cell to run."""

    source: str
    key: int = -1  # names the cell in the frames of errors
    is_test: bool = False
    talks: bool = False  # it is one end of a test's line, or asks for its figures' pictures
    brief: Brief | None = None  # for a judge
    figures: bool = True  # draw them, and show its last value
    spare: bool = False  # may be skipped once such steps have used up their shared allowance

    def as_data(self) -> dict[str, Any]:
        return {**vars(self), "brief": self.brief and vars(self.brief)}


@dataclass(frozen=True)
class Job:
    """The surroundings in which a notebook's steps run."""

    files: Mapping[str, bytes]
    limits: Limits
    seed: int = 0
    kernel: str = ""  # a Jupyter kernel's name, if the code is not Python
    student: str = ""  # who handed the work in
    folder_name: str = ""  # by which `../NAME/` leads back to the working folder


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
class FailedCheck:
    goal: str
    hint: str
    recognised: bool  # the hint belongs to a known mistake
    summary: str  # gives no value away
    detail: str


@dataclass(frozen=True)
class Error:
    names: Sequence[str]  # the exception's class, then its bases
    message: str = ""
    frames: Sequence[tuple[int, int]] = ()  # step key and line, outermost first
    check: FailedCheck | None = None


@dataclass
class StepResult:
    """How a step ended. All but the ending comes from the process that ran it."""

    ending: Ending
    outputs: list[dict[str, Any]] = field(default_factory=list)
    error: Error | None = None
    observed: Observed = field(default_factory=Observed)  # by a judge
    cause: str = ""  # of a crash
    seconds: float = 0.0
    rested_on: dict[str, str] = field(default_factory=dict)  # digests, if others may share it

    @property
    def finished(self) -> bool:
        """It ended by itself, with or without an exception."""
        return self.ending in (Ending.OK, Ending.ERROR)


# Yields each message that a step sends, and takes the answer. An empty answer closes the line.
Conversation = Generator[str, str, StepResult]


class Session(Protocol):
    """One process with one namespace."""

    alive: bool

    def execute(self, step: Step) -> Conversation: ...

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
