"""Write the source that stands for an Otter master, and say what could not be carried over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nbformat

from gradekit.analysis.names import names_in
from gradekit.authoring.building.markers import Markers
from gradekit.authoring.building.release import as_saved
from gradekit.authoring.otter.cases import Case, cases_of
from gradekit.authoring.otter.master import Master, Question, read_otter_master
from gradekit.authoring.otter.solutions import has_solution, with_regions
from gradekit.authoring.scaffold import unused_folder, write_new
from gradekit.errors import GradekitError
from gradekit.model.assignment import Files
from gradekit.model.ipynb import Json, mapping
from gradekit.model.text_notebook import KERNEL, nbgrader_metadata
from gradekit.store.course import Course
from gradekit.store.files import read_source

_OTTER_LINES = re.compile(
    r"(?m)^(# Initialize Otter|import otter|grader = otter\..*|grader\.\w+\(.*\));?[ \t]*$\n?"
)
_PLUGIN = re.compile(r"(?ims)^#\s*BEGIN PLUGIN.*?^#\s*END PLUGIN[^\n]*")
_SEED_LINE = re.compile(r"(?m)^[ \t]*(.*?)[ \t]*# SEED[ \t]*$\n?")
_RANDOM = re.compile(r"random|sample|shuffle|choice|\.rvs")
_CARRIED = ("name", "files", "tests", "seed", "show_question_points", "generate")
_NOT_COPIED = {
    "autograder_files": "students get every file in the folder. To let grading read them, add "
    "them to c.GradeKit.readable_paths, and use their full paths in the tests",
    "student_files": "they are the students' own work. Put blank ones in the folder, and list "
    "them in c.Autograde.exclude_overwriting",
}


@dataclass
class Imported:
    notebook: Path
    questions: int
    points: float
    notes: list[str]


def import_otter(course: Course, path: Path, name: str) -> Imported:
    """Nothing that exists is overwritten."""
    folder, master = unused_folder(course, name), read_otter_master(path)
    language = mapping(master.metadata.get("kernelspec")).get("language", "python")
    if str(language).lower() != "python":
        raise GradekitError(f"{path} is in {language}. Only a Python master can be imported.")
    writer = _Writer(master, Markers(course))
    for part in master.parts:
        try:
            writer.add(part)
        except ValueError as error:
            place = f"question {part.name}" if isinstance(part, Question) else "outside questions"
            raise GradekitError(f"{path}, {place}: {error}") from error
    content = {"cells": writer.cells, "metadata": {"kernelspec": KERNEL}}
    saved = as_saved(nbformat.from_dict(content | {"nbformat": 4, "nbformat_minor": 5}))
    files = _files(course, path, master.config) | {f"{name}.ipynb": saved}
    write_new({folder / file: content for file, content in files.items()})
    points = sum(cell["metadata"].get("nbgrader", {}).get("points", 0) for cell in writer.cells)
    notes = [*dict.fromkeys(writer.notes), *_settings_left(master.config)]
    return Imported(folder / f"{name}.ipynb", len(master.questions), points, notes)


class _Writer:
    def __init__(self, master: Master, markers: Markers) -> None:
        self.cells: list[Json] = []
        self.notes: list[str] = []
        self._config, self._markers = master.config, markers
        cells = [part for part in master.parts if not isinstance(part, Question)]
        cells += [cell for q in master.questions for block, cell in q.cells if block != "tests"]
        code = [names_in(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        self._names = set[str]().union(*(names.binds | names.needs for names in code))

    def add(self, part: Question | Json) -> None:
        if isinstance(part, Question):
            self._question(part)
        else:
            self._given(part, "", "cell")

    def _question(self, question: Question) -> None:
        doctests = mapping(self._config.get("tests")).get("ok_format", True)
        cases = cases_of(question, doctests=doctests, taken=self._names)
        by_hand = self._points_by_hand(question, cases)
        responses = [cell for block, cell in question.cells if _is_response(block, cell)]
        prose = [cell for cell in responses if cell["cell_type"] != "code"]
        code = [cell for cell in responses if cell["cell_type"] == "code"]
        answers = [cell for cell in code if has_solution(cell["source"])] or code[-1:]
        if self._config.get("show_question_points"):
            total = sum(case.points or 0 for case in cases) + (by_hand or 0)
            for cell in [c for c in question.block("question") if c["cell_type"] != "code"][-1:]:
                cell["source"] += f"\n\n_Points:_ {total:g}"
        for block, cell in question.cells:
            if any(cell is answer for answer in answers):
                marked = by_hand is not None and not prose and cell is answers[-1]
                self._answer(cell, question.name, by_hand if marked else None)
            elif block != "tests" and not any(cell is text for text in prose):
                self._given(cell, "locked" if block == "question" else "", f"{question.name}-text")
        self._tests(question, cases)
        if by_hand is not None and (prose or not answers):
            self._written(question, by_hand)
        elif prose:
            self.notes.append(
                f"{question.name}: the text in its prompt and solution was left out, as the "
                "question is not marked by hand."
            )

    def _points_by_hand(self, question: Question, cases: list[Case]) -> float | None:
        points = question.config.get("points")
        if not question.config.get("manual"):
            if not cases:
                self.notes.append(f"{question.name} has no tests and is not manual: it is worth 0.")
            return None
        if cases or points is None:
            why = "its points went to its tests" if cases else "the master gives it no points"
            self.notes.append(f"{question.name} is marked by hand out of 0, as {why}.")
            return 0
        if not isinstance(points, int | float):
            raise ValueError("give its points as one number.")
        return points

    def _given(self, cell: Json, marker: str, stem: str) -> None:
        source, plugins = _PLUGIN.subn("", cell["source"])
        if plugins:
            self.notes.append("The calls of Otter's plug-ins were left out.")
        if cell["cell_type"] == "code" and has_solution(source):
            self._answer(cell, stem, None)
            return
        if cell["cell_type"] == "code":
            source = self._seeded(_OTTER_LINES.sub("", source), stem, always=False)
        if source.strip():
            self._append({**cell, "source": source}, marker, stem)

    def _answer(self, cell: Json, stem: str, points: float | None) -> None:
        code = self._seeded(cell["source"], stem, always=True)
        source = with_regions(code, self._markers.solution)
        marker = "answer" if points is None else "written"
        self._append({**cell, "source": source}, marker, stem, points)

    def _seeded(self, code: str, stem: str, *, always: bool) -> str:
        """Otter seeds each cell when it grades. A read-only cell above does that here."""
        setting, seed = mapping(self._config.get("seed")), None
        if variable := setting.get("variable"):
            assigned = rf"(?m)^([ \t]*{re.escape(str(variable))} *= *).*"
            code = re.sub(assigned, rf"\g<1>{setting.get('autograder_value')}", code)
            self.notes.append(f"Students now see the autograder's value of {variable}.")
        else:
            seed = mapping(self._config.get("generate")).get("seed")
        lines = _SEED_LINE.findall(code)
        if isinstance(seed, int) and (lines or (always and _RANDOM.search(code))):
            both = f"_numpy.random.seed({seed})\n_random.seed({seed})"
            lines = ["import random as _random\nimport numpy as _numpy\n", both]
        if lines:
            self._append(_code_cell("\n".join(lines)), "locked", f"{stem}-seed")
            self.notes.append("The random seed is set in read-only cells, which students can see.")
        return _SEED_LINE.sub("", code)

    def _tests(self, question: Question, cases: list[Case]) -> None:
        if any(case.never_run for case in cases):
            self.notes.append(
                f"{question.name}: a test has no saved output to expect. Check what it asserts, "
                "or run the master, save it and import it again."
            )
        together = question.config.get("all_or_nothing") and cases
        hidden = self._markers.hidden
        for number, group in enumerate([cases] if together else [[case] for case in cases], 1):
            parts = [case.code for case in group if not case.hidden]
            if secret := [case.code for case in group if case.hidden]:
                parts = parts or ["# Grading runs a further test here."]
                parts += [f"### {hidden.begin}", *secret, f"### {hidden.end}"]
            points = sum(case.points or 0 for case in group)
            stem = f"{question.name}-test-{number}"
            self._append(_code_cell("\n".join(parts)), "test", stem, points)

    def _written(self, question: Question, points: float) -> None:
        prompt, model = (
            [
                c
                for c in question.block(block)
                if c["cell_type"] != "code" and _is_response(block, c)
            ]
            for block in ("prompt", "solution")
        )
        region = self._markers.solution
        parts = [
            *(cell["source"] for cell in prompt),
            f"=== {region.begin} ===",
            *(cell["source"] for cell in model),
            f"=== {region.end} ===",
        ]
        attached = (mapping(cell.get("attachments")) for cell in (*prompt, *model))
        cell = {"cell_type": "markdown", "source": "\n\n".join(parts)}
        pictures = {name: file for files in attached for name, file in files.items()}
        self._append({**cell, "attachments": pictures}, "written", question.name, points)

    def _append(self, cell: Json, marker: str, stem: str, points: float | None = None) -> None:
        stem, taken = re.sub(r"[^A-Za-z0-9_-]", "_", stem)[-58:], {c["id"] for c in self.cells}
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
        name = next(name for name in names if name not in taken)
        made = {"cell_type": cell["cell_type"], "id": name, "source": cell["source"].strip("\n")}
        made["metadata"] = {"nbgrader": nbgrader_metadata(marker, name, points)} if marker else {}
        if cell["cell_type"] == "code":
            made |= {"outputs": [], "execution_count": None}
        elif cell.get("attachments"):
            made["attachments"] = cell["attachments"]
        self.cells.append(made)


def _is_response(block: str, cell: Json) -> bool:
    kept_for_students = "otter_include" in cell["metadata"].get("tags", ())
    return block in ("prompt", "solution") and not kept_for_students


def _code_cell(source: str) -> Json:
    return {"cell_type": "code", "source": source}


def _files(course: Course, master: Path, config: Json) -> Files:
    """Where Otter puts them: a folder at the top, and a file where it lies beside the master."""
    files, home = Files(), master.absolute().parent
    listed = config.get("files") or []
    for name in map(str, listed if isinstance(listed, list) else [listed]):
        path = home / name
        if not path.exists() or ".." in Path(name).parts or not path.is_relative_to(home):
            raise GradekitError(
                f"{master} lists {name}, which is not in its folder. Put it there, or take it out "
                "of `files`."
            )
        if path.is_dir():
            files |= {f"{path.name}/{n}": c for n, c in read_source(path, course.ignore).items()}
        else:
            files[path.relative_to(home).as_posix()] = path.read_bytes()
    return files


def _settings_left(config: Json) -> Iterator[str]:
    for setting, why in _NOT_COPIED.items():
        if listed := config.get(setting):
            yield f"The {setting} {listed} were not copied, as {why}."
    left = [key for key, value in config.items() if value and key not in (*_CARRIED, *_NOT_COPIED)]
    left += [f"generate.{key}" for key in mapping(config.get("generate")) if key != "seed"]
    if left:
        yield f"These settings of Otter have no effect here: {', '.join(map(str, left))}."
