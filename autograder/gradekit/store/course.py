"""A course folder: its settings, and where its files lie."""

import contextlib
import difflib
import glob
import logging
import os
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from dateutil import tz
from jupyter_core.paths import jupyter_config_path
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Application, Config

from gradekit.errors import GradekitError
from gradekit.model.settings import GradeKit

CONFIG_FILE = "nbgrader_config.py"
_USUAL_EXCHANGE = "/usr/local/share/nbgrader/exchange"


@dataclass(frozen=True)
class Course:
    config: Config
    directories: CourseDirectory
    settings: GradeKit

    @classmethod
    def open(cls, folder: Path = Path()) -> "Course":
        folder = folder.resolve()
        try:
            config = _read_config(folder)
            root = (folder / config.CourseDirectory.get("root", "")).resolve()
            if root != folder:
                config.merge(_read_config(root))
            config.CourseDirectory.root = str(root)
            with _importing_from(folder):
                course = cls.from_config(config)
        except Exception as error:  # the file is Python, so it can raise anything
            raise GradekitError(
                f"{folder / CONFIG_FILE}: {type(error).__name__}: {error}\n"
                "Correct that setting and run the command again."
            ) from error
        if not (folder / CONFIG_FILE).exists() and not course.assignments():
            raise GradekitError(
                f"{folder} is not a course: it has no {CONFIG_FILE} and no source notebooks.\n"
                "Change to the course folder, or make one with `gradekit init DIR`."
            )
        return course

    @classmethod
    def from_config(cls, config: Config, directories: CourseDirectory | None = None) -> "Course":
        known = GradeKit.class_trait_names(config=True)
        for name in config.GradeKit.keys() - set(known):
            raise GradekitError(f"c.GradeKit.{name} is not a setting.{_suggest(name, known)}")
        if "course_id" in config.Exchange:  # the older spelling, which nbgrader still honours
            config.CourseDirectory.course_id = config.Exchange.pop("course_id")
        settings = GradeKit(config=config)
        if settings.late_policy == "plugin":
            _ = settings.late_plugin  # import it while the course folder is on the path
        return cls(config, directories or CourseDirectory(config=config), settings)

    @property
    def root(self) -> Path:
        return Path(self.directories.root)

    @property
    def state(self) -> Path:
        """Where gradekit keeps its locks and other files of its own."""
        return self.root / ".gradekit"

    @property
    def zone(self) -> tzinfo:
        zone: tzinfo | None = tz.gettz(self.settings.timezone or "UTC")
        if zone is None:
            raise GradekitError(
                f"{self.settings.timezone!r} is not a time zone. In {CONFIG_FILE}, set "
                'c.GradeKit.timezone to a name such as "Europe/London".'
            )
        return zone

    @property
    def ignore(self) -> list[str]:
        return list(self.directories.ignore)

    @property
    def excluded(self) -> set[str]:
        """The ids of students whom every command passes over."""
        return set(self.directories.student_id_exclude.split(","))

    @property
    def exchange(self) -> Path:
        return self.root / str(self.config.Exchange.get("root", _USUAL_EXCHANGE))

    def source(self, assignment: str) -> Path:
        return self._path(self.directories.source_directory, ".", assignment)

    def release(self, assignment: str) -> Path:
        return self._path(self.directories.release_directory, ".", assignment)

    def has_release(self, assignment: str) -> bool:
        return any(self.release(assignment).glob("*.ipynb"))

    def solution(self, assignment: str) -> Path:
        return self._path(self.directories.solution_directory, ".", assignment)

    def submitted(self, assignment: str, student: str) -> Path:
        return self._path(self.directories.submitted_directory, student, assignment)

    def autograded(self, assignment: str, student: str) -> Path:
        return self._path(self.directories.autograded_directory, student, assignment)

    def feedback(self, assignment: str, student: str) -> Path:
        return self._path(self.directories.feedback_directory, student, assignment)

    def attempts(self, assignment: str) -> Path:
        """It has a folder for each student: what they sent on the site, and what was set aside."""
        return self.state / "attempts" / assignment

    def assignments(self) -> list[str]:
        found = _folders_like(self.source("\0"))
        return [name for name in found if any(self.source(name).glob("*.ipynb"))]

    def require_assignment(self, name: str) -> str:
        """The assignment that the user means, as shell completion may give it a path."""
        known = self.assignments()
        if (short := Path(name).name) in known:
            return short
        raise GradekitError(
            f"There is no assignment {name!r}: {self.source(name)} holds no notebook."
            f"{_suggest(name, known) or ' Choose one of: ' + (', '.join(known) or '(none yet)')}"
        )

    def students_who_submitted(
        self, assignment: str, among: Collection[str] | None = None, *, misnamed: bool = False
    ) -> list[str]:
        """Or, with `misnamed`, the folders whose names are not text, and so cannot be ids."""
        excluded = self.excluded
        folders = _folders_like(self.submitted(assignment, "\0"), among)
        found = (name for name in folders if name not in excluded)
        return [name for name in found if bool(re.search("[\ud800-\udfff]", name)) == misnamed]

    def readable_paths(self) -> list[Path]:
        return [(self.root / path).resolve() for path in self.settings.readable_paths]

    def private_paths(self) -> list[Path]:
        """Everything of the course that a submission must not read, wherever settings put it."""
        steps = ("source", "solution", "submitted", "autograded", "feedback")
        paths = [self.root / getattr(self.directories, f"{step}_directory") for step in steps]
        if self.directories.db_url.startswith("sqlite:///"):
            paths.append(self.root / self.directories.db_url.removeprefix("sqlite:///"))
        settings = [Path(folder, CONFIG_FILE) for folder in jupyter_config_path()]
        return [path.resolve() for path in (self.root, self.exchange, *paths, *settings)]

    def _path(self, step: str, student: str, assignment: str) -> Path:
        return Path(self.directories.format_path(step, student, assignment))


def _read_config(folder: Path) -> Config:
    """Read the settings files from the places that nbgrader does, nearest last."""
    reader = Application(raise_config_file_errors=True, log_level=logging.CRITICAL)
    with _importing_from(folder):
        reader.load_config_file(CONFIG_FILE, path=[str(folder), *jupyter_config_path()])
    config = reader.config
    for old in list(config.NbGrader):  # the older section, which nbgrader still honours
        new = "root" if old == "course_directory" else old
        if new in CourseDirectory.class_trait_names(config=True):
            config.CourseDirectory[new] = config.NbGrader.pop(old)
    return config


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Settings may name the course's own plug-ins."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _folders_like(template: Path, among: Collection[str] | None = None) -> list[str]:
    """The names that, put in place of the NUL in the template, give a folder."""
    parts = str(template).split("\0")
    pattern = re.compile("(.*)".join(map(re.escape, parts)), re.DOTALL)
    if among is None:
        paths = glob.glob("*".join(map(glob.escape, parts)))
    else:  # as a wildcard would, pass over hidden folders and stay at one level
        paths = [name.join(parts) for name in among if re.fullmatch(r"[^./\\][^/\\]*", name)]
    return sorted(match[1] for p in paths if os.path.isdir(p) and (match := pattern.fullmatch(p)))


def _suggest(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]}?" if close else ""
