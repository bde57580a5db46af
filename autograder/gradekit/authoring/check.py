"""Run a student's notebook from a clean start, as grading will, but with only its visible tests."""

import contextlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gradekit.analysis.names import names_in
from gradekit.authoring.building.outline import Outline, read_outline
from gradekit.engine.host.choose import start_engine_for_own_code
from gradekit.engine.host.libraries import libraries_of
from gradekit.engine.job import Ending, EngineDown
from gradekit.errors import GradekitError
from gradekit.grading.explain.messages import result_of, stopped_because
from gradekit.grading.judge.scoring import printed
from gradekit.grading.notebook_run import NotebookRun
from gradekit.grading.plan import NotebookPlan, TestPlan
from gradekit.grading.repair.align import Alignment
from gradekit.grading.repair.expected import untouched
from gradekit.grading.repair.placed import Placed
from gradekit.grading.repair.rebuild import repair
from gradekit.grading.repair.script import divided
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Files, Notebook, Question, Role
from gradekit.model.ipynb import Json, mapping, read_notebook, text
from gradekit.model.packed_files import packed_in
from gradekit.model.result import CellResult, Outcome
from gradekit.model.script import read_script
from gradekit.store.files import read_submission
from gradekit.student.checking.variants import NO_ID_NOTICE
from gradekit.student.notebook_text import claimed_id, draws_variants

FOLDER_MB = 500
_NOT_NEEDED = (".*", "__pycache__", "*.ipynb")
_ABSOLUTE = re.compile(
    r"""(?:["']|^\s*[%!]cd\s+)
    ((?:[A-Za-z]:[\\/]|~[\\/]|\\\\+\w+\\|/(?:home|Users|content|mnt|media|Volumes|root)\b
    |/[^\s"'/]+/(?=[^"'\n]*\.[A-Za-z]\w*["']))[^"'\n]*)""",
    re.VERBOSE | re.MULTILINE,
)

# Grading learns these hints from the solution. Here there is none, so checks.py is asked.
_ASK_FOR_HINT = """\
print((lambda error: getattr(
    __import__("sys").modules.get("checks"), "hint_for_exception", lambda _: ""
)(error) if error else "")(get_ipython().last_execution_result.error_in_exec))"""


@dataclass
class Finding:
    title: str
    status: str
    details: list[str] = field(default_factory=list)


@dataclass
class Checked:
    questions: list[Finding]
    passes: bool  # every visible test
    errors: list[str]  # of cells other than tests
    damage: list[str]
    missing_files: list[str]
    absolute_paths: list[str]
    unanswered: list[str]  # written questions
    whose_numbers: str  # a sentence, if each student has their own


def check(path: Path) -> Checked:
    if path.is_dir():
        raise GradekitError(f"{path} is a folder. Name the notebook in it, which ends in .ipynb.")
    outline, submitted = _read(path)
    notebook, repaired = outline.notebook, repair(outline.notebook, submitted)
    files = _packed_files(path) | _neighbours(path)
    try:
        run = _run(outline, repaired.cells, files)
    except EngineDown as error:
        raise GradekitError(f"{path} could not be run. {error}") from error
    tests = {
        cell.position: _result(run, index)
        for index, cell in enumerate(run.cells)
        if run.plan.role(cell) is Role.TEST
    }
    blank = {cell.position for cell in run.cells if cell.blank}
    changed = [
        f"{cell.grade_id} was changed. Grading will use the original, so copy it back from a "
        "fresh download."
        for cell in outline.beyond_repair
    ]
    return Checked(
        questions=[_finding(notebook, question, tests, blank) for question in notebook.questions],
        passes=all(result.outcome.passed for result in tests.values())
        and not any(cell.role is Role.TEST for cell in outline.beyond_repair),
        errors=list(_errors(run, bool(blank))),
        damage=[*changed, *repaired.notes, *repaired.flags, *_damaged_prose(notebook, submitted)],
        missing_files=[name for name in outline.files if not _is_there(name, path, files)],
        absolute_paths=list(_absolute_paths(run)),
        unanswered=[
            question.title
            for question in notebook.questions
            if any(notebook.cells[p].role is Role.WRITTEN for p in blank if p in question.span)
        ],
        whose_numbers=_whose_numbers([cell.source for cell in run.cells if cell.is_code]),
    )


def _whose_numbers(code: list[str]) -> str:
    if student := claimed_id(code):
        return f"This used the numbers of {student}. If that is not your id, grading will differ."
    return NO_ID_NOTICE if draws_variants(code) else ""


def _read(path: Path) -> tuple[Outline, Json]:
    """A .py file takes its questions from the notebook beside it."""
    if path.suffix != ".py":
        submitted = read_notebook(str(path), path.read_bytes())
        return read_outline(path, submitted), submitted
    script, beside = read_script(str(path), path.read_bytes()), list(path.parent.glob("*.ipynb"))
    release = beside[0] if len(beside) == 1 else path.with_suffix(".ipynb")
    if not release.exists():
        raise GradekitError(f"{path} has no tests in it. Put the notebook beside it, as {release}.")
    outline, _ = _read(release)
    return outline, divided(outline.notebook, script)


def _packed_files(path: Path) -> Files:
    """Those of a single-file release, which may not have been unpacked here."""
    cells = json.loads(path.read_bytes()).get("cells", ()) if path.suffix != ".py" else ()
    try:
        return packed_in("\n".join(text(mapping(cell).get("source")) for cell in cells))
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise GradekitError(
            f"{path}: the cell that unpacks its files is damaged. Copy it from a fresh download."
        ) from error


def _is_there(name: str, notebook: Path, files: Files) -> bool:
    return name in files or (notebook.parent / name).exists()


def _neighbours(path: Path) -> Files:
    """The run gets a copy of the notebook's folder, so it can change nothing of the student's."""
    folder = path.absolute().parent.resolve()
    environments = [marker.parent.name for marker in folder.glob("*/pyvenv.cfg")]
    found = read_submission(folder, [*_NOT_NEEDED, *environments], FOLDER_MB)
    if found.error:
        raise GradekitError(
            f"{folder} holds too much else (over {FOLDER_MB} MB, or thousands of files), or cannot "
            f"be read. Put {path.name} and the assignment's files in a folder of their own."
        )
    links = (name for name in found.skipped if (folder / name).is_file())
    return found.files | {name: (folder / name).read_bytes() for name in links}


def _run(outline: Outline, cells: list[Placed], files: Files) -> NotebookRun:
    notebook = outline.notebook
    tests = {
        position: TestPlan()
        for position, cell in enumerate(notebook.cells)
        if cell.role is Role.TEST
    }
    plan = NotebookPlan(notebook, tests)
    if not notebook.kernel:
        cells = [placed for cell in cells for placed in _with_asking(plan, cell)]
    modules = libraries_of((cell.source for cell in cells if cell.is_code), {})
    with contextlib.closing(start_engine_for_own_code(python=not notebook.kernel)) as engine:
        engine.prepare(modules, (), ())
        student = claimed_id(cell.source for cell in cells if cell.is_code)
        outcomes = Workspace(engine, outline.limits, plan, files, student=student).run(cells)
    return NotebookRun(plan, outline.limits, cells, outcomes, outcomes)


def _with_asking(plan: NotebookPlan, cell: Placed) -> list[Placed]:
    asking = Placed(cell.position, "code", _ASK_FOR_HINT, own=True)
    return [cell, asking] if plan.test(cell) else [cell]


def _result(run: NotebookRun, index: int) -> CellResult:
    result, error = result_of(run, index), run.shown[index].error
    if result.outcome is Outcome.FAILED and error and error.names[0] == "CheckFailed":
        result.message, result.hint = error.message, ""  # it says all that there is to say
    elif error and not run.plan.notebook.kernel:
        result.hint = printed(run.shown[index + 1]).strip() or result.hint
    return result


def _finding(
    notebook: Notebook, question: Question, tests: dict[int, CellResult], blank: set[int]
) -> Finding:
    title, answers = question.title, [p for p in question.span if notebook.cells[p].is_answer]
    results = [tests[position] for position in question.span if position in tests]
    failed = [result for result in results if not result.outcome.passed]
    if answers and blank.issuperset(answers):
        return Finding(title, "not attempted")
    if failed and all(result.outcome is Outcome.NOT_ATTEMPTED for result in failed):
        return Finding(title, "not attempted", ["A `raise NotImplementedError()` is still there."])
    if failed:
        told = (f"{result.message}\n{result.hint}".strip() for result in failed)
        return Finding(title, "not yet", "\n".join(dict.fromkeys(told)).split("\n"))
    if not results:
        return Finding(title, "to be marked")
    visible = any(names_in(c.released).needs for c in question.marked if c.role is Role.TEST)
    return Finding(title, "passes" if visible or notebook.kernel else "hidden tests only")


def _is_answer(run: NotebookRun, cell: Placed) -> bool:
    return run.plan.role(cell) in (Role.ANSWER, Role.WRITTEN) and not cell.blank


def _place(run: NotebookRun, cell: Placed) -> str:
    question = run.plan.notebook.question_at(cell.position)
    whose = "Your answer" if _is_answer(run, cell) else "A cell"
    return f"{whose} ({question.title if question else 'before the first question'})"


def _errors(run: NotebookRun, unfinished: bool) -> Iterator[str]:
    """But not those that an unanswered task is bound to cause."""
    expected = {"NotImplementedError", "NameError"} if unfinished else {"NotImplementedError"}
    for index, step in run.shown.items():
        cell = run.cells[index]
        if step.ending is Ending.OK or run.plan.test(cell) or cell.source == _ASK_FOR_HINT:
            continue
        if step.ending is not Ending.ERROR or not step.error:
            yield f"{_place(run, cell)} {stopped_because(step, run.limits)}."
        elif step.error.names[0] not in expected or _is_answer(run, cell):
            where = "".join(f" (at {line})" for line in run.students_lines(step.error)[-1:])
            message = step.error.message.partition("\n")[0][:200]
            yield f"{_place(run, cell)}: {step.error.names[0]}: {message}".rstrip(": ") + where


def _damaged_prose(notebook: Notebook, submitted: Json) -> Iterator[str]:
    """`repair` speaks only of code."""
    alignment = Alignment(notebook, submitted["cells"])
    for position, cell in enumerate(notebook.cells):
        if cell.is_code or cell.role is Role.PLAIN:
            continue
        theirs = [alignment.theirs[index] for index in alignment.found[position]]
        if not theirs:
            yield f"{cell.grade_id} was deleted. Copy it back from a fresh download."
        elif not cell.is_answer and not all(untouched(cell, one) for one in theirs):
            yield f"{cell.grade_id} was edited. Answers belong in the answer cells."


def _absolute_paths(run: NotebookRun) -> Iterator[str]:
    given = "\n".join(cell.released for cell in run.plan.notebook.cells if cell.role is Role.LOCKED)
    for cell in run.cells:
        if cell.is_code and run.plan.is_students(cell):
            code = re.sub(r"(?m)^\s*#.*", "", cell.source)
            for path in dict.fromkeys(_ABSOLUTE.findall(code)):
                if path not in given:
                    yield f"{_place(run, cell)}: {path}"
